//! Sorted runs of rows in a temporary file, and their merge.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;

use super::engine::Arrival;
use crate::io::chunk::{Chunk, Fate, Row};
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::record::{Side, Time};
use crate::sighting::Details;
use crate::snapshot::{Bytes, Loader, Saver};
use crate::space::Shape;

const CHUNK_ROWS: usize = 4096;
const CHUNK_BYTES: usize = 256 << 10;

/// What a row is sorted by. A run has one before each row, and `None` at its end.
type Key = Option<(Time, Side)>;

pub struct Runs {
    file: File,
    starts: Vec<u64>,
}

impl Runs {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, starts: Vec::new() })
    }

    pub fn add<'a>(
        &mut self,
        space: SpaceKind,
        mut rows: impl Iterator<Item = Arrival<'a>>,
    ) -> io::Result<()> {
        fn put<S: Named>(arrival: Arrival, out: &mut Saver) -> io::Result<()> {
            let (chunk, row) = (arrival.chunk, arrival.row as usize);
            let (fate, record) = (chunk.rows[row].fate, chunk.record::<S>(row));
            let shape = (fate == Fate::Accepted).then_some(record.shape);
            let details = chunk.details.get(row).and_then(Option::as_ref);
            out.put(&Some((record.time, arrival.side)))?;
            out.put(&(fate, shape, details, Bytes(record.payload)))
        }
        self.starts.push(self.file.stream_position()?);
        Saver::write(&mut self.file, |out| {
            rows.try_for_each(|arrival| in_space!(space, put(arrival, out)))?;
            out.put(&Key::None)
        })
    }

    pub fn merge(self, space: SpaceKind) -> io::Result<Merge> {
        let file = Rc::new(self.file);
        let open = |at| Loader::open(Section { file: Rc::clone(&file), at });
        let runs = self.starts.into_iter().map(open).collect::<io::Result<Vec<_>>>()?;
        let mut merge = Merge { space, runs, heads: BinaryHeap::new() };
        (0..merge.runs.len()).try_for_each(|run| merge.look_ahead(run)).map(|()| merge)
    }
}

/// A reader with its own place in a shared file.
struct Section {
    file: Rc<File>,
    at: u64,
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.file).seek(SeekFrom::Start(self.at))?;
        (&*self.file).read(buffer).inspect(|&len| self.at += len as u64)
    }
}

pub struct Merge {
    space: SpaceKind,
    runs: Vec<Loader<Section>>,
    /// The key of each run's next row. Among equals, the earlier run goes first.
    heads: BinaryHeap<Reverse<(Time, Side, usize)>>,
}

impl Merge {
    pub fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        (!self.heads.is_empty()).then(|| in_space!(self.space, fill(self))).transpose()
    }

    fn look_ahead(&mut self, run: usize) -> io::Result<()> {
        let key: Key = self.runs[run].take()?;
        self.heads.extend(key.map(|(time, side)| Reverse((time, side, run))));
        Ok(())
    }
}

fn fill<S: Named>(merge: &mut Merge) -> io::Result<Chunk> {
    let (mut chunk, mut shapes) = (Chunk::empty(), Vec::with_capacity(CHUNK_ROWS));
    while chunk.rows.len() < CHUNK_ROWS
        && chunk.payloads.len() < CHUNK_BYTES
        && let Some(Reverse((time, side, run))) = merge.heads.pop()
    {
        let (fate, shape, details, payload): (_, Option<Shape<S>>, Option<Details>, &[u8]) =
            merge.runs[run].take()?;
        if details.is_some() {
            chunk.details.resize(chunk.rows.len(), None);
            chunk.details.push(details);
        }
        shapes.push(shape.unwrap_or_else(Shape::placeholder));
        chunk.times.push(time);
        chunk.payloads.extend_from_slice(payload);
        let payload_end = chunk.payloads.len() as u32;
        chunk.rows.push(Row { fate, side: Some(side), has_time: true, payload_end });
        merge.look_ahead(run)?;
    }
    Ok(Chunk { shapes: S::wrap(shapes), ..chunk })
}
