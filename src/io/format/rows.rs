//! Cutting delimited text into rows and cells.

use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use memchr::memchr;

use super::lines;
use crate::io::fields::number;
use crate::io::table::Dialect;

/// A quote still open after this many lines is a stray, which must not swallow the rest.
const MOST_LINES_IN_A_ROW: usize = 100;

/// Splits rows into cells, reusing its buffers.
pub struct Splitter {
    simd: Level,
    delimiter: u8,
    newline: u8,
    /// How many cells a row has.
    width: usize,
    /// Only for rows that have quotes, and costly to make.
    quoted: Option<Box<csv_core::Reader>>,
    unquoted: Vec<u8>,
    /// Where each cell ends: in `unquoted` if the row had quotes, else in the row.
    ends: Vec<usize>,
}

/// The cells of one row.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    text: &'a [u8],
    ends: &'a [usize],
    /// The width of what lies between two cells.
    gap: usize,
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.ends.len()
    }

    /// A cell without the spaces round it.
    #[inline(always)]
    pub fn get(self, column: usize) -> Option<&'a [u8]> {
        let end = *self.ends.get(column)?;
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before] + self.gap);
        Some(match &self.text[start..end] {
            bare @ [b'!'..=0xff, .., b'!'..=0xff] => bare,
            cell => cell.trim_ascii(),
        })
    }

    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.len()).filter_map(move |column| self.get(column))
    }
}

/// Where the row at the start of some text ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowEnd {
    /// After this many bytes, not counting its line end, and on this many lines.
    After { bytes: usize, lines: u64 },
    /// Its first line, of this many bytes, opens a quote that is never properly closed.
    Unclosed { bytes: usize },
    /// More text is needed to tell.
    Unknown,
}

impl Splitter {
    pub fn new(Dialect { delimiter, newline }: Dialect, width: usize) -> Self {
        let (quoted, unquoted, ends) = Default::default();
        Self { simd: Level::new(), delimiter, newline, width, quoted, unquoted, ends }
    }

    pub fn dialect(&self) -> Dialect {
        Dialect { delimiter: self.delimiter, newline: self.newline }
    }

