//! Arrow's columns as rows. The fields of a struct are columns of their own, with dotted names.

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::timestamp_us_to_datetime;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch, downcast_dictionary_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Fields, TimeUnit};

use super::typed::{Packed, TypedRows};
use crate::io::fields::number::Comma;
use crate::io::fields::value::{Value, close, hyphenated, write_json};
use crate::io::table::{Column, Content};
use crate::record::Time;

/// Where a column is, and how it is to be read.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// The names of the structs that it is in, and then its own.
    pub path: Vec<String>,
    /// The GeoJSON type of a geometry that is stored as nested coordinates.
    pub geometry: Option<&'static str>,
    pub is_wkb: bool,
    pub is_uuid: bool,
}

/// `encoding` says how a field is encoded, if it is a geometry or a `uuid`.
pub fn leaves<'a>(
    fields: &Fields,
    encoding: impl Fn(&str) -> Option<&'a str>,
) -> Vec<(Column, Leaf)> {
    const TYPES: [&str; 6] =
        ["Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon"];
    let mut waiting: Vec<_> = fields.iter().rev().map(|it| (vec![it.name().clone()], it)).collect();
    let mut leaves = Vec::new();
    while let Some((path, field)) = waiting.pop() {
        let name = path.join(".");
        let encoding = encoding(&name).unwrap_or_default();
        let geometry = TYPES.into_iter().find(|it| it.eq_ignore_ascii_case(encoding));
        let is_binary = matches!(
            field.data_type(),
            DataType::Binary
                | DataType::LargeBinary
                | DataType::BinaryView
                | DataType::FixedSizeBinary(_)
        );
        let is_wkb = is_binary
            && (encoding.eq_ignore_ascii_case("WKB") || name.eq_ignore_ascii_case("geometry"));
        match field.data_type() {
            DataType::Struct(inner) if geometry.is_none() => waiting.extend(
                inner.iter().rev().map(|it| ([&path[..], &[it.name().clone()]].concat(), it)),
            ),
            _ => {
                let is_uuid = is_binary && encoding == "uuid";
                let content =
                    if is_binary && !is_wkb && !is_uuid { Content::Binary } else { Content::Any };
                leaves.push((
                    Column { content, ..Column::named(name) },
                    Leaf { path, geometry, is_wkb, is_uuid },
                ));
            }
        }
    }
    leaves
}

pub struct Batch {
    pub rows: RecordBatch,
    pub leaves: std::sync::Arc<[Leaf]>,
}

