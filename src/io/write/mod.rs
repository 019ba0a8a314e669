//! Encoding results.

mod csv;
mod flat;
mod json;
#[cfg(feature = "parquet")]
pub mod parquet;
#[cfg(feature = "parquet")]
pub mod typing;

use std::sync::Arc;

pub use flat::Columns;

use super::fields::value::{Value, close};
use super::format::rows::Splitter;
use super::kept::Kept;
use super::spaces::SpaceKind;
use super::table::{Output, Table, Tables};
use crate::question::Encounter;
use crate::record::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Encoding {
    #[default]
    #[value(alias = "jsonl", alias = "json")]
    Ndjson,
    Csv,
    Geojson,
    Geojsonseq,
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Encoding {
    /// Whether a result is a row of columns.
    pub fn is_flat(self) -> bool {
        self != Self::Ndjson && !self.is_geojson()
    }

    pub fn is_geojson(self) -> bool {
        matches!(self, Self::Geojson | Self::Geojsonseq)
    }
}

/// What all of a job's results look like.
#[derive(Clone, Debug)]
pub struct Style {
    pub encoding: Encoding,
    pub ids_only: bool,
    pub space: SpaceKind,
    pub has_time: bool,
    /// Whether a result is, or a match's members are, pairs.
    pub has_pairs: bool,
    pub has_events: bool,
    /// Whether a flat result needs a column to say that it is partial.
    pub may_be_partial: bool,
    /// Whether it needs one to name the side of an unmatched record, whose fields may all be null.
    pub names_lone_side: bool,
    /// How many members a result has, if it is a match.
    pub members: Option<usize>,
    /// Only for a flat encoding.
    pub columns: Columns,
}

impl Style {
    /// Whether the results say where their records meet.
    #[inline]
    pub fn has_places(&self) -> bool {
        self.shows_meetings() || self.encoding.is_geojson()
    }

    #[inline]
    fn shows_meetings(&self) -> bool {
        !self.ids_only || self.has_events
    }

    /// What comes before the first result.
    pub fn opening(&self) -> Vec<u8> {
        match self.encoding {
            Encoding::Ndjson | Encoding::Geojsonseq => Vec::new(),
            Encoding::Geojson => b"{\"type\":\"FeatureCollection\",\"features\":[\n".into(),
            _ => {
                let mut encoder = Encoder::new(self, &Tables::default(), 0, true);
                self.column_names()
                    .iter()
                    .for_each(|name| encoder.cell(Value::Text(name.as_bytes())));
                encoder.end_line();
                encoder.out
            }
        }
    }

    /// What comes after the last.
    pub fn ending(&self) -> &'static [u8] {
        if self.encoding == Encoding::Geojson { b"]}\n" } else { b"" }
    }
}

/// A pair, as it is written.
#[derive(Clone, Copy)]
pub struct PairLine<'a> {
    pub records: [Kept<'a>; 2],
    /// Worked out only if the style [has places](Style::has_places).
    pub meeting: Option<Meeting>,
    pub encounter: Option<&'a Encounter>,
    pub is_partial: bool,
}

impl<'a> PairLine<'a> {
    #[inline]
    pub fn new(records: [Kept<'a>; 2], meeting: Option<Meeting>) -> Self {
        Self { records, meeting, encounter: None, is_partial: false }
    }

    fn event(&self) -> Option<&'static str> {
        self.encounter.map(|encounter| if encounter.has_ended { "end" } else { "start" })
    }
}

#[derive(Clone, Copy)]
pub struct Meeting {
    /// NaN for a record with no partner.
    pub distance: f64,
    pub position: [f64; 3],
    pub time: Time,
}

impl Meeting {
    /// The records of a reference table have none.
    #[inline]
    fn time(&self) -> Value<'static> {
        if self.time == Time::MIN { Value::Null } else { Value::Time(self.time) }
    }
}

#[derive(Clone, Copy)]
pub enum Member<'a> {
    Record(Kept<'a>),
    Pair(PairLine<'a>),
}

/// A match, as it is written.
pub struct MatchLine<'a> {
    pub members: Vec<Member<'a>>,
    pub positions: Vec<[f64; 3]>,
    pub size: f64,
    pub size_range: [f64; 2],
    pub residual: f64,
    pub mirrored: bool,
}

/// Writes results into a buffer, as whole lines.
pub struct Encoder<'a> {
    pub style: &'a Style,
    /// Whether no result comes before the next.
    is_first: bool,
    rows: RowReader,
    out: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(style: &'a Style, tables: &Tables, capacity: usize, is_first: bool) -> Self {
        Self { style, is_first, rows: RowReader::new(tables), out: Vec::with_capacity(capacity) }
    }

    #[inline]
    pub fn pair(&mut self, pair: &PairLine) {
        match self.style.encoding {
            Encoding::Ndjson => self.json_pair(pair),
            Encoding::Geojson | Encoding::Geojsonseq => {
                let position = pair.meeting.map(|meeting| meeting.position);
                self.feature(position.as_slice(), |it| it.json_pair(pair));
            }
            _ => self.flat_pair(pair),
        }
        self.end_line();
    }

    pub fn matched(&mut self, found: &MatchLine) {
        match self.style.encoding {
            Encoding::Ndjson => self.json_match(found),
            Encoding::Geojson | Encoding::Geojsonseq => {
                self.feature(&found.positions, |it| it.json_match(found))
            }
            _ => self.flat_match(found),
        }
        self.end_line();
    }

    pub fn finish(self) -> Vec<u8> {
        self.out
    }

    #[inline]
    fn end_line(&mut self) {
        #[cfg(feature = "parquet")]
        if self.style.encoding == Encoding::Parquet {
            return;
        }
        close(&mut self.out, b'\n');
    }
}

/// A record as JSON.
pub fn record_as_json(record: Kept, tables: &Tables) -> Vec<u8> {
    let mut out = Vec::new();
    json::write_record(record, &mut RowReader::new(tables), &mut out);
    out
}

/// Takes kept rows apart by their own tables' rules.
struct RowReader(Vec<(Arc<Table>, Option<Splitter>)>);

impl RowReader {
    fn new(tables: &Tables) -> Self {
        let with_splitter = |table: Arc<Table>| {
            let splitter = table.header.dialect.map(|it| Splitter::new(it, table.reads.len()));
            (table, splitter)
        };
        Self(tables.snapshot().into_iter().map(with_splitter).collect())
    }

    /// Shows `visit` each field of a record that comes from a table.
    #[inline(always)]
    fn each_field(&mut self, record: Kept, mut visit: impl FnMut(&Output, Value)) {
        let mut visit = |output: &Output, value: Value| {
            visit(output, if output.is_text { value.as_name() } else { value })
        };
        match record {
            Kept::Row(table, row) => {
                let (table, Some(splitter)) = &mut self.0[usize::from(table)] else { return };
                let (comma, cells) = (splitter.dialect().comma(), splitter.split(row));
                for output in &table.outputs {
                    visit(output, Value::Loose(cells.get(output.cell).unwrap_or_default(), comma));
                }
            }
            Kept::Values(table, values) => {
                let outputs = &self.0[usize::from(table)].0.outputs;
                outputs
                    .iter()
                    .zip(Value::unpack_all(values))
                    .for_each(|(output, value)| visit(output, value));
            }
            Kept::Nothing | Kept::Id(_) | Kept::Number(_) | Kept::Json(_) => {}
        }
    }
}
