//! A coarse picture of an outline, which places most points at one look.

use geo::{Coord, Rect};

use super::edges::{Edge, Where};
use crate::prefetch::prefetch;

/// For each cell, where all its points lie, unless an edge may pass through it.
#[derive(Debug, Default)]
pub struct Raster {
    origin: Coord,
    cells_per_unit: Coord,
    side: usize,
    cells: Box<[Option<Where>]>,
}

impl Raster {
    pub fn new(edges: &[Edge], bounds: Rect, locate: impl Fn(Coord) -> Where) -> Self {
        let side = 2 * edges.len().isqrt() + 8;
        let per_unit =
            |length: f64| Some(side as f64 / length).filter(|it| it.is_finite()).unwrap_or(0.0);
        let cells_per_unit = Coord { x: per_unit(bounds.width()), y: per_unit(bounds.height()) };
        let mut raster = Self { origin: bounds.min(), cells_per_unit, side, cells: Box::default() };
        let crowding = raster.crowding(edges);

        // No edge parts a run of empty cells, so one of its points speaks for it.
        let mut cells = Vec::with_capacity(side * side);
        for (row, counts) in crowding.chunks(side + 1).take(side).enumerate() {
            for run in counts[..side].chunk_by(|a, b| (*a == 0) == (*b == 0)) {
                let column = cells.len() % side;
                let sample = Coord {
                    x: raster.origin.x + (column as f64 + 0.5) / cells_per_unit.x,
                    y: raster.origin.y + (row as f64 + 0.5) / cells_per_unit.y,
                };
                let place = match run[0] {
                    0 if column == 0 || column + run.len() == side => Some(Where::Outside),
                    0 if raster.cell(sample) == [column, row] => Some(locate(sample)),
                    _ => None,
                };
                cells.extend(std::iter::repeat_n(place, run.len()));
            }
        }
        raster.cells = cells.into();
        raster
    }

    /// How many edges' bounds touch each cell, in rows of `side + 1`. Summing differences keeps
    /// long edges cheap.
    fn crowding(&self, edges: &[Edge]) -> Vec<i32> {
        let width = self.side + 1;
        let mut counts = vec![0; width * width];
        for Edge { line, .. } in edges {
            let ([a, b], [c, d]) = (self.cell(line.start), self.cell(line.end));
            let (left, right) = (a.min(c), a.max(c) + 1);
            for (row, step) in [(b.min(d), 1), (b.max(d) + 1, -1)] {
                counts[row * width + left] += step;
                counts[row * width + right] -= step;
            }
        }
        let mut across = 0;
        for at in 0..counts.len() {
            across += counts[at];
            counts[at] = across + at.checked_sub(width).map_or(0, |below| counts[below]);
        }
        counts
    }

    /// It never decreases along an axis, which is all that exactness needs.
    #[inline]
    fn cell(&self, point: Coord) -> [usize; 2] {
        let offset = point - self.origin;
        [offset.x * self.cells_per_unit.x, offset.y * self.cells_per_unit.y]
            .map(|it| (it as usize).min(self.side - 1))
    }

    #[inline]
    fn at(&self, point: Coord) -> &Option<Where> {
        let [column, row] = self.cell(point);
        &self.cells[row * self.side + column]
    }

    #[inline]
    pub fn prefetch(&self, point: Coord) {
        prefetch(self.at(point));
    }

    /// Where a point within the bounds lies, if its cell says.
    #[inline]
    pub fn locate(&self, point: Coord) -> Option<Where> {
        *self.at(point)
    }
}
