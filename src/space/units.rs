//! Distances that carry their unit.

use std::fmt::Debug;

/// A distance in some space: a plain `f64`, a [`Length`] or an [`Angle`].
pub trait Measure: Copy + Debug + PartialOrd + Send + Sync + 'static {
    /// The distance of `value` plane units, metres or arcseconds.
    fn from_value(value: f64) -> Self;
    /// This distance in plane units, metres or arcseconds.
    fn value(self) -> f64;
}

/// A distance on the earth, made by [`metres`] or [`kilometres`].
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Length {
    /// The length in metres.
    pub metres: f64,
}

/// A distance on the sky, made by [`arcsec`] or [`degrees`].
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Angle {
    /// The angle in arcseconds.
    pub arcsec: f64,
}

/// A length in metres.
pub const fn metres(metres: f64) -> Length {
    Length { metres }
}

/// A length in kilometres.
///
/// ```
/// assert_eq!(conjunct::kilometres(1.5), conjunct::metres(1500.0));
/// ```
pub const fn kilometres(kilometres: f64) -> Length {
    metres(kilometres * 1000.0)
}

/// An angle in arcseconds.
pub const fn arcsec(arcsec: f64) -> Angle {
    Angle { arcsec }
}

/// An angle in degrees.
///
/// ```
/// assert_eq!(conjunct::degrees(0.5), conjunct::arcsec(1800.0));
/// ```
pub const fn degrees(degrees: f64) -> Angle {
    arcsec(degrees * 3600.0)
}

impl Measure for f64 {
    fn from_value(value: f64) -> Self {
        value
    }

    fn value(self) -> f64 {
        self
    }
}

impl Measure for Length {
    fn from_value(value: f64) -> Self {
        metres(value)
    }

    fn value(self) -> f64 {
        self.metres
    }
}

impl Measure for Angle {
    fn from_value(value: f64) -> Self {
        arcsec(value)
    }

    fn value(self) -> f64 {
        self.arcsec
    }
}
