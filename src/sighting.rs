//! Records with more to them than a shape and a time.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::outline::Outline;
use crate::record::{Record, Time};
use crate::space::{LARGEST_COORDINATE, Measure, Shape, ShapeError, Space};

/// Who is reporting. A short one needs no allocation.
pub type Key = SmolStr;

/// What a record may have besides. An operator keeps these apart, so that plain records cost no more.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub(crate) key: Option<Key>,
    pub(crate) radius: f64,
    pub(crate) outline: Option<Outline>,
    pub(crate) values: Box<[f64]>,
}

impl Details {
    /// About how much memory they point to.
    pub(crate) fn heap_bytes(&self) -> usize {
        let key = self.key.as_ref().filter(|key| key.is_heap_allocated());
        key.map_or(0, |key| key.len())
            + self.outline.as_ref().map_or(0, Outline::bytes)
            + size_of_val(&*self.values)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is_of_note(&self) -> bool {
        self.key.is_some() || self.radius > 0.0 || self.outline.is_some()
    }
}

/// A record with a key, a radius, an outline or values.
///
/// ```
/// use conjunct::{Detailed, Earth, Record, metres};
///
/// let ship = Detailed::from(Record::new(Earth.point(4.1, 52.0)?, "report")).key("244000001").radius(metres(150.0))?;
/// let harbour = Detailed::<Earth, _>::outlined(geo::wkt!(POLYGON((4.0 51.9, 4.3 51.9, 4.0 52.1))), "Rotterdam")?;
/// assert_eq!(harbour.record.shape, Earth.rect(4.0, 51.9, 4.3, 52.1)?);
/// # Ok::<(), conjunct::ShapeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Detailed<S: Space, T> {
    /// Its shape is the bounds of any outline.
    pub record: Record<S, T>,
    pub(crate) details: Option<Details>,
}

impl<S: Space, T> From<Record<S, T>> for Detailed<S, T> {
    #[inline]
    fn from(record: Record<S, T>) -> Self {
        Self { record, details: None }
    }
}

impl<S: Space, T> Detailed<S, T> {
    /// A record whose shape is made of polygons, lines or points. On a globe, its edges are
    /// straight in longitude and latitude. A polygon need not be valid: it holds whatever it winds
    /// round.
    ///
    /// # Errors
    /// If the geometry is empty, or a coordinate is out of range.
    pub fn outlined(geometry: impl Into<geo::Geometry>, payload: T) -> Result<Self, ShapeError> {
        let outline = Outline::new(geometry.into()).ok_or(ShapeError::Coordinate(f64::NAN))?;
        let record = Record::new(Shape::try_from(outline.bounds())?, payload);
        Ok(Self { record, details: Some(Details { outline: Some(outline), ..Details::default() }) })
    }

    /// The same record at `time`.
    pub fn at(self, time: Time) -> Self {
        Self { record: self.record.at(time), ..self }
    }

    /// The same record with another payload.
    #[inline]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Detailed<S, U> {
        Detailed { record: self.record.map(convert), details: self.details }
    }

    /// Says who is reporting. Equal keys never pair in a self-join, and never match.
    pub fn key(mut self, key: impl Into<Key>) -> Self {
        self.details.get_or_insert_default().key = Some(key.into());
        self
    }

    /// Lets the record meet others this much further away.
    ///
    /// # Errors
    /// If the radius is negative, NaN or beyond 10¹⁰⁰.
    pub fn radius(mut self, radius: S::Distance) -> Result<Self, ShapeError> {
        self.details.get_or_insert_default().radius = check_radius(radius.value())?;
        Ok(self)
    }

    /// Gives the numbers that [`similar`](crate::Matcher::similar) and
    /// [`like`](crate::Matcher::like) compare.
    pub fn values(mut self, values: impl Into<Box<[f64]>>) -> Self {
        self.details.get_or_insert_default().values = values.into();
        self
    }
}

pub(crate) fn check_radius(radius: f64) -> Result<f64, ShapeError> {
    if (0.0..=LARGEST_COORDINATE).contains(&radius) {
        Ok(radius)
    } else {
        Err(ShapeError::Radius(radius))
    }
}

/// What the operators take in: a [`Record`], a [`Detailed`] one, or a join's [`Pair`](crate::Pair).
pub trait Sighting<S: Space> {
    /// What it carries into the results.
    type Payload;

    /// Whether a stream of these keeps time by [`watermark`](Self::watermark), so that a matcher
    /// needs no clock of its own.
    const KEEPS_TIME: bool = false;

    /// The record to join or to match.
    fn into_record(self) -> Detailed<S, Self::Payload>;

    /// A time that neither this sighting nor a later one is earlier than, unless it is late.
    fn watermark(&self) -> Time {
        Time::MIN
    }
}

impl<S: Space, T> Sighting<S> for Record<S, T> {
    type Payload = T;

    #[inline]
    fn into_record(self) -> Detailed<S, T> {
        self.into()
    }
}

impl<S: Space, T> Sighting<S> for Detailed<S, T> {
    type Payload = T;

    #[inline]
    fn into_record(self) -> Self {
        self
    }
}
