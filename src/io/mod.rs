//! From bytes to records and back. Transport, framing and format are kept apart:
//!
//! - a [`transport`] delivers bytes from senders;
//! - the [`reader`] gives each sender a [`frame`]r, which cuts its bytes into whole records;
//! - a [`format`] decodes those into a [`chunk`], by the roles that [`fields`] assigns;
//! - [`write`] encodes results.

#[cfg(feature = "parquet")]
pub mod batches;
pub mod chunk;
pub mod fields;
pub mod format;
pub mod frame;
pub mod kept;
pub mod reader;
pub mod spaces;
pub mod table;
pub mod transport;
pub mod write;
mod zstd;
