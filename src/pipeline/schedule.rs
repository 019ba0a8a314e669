//! The order in which the inputs' records reach the operators.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backlog::{Backlog, Sorter};
use super::driver::Driver;
use super::engine::{Arrival, News};
use super::whole::Loaded;
use crate::failure::{Failure, Outcome};
use crate::io::chunk::Chunk;
use crate::record::{Nanos, Side, Time};

/// How long a silent run waits before it looks at the clock again.
const HEARTBEAT: Duration = Duration::from_millis(50);
const SORTED_ROWS_AT_ONCE: usize = 4096;
/// Whole files may take this part of the memory, as the operators need the rest.
const SHARE_FOR_FILES: usize = 3;

pub fn run(driver: &mut Driver) -> Outcome {
    if driver.job().output.limit == 0 && driver.job().output.encoding.is_flat() {
        return learn_columns(driver);
    }
    in_order(driver)?;
    if driver.is_done() { Ok(()) } else { driver.refuse_bare_points() }
}

/// No result is wanted, but the header is.
fn learn_columns(driver: &mut Driver) -> Outcome {
    for input in 0..driver.job().inputs.len() {
        while driver.awaits_schema(input) {
            if driver.wait_for_any(&[input], HEARTBEAT).is_some() {
                driver.receive(input)?;
            }
        }
    }
    Ok(())
}

fn in_order(driver: &mut Driver) -> Outcome {
    let job = driver.job();
    let table = job.table().map(|side| side as usize);
    let (live, files): (Vec<usize>, Vec<usize>) = (0..job.inputs.len())
        .filter(|&at| Some(at) != table)
        .partition(|&at| job.inputs[at].is_live);
    match table {
        None if job.can_join_by_tile() && driver.rows_to_replay() == 0 => return by_tile(driver),
        None => {}
        Some(table) if job.inputs[table].is_live => {
            as_they_come(driver, &[table], None, &mut Backlog::default())?
        }
        Some(table) => in_turns(driver, &[table], Default::default())?,
    }
    if job.time_order().is_some() && !files.is_empty() {
        return in_time_order(driver, &files, &live, Default::default());
    }
    // Beside a live input, a file goes first, as everything in it has already arrived.
    in_turns(driver, &files, Default::default())?;
    as_they_come(driver, &live, None, &mut Backlog::default())
}

/// Whole files, beside any live inputs.
fn in_time_order(
    driver: &mut Driver,
    files: &[usize],
    live: &[usize],
    mut read_ahead: [std::vec::IntoIter<Chunk>; 2],
) -> Outcome {
    let mut sorter = Sorter::new(driver.memory.limit / SHARE_FOR_FILES);
    // They are read in the same order as for tiles, as that is the order of `--rejects`.
    let (mut open, mut rows) = (files.to_vec(), [0; 2]);
    while let Some(&input) = open.iter().min_by_key(|&&input| rows[input]) {
        match next_chunk(driver, input, &mut read_ahead)? {
            Some(chunk) => {
                rows[input] += chunk.rows.len();
                sorter.add(input, chunk, driver.space())?;
            }
            None => open.retain(|&it| it != input),
        }
    }
    if driver.is_done() {
        return Ok(());
    }
    let mut backlog = sorter.finish(driver.space())?;
    driver.memory.sorted = backlog.page.bytes.min(driver.memory.limit / SHARE_FOR_FILES);
    push_sorted(driver, &mut backlog, Time::MAX, Driver::rows_to_replay)?;
    as_they_come(driver, live, files.first().copied(), &mut backlog)?;
    push_sorted(driver, &mut backlog, Time::MAX, |_| usize::MAX)
}

