//! A map of where each input's records have lately arrived.

use serde::{Deserialize, Serialize};

use crate::space::{Bounds, Vector, coordinates, larger};

/// Levels of density, each twice the one before. The average record finds the usual one.
pub const NONE: usize = 0;
pub const USUAL: usize = 7;
const HIGHEST: usize = 11;
/// The level of a newcomer that is off the map.
pub const UNKNOWN: usize = 12;
pub const LEVELS: usize = 13;
const LEAF: usize = 16;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(bound = "V: Vector")]
pub struct Arrival<V> {
    pub input: usize,
    #[serde(with = "coordinates")]
    pub place: V,
    /// How far it reaches for partners, from side to side.
    pub size: f64,
}

/// A balanced k-d tree, with its root at 1.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "V: Vector")]
pub struct Density<V> {
    /// Each node's axis, and where on that it splits.
    splits: Vec<(usize, f64)>,
    /// What each leaf covers, and the level that a record of each input finds there.
    leaves: Vec<(Bounds<V>, [u8; 2])>,
}

impl<V: Vector> Density<V> {
    pub fn new(arrivals: &mut [Arrival<V>]) -> Self {
        // An input that is alone, as in a self-join, finds its own kind.
        let sought = [0, 1]
            .map(|own| arrivals.iter().map(|it| it.input).find(|&it| it != own).unwrap_or(own));
        let (mut splits, mut parts) = (vec![(0, 0.0)], vec![arrivals]);
        while parts[0].len() >= 2 * LEAF {
            parts = parts.into_iter().flat_map(|part| halve(part, &mut splits)).collect();
        }

        let census: Vec<_> = parts.iter().map(|part| Census::of(part)).collect();
        let found = |leaf: &Census<V>| sought.map(|input| leaf.counts[input] / leaf.room);
        let all: f64 = census.iter().flat_map(|leaf| leaf.counts).sum();
        let usual = census.iter().map(|leaf| leaf.counts.dot(&found(leaf))).sum::<f64>() / all;
        let level = |density: f64| {
            let level = ((density / usual).log2() + USUAL as f64).round() as usize;
            (if density > 0.0 { level.clamp(NONE + 1, HIGHEST) } else { NONE }) as u8
        };
        Self {
            splits,
            leaves: census.iter().map(|leaf| (leaf.cover, found(leaf).map(level))).collect(),
        }
    }

    /// Whether a map that was read back is one that could have been drawn.
    pub fn is_sound(&self) -> bool {
        self.splits.len().is_power_of_two()
            && self.splits.len() == self.leaves.len()
            && self.splits.iter().all(|&(axis, _)| axis < V::AXES)
            && self.leaves.iter().flat_map(|it| it.1).all(|level| usize::from(level) <= HIGHEST)
    }

    /// How dense the partners of an input's record are at a place, if that is on the map.
    #[inline]
    pub fn level(&self, input: usize, place: &V) -> Option<usize> {
        let mut node = [1];
        self.descend(&mut node, &[*place]);
        self.level_in(node[0], input, place)
    }

    /// Takes a node from the root to a leaf for each place. Each step down waits for the one before,
    /// so they go side by side.
    #[inline]
    pub fn descend(&self, nodes: &mut [usize], places: &[V]) {
        for _ in 0..self.splits.len().ilog2() {
            for (node, place) in nodes.iter_mut().zip(places) {
                let (axis, at) = self.splits[*node];
                *node = 2 * *node + usize::from(place[axis] >= at);
            }
        }
    }

    /// The [`level`](Self::level) of a place whose leaf is known.
    #[inline]
    pub fn level_in(&self, leaf: usize, input: usize, place: &V) -> Option<usize> {
        let (cover, levels) = &self.leaves[leaf - self.splits.len()];
        cover.touches(&Bounds::at(*place)).then_some(levels[input].into())
    }
}

fn bounds<'a, V: Vector>(arrivals: impl Iterator<Item = &'a Arrival<V>>) -> Bounds<V> {
    arrivals.map(|it| Bounds::at(it.place)).reduce(|a, b| a.enclosing(&b)).unwrap_or_default()
}

/// Splits some arrivals across their longest side, as a few of them show it.
fn halve<'a, V: Vector>(
    part: &'a mut [Arrival<V>],
    splits: &mut Vec<(usize, f64)>,
) -> [&'a mut [Arrival<V>]; 2] {
    let (Bounds { min, max }, middle) =
        (bounds(part.iter().step_by(part.len() / 8)), part.len() / 2);
    let sides = max.minus(&min);
    let axis = (0..V::AXES).max_by(|&a, &b| sides[a].total_cmp(&sides[b])).unwrap_or(0);
    part.select_nth_unstable_by(middle, |a, b| a.place[axis].total_cmp(&b.place[axis]));
    splits.push((axis, part[middle].place[axis]));
    part.split_at_mut(middle).into()
}

/// One leaf's arrivals.
struct Census<V> {
    counts: [f64; 2],
    /// The area that they reach. It is an area in three dimensions too, as a globe's is.
    room: f64,
    /// Their bounds, with a margin for those that the sample missed.
    cover: Bounds<V>,
}

impl<V: Vector> Census<V> {
    fn of(arrivals: &[Arrival<V>]) -> Self {
        let bounds = bounds(arrivals.iter());
        let size = arrivals.iter().map(|it| it.size).sum::<f64>() / arrivals.len().max(1) as f64;
        let side = |axis: usize| bounds.max[axis % V::AXES] - bounds.min[axis % V::AXES] + size;
        Self {
            counts: [0, 1]
                .map(|input| arrivals.iter().filter(|it| it.input == input).count() as f64),
            room: (0..V::AXES).map(|axis| side(axis) * side(axis + 1)).fold(1e-200, larger),
            cover: bounds.grown(bounds.extent() / 4.0 + size),
        }
    }
}
