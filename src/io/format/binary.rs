//! The cells of FITS and VOTable, which share their types: big-endian, or as text.

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use super::typed::{Packed, TypedRows};
use crate::io::fields::number::{self, Comma};
use crate::io::fields::value::{Value, close};
use crate::io::table::Content;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Logical,
    Bit,
    Byte,
    Short,
    Int,
    Long,
    Single,
    Double,
    Char,
    /// Two bytes a character.
    #[cfg(feature = "votable")]
    Wide,
    /// The bytes of a pointer to values that are elsewhere, and are not read.
    Pointer,
}

impl Primitive {
    pub fn is_text(self) -> bool {
        match self {
            #[cfg(feature = "votable")]
            Self::Wide => true,
            _ => self == Self::Char,
        }
    }

    /// The bytes that so many of them take.
    pub fn bytes(self, count: usize) -> usize {
        match self {
            Self::Bit => count.div_ceil(8),
            Self::Logical | Self::Byte | Self::Char | Self::Pointer => count,
            #[cfg(feature = "votable")]
            Self::Wide => count.saturating_mul(2),
            Self::Short => count.saturating_mul(2),
            Self::Int | Self::Single => count.saturating_mul(4),
            Self::Long | Self::Double => count.saturating_mul(8),
        }
    }
}

/// How to read one column.
#[derive(Clone, Debug)]
pub struct Cell {
    pub primitive: Primitive,
    pub is_array: bool,
    /// What stands for no value, in binary and as text.
    pub null: (Option<i64>, String),
    /// The same in a column of floats, where it may be spelled in many ways.
    pub null_float: Option<f64>,
    /// The characters in each string, if it is an array of them.
    pub string_len: Option<NonZeroUsize>,
    /// What a stored number is multiplied by, and what is then added.
    pub scaling: Option<(f64, f64)>,
}

impl Cell {
    pub fn new(primitive: Primitive, is_array: bool, null: &str) -> Self {
        let is_float = matches!(primitive, Primitive::Single | Primitive::Double);
        Self {
            primitive,
            is_array,
            null: (null.trim().parse().ok(), null.trim().into()),
            null_float: null.trim().parse().ok().filter(|it: &f64| is_float && !it.is_nan()),
            string_len: None,
            scaling: None,
        }
    }

    pub fn content(&self) -> Content {
        match self.primitive {
            Primitive::Pointer => Content::Binary,
            Primitive::Byte | Primitive::Bit if self.is_array => Content::Binary,
            _ => Content::Any,
        }
    }

    #[inline(always)]
    pub fn pack_binary(&self, bytes: &[u8], out: &mut Packed) {
        match self.primitive {
            primitive if primitive.is_text() => match self.string_len {
                None => out.push(text(&self.string(bytes))),
                Some(len) => {
                    let strings = bytes.chunks(primitive.bytes(len.get()));
                    push_strings(strings.map(|it| self.string(it)), out);
                }
            },
            Primitive::Pointer => out.push(Value::Null),
            _ if self.content() == Content::Binary => out.push(Value::Bytes(bytes)),
            _ if self.is_array => {
                let items = bytes.chunks_exact(self.primitive.bytes(1));
                push_array(items.map(|item| self.binary_item(item)), out);
            }
            Primitive::Long if self.scaling == Some((1.0, 2f64.powi(63))) => {
                self.pack_unsigned(bytes, out)
            }
            _ => out.push(self.binary_item(bytes)),
        }
    }

