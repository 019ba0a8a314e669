//! Joining whole inputs tile by tile.
//!
//! A large window spends its time waiting for memory. When every record is at hand, each tile can
//! be joined by itself, in cache and on any thread, by the same [`Joiner`](crate::Joiner).

mod tiling;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use prefetch_index::prefetch_index;

use crate::crew::Crew;
use crate::error::SetupError;
use crate::join::{Join, Pair};
use crate::record::{Flow, Record, Side};
use crate::space::{Shape, Space};
use tiling::Tiling;

const SAMPLES_PER_TILE: usize = 32;
/// Tiles are given up on if the average record reaches into more than this many.
const MOST_COPIES: usize = 3;
const BATCH: usize = 256;

/// Some of one side's shapes, each with its record's number in that side.
pub trait Piece<S: Space>: Sync {
    fn side(&self) -> Side;
    fn shapes(&self) -> &[Shape<S>];
    fn numbers(&self) -> impl Iterator<Item = u32>;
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

/// A tile's records on each side.
type Contents<'a, S> = [Vec<(u32, &'a Shape<S>)>; 2];

/// The numbers of the left and the right record of each pair, in the order that the join would
/// give them if the sides took turns. `None` if it is cancelled, they are too many, or the shapes
/// are too large for tiles to help. The join must have no window, span or region.
pub fn join<S: Space>(
    join: &Join<S>,
    pieces: &[impl Piece<S>],
    plan: Plan,
) -> Result<Option<Vec<[u32; 2]>>, SetupError> {
    let crew = Crew::new(plan.threads)?;
    let records: usize = pieces.iter().map(|piece| piece.shapes().len()).sum();
    let tiles = records.div_ceil(plan.records_per_tile);
    let sample = pieces.iter().flat_map(|piece| {
        piece.shapes().iter().step_by(plan.records_per_tile.div_ceil(SAMPLES_PER_TILE))
    });
    let tiling = Tiling::new(sample.map(|shape| S::bounds(&shape.0).min).collect(), tiles);

    // Each thread deals its pieces into tiles of its own, and then joins whole tiles.
    let mut deals: Vec<Option<Vec<Contents<S>>>> = vec![None; plan.threads];
    crew.share(true, deals.iter_mut().enumerate(), |(thread, dealt)| {
        *dealt = deal(
            pieces.iter().skip(thread).step_by(plan.threads),
            &tiling,
            S::reach(join.distance()).margin,
            records / plan.threads,
        );
    });
    let Some(deals) = deals.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };

    let progress = Progress::default();
    let mut shares: Vec<Result<Vec<u64>, SetupError>> = vec![Ok(Vec::new()); plan.threads];
    let work = || {
        let mut keys = Vec::new();
        let may_go_on = |records, pairs| progress.may_go_on(&plan, records, pairs);
        while let tile = progress.next_tile.fetch_add(1, Relaxed)
            && tile < tiling.tiles()
            && may_go_on(0, 0)
        {
            let contents: Vec<_> = deals.iter().map(|deal| &deal[tile]).collect();
            join_tile(join, &contents, &mut keys, may_go_on)?;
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
    Ok(Some(keys.into_iter().map(numbers).collect()))
}

/// Sorts as pairs come out: by the turn of the later record, then of the earlier.
#[inline]
fn key(left: u32, right: u32) -> u64 {
    let (left, right) = (2 * u64::from(left), 2 * u64::from(right) + 1);
    left.max(right) << 32 | left.min(right)
}

#[inline]
fn numbers(key: u64) -> [u32; 2] {
    let (later, earlier) = ((key >> 32) as u32, key as u32);
    if later % 2 == 0 { [later / 2, earlier / 2] } else { [earlier / 2, later / 2] }
}

/// Right records are grown by the distance, so that each is in every tile that has a partner.
fn deal<'a, S: Space>(
    pieces: impl Iterator<Item = &'a (impl Piece<S> + 'a)>,
    tiling: &Tiling,
    margin: f64,
    expected: usize,
) -> Option<Vec<Contents<'a, S>>> {
    let mut tiles: Vec<Contents<S>> = (0..tiling.tiles()).map(|_| Default::default()).collect();
    let (mut records, mut copies) = (0, 0);
    for piece in pieces {
        let side = piece.side() as usize;
        for (number, shape) in piece.numbers().zip(piece.shapes()) {
            tiling.each_touching(&S::bounds(&shape.0).grown([0.0, margin][side]), &mut |tile| {
                tiles[tile][side].push((number, shape));
                copies += 1;
            });
            records += 1;
            if copies > MOST_COPIES * expected.max(records) {
                return None;
            }
        }
    }
    Some(tiles)
}

