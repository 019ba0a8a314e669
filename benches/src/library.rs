//! The library's join: beside an rstar loop, through its drivers, and at its limits.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use conjunct::{Evict, Flow, Join, Joiner, Owned, Pair, Plane, Record, Side, Time};
use conjunct_sim::workload::Rectangle;
use conjunct_sim::workload::Rectangles::{self, HotSpots, MixedSizes, Osborn};
use futures::{StreamExt, executor, future, stream};

use crate::contest::{Answer, contest, heading, timed};
use crate::peers::rstar_loop::{self, Limit};
use crate::{Options, patterns};

/// Records on each side.
const N: usize = 1_000_000;

type Arrival = (Side, Rectangle);

fn join(limit: Limit) -> Join<Plane> {
    match limit {
        Limit::Fifo(records) => Join::new(Plane).window(records),
        Limit::Lru(records) => Join::new(Plane).window(records).evict(Evict::Lru),
        Limit::Span(ticks) => {
            Join::new(Plane).span(Duration::from_nanos(ticks as u64)).in_time_order()
        }
    }
}

#[inline]
fn record(number: usize, [xmin, ymin, xmax, ymax]: Rectangle) -> Option<Record<Plane, usize>> {
    Some(
        Record::new(Plane.rect(xmin, ymin, xmax, ymax).ok()?, number)
            .at(Time::from_nanos(number as i64)),
    )
}

/// Pushes batches of `size` through the core, and calls `after` with it after each.
fn drive(
    join: Join<Plane>,
    arrivals: impl Iterator<Item = Arrival>,
    size: usize,
    mut after: impl FnMut(&Joiner<Plane, Owned<usize>>),
) -> Result<Answer> {
    let (mut joiner, mut batch, mut answer) = (join.build()?, VecDeque::new(), Answer::default());
    let mut records =
        arrivals.enumerate().filter_map(|(number, (side, it))| Some((side, record(number, it)?)));
    loop {
        records.by_ref().take(size).for_each(|record| batch.push_back(record));
        if batch.is_empty() {
            return Ok(answer);
        }
        joiner.push(&mut batch, &mut |pair: Pair<Plane, &usize>| {
            answer.add([*pair.left.payload, *pair.right.payload]);
            Flow::Continue
        });
        after(&joiner);
    }
}

fn core(join: Join<Plane>, arrivals: &[Arrival]) -> Result<Answer> {
    drive(join, arrivals.iter().copied(), 256, |_| {})
}

pub fn beside_rstar(options: &Options) -> Result<()> {
    heading("The library's join, on one core");
    let compare =
        |name: &str, workload: Rectangles, limit: fn(usize) -> Limit, windows: &[usize]| {
            let arrivals: Vec<_> = workload.generate(N, options.seed).collect();
            windows.iter().try_for_each(|&window| {
                let theirs = || {
                    let mut answer = Answer::default();
                    rstar_loop::join(arrivals.iter().copied(), limit(window), |a, b| {
                        answer.add([a, b])
                    });
                    Ok(answer)
                };
                let ours = || timed(|| core(join(limit(window)), &arrivals));
                contest(
                    options,
                    &format!("{name}, {window} held"),
                    2 * N,
                    &ours,
                    &[("rstar", &|| timed(theirs))],
                )
            })
        };
    compare("squares", Osborn, Limit::Fifo, &[1000, 10_000, 100_000, 1_000_000])?;
    let windows = [1000, 100_000, 1_000_000];
    compare("hot spots", HotSpots, Limit::Fifo, &windows)?;
    compare("mixed sizes", MixedSizes, Limit::Fifo, &windows)?;
    compare("LRU", Osborn, Limit::Lru, &windows)?;
    compare("span", Osborn, Limit::Span, &windows)
}

