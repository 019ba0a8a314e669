//! Seeded test data, spread in awkward ways over awkward places.

use conjunct::{Earth, Plane, Shape, Sky, Space, Volume};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

pub fn seeded(seed: u64) -> Pcg64 {
    Pcg64::seed_from_u64(seed)
}

/// A stretch of a space, on which test coordinates run from about 0 to 100.
pub trait Field: Space {
    /// Where the field starts. On a globe it straddles the seam.
    const ORIGIN: [f64; 3];
    /// The coordinates of one step.
    const STEP: f64;
    /// Roughly the distance of one step.
    const STRIDE: f64;
    /// The least radius of curvature, on a globe.
    const RADIUS: Option<f64> = None;
    const AXES: usize = 2;

    fn coordinates(steps: [f64; 3]) -> [f64; 3] {
        [0, 1, 2].map(|axis| {
            if axis < Self::AXES { Self::ORIGIN[axis] + steps[axis] * Self::STEP } else { 0.0 }
        })
    }
}

impl Field for Plane {
    const ORIGIN: [f64; 3] = [-50.0, 1000.0, 0.0];
    const STEP: f64 = 1.0;
    const STRIDE: f64 = 1.0;
}

impl Field for Volume {
    const ORIGIN: [f64; 3] = [-50.0, 0.0, 7.0];
    const STEP: f64 = 1.0;
    const STRIDE: f64 = 1.0;
    const AXES: usize = 3;
}

impl Field for Earth {
    const ORIGIN: [f64; 3] = [179.25, 30.0, 0.0];
    const STEP: f64 = 1.0 / 64.0;
    const STRIDE: f64 = 1700.0;
    const RADIUS: Option<f64> = Some(6_335_439.327_292_82);
}

impl Field for Sky {
    const ORIGIN: [f64; 3] = [-0.75, -20.0, 0.0];
    const STEP: f64 = 1.0 / 64.0;
    const STRIDE: f64 = 55.0;
    const RADIUS: Option<f64> = Some(206_264.806_247_096_36);
}

/// A rectangle's corners, with longitudes not yet wrapped.
pub type Corners = [[f64; 3]; 2];

pub fn shape<S: Space>([min, max]: Corners) -> Shape<S> {
    Shape::from_corners(min, max).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spread {
    Even,
    Clustered,
    Duplicated,
    Collinear,
    MixedSizes,
}

impl Spread {
    pub const ALL: [Self; 5] =
        [Self::Even, Self::Clustered, Self::Duplicated, Self::Collinear, Self::MixedSizes];

    /// A rectangle in steps, or a point if `side` is zero.
    pub fn steps(self, rng: &mut Pcg64, side: f64) -> Corners {
        let mut random = |scale: f64| [(); 3].map(|()| rng.random::<f64>() * scale);
        let mut sides = random(side);
        let min = match self {
            Self::Even => random(100.0),
            Self::Clustered => {
                let spot = (random(3.0)[0].floor() + 0.5) * 30.0;
                let spread = random(1.0)[0].powi(3) * 15.0;
                random(spread).map(|offset| spot + offset)
            }
            // Whole numbers also make edges touch exactly.
            Self::Duplicated => {
                sides = sides.map(f64::floor);
                random(4.0).map(|offset| 44.0 + 2.0 * offset.floor())
            }
            Self::Collinear => [random(100.0)[0], 50.0, 50.0],
            Self::MixedSizes => {
                let scale = 10f64.powf(random(5.0)[0] - 3.7);
                sides = sides.map(|length| length * scale);
                random(100.0)
            }
        };
        [min, [0, 1, 2].map(|axis| min[axis] + sides[axis])]
    }

    pub fn corners<S: Field>(self, rng: &mut Pcg64, side: f64) -> Corners {
        self.steps(rng, side).map(S::coordinates)
    }
}

/// Seconds that mostly rise, with some disorder and the odd stray.
pub fn unruly_time(rng: &mut Pcg64, number: usize) -> i64 {
    match rng.random_range(0..50) {
        0 => 1_000_000 * i64::from(number.is_multiple_of(7)),
        1..10 => number as i64 - rng.random_range(0..40),
        _ => number as i64,
    }
}
