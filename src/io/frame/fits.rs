//! The binary and ASCII tables of a FITS file.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::{End, Framer, Intake};
use crate::failure::{Failure, Outcome, fail, quoted};
use crate::io::chunk::Place;
use crate::io::format::binary::{Cell, FixedLayout, FixedRows, Primitive};
use crate::io::format::{LONGEST_RECORD, Records};
use crate::io::table::{Column, Header, Table};

const BLOCK: usize = 2880;
const CARD: usize = 80;
const MOST_CARDS: usize = 100_000;

#[derive(Default)]
pub struct Fits {
    pending: Vec<u8>,
    units: usize,
    cards: Cards,
    /// The table being read, and how many of its rows are to come.
    rows: Option<(Arc<Table>, Arc<FixedLayout>, u64)>,
    rows_done: u64,
    /// What follows those: a heap, an image or padding.
    to_skip: u64,
    first: Option<Outcome<Arc<Table>>>,
}

impl Framer for Fits {
    fn push(&mut self, bytes: Vec<u8>, intake: &mut Intake) -> Outcome {
        super::append(&mut self.pending, bytes);
        if self.units == 0 && self.cards.0.is_empty() && !self.pending.starts_with(b"SIMPLE  =") {
            fail!("it is not FITS, which starts with \"SIMPLE  =\"");
        }
        loop {
            if let Some((table, layout, to_come)) = &mut self.rows {
                let rows = (self.pending.len() / layout.width).min(*to_come as usize);
                let bytes = super::take(&mut self.pending, rows * layout.width);
                let (weight, place) = (bytes.len(), Place::Row(self.rows_done + 1));
                let records = FixedRows { bytes, layout: Arc::clone(layout) };
                intake.add(Records::Typed(Arc::clone(table), Box::new(records)), place, weight)?;
                *to_come -= rows as u64;
                self.rows_done += rows as u64;
                if *to_come > 0 {
                    return Ok(());
                }
                self.rows = None;
            }
            let skipped = self.to_skip.min(self.pending.len() as u64);
            super::discard(&mut self.pending, skipped as usize);
            self.to_skip -= skipped;
            if self.pending.len() < BLOCK {
                return Ok(());
            }
            // Whatever follows the last unit is to be ignored.
            if self.units > 0 && self.cards.0.is_empty() && !self.pending.starts_with(b"XTENSION=")
            {
                self.to_skip = u64::MAX;
            } else if self.cards.add(self.pending.drain(..BLOCK).as_slice())? {
                let cards = std::mem::take(&mut self.cards);
                self.units += 1;
                let unit = self.units - 1;
                self.open(&cards, intake).map_err(|failure| match failure {
                    Failure::Run(_) => failure.at(format_args!("FITS extension {unit}")),
                    other => other,
                })?;
            }
        }
    }

    fn end(&mut self, _: End, _: &mut Intake) -> Outcome {
        if let Some((_, _, to_come)) = self.rows {
            fail!(
                "the FITS file is cut short: {to_come} rows are missing after row {}",
                self.rows_done
            );
        }
        if !self.cards.0.is_empty() || self.units == 0 || self.pending.starts_with(b"XTENSION=") {
            fail!("the FITS file is cut short in a header");
        }
        match self.first.take() {
            Some(first) => first.map(drop),
            None => fail!("the FITS file has no table; conjunct reads catalogues, not images"),
        }
    }

    fn held(&self) -> usize {
        self.pending.len()
    }
}

