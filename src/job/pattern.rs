//! The pattern file.

use std::path::Path;

use super::input_format;
use super::options::PatternOptions;
use crate::constellation::Pattern;
use crate::failure::{Failure, Outcome, refuse};
use crate::io::chunk::{Chunk, Fate};
use crate::io::fields::{FieldNames, Wanted};
use crate::io::format::Format;
use crate::io::format::table::Tables;
use crate::io::kept::Keep;
use crate::io::reader::Reader;
use crate::io::spaces::{Named, SpaceKind};
use crate::io::transport::open_file;

/// Reading stops here, so that a catalogue given by mistake is refused quickly.
const FAR_TOO_MANY: usize = 10_000;

#[derive(Debug)]
pub struct PatternFile {
    pub space: SpaceKind,
    chunks: Vec<Chunk>,
}

impl PatternFile {
    /// For records that have depth, a pattern's `z` field counts without being named.
    pub fn read(options: &PatternOptions, has_depth: bool) -> Outcome<Option<Self>> {
        let Some(path) = &options.pattern else { return Ok(None) };
        let format = options.pattern_format.or_else(|| input_format(path));
        let mut names = FieldNames::merged(&options.pattern_fields);
        let flat = Self::read_with(path, format, names.clone());
        let deep = (has_depth && names.get("z").is_none() && path.is_file()).then(|| {
            names.set("z", "z");
            Self::read_with(path, format, names)
        });
        let pattern = deep.filter(Result::is_ok).unwrap_or(flat);
        pattern
            .map(Some)
            .map_err(|failure| failure.at(format_args!("the pattern {}", path.display())))
    }

    fn read_with(path: &Path, format: Option<Format>, names: FieldNames) -> Outcome<Self> {
        let wanted = Wanted {
            names,
            space: None,
            keep: Keep::Nothing,
            needs_time: false,
            time_format: None,
            side: None,
            flag_prefix: "--pattern-",
        };
        wanted.check()?;
        let mut reader = Reader::new(wanted, format, Tables::default());
        let mut pattern = Self { space: SpaceKind::Plane, chunks: Vec::new() };
        for packet in open_file(path)? {
            let (sender, packet) = packet?;
            let Some(chunk) = reader.read(sender, packet)?.map(|block| block.decode()) else {
                continue;
            };
            if let Some((line, flaw)) = chunk.complaints.first() {
                refuse!("line {line}: {}", flaw.cause);
            }
            if let Some(at) = chunk.rows.iter().position(|row| row.fate != Fate::Accepted) {
                let number = pattern.len() + at + 1;
                return Err(reader
                    .lacks_position()
                    .unwrap_or(Failure::Usage(format!("point {number} has no position"))));
            }
            pattern.chunks.push(chunk);
            if pattern.len() > FAR_TOO_MANY {
                refuse!("a pattern has 2 to 256 points, and this has thousands");
            }
        }
        pattern.space = reader.schema().map_or(pattern.space, |schema| schema.space);
        Ok(pattern)
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.rows.len()).sum()
    }

    /// The pattern, which is empty unless `S` is its space.
    pub fn points<S: Named>(&self) -> Outcome<Pattern<S>> {
        let points: Vec<_> =
            self.chunks.iter().flat_map(|chunk| S::column(&chunk.shapes)).copied().collect();
        Pattern::new(&points).map_err(|error| Failure::Usage(format!("--pattern: {error}")))
    }
}