    /// Adds the ends of the first row's cells to `found`, and returns its length, unless it has a quote.
    /// Cells are too short for memchr to pay, and most rows fit in one vector.
    #[inline(always)]
    fn scan<V: Simd>(&self, simd: V, text: &[u8], found: &mut Vec<usize>) -> Option<usize> {
        let (mut start, mut follows_space) = (0, 1);
        loop {
            let rest = &text[start..];
            let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
                let mut padded = [self.newline; 64];
                padded[..rest.len()].copy_from_slice(rest);
                padded
            });
            let bytes = u8x64::from_slice(simd, &bytes);
            let [newlines, quotes, mut delimiters] = [self.newline, b'"', self.delimiter].map(
                #[inline(always)]
                |it| bytes.simd_eq(it).to_bitmask(),
            );
            if self.delimiter == b' ' {
                // A run of spaces is one delimiter, and none at the start of the row.
                (delimiters, follows_space) =
                    (delimiters & !(delimiters << 1 | follows_space), delimiters >> 63);
            }
            let in_row = !newlines & newlines.wrapping_sub(1);
            if quotes & in_row != 0 {
                return None;
            }
            let mut ends = delimiters & in_row | newlines.isolate_lowest_one();
            found.extend((0..ends.count_ones()).map(|_| {
                let end = start + ends.trailing_zeros() as usize;
                ends &= ends.wrapping_sub(1);
                end
            }));
            if newlines != 0 {
                return Some(start + newlines.trailing_zeros() as usize);
            }
            start += 64;
        }
    }

    /// Finds the end of the first row in `text`, which is whole lines, and is all there is if
    /// `is_all`. The answer depends only on the text, never on how it arrived.
    fn row_end(&mut self, text: &[u8], is_all: bool) -> RowEnd {
        let quotes_pair_up = |row: &[u8]| memchr::memchr_iter(b'"', row).count().is_multiple_of(2);
        let first = memchr(self.newline, text).unwrap_or(text.len());
        if quotes_pair_up(&text[..first]) {
            return RowEnd::After { bytes: first, lines: 1 };
        }
        let (mut limit, mut end) = (None, 0);
        for (line, number) in lines(text, self.newline).zip(1..) {
            end += line.len() + 1;
            if number == MOST_LINES_IN_A_ROW || self.is_a_row_by_itself(line) {
                limit = Some(end.min(text.len()));
                break;
            }
        }
        let mut window = text[..limit.unwrap_or(text.len())].to_vec();
        if window.last() != Some(&self.newline) {
            window.push(self.newline);
        }
        match self.read_cells(&window, false) {
            // An odd quote inside a cell, as in 5'11", opens nothing.
            Some(read) if read == first + 1 => RowEnd::After { bytes: first, lines: 1 },
            Some(read) if quotes_pair_up(&window[..read]) => {
                let lines = memchr::memchr_iter(self.newline, &window[..read]).count() as u64;
                RowEnd::After { bytes: read - 1, lines }
            }
            None if limit.is_none() && !is_all => RowEnd::Unknown,
            _ => RowEnd::Unclosed { bytes: first },
        }
    }

    /// Whether a line is too like a row to be the inside of a cell. Seeing that at once keeps a
    /// stray quote from holding up a live feed.
    fn is_a_row_by_itself(&self, line: &[u8]) -> bool {
        let cells = || line.split(|&byte| byte == self.delimiter);
        !line.contains(&b'"')
            && cells().count() == self.width
            && cells().filter_map(|cell| number::plain(cell.trim_ascii())).nth(1).is_some()
    }

    /// How much of `text`, which is whole lines, is whole rows.
    pub fn whole_rows(&mut self, text: &[u8]) -> usize {
        let mut done = 0;
        while let Some(quote) = memchr(b'"', &text[done..]) {
            done +=
                memchr::memrchr(self.newline, &text[done..done + quote]).map_or(0, |end| end + 1);
            match self.row_end(&text[done..], false) {
                RowEnd::After { bytes, .. } | RowEnd::Unclosed { bytes } => done += bytes + 1,
                RowEnd::Unknown => return done,
            }
        }
        text.len()
    }

    #[inline]
    pub fn split<'a>(&'a mut self, row: &'a [u8]) -> Cells<'a> {
        let mut ends = std::mem::take(&mut self.ends);
        ends.clear();
        let len = dispatch!(self.simd, simd => self.scan(simd, row, &mut ends));
        self.ends = ends;
        if len != Some(row.len()) {
            return self.split_quoted(row);
        }
        Cells { text: row, ends: &self.ends, gap: 1 }
    }

    fn split_quoted(&mut self, row: &[u8]) -> Cells<'_> {
        if self.delimiter == b' ' {
            let mut is_quoted = false;
            let mut squeezed = row.trim_ascii().to_vec();
            squeezed.dedup_by(|&mut next, &mut last| {
                is_quoted ^= last == b'"';
                !is_quoted && next == b' ' && last == b' '
            });
            self.read_cells(&squeezed, true);
        } else if memchr::memmem::find(row, b" \"").is_none() {
            self.read_cells(row, true);
        } else {
            // People type a space between a delimiter and an opening quote.
            let mut parts: Vec<&[u8]> = row.split(|&byte| byte == b'"').collect();
            for outside in parts.iter_mut().step_by(2) {
                let trimmed = outside.trim_ascii_end();
                *outside = if trimmed.ends_with(&[self.delimiter]) && self.delimiter != b'\t' {
                    trimmed
                } else {
                    outside
                };
            }
            self.read_cells(&parts.join(&b'"'), true);
        }
        Cells { text: &self.unquoted, ends: &self.ends, gap: 0 }
    }

    /// Unquotes the first row of `text`, and returns its length with its line end, if it has one.
    fn read_cells(&mut self, text: &[u8], is_all: bool) -> Option<usize> {
        let reader = self.quoted.get_or_insert_with(|| {
            let mut builder = ReaderBuilder::new();
            Box::new(
                builder.delimiter(self.delimiter).terminator(Terminator::Any(self.newline)).build(),
            )
        });
        reader.reset();
        self.unquoted.resize(text.len() + 1, 0);
        self.ends.resize(memchr::memchr_iter(self.delimiter, text).count() + 2, 0);
        let (result, read, _, mut cells) =
            reader.read_record(text, &mut self.unquoted, &mut self.ends);
        let has_ended = result == ReadRecordResult::Record;
        if !has_ended && is_all {
            cells += reader.read_record(&[], &mut [0], &mut self.ends[cells..]).3;
        }
        self.ends.truncate(cells);
        has_ended.then_some(read)
    }
}

