//! Joining whole inputs tile by tile.
//!
//! A large window spends its time waiting for memory. When every record is at hand, each tile can
//! be joined by itself, in cache and on any thread, by the same [`Joiner`](crate::Joiner).

#[cfg(feature = "parquet")]
mod atlas;
mod order;
mod tiling;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::crew::Crew;
use crate::error::SetupError;
use crate::join::{Join, Pair};
use crate::prefetch::prefetch_ends;
use crate::record::{Flow, Record, Side, Time};
use crate::space::{Shape, Space};
#[cfg(feature = "parquet")]
pub use atlas::{Atlas, Place, place};
use order::{ByTime, InTurns, Key};
use tiling::Tiling;

const SAMPLES_PER_TILE: usize = 32;
/// Tiles are given up on if the average record reaches into more than this many.
const MOST_COPIES: usize = 3;
const BATCH: usize = 256;

/// One side's rows, numbered from 0.
pub trait Records<S: Space>: Sync {
    fn len(&self) -> usize;
    /// Whether a row is a record.
    fn has(&self, number: u32) -> bool;
    /// A record's shape and time, which this must not read.
    fn get(&self, number: u32) -> (&Shape<S>, Option<&Time>);
}

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub threads: usize,
    pub records_per_tile: usize,
    /// The pairs have to be held to be put in order, and where they are plentiful, tiles gain
    /// little. So there may be only this many for each record so far, and for a tile's worth more.
    pub most_pairs_per_record: usize,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

/// What the threads have done, and whether they have given up.
#[derive(Default)]
struct Progress {
    next_tile: AtomicUsize,
    records: AtomicUsize,
    pairs: AtomicUsize,
    has_given_up: AtomicBool,
}

impl Progress {
    fn may_go_on(&self, plan: &Plan, more_records: usize, more_pairs: usize) -> bool {
        let records = self.records.fetch_add(more_records, Relaxed) + more_records;
        let pairs = self.pairs.fetch_add(more_pairs, Relaxed) + more_pairs;
        let is_over = pairs > (records + plan.records_per_tile) * plan.most_pairs_per_record;
        if is_over || (plan.is_cancelled)() {
            self.has_given_up.store(true, Relaxed);
        }
        !self.has_given_up.load(Relaxed)
    }
}

/// The numbers of a tile's records on each side.
type Contents = [Vec<u32>; 2];

/// The numbers of the left and the right record of each pair, in the order that the join would
/// give them if the sides took turns, or with a span, came in time order. `None` if it is
/// cancelled, they are too many, or the shapes are too large for tiles to help. The join must have
/// no window or region.
pub fn join<S: Space>(
    join: &Join<S>,
    sides: &[impl Records<S>; 2],
    plan: Plan,
) -> Result<Option<Vec<[u32; 2]>>, SetupError> {
    if join.has_span() {
        join_sorted::<S, ByTime>(join, sides, plan)
    } else {
        join_sorted::<S, InTurns>(join, sides, plan)
    }
}

