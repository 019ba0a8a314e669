//! The rows of a VOTable, in its three serialisations.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::{self, Finder};
use quick_xml::events::Event;

use super::binary::Cell;
use super::typed::{Packed, TypedRows};
use crate::io::chunk::Flaw;
use crate::io::fields::value::Value;

#[derive(Clone, Debug)]
pub struct Field {
    pub cell: Cell,
    /// How many primitives it has, or if it `is_variable`, how many for each that it counts.
    pub count: usize,
    pub is_variable: bool,
    /// The items in all its dimensions but a last one that varies.
    pub slice: usize,
}

/// Whole `TR` elements.
pub struct TableData {
    pub text: Vec<u8>,
    pub rows: Vec<Range<usize>>,
    pub fields: Arc<[Field]>,
}

/// Where the whole rows at the start of `text` are, and where the `TABLEDATA` ends, if it does.
/// Parsing it all here, on the one thread that reads, would be far slower.
pub fn find_rows(text: &[u8], prefix: &str) -> (Vec<Range<usize>>, Option<usize>) {
    let tags = ["<!".into(), format!("</{prefix}TR"), format!("</{prefix}TABLEDATA")];
    let [aside, row_end, table_end] = tags.each_ref().map(Finder::new);
    let (mut rows, mut start, mut at) = (Vec::new(), 0, 0);
    loop {
        // Tags mean nothing in a comment or in CDATA.
        let aside = aside.find(&text[at..]).map_or(text.len(), |found| at + found);
        let end = table_end.find(&text[at..aside]).map(|found| at + found);
        for found in row_end.find_iter(&text[at..end.unwrap_or(aside)]).map(|found| at + found) {
            if let [b'>', rest @ ..] = text[found + row_end.needle().len()..].trim_ascii_start() {
                let end = text.len() - rest.len();
                rows.push(std::mem::replace(&mut start, end)..end);
            }
        }
        if let Some(end) = end {
            // A last row that is not closed must not vanish.
            rows.extend(text[start.max(at)..end].contains(&b'<').then_some(start..end));
            return (rows, Some(end));
        }
        let close = if text[aside..].starts_with(b"<![") { b"]]>" } else { b"-->" };
        let Some(len) = memmem::find(&text[aside..], close) else { return (rows, None) };
        at = aside + len + close.len();
    }
}

impl TypedRows for TableData {
    fn pack(&self, columns: &[usize], out: &mut Packed) {
        let mut cells = Vec::new();
        for row in self.rows.iter().map(|row| &self.text[row.clone()]) {
            match self.split(row, &mut cells) {
                Ok(()) => {
                    columns
                        .iter()
                        .for_each(|&at| self.fields[at].cell.pack_text(cells[at].as_bytes(), out));
                    out.end_row();
                }
                Err(flaw) => out.fail_row(flaw, row.trim_ascii()),
            }
        }
    }
}

impl TableData {
    fn split<'a>(&self, row: &'a [u8], cells: &mut Vec<Cow<'a, str>>) -> Result<(), Flaw> {
        let row = str::from_utf8(row)
            .map_err(|_| "the text is not in the UTF-8 encoding; save it as UTF-8")?;
        let (mut reader, mut is_in_cell) = (quick_xml::Reader::from_str(row), false);
        cells.clear();
        loop {
            let event = reader.read_event()?;
            let text = match event {
                Event::Start(ref tag) | Event::Empty(ref tag)
                    if tag.ends_with("TD") || tag.local_name().as_ref() == "TD" =>
                {
                    is_in_cell = matches!(event, Event::Start(_));
                    cells.push("".into());
                    continue;
                }
                Event::End(_) => {
                    is_in_cell = false;
                    continue;
                }
                Event::Text(text) if is_in_cell => text.into_inner(),
                Event::CData(text) if is_in_cell => text.into_inner(),
                Event::GeneralRef(name) if is_in_cell => {
                    quick_xml::escape::unescape(&format!("&{};", &*name))?.into_owned().into()
                }
                Event::Eof => break,
                _ => continue,
            };
            match cells.last_mut() {
                Some(cell) if !cell.is_empty() => cell.to_mut().push_str(&text),
                last => last.into_iter().for_each(|cell| *cell = text.clone()),
            }
        }
        match (cells.len(), self.fields.len()) {
            (found, fields) if found == fields => Ok(()),
            (found, fields) => {
                Err(format!("the row has {found} cells, but the table has {fields} fields").into())
            }
        }
    }
}

/// How the rows of a `BINARY` or a `BINARY2` stream are laid out.
#[derive(Clone)]
pub struct Stream {
    pub fields: Arc<[Field]>,
    /// Whether each row starts with a bit for each field that is null.
    pub has_flags: bool,
}

impl Stream {
    /// Takes a row off `rest`, if it is all there, and shows `visit` each cell unless it is null.
    #[inline]
    pub fn take_row<'a>(
        &self,
        rest: &mut &'a [u8],
        mut visit: impl FnMut(Option<&'a [u8]>),
    ) -> Option<()> {
        let mut row = *rest;
        let flags =
            row.split_off(..if self.has_flags { self.fields.len().div_ceil(8) } else { 0 })?;
        for (at, field) in self.fields.iter().enumerate() {
            let mut count = field.count;
            if field.is_variable {
                let counted = u32::from_be_bytes(row.split_off(..4)?.try_into().ok()?);
                count = count.saturating_mul(counted as usize);
            }
            let cell = row.split_off(..field.cell.primitive.bytes(count))?;
            let is_null = flags.get(at / 8).is_some_and(|flags| flags << (at % 8) >= 0x80);
            visit((!is_null).then_some(cell));
        }
        (row.len() < rest.len()).then(|| *rest = row)
    }
}

impl TypedRows for (Stream, Vec<u8>) {
    fn pack(&self, columns: &[usize], out: &mut Packed) {
        let (stream, mut rest, mut cells) = (&self.0, &self.1[..], Vec::new());
        while stream.take_row(&mut rest, |cell| cells.push(cell)).is_some() {
            for &at in columns {
                match cells[at] {
                    Some(cell) => stream.fields[at].cell.pack_binary(cell, out),
                    None => out.push(Value::Null),
                }
            }
            out.end_row();
            cells.clear();
        }
    }
}
