//! Tiles for workers that share nothing: which get a record, and which one owns a result.
//!
//! Every record is grown by a halo, so that those of any one result overlap two by two. Boxes that
//! do so all share a corner, the greatest of their lower ones. The tile of that corner has them
//! all, and owns the result. It is all done in the embedding, which has no seam and no poles.

use serde::{Deserialize, Serialize};

use super::tiling::Tiling;
use crate::space::{Bounds, Shape, Space, Vector, larger};

/// With cells this many halos wide, a point has about 1.03 copies for each axis.
const HALOS_PER_CELL: f64 = 64.0;

/// A record with its halo, in any space.
pub type Place = Bounds<[f64; 3]>;

pub fn place<S: Space>(shape: &Shape<S>, radius: f64, halo: f64) -> Place {
    let Bounds { min, max } = S::bounds(&shape.0);
    let widened = |from: S::Vector| {
        Vector::from_fn(|axis| if axis < S::Vector::AXES { from[axis] } else { 0.0 })
    };
    let size: f64 = (0..S::Vector::AXES).map(|axis| min[axis].abs() + max[axis].abs()).sum();
    let reach = halo + S::reach(radius).margin;
    // Rounding must never part two boxes that touch.
    let margin = reach * (1.0 + 1e-9) + S::ROUNDING + 2.0 * size * f64::EPSILON;
    let grown = Bounds { min, max }.grown(margin);
    Bounds { min: widened(grown.min), max: widened(grown.max) }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Atlas {
    /// Equal shares of a sample.
    Sampled(Tiling),
    /// For a stream, which has no sample and must be cut the same way after a restart: the cells of
    /// a grid, dealt out by a hash. Changing either would strand what a query has stored.
    Hashed { cell: f64, tiles: usize },
}

impl Atlas {
    pub fn sampled(sample: &[Place], tiles: usize) -> Self {
        Self::Sampled(Tiling::new(sample.iter().map(|it| it.min).collect(), tiles))
    }

    /// With no halo there is nothing to size the cells by, and so only one tile.
    pub fn hashed(halo: f64, tiles: usize) -> Self {
        Self::Hashed { cell: halo * HALOS_PER_CELL, tiles: if halo > 0.0 { tiles } else { 1 } }
    }

    /// Shows `visit` the number of each record with each of its tiles, once.
    pub fn each_touching(&self, places: &[Place], mut visit: impl FnMut(usize, usize)) {
        let (cell, tiles) = match *self {
            Self::Sampled(ref tiling) => return tiling.each_touching(places, visit),
            Self::Hashed { cell, tiles } => (cell, tiles),
        };
        let mut own = Vec::new();
        for (number, place) in places.iter().enumerate() {
            let [min, max] =
                [place.min, place.max].map(|at| at.map(|it| (it / cell).floor() as i64));
            let [xs, ys, zs] = [0, 1, 2].map(|axis| min[axis]..=max[axis]);
            if (0..3).map(|axis| max[axis].abs_diff(min[axis]) as f64 + 1.0).product::<f64>()
                > (8 * tiles) as f64
            {
                (0..tiles).for_each(|tile| visit(number, tile));
                continue;
            }
            for (x, y) in xs.flat_map(|x| ys.clone().map(move |y| (x, y))) {
                own.extend(zs.clone().map(|z| hash([x, y, z]) % tiles));
            }
            own.sort_unstable();
            own.dedup();
            own.drain(..).for_each(|tile| visit(number, tile));
        }
    }

    /// The tile that owns each result, given the places of its records.
    pub fn owners<R: Iterator<Item = Place>>(
        &self,
        results: impl Iterator<Item = R>,
    ) -> Vec<usize> {
        let corner = |records: R| {
            let greatest = records
                .map(|it| it.min)
                .reduce(|a, b| Vector::from_fn(|axis| larger(a[axis], b[axis])));
            Bounds::at(greatest.unwrap_or_default())
        };
        let corners: Vec<_> = results.map(corner).collect();
        let mut owners = vec![0; corners.len()];
        self.each_touching(&corners, |result, tile| owners[result] = tile);
        owners
    }
}

fn hash(cell: [i64; 3]) -> usize {
    let mix = |state: u64, at: &i64| {
        (state.rotate_left(29) ^ *at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    (cell.iter().fold(0, mix) >> 33) as usize
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::space::{Earth, Plane, Sky, Volume};

    /// Whole numbers put many edges on the cuts. On a globe they cover the seam and both poles.
    fn the_owner_has_both_records<S: Space>(within: f64) {
        let rng = &mut rand_pcg::Pcg64::seed_from_u64(1);
        let mut shape = |size: f64| {
            let min = [180, 90, 2].map(|limit| f64::from(rng.random_range(-limit..=limit)));
            Shape::<S>::from_corners(min, [min[0] + size, (min[1] + size).min(90.0), min[2]])
                .unwrap()
        };
        let shapes: Vec<_> = (0..900).map(|number| shape([0.0, 0.0, 3.0][number % 3])).collect();
        let (reach, mut pairs) = (S::reach(within), 0);
        let places: Vec<_> = shapes.iter().map(|it| place(it, 0.0, reach.margin / 2.0)).collect();
        for atlas in [Atlas::sampled(&places, 64), Atlas::hashed(within / 100.0, 7)] {
            let mut tiles = vec![Vec::new(); places.len()];
            atlas.each_touching(&places, |number, tile| tiles[number].push(tile));
            for (a, b) in (0..900).flat_map(|a| (0..a).map(move |b| (a, b))) {
                if S::meets(&shapes[a].0, &shapes[b].0, &reach) {
                    let owner = atlas.owners([[places[a], places[b]].into_iter()].into_iter())[0];
                    assert_eq!(
                        [a, b].map(|it| tiles[it].iter().filter(|&&it| it == owner).count()),
                        [1, 1]
                    );
                    pairs += 1;
                }
            }
        }
        assert!(pairs > 500, "{pairs}");
    }

    #[test]
    fn every_pair_has_an_owner() {
        the_owner_has_both_records::<Plane>(5.0);
        the_owner_has_both_records::<Volume>(5.0);
        the_owner_has_both_records::<Earth>(500_000.0);
        the_owner_has_both_records::<Sky>(18_000.0);
    }
}
