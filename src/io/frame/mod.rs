//! Cutting one sender's bytes into whole records, however the bytes are cut when they arrive.

mod ahead;
#[cfg(feature = "avro")]
mod avro;
mod documents;
mod ecsv;
mod first_times;
mod fits;
mod header;
mod intake;
mod ipac;
mod kind;
mod lines;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "avro")]
mod registry;
mod text;
#[cfg(feature = "votable")]
mod votable;

use std::fs::File;

pub use intake::{Event, Intake, Schema};
pub use kind::{Format, Hint};

use crate::failure::Outcome;

/// A buffer may keep this much room between packets, as senders are many and may idle.
const SPARE_BYTES: usize = 256 << 10;

/// How a sender's bytes ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Whole,
    /// They may have been cut off, perhaps within a record.
    Broken,
}

pub trait Framer {
    fn push(&mut self, bytes: Vec<u8>, intake: &mut Intake) -> Outcome;
    fn end(&mut self, end: End, intake: &mut Intake) -> Outcome;

    /// How many bytes it keeps of what is not yet a whole record.
    fn held(&self) -> usize;

    /// For a format that cannot be read from its start: offers the file that the bytes are in, if
    /// `open` has one. Returns whether it was read, so that its bytes are not wanted.
    fn read_file(
        &mut self,
        _open: &mut dyn FnMut() -> Option<File>,
        _: &mut Intake,
    ) -> Outcome<bool> {
        Ok(false)
    }
}

/// Adds to a buffer, without a copy if it is empty.
fn append(buffer: &mut Vec<u8>, bytes: Vec<u8>) {
    if buffer.is_empty() { *buffer = bytes } else { buffer.extend_from_slice(&bytes) }
}

/// Drops the start of a buffer, and the room that a long record made.
fn discard(buffer: &mut Vec<u8>, len: usize) {
    buffer.drain(..len);
    buffer.shrink_to(2 * buffer.len() + SPARE_BYTES);
}

/// Takes out the start of a buffer, copying only the rest.
fn take(buffer: &mut Vec<u8>, len: usize) -> Vec<u8> {
    let rest = buffer.split_off(len);
    std::mem::replace(buffer, rest)
}
