//! Inputs whose records all have the same columns.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError, RwLock};

use serde::{Deserialize, Serialize};

use super::fields::number::Comma;
use super::fields::value::write_json;
use super::fields::{Roles, Slot, Wanted, is_key, no_position};
use super::spaces::SpaceKind;
use crate::failure::{Outcome, fail, quoted, refuse};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub content: Content,
    pub unit: String,
}

/// What a table declares about a column's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    #[default]
    Any,
    Text,
    Binary,
    /// It stands in for a column called `geometry`.
    Geometry,
}

impl Column {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// How delimited text is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    pub delimiter: u8,
    pub newline: u8,
}

impl Dialect {
    #[inline]
    pub fn comma(self) -> Comma {
        if self.delimiter == b';' { Comma::Decimal } else { Comma::Unclear }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub columns: Vec<Column>,
    /// Only for delimited text.
    pub dialect: Option<Dialect>,
    pub space: SpaceKind,
}

impl Header {
    /// Fails with `NoPosition` if the columns hold none.
    pub fn new(columns: Vec<Column>, dialect: Option<Dialect>, wanted: &Wanted) -> Outcome<Self> {
        match wanted.space_of(|field| column_of(&columns, field).is_some())? {
            Some(space) => Ok(Self { columns, dialect, space }),
            None => Err(no_position(wanted, &names(&columns))),
        }
    }
}

pub fn names(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

/// The column of a field: the first so named, in the very same letter case if possible.
pub fn column_of(columns: &[Column], field: &str) -> Option<usize> {
    let find = |is_it: &dyn Fn(&Column) -> bool| columns.iter().position(is_it);
    find(&|it| it.content == Content::Geometry && field == "geometry")
        .or_else(|| find(&|it| it.name == field))
        .or_else(|| find(&|it| it.name.eq_ignore_ascii_case(field)))
}

/// A column that goes into the results.
#[derive(Debug)]
pub struct Output {
    /// A name that no other has.
    pub name: String,
    /// The same as JSON, with its colon.
    pub key: Vec<u8>,
    /// Whether its values are text even where they look like numbers.
    pub is_text: bool,
    pub cell: usize,
}

/// A header, and what a job needs of it. A row's *cells* are those of the columns that are read.
#[derive(Debug)]
pub struct Table {
    /// Its place among the job's [`Tables`].
    pub number: u16,
    pub header: Header,
    pub roles: Roles,
    /// The columns that are read, in order: all of them, if it is delimited text.
    pub reads: Vec<usize>,
    /// The cell of each of the roles' names.
    cells: Vec<Option<usize>>,
    pub outputs: Vec<Output>,
}

impl Table {
    fn new(number: u16, header: Header, wanted: &Wanted) -> Outcome<Self> {
        let (all, mut roles) = (&header.columns, Roles::new(wanted, Some(header.space)));
        let mut columns: Vec<_> = roles.names.iter().map(|name| column_of(all, name)).collect();
        roles.settle(|slot| columns[slot].is_some());
        roles.check_complete(&names(all))?;
        let unit = |slot: Slot| columns[slot].map_or("", |at| &all[at].unit);
        roles.set_time_unit(unit);
        if !header.space.is_flat() {
            roles.position.set_units(unit);
        }
        roles.position.set_masks(|slot| {
            // This is how astropy saves a masked column.
            let name = format!("{}.mask", roles.names[slot]);
            columns.push(Some(column_of(all, &name)?));
            roles.names.push(name);
            Some(columns.len() - 1)
        });
        let with_roles: Vec<usize> = roles.slots().filter_map(|slot| columns[slot]).collect();
        for &column in &with_roles {
            if all[column + 1..].iter().any(|other| other.name == all[column].name) {
                refuse!("two columns are called {}; rename one", quoted(&all[column].name));
            }
        }

        let is_kept = |at: usize| {
            let is_binary = all[at].content == Content::Binary && !with_roles.contains(&at);
            wanted.keeps(&all[at].name, is_binary)
        };
        let is_read =
            |at: &usize| header.dialect.is_some() || is_kept(*at) || with_roles.contains(at);
        let reads: Vec<usize> = (0..all.len()).filter(is_read).collect();
        let key = wanted.names.get("key").and_then(|name| column_of(all, name));
        let (naming, mut taken) =
            ([roles.id_slot().and_then(|slot| columns[slot]), key], HashSet::new());
        let output = |(cell, &at): (usize, &usize)| {
            let column = &all[at];
            let mut name =
                if column.name.is_empty() { (at + 1).to_string() } else { column.name.clone() };
            while !taken.insert(name.clone()) {
                name = format!("{name}_{}", at + 1);
            }
            let mut key = Vec::new();
            write_json(&mut key, &name);
            key.push(b':');
            let is_text =
                column.content == Content::Text || is_key(&name) || naming.contains(&Some(at));
            Output { name, key, is_text, cell }
        };
        let outputs =
            reads.iter().enumerate().filter(|(_, at)| is_kept(**at)).map(output).collect();
        let cells = columns.iter().map(|&column| reads.binary_search(&column?).ok()).collect();
        Ok(Self { number, header, roles, reads, cells, outputs })
    }

    #[inline(always)]
    pub fn cell_of(&self, slot: Slot) -> Option<usize> {
        self.cells[slot]
    }

    /// The cells of the coordinates that are tried first.
    pub fn coordinate_cells(&self) -> Vec<usize> {
        self.roles.position.first().iter().filter_map(|&slot| self.cells[slot]).collect()
    }

    /// The column whose geometries are the rows' shapes.
    #[cfg(feature = "parquet")]
    pub fn outline(&self) -> Option<&Column> {
        let position = &self.roles.position;
        let slot = position.slots().find(|&slot| position.is_outline(slot))?;
        Some(&self.header.columns[self.reads[self.cells[slot]?]])
    }

    /// Whether it is a table of the input that wants this.
    pub fn is_for(&self, wanted: &Wanted) -> bool {
        self.roles.wanted.flag_prefix == wanted.flag_prefix
    }

    /// Whether every cell of a row goes into the results.
    #[inline]
    pub fn keeps_all(&self) -> bool {
        self.outputs.len() == self.reads.len()
    }

    pub fn describe(&self) -> String {
        let name = |cell: usize| self.header.columns[self.reads[cell]].name.clone();
        self.roles.describe(|slot| self.cells[slot].map(name).unwrap_or_default())
    }
}

/// Every table of a job. Held rows name theirs by number, as senders may have different headers.
#[derive(Clone, Debug, Default)]
pub struct Tables(Arc<RwLock<Vec<Arc<Table>>>>);

impl Tables {
    const MOST: usize = 1024;

    pub fn add(&self, header: Header, wanted: &Wanted) -> Outcome<Arc<Table>> {
        let mut tables = self.0.write().unwrap_or_else(PoisonError::into_inner);
        // A resumed job has its tables before it has read their headers again.
        if let Some(known) = tables.iter().find(|it| it.is_for(wanted) && it.header == header) {
            return Ok(Arc::clone(known));
        }
        if tables.len() == Self::MOST {
            fail!("a job can have only {} different headers", Self::MOST);
        }
        let table = Arc::new(Table::new(tables.len() as u16, header, wanted)?);
        tables.push(Arc::clone(&table));
        Ok(table)
    }

    pub fn snapshot(&self) -> Vec<Arc<Table>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