pub fn drivers(options: &Options) -> Result<()> {
    heading("Other ways to drive the library, beside the core on one thread");
    let arrivals: Vec<_> = Osborn.generate(N, options.seed).collect();
    let feed = |side: Side| {
        let own = arrivals.iter().enumerate().skip(side as usize).step_by(2);
        stream::iter(own.filter_map(|(number, &(_, rectangle))| record(number, rectangle)))
    };
    for window in [1000, 100_000, 1_000_000] {
        let join = join(Limit::Fifo(window));
        let streamed = || {
            let mut answer = Answer::default();
            executor::block_on(join.stream(feed(Side::Left), feed(Side::Right))?.for_each(
                |pair| {
                    answer.add([pair.left.payload, pair.right.payload]);
                    future::ready(())
                },
            ));
            Ok(answer)
        };
        let work = format!("Stream, {window} held");
        contest(
            options,
            &work,
            2 * N,
            &|| timed(streamed),
            &[("the core", &|| timed(|| core(join, &arrivals)))],
        )?;
    }

    let cores = rayon::current_num_threads();
    for (name, join) in [("span", join(Limit::Span(1_000_000))), ("no window", Join::new(Plane))] {
        let shared =
            || timed(|| drive(join.threads(cores), arrivals.iter().copied(), 2048 * cores, |_| {}));
        let work = format!("{cores} threads, join, {name}");
        contest(
            options,
            &work,
            2 * N,
            &shared,
            &[("the core", &|| timed(|| core(join, &arrivals)))],
        )?;
    }
    let points = patterns::field(400_000, 50.0, options.seed);
    let on = |threads| timed(|| patterns::ours(&points, threads));
    contest(
        options,
        &format!("{cores} threads, matcher"),
        points.len(),
        &|| on(cores),
        &[("the core", &|| on(1))],
    )
}

pub fn limits(options: &Options) -> Result<()> {
    println!("\n### The longest batch of 256, with a million held\n\n| Work | ms |\n|---|---:|");
    for (name, workload, limit) in [
        ("FIFO", Osborn, Limit::Fifo(N)),
        ("LRU", Osborn, Limit::Lru(N)),
        ("span", Osborn, Limit::Span(N)),
        ("hot spots, LRU", HotSpots, Limit::Lru(N)),
        ("mixed sizes", MixedSizes, Limit::Fifo(N)),
        ("unequal rates", Rectangles::UnequalRates, Limit::Fifo(N)),
    ] {
        let (mut last, mut longest) = (Instant::now(), Duration::ZERO);
        drive(join(limit), workload.generate(3 * N, options.seed), 256, |_| {
            longest = longest.max(std::mem::replace(&mut last, Instant::now()).elapsed());
        })?;
        println!("| {name} | {:.0} |", longest.as_secs_f64() * 1e3);
    }

    println!(
        "\n### Ten times the input\n\n| Work | Records | ns a record | Window, MB |\n|---|---:|---:|---:|"
    );
    let unbounded = ("join, no window", Join::new(Plane), [200_000, 2_000_000, 20_000_000]);
    for (name, join, sizes) in [
        unbounded,
        ("join, 100,000 held", join(Limit::Fifo(100_000)), [1_000_000, 10_000_000, 100_000_000]),
    ] {
        for records in sizes {
            let mut bytes = 0;
            let turn = timed(|| {
                drive(join, Osborn.generate(records / 2, options.seed), 256, |it| {
                    bytes = bytes.max(it.bytes())
                })
            })?;
            println!(
                "| {name} | {records} | {:.0} | {:.1} |",
                turn.wall * 1e9 / records as f64,
                bytes as f64 / 1e6
            );
        }
    }
    for records in [200_000, 2_000_000, 20_000_000] {
        let points = patterns::field(records, 5.0, options.seed);
        let turn = timed(|| patterns::ours(&points, 1))?;
        println!(
            "| matcher, 5 neighbours | {records} | {:.0} | |",
            turn.wall * 1e9 / records as f64
        );
    }
    Ok(())
}
