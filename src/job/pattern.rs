//! The pattern file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tempfile::NamedTempFile;

use super::formula::{Likeness, Noted};
use super::{Job, decoded};
use crate::constellation::Pattern;
use crate::failure::{Failure, Outcome, refuse};
use crate::io::chunk::{Chunk, Fate};
use crate::io::fields::{FieldNames, Wanted};
use crate::io::frame::{Format, Intake};
use crate::io::reader::Reader;
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::io::transport::{Source, open_file};
use crate::space::Plane;

/// Reading stops here, so that a catalogue given by mistake is refused quickly.
const FAR_TOO_MANY: usize = 10_000;
const FAR_TOO_LONG: u64 = 64 << 20;

#[derive(Debug)]
pub struct PatternFile {
    pub space: SpaceKind,
    /// For each `--like`, the value of each point.
    pub values: Vec<Vec<f64>>,
    chunks: Vec<Chunk>,
}

impl PatternFile {
    /// For records that have depth, a pattern's `z` field counts without being named.
    pub fn read(job: &Job) -> Outcome<Option<Self>> {
        let options = &job.shared.pattern;
        let Some(path) = &options.pattern else { return Ok(None) };
        let mut noted = Noted::default();
        let like = |likeness: &Likeness| {
            // Its points are no pairs, so their fields have no side.
            let mut expression = likeness.expression.clone();
            for name in expression.names.iter_mut().filter(|_| job.is_join) {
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
        let copy = copy_of_pipe(path).map_err(Failure::in_file(path))?;
        let file = copy.as_ref().map_or(&**path, NamedTempFile::path);
        let space = options.pattern_unit.map(|_| SpaceKind::Plane).or(job.shared.input.space);
        let read = |wanted| Self::read_in(space, file, options.pattern_format, wanted);
        let flat = read(wanted.clone());
        let deep = (job.has_depth() && wanted.names.get("z").is_none()).then(|| {
            wanted.names.set("z", "z");
            read(wanted)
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

    /// In `space` if it has the fields for that. Otherwise it may be a drawing in `x` and `y`.
    fn read_in(
        space: Option<SpaceKind>,
        path: &Path,
        format: Option<Format>,
        wanted: Wanted,
    ) -> Outcome<Self> {
        let settled = Some(Wanted { space, ..wanted.clone() });
        let settled = settled.filter(|it| space.is_some() && it.check().is_ok());
        match settled.map(|wanted| Self::read_with(path, format, wanted)) {
            None | Some(Err(Failure::NoPosition { .. })) => Self::read_with(path, format, wanted),
            Some(read) => read,
        }
    }

    fn read_with(path: &Path, format: Option<Format>, wanted: Wanted) -> Outcome<Self> {
        wanted.check()?;
        let read = |intake: Intake| {
            let reader = Reader { intake, format, room_for_all: None };
            reader.read(open_file(path)?)?.map_or(Ok(()), Err)
        };
        let check = |chunks: &[Chunk]| match points_in(chunks) {
            ..=FAR_TOO_MANY => Ok(()),
            _ => refuse!("a pattern has 2 to 256 points, and this has thousands"),
        };
        let (schema, chunks) = decoded(wanted, read, check)?;
        let space = schema.map_or(SpaceKind::Plane, |it| it.space);
        let pattern = Self { space, values: Vec::new(), chunks };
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
        points_in(&self.chunks)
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

fn points_in(chunks: &[Chunk]) -> usize {
    chunks.iter().map(|chunk| chunk.tally.count(None, Fate::Accepted) as usize).sum()
}

/// A pattern may have to be read in more than one way, and a pipe can be read only once.
fn copy_of_pipe(path: &Path) -> io::Result<Option<NamedTempFile>> {
    if !Source::Path(path.into()).is_live() {
        return Ok(None);
    }
    let mut copy = NamedTempFile::with_suffix(path.file_name().unwrap_or_default())?;
    io::copy(&mut File::open(path)?.take(FAR_TOO_LONG), &mut copy).map(|_| Some(copy))
}
