//! NDJSON and delimited text.

use std::sync::Arc;

use super::header::{self, Opening};
use super::lines::Lines;
use super::{End, Format, Framer, Intake, ecsv};
use crate::failure::Outcome;
use crate::io::fields::preset::{Preset, SBS_COLUMNS};
use crate::io::format::rows::Splitter;
use crate::io::format::{LONGEST_RECORD, Records, TOO_LONG, lines};
use crate::io::table::{Column, Dialect, Header, Table};

pub struct Text {
    format: Option<Format>,
    lines: Lines,
    kind: Option<Kind>,
}

enum Kind {
    Json,
    Delimited(Arc<Table>, Splitter),
}

impl Framer for Text {
    fn push(&mut self, bytes: Vec<u8>, intake: &mut Intake) -> Outcome {
        if self.lines.append(bytes) { self.cut(false, intake) } else { Ok(()) }
    }

    fn end(&mut self, end: End, intake: &mut Intake) -> Outcome {
        // JSON shows by itself whether it is whole; a row may have lost the end of a number.
        if self.lines.close()
            && end == End::Broken
            && matches!(self.kind, Some(Kind::Delimited(..)))
        {
            let (text, place) = self.lines.take(self.lines.whole().len());
            return intake.reject(
                "the connection broke off before this row's line end".into(),
                place,
                &text,
            );
        }
        self.cut(true, intake)
    }

    fn held(&self) -> usize {
        self.lines.held()
    }
}

impl Text {
    pub fn new(format: Option<Format>) -> Self {
        Self { format, lines: Lines::default(), kind: None }
    }

    fn cut(&mut self, is_all: bool, intake: &mut Intake) -> Outcome {
        // Such a line is no title, and says nothing of the format.
        let first_len = |it: &Lines| lines(it.whole(), it.newline()).next().map_or(0, <[u8]>::len);
        while self.kind.is_none()
            && let first = first_len(&self.lines)
            && first > LONGEST_RECORD
        {
            let (text, place) = self.lines.take((first + 1).min(self.lines.whole().len()));
            intake.reject(TOO_LONG.into(), place, &text)?;
        }
        if self.kind.is_none() {
            self.kind = self.open(is_all, intake)?;
        }
        let whole = self.lines.whole();
        let len = match &mut self.kind {
            None => 0,
            Some(Kind::Delimited(_, splitter)) if !is_all => splitter.whole_rows(whole),
            Some(_) => whole.len(),
        };
        if len == 0 {
            return Ok(());
        }
        let (text, place) = self.lines.take(len);
        let records = match &self.kind {
            Some(Kind::Delimited(table, _)) => Records::Delimited(Arc::clone(table), text),
            _ => Records::Json(text, self.lines.newline()),
        };
        intake.add(records, place, len)
    }

    /// Works out the format, and takes out any header.
    fn open(&mut self, is_all: bool, intake: &mut Intake) -> Outcome<Option<Kind>> {
        if self.lines.whole().starts_with("\u{feff}".as_bytes()) {
            self.lines.take("\u{feff}".len());
        }
        let (newline, text) = (self.lines.newline(), self.lines.whole());
        intake.format = if self.format == Some(Format::Ecsv) { "ECSV" } else { "delimited text" };
        let opening = match self.format {
            _ if intake.wanted.preset == Some(Preset::Sbs) => {
                let (columns, dialect) =
                    (SBS_COLUMNS.map(Column::named), Dialect { delimiter: b',', newline });
                Opening::Table(Header::new(columns.into(), Some(dialect), &intake.wanted)?, 0)
            }
            Some(Format::Ndjson) => Opening::Json,
            Some(Format::Ecsv) => ecsv::header(text, newline, is_all, &intake.wanted)?,
            format => header::find(text, newline, is_all, format, intake)?,
        };
        Ok(match opening {
            Opening::Unknown => None,
            Opening::Json => {
                intake.format = "NDJSON";
                Some(Kind::Json)
            }
            Opening::Table(header, lines) => {
                self.lines.skip(lines);
                let splitter = header.dialect.map(|it| Splitter::new(it, header.columns.len()));
                let table = intake.table(header)?;
                splitter.map(|splitter| Kind::Delimited(table, splitter))
            }
        })
    }
}
