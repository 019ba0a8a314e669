//! From bytes to records and back. Transport, framing and format are kept apart:
//!
//! - a [`transport`] delivers bytes from senders;
//! - a [`Reader`] cuts each sender's bytes into blocks of whole records;
//! - a [`format`] decodes a block into a [`Chunk`], by the roles that [`fields`] assigns;
//! - [`write`] encodes results.

pub mod chunk;
pub mod fields;
pub mod format;
pub mod kept;
pub mod reader;
pub mod spaces;
pub mod transport;
pub mod write;
