//! JSON whose records are not lines: arrays, feature collections, and indented objects.
//!
//! Only brackets and strings are followed here. Whether a record is sound is for its decoder to say.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use memchr::{memchr, memchr2, memchr3};

use super::ahead::{Ahead, SEPARATOR};
use super::text::Text;
use super::{End, Format, Framer, Intake};
use crate::failure::{Outcome, fail};
use crate::io::chunk::Place;
use crate::io::format::{DEEPEST_RECORD, LONGEST_RECORD, Records, TOO_DEEP, TOO_LONG};

/// What comes before `features` is searched for a position only if it is shorter than this.
const LONGEST_HEAD: usize = 16 << 10;

#[derive(Default)]
pub struct Documents {
    pending: Vec<u8>,
    /// How much of that has been scanned.
    at: usize,
    depth: usize,
    is_in_string: bool,
    /// The depth inside the list of records, if one is open.
    list: Option<usize>,
    /// Where the record being scanned starts.
    start: Option<usize>,
    is_overlong: bool,
    /// Whether a line has ended between the records of the list.
    has_lines: bool,
    /// Whether the last thing scanned belongs to no object.
    is_astray: bool,
    /// Whether it is known not to be NDJSON, which is better read by lines: a broken line then
    /// harms no other.
    is_settled: bool,
    /// Whether its records start with separators.
    is_sequence: bool,
    ahead: Ahead,
    lines: Option<Text>,
    /// The records found, one a line.
    found: Vec<u8>,
    records: u64,
    records_sent: u64,
}

/// Why scanning stops.
enum Halt {
    NeedsMore,
    IsLines,
}

impl Framer for Documents {
    fn push(&mut self, bytes: Vec<u8>, intake: &mut Intake) -> Outcome {
        if let Some(lines) = &mut self.lines {
            return lines.push(bytes, intake);
        }
        super::append(&mut self.pending, bytes);
        let is_long = self.pending.len() > LONGEST_RECORD;
        if matches!(self.scan(intake)?, Halt::IsLines) || is_long && !self.is_settled {
            return self.read_as_lines(intake);
        }
        self.send(intake)?;
        if self.is_settled {
            self.is_overlong |= self.start.is_some_and(|start| self.at - start > LONGEST_RECORD);
            let done = self.start.filter(|_| !self.is_overlong).unwrap_or(self.at);
            super::discard(&mut self.pending, done);
            (self.at, self.start) = (self.at - done, self.start.map(|_| 0));
        }
        Ok(())
    }

    fn end(&mut self, end: End, intake: &mut Intake) -> Outcome {
        if self.lines.is_none() && !self.is_settled {
            self.read_as_lines(intake)?;
        }
        let is_too_deep = self.is_too_deep();
        match &mut self.lines {
            Some(lines) => lines.end(end, intake),
            None if is_too_deep => self.reject(TOO_DEEP, intake),
            None if self.is_sequence && self.list.is_none() && self.start.is_some() => {
                self.finish_record(self.pending.len(), intake)?;
                self.send(intake)
            }
            None if self.depth > 0 => fail!(
                "the JSON is cut short, or has a stray quote or bracket, after record {}",
                self.records
            ),
            None => Ok(()),
        }
    }

    fn held(&self) -> usize {
        self.pending.len() + self.lines.as_ref().map_or(0, Text::held)
    }
}

impl Documents {
    fn read_as_lines(&mut self, intake: &mut Intake) -> Outcome {
        let pending = std::mem::take(self).pending;
        self.lines.insert(Text::new(Some(Format::Ndjson))).push(pending, intake)
    }

    fn scan(&mut self, intake: &mut Intake) -> Outcome<Halt> {
        while let Some(&byte) = self.pending.get(self.at) {
            if self.is_in_string {
                let rest = &self.pending[self.at..];
                let found = memchr3(b'"', b'\\', SEPARATOR, rest);
                if !self.is_settled && rest[..found.unwrap_or(rest.len())].contains(&b'\n') {
                    return Ok(Halt::IsLines);
                }
                match found.map(|at| (at, &rest[at..])) {
                    Some((at, [b'"', ..])) => {
                        (self.at, self.is_in_string) = (self.at + at + 1, false)
                    }
                    Some((at, [SEPARATOR, ..])) if self.is_sequence => {
                        (self.at, self.is_in_string) = (self.at + at, false)
                    }
                    Some((at, [SEPARATOR, ..] | [_, SEPARATOR, ..])) => self.at += at + 1,
                    Some((at, [_, _, ..])) => self.at += at + 2,
                    escape => {
                        self.at += escape.map_or(rest.len(), |it| it.0);
                        break;
                    }
                }
                continue;
            }
            let is_between_records = self.start.is_none() && self.depth == self.list.unwrap_or(0);
            match byte {
                // A brace at this depth would be indented further, so this one starts a record.
                b'\n' if self.is_too_deep() && self.is_settled => {
                    let mut line = self.pending[self.at + 1..].iter().take(DEEPEST_RECORD);
                    match line.find(|it| !b" \t".contains(it)) {
                        // The first bracket was then the record's own, and opened no list.
                        Some(b'{') if self.records == 0 && !self.has_lines => {
                            self.reject(TOO_DEEP, intake)?;
                            self.pending.drain(..self.at);
                            return Ok(Halt::IsLines);
                        }
                        Some(b'{') => {
                            self.depth = self.list.unwrap_or(0);
                            self.finish_record(self.at, intake)?;
                        }
                        None if self.pending.len() - self.at <= DEEPEST_RECORD => break,
                        _ => {}
                    }
                }
                b'\n' if !self.is_settled && (self.start.is_some() || self.records > 0) => {
                    match self.pending.get(self.at + 1) {
                        _ if self.depth == 0 => return Ok(Halt::IsLines),
                        Some(b'{') => return Ok(Halt::IsLines),
                        Some(_) => self.is_settled = true,
                        None => break,
                    }
                }
                b'[' if self.depth == 0 => {
                    (self.list, self.depth, self.is_settled) = (Some(1), 1, true)
                }
                b'[' if self.depth == 1 && self.list.is_none() => {
                    match self.opens_features(intake) {
                        None => break,
                        Some(true) => {
                            (self.list, self.start, self.is_settled) = (Some(2), None, true)
                        }
                        Some(false) => {}
                    }
                    self.depth += 1;
                }
                b'{' if self.depth == 0
                    && self.pending[..self.at].ends_with(&[SEPARATOR])
                    && let Some(len) = self.one_line() =>
                {
                    (self.start, self.at) = (Some(self.at), self.at + len);
                    self.finish_record(self.at, intake)?;
                }
                b'{' | b'[' => {
                    self.is_settled |= is_between_records && self.records > 0;
                    self.start = if is_between_records { Some(self.at) } else { self.start };
                    self.depth += 1;
                }
                b'}' | b']' if self.depth > 0 => self.close(intake)?,
                // In a sequence, a broken record ends where the next begins.
                SEPARATOR if self.start.is_some() => {
                    (self.depth, self.list) = (0, None);
                    self.finish_record(self.at, intake)?;
                }
                _ if !is_between_records => self.is_in_string = byte == b'"',
                b'\n' => (self.is_astray, self.has_lines) = (false, self.list.is_some()),
                b',' => self.is_astray = false,
                SEPARATOR => {
                    (self.is_astray, self.is_sequence, self.is_settled) = (false, true, true)
                }
                b' ' | b'\t' | b'\r' | 0xef | 0xbb | 0xbf => {}
                _ if !self.is_settled => return Ok(Halt::IsLines),
                _ => {
                    if !std::mem::replace(&mut self.is_astray, true) {
                        self.reject("it is not a JSON object", intake)?;
                    }
                    self.is_in_string = byte == b'"';
                }
            }
            self.at += 1;
        }
        Ok(Halt::NeedsMore)
    }

