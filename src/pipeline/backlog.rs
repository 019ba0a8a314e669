//! The rows of whole files by time; among equals, left first, then as written.

use std::rc::Rc;

use super::engine::Arrival;
use super::runs::{Merge, Runs};
use crate::failure::{Failure, Outcome};
use crate::io::chunk::Chunk;
use crate::io::spaces::SpaceKind;
use crate::record::{Side, Time};

/// Smaller runs would take more memory to merge than they save.
const SMALLEST_RUN: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Turn {
    time: Time,
    side: Side,
    chunk: u32,
    row: u32,
}

/// Some chunks, and the order of their rows.
#[derive(Default)]
pub struct Page {
    chunks: Vec<Chunk>,
    turns: Vec<Turn>,
    pub bytes: usize,
}

impl Page {
    fn add(&mut self, input: usize, chunk: Chunk) {
        let number = self.chunks.len() as u32;
        self.turns.extend(Arrival::all_in(input, &chunk).filter_map(|arrival| {
            Some(Turn {
                time: arrival.time()?,
                side: arrival.side,
                chunk: number,
                row: arrival.row,
            })
        }));
        // Sorting takes room too.
        self.bytes += chunk.bytes() + 2 * size_of::<Turn>() * chunk.rows.len();
        self.chunks.push(chunk);
    }

    fn sorted(mut self) -> Self {
        self.turns.sort_by_key(|turn| (turn.time, turn.side));
        self
    }

    #[inline]
    fn arrival(&self, &Turn { side, chunk, row, .. }: &Turn) -> Arrival<'_> {
        Arrival { side, chunk: &self.chunks[chunk as usize], row }
    }
}

/// Takes chunks, and puts on disk what is beyond its room.
pub struct Sorter {
    room: usize,
    page: Page,
    runs: Option<Runs>,
}

impl Sorter {
    pub fn new(room: usize) -> Self {
        Self { room: room.max(SMALLEST_RUN), page: Page::default(), runs: None }
    }

    pub fn add(&mut self, input: usize, chunk: Chunk, space: SpaceKind) -> Outcome {
        self.page.add(input, chunk);
        if self.page.bytes > self.room {
            self.spill(space).map_err(Failure::in_temporary_file)
        } else {
            Ok(())
        }
    }

    pub fn finish(mut self, space: SpaceKind) -> Outcome<Backlog> {
        if self.runs.is_some() {
            self.spill(space).map_err(Failure::in_temporary_file)?;
        }
        let merge = self.runs.map(|runs| runs.merge(space)).transpose();
        let merge = merge.map_err(Failure::in_temporary_file)?;
        let mut backlog = Backlog { page: Rc::new(self.page.sorted()), taken: 0, merge };
        backlog.turn_page().map(|()| backlog)
    }

    fn spill(&mut self, space: SpaceKind) -> std::io::Result<()> {
        let page = std::mem::take(&mut self.page).sorted();
        let runs = match &mut self.runs {
            Some(runs) => runs,
            none => none.insert(Runs::new()?),
        };
        runs.add(space, page.turns.iter().map(|turn| page.arrival(turn)))
    }
}

/// One page has all the rows, unless they come back from disk.
#[derive(Default)]
pub struct Backlog {
    pub page: Rc<Page>,
    taken: usize,
    merge: Option<Merge>,
}

impl Backlog {
    /// The time of the next row, unless there is none.
    pub fn next_time(&self) -> Option<Time> {
        self.page.turns.get(self.taken).map(|turn| turn.time)
    }

    /// Takes rows from its present page, which is lent back to it, for as long as they are due.
    pub fn take<'p>(
        &mut self,
        page: &'p Page,
        most: usize,
        is_due: impl Fn(Time) -> bool,
    ) -> impl ExactSizeIterator<Item = Arrival<'p>> {
        let rest = &page.turns[self.taken..];
        let due = rest.iter().take(most).take_while(|turn| is_due(turn.time)).count();
        self.taken += due;
        rest[..due].iter().map(|turn| page.arrival(turn))
    }

    /// Whether further rows have to wait for [`turn_page`](Self::turn_page).
    pub fn is_at_page_end(&self) -> bool {
        self.merge.is_some() && self.next_time().is_none()
    }

    pub fn turn_page(&mut self) -> Outcome {
        if let (None, Some(merge)) = (self.next_time(), &mut self.merge) {
            let mut page = Page::default();
            match merge.next_chunk().map_err(Failure::in_temporary_file)? {
                Some(chunk) => page.add(0, chunk),
                None => self.merge = None,
            }
            (self.page, self.taken) = (Rc::new(page), 0);
        }
        Ok(())
    }
}
