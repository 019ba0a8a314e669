//! Decoded records: columns, and one buffer for what is kept of them.

use std::fmt;
use std::ops::Range;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::spaces::{Named, Shapes};
use super::transport::Origin;
use crate::record::{Record, Side, Time};
use crate::sighting::Details;
use crate::space::Shape;

/// A chunk explains no more than this many of its rejections.
pub const MOST_COMPLAINTS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Accepted,
    /// It has no position.
    Skipped,
    /// It belongs to neither side, or fails a `--where`.
    Filtered,
    Rejected,
}

/// One record of the input, whatever became of it.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub fate: Fate,
    /// Known only in a feed that carries both sides.
    pub side: Option<Side>,
    pub has_time: bool,
    /// Its payload starts where that of the row before ends.
    pub payload_end: u32,
}

/// Why a record cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub cause: String,
    /// Whether a flag would mend it, so that probably every record has it.
    pub needs_flag: bool,
}

impl Flaw {
    pub fn needing_flag(cause: String) -> Self {
        Self { cause, needs_flag: true }
    }
}

impl<T: fmt::Display> From<T> for Flaw {
    fn from(cause: T) -> Self {
        Self { cause: cause.to_string(), needs_flag: false }
    }
}

/// Where a record is in what its sender sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Unknown,
    Line(u64),
    Row(u64),
    Record(u64),
    Message(u64),
}

impl Place {
    /// So many lines, rows or records further on.
    pub fn plus(self, offset: u64) -> Self {
        match self {
            Self::Line(number) => Self::Line(number + offset),
            Self::Row(number) => Self::Row(number + offset),
            Self::Record(number) => Self::Record(number + offset),
            Self::Unknown | Self::Message(_) => self,
        }
    }

    pub fn parts(self) -> Option<(&'static str, u64)> {
        match self {
            Self::Unknown => None,
            Self::Line(number) => Some(("line", number)),
            Self::Row(number) => Some(("row", number)),
            Self::Record(number) => Some(("record", number)),
            Self::Message(number) => Some(("message", number)),
        }
    }

    /// The place within something, such as a file.
    pub fn within(self, whole: impl fmt::Display) -> String {
        self.parts()
            .map_or_else(|| whole.to_string(), |(unit, number)| format!("{whole}, {unit} {number}"))
    }
}

/// A record as it was read.
#[derive(Clone, Debug)]
pub struct Original {
    pub place: Place,
    kept: Vec<u8>,
}

impl Original {
    #[cold]
    pub fn new(place: Place, record: Kept) -> Self {
        let mut kept = Vec::new();
        record.write(&mut kept);
        Self { place, kept }
    }

    pub fn record(&self) -> Kept<'_> {
        Kept::read(&self.kept)
    }
}

#[derive(Debug)]
pub struct Complaint {
    pub row: usize,
    pub flaw: Flaw,
    pub original: Original,
}

#[derive(Debug)]
pub struct Chunk {
    pub rows: Vec<Row>,
    /// One for each row, which means nothing unless that was accepted.
    pub shapes: Shapes,
    /// The same, or none if the job needs no times.
    pub times: Vec<Time>,
    pub payloads: Vec<u8>,
    pub longest_payload: usize,
    /// One for each row, up to the last that has any.
    pub details: Vec<Option<Details>>,
    /// About the first few rejected records, or all if evidence is wanted.
    pub complaints: Vec<Complaint>,
    /// One for each row, or none.
    pub originals: Vec<Original>,
    pub origin: Origin,
    pub tally: Tally,
    /// Whether some record has no id, and awaits its number.
    pub has_unnumbered: bool,
    pub read_at: Instant,
}

/// How many rows met each fate, and had rectangles: on the left, on the right, and on no side.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    fates: [[u64; 4]; 3],
    pub rectangles: u64,
    /// A bit for each field that a flag names and some JSON record has had.
    pub named_fields: u64,
    /// The earliest and the latest time.
    pub times: Option<(Time, Time)>,
}

impl Tally {
    const NO_SIDE: usize = 2;

    #[inline]
    pub fn note(&mut self, side: Option<Side>, fate: Fate, is_rectangle: bool) {
        self.fates[side.map_or(Self::NO_SIDE, |side| side as usize)][fate as usize] += 1;
        self.rectangles += u64::from(is_rectangle);
    }