    fn is_too_deep(&self) -> bool {
        self.depth > self.list.unwrap_or(0) + DEEPEST_RECORD
    }

    /// Whether the list that starts here holds a collection's features, if that can be told yet.
    fn opens_features(&mut self, intake: &Intake) -> Option<bool> {
        let before =
            self.pending[..self.at].trim_ascii_end().strip_suffix(b":").unwrap_or_default();
        if !before.trim_ascii_end().ends_with(b"\"features\"") {
            return Some(false);
        }
        let start = self.start.unwrap_or(0);
        let (head, list) = (&before[start..], self.pending[self.at + 1..].trim_ascii_start());
        if is_collection(head) {
            return Some(true);
        }
        if head.len() < LONGEST_HEAD && intake.has_position(&[head, b":0}"].concat()) {
            return Some(false);
        }
        // Its type may come last, or never.
        Some(match list.first()? {
            b']' => is_collection(self.ahead.object(&self.pending[start..])?),
            b'{' => {
                let first = self.ahead.object(list)?;
                // An overlong one would doom a record, but leaves a collection its other features.
                first.len() > LONGEST_RECORD
                    || memmem::find(first, b"\"Feature\"").is_some()
                    || intake.has_position(first)
            }
            _ => false,
        })
    }

    /// In a sequence, the length of the record that starts here, if it plainly fills one line.
    fn one_line(&self) -> Option<usize> {
        let rest = &self.pending[self.at..];
        let (line, after) = rest.split_at(memchr2(b'\n', SEPARATOR, rest)?);
        (after.starts_with(&[b'\n', SEPARATOR]) && !is_collection(line)).then_some(line.len())
    }

    fn close(&mut self, intake: &mut Intake) -> Outcome {
        self.list = self.list.filter(|&list| list < self.depth);
        self.depth -= 1;
        if self.depth == self.list.unwrap_or(0) {
            self.finish_record(self.at + 1, intake)
        } else {
            Ok(())
        }
    }

    fn finish_record(&mut self, end: usize, intake: &mut Intake) -> Outcome {
        let Some(start) = self.start.take() else { return Ok(()) };
        if std::mem::take(&mut self.is_overlong) {
            return self.reject(TOO_LONG, intake);
        }
        let mut rest = &self.pending[start..end];
        while let Some(line_end) = memchr(b'\n', rest) {
            self.found.extend_from_slice(rest[..line_end].trim_ascii_end());
            rest = rest[line_end..].trim_ascii_start();
        }
        self.found.extend_from_slice(rest);
        self.found.push(b'\n');
        self.records += 1;
        Ok(())
    }

    fn reject(&mut self, cause: &str, intake: &mut Intake) -> Outcome {
        self.send(intake)?;
        (self.records, self.records_sent) = (self.records + 1, self.records + 1);
        intake.reject(cause.into(), Place::Record(self.records), &[])
    }

    fn send(&mut self, intake: &mut Intake) -> Outcome {
        if self.found.is_empty() || !self.is_settled {
            return Ok(());
        }
        let (text, first) = (
            std::mem::take(&mut self.found),
            std::mem::replace(&mut self.records_sent, self.records),
        );
        let weight = text.len();
        self.found.reserve(weight.min(super::SPARE_BYTES));
        intake.format = if self.list == Some(2) || memmem::find(&text, b"\"Feature\"").is_some() {
            "GeoJSON"
        } else {
            "JSON"
        };
        intake.add(Records::Json(text, b'\n'), Place::Record(first + 1), weight)
    }
}

fn is_collection(text: &[u8]) -> bool {
    static TYPE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"FeatureCollection\""));
    TYPE.find(text).is_some()
}
