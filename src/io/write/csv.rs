//! The cells of CSV.

use std::io::{self, BufRead};

use crate::io::fields::cell::write_if_number;
use crate::io::fields::number::{self, Comma};
use crate::io::fields::value::Value;

/// By byte. Where spreadsheets split on semicolons or tabs, those too could start a cell.
const NEEDS_QUOTES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 128 {
        table[byte as usize] = matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t');
        byte += 1;
    }
    table
};

/// Writes a cell and a comma, which the end of the line takes back.
#[inline(always)]
pub fn write_cell(out: &mut Vec<u8>, value: Value) {
    match value {
        Value::Loose(text, Comma::Decimal) if write_if_number(out, text, Comma::Decimal) => {}
        Value::Text(text) | Value::Loose(text, _) | Value::Json(text) => write_text(out, text),
        Value::Bytes(_) | Value::Wkb(_) => write_text(out, &value.text()),
        _ => value.spell(out),
    }
    out.push(b',');
}

/// Text that a spreadsheet would run gets an apostrophe first;
/// a signed number or angle can call nothing.
#[inline]
fn write_text(out: &mut Vec<u8>, text: &[u8]) {
    let is_formula = match text {
        [b'=' | b'@' | b'\t' | b'\r', ..] => true,
        [b'+' | b'-', rest @ ..] => {
            !rest.iter().all(|byte| byte.is_ascii_digit() || b". :".contains(byte))
                && !number::plain(text).is_some_and(f64::is_finite)
        }
        _ => false,
    };
    let needs_quotes = text.iter().fold(false, |any, &byte| any | NEEDS_QUOTES[usize::from(byte)]);
    if needs_quotes {
        out.push(b'"');
    }
    if is_formula {
        out.push(b'\'');
    }
    if needs_quotes {
        for part in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(part);
            out.extend(part.ends_with(b"\"").then_some(b'"'));
        }
        out.push(b'"');
    } else {
        out.extend_from_slice(text);
    }
}

/// Reads back the names in a header that was written so.
pub fn read_header(from: impl BufRead) -> io::Result<Vec<String>> {
    let (mut names, mut name, mut is_quoted, mut last) = (Vec::new(), Vec::new(), false, 0);
    for byte in from.bytes() {
        let byte = byte?;
        match byte {
            b'"' => {
                name.extend((!is_quoted && last == b'"').then_some(byte));
                is_quoted = !is_quoted;
            }
            b',' | b'\n' if !is_quoted => {
                names.push(String::from_utf8_lossy_owned(std::mem::take(&mut name)));
                if byte == b'\n' {
                    break;
                }
            }
            _ => name.push(byte),
        }
        last = byte;
    }
    Ok(names)
}