/// The rows of a block, split a few hundred at a time.
pub struct Rows<'a> {
    rest: &'a [u8],
    line: u64,
    splitter: Splitter,
    group: Vec<Row<'a>>,
    /// Those of all rows in the group.
    ends: Vec<usize>,
    unquoted: Vec<u8>,
}

pub struct Row<'a> {
    /// How many lines come before it.
    pub line: u64,
    text: &'a [u8],
    /// Whether every quote in it is closed.
    pub is_closed: bool,
    ends: Range<usize>,
    /// Where its cells start in the unquoted text, if it has quotes.
    unquoted: Option<usize>,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn text(&self) -> &'a [u8] {
        self.text.trim_suffix(b"\r")
    }
}

impl<'a> Rows<'a> {
    const GROUP: usize = 128;

    pub fn new(text: &'a [u8], splitter: Splitter) -> Self {
        let (group, ends, unquoted) = Default::default();
        Self { rest: text, line: 0, splitter, group, ends, unquoted }
    }

    /// Splits the next group, and returns whether it has any rows.
    pub fn advance(&mut self) -> bool {
        self.group.clear();
        self.ends.clear();
        self.unquoted.clear();
        dispatch!(self.splitter.simd, simd => while !self.rest.is_empty() && self.group.len() < Self::GROUP {
            let first = self.ends.len();
            match self.splitter.scan(simd, self.rest, &mut self.ends) {
                Some(bytes) => self.take(bytes, 1, true, first, None),
                None => self.take_quoted(first),
            }
        });
        !self.group.is_empty()
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (&Row<'a>, Cells<'_>)> {
        self.group.iter().map(|row| {
            let (text, gap) =
                row.unquoted.map_or((row.text, 1), |start| (&self.unquoted[start..], 0));
            (row, Cells { text, ends: &self.ends[row.ends.clone()], gap })
        })
    }

    #[inline(never)]
    fn take_quoted(&mut self, first: usize) {
        let (bytes, lines, is_closed) = match self.splitter.row_end(self.rest, true) {
            RowEnd::After { bytes, lines } => (bytes, lines, true),
            RowEnd::Unclosed { bytes } => (bytes, 1, false),
            RowEnd::Unknown => (self.rest.len(), 1, false),
        };
        let (cells, start) = (self.splitter.split_quoted(&self.rest[..bytes]), self.unquoted.len());
        self.ends.splice(first.., cells.ends.iter().copied());
        self.unquoted.extend_from_slice(cells.text);
        self.take(bytes, lines, is_closed, first, Some(start));
    }

    #[inline(always)]
    fn take(
        &mut self,
        bytes: usize,
        lines: u64,
        is_closed: bool,
        first: usize,
        unquoted: Option<usize>,
    ) {
        let (text, ends) = (&self.rest[..bytes], first..self.ends.len());
        self.group.push(Row { line: self.line, text, is_closed, ends, unquoted });
        self.rest = self.rest.get(bytes + 1..).unwrap_or_default();
        self.line += lines;
    }
}
