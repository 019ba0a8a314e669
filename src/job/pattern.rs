//! The pattern file.

use std::path::Path;

use super::formula::{Likeness, Noted};
use super::options::PatternOptions;
use crate::constellation::Pattern;
use crate::failure::{Failure, Outcome, refuse};
use crate::io::chunk::{Chunk, Fate};
use crate::io::fields::{FieldNames, Wanted};
use crate::io::frame::{Event, Format, Intake};
use crate::io::reader::Reader;
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::io::table::Tables;
use crate::io::transport::open_file;
use crate::space::Plane;

/// Reading stops here, so that a catalogue given by mistake is refused quickly.
const FAR_TOO_MANY: usize = 10_000;

#[derive(Debug)]
pub struct PatternFile {
    pub space: SpaceKind,
    /// For each `--like`, the value of each point.
    pub values: Vec<Vec<f64>>,
    chunks: Vec<Chunk>,
}

impl PatternFile {
    /// For records that have depth, a pattern's `z` field counts without being named.
    pub fn read(
        options: &PatternOptions,
        has_depth: bool,
        is_after_join: bool,
    ) -> Outcome<Option<Self>> {
        let Some(path) = &options.pattern else { return Ok(None) };
        let mut noted = Noted::default();
        let like = |likeness: &Likeness| {
            // Its points are no pairs, so their fields have no side.
            let mut expression = likeness.expression.clone();
            for name in expression.names.iter_mut().filter(|_| is_after_join) {
                *name = name.split_once('.').map_or(&**name, |(_, field)| field).into();
            }
            noted.bind(&expression, false, "--like")
        };
        let formulas = options.like.iter().map(like).collect::<Outcome<Vec<_>>>()?;
        let mut wanted = Wanted {
            names: FieldNames::merged(&options.pattern_fields).over(options.pattern_preset),
            preset: options.pattern_preset,
            filters: options.pattern_where.clone(),
            noted: Some(noted.names),
            required: noted.required.concat(),
            flag_prefix: "--pattern-",
            ..Wanted::default()
        };
        let flat = Self::read_with(path, options.pattern_format, wanted.clone());
        let deep = (has_depth && wanted.names.get("z").is_none() && path.is_file()).then(|| {
            wanted.names.set("z", "z");
            Self::read_with(path, options.pattern_format, wanted)
        });
        let pattern = deep.filter(Result::is_ok).unwrap_or(flat);
        let mut pattern = pattern
            .map_err(|failure| failure.at(format_args!("the pattern {}", path.display())))?;
        let payloads =
            || pattern.chunks.iter().flat_map(Chunk::records::<Plane>).map(|record| record.payload);
        pattern.values = formulas
            .iter()
            .map(|formula| payloads().map(|it| formula.of_record(it)).collect())
            .collect();
        Ok(Some(pattern))
    }

    fn read_with(path: &Path, format: Option<Format>, wanted: Wanted) -> Outcome<Self> {
        wanted.check()?;
        let mut pattern = Self { space: SpaceKind::Plane, values: Vec::new(), chunks: Vec::new() };
        let mut take = |event| {
            match event {
                Event::Schema(schema) => pattern.space = schema.space,
                Event::Block(block, _) => pattern.chunks.push(block.decode()),
                Event::Reached(..) | Event::Notice(_) => {}
            }
            if pattern.len() > FAR_TOO_MANY {
                refuse!("a pattern has 2 to 256 points, and this has thousands");
            }
            Ok(())
        };
        let intake = Intake::new(wanted, Tables::default(), None, &mut take);
        Reader { intake, format, room_for_all: None }
            .read(open_file(path)?)?
            .map_or(Ok(()), Err)?;
        if let Some(complaint) = pattern.chunks.iter().find_map(|chunk| chunk.complaints.first()) {
            let (unit, number) = complaint.original.place.parts().unwrap_or_default();
            refuse!("{unit} {number}: {}", complaint.flaw.cause);
        }
        if let Some(at) =
            pattern.chunks.iter().flat_map(|it| &it.rows).position(|row| row.fate == Fate::Skipped)
        {
            refuse!("point {} has no position", at + 1);
        }
        Ok(pattern)
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.tally.count(None, Fate::Accepted) as usize).sum()
    }

    /// Of its points and their values.
    pub fn checksum(&self) -> u32 {
        fn corners<S: Named>(chunks: &[Chunk]) -> Vec<f64> {
            chunks.iter().flat_map(Chunk::records::<S>).flat_map(|it| it.shape.min()).collect()
        }
        let numbers = [in_space!(self.space, corners(&self.chunks)), self.values.concat()].concat();
        crc32fast::hash(&numbers.into_iter().flat_map(f64::to_le_bytes).collect::<Vec<_>>())
    }

    /// The pattern, given that `S` is its space.
    pub fn points<S: Named>(&self) -> Outcome<Pattern<S>> {
        let points: Vec<_> =
            self.chunks.iter().flat_map(Chunk::records).map(|record| record.shape).collect();
        Pattern::new(&points).map_err(|error| Failure::Usage(format!("--pattern: {error}")))
    }
}
