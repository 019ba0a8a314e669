//! What each format's bytes mean. A [`Block`] of whole records is decoded on any thread.

#[cfg(feature = "parquet")]
pub mod arrow;
#[cfg(feature = "avro")]
pub mod avro;
pub mod binary;
mod builder;
mod delimited;
pub mod json;
pub mod picker;
pub mod rows;
pub mod typed;
#[cfg(feature = "votable")]
pub mod xml;

use std::sync::Arc;
use std::time::Instant;

use super::chunk::{Chunk, Flaw, Place};
use super::fields::Roles;
use super::spaces::{Named, SpaceKind, in_space};
use super::table::Table;
use crate::record::Time;
use builder::ChunkBuilder;
use typed::TypedRows;

/// A longer record is rejected, and never held whole.
pub const LONGEST_RECORD: usize = 16 << 20;
pub const TOO_LONG: &str = "the record is over 16 MiB";
/// The same, for the brackets of JSON.
pub const DEEPEST_RECORD: usize = 128;
pub const TOO_DEEP: &str = "the record is nested over 128 deep";

/// Some of one sender's records.
pub enum Records {
    /// One object a line, and the byte that ends lines.
    Json(Vec<u8>, u8),
    Delimited(Arc<Table>, Vec<u8>),
    Typed(Arc<Table>, Box<dyn TypedRows>),
    #[cfg(feature = "avro")]
    Avro(avro::Data),
    /// One that cannot be read, with what there is of it.
    Rejected(Flaw, Vec<u8>),
}

pub struct Part {
    pub records: Records,
    /// Where the first of them is.
    pub start: Place,
}

/// Whole records, ready to be decoded.
pub struct Block {
    pub parts: Vec<Part>,
    /// About how many bytes they are.
    pub weight: usize,
    /// For records that are in no table.
    pub roles: Arc<Roles>,
    /// Unknown until some record has had a position.
    pub space: Option<SpaceKind>,
    pub read_at: (Instant, Time),
}

impl Block {
    pub fn decode(self) -> Chunk {
        in_space!(self.space.unwrap_or(SpaceKind::Plane), decode(self))
    }
}

fn decode<S: Named>(block: Block) -> Chunk {
    let mut chunk = ChunkBuilder::<S>::new(&block.roles.wanted, block.read_at.1);
    for Part { records, start } in block.parts {
        chunk.start = start;
        match records {
            Records::Json(text, newline) => json::decode(&text, newline, &block.roles, &mut chunk),
            Records::Delimited(table, text) => delimited::decode(&text, &table, &mut chunk),
            Records::Typed(table, rows) => typed::decode(&*rows, &table, &mut chunk),
            #[cfg(feature = "avro")]
            Records::Avro(data) => avro::decode(&data, &block.roles, &mut chunk),
            Records::Rejected(flaw, text) => chunk.reject(0, flaw, &text),
        }
    }
    chunk.finish(block.read_at.0)
}

/// The lines of `bytes` without their ends, the last one even if it has no end.
pub fn lines(bytes: &[u8], newline: u8) -> impl Iterator<Item = &[u8]> {
    let unended = bytes.last().is_some_and(|&last| last != newline).then_some(bytes.len());
    let mut start = 0;
    memchr::memchr_iter(newline, bytes)
        .chain(unended)
        .map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end])
}
