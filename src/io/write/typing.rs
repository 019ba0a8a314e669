//! Packed rows as Arrow's columns, each of the type that fits all its values.

use std::sync::Arc;

use arrow_array::builder::*;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};

use crate::io::fields::cell::write_if_number;
use crate::io::fields::number;
use crate::io::fields::value::Value;

/// Sees the packed names of the columns, and then packed rows.
#[derive(Default)]
pub struct Typing {
    columns: Vec<(String, Kind)>,
}

impl Typing {
    pub fn has_names(&self) -> bool {
        !self.columns.is_empty()
    }

    /// Returns whether those were rows.
    pub fn see(&mut self, packed: &[u8]) -> bool {
        let (values, mut scratch) = (Value::unpack_all(packed), Vec::new());
        if !self.has_names() {
            let column = |name: Value| (String::from_utf8_lossy(&name.text()).into(), Kind::Null);
            self.columns.extend(values.map(column));
            return false;
        }
        for (value, at) in values.zip((0..self.columns.len()).cycle()) {
            let kind = &mut self.columns[at].1;
            if *kind != Kind::Text {
                *kind = kind.with(Kind::of(value, &mut scratch));
            }
        }
        true
    }

    /// Gives each field one type in all the members of a match.
    pub fn align_members(&mut self) {
        let field = |name: &str| {
            Some(name.strip_prefix("member")?.trim_start_matches(char::is_numeric).to_owned())
        };
        let mut kinds = std::collections::HashMap::new();
        for (name, kind) in self.columns.iter().filter(|it| field(&it.0).is_some()) {
            kinds
                .entry(field(name))
                .and_modify(|it: &mut Kind| *it = it.with(*kind))
                .or_insert(*kind);
        }
        self.columns
            .iter_mut()
            .for_each(|(name, kind)| *kind = *kinds.get(&field(name)).unwrap_or(kind));
    }

    pub fn schema(&self) -> SchemaRef {
        let field = |(name, kind): &(String, Kind)| {
            Field::new(name, Builder::new(*kind).finish().data_type().clone(), true)
        };
        Arc::new(Schema::new(self.columns.iter().map(field).collect::<Vec<_>>()))
    }

    /// Of rows that it has seen.
    pub fn batch(&self, packed: &[u8]) -> Result<RecordBatch, ArrowError> {
        let (mut builders, mut scratch): (Vec<_>, _) =
            (self.columns.iter().map(|it| Builder::new(it.1)).collect(), Vec::new());
        for (value, at) in Value::unpack_all(packed).zip((0..self.columns.len()).cycle()) {
            builders[at].append(value, &mut scratch);
        }
        RecordBatch::try_new(self.schema(), builders.iter_mut().map(Builder::finish).collect())
    }
}

/// Numbers of two kinds make doubles, and any other mixture makes text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Null,
    Int,
    Single,
    Double,
    Bool,
    Time,
    Bytes,
    Text,
}

impl Kind {
    #[inline]
    fn of(value: Value, scratch: &mut Vec<u8>) -> Self {
        match value {
            Value::Null | Value::Loose([], _) => Self::Null,
            Value::Int(_) => Self::Int,
            Value::Single(_) => Self::Single,
            Value::Double(_) => Self::Double,
            Value::Bool(_) => Self::Bool,
            Value::Time(_) => Self::Time,
            Value::Bytes(_) => Self::Bytes,
            Value::Loose(..) if respelled(value, scratch).is_some() => {
                let is_whole = scratch.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-');
                if is_whole { Self::Int } else { Self::Double }
            }
            _ if value.is_blank() && matches!(value, Value::Loose(..)) => Self::Null,
            _ => Self::Text,
        }
    }

    #[inline]
    fn with(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Null, kind) => kind,
            (same, kind) if same == kind => kind,
            (_, Self::Single | Self::Double) => Self::Double,
            _ => Self::Text,
        }
    }
}

/// A cell with no declared type, if it is a number.
#[inline]
fn respelled<'a>(value: Value, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let Value::Loose(text, comma) = value else { return None };
    scratch.clear();
    write_if_number(scratch, text, comma).then_some(scratch)
}

enum Builder {
    Int(Int64Builder),
    Single(Float32Builder),
    Double(Float64Builder),
    Bool(BooleanBuilder),
    Time(TimestampMicrosecondBuilder),
    Bytes(BinaryBuilder),
    Text(StringBuilder),
}

impl Builder {
    fn new(kind: Kind) -> Self {
        match kind {
            Kind::Int => Self::Int(Default::default()),
            Kind::Single => Self::Single(Default::default()),
            Kind::Double => Self::Double(Default::default()),
            Kind::Bool => Self::Bool(Default::default()),
            // Spark cannot read nanoseconds.
            Kind::Time => Self::Time(TimestampMicrosecondBuilder::new().with_timezone("UTC")),
            Kind::Bytes => Self::Bytes(Default::default()),
            Kind::Null | Kind::Text => Self::Text(Default::default()),
        }
    }

    #[inline]
    fn append(&mut self, value: Value, scratch: &mut Vec<u8>) {
        match (self, value) {
            (Self::Int(column), Value::Int(value)) => column.append_value(value),
            (Self::Single(column), Value::Single(value)) => column.append_value(value),
            (Self::Bool(column), Value::Bool(value)) => column.append_value(value),
            (Self::Time(column), Value::Time(time)) => {
                column.append_value(time.as_nanos().div_euclid(1000))
            }
            (Self::Bytes(column), Value::Bytes(bytes)) => column.append_value(bytes),
            // A whole number that is written as text has at most 53 bits.
            (Self::Int(column), _) => {
                column.append_option(number_in(value, scratch).map(|it| it as i64))
            }
            (Self::Double(column), _) => column.append_option(number_in(value, scratch)),
            (Self::Text(column), Value::Null | Value::Loose([], _)) => column.append_null(),
            (Self::Text(column), _) => column.append_value(String::from_utf8_lossy(&value.text())),
            (Self::Single(column), _) => column.append_null(),
            (Self::Bool(column), _) => column.append_null(),
            (Self::Time(column), _) => column.append_null(),
            (Self::Bytes(column), _) => column.append_null(),
        }
    }

    fn finish(&mut self) -> ArrayRef {
        ArrayBuilder::finish(match self {
            Self::Int(column) => column as &mut dyn ArrayBuilder,
            Self::Single(column) => column,
            Self::Double(column) => column,
            Self::Bool(column) => column,
            Self::Time(column) => column,
            Self::Bytes(column) => column,
            Self::Text(column) => column,
        })
    }
}

#[inline]
fn number_in(value: Value, scratch: &mut Vec<u8>) -> Option<f64> {
    value.number().filter(|it| !it.is_nan()).or_else(|| number::plain(respelled(value, scratch)?))
}