fn join_sorted<S: Space, K: Key>(
    join: &Join<S>,
    sides: &[impl Records<S>; 2],
    plan: Plan,
) -> Result<Option<Vec<[u32; 2]>>, SetupError> {
    let crew = Crew::new(plan.threads)?;
    let tiles = (sides[0].len() + sides[1].len()).div_ceil(plan.records_per_tile);
    let sample = sides.iter().flat_map(|side| {
        let numbers =
            (0..side.len() as u32).step_by(plan.records_per_tile.div_ceil(SAMPLES_PER_TILE));
        numbers.filter(|&it| side.has(it)).map(|number| S::bounds(&side.get(number).0.0).min)
    });
    let tiling = Tiling::new(sample.collect(), tiles);

    // Each thread deals its share into tiles of its own, and then joins whole tiles.
    let mut deals: Vec<Option<Vec<Contents>>> = vec![None; plan.threads];
    crew.share(true, deals.iter_mut().enumerate(), |(thread, dealt)| {
        let cut = |len: usize, thread: usize| (len * thread / plan.threads) as u32;
        let shares = sides.each_ref().map(|it| cut(it.len(), thread)..cut(it.len(), thread + 1));
        *dealt = deal(sides, shares, &tiling, S::reach(join.distance()).margin);
    });
    let Some(deals) = deals.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };

    let progress = Progress::default();
    let mut shares: Vec<Result<Vec<K>, SetupError>> = vec![Ok(Vec::new()); plan.threads];
    let work = || {
        let mut keys = Vec::new();
        let may_go_on = |records, pairs| progress.may_go_on(&plan, records, pairs);
        while let tile = progress.next_tile.fetch_add(1, Relaxed)
            && tile < tiling.tiles()
            && may_go_on(0, 0)
        {
            let side = |side: usize| deals.iter().flat_map(|it| &it[tile][side]).copied().collect();
            join_tile(join, sides, [0, 1].map(side), &mut keys, may_go_on)?;
        }
        keys.sort_unstable();
        Ok(keys)
    };
    crew.share(true, &mut shares, |share| *share = work());
    if progress.has_given_up.into_inner() {
        return Ok(None);
    }
    drop(deals);
    // This merges the sorted runs. A pair that two tiles share comes once.
    let mut keys = shares.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    keys.sort();
    keys.dedup();
    Ok(Some(keys.into_iter().map(K::numbers).collect()))
}

/// Right records are grown by the distance, so that each is in every tile that has a partner.
fn deal<S: Space>(
    sides: &[impl Records<S>; 2],
    shares: [Range<u32>; 2],
    tiling: &Tiling,
    margin: f64,
) -> Option<Vec<Contents>> {
    let mut tiles = vec![Contents::default(); tiling.tiles()];
    let (mut copies, most) = (0, MOST_COPIES * (shares[0].len() + shares[1].len()));
    let (mut numbers, mut boxes) = (Vec::new(), Vec::new());
    for (side, share) in shares.into_iter().enumerate() {
        let (records, margin) = (&sides[side], [0.0, margin][side]);
        for start in share.clone().step_by(BATCH) {
            numbers.clear();
            boxes.clear();
            for number in (start..share.end).take(BATCH).filter(|&number| records.has(number)) {
                numbers.push(number);
                boxes.push(S::bounds(&records.get(number).0.0).grown(margin));
            }
            tiling.each_touching(&boxes, |at, tile| {
                tiles[tile][side].push(numbers[at]);
                copies += 1;
            });
            if copies > most {
                return None;
            }
        }
    }
    Some(tiles)
}

