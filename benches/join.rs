//! The library's join beside an rstar insert-probe-remove loop, on Osborn's workload; then its
//! memory over a hundred million records.
#![allow(clippy::print_stdout, reason = "the figures are this program's output")]

use std::collections::VecDeque;
use std::error::Error;
use std::time::Instant;

use conjunct::{Flow, Join, Joiner, Owned, Pair, Plane, Record, Side};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{RTree, RTreeObject};

type Outcome<T> = Result<T, Box<dyn Error>>;
/// The lower corner of a 10 × 10 square.
type Square = [f64; 2];

const ROUNDS: usize = 3;

/// Two streams of `n` squares in turns, over extents that share a quarter of their area.
fn squares(n: usize) -> impl Iterator<Item = Square> {
    let mut rng = Pcg64Mcg::seed_from_u64(n as u64);
    let side = 10.0 * (n as f64).sqrt();
    (0..2 * n).map(move |at| [(); 2].map(|()| side * (rng.random::<f64>() + 0.5 * (at % 2) as f64)))
}

/// A sum that differs if any pair does.
#[derive(Debug, Default, PartialEq)]
struct Tally {
    pairs: u64,
    checksum: u64,
}

impl Tally {
    fn add(&mut self, a: usize, b: usize) {
        self.pairs += 1;
        self.checksum = self.checksum.wrapping_add((a as u64 + 1).wrapping_mul(b as u64 + 1));
    }
}

fn feed(
    joiner: &mut Joiner<Plane, Owned<usize>>,
    squares: impl Iterator<Item = Square>,
) -> Outcome<Tally> {
    let (mut tally, mut batch) = (Tally::default(), VecDeque::new());
    let mut sink = |pair: Pair<Plane, &usize>| {
        tally.add(*pair.left.payload, *pair.right.payload);
        Flow::Continue
    };
    for (id, [x, y]) in squares.enumerate() {
        batch.push_back((
            Side::BOTH[id % 2],
            Record::new(Plane.rect(x, y, x + 10.0, y + 10.0)?, id),
        ));
        if batch.len() == 256 {
            joiner.push(&mut batch, &mut sink);
        }
    }
    joiner.push(&mut batch, &mut sink);
    Ok(tally)
}

fn ours(squares: &[Square], window: usize) -> Outcome<Tally> {
    feed(&mut Join::new(Plane).window(window).build()?, squares.iter().copied())
}

fn rstar_loop(squares: &[Square], window: usize) -> Outcome<Tally> {
    let entry = |id: usize| {
        let [x, y] = squares[id];
        GeomWithData::new(Rectangle::from_corners([x, y], [x + 10.0, y + 10.0]), id)
    };
    let (mut tally, mut trees) = (Tally::default(), [RTree::new(), RTree::new()]);
    for id in 0..squares.len() {
        if let Some(oldest) = id.checked_sub(window) {
            trees[oldest % 2].remove(&entry(oldest));
        }
        let new = entry(id);
        let _ = trees[1 - id % 2].locate_in_envelope_intersecting_int(new.envelope(), |held| {
            tally.add(held.data, id);
            std::ops::ControlFlow::<()>::Continue(())
        });
        trees[id % 2].insert(new);
    }
    Ok(tally)
}

fn speed() -> Outcome<()> {
    let squares: Vec<_> = squares(1_500_000).collect();
    println!("| window | pairs | conjunct, M records/s | rstar, M records/s | ratio |");
    println!("|---:|---:|---:|---:|---:|");
    for window in [1_000, 10_000, 100_000, 1_000_000] {
        let (mut best, mut tallies) = ([0.0f64; 2], [Tally::default(), Tally::default()]);
        for _ in 0..ROUNDS {
            for (at, run) in [ours, rstar_loop].into_iter().enumerate() {
                let start = Instant::now();
                tallies[at] = run(&squares, window)?;
                best[at] = best[at].max(squares.len() as f64 / start.elapsed().as_secs_f64() / 1e6);
            }
            assert_eq!(tallies[0], tallies[1], "the two joins disagree");
        }
        let ([ours, theirs], pairs) = (best, tallies[0].pairs);
        println!("| {window} | {pairs} | {ours:.1} | {theirs:.2} | {:.1}× |", ours / theirs);
    }
    Ok(())
}

fn resident_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

fn memory() -> Outcome<()> {
    println!("| million records | window of 100,000, MB | process, MB |\n|---:|---:|---:|");
    let mut joiner = Join::new(Plane).window(100_000).build()?;
    let (mut squares, mut sent) = (squares(50_000_000), 0);
    for millions in [1, 10, 50, 100] {
        feed(&mut joiner, squares.by_ref().take((millions - sent) * 1_000_000))?;
        sent = millions;
        let (window, process) =
            (joiner.bytes() as f64 / 1e6, resident_megabytes().unwrap_or(f64::NAN));
        println!("| {millions} | {window:.1} | {process:.1} |");
    }
    println!();
    Ok(())
}

fn main() -> Outcome<()> {
    memory()?;
    speed()
}
