//! IPAC tables: columns of fixed width, between the bars of up to four header lines.

use std::ops::Range;
use std::sync::Arc;

use super::header::MOST_BYTES;
use super::lines::Lines;
use super::{End, Framer, Intake};
use crate::failure::{Outcome, fail};
use crate::io::format::binary::{Cell, Primitive};
use crate::io::format::typed::{Packed, TypedRows};
use crate::io::format::{Records, lines};
use crate::io::table::{Column, Header, Table};

const TYPES: [(&str, Primitive); 7] = [
    ("double", Primitive::Double),
    ("real", Primitive::Double),
    ("float", Primitive::Double),
    ("integer", Primitive::Long),
    ("long", Primitive::Long),
    ("char", Primitive::Char),
    ("date", Primitive::Char),
];

type Layout = Arc<[(Range<usize>, Cell)]>;

#[derive(Default)]
pub struct Ipac {
    lines: Lines,
    table: Option<(Arc<Table>, Layout)>,
}

/// A type may be cut to its first letters.
fn primitive(name: &str) -> Option<Primitive> {
    let name = name.to_ascii_lowercase();
    TYPES.iter().find(|it| !name.is_empty() && it.0.starts_with(&name)).map(|it| it.1)
}

/// The cells of a header line.
fn between_bars(line: &[u8]) -> Vec<String> {
    let line = String::from_utf8_lossy(line.trim_ascii());
    line.trim_prefix('|').trim_suffix('|').split('|').map(|cell| cell.trim().into()).collect()
}

/// Whether text that starts with a bar goes on as only an IPAC table would; `None` if it is too
/// short to tell.
pub fn has_types(text: &[u8]) -> Option<bool> {
    let is_end = |byte: &u8| b"\r\n".contains(byte);
    let mut lines = text.split_inclusive(is_end).skip(1);
    let second =
        lines.find(|line| line.len() > 1).filter(|line| line.last().is_some_and(is_end))?;
    let is_type = |name: &String| primitive(name.trim_matches('-')).is_some();
    Some(!second.contains(&b'|') || between_bars(second).iter().all(is_type))
}

impl Framer for Ipac {
    fn push(&mut self, bytes: Vec<u8>, intake: &mut Intake) -> Outcome {
        if self.lines.append(bytes) { self.cut(false, intake) } else { Ok(()) }
    }

    fn end(&mut self, _: End, intake: &mut Intake) -> Outcome {
        self.lines.close();
        self.cut(true, intake)
    }

    fn held(&self) -> usize {
        self.lines.held()
    }
}

impl Ipac {
    fn cut(&mut self, is_all: bool, intake: &mut Intake) -> Outcome {
        if self.table.is_none() {
            self.open(is_all, intake)?;
        }
        let Some((table, layout)) = self.table.clone() else { return Ok(()) };
        let (text, place) = self.lines.take(self.lines.whole().len());
        let (weight, newline) = (text.len(), self.lines.newline());
        intake.add(Records::Typed(table, Box::new(Rows { text, newline, layout })), place, weight)
    }

    fn open(&mut self, is_all: bool, intake: &mut Intake) -> Outcome {
        let (text, mut barred, mut count) = (self.lines.whole(), Vec::new(), 0);
        let mut all =
            lines(text, self.lines.newline()).map(|it| it.trim_prefix("\u{feff}".as_bytes()));
        let has_rows = all.any(|line| {
            let first = line.trim_ascii_start().first();
            barred.extend((first == Some(&b'|')).then_some(line));
            let is_row = !matches!(first, None | Some(b'\\' | b'|'));
            count += usize::from(!is_row);
            is_row
        });
        drop(all);
        if !has_rows && !is_all && text.len() < MOST_BYTES {
            return Ok(());
        }
        let Some(names) = barred.first().filter(|it| it.trim_ascii().ends_with(b"|")) else {
            fail!(
                "it is not a whole IPAC table: no line of |names|between|bars| comes before its rows"
            );
        };
        let header: Vec<_> = barred.iter().map(|line| between_bars(line)).collect();
        let said = |line: usize, at: usize| {
            header.get(line).and_then(|it| it.get(at)).map_or_default(String::as_str)
        };
        let bars: Vec<usize> = memchr::memchr_iter(b'|', names).collect();
        let (columns, layout): (Vec<_>, Vec<_>) = (bars.array_windows().enumerate())
            .map(|(at, &[before, after])| {
                let column = Column {
                    unit: said(2, at).into(),
                    ..Column::named(said(0, at).trim_matches('-'))
                };
                // With no declared type, a cell that is no whole number is judged by its looks.
                let primitive = primitive(said(1, at).trim_matches('-')).unwrap_or(Primitive::Long);
                let null = Some(said(3, at)).filter(|it| !it.is_empty()).unwrap_or("null");
                (column, (before + 1..after, Cell::new(primitive, false, null)))
            })
            .unzip();
        intake.format = "IPAC";
        let table = intake.table(Header::new(columns, None, &intake.wanted)?)?;
        self.table = Some((table, layout.into()));
        self.lines.skip(count);
        Ok(())
    }
}

struct Rows {
    text: Vec<u8>,
    newline: u8,
    layout: Layout,
}

impl TypedRows for Rows {
    fn pack(&self, columns: &[usize], out: &mut Packed) {
        for line in lines(&self.text, self.newline) {
            if matches!(line.trim_ascii_start().first(), None | Some(b'\\')) {
                out.skip_row();
                continue;
            }
            // Widths count characters.
            let starts: Option<Vec<usize>> = (!line.is_ascii())
                .then(|| (0..line.len()).filter(|&at| !(0x80..0xc0).contains(&line[at])).collect());
            let byte = |at: usize| {
                starts
                    .as_ref()
                    .map_or(Some(at), |it| it.get(at).copied())
                    .unwrap_or(usize::MAX)
                    .min(line.len())
            };
            // Editors trim blank cells, so only a line with no end may have lost its last ones.
            let is_unended = line.as_ptr_range().end == self.text.as_ptr_range().end;
            let bars = self.layout.iter().flat_map(|(place, _)| [place.start - 1, place.end]);
            if bars.filter_map(|at| line.get(byte(at))).any(|it| !it.is_ascii_whitespace()) {
                out.fail_row(
                    "a value lies under a bar of the header, so its column is unclear".into(),
                    line,
                );
            } else if is_unended
                && self.layout.last().is_some_and(|(last, _)| byte(last.start) == line.len())
            {
                out.fail_row("the row is cut short".into(), line);
            } else {
                for (place, cell) in columns.iter().map(|&column| &self.layout[column]) {
                    cell.pack_text(&line[byte(place.start)..byte(place.end)], out);
                }
                out.end_row();
            }
        }
    }
}
