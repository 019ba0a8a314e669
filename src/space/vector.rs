//! Small fixed-size vectors and the boxes they span.

use std::fmt::Debug;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// A position in two or three Cartesian dimensions.
pub trait Vector:
    Copy + Debug + PartialEq + Send + Sync + 'static + Index<usize, Output = f64> + IndexMut<usize>
{
    /// The number of dimensions.
    const AXES: usize;

    /// Builds a vector one axis at a time.
    fn from_fn(coordinate: impl FnMut(usize) -> f64) -> Self;

    /// The vector from `origin` to `self`.
    #[inline]
    fn minus(&self, origin: &Self) -> Self {
        Self::from_fn(|axis| self[axis] - origin[axis])
    }

    /// The scalar product.
    #[inline]
    fn dot(&self, other: &Self) -> f64 {
        (1..Self::AXES).fold(self[0] * other[0], |sum, axis| sum + self[axis] * other[axis])
    }

    /// The square of the straight distance to `other`.
    #[inline]
    fn chord_squared(&self, other: &Self) -> f64 {
        let offset = self.minus(other);
        offset.dot(&offset)
    }
}

impl<const D: usize> Vector for [f64; D] {
    const AXES: usize = D;

    #[inline]
    fn from_fn(coordinate: impl FnMut(usize) -> f64) -> Self {
        std::array::from_fn(coordinate)
    }
}

/// A vector for serde, as three numbers.
pub mod coordinates {
    use super::{Deserialize, Serialize, Vector};

    pub fn serialize<V: Vector, S: serde::Serializer>(of: &V, to: S) -> Result<S::Ok, S::Error> {
        [0, 1, 2].map(|axis| if axis < V::AXES { of[axis] } else { 0.0 }).serialize(to)
    }

    pub fn deserialize<'a, V: Vector, D: serde::Deserializer<'a>>(from: D) -> Result<V, D::Error> {
        <[f64; 3]>::deserialize(from).map(|all| V::from_fn(|axis| all[axis]))
    }
}

/// The signed volume of the parallelepiped on three vectors.
pub fn triple_product(a: [f64; 3], b: [f64; 3], c: [f64; 3]) -> f64 {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]].dot(&c)
}

/// The larger of two numbers, in one instruction: `f64::max` pays to handle NaN, which no
/// coordinate can be.
#[inline]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The smaller of two numbers; see [`larger`].
#[inline]
pub fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// An axis-aligned box, edges included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "V: Vector")]
pub struct Bounds<V> {
    #[serde(with = "coordinates")]
    pub min: V,
    #[serde(with = "coordinates")]
    pub max: V,
}

impl<V: Vector> Default for Bounds<V> {
    fn default() -> Self {
        Self::at(V::from_fn(|_| 0.0))
    }
}

impl<V: Vector> Bounds<V> {
    /// The box that holds only `point`.
    #[inline]
    pub fn at(point: V) -> Self {
        Self { min: point, max: point }
    }

    /// This box with `margin` added on every side.
    #[inline]
    pub fn grown(&self, margin: f64) -> Self {
        Self {
            min: V::from_fn(|axis| self.min[axis] - margin),
            max: V::from_fn(|axis| self.max[axis] + margin),
        }
    }

    /// Whether the boxes share a point.
    #[inline]
    pub fn touches(&self, other: &Self) -> bool {
        (0..V::AXES)
            .all(|axis| self.min[axis] <= other.max[axis] && other.min[axis] <= self.max[axis])
    }

    /// The smallest box round both.
    #[inline]
    pub fn enclosing(&self, other: &Self) -> Self {
        Self {
            min: V::from_fn(|axis| smaller(self.min[axis], other.min[axis])),
            max: V::from_fn(|axis| larger(self.max[axis], other.max[axis])),
        }
    }

    /// The length of each side; zero on unused axes.
    #[inline]
    pub fn sides(&self) -> [f64; 3] {
        std::array::from_fn(
            |axis| if axis < V::AXES { self.max[axis] - self.min[axis] } else { 0.0 },
        )
    }

    /// The length of the longest side.
    #[inline]
    pub fn extent(&self) -> f64 {
        let sides = self.max.minus(&self.min);
        (1..V::AXES).fold(sides[0], |longest, axis| larger(longest, sides[axis]))
    }
}
