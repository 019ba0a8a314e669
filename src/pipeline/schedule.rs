//! The order in which the inputs' records reach the operators.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::Driver;
use super::engine::Arrival;
use super::whole::Loaded;
use crate::failure::{Failure, Outcome};
use crate::io::chunk::{Chunk, Row};
use crate::record::{Nanos, Side, Time};

/// How long a silent run waits before it looks at the clock again.
const HEARTBEAT: Duration = Duration::from_millis(50);

pub fn run(driver: &mut Driver) -> Outcome {
    let job = driver.job();
    let (live, files): (Vec<usize>, Vec<usize>) =
        (0..job.inputs.len()).partition(|&at| job.inputs[at].is_live);
    if job.can_join_by_tile() {
        return by_tile(driver);
    }
    let Some(span) = job.span().filter(|_| !files.is_empty()) else {
        // Beside a live input, a file goes first, as everything in it has already arrived.
        in_turns(driver, &files, Default::default())?;
        return as_they_come(driver, &live, &mut Backlog::default());
    };
    let mut chunks = Vec::new();
    for &input in &files {
        while let Some(chunk) = driver.next_chunk(input)? {
            chunks.push((input, chunk));
        }
    }
    let mut backlog = Backlog::new(&chunks, span);
    as_they_come(driver, &live, &mut backlog)?;
    while backlog.rows.len() > 0 {
        driver.push(&backlog.rows.by_ref().take(4096).map(|(_, row)| row).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// The rows of whole files by time; among equals, left first, then as written.
#[derive(Default)]
struct Backlog<'a> {
    rows: std::vec::IntoIter<(Time, Arrival<'a>)>,
    span: Nanos,
}

impl<'a> Backlog<'a> {
    fn new(chunks: &'a [(usize, Chunk)], span: Duration) -> Self {
        let mut rows = Vec::with_capacity(chunks.iter().map(|(_, chunk)| chunk.rows.len()).sum());
        for (input, chunk) in chunks {
            rows.extend(
                chunk.rows.iter().filter_map(|row| Some((row.time?, arrival(*input, chunk, row)))),
            );
        }
        rows.sort_by_key(|(time, arrival)| (*time, arrival.side));
        Self { rows: rows.into_iter(), span: span.into() }
    }

    /// Takes out the rows that are early enough to meet a live record, which must not wait for
    /// them. The rest stay out of the window until the live input has caught up.
    fn due_before(&mut self, live: &Row) -> impl Iterator<Item = Arrival<'a>> {
        let is_due = |(time, _): &&(Time, _)| Some(time.minus(self.span)) <= live.time;
        let due = self.rows.as_slice().iter().take_while(is_due).count();
        self.rows.by_ref().take(due).map(|(_, row)| row)
    }
}

#[inline]
fn arrival<'a>(input: usize, chunk: &'a Chunk, row: &'a Row) -> Arrival<'a> {
    Arrival { side: row.side.unwrap_or(Side::BOTH[input]), chunk, row }
}

/// Reads two files whole and joins them by tile. If that does not suit them, they take turns,
/// which gives the same pairs in the same order.
fn by_tile(driver: &mut Driver) -> Outcome {
    let mut files = [0, 1].map(|input| Loaded::new(driver.job().inputs[input].source.bytes()));
    let threads = driver.job().threads();
    let suit_tiles = |[left, right]: &[Loaded; 2]| {
        left.suits_tiles(right, threads) && right.suits_tiles(left, threads)
    };
    while suit_tiles(&files)
        && let Some(input) =
            (0..2).filter(|&at| !files[at].is_whole).min_by_key(|&at| files[at].rows)
    {
        match driver.next_chunk(input)? {
            Some(chunk) => files[input].add(chunk),
            None => files[input].is_whole = true,
        }
        driver.refuse_bare_points()?;
    }
    let files = Arc::new(files);
    if driver.is_done() || suit_tiles(&files) && driver.join_by_tile(&files)? {
        return Ok(());
    }
    let files = Arc::into_inner(files).ok_or_else(Failure::lost_thread)?;
    in_turns(driver, &[0, 1], files.map(|file| file.chunks.into_iter()))
}

/// One row from each file in turn, whatever becomes of the row.
fn in_turns(
    driver: &mut Driver,
    files: &[usize],
    mut read_ahead: [std::vec::IntoIter<Chunk>; 2],
) -> Outcome {
    // Each open file's current chunk, and how many of its rows have had their turn.
    let mut cursors: Vec<(usize, Option<Chunk>, usize)> =
        files.iter().map(|&input| (input, None, 0)).collect();
    while !cursors.is_empty() && !driver.is_done() {
        for (input, chunk, taken) in &mut cursors {
            while chunk.as_ref().is_none_or(|chunk| *taken == chunk.rows.len()) {
                let next = read_ahead[*input].next();
                (*chunk, *taken) =
                    (if next.is_some() { next } else { driver.next_chunk(*input)? }, 0);
                if chunk.is_none() {
                    driver.end(*input);
                    break;
                }
            }
        }
        cursors.retain(|(_, chunk, _)| chunk.is_some());
        let open: Vec<_> = cursors
            .iter()
            .filter_map(|(input, chunk, taken)| {
                chunk.as_ref().map(|it| (*input, it, &it.rows[*taken..]))
            })
            .collect();
        let rounds = open.iter().map(|(_, _, rows)| rows.len()).min().unwrap_or(0);
        let mut arrivals = Vec::with_capacity(rounds * open.len());
        for round in 0..rounds {
            arrivals.extend(
                open.iter().map(|&(input, chunk, rows)| arrival(input, chunk, &rows[round])),
            );
        }
        driver.push(&arrivals)?;
        cursors.iter_mut().for_each(|(_, _, taken)| *taken += rounds);
    }
    Ok(())
}

fn as_they_come(driver: &mut Driver, live: &[usize], backlog: &mut Backlog) -> Outcome {
    let mut open = live.to_vec();
    let mut last_heard = [Instant::now(); 2];
    while !open.is_empty() && !driver.is_done() {
        let mut now = None;
        if let Some(input) = driver.wait_for_any(&open, HEARTBEAT) {
            if let Some(chunk) = driver.receive(input)? {
                // In a feed of both sides, a row that names neither says nothing about them.
                let is_split = driver.job().inputs[input].wanted.side.is_some();
                let rows = chunk.rows.iter().filter(|row| row.side.is_some() || !is_split);
                let mut arrivals = Vec::with_capacity(chunk.rows.len());
                for live in rows.map(|row| arrival(input, &chunk, row)) {
                    last_heard[live.side as usize] = chunk.read_at;
                    arrivals.extend(backlog.due_before(live.row).map(|it| it as Arrival));
                    arrivals.push(live);
                }
                driver.push(&arrivals)?;
                now = Some(chunk.read_at);
            } else if driver.has_ended(input) {
                driver.end(input);
                open.retain(|&other| other != input);
            }
        }
        let inputs = &driver.job().inputs;
        if let Some(file) = inputs.iter().position(|input| !input.is_live) {
            match backlog.rows.as_slice().first() {
                Some(&(next, _)) => driver.advance(Side::BOTH[file], next),
                None => driver.end(file),
            }
        }
        if let Some(patience) = driver.job().idle() {
            // Time spent waiting for a slow reader is not the inputs' silence.
            let now = now.unwrap_or_else(Instant::now);
            for (side, input) in Side::BOTH.into_iter().zip(inputs.iter().cycle()) {
                if input.is_live
                    && now.saturating_duration_since(last_heard[side as usize]) >= patience
                {
                    driver.idle(side);
                }
            }
        }
        driver.show_progress();
    }
    Ok(())
}
