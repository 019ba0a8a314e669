//! The shape that is sought.

use std::marker::PhantomData;

use crate::error::{SetupError, check_distance};
use crate::space::{Geometry, Measure, Plane, Shape, Space, Vector};

const MOST_POINTS: usize = 256;
/// A simplex this small, for the pattern's size, is rounding error.
const FLAT: f64 = 1e-9;

/// From 2 to 256 points, of which only the distances and the handedness matter.
///
/// ```
/// use conjunct::{Pattern, Plane, Sky, arcsec};
///
/// let points = [Plane.point(0.0, 0.0)?, Plane.point(4.0, 0.0)?, Plane.point(0.0, 3.0)?];
/// let triangle = Pattern::new(&points)?;
/// assert_eq!(triangle.size(), 5.0);
///
/// let on_the_sky: Pattern<Sky> = triangle.in_units(arcsec(2.0))?;
/// assert_eq!(on_the_sky.size(), arcsec(10.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pattern<S> {
    len: usize,
    /// Every distance, divided by the longest, row by row.
    proportions: Vec<f64>,
    size: f64,
    pub(super) hand: Option<Hand>,
    space: PhantomData<S>,
}

/// The corners of a pattern's largest triangle or tetrahedron, and the way they turn.
#[derive(Clone, Debug)]
pub(super) struct Hand {
    pub corners: Vec<usize>,
    sign: f64,
}

impl Hand {
    /// Whether the points given to the corners turn the other way. Flat ones turn neither way.
    pub fn is_mirrored<S: Space>(&self, position_of: impl Fn(usize) -> S::Vector) -> bool {
        let mut simplex = [position_of(self.corners[0]); 4];
        for (position, &corner) in simplex.iter_mut().zip(&self.corners) {
            *position = position_of(corner);
        }
        S::turn(&simplex) * self.sign < -flatness::<S>(&simplex)
    }
}

impl<S: Space> Pattern<S> {
    /// The pattern of these points, in this order. A rectangle stands for its centre.
    ///
    /// # Errors
    /// If there are fewer than 2 or more than 256, or all are at one place.
    pub fn new(points: &[Shape<S>]) -> Result<Self, SetupError> {
        if !(2..=MOST_POINTS).contains(&points.len()) {
            return Err(SetupError::PatternLength(points.len()));
        }
        let points: Vec<_> = points.iter().map(|shape| S::centre(&shape.0)).collect();
        let row = |from| points.iter().map(move |to| S::point_distance(from, to));
        let distances: Vec<f64> = points.iter().flat_map(row).collect();
        let size = distances.iter().copied().fold(0.0, f64::max);
        if size == 0.0 {
            return Err(SetupError::PatternAtOnePlace);
        }
        Ok(Self {
            len: points.len(),
            proportions: distances.iter().map(|distance| distance / size).collect(),
            size,
            hand: hand::<S>(&points.iter().map(S::position).collect::<Vec<_>>()),
            space: PhantomData,
        })
    }

    /// The longest distance between two of the points.
    pub fn size(&self) -> S::Distance {
        Measure::from_value(self.size)
    }

    /// How many points there are.
    pub fn points(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn proportion(&self, from: usize, to: usize) -> f64 {
        self.proportions[from * self.len + to]
    }
}

impl Pattern<Plane> {
    /// This drawing in another space, where one of its units is `unit`. On the earth and the sky
    /// x is east and y is north. In a volume it is flat, and so has no mirror image.
    ///
    /// # Errors
    /// If the resulting size is negative, NaN or beyond 10¹⁰⁰.
    pub fn in_units<S: Space>(self, unit: S::Distance) -> Result<Pattern<S>, SetupError> {
        Ok(Pattern {
            len: self.len,
            proportions: self.proportions,
            size: check_distance(self.size * unit.value())?,
            hand: self.hand.filter(|_| S::DIMENSIONS == Plane::DIMENSIONS),
            space: PhantomData,
        })
    }
}

/// The largest turn of these positions that rounding could account for.
fn flatness<S: Space>(simplex: &[S::Vector]) -> f64 {
    let from_first = simplex.iter().map(|position| position.chord_squared(&simplex[0]));
    let size = from_first.fold(0.0, f64::max).sqrt();
    (FLAT * size + S::ROUNDING) * size.powi(S::DIMENSIONS as i32 - 1)
}

fn hand<S: Space>(positions: &[S::Vector]) -> Option<Hand> {
    let mut largest = (0.0f64, [0; 4]);
    for a in 0..positions.len() {
        for b in a + 1..positions.len() {
            for c in b + 1..positions.len() {
                let fourth = if S::DIMENSIONS == 2 { c..c + 1 } else { c + 1..positions.len() };
                for d in fourth {
                    let turn = S::turn(&[a, b, c, d].map(|corner| positions[corner]));
                    // Among equals the first is taken, whatever rounding says.
                    if turn.abs() > largest.0.abs() * (1.0 + FLAT) {
                        largest = (turn, [a, b, c, d]);
                    }
                }
            }
        }
    }
    let (turn, corners) = largest;
    (turn.abs() > flatness::<S>(&corners.map(|corner| positions[corner])))
        .then(|| Hand { corners: corners[..=S::DIMENSIONS].to_vec(), sign: turn.signum() })
}