impl Fits {
    fn open(&mut self, cards: &Cards, intake: &mut Intake) -> Outcome {
        let mut axes = Vec::new();
        for axis in 1..=cards.count("NAXIS")? {
            axes.push(cards.count(&format!("NAXIS{axis}"))?);
        }
        let values = axes.iter().copied().reduce(u64::saturating_mul).unwrap_or(0);
        let bytes = (cards.number("BITPIX").unwrap_or(8.0).abs() as u64 / 8)
            .saturating_mul(values.saturating_add(cards.count("PCOUNT").unwrap_or(0)));
        self.to_skip = bytes.checked_next_multiple_of(BLOCK as u64).unwrap_or(u64::MAX);
        let (kind @ ("BINTABLE" | "TABLE"), &[width @ 1..=u64::MAX, rows]) =
            (cards.text("XTENSION"), &axes[..])
        else {
            return Ok(());
        };
        if width > LONGEST_RECORD as u64 {
            fail!("its rows are over 16 MiB each");
        }
        let mut layout =
            FixedLayout { width: width as usize, is_text: kind == "TABLE", cells: Vec::new() };
        let mut columns = Vec::new();
        for number in 1..=cards.count("TFIELDS")? {
            let start = layout.cells.last().map_or(0, |(last, _)| last.end);
            let (place, cell) = cards.cell(number, layout.is_text, start)?;
            if place.end > layout.width {
                fail!("column {number} ends beyond the row, which has {width} bytes");
            }
            let (name, unit) = (cards.text(&format!("TTYPE{number}")).into(), cards.unit(number));
            columns.push(Column { name, unit, content: cell.content() });
            layout.cells.push((place, cell));
        }
        intake.format = "FITS";
        if let Some(table) =
            intake.one_of_many(Header::new(columns, None, &intake.wanted), &mut self.first)?
        {
            let is_lost = |(column, (_, cell)): (&Column, &(_, Cell))| {
                cell.primitive == Primitive::Pointer
                    && table.roles.wanted.keeps(&column.name, false)
            };
            if table.header.columns.iter().zip(&layout.cells).any(is_lost) {
                intake.warn("the columns that hold arrays of varying length are left out")?;
            }
            self.to_skip = self.to_skip.saturating_sub(values);
            self.rows = Some((table, Arc::new(layout), rows));
        }
        Ok(())
    }
}

/// The values in one header.
#[derive(Default)]
struct Cards(HashMap<String, String>);

impl Cards {
    /// Reads a block, and returns whether it is the header's last.
    fn add(&mut self, block: &[u8]) -> Outcome<bool> {
        for card in block.chunks(CARD) {
            let (key, rest) = (card[..8].trim_ascii(), String::from_utf8_lossy(&card[8..]));
            if key == b"END" {
                return Ok(true);
            }
            let Some(value) = rest.strip_prefix('=').map(str::trim) else { continue };
            let value = match value.strip_prefix('\'') {
                Some(text) => text
                    .replace("''", "\0")
                    .split('\'')
                    .next()
                    .unwrap_or_default()
                    .replace('\0', "'"),
                None => value.split('/').next().unwrap_or_default().into(),
            };
            self.0.insert(String::from_utf8_lossy(key).into(), value.trim().into());
        }
        if self.0.len() > MOST_CARDS {
            fail!("a FITS header has no END");
        }
        Ok(false)
    }

    fn text(&self, key: &str) -> &str {
        self.0.get(key).map_or_default(String::as_str)
    }

    fn number(&self, key: &str) -> Option<f64> {
        self.text(key).replace('D', "E").parse().ok()
    }

    fn count(&self, key: &str) -> Outcome<u64> {
        self.text(key)
            .parse()
            .map_err(|_| Failure::Run(format!("the header has no whole number for {key}")))
    }

    /// A column's unit. If it holds times, that includes the origin that the header gives them.
    fn unit(&self, number: u64) -> String {
        const SCALES: [&str; 10] =
            ["TIME", "UTC", "TAI", "TT", "TDB", "TCB", "TCG", "UT1", "GPS", "LOCAL"];
        let [name, kind, unit, axis_unit] =
            ["TTYPE", "TCTYP", "TUNIT", "TCUNI"].map(|key| self.text(&format!("{key}{number}")));
        if !name.eq_ignore_ascii_case("time") && !SCALES.contains(&kind) || unit.contains("JD") {
            return unit.into();
        }
        let unit = [unit, axis_unit, self.text("TIMEUNIT")].into_iter().find(|it| !it.is_empty());
        match self.time_origin() {
            Some(origin) => format!("{} since {origin}", unit.unwrap_or("s")),
            None => unit.unwrap_or_default().into(),
        }
    }

