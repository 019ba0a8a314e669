//! Finding the header of delimited text, below any titles and comments.

use super::{Format, Intake};
use crate::failure::{Failure, Outcome};
use crate::io::fields::{Wanted, no_position, number};
use crate::io::format::rows::Splitter;
use crate::io::format::{json, lines};
use crate::io::table::{Column, Dialect, Header, column_of};

const DELIMITERS: &[u8] = b"\t;|,";
/// The header must be among this many lines that are neither empty nor comments.
const MOST_TITLE_LINES: usize = 20;
/// No longer line is a header, and no more text comes before one.
pub const MOST_BYTES: usize = 4 << 20;

/// What the start of some text turned out to be.
#[derive(Debug, PartialEq, Eq)]
pub enum Opening {
    /// A table, whose rows start after this many lines.
    Table(Header, usize),
    Json,
    /// More text is needed, or there is none at all.
    Unknown,
}

/// Searches `text`, which is whole lines, and is all there is if `is_all`.
pub fn find(
    text: &[u8],
    newline: u8,
    is_all: bool,
    format: Option<Format>,
    intake: &Intake,
) -> Outcome<Opening> {
    let search = Search {
        wanted: &intake.wanted,
        delimiters: DELIMITERS,
        newline,
        may_be_json: format != Some(Format::Csv),
        previous: intake.previous_header(),
    };
    // Any title has spaces, so they are tried last.
    search.search(text, is_all).or_else(|failure| {
        let spaced = Search { delimiters: b" ", ..search }.search(text, is_all);
        let fits = |header: &Header, skipped: usize| {
            let mut rows = lines(text, newline).skip(skipped).map(<[u8]>::trim_ascii);
            let row = rows.find(|row| !row.is_empty() && !row.starts_with(b"#"));
            row.is_some_and(|row| search.cells(row, b' ').len() == header.columns.len())
        };
        match spaced {
            Ok(Opening::Table(header, skipped)) if fits(&header, skipped) => {
                Ok(Opening::Table(header, skipped))
            }
            _ if format == Some(Format::Json) && !text.contains(&0) => Ok(Opening::Json),
            _ => Err(failure),
        }
    })
}

struct Search<'a> {
    wanted: &'a Wanted,
    delimiters: &'a [u8],
    newline: u8,
    /// Whether a JSON object may settle it instead.
    may_be_json: bool,
    previous: Option<&'a Header>,
}

