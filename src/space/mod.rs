//! The plane, the earth and the sky: shapes, distances and units.

mod circle;
mod convert;
mod flat;
mod geometry;
mod globe;
mod surface;
mod units;
mod vector;

pub use flat::{Flat, Plane, Volume};
pub(crate) use geometry::{Chart, Geometry, Reach};
pub use surface::{Earth, Sky};
pub use units::{Angle, Length, Measure, arcsec, degrees, kilometres, metres};
pub(crate) use vector::{Bounds, Vector, coordinates, larger, smaller};

/// No coordinate is larger than this, so squares and their sums stay finite.
pub(crate) const LARGEST_COORDINATE: f64 = 1e100;

/// Where shapes live: [`Plane`](const@Plane), [`Volume`](const@Volume), [`Earth`] or [`Sky`].
/// This trait is sealed.
pub trait Space: Geometry {
    /// How far apart two shapes are.
    type Distance: Measure;
}

/// Why some coordinates make no shape.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeError {
    /// A coordinate is NaN, or beyond ±10¹⁰⁰.
    #[error("the coordinate {0:e} is not a number between -1e100 and 1e100")]
    Coordinate(f64),
    /// A latitude or declination lies beyond a pole.
    #[error("the latitude or declination {0} is outside -90 to 90")]
    Latitude(f64),
    /// A radius is negative, NaN, or beyond 10¹⁰⁰.
    #[error("the radius {0} is not between 0 and 1e100")]
    Radius(f64),
    /// A rectangle's lower edge lies above its upper edge.
    #[error("the rectangle's minimum {min} is greater than its maximum {max}")]
    Inverted {
        /// The lower edge.
        min: f64,
        /// The upper edge.
        max: f64,
    },
}

fn check_coordinate(value: f64) -> Result<f64, ShapeError> {
    // Adding zero turns -0 into 0, so that equal places have equal bits.
    if value.abs() <= LARGEST_COORDINATE {
        Ok(value + 0.0)
    } else {
        Err(ShapeError::Coordinate(value))
    }
}

fn check_order(min: f64, max: f64) -> Result<(), ShapeError> {
    if min <= max { Ok(()) } else { Err(ShapeError::Inverted { min, max }) }
}

/// A point or an axis-aligned rectangle whose coordinates have been checked.
///
/// Each space makes its own, and on the plane and the earth they also convert from the points,
/// coordinates and rectangles of [`geo`].
///
/// ```
/// use conjunct::{Earth, Shape};
///
/// let pacific = Earth.rect(170.0, -10.0, -60.0, 10.0)?; // across the antimeridian
/// let buoy = Shape::<Earth>::try_from(geo::Point::new(-120.0, 0.0))?;
/// assert_eq!(pacific.distance(&buoy).metres, 0.0);
/// # Ok::<(), conjunct::ShapeError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape<S: Space>(pub(crate) S::Form);

impl<S: Space> Shape<S> {
    /// The rectangle between two corners, for code that is generic over the space. The third
    /// coordinate counts only in a [`Volume`](const@Volume).
    ///
    /// # Errors
    /// If a coordinate is out of range, or a minimum exceeds its maximum on an axis that does
    /// not wrap.
    #[inline]
    pub fn from_corners(min: [f64; 3], max: [f64; 3]) -> Result<Self, ShapeError> {
        S::form(min, max).map(Self)
    }

    /// Fills the place of a record that has no shape.
    #[cfg(feature = "cli")]
    pub(crate) fn placeholder() -> Self {
        Self(S::Form::default())
    }

    /// The lower corner: x, y and z, or longitude, latitude and zero.
    pub fn min(&self) -> [f64; 3] {
        S::corners(&self.0)[0]
    }

    /// The upper corner. Its longitude is less than that of [`min`](Self::min) if the shape
    /// crosses the seam.
    pub fn max(&self) -> [f64; 3] {
        S::corners(&self.0)[1]
    }

    /// The point in the middle.
    pub fn centre(&self) -> Self {
        Self(S::centre(&self.0))
    }

    /// The shortest distance to `other`; zero if they touch.
    pub fn distance(&self, other: &Self) -> S::Distance {
        Measure::from_value(S::distance(&self.0, &other.0))
    }

    /// The centre of the overlap with `other`, or else the point halfway across the gap.
    pub fn meeting_point(&self, other: &Self) -> Self {
        Self(S::meeting_point(&self.0, &other.0))
    }
}