impl TypedRows for Batch {
    fn pack(&self, columns: &[usize], out: &mut Packed) {
        let leaves = columns.iter().map(|&column| &self.leaves[column]);
        let readers: Vec<_> = leaves.map(|leaf| (Reader::new(&self.rows, leaf), leaf)).collect();
        for row in 0..self.rows.num_rows() {
            for (reader, leaf) in &readers {
                let Some(reader) = reader.as_ref().filter(|it| !it.is_null(row)) else {
                    out.push(Value::Null);
                    continue;
                };
                match (leaf.geometry, reader.values) {
                    (_, Values::Doubles(values)) => out.push(Value::Double(values[row])),
                    (_, Values::Singles(values)) => out.push(Value::Single(values[row])),
                    (_, Values::Longs(values)) => out.push(Value::Int(values[row])),
                    (Some(kind), _) => out.push_json(|text| {
                        text.extend(format!(r#"{{"type":"{kind}","coordinates":"#).bytes());
                        write_nested(reader.array, row, true, text);
                        text.push(b'}');
                    }),
                    (None, Values::Others) => with_value(reader.array, row, |value| match value {
                        Value::Bytes(bytes) if leaf.is_wkb => out.push(Value::Wkb(bytes)),
                        Value::Bytes(bytes) if leaf.is_uuid => {
                            out.push(Value::Text(&hyphenated(bytes)))
                        }
                        value => out.push(value),
                    }),
                }
            }
            out.end_row();
        }
    }
}

/// An array, with the commonest types looked up once.
struct Reader<'a> {
    array: &'a dyn Array,
    nulls: Option<NullBuffer>,
    values: Values<'a>,
}

#[derive(Clone, Copy)]
enum Values<'a> {
    Doubles(&'a [f64]),
    Singles(&'a [f32]),
    Longs(&'a [i64]),
    Others,
}

impl<'a> Reader<'a> {
    fn new(rows: &'a RecordBatch, leaf: &Leaf) -> Option<Self> {
        let (first, rest) = leaf.path.split_first()?;
        let mut array = rows.column_by_name(first)?;
        let mut nulls = array.logical_nulls();
        for name in rest {
            array = array.as_struct_opt()?.column_by_name(name)?;
            // The fields of a null struct may hold anything.
            nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
        }
        let values = match array.data_type() {
            DataType::Float64 => Values::Doubles(array.as_primitive::<Float64Type>().values()),
            DataType::Float32 => Values::Singles(array.as_primitive::<Float32Type>().values()),
            DataType::Int64 => Values::Longs(array.as_primitive::<Int64Type>().values()),
            _ => Values::Others,
        };
        Some(Self { array, nulls, values })
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

fn with_value(array: &dyn Array, row: usize, take: impl FnOnce(Value)) {
    macro_rules! at {
        ($type:ty) => {
            array.as_primitive::<$type>().value(row)
        };
    }
    if let Some(dictionary) = array.as_any_dictionary_opt().filter(|_| array.is_valid(row)) {
        let key = downcast_dictionary_array!(array => array.key(row), _ => None);
        return with_value(dictionary.values(), key.unwrap_or(0), take);
    }
    let mut text = Vec::new();
    take(match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Utf8 => Value::Text(array.as_string::<i32>().value(row).as_bytes()),
        DataType::LargeUtf8 => Value::Text(array.as_string::<i64>().value(row).as_bytes()),
        DataType::Utf8View => Value::Text(array.as_string_view().value(row).as_bytes()),
        DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
        DataType::Int8 => Value::Int(at!(Int8Type).into()),
        DataType::Int16 => Value::Int(at!(Int16Type).into()),
        DataType::Int32 => Value::Int(at!(Int32Type).into()),
        DataType::Int64 => Value::Int(at!(Int64Type)),
        DataType::UInt8 => Value::Int(at!(UInt8Type).into()),
        DataType::UInt16 => Value::Int(at!(UInt16Type).into()),
        DataType::UInt32 => Value::Int(at!(UInt32Type).into()),
        DataType::UInt64 => {
            write_json(&mut text, at!(UInt64Type));
            at!(UInt64Type).try_into().map_or(Value::Text(&text), Value::Int)
        }
        DataType::Float16 => Value::Single(at!(Float16Type).into()),
        DataType::Float32 => Value::Single(at!(Float32Type)),
        DataType::Float64 => Value::Double(at!(Float64Type)),
        DataType::Decimal32(..) => decimal::<Decimal32Type>(array, row, &mut text),
        DataType::Decimal64(..) => decimal::<Decimal64Type>(array, row, &mut text),
        DataType::Decimal128(..) => decimal::<Decimal128Type>(array, row, &mut text),
        DataType::Decimal256(..) => decimal::<Decimal256Type>(array, row, &mut text),
        DataType::Duration(unit) => Value::Double(match unit {
            TimeUnit::Second => at!(DurationSecondType) as f64,
            TimeUnit::Millisecond => at!(DurationMillisecondType) as f64 / 1e3,
            TimeUnit::Microsecond => at!(DurationMicrosecondType) as f64 / 1e6,
            TimeUnit::Nanosecond => at!(DurationNanosecondType) as f64 / 1e9,
        }),
        DataType::Timestamp(unit, _) => {
            let (count, nanos) = match unit {
                TimeUnit::Second => (at!(TimestampSecondType), 1_000_000_000),
                TimeUnit::Millisecond => (at!(TimestampMillisecondType), 1_000_000),
                TimeUnit::Microsecond => (at!(TimestampMicrosecondType), 1000),
                TimeUnit::Nanosecond => (at!(TimestampNanosecondType), 1),
            };
            count.checked_mul(nanos).map(|it| Value::Time(Time::from_nanos(it))).unwrap_or_else(
                || {
                    // Tables often write "never" as 9999-12-31, which is beyond jiff's timestamps.
                    let far = count.checked_mul(nanos / 1000).and_then(timestamp_us_to_datetime);
                    spelled(far.map(|it| format!("{it:?}Z")), &mut text)
                },
            )
        }
        DataType::Date32 => {
            spelled(array.as_primitive::<Date32Type>().value_as_date(row), &mut text)
        }
        DataType::Date64 => {
            spelled(array.as_primitive::<Date64Type>().value_as_date(row), &mut text)
        }
        DataType::Time32(TimeUnit::Second) => {
            spelled(array.as_primitive::<Time32SecondType>().value_as_time(row), &mut text)
        }
        DataType::Time32(TimeUnit::Millisecond) => {
            spelled(array.as_primitive::<Time32MillisecondType>().value_as_time(row), &mut text)
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            spelled(array.as_primitive::<Time64MicrosecondType>().value_as_time(row), &mut text)
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            spelled(array.as_primitive::<Time64NanosecondType>().value_as_time(row), &mut text)
        }
        DataType::Binary => Value::Bytes(array.as_binary::<i32>().value(row)),
        DataType::FixedSizeBinary(_) => Value::Bytes(array.as_fixed_size_binary().value(row)),
        DataType::LargeBinary => Value::Bytes(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => Value::Bytes(array.as_binary_view().value(row)),
        DataType::List(_)
        | DataType::LargeList(_)
        | DataType::FixedSizeList(..)
        | DataType::Map(..)
        | DataType::Struct(_) => {
            write_nested(array, row, false, &mut text);
            Value::Json(&text)
        }
        _ => Value::Null,
    });
}

fn decimal<'a, T: DecimalType>(array: &dyn Array, row: usize, text: &'a mut Vec<u8>) -> Value<'a> {
    *text = array.as_primitive::<T>().value_as_string(row).into();
    Value::Loose(text, Comma::Unclear)
}

fn spelled(value: Option<impl ToString>, text: &mut Vec<u8>) -> Value<'_> {
    value.map_or(Value::Null, |value| {
        *text = value.to_string().into();
        Value::Text(text)
    })
}

/// In `coordinates`, a struct is a position, and so a list.
fn write_nested(array: &dyn Array, row: usize, are_coordinates: bool, out: &mut Vec<u8>) {
    let list = |items: &dyn Array, out: &mut Vec<u8>| {
        out.push(b'[');
        for item in 0..items.len() {
            write_nested(items, item, are_coordinates, out);
            out.push(b',');
        }
        b']'
    };
    let bracket = match array.data_type() {
        DataType::List(_) if array.is_valid(row) => list(&array.as_list::<i32>().value(row), out),
        DataType::LargeList(_) if array.is_valid(row) => {
            list(&array.as_list::<i64>().value(row), out)
        }
        DataType::FixedSizeList(..) if array.is_valid(row) => {
            list(&array.as_fixed_size_list().value(row), out)
        }
        DataType::Map(..) if array.is_valid(row) => list(&array.as_map().value(row), out),
        DataType::Struct(fields) if array.is_valid(row) => {
            let [open, close] = if are_coordinates { *b"[]" } else { *b"{}" };
            out.push(open);
            for (field, member) in fields.iter().zip(array.as_struct().columns()) {
                if !are_coordinates {
                    write_json(out, field.name());
                    out.push(b':');
                }
                write_nested(member, row, are_coordinates, out);
                out.push(b',');
            }
            close
        }
        _ => return with_value(array, row, |value| value.write_json(out)),
    };
    close(out, bracket);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{
        ArrayRef, Decimal64Array, DurationMillisecondArray, Float64Array, StructArray,
    };
    use arrow_schema::Field;

    use super::*;

    #[test]
    fn the_fields_of_a_null_struct_are_null() {
        let (fields, xs) =
            (vec![Field::new("x", DataType::Float64, false)], Float64Array::from(vec![5.0, 0.0]));
        let place =
            StructArray::new(fields.into(), vec![Arc::new(xs)], Some(vec![true, false].into()));
        let rows = RecordBatch::try_from_iter([("place", Arc::new(place) as ArrayRef)]).unwrap();
        let [(_, leaf)] = &leaves(&rows.schema().fields, |_| None)[..] else { panic!() };
        let reader = Reader::new(&rows, leaf).unwrap();
        assert_eq!([0, 1].map(|row| reader.is_null(row)), [false, true]);
    }

    #[test]
    fn durations_and_short_decimals_are_numbers() {
        let decimals = Decimal64Array::from(vec![150]).with_precision_and_scale(5, 2).unwrap();
        for array in [&decimals as &dyn Array, &DurationMillisecondArray::from(vec![1500])] {
            with_value(array, 0, |value| assert_eq!(value.number(), Some(1.5)));
        }
    }
}