impl Search<'_> {
    /// The header is a line that names a position. A title or a comment may do that by chance, so
    /// it is the last such line before the first row.
    fn search(&self, text: &[u8], is_all: bool) -> Outcome<Opening> {
        let (mut found, mut widest, mut titles) = (None, Vec::new(), 0);
        for (number, line) in lines(text, self.newline).enumerate() {
            let line = json::strip(line).strip_prefix(b"\x1a").map_or(line, |_| &[]);
            if line.iter().all(|byte| byte.is_ascii_whitespace() || DELIMITERS.contains(byte)) {
                continue;
            }
            let uncommented = line.trim_ascii_start().strip_prefix(b"#");
            if found.is_none() && self.may_be_json && line.trim_ascii_start().starts_with(b"{") {
                return Ok(Opening::Json);
            }
            let Some(line) = Some(uncommented.unwrap_or(line)).filter(|it| it.len() < MOST_BYTES)
            else {
                continue;
            };
            let readings: Vec<_> =
                self.delimiters.iter().map(|&it| (it, self.cells(line, it))).collect();
            if let Some(header) = self.named_header(&readings)? {
                // A comment that repeats the names is no header if a true one stands above it.
                if uncommented.is_none()
                    || found.as_ref().is_none_or(|(_, _, commented)| *commented)
                {
                    found = Some((header, number + 1, uncommented.is_some()));
                }
            } else if uncommented.is_none() {
                // Under a comment that names a position, a line of mere words is the true header.
                let has_digits = line.iter().any(u8::is_ascii_digit);
                if found.as_ref().is_some_and(|(_, _, commented)| has_digits || !commented) {
                    return Ok(table(found));
                }
                found = None;
                if let Some(header) = self.implied_header(&readings)? {
                    return Ok(Opening::Table(header, number));
                }
                for (_, cells) in readings {
                    widest = std::cmp::max_by_key(cells, widest, Vec::len);
                }
                titles += 1;
                if titles == MOST_TITLE_LINES {
                    return Err(self.failure(text, &widest));
                }
            }
        }
        match found {
            _ if !is_all && text.len() < MOST_BYTES => Ok(Opening::Unknown),
            None if titles > 0 || !is_all => Err(self.failure(text, &widest)),
            found => Ok(table(found)),
        }
    }

    fn cells(&self, line: &[u8], delimiter: u8) -> Vec<String> {
        let mut splitter = Splitter::new(Dialect { delimiter, newline: self.newline }, 0);
        splitter
            .split(if delimiter == b' ' { line.trim_ascii() } else { line })
            .iter()
            .map(|cell| String::from_utf8_lossy(cell).trim().into())
            .collect()
    }

    fn header(&self, delimiter: u8, names: Vec<String>) -> Outcome<Option<Header>> {
        let columns: Vec<_> = names.into_iter().map(Column::named).collect();
        let space = self.wanted.space_of(|field| column_of(&columns, field).is_some())?;
        let dialect = Some(Dialect { delimiter, newline: self.newline });
        Ok(space.map(|space| Header { columns, dialect, space }))
    }

    fn named_header(&self, readings: &[(u8, Vec<String>)]) -> Outcome<Option<Header>> {
        let mut best: Option<Header> = None;
        for (delimiter, cells) in readings.iter().filter(|_| !self.wanted.names.are_positional()) {
            if best.as_ref().is_none_or(|best| best.columns.len() < cells.len()) {
                best = self.header(*delimiter, cells.clone())?.or(best);
            }
        }
        Ok(best)
    }

    /// The header of a table that has none, if this line is one of its rows.
    fn implied_header(&self, readings: &[(u8, Vec<String>)]) -> Outcome<Option<Header>> {
        for (delimiter, cells) in readings {
            let header = if self.wanted.names.are_positional() {
                self.header(
                    *delimiter,
                    (1..=cells.len()).map(|column| column.to_string()).collect(),
                )?
            } else {
                let fits = |it: &&Header| {
                    it.dialect.is_some_and(|it| it.delimiter == *delimiter)
                        && it.columns.len() == cells.len()
                };
                // This sender may end its lines otherwise than the one that sent the header.
                let dialect = Some(Dialect { delimiter: *delimiter, newline: self.newline });
                self.previous.filter(fits).map(|it| Header { dialect, ..it.clone() })
            };
            let is_value = |header: &Header, name| {
                column_of(&header.columns, name).is_some_and(|column| {
                    let cell = cells[column].trim_start_matches(['-', '+', '.']);
                    cell.starts_with(|first: char| first.is_ascii_digit())
                        || number::is_blank(cell.as_bytes())
                })
            };
            let has_values = |header: &Header| {
                self.wanted
                    .shapes()
                    .any(|(_, names)| names.iter().all(|name| is_value(header, name)))
                    || self.wanted.figures().iter().any(|(name, _)| {
                        let cell = column_of(&header.columns, name).map(|column| &cells[column]);
                        cell.is_some_and(|cell| cell.contains(|it: char| it.is_ascii_digit()))
                    })
            };
            if let Some(header) = header.filter(has_values) {
                return Ok(Some(header));
            }
        }
        Ok(None)
    }

    fn failure(&self, text: &[u8], widest: &[String]) -> Failure {
        if text.contains(&0) {
            Failure::Run("it is neither text nor in a format that conjunct reads".into())
        } else {
            no_position(self.wanted, widest)
        }
    }
}

fn table(found: Option<(Header, usize, bool)>) -> Opening {
    found.map_or(Opening::Unknown, |(header, lines, _)| Opening::Table(header, lines))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::spaces::SpaceKind;

    #[test]
    fn rows_under_an_earlier_header_keep_their_own_line_end() {
        let header = |newline| Header {
            columns: ["x", "y"].map(Column::named).into(),
            dialect: Some(Dialect { delimiter: b',', newline }),
            space: SpaceKind::Plane,
        };
        let search = Search {
            wanted: &Wanted::default(),
            delimiters: DELIMITERS,
            newline: b'\n',
            may_be_json: false,
            previous: Some(&header(b'\r')),
        };
        assert_eq!(search.search(b"1,2\n", false).ok(), Some(Opening::Table(header(b'\n'), 0)));
    }
}
