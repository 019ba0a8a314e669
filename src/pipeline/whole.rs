//! Two files that have been read whole, to be joined tile by tile.

use std::sync::Arc;

use prefetch_index::prefetch_index;

use super::outlet::{self, Outlet, Results};
use crate::error::SetupError;
use crate::io::chunk::{Chunk, Fate, Row};
use crate::io::spaces::Named;
use crate::join::{Join, Pair};
use crate::partition::{self, Piece, Plan};
use crate::record::Side;
use crate::space::Shape;

/// With fewer rows than this on either side, a plain join stays in cache by itself.
const FEWEST_ROWS: usize = 50_000;
const MOST_ROWS: usize = 1 << 26;
const MOST_LOPSIDED: usize = 8;
const RECORDS_PER_TILE: usize = 16_000;
const MOST_PAIRS_PER_RECORD: usize = 3;
/// While no payload is longer, batches are cut without looking at their records.
const SHORT_PAYLOAD: usize = 1024;

/// One file's chunks so far.
pub struct Loaded {
    /// The size of the whole file.
    bytes: u64,
    pub chunks: Vec<Chunk>,
    /// The number of each chunk's first row.
    starts: Vec<u32>,
    pub rows: usize,
    pub is_whole: bool,
}

impl Loaded {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, chunks: Vec::new(), starts: Vec::new(), rows: 0, is_whole: false }
    }

    pub fn add(&mut self, chunk: Chunk) {
        self.starts.push(self.rows as u32);
        self.rows += chunk.rows.len();
        self.chunks.push(chunk);
    }

    /// Whether tiles could still pay, beside the other file as it stands. A much longer file is
    /// better streamed past this one, in little memory, unless there are many threads to share it.
    pub fn suits_tiles(&self, other: &Self, threads: usize) -> bool {
        // Chunks are cut from equal lengths of text, so this is in proportion to the rows.
        let weight =
            |file: &Self| Some(file.bytes.saturating_mul(file.chunks.first()?.rows.len() as u64));
        let ratio = threads.clamp(2, MOST_LOPSIDED) as u64;
        self.rows < MOST_ROWS
            && weight(self).zip(weight(other)).is_none_or(|(own, others)| others / ratio <= own)
            && (!self.is_whole
                || self.rows >= FEWEST_ROWS && other.rows <= MOST_LOPSIDED * self.rows)
    }

    #[inline]
    fn row(&self, number: u32) -> (&Chunk, &Row) {
        let at = self.starts.partition_point(|&start| start <= number) - 1;
        let (chunk, row) = (&self.chunks[at], (number - self.starts[at]) as usize);
        prefetch_index(&chunk.rows, row);
        (chunk, &chunk.rows[row])
    }
}

impl<S: Named> Piece<S> for (Side, u32, &Chunk) {
    fn side(&self) -> Side {
        self.0
    }

    fn shapes(&self) -> &[Shape<S>] {
        S::column(&self.2.shapes)
    }

    fn numbers(&self) -> impl Iterator<Item = u32> {
        (self.1..)
            .zip(&self.2.rows)
            .filter(|(_, row)| row.fate == Fate::Accepted)
            .map(|(number, _)| number)
    }
}

/// Joins the files and sends off the results, unless tiles turn out not to suit them.
pub fn join<S: Named>(
    join: &Join<S>,
    files: &Arc<[Loaded; 2]>,
    threads: usize,
    outlet: &mut Outlet,
) -> Result<bool, SetupError> {
    let sides = Side::BOTH.into_iter().zip(files.iter());
    let pieces = sides.flat_map(|(side, file)| {
        file.starts.iter().zip(&file.chunks).map(move |(&start, it)| (side, start, it))
    });
    let stop = outlet.stop();
    let plan = Plan {
        threads,
        records_per_tile: RECORDS_PER_TILE,
        most_pairs_per_record: MOST_PAIRS_PER_RECORD,
        is_cancelled: &|| stop.is_requested(),
    };
    let Some(pairs) = partition::join(join, &pieces.collect::<Vec<_>>(), plan)? else {
        return Ok(false);
    };

    let longest =
        files.iter().flat_map(|file| &file.chunks).map(|chunk| chunk.longest_payload).max();
    let payload_bytes = |&[left, right]: &[u32; 2]| match longest {
        Some(short @ ..=SHORT_PAYLOAD) => 2 * short,
        _ => files[0].row(left).1.payload.len() + files[1].row(right).1.payload.len(),
    };
    let mut rest = &pairs[..];
    while !rest.is_empty() && !outlet.is_done() {
        let numbers;
        (numbers, rest) = rest.split_at(outlet::pairs_in_a_batch(rest.iter().map(payload_bytes)));
        let (files, numbers) = (Arc::clone(files), numbers.to_vec());
        outlet.send_pairs(numbers.len(), move || gather::<S>(&files, &numbers));
    }
    Ok(true)
}

/// The records lie all over memory, so each is asked for well before it is needed.
fn gather<S: Named>(files: &[Loaded; 2], pairs: &[[u32; 2]]) -> Results<S> {
    let mut results = Results::default();
    for pairs in pairs.chunks(64) {
        let rows: Vec<_> =
            pairs.iter().map(|&[left, right]| [files[0].row(left), files[1].row(right)]).collect();
        for (chunk, row) in rows.as_flattened() {
            prefetch_index(S::column(&chunk.shapes), row.shape as usize);
            prefetch_index(&chunk.payloads, row.payload.start as usize);
        }
        for [left, right] in rows {
            if let Some((left, right)) = left.0.record(left.1).zip(right.0.record(right.1)) {
                results.add_pair(Pair::apart(left, right));
            }
        }
    }
    results
}
