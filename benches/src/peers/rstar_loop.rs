//! A windowed join on two rstar trees: remove, probe, insert.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use conjunct::Side;
use conjunct_sim::workload::Rectangle;
use rstar::primitives::{self, GeomWithData};
use rstar::{RStarInsertionStrategy, RTree, RTreeObject, RTreeParams};

type Entry = GeomWithData<primitives::Rectangle<[f64; 2]>, usize>;

/// Reinsertion builds a better tree, but in a loop that inserts as often as it probes it costs more
/// than it saves.
struct Quick;

impl RTreeParams for Quick {
    const MIN_SIZE: usize = 3;
    const MAX_SIZE: usize = 10;
    const REINSERTION_COUNT: usize = 0;
    type DefaultInsertionStrategy = RStarInsertionStrategy;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Fifo(usize),
    Lru(usize),
    /// Records arrive one a tick, and pair if they are at most this many ticks apart.
    Span(usize),
}

/// Shows `pair` the numbers of each two records that meet, the earlier first.
pub fn join(
    arrivals: impl Iterator<Item = (Side, Rectangle)>,
    limit: Limit,
    mut pair: impl FnMut(usize, usize),
) {
    let mut trees = [(); 2].map(|()| RTree::<Entry, Quick>::new_with_params());
    // Under LRU a record is queued at each use, and all but its last entry are passed over.
    let (mut queue, mut queued, mut used) =
        (VecDeque::<(Side, Entry)>::new(), Vec::<u32>::new(), Vec::new());
    let (capacity, is_lru) = match limit {
        Limit::Fifo(records) => (records, false),
        Limit::Lru(records) => (records, true),
        Limit::Span(ticks) => (ticks + 1, false),
    };
    for (number, (side, [xmin, ymin, xmax, ymax])) in arrivals.enumerate() {
        while trees[0].size() + trees[1].size() == capacity
            && let Some((side, oldest)) = queue.pop_front()
        {
            if is_lru {
                queued[oldest.data] -= 1;
            }
            if !is_lru || queued[oldest.data] == 0 {
                trees[side as usize].remove(&oldest);
            }
        }
        let new =
            Entry::new(primitives::Rectangle::from_corners([xmin, ymin], [xmax, ymax]), number);
        _ = trees[side.other() as usize].locate_in_envelope_intersecting_int(
            new.envelope(),
            |held| {
                pair(held.data, number);
                used.extend(is_lru.then_some(*held));
                ControlFlow::<()>::Continue(())
            },
        );
        used.sort_unstable_by_key(|held| held.data);
        for held in used.drain(..) {
            queued[held.data] += 1;
            queue.push_back((side.other(), held));
        }
        queued.extend(is_lru.then_some(1));
        queue.push_back((side, new));
        trees[side as usize].insert(new);
    }
}
