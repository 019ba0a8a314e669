//! Cutting delimited text into rows and cells.

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use memchr::{memchr, memchr2};

use super::lines;
use crate::io::fields::number;

/// A quote still open after this many lines is a stray, which must not swallow the rest.
const MOST_LINES_IN_A_ROW: usize = 100;

/// Splits rows into cells, reusing its buffers.
pub struct Splitter {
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
    #[inline]
    pub fn get(self, column: usize) -> Option<&'a [u8]> {
        let end = *self.ends.get(column)?;
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before] + self.gap);
        Some(self.text[start..end].trim_ascii())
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
    pub fn new(delimiter: u8, newline: u8, width: usize) -> Self {
        Self { delimiter, newline, width, quoted: None, unquoted: Vec::new(), ends: Vec::new() }
    }

    /// Finds the end of the first row in `text`, which is whole lines, and is all there is if
    /// `is_all`. The answer depends only on the text, never on how it arrived.
    #[inline]
    pub fn row_end(&mut self, text: &[u8], is_all: bool) -> RowEnd {
        match memchr2(self.newline, b'"', text) {
            Some(at) if text[at] == b'"' => self.quoted_row_end(text, is_all),
            end => RowEnd::After { bytes: end.unwrap_or(text.len()), lines: 1 },
        }
    }

    fn quoted_row_end(&mut self, text: &[u8], is_all: bool) -> RowEnd {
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
            match self.quoted_row_end(&text[done..], false) {
                RowEnd::After { bytes, .. } | RowEnd::Unclosed { bytes } => done += bytes + 1,
                RowEnd::Unknown => return done,
            }
        }
        text.len()
    }

    #[inline]
    pub fn split<'a>(&'a mut self, row: &'a [u8]) -> Cells<'a> {
        self.ends.clear();
        let (words, rest) = row.as_chunks();
        let last = rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        for (word, start) in
            words.iter().map(|&word| u64::from_le_bytes(word)).chain([last]).zip((0..).step_by(8))
        {
            if positions_of(b'"', word) != 0 {
                return self.split_quoted(row);
            }
            let mut delimiters = positions_of(self.delimiter, word);
            while delimiters != 0 {
                self.ends.push(start + delimiters.trailing_zeros() as usize / 8);
                delimiters &= delimiters - 1;
            }
        }
        self.ends.push(row.len());
        Cells { text: row, ends: &self.ends, gap: 1 }
    }

    fn split_quoted(&mut self, row: &[u8]) -> Cells<'_> {
        if memchr::memmem::find(row, b" \"").is_none() {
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

/// The top bit of each byte of `word` that is `byte`. Cells are too short for memchr to pay.
#[inline]
fn positions_of(byte: u8, word: u64) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let differences = word ^ u64::from_ne_bytes([byte; 8]);
    !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS)
}

/// The rows of a block.
pub struct Rows<'a> {
    pub rest: &'a [u8],
    pub line: u64,
}

impl<'a> Rows<'a> {
    /// The next row's first line, its text, and whether its quotes are closed.
    #[inline]
    pub fn next(&mut self, splitter: &mut Splitter) -> Option<(u64, &'a [u8], bool)> {
        if self.rest.is_empty() {
            return None;
        }
        let (bytes, lines, is_closed) = match splitter.row_end(self.rest, true) {
            RowEnd::After { bytes, lines } => (bytes, lines, true),
            RowEnd::Unclosed { bytes } => (bytes, 1, false),
            RowEnd::Unknown => (self.rest.len(), 1, false),
        };
        let row = &self.rest[..bytes];
        self.rest = self.rest.get(bytes + 1..).unwrap_or_default();
        self.line += lines;
        Some((self.line - lines, row.strip_suffix(b"\r").unwrap_or(row), is_closed))
    }
}
