//! The paper's own join: each record is compared with every held record of the other stream.

use std::collections::BTreeMap;

use conjunct::Side;

use super::{Arrivals, Method, Pairs, Policy, Strategy};
use crate::workload::{Rectangle, Rectangles};

const NOTHING: Rectangle = [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY];

/// With no branches, so that the loop over the window has none to mispredict.
#[inline]
fn overlap(a: &Rectangle, b: &Rectangle) -> bool {
    (a[0] <= b[2]) & (b[0] <= a[2]) & (a[1] <= b[3]) & (b[1] <= a[3])
}

fn enclose(a: Rectangle, b: Rectangle) -> Rectangle {
    [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]
}

/// The common region, as each strategy finds it.
struct Region {
    strategy: Strategy,
    extents: [Rectangle; 2],
    /// How many more records each side must send before any is pruned.
    wanted: [usize; 2],
}

impl Region {
    fn new(strategy: Strategy, n: usize, window: usize) -> Self {
        let (extents, wanted) = match strategy {
            Strategy::None => ([NOTHING; 2], usize::MAX),
            Strategy::Spatial2 => (Side::BOTH.map(|side| Rectangles::extent(n, side)), 0),
            Strategy::SlidingWindow => ([NOTHING; 2], window / 2),
            Strategy::Incremental => ([NOTHING; 2], 1),
        };
        Self { strategy, extents, wanted: [wanted; 2] }
    }

    fn admits(&mut self, side: usize, record: Rectangle) -> bool {
        let [left, right] = &self.extents;
        if self.wanted == [0; 2]
            && !(overlap(left, right) && overlap(left, &record) && overlap(right, &record))
        {
            return false;
        }
        if self.strategy == Strategy::Incremental {
            self.extents = [enclose(*left, record); 2];
        } else if self.wanted[side] > 0 {
            self.extents[side] = enclose(self.extents[side], record);
        }
        self.wanted[side] = self.wanted[side].saturating_sub(1);
        true
    }
}

/// One side's held rectangles, an array for each edge so that the loop over them is vectorised.
#[derive(Default)]
struct Held {
    edges: [Vec<f64>; 4],
    numbers: Vec<usize>,
}

impl Held {
    fn push(&mut self, record: Rectangle, number: usize) -> usize {
        self.edges.iter_mut().zip(record).for_each(|(edges, edge)| edges.push(edge));
        self.numbers.push(number);
        self.numbers.len() - 1
    }

    /// Returns the number of the record that takes the place.
    fn remove(&mut self, place: usize) -> Option<usize> {
        self.edges.iter_mut().for_each(|edges| _ = edges.swap_remove(place));
        self.numbers.swap_remove(place);
        self.numbers.get(place).copied()
    }

    fn overlapping(&self, record: &Rectangle, found: &mut Vec<usize>) {
        for (numbers, start) in self.numbers.chunks(64).zip((0..).step_by(64)) {
            let edges = self.edges.each_ref().map(|edges| &edges[start..start + numbers.len()]);
            let overlaps = |&at: &usize| overlap(&edges.map(|edges| edges[at]), record);
            if (0..numbers.len()).filter(overlaps).count() > 0 {
                found.extend((0..numbers.len()).filter(overlaps).map(|at| numbers[at]));
            }
        }
    }
}

pub fn join(arrivals: &Arrivals, window: usize, (strategy, policy): Method) -> Pairs {
    let mut region = Region::new(strategy, arrivals.len() / 2, window);
    let mut held: [Held; 2] = Default::default();
    // By number: a held record's place on its side, and when it was last used.
    let (mut places, mut last_uses) = (vec![0; arrivals.len()], vec![0; arrivals.len()]);
    let (mut by_last_use, mut now) = (BTreeMap::new(), 0);
    let (mut pairs, mut used) = (Pairs::default(), Vec::new());

    for (number, &(side, record)) in arrivals.iter().enumerate() {
        if !region.admits(side as usize, record) {
            continue;
        }
        if by_last_use.len() == window
            && let Some((_, victim)) = by_last_use.pop_first()
        {
            let (victim_side, _): (Side, _) = arrivals[victim];
            if let Some(moved) = held[victim_side as usize].remove(places[victim]) {
                places[moved] = places[victim];
            }
        }
        used.clear();
        held[side.other() as usize].overlapping(&record, &mut used);
        used.iter().for_each(|&partner| pairs.add(partner, number));
        used.retain(|_| policy == Policy::Lru);
        used.sort_unstable();
        for &user in used.iter().chain([&number]) {
            now += 1;
            by_last_use.remove(&std::mem::replace(&mut last_uses[user], now));
            by_last_use.insert(now, user);
        }
        places[number] = held[side as usize].push(record, number);
    }
    pairs
}