    #[inline]
    pub fn note_times(&mut self, first: Time, last: Time) {
        let (earliest, latest) = self.times.unwrap_or((first, last));
        self.times = Some((earliest.min(first), latest.max(last)));
    }

    pub fn add(&mut self, other: &Self) {
        other.times.inspect(|&(first, last)| self.note_times(first, last));
        let counts = self.fates.as_flattened_mut().iter_mut();
        counts.zip(other.fates.as_flattened()).for_each(|(sum, more)| *sum += more);
        self.rectangles += other.rectangles;
        self.named_fields |= other.named_fields;
    }

    /// The rows of one side, or of the whole input, by fate.
    fn fates(&self, side: Option<Side>) -> &[[u64; 4]] {
        side.map_or(&self.fates, |side| std::slice::from_ref(&self.fates[side as usize]))
    }

    /// The rows of one side, or with `None` of the whole input, that met a fate.
    pub fn count(&self, side: Option<Side>, fate: Fate) -> u64 {
        self.fates(side).iter().map(|fates| fates[fate as usize]).sum()
    }

    pub fn read(&self, side: Option<Side>) -> u64 {
        self.fates(side).as_flattened().iter().sum()
    }

    pub fn has_rectangles(&self) -> bool {
        self.rectangles > 0
    }
}

impl Chunk {
    pub fn empty() -> Self {
        Self {
            rows: Vec::new(),
            shapes: Shapes::Plane(Vec::new()),
            times: Vec::new(),
            payloads: Vec::new(),
            longest_payload: 0,
            details: Vec::new(),
            complaints: Vec::new(),
            originals: Vec::new(),
            origin: Origin::Sole,
            tally: Tally::default(),
            has_unnumbered: false,
            read_at: Instant::now(),
        }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let pointed_to: usize = self.details.iter().flatten().map(Details::heap_bytes).sum();
        let columns =
            size_of_val(&self.rows[..]) + self.shapes.bytes() + size_of_val(&self.times[..]);
        columns + self.payloads.capacity() + size_of_val(&self.details[..]) + pointed_to
    }

    /// Forgets the rows from this one on.
    pub fn truncate(&mut self, row: usize) {
        for Row { side, fate, .. } in self.rows.drain(row..) {
            self.tally.fates[side.map_or(Tally::NO_SIDE, |side| side as usize)][fate as usize] -= 1;
        }
        self.details.truncate(row);
        self.complaints.retain(|complaint| complaint.row < row);
    }

    /// Numbers the records that have no id. Only the reader of chunks in order knows `first`.
    pub fn number_from(&mut self, first: u64) {
        if self.has_unnumbered {
            for (row, number) in (0..self.rows.len()).zip(first..) {
                let place = self.place(row);
                Kept::renumber(&mut self.payloads[place], number);
            }
        }
    }

    /// Gives the records that have no key their numbers for one.
    pub fn key_from(&mut self, first: u64) {
        for (details, number) in self.details.iter_mut().zip(first..) {
            details
                .iter_mut()
                .for_each(|it| _ = it.key.get_or_insert_with(|| number.to_string().into()));
        }
    }

    #[inline]
    fn place(&self, row: usize) -> Range<usize> {
        let start = row.checked_sub(1).map_or(0, |before| self.rows[before].payload_end);
        start as usize..self.rows[row].payload_end as usize
    }

    #[inline]
    pub fn payload(&self, row: usize) -> &[u8] {
        &self.payloads[self.place(row)]
    }

    #[inline]
    pub fn time(&self, row: usize) -> Option<Time> {
        self.times.get(row).copied().filter(|_| self.rows[row].has_time)
    }

    /// The record of an accepted row.
    #[inline(always)]
    pub fn record<S: Named>(&self, row: usize) -> Record<S, &[u8]> {
        Record {
            shape: S::column(&self.shapes).get(row).copied().unwrap_or_else(Shape::placeholder),
            time: self.times.get(row).copied().unwrap_or_default(),
            payload: self.payload(row),
        }
    }

    pub fn records<S: Named>(&self) -> impl Iterator<Item = Record<S, &[u8]>> {
        (0..self.rows.len())
            .filter(|&row| self.rows[row].fate == Fate::Accepted)
            .map(|row| self.record(row))
    }
}
