//! Results as rows of columns, for CSV and Parquet.

use std::collections::HashMap;
use std::io::{self, BufRead};

use serde::{Deserialize, Serialize};

use super::{Encoder, Encoding, MatchLine, Member, PairLine, RowReader, Style, csv};
use crate::io::fields::number::Comma;
use crate::io::fields::value::{Value, write_json};
use crate::io::format::json;
use crate::io::kept::Kept;
use crate::io::table::Tables;

/// Holds, as a JSON object, the fields that there is no column for.
const OTHER_FIELDS: &str = "other_fields";

/// The columns for one input's records.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct RecordColumns {
    names: Vec<String>,
    places: HashMap<String, usize>,
    /// Whether later records may have fields that the first lacked.
    is_open: bool,
}

/// The columns for each input's records; none if only ids are written.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Columns([RecordColumns; 2]);

impl Columns {
    /// Gives an input the columns of a table, or else those of a record.
    pub fn set(&mut self, input: usize, names: Vec<String>, is_open: bool) {
        let columns = &mut self.0[input];
        columns.is_open = is_open;
        for name in names {
            columns.places.entry(name).or_insert_with_key(|name| {
                columns.names.push(name.clone());
                columns.names.len() - 1
            });
        }
    }

    /// Those of CSV that a job has begun.
    pub fn in_header(csv: impl BufRead, has_members: bool, has_pairs: bool) -> io::Result<Self> {
        let (header, mut columns) = (csv::read_header(csv)?, Self::default());
        let member = if has_members { "member1." } else { "" };
        let labels: &[_] = if has_pairs { &["left.", "right."] } else { &[""] };
        for (input, label) in labels.iter().enumerate() {
            let own = header.iter().filter_map(|it| it.strip_prefix(member)?.strip_prefix(label));
            let mut names: Vec<_> = own.map(String::from).collect();
            let is_open = names.pop_if(|name| name == OTHER_FIELDS).is_some();
            columns.set(input, names, is_open);
        }
        Ok(columns)
    }

    pub fn names_in(record: Kept, tables: &Tables) -> Vec<String> {
        let mut names = Vec::new();
        each_field(record, &mut RowReader::new(tables), |name, _| names.push(name.to_owned()));
        names
    }
}

impl Style {
    pub(super) fn column_names(&self) -> Vec<String> {
        let record = |input: usize, label: &str| {
            let RecordColumns { names, is_open, .. } = &self.columns.0[input];
            let names = names.iter().map(String::as_str).chain(is_open.then_some(OTHER_FIELDS));
            let whole = names.map(|name| format!("{label}.{name}")).collect();
            if self.ids_only { vec![label.to_owned()] } else { whole }
        };
        let pair = |prefix: &str| {
            let axes = self.space.axes().iter().copied();
            let meeting =
                ["distance"].into_iter().chain(axes).chain(self.has_time.then_some("time"));
            let meeting =
                meeting.filter(|_| self.shows_meetings()).map(|name| format!("{prefix}{name}"));
            [
                record(0, &format!("{prefix}left")),
                record(1, &format!("{prefix}right")),
                meeting.collect(),
            ]
            .concat()
        };
        let member = |number| {
            if self.has_pairs {
                pair(&format!("member{number}."))
            } else {
                record(0, &format!("member{number}"))
            }
        };
        let Some(members) = self.members else {
            let only_if = |is_so: bool, names: &[&str]| {
                names.iter().filter(|_| is_so).map(|&it| it.into()).collect()
            };
            let run = only_if(self.has_events, &["key1", "key2", "first", "last", "pairs"]);
            return [
                only_if(self.has_events, &["event"]),
                pair(""),
                run,
                only_if(self.may_be_partial, &["partial"]),
                only_if(self.names_lone_side, &["lone_side"]),
            ]
            .concat();
        };
        let fit = ["size", "size_min", "size_max", "residual", "mirrored"].map(String::from);
        (1..=members).flat_map(member).chain(fit).collect()
    }
}

#[inline(always)]
fn write_cell(encoding: Encoding, out: &mut Vec<u8>, value: Value) {
    if encoding == Encoding::Csv { csv::write_cell(out, value) } else { value.pack(out) }
}