    fn time_origin(&self) -> Option<String> {
        // Each may be given as a whole part and a fraction.
        let days = |key: &str| {
            let [whole, fraction] = ["I", "F"].map(|part| self.number(&format!("{key}{part}")));
            whole.map(|it| it + fraction.unwrap_or(0.0)).or(self.number(key))
        };
        let offset = self.number("TIMEOFFS").or(self.number("TIMEZERO")).unwrap_or(0.0);
        let offset = if self.text("TIMEUNIT") == "d" { offset } else { offset / 86_400.0 };
        let mjd = days("MJDREF").map(|it| format!("MJD {}", it + offset));
        let jd = || Some(format!("JD {}", days("JDREF").or(days("BJDREF"))? + offset));
        mjd.or_else(jd).or_else(|| self.0.get("DATEREF").cloned())
    }

    /// A column's bytes, and how to read them. In a binary table, it starts at `start`.
    fn cell(
        &self,
        number: u64,
        is_text: bool,
        start: usize,
    ) -> Outcome<(std::ops::Range<usize>, Cell)> {
        let key = |stem: &str| format!("{stem}{number}");
        let form = self.text(&key("TFORM"));
        let unknown =
            || Failure::Run(format!("column {number} has the unknown format {}", quoted(form)));
        let (repeat, code) =
            form.split_at(form.find(|it: char| !it.is_ascii_digit()).ok_or_else(unknown)?);
        let repeat = if repeat.is_empty() {
            1
        } else {
            repeat.parse::<u32>().map_err(|_| unknown())? as usize
        };
        let (primitive, count) = match (code.as_bytes()[0], is_text) {
            (b'A', _) => (Primitive::Char, repeat),
            (b'I', true) | (b'K', _) => (Primitive::Long, repeat),
            (b'F' | b'E', true) | (b'D', _) => (Primitive::Double, repeat),
            (b'L', _) => (Primitive::Logical, repeat),
            (b'X', _) => (Primitive::Bit, repeat),
            (b'B', _) => (Primitive::Byte, repeat),
            (b'I', _) => (Primitive::Short, repeat),
            (b'J', _) => (Primitive::Int, repeat),
            (b'E', _) => (Primitive::Single, repeat),
            (b'C', _) => (Primitive::Single, 2 * repeat),
            (b'M', _) => (Primitive::Double, 2 * repeat),
            // These point into a heap that follows the last row.
            (b'P', _) => (Primitive::Pointer, 8 * repeat),
            (b'Q', _) => (Primitive::Pointer, 16 * repeat),
            _ => return Err(unknown()),
        };
        let (start, len) = if is_text {
            let width = code[1..].split('.').next().and_then(|it| it.parse().ok());
            ((self.count(&key("TBCOL"))? as usize).saturating_sub(1), width.ok_or_else(unknown)?)
        } else {
            (start, primitive.bytes(count))
        };
        let scaling =
            (self.number(&key("TSCAL")).unwrap_or(1.0), self.number(&key("TZERO")).unwrap_or(0.0));
        let cell = Cell::new(primitive, count != 1, self.text(&key("TNULL")));
        let scaling = (scaling != (1.0, 0.0)).then_some(scaling);
        let first_axis = self.text(&key("TDIM")).trim_start_matches('(').split_once(',');
        let string_len = first_axis.and_then(|it| it.0.trim().parse::<NonZeroUsize>().ok());
        let string_len = string_len.filter(|len| len.get() < count);
        // In FITS, only NaN stands for a missing float.
        Ok((
            start..start.saturating_add(len),
            Cell { scaling, string_len, null_float: None, ..cell },
        ))
    }
}
