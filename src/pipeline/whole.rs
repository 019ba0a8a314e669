//! Two files that have been read whole, to be joined tile by tile.

use std::sync::Arc;

use prefetch_index::prefetch_index;

use super::outlet::{self, Outlet};
use super::results::{Batch, meeting};
use crate::error::SetupError;
use crate::io::chunk::{Chunk, Fate};
use crate::io::kept::Kept;
use crate::io::spaces::Named;
use crate::io::write::{Encoder, PairLine};
use crate::join::{Join, Pair};
use crate::partition::{self, Plan, Records};
use crate::record::Time;
use crate::space::Shape;

/// With fewer rows than this on either side, a plain join stays in cache by itself.
const FEWEST_ROWS: usize = 50_000;
const MOST_ROWS: usize = 1 << 26;
const MOST_LOPSIDED: usize = 8;
const RECORDS_PER_TILE: usize = 16_000;
const MOST_PAIRS_PER_RECORD: usize = 3;
/// While no payload is longer, batches are cut without looking at their records.
const SHORT_PAYLOAD: usize = 1024;
const WORKING_BYTES_PER_ROW: usize = 64;
const ROWS_PER_SIGNPOST: usize = 128;

/// One file's chunks so far.
pub struct Loaded {
    /// The size of the whole file; zero if that is unknown, or it is in memory anyway.
    bytes: u64,
    pub chunks: Vec<Chunk>,
    /// For every so many rows, the chunk and the place in it.
    signposts: Vec<(u32, u32)>,
    pub rows: usize,
    /// About how much memory they will take, with their pairs.
    pub memory: usize,
    pub is_whole: bool,
    /// Whether some record has a radius or an outline, which tiles know nothing of.
    has_details: bool,
}

impl Loaded {
    pub fn new(bytes: u64) -> Self {
        Self {
            bytes,
            chunks: Vec::new(),
            signposts: Vec::new(),
            rows: 0,
            memory: 0,
            is_whole: false,
            has_details: false,
        }
    }

    pub fn add(&mut self, chunk: Chunk) {
        let first = self.signposts.len() * ROWS_PER_SIGNPOST - self.rows;
        let rows = (first..chunk.rows.len()).step_by(ROWS_PER_SIGNPOST);
        self.signposts.extend(rows.map(|row| (self.chunks.len() as u32, row as u32)));
        self.rows += chunk.rows.len();
        self.memory += chunk.bytes() + WORKING_BYTES_PER_ROW * chunk.rows.len();
        self.has_details |= !chunk.details.is_empty();
        self.chunks.push(chunk);
    }

    /// Whether tiles could still pay, beside the other file as it stands. A much longer file is
    /// better streamed past this one, in little memory, unless there are many threads to share it.
    pub fn suits_tiles(&self, other: &Self, threads: usize) -> bool {
        // Chunks are cut from equal lengths of text, so this is in proportion to the rows.
        let weight = |file: &Self| {
            Some(file.bytes.saturating_mul(file.chunks.first()?.rows.len() as u64))
                .filter(|&it| it > 0)
        };
        let ratio = threads.clamp(2, MOST_LOPSIDED) as u64;
        self.rows < MOST_ROWS
            && !self.has_details
            && weight(self).zip(weight(other)).is_none_or(|(own, others)| others / ratio <= own)
            && (!self.is_whole
                || self.rows >= FEWEST_ROWS && other.rows <= MOST_LOPSIDED * self.rows)
    }

    #[inline]
    fn row(&self, number: u32) -> (&Chunk, usize) {
        let (at, row) = self.signposts[number as usize / ROWS_PER_SIGNPOST];
        let (mut at, mut row) = (at as usize, row as usize + number as usize % ROWS_PER_SIGNPOST);
        while row >= self.chunks[at].rows.len() {
            row -= self.chunks[at].rows.len();
            at += 1;
        }
        (&self.chunks[at], row)
    }
}

