//! Delimited text under a known header.

use std::sync::{Arc, PoisonError, RwLock};

use super::rows::{Cells, Rows, Splitter};
use super::{Block, ChunkBuilder};
use crate::failure::{Failure, Outcome, quoted, refuse};
use crate::io::fields::number::Comma;
use crate::io::fields::{Roles, Wanted, is_key};
use crate::io::kept::Kept;
use crate::io::spaces::{Named, SpaceKind};

/// What catalogues put under a coordinate's name, in a row of its own.
const UNITS: [&str; 9] = ["deg", "degree", "degrees", "h:m:s", "d:m:s", "hms", "dms", "m", "km"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub delimiter: u8,
    pub newline: u8,
    pub names: Vec<String>,
    pub space: SpaceKind,
}

/// The column of a field: the first so named, in the very same letter case if possible.
pub fn column_of(names: &[String], field: &str) -> Option<usize> {
    let exact = names.iter().position(|name| name == field);
    exact.or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(field)))
}

#[derive(Debug)]
pub struct Table {
    /// Its place among the job's [`Tables`].
    number: u16,
    pub header: Header,
    pub roles: Roles,
    /// The column of each of the roles' names.
    columns: Vec<Option<usize>>,
    /// For each column, a name that no other has, and whether its cells are always text.
    pub outputs: Vec<(String, bool)>,
}

impl Table {
    fn new(number: u16, header: Header, wanted: &Wanted) -> Outcome<Self> {
        let mut roles = Roles::new(wanted, Some(header.space), comma(header.delimiter));
        let columns: Vec<_> =
            roles.names.iter().map(|name| column_of(&header.names, name)).collect();
        roles.settle(|slot| columns[slot].is_some());
        roles.check_complete(&header.names)?;
        for column in roles.slots().filter_map(|slot| columns[slot]) {
            if header.names[column + 1..].contains(&header.names[column]) {
                refuse!("two columns are called {}; rename one", quoted(&header.names[column]));
            }
        }

        let id = roles.id_slot().and_then(|slot| columns[slot]);
        let mut taken = std::collections::HashSet::new();
        let output = |(column, name): (usize, &String)| {
            let mut unique = if name.is_empty() { (column + 1).to_string() } else { name.clone() };
            while !taken.insert(unique.clone()) {
                unique = format!("{unique}_{}", column + 1);
            }
            (unique, is_key(name) || Some(column) == id)
        };
        let outputs = header.names.iter().enumerate().map(output).collect();
        Ok(Self { number, header, roles, columns, outputs })
    }

    pub fn splitter(&self) -> Splitter {
        Splitter::new(self.header.delimiter, self.header.newline, self.header.names.len())
    }

    /// A row's cells, with an empty one for each unnamed column that it leaves out.
    #[inline]
    pub fn fields<'a>(
        &'a self,
        cells: Cells<'a>,
    ) -> impl Iterator<Item = (&'a (String, bool), &'a [u8])> {
        self.outputs
            .iter()
            .enumerate()
            .map(move |(at, output)| (output, cells.get(at).unwrap_or_default()))
    }

    pub fn comma(&self) -> Comma {
        comma(self.header.delimiter)
    }

    pub fn describe(&self) -> String {
        self.roles.describe(|slot| {
            self.columns[slot].map_or_else(String::new, |at| self.outputs[at].0.clone())
        })
    }

    pub fn decode<S: Named>(&self, block: &Block, chunk: &mut ChunkBuilder<S>) {
        let (mut splitter, width) = (self.splitter(), self.header.names.len());
        // A delimiter at the end of the header may start a column with no name, or none at all.
        let named =
            self.header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |at| at + 1);
        let mut rows = Rows { rest: &block.bytes, line: block.first_line };
        while let Some((line, row, is_closed)) = rows.next(&mut splitter) {
            if !chunk.admits(line, row) {
                continue;
            }
            let cells = splitter.split(row);
            let is_whole = is_closed
                && cells.len() >= named
                && (cells.len() <= width || cells.iter().skip(width).all(<[u8]>::is_empty))
                && !row.starts_with(b"# ");
            let cell = |slot: usize| cells.get(self.columns[slot]?);
            match is_whole.then(|| self.roles.read::<S>(cell, block.read_at.1)) {
                Some(reading) if reading.shape.is_ok() => {
                    chunk.push(line, reading, Kept::Row(self.number, row))
                }
                _ if self.is_furniture(row, cells) => {}
                Some(reading) => chunk.push(line, reading, Kept::Row(self.number, row)),
                None if is_closed => {
                    let cause =
                        format!("the row has {} cells, but the header has {width}", cells.len());
                    chunk.reject(line, cause.into());
                }
                None => chunk.reject(line, "a quote is opened and not closed".into()),
            }
        }
    }

    /// Whether a row that has no position is no record at all: it is empty, a comment, a rule, a
    /// row of units, or the header again.
    #[cold]
    fn is_furniture(&self, row: &[u8], cells: Cells) -> bool {
        let is_rule = |cell: &[u8]| cell.iter().all(|&byte| byte == b'-');
        let is_unit = |slot: usize| {
            let cell = self.columns[slot].and_then(|column| cells.get(column)).unwrap_or_default();
            UNITS.iter().any(|unit| unit.as_bytes().eq_ignore_ascii_case(cell))
        };
        let names = self.header.names.iter().map(String::as_bytes);
        row.trim_ascii_start().starts_with(b"#")
            || cells.iter().all(|cell| is_rule(cell) || cell == b"\x1a")
            || self.roles.coordinate_slots().all(is_unit)
            || cells.iter().map(super::json::strip).eq(names)
    }
}

fn comma(delimiter: u8) -> Comma {
    if delimiter == b';' { Comma::Decimal } else { Comma::Unclear }
}

/// Every table of a job. Held rows name theirs by number, as senders may have different headers.
#[derive(Clone, Debug, Default)]
pub struct Tables(Arc<RwLock<Vec<Arc<Table>>>>);

impl Tables {
    const MOST: usize = 1024;

    pub fn add(&self, header: Header, wanted: &Wanted) -> Outcome<Arc<Table>> {
        let mut tables = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if tables.len() == Self::MOST {
            return Err(Failure::Run(format!(
                "a job can have only {} different headers",
                Self::MOST
            )));
        }
        let table = Arc::new(Table::new(tables.len() as u16, header, wanted)?);
        tables.push(Arc::clone(&table));
        Ok(table)
    }

    pub fn snapshot(&self) -> Vec<Arc<Table>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
