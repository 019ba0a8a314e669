//! A geometry's edges, filed in horizontal bands.
//!
//! geo's own prepared geometries cannot be shared by threads, or assume that a polygon is valid.
//! Every decision here is still made by geo's exact predicates.

use geo::kernels::RobustKernel;
use geo::orient::Direction;
use geo::{
    Coord, CoordsIter, Geometry, Intersects, Kernel, Line, LineString, Orient, Orientation,
    Polygon, Rect,
};
use prefetch_index::prefetch_index;

use super::raster::Raster;
use crate::prefetch::{prefetch, prefetch_ends};

/// The bands list no more than this many edges, for each that there is.
const MOST_COPIES: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// A lone point is an edge of no length.
    pub line: Line,
    /// A number for the polygon that it bounds; for a line, 0.
    pub polygon: u32,
    /// 0 for the shell, and then the holes.
    ring: u32,
}

impl Edge {
    /// Whether it has an area on its left.
    pub fn is_boundary(&self) -> bool {
        self.polygon > 0 && self.line.start != self.line.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Where {
    Outside,
    OnEdge,
    Inside,
}

#[derive(Debug)]
pub struct Edges {
    pub all: Vec<Edge>,
    /// One point of each ring, line and lone point.
    pub parts: Vec<Coord>,
    pub bounds: Rect,
    bands_per_unit: f64,
    /// Where each band starts in `banded`, and where the last ends.
    starts: Vec<u32>,
    /// Places in `all`, each band's last first, so that holes come just before their shell.
    banded: Vec<u32>,
    raster: Raster,
}

impl Edges {
    pub fn new(geometry: &Geometry, bounds: Rect) -> Self {
        let mut edges = Self {
            all: Vec::with_capacity(geometry.coords_count()),
            parts: Vec::new(),
            bounds,
            bands_per_unit: 0.0,
            starts: Vec::new(),
            banded: Vec::new(),
            raster: Raster::default(),
        };
        let mut waiting = vec![geometry];
        while let Some(geometry) = waiting.pop() {
            match geometry {
                Geometry::Point(point) => edges.add_line(&vec![point.0].into(), [0; 2]),
                Geometry::MultiPoint(points) => {
                    points.iter().for_each(|it| edges.add_line(&vec![it.0].into(), [0; 2]))
                }
                Geometry::Line(line) => edges.add_line(&line.into(), [0; 2]),
                Geometry::LineString(line) => edges.add_line(line, [0; 2]),
                Geometry::MultiLineString(lines) => {
                    lines.iter().for_each(|it| edges.add_line(it, [0; 2]))
                }
                Geometry::Polygon(polygon) => edges.add_polygon(polygon),
                Geometry::MultiPolygon(polygons) => {
                    polygons.iter().for_each(|it| edges.add_polygon(it))
                }
                Geometry::Rect(rect) => edges.add_polygon(&rect.to_polygon()),
                Geometry::Triangle(triangle) => edges.add_polygon(&triangle.to_polygon()),
                Geometry::GeometryCollection(all) => waiting.extend(all),
            }
        }
        edges.sort_into_bands();
        edges.raster = Raster::new(&edges.all, bounds, |point| edges.locate_among(point, |_| true));
        edges
    }

    fn add_polygon(&mut self, polygon: &Polygon) {
        let (shell, holes) = polygon.orient(Direction::Default).into_inner();
        let polygon = self.parts.len() as u32 + 1;
        for (line, ring) in [shell].iter().chain(&holes).zip(0..) {
            self.add_line(line, [polygon, ring]);
        }
    }

    fn add_line(&mut self, line: &LineString, [polygon, ring]: [u32; 2]) {
        self.parts.extend(line.0.first());
        let alone = if let [point] = line.0[..] { Some(Line::new(point, point)) } else { None };
        self.all.extend(line.lines().chain(alone).map(|line| Edge { line, polygon, ring }));
    }

    fn sort_into_bands(&mut self) {
        let (height, count) = (self.bounds.height(), self.all.len() as f64);
        let crossings: f64 = self.all.iter().map(|edge| edge.line.dy().abs() / height).sum();
        let bands = (count * MOST_COPIES as f64 / crossings.max(MOST_COPIES as f64 / 2.0)).max(1.0);
        self.bands_per_unit = Some(bands / height).filter(|it| it.is_finite()).unwrap_or(0.0);
        self.starts = vec![0; self.band(self.bounds.max().y) + 2];
        let ranges: Vec<_> = self.all.iter().map(|edge| self.bands_of(edge.line)).collect();
        ranges.iter().cloned().flatten().for_each(|band| self.starts[band] += 1);
        let mut total = 0;
        self.starts.iter_mut().for_each(|start| {
            total += *start;
            *start = total;
        });
        self.banded = vec![0; total as usize];
        for (edge, bands) in (0..).zip(ranges) {
            for band in bands {
                self.starts[band] -= 1;
                self.banded[self.starts[band] as usize] = edge;
            }
        }
    }

    #[inline]
    fn band(&self, y: f64) -> usize {
        ((y.min(self.bounds.max().y) - self.bounds.min().y) * self.bands_per_unit) as usize
    }

    fn bands_of(&self, Line { start, end }: Line) -> std::ops::RangeInclusive<usize> {
        self.band(start.y.min(end.y))..=self.band(start.y.max(end.y))
    }

    #[inline]
    fn in_band(&self, band: usize) -> impl Iterator<Item = &Edge> {
        let places = &self.banded[self.starts[band] as usize..self.starts[band + 1] as usize];
        places.iter().map(|&place| &self.all[place as usize])
    }

    /// Each edge whose bounds touch `area`, once.
    pub fn near(&self, area: Rect) -> impl Iterator<Item = &Edge> {
        let (first, last) = (self.band(area.min().y), self.band(area.max().y));
        (first..=last).filter(move |_| self.bounds.intersects(&area)).flat_map(move |band| {
            self.in_band(band).filter(move |Edge { line, .. }| {
                Rect::new(line.start, line.end).intersects(&area)
                    && band == first.max(*self.bands_of(*line).start())
            })
        })
    }

    /// Starts loading what [`locate`](Self::locate) reads at some depth, once the one before
    /// has come. Returns whether it goes deeper.
    #[inline]
    pub fn prefetch(&self, point: Coord, depth: u8) -> bool {
        let band = || self.band(point.y);
        match depth {
            0 => {
                prefetch_ends(&self.raster);
                prefetch_ends(&self.bounds);
                [&self.starts, &self.banded].into_iter().for_each(prefetch);
            }
            1 => {
                self.raster.prefetch(point);
                prefetch(&self.starts[band()]);
            }
            2 if self.raster.locate(point).is_some() => return false,
            2 => prefetch_index(&self.banded, self.starts[band()] as usize),
            _ => self.in_band(band()).for_each(prefetch_ends),
        }
        depth < 3
    }

    #[inline]
    pub fn locate(&self, point: Coord) -> Where {
        if !self.bounds.intersects(&point) {
            return Where::Outside;
        }
        self.raster.locate(point).unwrap_or_else(|| self.locate_among(point, |_| true))
    }

    /// Where a point lies, as far as some of the polygons go. It is inside one whose shell winds
    /// round it and whose holes do not, so parts may overlap, and a ring may cross itself.
    pub fn locate_among(&self, point: Coord, counts: impl Fn(u32) -> bool) -> Where {
        let (mut ring, mut winding, mut has_hole_there, mut is_inside) = ([0; 2], 0, 0, false);
        let mut close = |[polygon, ring]: [u32; 2], winding: i32| match ring {
            _ if winding == 0 || polygon == 0 => {}
            0 => is_inside |= has_hole_there != polygon,
            _ => has_hole_there = polygon,
        };
        for edge in self.in_band(self.band(point.y)) {
            let Line { start, end } = edge.line;
            let (low, high) = if start.y < end.y { (start.y, end.y) } else { (end.y, start.y) };
            let is_clear =
                (point.y < low) | (high < point.y) | (start.x < point.x) & (end.x < point.x);
            if is_clear || !counts(edge.polygon) {
                continue;
            }
            if ring != [edge.polygon, edge.ring] {
                close(ring, winding);
                (ring, winding) = ([edge.polygon, edge.ring], 0);
            }
            let is_to_the_right = (point.x < start.x) & (point.x < end.x)
                || match RobustKernel::orient2d(start, end, point) {
                    Orientation::Collinear => return Where::OnEdge,
                    side => (side == Orientation::CounterClockwise) == (start.y < end.y),
                };
            if is_to_the_right && point.y < high {
                winding += if start.y < end.y { 1 } else { -1 };
            }
        }
        close(ring, winding);
        if is_inside { Where::Inside } else { Where::Outside }
    }
}