/// With no span, holds the tile's smaller side and probes it with the other. `may_go_on` is told
/// of the records and pairs since it was last asked.
fn join_tile<S: Space, K: Key>(
    join: &Join<S>,
    sides: &[impl Records<S>; 2],
    contents: Contents,
    keys: &mut Vec<K>,
    may_go_on: impl Fn(usize, usize) -> bool,
) -> Result<(), SetupError> {
    if contents.iter().any(Vec::is_empty) {
        may_go_on(contents[0].len() + contents[1].len(), 0);
        return Ok(());
    }
    let smaller = if contents[0].len() <= contents[1].len() { Side::Left } else { Side::Right };
    let rows = |side: Side| contents[side as usize].iter().map(move |&number| (side, number));
    let mut phases: [Vec<_>; 2] = [smaller, smaller.other()].map(|side| rows(side).collect());
    let get = |&(side, number): &(Side, u32)| sides[side as usize].get(number);
    if join.has_span() {
        let mut timed: Vec<_> =
            phases.iter().flatten().map(|row| (get(row).1.copied(), *row)).collect();
        timed.sort_by_key(|(time, _)| *time);
        phases = [timed.into_iter().map(|(_, row)| row).collect(), Vec::new()];
    }
    let (mut joiner, mut batch) = (join.threads(1).build::<u32>()?, VecDeque::with_capacity(BATCH));
    let mut found = Vec::with_capacity(BATCH);
    for phase in phases {
        for rows in phase.chunks(BATCH) {
            found.clear();
            found.extend(rows.iter().map(get).inspect(|(shape, _)| prefetch_ends(*shape)));
            batch.extend(rows.iter().zip(&found).map(|(&(side, number), (shape, time))| {
                (side, Record::new(**shape, number).at(time.copied().unwrap_or_default()))
            }));
            let mut flow = Flow::Pause;
            while flow == Flow::Pause {
                let (waiting, before) = (batch.len(), keys.len());
                flow = joiner.push(&mut batch, &mut |Pair { left, right, .. }: Pair<S, &u32>| {
                    keys.push(K::new((*left.payload, left.time), (*right.payload, right.time)));
                    if keys.len() - before < 16 * BATCH { Flow::Continue } else { Flow::Pause }
                });
                if !may_go_on(waiting - batch.len(), keys.len() - before) {
                    return Ok(());
                }
            }
        }
        joiner.end(smaller);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::space::{Earth, Measure, Plane, Sky, Volume};

    impl<S: Space> Records<S> for Vec<(Shape<S>, Time)> {
        fn len(&self) -> usize {
            self.len()
        }

        fn has(&self, number: u32) -> bool {
            number % 50 != 7
        }

        fn get(&self, number: u32) -> (&Shape<S>, Option<&Time>) {
            (&self[number as usize].0, Some(&self[number as usize].1))
        }
    }

    /// Whole numbers put many edges exactly on the cuts. On a globe they cover both poles.
    fn equals_the_nested_loop<S: Space>(unit: f64) {
        for seed in 0..12 {
            let rng = &mut rand_pcg::Pcg64::seed_from_u64(seed);
            let within = [0.0, 1.0, 2.5][seed as usize % 3] * unit;
            let sides = [700, 400].map(|count| {
                let mut shape = || {
                    let min = [180, 90, 3].map(|limit| f64::from(rng.random_range(-limit..=limit)));
                    let max = min.map(|edge| edge + f64::from(rng.random_range(0..6)));
                    let shape = Shape::<S>::from_corners(min, [max[0], max[1].min(90.0), max[2]]);
                    (shape.unwrap(), Time::from_secs(rng.random_range(0..10)))
                };
                (0..count).map(|_| shape()).collect::<Vec<_>>()
            });
            let span = (seed >= 6).then_some(Duration::from_secs(5));
            let meets = |&[left, right]: &[u32; 2]| {
                let (ours, theirs) = (sides[0][left as usize], sides[1][right as usize]);
                sides[0].has(left)
                    && sides[1].has(right)
                    && S::meets(&ours.0.0, &theirs.0.0, &S::reach(within))
                    && span.is_none_or(|span| ours.1.apart_from(theirs.1) <= span.into())
            };
            let mut expected: Vec<_> = (0..700)
                .flat_map(|left| (0..400).map(move |right| [left, right]))
                .filter(meets)
                .collect();
            expected.sort_by_key(|pair| {
                let turn = |side: usize| match span {
                    Some(_) => (sides[side][pair[side] as usize].1.as_nanos(), side, pair[side]),
                    None => (pair[side].into(), side, 0),
                };
                (turn(0).max(turn(1)), turn(0).min(turn(1)))
            });

            let settings = Join::new(S::default()).within(Measure::from_value(within));
            let settings = span.map_or(settings, |span| settings.span(span).in_time_order());
            let plan = Plan {
                threads: 1 + seed as usize % 4,
                records_per_tile: 100,
                most_pairs_per_record: 100,
                is_cancelled: &|| false,
            };
            assert!(expected.len() > 10);
            assert_eq!(join(&settings, &sides, plan).unwrap(), Some(expected), "seed {seed}");
            for plan in
                [Plan { most_pairs_per_record: 0, ..plan }, Plan { is_cancelled: &|| true, ..plan }]
            {
                assert_eq!(join(&settings, &sides, plan).unwrap(), None);
            }
        }
    }

    #[test]
    fn tiles_give_the_pairs_of_the_nested_loop_in_its_order() {
        equals_the_nested_loop::<Plane>(1.0);
        equals_the_nested_loop::<Volume>(1.0);
        equals_the_nested_loop::<Earth>(111_000.0);
        equals_the_nested_loop::<Sky>(3600.0);
    }
}
