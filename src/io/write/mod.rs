//! Encoding results.

mod cell;
mod csv;
mod json;

use std::sync::Arc;

pub use csv::Columns;

use super::format::Format;
use super::format::rows::{Cells, Splitter};
use super::format::table::{Table, Tables};
use super::kept::Kept;
use super::spaces::SpaceKind;
use crate::record::Time;

/// What all of a job's results look like.
#[derive(Clone, Debug)]
pub struct Style {
    pub format: Format,
    pub ids_only: bool,
    pub space: SpaceKind,
    pub has_time: bool,
}

/// A pair, as it is written.
#[derive(Clone, Copy)]
pub struct PairLine<'a> {
    pub records: [Kept<'a>; 2],
    /// Not worked out if only ids are written.
    pub meeting: Option<Meeting>,
}

#[derive(Clone, Copy)]
pub struct Meeting {
    pub distance: f64,
    pub position: [f64; 3],
    pub time: Time,
}

#[derive(Clone, Copy)]
pub enum Member<'a> {
    Record(Kept<'a>),
    Pair(PairLine<'a>),
}

/// A match, as it is written.
pub struct MatchLine<'a> {
    pub members: Vec<Member<'a>>,
    pub size: f64,
    pub size_range: [f64; 2],
    pub residual: f64,
    pub mirrored: bool,
}

/// Writes results into a buffer, as whole lines.
pub struct Encoder<'a> {
    style: &'a Style,
    /// Only for CSV.
    columns: &'a Columns,
    rows: RowReader,
    out: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(style: &'a Style, columns: &'a Columns, tables: &Tables, capacity: usize) -> Self {
        Self { style, columns, rows: RowReader::new(tables), out: Vec::with_capacity(capacity) }
    }

    #[inline]
    pub fn pair(&mut self, pair: &PairLine) {
        match self.style.format {
            Format::Ndjson => self.json_pair(pair),
            Format::Csv => self.csv_pair(pair),
        }
        self.end_line();
    }

    pub fn matched(&mut self, found: &MatchLine) {
        match self.style.format {
            Format::Ndjson => self.json_match(found),
            Format::Csv => self.csv_match(found),
        }
        self.end_line();
    }

    pub fn finish(self) -> Vec<u8> {
        self.out
    }

    #[inline]
    fn end_line(&mut self) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(b'\n');
    }
}

/// Splits kept rows by their own tables' rules.
struct RowReader(Vec<(Arc<Table>, Splitter)>);

impl RowReader {
    fn new(tables: &Tables) -> Self {
        Self(
            tables
                .snapshot()
                .into_iter()
                .map(|table| (Arc::clone(&table), table.splitter()))
                .collect(),
        )
    }

    #[inline]
    fn read<'a>(&'a mut self, table: u16, row: &'a [u8]) -> (&'a Table, Cells<'a>) {
        let (table, splitter) = &mut self.0[usize::from(table)];
        (table, splitter.split(row))
    }
}
