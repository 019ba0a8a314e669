//! Polygons and lines. They lie on a flat map, which on a globe is longitude and latitude.

mod edges;
mod gap;
mod overlap;
mod raster;

use std::sync::{Arc, OnceLock};

use geo::{
    BooleanOps, BoundingRect, Centroid, Coord, CoordsIter, Geometry, MultiPolygon, Rect, Translate,
};
use serde::{Deserialize, Serialize};

use crate::prefetch::prefetch_ends;
use crate::space::{Reach, Space};
use edges::{Edges, Where};

const PREPARED_BYTES_PER_CORNER: usize = 128;

/// A geometry, which is prepared when it is first needed, and once.
#[derive(Clone, Debug)]
pub struct Outline(Arc<Prepared>);

#[derive(Debug)]
struct Prepared {
    geometry: Geometry,
    bounds: Rect,
    edges: OnceLock<Edges>,
}

impl PartialEq for Outline {
    fn eq(&self, other: &Self) -> bool {
        self.0.geometry == other.0.geometry
    }
}

impl Serialize for Outline {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.geometry.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Geometry::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("the geometry is empty or not finite"))
    }
}

impl Outline {
    /// `None` if the geometry is empty, or has a coordinate that is not finite.
    pub fn new(geometry: Geometry) -> Option<Self> {
        // The holes of an invalid polygon may lie outside it.
        let corners: geo::LineString = geometry.coords_iter().collect();
        let bounds = corners
            .bounding_rect()
            .filter(|_| corners.coords().all(|at| (at.x + at.y).is_finite()))?;
        Some(Self(Arc::new(Prepared { geometry, bounds, edges: OnceLock::new() })))
    }

    fn of_box(bounds: Rect) -> Self {
        let geometry = match bounds.width() == 0.0 || bounds.height() == 0.0 {
            true => geo::Line::new(bounds.min(), bounds.max()).into(),
            false => bounds.into(),
        };
        Self(Arc::new(Prepared { geometry, bounds, edges: OnceLock::new() }))
    }

    #[cfg(feature = "cli")]
    pub fn geometry(&self) -> &Geometry {
        &self.0.geometry
    }

    pub fn bounds(&self) -> Rect {
        self.0.bounds
    }

    /// About how much memory it takes once it is prepared.
    pub fn bytes(&self) -> usize {
        size_of::<Prepared>() + PREPARED_BYTES_PER_CORNER * self.0.geometry.coords_count()
    }

    /// Starts loading what it takes to place a figure, if that is a point.
    #[inline]
    pub fn approach<S: Space>(&self, figure: Figure<S>) -> Option<Approach<'_>> {
        prefetch_ends(&self.0.edges);
        Some(Approach { outline: self, point: figure.as_point()?, depth: 0 })
    }

    #[inline]
    fn edges(&self) -> &Edges {
        self.0.edges.get_or_init(|| Edges::new(&self.0.geometry, self.0.bounds))
    }

    fn moved(&self, by: Coord) -> Self {
        let moved = (by.x != 0.0).then(|| Self::new(self.0.geometry.translate(by.x, 0.0)));
        moved.flatten().unwrap_or_else(|| self.clone())
    }

    fn area(&self) -> Option<MultiPolygon> {
        match &self.0.geometry {
            Geometry::Polygon(polygon) => Some(polygon.clone().into()),
            Geometry::MultiPolygon(polygons) => Some(polygons.clone()),
            Geometry::Rect(rect) => Some(rect.to_polygon().into()),
            _ => None,
        }
    }
}

/// The loading of what it takes to place a point in an outline.
pub struct Approach<'a> {
    outline: &'a Outline,
    point: Coord,
    depth: u8,
}

impl Approach<'_> {
    /// Asks for what the last step leads to, and returns whether there is more.
    #[inline]
    pub fn step(&mut self) -> bool {
        self.depth += 1;
        self.outline.edges().prefetch(self.point, self.depth - 1)
    }
}

/// A record's shape, and the outline that it may be only the bounds of.
#[derive(Clone, Copy)]
pub struct Figure<'a, S: Space> {
    pub form: &'a S::Form,
    pub outline: Option<&'a Outline>,
}