impl<S: Named> Records<S> for Loaded {
    fn len(&self) -> usize {
        self.rows
    }

    #[inline]
    fn has(&self, number: u32) -> bool {
        let (chunk, row) = self.row(number);
        chunk.rows[row].fate == Fate::Accepted
    }

    #[inline]
    fn get(&self, number: u32) -> (&Shape<S>, Option<&Time>) {
        let (chunk, row) = self.row(number);
        (&S::column(&chunk.shapes)[row], chunk.times.get(row))
    }
}

/// Joins the files and sends off the results, unless tiles turn out not to suit them.
pub fn join<S: Named>(
    join: &Join<S>,
    files: &Arc<[Loaded; 2]>,
    threads: usize,
    outlet: &mut Outlet,
) -> Result<bool, SetupError> {
    let stop = outlet.stop();
    let plan = Plan {
        threads,
        records_per_tile: RECORDS_PER_TILE,
        most_pairs_per_record: MOST_PAIRS_PER_RECORD,
        is_cancelled: &|| stop.is_requested(),
    };
    let Some(pairs) = partition::join(join, files, plan)? else {
        return Ok(false);
    };

    if let Some(album) = &mut outlet.album {
        for numbers in &pairs {
            album.see_pair(|| {
                [0, 1].map(|side| files[side].row(numbers[side])).map(|it| it.0.record::<S>(it.1))
            });
        }
    }

    let longest =
        files.iter().flat_map(|file| &file.chunks).map(|chunk| chunk.longest_payload).max();
    let payload_bytes = |&[left, right]: &[u32; 2]| match longest {
        Some(short @ ..=SHORT_PAYLOAD) => 2 * short,
        _ => [files[0].row(left), files[1].row(right)]
            .iter()
            .map(|it| it.0.payload(it.1).len())
            .sum(),
    };
    let mut rest = &pairs[..];
    while !rest.is_empty() && !outlet.is_done() {
        let numbers;
        (numbers, rest) = rest.split_at(outlet::pairs_in_a_batch(rest.iter().map(payload_bytes)));
        let batch =
            Numbered { files: Arc::clone(files), pairs: numbers.to_vec(), _space: S::default() };
        outlet.send_pairs(S::KIND, numbers.len(), batch);
    }
    Ok(true)
}

/// Pairs of rows.
struct Numbered<S> {
    files: Arc<[Loaded; 2]>,
    pairs: Vec<[u32; 2]>,
    _space: S,
}

impl<S: Named> Batch for Numbered<S> {
    fn examples(&self, _: bool) -> Vec<Kept<'_>> {
        let rows = self.files.iter().zip(self.pairs.first().into_iter().flatten());
        rows.map(|(file, &number)| file.row(number))
            .map(|it| Kept::read(it.0.payload(it.1)))
            .collect()
    }

    /// The records lie all over memory, so each is asked for well before it is needed.
    fn encode(&self, encoder: &mut Encoder) {
        let (mut rows, has_places) = (Vec::new(), encoder.style.has_places());
        for pairs in self.pairs.chunks(64) {
            rows.clear();
            for &[left, right] in pairs {
                let both = [self.files[0].row(left), self.files[1].row(right)];
                both.iter().for_each(|(chunk, row)| prefetch_index(&chunk.rows, *row));
                rows.push(both);
            }
            for &(chunk, row) in rows.as_flattened() {
                prefetch_index(chunk.payload(row), 0);
                if has_places {
                    prefetch_index(S::column(&chunk.shapes), row);
                    prefetch_index(&chunk.times, row);
                }
            }
            for &[left, right] in &rows {
                let pair = || Pair::apart(left.0.record::<S>(left.1), right.0.record(right.1));
                let records = [left, right].map(|(chunk, row)| Kept::read(chunk.payload(row)));
                encoder.pair(&PairLine::new(records, has_places.then(|| meeting(&pair()))));
            }
        }
    }
}