/// Holds the tile's smaller side, and probes it with the other. `may_go_on` is told of the
/// records and pairs since it was last asked.
fn join_tile<S: Space>(
    join: &Join<S>,
    contents: &[&Contents<S>],
    keys: &mut Vec<u64>,
    may_go_on: impl Fn(usize, usize) -> bool,
) -> Result<(), SetupError> {
    let (mut joiner, mut batch) = (join.threads(1).build::<u32>()?, VecDeque::with_capacity(BATCH));
    let mut sides = Side::BOTH;
    sides.sort_by_key(|&side| contents.iter().map(|it| it[side as usize].len()).sum::<usize>());
    for side in sides {
        for records in contents.iter().flat_map(|it| it[side as usize].chunks(BATCH)) {
            // A shape may straddle two cache lines.
            for (_, shape) in records {
                [0, 1]
                    .into_iter()
                    .for_each(|end| prefetch_index(std::slice::from_ref(*shape), end));
            }
            batch
                .extend(records.iter().map(|&(number, shape)| (side, Record::new(*shape, number))));
            let mut flow = Flow::Pause;
            while flow == Flow::Pause {
                let (waiting, before) = (batch.len(), keys.len());
                flow = joiner.push(&mut batch, &mut |pair: Pair<S, &u32>| {
                    keys.push(key(*pair.left.payload, *pair.right.payload));
                    if keys.len() - before < 16 * BATCH { Flow::Continue } else { Flow::Pause }
                });
                if !may_go_on(waiting - batch.len(), keys.len() - before) {
                    return Ok(());
                }
            }
        }
        joiner.end(side);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::space::{Earth, Measure, Plane, Sky, Volume};

    impl<S: Space> Piece<S> for (Side, u32, &[Shape<S>]) {
        fn side(&self) -> Side {
            self.0
        }

        fn shapes(&self) -> &[Shape<S>] {
            self.2
        }

        fn numbers(&self) -> impl Iterator<Item = u32> {
            self.1..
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
                    Shape::<S>::from_corners(min, [max[0], max[1].min(90.0), max[2]]).unwrap()
                };
                (0..count).map(|_| shape()).collect::<Vec<_>>()
            });
            let meets = |&[left, right]: &[u32; 2]| {
                S::meets(&sides[0][left as usize].0, &sides[1][right as usize].0, &S::reach(within))
            };
            let mut expected: Vec<_> = (0..700)
                .flat_map(|left| (0..400).map(move |right| [left, right]))
                .filter(meets)
                .collect();
            expected
                .sort_by_key(|&[left, right]| (left.max(right), right >= left, left.min(right)));

            let cut = |side: Side| {
                sides[side as usize]
                    .chunks(90)
                    .zip((0..).step_by(90))
                    .map(move |(shapes, first)| (side, first, shapes))
            };
            let pieces: Vec<_> = Side::BOTH.into_iter().flat_map(cut).collect();
            let settings = Join::new(S::default()).within(Measure::from_value(within));
            let plan = Plan {
                threads: 1 + seed as usize % 4,
                records_per_tile: 100,
                most_pairs_per_record: 100,
                is_cancelled: &|| false,
            };
            assert!(expected.len() > 20);
            assert_eq!(join(&settings, &pieces, plan).unwrap(), Some(expected), "seed {seed}");
            for plan in
                [Plan { most_pairs_per_record: 0, ..plan }, Plan { is_cancelled: &|| true, ..plan }]
            {
                assert_eq!(join(&settings, &pieces, plan).unwrap(), None);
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