    /// The UTF-8 of a string, which ends at any zero.
    #[inline]
    fn string<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.primitive == Primitive::Char {
            return bytes.split(|&byte| byte == 0).next().unwrap_or_default().into();
        }
        let units = bytes.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit));
        let mut decoded = String::with_capacity(bytes.len());
        let letters = char::decode_utf16(units.take_while(|&unit| unit != 0));
        decoded.extend(letters.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)));
        decoded.into_bytes().into()
    }

    /// FITS stores a 64-bit unsigned number less 2⁶³.
    fn pack_unsigned(&self, bytes: &[u8], out: &mut Packed) {
        match bytes.first_chunk().map(|&bytes| i64::from_be_bytes(bytes)) {
            stored if stored == self.null.0 => out.push(Value::Null),
            Some(stored @ ..0) => out.push(Value::Int(stored ^ i64::MIN)),
            stored => out.push(Value::Text(
                ((stored.unwrap_or(0) ^ i64::MIN) as u64).to_string().as_bytes(),
            )),
        }
    }

    #[inline(always)]
    fn binary_item(&self, bytes: &[u8]) -> Value<'static> {
        self.corrected(match (self.primitive, bytes) {
            (Primitive::Double, &[a, b, c, d, e, f, g, h]) => {
                Value::Double(f64::from_be_bytes([a, b, c, d, e, f, g, h]))
            }
            (Primitive::Single, &[a, b, c, d]) => Value::Single(f32::from_be_bytes([a, b, c, d])),
            (Primitive::Logical, _) => logical(bytes),
            (Primitive::Bit, &[byte]) => Value::Bool(byte != 0),
            (_, &[a]) => Value::Int(a.into()),
            (_, &[a, b]) => Value::Int(i16::from_be_bytes([a, b]).into()),
            (_, &[a, b, c, d]) => Value::Int(i32::from_be_bytes([a, b, c, d]).into()),
            (_, &[a, b, c, d, e, f, g, h]) => {
                Value::Int(i64::from_be_bytes([a, b, c, d, e, f, g, h]))
            }
            _ => Value::Null,
        })
    }

    #[inline(always)]
    fn corrected<'a>(&self, value: Value<'a>) -> Value<'a> {
        match (value, self.scaling) {
            (Value::Int(stored), _) if Some(stored) == self.null.0 => Value::Null,
            _ if self.null_float.is_some_and(|null| is_same(value, null)) => Value::Null,
            (_, None) => value,
            (Value::Int(stored), Some((1.0, zero))) if zero.fract() == 0.0 && zero.abs() < 1e18 => {
                Value::Int(stored.saturating_add(zero as i64))
            }
            (_, Some((scale, zero))) => {
                value.number().map_or(value, |it| Value::Double(it * scale + zero))
            }
        }
    }

    #[inline]
    pub fn pack_text(&self, cell: &[u8], out: &mut Packed) {
        let (padded, cell) = (cell, cell.trim_ascii());
        match self.primitive {
            _ if cell.is_empty() || cell == self.null.1.as_bytes() => out.push(Value::Null),
            primitive if primitive.is_text() => match self.string_len {
                None => out.push(Value::Text(cell)),
                Some(len) => {
                    let letters: Vec<char> = String::from_utf8_lossy(padded).chars().collect();
                    push_strings(letters.chunks(len.get()).map(String::from_iter), out);
                }
            },
            Primitive::Pointer => out.push(Value::Text(cell)),
            _ if self.is_array => {
                let items = cell.split(u8::is_ascii_whitespace).filter(|item| !item.is_empty());
                push_array(items.map(|item| self.text_item(item)), out);
            }
            _ => out.push(self.text_item(cell)),
        }
    }

    #[inline]
    fn text_item<'a>(&self, cell: &'a [u8]) -> Value<'a> {
        let parsed = match self.primitive {
            Primitive::Logical | Primitive::Bit => Some(logical(cell)),
            // A plain decimal keeps its digits, and is read only if it is needed.
            Primitive::Single | Primitive::Double if is_decimal(cell) => None,
            // Fortran writes the exponent of a double with a D.
            Primitive::Single | Primitive::Double => number::plain(cell)
                .or_else(|| {
                    number::plain(String::from_utf8_lossy(cell).replace(['D', 'd'], "e").as_bytes())
                })
                .map(Value::Double),
            _ => str::from_utf8(cell).ok().and_then(|text| text.parse().ok()).map(Value::Int),
        };
        self.corrected(parsed.unwrap_or(Value::Loose(cell, Comma::Unclear)))
    }
}

fn text(bytes: &[u8]) -> Value<'_> {
    Some(bytes.trim_ascii()).filter(|it| !it.is_empty()).map_or(Value::Null, Value::Text)
}

fn is_same(value: Value, number: f64) -> bool {
    match value {
        Value::Single(value) => value == number as f32,
        _ => value.number() == Some(number),
    }
}

#[inline]
fn is_decimal(cell: &[u8]) -> bool {
    let (has_point, has_letter) = cell
        .iter()
        .fold((false, false), |seen, &byte| (seen.0 | (byte == b'.'), seen.1 | (byte > b'9')));
    has_point && !has_letter
}

fn logical(cell: &[u8]) -> Value<'static> {
    match cell.first() {
        Some(b'T' | b't' | b'1') => Value::Bool(true),
        Some(b'F' | b'f' | b'0') => Value::Bool(false),
        _ => Value::Null,
    }
}

fn push_array<'a>(items: impl Iterator<Item = Value<'a>>, out: &mut Packed) {
    out.push_json(|text| {
        text.push(b'[');
        for item in items {
            item.write_json(text);
            text.push(b',');
        }
        close(text, b']');
    });
}

fn push_strings(strings: impl Iterator<Item = impl AsRef<[u8]>>, out: &mut Packed) {
    let strings: Vec<_> = strings.collect();
    push_array(strings.iter().map(|it| text(it.as_ref())), out);
}

/// Rows of one length, in which each column has its own bytes.
pub struct FixedRows {
    pub bytes: Vec<u8>,
    pub layout: Arc<FixedLayout>,
}

pub struct FixedLayout {
    pub width: usize,
    pub is_text: bool,
    /// Each is within the width.
    pub cells: Vec<(Range<usize>, Cell)>,
}

impl TypedRows for FixedRows {
    fn pack(&self, columns: &[usize], out: &mut Packed) {
        for row in self.bytes.chunks_exact(self.layout.width) {
            for (place, cell) in columns.iter().map(|&column| &self.layout.cells[column]) {
                match self.layout.is_text {
                    true => cell.pack_text(&row[place.clone()], out),
                    false => cell.pack_binary(&row[place.clone()], out),
                }
            }
            out.end_row();
        }
    }
}
