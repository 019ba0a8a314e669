//! The value of one field, in any format.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::fmt::temporal::DateTimePrinter;

use super::cell::write_if_number;
use super::geometry;
use super::number::{self, Comma};
use super::time::iso;
use crate::record::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// A whole number that names something, and so is written as text.
    Serial(i64),
    Double(f64),
    Single(f32),
    Time(Time),
    Text(&'a [u8]),
    /// A cell with no declared type, which is a number if it looks like one.
    Loose(&'a [u8], Comma),
    Json(&'a [u8]),
    Bytes(&'a [u8]),
    Wkb(&'a [u8]),
}

/// Writes anything that serde can; a `Vec` never refuses it.
#[inline]
pub fn write_json(out: &mut Vec<u8>, value: impl serde::Serialize) {
    _ = serde_json::to_writer(out, &value);
}

/// Ends a list whose items each have a comma after them.
#[inline]
pub fn close(out: &mut Vec<u8>, ending: u8) {
    out.pop_if(|last| *last == b',');
    out.push(ending);
}

/// A UUID as text.
#[cfg(any(feature = "avro", feature = "parquet"))]
pub fn hyphenated(uuid: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(36);
    for (at, byte) in uuid.iter().enumerate() {
        text.extend(matches!(at, 4 | 6 | 8 | 10).then_some(b'-'));
        text.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
    text
}

impl<'a> Value<'a> {
    /// Its text, if it is held as text.
    #[inline(always)]
    pub fn as_text(self) -> Option<&'a [u8]> {
        match self {
            Self::Null => Some(&[]),
            Self::Text(text) | Self::Loose(text, _) | Self::Json(text) => Some(text),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn text(self) -> Cow<'a, [u8]> {
        self.as_text().map_or_else(
            || {
                let mut text = Vec::new();
                self.spell(&mut text);
                Cow::Owned(text)
            },
            Cow::Borrowed,
        )
    }

    /// Writes it as text, with no quotes.
    pub fn spell(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => write_json(out, value),
            Self::Int(value) | Self::Serial(value) => write_json(out, value),
            Self::Double(value) if value.is_finite() => write_json(out, value),
            Self::Single(value) if value.is_finite() => write_json(out, value),
            Self::Double(value) => out.extend(value.to_string().bytes()),
            Self::Single(value) => out.extend(value.to_string().bytes()),
            Self::Time(time) => _ = DateTimePrinter::new().print_timestamp(&iso(time), out),
            Self::Text(text) | Self::Loose(text, _) | Self::Json(text) => {
                out.extend_from_slice(text);
            }
            Self::Bytes(bytes) => out.extend(BASE64_STANDARD.encode(bytes).bytes()),
            Self::Wkb(bytes) => match geometry::wkb_as_wkt(bytes) {
                Some(text) => out.extend(text.bytes()),
                None => Self::Bytes(bytes).spell(out),
            },
        }
    }

    /// An integer that a float could not hold is written as text.
    #[inline]
    pub fn write_json(self, out: &mut Vec<u8>) {
        match self {
            Self::Null | Self::Loose([], _) => out.extend_from_slice(b"null"),
            Self::Bool(value) => write_json(out, value),
            Self::Int(value) if value.unsigned_abs() <= 1 << 53 => write_json(out, value),
            Self::Double(value) => write_json(out, value),
            Self::Single(value) => write_json(out, value),
            Self::Json(text) => out.extend_from_slice(text),
            Self::Loose(text, comma) if write_if_number(out, text, comma) => {}
            Self::Int(_) | Self::Serial(_) | Self::Time(_) => {
                out.push(b'"');
                self.spell(out);
                out.push(b'"');
            }
            _ => write_json(out, String::from_utf8_lossy(&self.text())),
        }
    }

    /// Its value if it is a number, or text in plain or scientific notation.
    #[inline(always)]
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Double(value) => Some(value),
            Self::Single(value) => Some(value.into()),
            Self::Int(value) | Self::Serial(value) => Some(value as f64),
            _ => number::plain(self.as_text()?),
        }
    }

    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.as_text().is_some_and(number::is_blank)
    }

    #[inline(always)]
    pub fn comma(self) -> Comma {
        if let Self::Loose(_, comma) = self { comma } else { Comma::Unclear }
    }

    /// The same, for a field that is text even where it looks like a number.
    #[inline]
    pub fn as_name(self) -> Self {
        match self {
            Self::Int(value) => Self::Serial(value),
            Self::Loose(text @ [_, ..], _) => Self::Text(text),
            other => other,
        }
    }

    /// Appends it to a row of values. NaN is how most formats say that there is none.
    #[inline(always)]
    pub fn pack(self, out: &mut Vec<u8>) {
        let mut fixed = |tag: u8, bytes: [u8; 8]| {
            let [a, b, c, d, e, f, g, h] = bytes;
            out.extend_from_slice(&[tag, a, b, c, d, e, f, g, h]);
        };
        let (tag, bytes) = match self {
            Self::Null => return out.push(0),
            Self::Double(value) if value.is_nan() => return out.push(0),
            Self::Single(value) if value.is_nan() => return out.push(0),
            Self::Bool(value) => return out.push(1 + u8::from(value)),
            Self::Int(value) => return fixed(3, value.to_le_bytes()),
            Self::Serial(value) => return fixed(4, value.to_le_bytes()),
            Self::Double(value) => return fixed(5, value.to_le_bytes()),
            Self::Time(time) => return fixed(6, time.as_nanos().to_le_bytes()),
            Self::Single(value) => {
                let [a, b, c, d] = value.to_le_bytes();
                return out.extend_from_slice(&[7, a, b, c, d]);
            }
            Self::Text(bytes) => (8, bytes),
            Self::Loose(bytes, Comma::Unclear) => (9, bytes),
            Self::Loose(bytes, Comma::Decimal) => (10, bytes),
            Self::Json(bytes) => (11, bytes),
            Self::Bytes(bytes) => (12, bytes),
            Self::Wkb(bytes) => (13, bytes),
        };
        let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
        out.extend_from_slice(&[tag, a, b, c, d]);
        out.extend_from_slice(bytes);
    }

    /// Takes the first value off a row that [`pack`](Self::pack) wrote.
    #[inline(always)]
    pub fn unpack(row: &mut &'a [u8]) -> Option<Self> {
        #[inline(always)]
        fn take<const N: usize>(row: &mut &[u8]) -> Option<[u8; N]> {
            row.split_off(..N)?.try_into().ok()
        }
        let [tag] = take(row)?;
        Some(match tag {
            0 => Self::Null,
            1 | 2 => Self::Bool(tag == 2),
            3 => Self::Int(i64::from_le_bytes(take(row)?)),
            4 => Self::Serial(i64::from_le_bytes(take(row)?)),
            5 => Self::Double(f64::from_le_bytes(take(row)?)),
            6 => Self::Time(Time::from_nanos(i64::from_le_bytes(take(row)?))),
            7 => Self::Single(f32::from_le_bytes(take(row)?)),
            _ => {
                let len = u32::from_le_bytes(take(row)?) as usize;
                let bytes = row.split_off(..len)?;
                match tag {
                    8 => Self::Text(bytes),
                    9 => Self::Loose(bytes, Comma::Unclear),
                    10 => Self::Loose(bytes, Comma::Decimal),
                    11 => Self::Json(bytes),
                    12 => Self::Bytes(bytes),
                    _ => Self::Wkb(bytes),
                }
            }
        })
    }

    #[inline]
    pub fn unpack_all(mut row: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::unpack(&mut row))
    }
}