impl<S: Space> Figure<'_, S> {
    fn outlined(self) -> Outline {
        self.outline.cloned().unwrap_or_else(|| Outline::of_box(flat_bounds::<S>(self.form)))
    }

    #[inline]
    pub fn as_point(self) -> Option<Coord> {
        let [min, max] = S::corners(self.form);
        (self.outline.is_none() && min == max).then_some(Coord { x: min[0], y: min[1] })
    }

    /// Whether it holds the other, if that is a point and this an outline.
    #[inline]
    fn holds_point(self, other: Self) -> Option<bool> {
        let (outline, point) = (self.outline?, other.as_point()?);
        let mut shifts = turns::<S>(Rect::new(point, point), outline.bounds());
        Some(
            shifts.any(|shift| outline.edges().locate(point + shift) != Where::Outside)
                || self.shares_a_pole(other),
        )
    }

    #[inline]
    fn shares_a_pole(self, other: Self) -> bool {
        let [own, others] = [self, other].map(|it| flat_bounds::<S>(it.form));
        S::IS_GLOBE
            && (own.max().y.min(others.max().y) == 90.0 || own.min().y.max(others.min().y) == -90.0)
    }

    /// The two outlines, once for each whole turn at which their maps overlap.
    fn on_one_map(self, other: Self) -> impl Iterator<Item = [Outline; 2]> {
        let (own, others) = (self.outlined(), other.outlined());
        turns::<S>(others.bounds(), own.bounds()).map(move |shift| {
            // The smaller is moved, as that means preparing it again.
            match own.edges().all.len() < others.edges().all.len() {
                true => [own.moved(-shift), others.clone()],
                false => [own.clone(), others.moved(shift)],
            }
        })
    }

    #[inline]
    fn overlaps(self, other: Self) -> bool {
        self.holds_point(other).or_else(|| other.holds_point(self)).unwrap_or_else(|| {
            self.shares_a_pole(other)
                || self
                    .on_one_map(other)
                    .any(|[a, b]| overlap::shared_point(a.edges(), b.edges()).is_some())
        })
    }

    fn gap(self, other: Self, limit: f64, any: bool) -> Option<gap::Gap<S>> {
        gap::narrowest::<S>(self.outlined().edges(), other.outlined().edges(), limit, any)
    }

    #[inline]
    pub fn meets(self, other: Self, reach: &Reach) -> bool {
        if self.outline.is_none() && other.outline.is_none() {
            return S::meets(self.form, other.form, reach);
        }
        let is_near = || {
            S::overlaps(&S::grow(self.form, reach), other.form)
                && self.gap(other, reach.margin, true).is_some()
        };
        S::overlaps(self.form, other.form) && self.overlaps(other)
            || reach.distance > 0.0 && is_near()
    }

    /// Whether every point of the other is one of its own.
    #[inline]
    pub fn holds(self, other: Self) -> bool {
        if let Some(holds) = self.holds_point(other) {
            return holds;
        }
        if other.as_point().is_some() {
            return S::overlaps(self.form, other.form);
        }
        let holds_bounds = S::enclose(self.form, other.form) == *self.form;
        match (self.outline, other.outline) {
            (None, None) => holds_bounds,
            (None, Some(_)) if holds_bounds => true,
            // Parts on both sides of the seam have bounds that go right round.
            _ if !holds_bounds && !S::IS_GLOBE => false,
            _ => {
                let maps: Vec<_> = self.on_one_map(other).collect();
                maps.iter().any(|[outer, inner]| overlap::holds(outer.edges(), inner.edges()))
                    || maps.len() > 1 && self.holds_across_the_seam(other)
            }
        }
    }

    /// The same, where each half of the other is held by another turn of this.
    fn holds_across_the_seam(self, other: Self) -> bool {
        let (own, others) = (self.outlined(), other.outlined());
        let copies = turns::<S>(own.bounds(), others.bounds())
            .map(|shift| own.moved(shift).0.geometry.clone());
        let repeated = Outline::new(Geometry::GeometryCollection(copies.collect()));
        repeated.is_some_and(|repeated| overlap::holds(repeated.edges(), others.edges()))
    }

    /// The distance, which must be at most `limit`.
    pub fn distance(self, other: Self, limit: f64) -> f64 {
        let gap = (limit > 0.0 && !self.overlaps(other))
            .then(|| self.gap(other, S::reach(limit).margin, false));
        gap.map_or(0.0, |gap| gap.map_or(limit, |gap| gap.distance))
    }

    /// The centre of the overlap, or the point halfway across a gap of at most `limit`.
    pub fn meeting_point(self, other: Self, limit: f64) -> S::Form {
        let found = if limit > 0.0 && !self.overlaps(other) {
            self.gap(other, S::reach(limit).margin, false)
                .map(|gap| S::meeting_point(&gap.ends[0], &gap.ends[1]))
        } else if let Some(point) = [self, other].into_iter().find(|it| it.as_point().is_some()) {
            Some(*point.form)
        } else {
            self.on_one_map(other).find_map(|[a, b]| centre_of_overlap(&a, &b)).map(point_at::<S>)
        };
        found.unwrap_or_else(|| S::meeting_point(self.form, other.form))
    }
}

/// Where there is no common area, it is some point that both have.
fn centre_of_overlap(a: &Outline, b: &Outline) -> Option<Coord> {
    let shared = overlap::shared_point(a.edges(), b.edges())?;
    let inner = [(a, b), (b, a)].into_iter().find(|(inner, outer)| {
        geo::Contains::contains(&outer.bounds(), &inner.bounds())
            && overlap::holds(outer.edges(), inner.edges())
    });
    let centre = match inner {
        Some((inner, _)) => inner.0.geometry.centroid(),
        None => a.area().zip(b.area()).and_then(|(a, b)| a.intersection(&b).centroid()),
    };
    Some(centre.map(|centre| centre.0).filter(|at| (at.x + at.y).is_finite()).unwrap_or(shared))
}

fn point_at<S: Space>(Coord { x, y }: Coord) -> S::Form {
    let at = [x, if S::IS_GLOBE { y.clamp(-90.0, 90.0) } else { y }, 0.0];
    S::form(at, at).unwrap_or_default()
}

/// A shape on the map, on which one that crosses the seam runs on past it.
#[inline]
fn flat_bounds<S: Space>(form: &S::Form) -> Rect {
    let [[west, south, _], [east, north, _]] = S::corners(form);
    Rect::new((west, south), (if east < west { east + 360.0 } else { east }, north))
}

/// The whole turns east that bring `moving` into the longitudes of `fixed`; on the plane, just none.
#[inline]
fn turns<S: Space>(moving: Rect, fixed: Rect) -> impl Iterator<Item = Coord> {
    let (least, most) = (fixed.min().x - moving.max().x, fixed.max().x - moving.min().x);
    let turns = match S::IS_GLOBE {
        true if least > -360.0 && most < 360.0 => 0..=0,
        true => (least / 360.0).ceil() as i32..=(most / 360.0).floor() as i32,
        false => 0..=0,
    };
    turns.take(4).map(|turns| Coord { x: 360.0 * f64::from(turns), y: 0.0 })
}