/// Pushes rows up to the time `until`, for as long as some are `wanted`.
fn push_sorted<'a>(
    driver: &mut Driver<'a>,
    backlog: &mut Backlog,
    until: Time,
    wanted: fn(&Driver<'a>) -> usize,
) -> Outcome {
    let is_due = |time| time <= until;
    while wanted(driver) > 0 && backlog.next_time().is_some_and(is_due) && !driver.is_done() {
        let (page, most) = (Rc::clone(&backlog.page), wanted(driver).min(SORTED_ROWS_AT_ONCE));
        driver.push_rows(&backlog.take(&page, most, is_due).collect::<Vec<_>>())?;
        backlog.turn_page()?;
    }
    Ok(())
}

fn next_chunk(
    driver: &mut Driver,
    input: usize,
    read_ahead: &mut [std::vec::IntoIter<Chunk>; 2],
) -> Outcome<Option<Chunk>> {
    read_ahead[input].next().map_or_else(|| driver.next_chunk(input), |chunk| Ok(Some(chunk)))
}

/// Reads two files whole and joins them by tile. If that does not suit them, they are streamed,
/// which gives the same pairs in the same order.
fn by_tile(driver: &mut Driver) -> Outcome {
    let mut files = [0, 1].map(|input| Loaded::new(driver.job().inputs[input].source.bytes()));
    let (threads, room) = (driver.job().threads(), driver.memory.limit / SHARE_FOR_FILES);
    let suit_tiles = |[left, right]: &[Loaded; 2]| {
        left.suits_tiles(right, threads)
            && right.suits_tiles(left, threads)
            && left.memory + right.memory <= room
    };
    while suit_tiles(&files)
        && let Some(input) =
            (0..2).filter(|&at| !files[at].is_whole).min_by_key(|&at| files[at].rows)
    {
        match driver.next_chunk(input)? {
            Some(chunk) => files[input].add(chunk),
            None => files[input].is_whole = true,
        }
        driver.refuse_bare_points_early()?;
    }
    let files = Arc::new(files);
    if driver.is_done() || suit_tiles(&files) && driver.join_by_tile(&files)? {
        return Ok(());
    }
    let files = Arc::into_inner(files).ok_or_else(Failure::lost_thread)?;
    let chunks = files.map(|file| file.chunks.into_iter());
    match driver.job().time_order() {
        Some(_) => in_time_order(driver, &[0, 1], &[], chunks),
        None => in_turns(driver, &[0, 1], chunks),
    }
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
                (*chunk, *taken) = (next_chunk(driver, *input, &mut read_ahead)?, 0);
                if driver.is_done() {
                    return Ok(());
                }
                if chunk.is_none() {
                    driver.end(*input);
                    break;
                }
            }
        }
        cursors.retain(|(_, chunk, _)| chunk.is_some());
        let open: Vec<_> = cursors
            .iter()
            .filter_map(|(input, chunk, taken)| chunk.as_ref().map(|it| (*input, it, *taken)))
            .collect();
        let rounds =
            open.iter().map(|(_, chunk, taken)| chunk.rows.len() - taken).min().unwrap_or(0);
        let mut arrivals = Vec::with_capacity(rounds * open.len());
        for round in 0..rounds {
            arrivals.extend(
                open.iter().map(|&(input, chunk, taken)| Arrival::new(input, chunk, taken + round)),
            );
        }
        driver.push_rows(&arrivals)?;
        cursors.iter_mut().for_each(|(_, _, taken)| *taken += rounds);
    }
    Ok(())
}

