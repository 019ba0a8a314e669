//! Conversions from the types of `geo`.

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
