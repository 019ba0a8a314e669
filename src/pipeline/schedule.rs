//! The order in which the inputs' records reach the operators.

use std::time::{Duration, Instant};

use super::driver::Driver;
use super::engine::Arrival;
use crate::failure::Outcome;
use crate::io::chunk::{Chunk, Row};
use crate::record::{Side, Time};

/// How long a silent run waits before it looks at the clock again.
const HEARTBEAT: Duration = Duration::from_millis(50);

pub fn run(driver: &mut Driver) -> Outcome {
    let job = driver.job();
    let (live, files): (Vec<usize>, Vec<usize>) =
        (0..job.inputs.len()).partition(|&at| job.inputs[at].is_live);
    // Beside a live input, a file goes first, as everything in it has already arrived.
    if job.needs_time() {
        in_time_order(driver, &files)?;
    } else {
        in_turns(driver, &files)?;
    }
    as_they_come(driver, &live)
}

#[inline]
fn arrival<'a>(input: usize, chunk: &'a Chunk, row: &'a Row) -> Arrival<'a> {
    Arrival { side: row.side.unwrap_or(Side::BOTH[input]), chunk, row }
}

/// One row from each file in turn, whatever becomes of the row.
fn in_turns(driver: &mut Driver, files: &[usize]) -> Outcome {
    // Each open file's current chunk, and how many of its rows have had their turn.
    let mut cursors: Vec<(usize, Option<Chunk>, usize)> =
        files.iter().map(|&input| (input, None, 0)).collect();
    while !cursors.is_empty() && !driver.is_done() {
        for (input, chunk, taken) in &mut cursors {
            while chunk.as_ref().is_none_or(|chunk| *taken == chunk.rows.len()) {
                (*chunk, *taken) = (driver.next_chunk(*input)?, 0);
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

/// Reads the files whole, and takes their rows by time; among equals, left first, then as written.
fn in_time_order(driver: &mut Driver, files: &[usize]) -> Outcome {
    let mut chunks = Vec::new();
    for &input in files {
        while let Some(chunk) = driver.next_chunk(input)? {
            chunks.push((input, chunk));
        }
    }
    let mut order: Vec<(Time, Arrival)> = Vec::new();
    for (input, chunk) in &chunks {
        order.extend(
            chunk.rows.iter().filter_map(|row| Some((row.time?, arrival(*input, chunk, row)))),
        );
    }
    order.sort_by_key(|(time, arrival)| (*time, arrival.side));
    for run in order.chunks(4096) {
        driver.push(&run.iter().map(|(_, arrival)| *arrival).collect::<Vec<_>>())?;
    }
    files.iter().for_each(|&input| driver.end(input));
    Ok(())
}

fn as_they_come(driver: &mut Driver, live: &[usize]) -> Outcome {
    let mut open = live.to_vec();
    let mut last_heard = [Instant::now(); 2];
    while !open.is_empty() && !driver.is_done() {
        let mut now = None;
        if let Some(input) = driver.wait_for_any(&open, HEARTBEAT) {
            if let Some(chunk) = driver.receive(input)? {
                // In a feed of both sides, a row that names neither says nothing about them.
                let is_split = driver.job().inputs[input].wanted.side.is_some();
                let rows = chunk.rows.iter().filter(|row| row.side.is_some() || !is_split);
                let arrivals: Vec<_> = rows.map(|row| arrival(input, &chunk, row)).collect();
                arrivals.iter().for_each(|it| last_heard[it.side as usize] = chunk.read_at);
                driver.push(&arrivals)?;
                now = Some(chunk.read_at);
            } else if driver.has_ended(input) {
                driver.end(input);
                open.retain(|&other| other != input);
            }
        }
        if let Some(patience) = driver.job().idle() {
            // Time spent waiting for a slow reader is not the inputs' silence.
            let now = now.unwrap_or_else(Instant::now);
            for side in Side::BOTH {
                if now.saturating_duration_since(last_heard[side as usize]) >= patience {
                    driver.idle(side);
                }
            }
        }
        driver.show_progress();
    }
    Ok(())
}
