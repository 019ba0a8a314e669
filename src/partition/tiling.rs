//! Cutting space into tiles that hold equal shares of a sample.

use serde::{Deserialize, Serialize};

use crate::space::{Bounds, Vector};

/// A k-d tree over the embedding, so the seam and the poles need no care.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tiling {
    /// Each node's axis and the least coordinate of its upper half. The root is at 1, and the
    /// children of n at 2n and 2n + 1; the tiles follow the last node.
    cuts: Vec<(usize, f64)>,
}

impl Tiling {
    /// `tiles` is rounded up to a power of two.
    pub fn new<V: Vector>(mut sample: Vec<V>, tiles: usize) -> Self {
        let mut tiling = Self { cuts: vec![(0, f64::INFINITY); tiles.next_power_of_two()] };
        tiling.cut(1, &mut sample);
        tiling
    }

    fn cut<V: Vector>(&mut self, node: usize, sample: &mut [V]) {
        if node >= self.cuts.len() || sample.is_empty() {
            return;
        }
        let len = sample.len();
        let mut quantile = |axis: usize, rank: usize| {
            sample.select_nth_unstable_by(rank, |a, b| a[axis].total_cmp(&b[axis])).1[axis]
        };
        // The middle half's spread, as an outlier would make any axis look the longest.
        let spreads: Vec<f64> = (0..V::AXES)
            .map(|axis| quantile(axis, len * 3 / 4) - quantile(axis, len / 4))
            .collect();
        let axis = (0..V::AXES).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b])).unwrap_or(0);
        self.cuts[node] = (axis, quantile(axis, len / 2));
        let (lower, upper) = sample.split_at_mut(len / 2);
        self.cut(2 * node, lower);
        self.cut(2 * node + 1, upper);
    }

    pub fn tiles(&self) -> usize {
        self.cuts.len()
    }

    /// Shows `visit` the place of each box in the list, with each tile that it reaches into. Two
    /// boxes that touch share a tile.
    #[inline]
    pub fn each_touching<V: Vector>(
        &self,
        boxes: &[Bounds<V>],
        mut visit: impl FnMut(usize, usize),
    ) {
        const ABREAST: usize = 32;
        for (boxes, first) in boxes.chunks(ABREAST).zip((0..).step_by(ABREAST)) {
            // Each step down waits for the one before, so many boxes go down side by side.
            let (mut nodes, mut is_cut) = ([1; ABREAST], [false; ABREAST]);
            for _ in 0..self.cuts.len().ilog2() {
                for ((node, is_cut), bounds) in nodes.iter_mut().zip(&mut is_cut).zip(boxes) {
                    let [from, to] = self.halves(*node, bounds);
                    *is_cut |= from != to;
                    *node = 2 * *node + from;
                }
            }
            for (at, bounds) in boxes.iter().enumerate() {
                if is_cut[at] {
                    self.descend(1, bounds, &mut |tile| visit(first + at, tile));
                } else {
                    visit(first + at, nodes[at] - self.cuts.len());
                }
            }
        }
    }

    /// The first and the last half of a node that a box reaches into.
    #[inline]
    fn halves<V: Vector>(&self, node: usize, bounds: &Bounds<V>) -> [usize; 2] {
        let (axis, at) = self.cuts[node];
        [bounds.min[axis] >= at, bounds.max[axis] >= at].map(usize::from)
    }

    fn descend<V: Vector>(
        &self,
        mut node: usize,
        bounds: &Bounds<V>,
        visit: &mut impl FnMut(usize),
    ) {
        while node < self.cuts.len() {
            let [from, to] = self.halves(node, bounds);
            if from != to {
                self.descend(2 * node + 1, bounds, visit);
            }
            node = 2 * node + from;
        }
        visit(node - self.cuts.len());
    }
}
