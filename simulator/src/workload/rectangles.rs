//! Two streams of rectangles on the plane.

use conjunct::Side;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::seeded;

const SQUARE: f64 = 10.0;
const HOT_SPOTS: usize = 20;

/// `xmin`, `ymin`, `xmax`, `ymax`.
pub type Rectangle = [f64; 4];

/// Osborn's workload, and four ways to make it harder.
///
/// ```
/// use conjunct_sim::workload::Rectangles;
///
/// let (_, [xmin, _, xmax, _]) = Rectangles::Osborn.generate(2000, 1).next().unwrap();
/// assert!((xmax - xmin - 10.0).abs() < 1e-9);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rectangles {
    /// Squares of side 10, spread evenly over two extents that share a quarter of their area.
    Osborn,
    /// Half of the squares crowd into twenty spots that the two streams share.
    HotSpots,
    /// Both extents move by twice their width in the course of the run.
    Drift,
    /// Sides run from 0.001 to 100, evenly in the logarithm.
    MixedSizes,
    /// The right stream sends nine records for each of the left's.
    UnequalRates,
}

impl Rectangles {
    /// The extent of one side of Osborn's workload, which is `10·√n` wide.
    pub fn extent(n: usize, side: Side) -> Rectangle {
        let width = SQUARE * (n as f64).sqrt();
        let origin = if side == Side::Left { 0.0 } else { width / 2.0 };
        [origin, origin, origin + width, origin + width]
    }

    /// `2·n` rectangles in their order of arrival: `n` on each side, unless the rates are unequal.
    pub fn generate(self, n: usize, seed: u64) -> impl Iterator<Item = (Side, Rectangle)> {
        let mut rng = seeded(seed);
        let width = Self::extent(n, Side::Left)[2];
        let spots =
            [[(); 2]; HOT_SPOTS].map(|spot| spot.map(|()| width * rng.random_range(0.5..1.0)));
        let period = if self == Self::UnequalRates { 10 } else { 2 };
        (0..n.saturating_mul(2)).map(move |number| {
            let side = if number % period == 0 { Side::Left } else { Side::Right };
            let origin = if side == Side::Left { 0.0 } else { width / 2.0 };
            let mut corner = [(); 2].map(|()| origin + (width - SQUARE) * rng.random::<f64>());
            let mut size = SQUARE;
            match self {
                Self::HotSpots if rng.random() => {
                    let spot = spots[rng.random_range(0..HOT_SPOTS)];
                    corner =
                        spot.map(|at| at + width / 60.0 * rng.sample::<f64, _>(StandardNormal));
                }
                Self::Drift => corner = corner.map(|at| at + width * number as f64 / n as f64),
                Self::MixedSizes => size = 10f64.powf(rng.random_range(-3.0..2.0)),
                _ => {}
            }
            (side, [corner[0], corner[1], corner[0] + size, corner[1] + size])
        })
    }
}