/// Live inputs, beside the sorted rows of any `file`.
fn as_they_come(
    driver: &mut Driver,
    live: &[usize],
    file: Option<usize>,
    backlog: &mut Backlog,
) -> Outcome {
    let (mut last_heard, mut chunks) = ([Instant::now(); 2], VecDeque::new());
    while live.iter().any(|&input| !driver.has_ended(input))
        && (!driver.is_done() || driver.unsettled_input().is_some())
    {
        let mut now = None;
        if let Some(input) = driver.wait_for_any(live, HEARTBEAT) {
            chunks.extend(driver.receive(input)?);
            while let Some(chunk) = chunks.pop_front() {
                push_live(driver, input, &chunk, &mut chunks, backlog, &mut last_heard)?;
                now = Some(chunk.read_at);
            }
            if driver.has_ended(input) && !driver.was_interrupted(input) {
                driver.end(input);
            }
        }
        for &input in live {
            if let Some(now) = driver.keep_time(input) {
                push_sorted(driver, backlog, now, |_| usize::MAX)?;
            }
        }
        let inputs = &driver.job().inputs;
        match (file, backlog.next_time()) {
            // So a gap in the file holds nothing up.
            (Some(file), Some(next)) => driver.tell(Side::BOTH[file], News::Advance(next)),
            (Some(file), None) => driver.end(file),
            (None, _) => {}
        }
        if let Some(patience) = driver.job().idle() {
            // Time spent waiting for a slow reader is not the inputs' silence.
            let now = now.unwrap_or_else(Instant::now);
            for (side, input) in Side::BOTH.into_iter().zip(inputs.iter().cycle()) {
                if input.is_live
                    && !input.wanted.is_reference
                    && now.saturating_duration_since(last_heard[side as usize]) >= patience
                {
                    driver.idle(side);
                }
            }
        }
        driver.rest()?;
    }
    Ok(())
}

/// Before each live record go the file's rows that are early enough to meet it, as it must not wait
/// for them. The rest stay out of the window until the live input has caught up. Any chunks that
/// have to be read ahead go in `later`.
fn push_live(
    driver: &mut Driver,
    input: usize,
    chunk: &Chunk,
    later: &mut VecDeque<Chunk>,
    backlog: &mut Backlog,
    last_heard: &mut [Instant; 2],
) -> Outcome {
    // In a feed of both sides, a row that names neither says nothing about them.
    let is_split = driver.job().inputs[input].wanted.side.is_some();
    let has_side = |it: &Arrival| !is_split || chunk.rows[it.row as usize].side.is_some();
    let mut live = Arrival::all_in(input, chunk).filter(has_side).peekable();
    let span = Nanos::or_forever(driver.job().time_order());
    driver.hold_back(input);
    while live.peek().is_some() {
        let (page, mut rows) = (Rc::clone(&backlog.page), 0);
        let mut arrivals = Vec::with_capacity(chunk.rows.len());
        while let Some(&next) = live.peek() {
            let is_due = |time: Time| Some(time.minus(span)) <= next.time();
            let due = backlog.take(&page, SORTED_ROWS_AT_ONCE - rows, is_due);
            rows += due.len();
            arrivals.extend(due);
            if backlog.is_at_page_end() || rows == SORTED_ROWS_AT_ONCE {
                break;
            }
            last_heard[next.side as usize] = chunk.read_at;
            arrivals.extend(live.next());
        }
        driver.push(&arrivals, rows)?;
        backlog.turn_page()?;
        if live.peek().is_some() {
            make_way(driver, input, chunk, live.clone(), later)?;
        }
    }
    driver.close_chunk(input, chunk)
}

/// Lets a long stretch of a file expire as it is pushed, if it is too old for the `rest` of a live
/// `chunk`. A clock takes two times from each partition, so at the memory limit the file waits for them.
fn make_way<'a>(
    driver: &mut Driver,
    input: usize,
    chunk: &Chunk,
    rest: impl Iterator<Item = Arrival<'a>> + Clone,
    later: &mut VecDeque<Chunk>,
) -> Outcome {
    loop {
        let beyond = later.iter().flat_map(|chunk| Arrival::all_in(input, chunk));
        let unpushed: Vec<_> = [chunk].into_iter().chain(&*later).collect();
        let times =
            rest.clone().filter_map(|it| it.tick()).chain(beyond.filter_map(|it| it.tick()));
        let is_known = driver.foresee(input, &unpushed, times);
        driver.breathe(later.iter().map(Chunk::bytes).sum(), (!is_known).then_some(1 - input))?;
        if driver.memory.waiting().is_none() {
            return Ok(());
        }
        if driver.wait_for_any(&[input], HEARTBEAT).is_some() {
            later.extend(driver.receive(input)?);
        }
    }
}
