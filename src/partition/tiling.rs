//! Cutting space into tiles that hold equal shares of a sample.

use serde::{Deserialize, Serialize};

use crate::space::{Bounds, Vector};

/// A k-d tree over the embedding, so the seam and the poles need no care.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tiling {
    /// Each node's axis and the least coordinate of its upper half. The root is at 1, and the
    /// children of n at 2n and 2n + 1; the tiles follow the last node.
    cuts: Vec<(usize, f64)>,
    /// For each tile, the coordinates at which others begin.
    ends: Vec<[f64; 3]>,
}

impl Tiling {
    /// `tiles` is rounded up to a power of two.
    pub fn new<V: Vector>(mut sample: Vec<V>, tiles: usize) -> Self {
        let cuts = vec![(0, f64::INFINITY); tiles.next_power_of_two()];
        let mut tiling = Self { cuts, ends: Vec::new() };
        tiling.cut(1, &mut sample);
        tiling.ends = (0..tiling.tiles()).map(|tile| tiling.end(tile)).collect();
        tiling
    }

    fn end(&self, tile: usize) -> [f64; 3] {
        let (mut node, mut end) = (self.cuts.len() + tile, [f64::INFINITY; 3]);
        while node > 1 {
            let (axis, at) = self.cuts[node / 2];
            if node % 2 == 0 {
                end[axis] = end[axis].min(at);
            }
            node /= 2;
        }
        end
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
            let mut nodes = [1; ABREAST];
            for _ in 0..self.cuts.len().ilog2() {
                for (node, bounds) in nodes.iter_mut().zip(boxes) {
                    let (axis, at) = self.cuts[*node];
                    *node = 2 * *node + usize::from(bounds.min[axis] >= at);
                }
            }
            for (at, (node, bounds)) in nodes.into_iter().zip(boxes).enumerate() {
                let tile = node - self.cuts.len();
                if (0..V::AXES).all(|axis| bounds.max[axis] < self.ends[tile][axis]) {
                    visit(first + at, tile);
                } else {
                    self.descend(1, bounds, &mut |tile| visit(first + at, tile));
                }
            }
        }
    }

    fn descend<V: Vector>(
        &self,
        mut node: usize,
        bounds: &Bounds<V>,
        visit: &mut impl FnMut(usize),
    ) {
        while node < self.cuts.len() {
            let (axis, at) = self.cuts[node];
            let [from, to] = [bounds.min, bounds.max].map(|it| usize::from(it[axis] >= at));
            if from != to {
                self.descend(2 * node + 1, bounds, visit);
            }
            node = 2 * node + from;
        }
        visit(node - self.cuts.len());
    }
}
