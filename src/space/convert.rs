//! Conversions from the types of `geo`.

use serde::{Deserialize, Serialize};

use super::{Shape, ShapeError, Space};

impl<S: Space> TryFrom<geo::Coord> for Shape<S> {
    type Error = ShapeError;

    fn try_from(coord: geo::Coord) -> Result<Self, ShapeError> {
        geo::Rect::new(coord, coord).try_into()
    }
}

impl<S: Space> TryFrom<geo::Point> for Shape<S> {
    type Error = ShapeError;

    fn try_from(point: geo::Point) -> Result<Self, ShapeError> {
        point.0.try_into()
    }
}

/// A `geo::Rect` orders its corners, so it never crosses the seam.
impl<S: Space> TryFrom<geo::Rect> for Shape<S> {
    type Error = ShapeError;

    fn try_from(rect: geo::Rect) -> Result<Self, ShapeError> {
        let (min, max) = (rect.min(), rect.max());
        Self::from_corners([min.x, min.y, 0.0], [max.x, max.y, 0.0])
    }
}

/// As its lower corner, and its upper one unless it is a point.
impl<S: Space> Serialize for Shape<S> {
    fn serialize<T: serde::Serializer>(&self, serializer: T) -> Result<T::Ok, T::Error> {
        let [min, max] = S::corners(&self.0);
        (min, Some(max).filter(|&max| max != min)).serialize(serializer)
    }
}

impl<'de, S: Space> Deserialize<'de> for Shape<S> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (min, max): (_, Option<_>) = Deserialize::deserialize(deserializer)?;
        Self::from_corners(min, max.unwrap_or(min)).map_err(serde::de::Error::custom)
    }
}