impl Encoder<'_> {
    #[inline(always)]
    pub(super) fn cell(&mut self, value: Value) {
        write_cell(self.style.encoding, &mut self.out, value);
    }

    #[inline]
    pub(super) fn flat_pair(&mut self, pair: &PairLine) {
        pair.event().inspect(|event| self.cell(Value::Text(event.as_bytes())));
        self.flat_record(0, pair.records[0]);
        self.flat_record(1, pair.records[1]);
        if let Some(meeting) = &pair.meeting {
            self.cell(if meeting.distance.is_nan() {
                Value::Null
            } else {
                Value::Double(meeting.distance)
            });
            for &coordinate in &meeting.position[..self.style.space.axes().len()] {
                self.cell(Value::Double(coordinate));
            }
            if self.style.has_time {
                self.cell(meeting.time());
            }
        }
        if let Some(encounter) = pair.encounter {
            encounter.keys.iter().for_each(|key| self.cell(Value::Text(key.as_bytes())));
            [encounter.first, encounter.last]
                .into_iter()
                .for_each(|time| self.cell(Value::Time(time)));
            self.cell(Value::Int(encounter.pairs as i64));
        }
        if self.style.may_be_partial {
            self.cell(Value::Bool(pair.is_partial));
        }
        if self.style.names_lone_side {
            self.cell(match pair.records {
                [_, Kept::Nothing] => Value::Text(b"left"),
                [Kept::Nothing, _] => Value::Text(b"right"),
                _ => Value::Null,
            });
        }
    }

    pub(super) fn flat_match(&mut self, found: &MatchLine) {
        for member in &found.members {
            match member {
                Member::Record(record) => self.flat_record(0, *record),
                Member::Pair(pair) => self.flat_pair(pair),
            }
        }
        for value in [found.size, found.size_range[0], found.size_range[1], found.residual] {
            self.cell(Value::Double(value));
        }
        self.cell(Value::Bool(found.mirrored));
    }

    #[inline]
    fn flat_record(&mut self, input: usize, record: Kept) {
        match record {
            Kept::Nothing => {
                let RecordColumns { names, is_open, .. } = &self.style.columns.0[input];
                let width =
                    if self.style.ids_only { 1 } else { names.len() + usize::from(*is_open) };
                (0..width).for_each(|_| self.cell(Value::Null));
            }
            Kept::Id(id) => self.cell(Value::Text(id)),
            Kept::Number(number) => self.cell(Value::Serial(number as i64)),
            Kept::Row(..) | Kept::Values(..) if !self.style.columns.0[input].is_open => {
                self.rows.each_field(record, |_, value| {
                    write_cell(self.style.encoding, &mut self.out, value)
                });
            }
            _ => self.flat_record_by_name(input, record),
        }
    }

    fn flat_record_by_name(&mut self, input: usize, record: Kept) {
        let RecordColumns { names, places, .. } = &self.style.columns.0[input];
        let (mut starts, mut values, mut others) =
            (vec![None; names.len()], Vec::with_capacity(256), Vec::new());
        let mut next = 0;
        each_field(record, &mut self.rows, |name, value| {
            let column = names
                .get(next)
                .filter(|it| *it == name)
                .map_or_else(|| places.get(name).copied(), |_| Some(next));
            if let Some(column) = column.filter(|&column| starts[column].is_none()) {
                (starts[column], next) = (Some(values.len()), column + 1);
                value.pack(&mut values);
            } else {
                others.push(if others.is_empty() { b'{' } else { b',' });
                write_json(&mut others, name);
                others.push(b':');
                value.write_json(&mut others);
            }
        });
        for start in starts {
            self.cell(
                start.and_then(|start| Value::unpack(&mut &values[start..])).unwrap_or(Value::Null),
            );
        }
        others.extend((!others.is_empty()).then_some(b'}'));
        self.cell(if others.is_empty() { Value::Null } else { Value::Json(&others) });
    }
}

fn each_field(record: Kept, rows: &mut RowReader, mut visit: impl FnMut(&str, Value)) {
    let Kept::Json(object) = record else {
        return rows.each_field(record, |output, value| visit(&output.name, value));
    };
    json::each_field(object, |name, value| match value {
        b"null" => visit(name, Value::Null),
        b"true" | b"false" => visit(name, Value::Bool(value == b"true")),
        [b'"', ..] => visit(name, Value::Text(&json::text(value))),
        // As a cell, 1e5 would be taken for a code.
        [b'-' | b'0'..=b'9', ..] if value.iter().any(|byte| b"eE".contains(byte)) => {
            visit(name, Value::Json(value).number().map_or(Value::Json(value), Value::Double));
        }
        [b'-' | b'0'..=b'9', ..] => visit(name, Value::Loose(value, Comma::Unclear)),
        _ => visit(name, Value::Json(value)),
    });
}
