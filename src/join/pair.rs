//! What comes out of a join.

use serde::{Deserialize, Serialize};

use crate::outline::{Figure, Outline};
use crate::record::{Flow, Nanos, Record, Side, Time};
use crate::sighting::{Detailed, Sighting};
use crate::space::{LARGEST_COORDINATE, Measure, Shape, Space};
use crate::window::is_bounded_by;

/// A left and a right record that meet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound(
    serialize = "L: Serialize, R: Serialize",
    deserialize = "L: Deserialize<'de>, R: Deserialize<'de>"
))]
pub struct Pair<S: Space, L, R = L> {
    /// The left record.
    pub left: Record<S, L>,
    /// The right record.
    pub right: Record<S, R>,
    pub(super) circumstances: Circumstances,
}

/// What the join knew when it made a pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Circumstances {
    /// For each side, whether the record had no partner before.
    pub first: [bool; 2],
    pub watermark: Time,
    pub span: Nanos,
    /// The side whose record stands for the pair.
    pub anchor: Option<Side>,
    /// If either record has an outline: both, and the most that they can be apart.
    pub outlines: Option<([Option<Outline>; 2], f64)>,
}

impl<S: Space, L, R> Pair<S, L, R> {
    /// A pair on its own, with nothing known of what came before or after it.
    #[cfg(feature = "cli")]
    pub(crate) fn apart(left: Record<S, L>, right: Record<S, R>) -> Self {
        let circumstances = Circumstances {
            first: [false; 2],
            watermark: Time::MIN,
            span: Nanos::FOREVER,
            anchor: None,
            outlines: None,
        };
        Self { left, right, circumstances }
    }

    /// Whether a pair that was read back is one that a join could have made.
    pub(crate) fn is_sound(&self) -> bool {
        let Some((outlines, limit)) = &self.circumstances.outlines else { return true };
        let mut both = outlines.iter().zip([self.left.shape, self.right.shape]);
        // The limit is a distance and two radii.
        (0.0..=4.0 * LARGEST_COORDINATE).contains(limit)
            && both.all(|(outline, shape)| outline.iter().all(|it| is_bounded_by(it, shape)))
    }

    fn figures(&self) -> Option<([Figure<'_, S>; 2], f64)> {
        let ([left, right], limit) = self.circumstances.outlines.as_ref()?;
        let both = [(&self.left.shape.0, left), (&self.right.shape.0, right)];
        Some((both.map(|(form, outline)| Figure { form, outline: outline.as_ref() }), *limit))
    }

    /// The shortest distance between the two shapes, without their radii.
    #[inline]
    pub fn distance(&self) -> S::Distance {
        match self.figures() {
            None => self.left.shape.distance(&self.right.shape),
            Some(([left, right], limit)) => Measure::from_value(left.distance(right, limit)),
        }
    }

    /// The pair as one point: the centre of the overlap, or halfway across the gap. Where a line
    /// crosses something, or outlines only touch, it is a point that they share.
    pub fn point(&self) -> Shape<S> {
        match self.circumstances.anchor {
            None => match self.figures() {
                None => self.left.shape.meeting_point(&self.right.shape),
                Some(([left, right], limit)) => Shape(left.meeting_point(right, limit)),
            },
            Some(Side::Left) => self.left.shape.centre(),
            Some(Side::Right) => self.right.shape.centre(),
        }
    }

    /// The later of the two times. A reference table's records have none, which is [`Time::MIN`].
    pub fn time(&self) -> Time {
        let times = [self.left.time, self.right.time];
        let own = self.circumstances.anchor.map(|side| times[side as usize]);
        own.filter(|&time| time != Time::MIN).unwrap_or(times[0].max(times[1]))
    }

    /// Unless a record is late, no pair after this one has an earlier [`time`](Self::time).
    pub fn watermark(&self) -> Time {
        let Circumstances { watermark, span, anchor, .. } = self.circumstances;
        if anchor.is_some() { watermark.minus(span) } else { watermark }
    }

    /// Lets one side's record stand for the pair, so that [`point`](Self::point) and
    /// [`time`](Self::time) are that record's. A record stands only once, with its first
    /// partner; for its later pairs this is `None`.
    pub fn at(mut self, side: Side) -> Option<Self> {
        self.circumstances.anchor = Some(side);
        self.circumstances.first[side as usize].then_some(self)
    }

    /// The same pair, with its payloads lent.
    pub fn as_ref(&self) -> Pair<S, &L, &R> {
        let (Record { shape, time, payload }, right) = (&self.left, &self.right);
        let left = Record { shape: *shape, time: *time, payload };
        let right = Record { shape: right.shape, time: right.time, payload: &right.payload };
        Pair { left, right, circumstances: self.circumstances.clone() }
    }

    pub(crate) fn swapped(self) -> Pair<S, R, L> {
        let Self { left, right, mut circumstances } = self;
        circumstances.first.reverse();
        circumstances.outlines.iter_mut().for_each(|(outlines, _)| outlines.reverse());
        Pair { left: right, right: left, circumstances }
    }

    /// For a pair that comes out later than it was made.
    pub(crate) fn with_watermark(mut self, watermark: Time) -> Self {
        self.circumstances.watermark = watermark;
        self
    }

    /// The same pair with other payloads.
    #[inline]
    pub fn map<A, B>(self, left: impl FnOnce(L) -> A, right: impl FnOnce(R) -> B) -> Pair<S, A, B> {
        Pair {
            left: self.left.map(left),
            right: self.right.map(right),
            circumstances: self.circumstances,
        }
    }
}

impl<S: Space, L, R> Sighting<S> for Pair<S, L, R> {
    type Payload = Self;

    const KEEPS_TIME: bool = true;

    fn into_record(self) -> Detailed<S, Self> {
        Record { shape: self.point(), time: self.time(), payload: self }.into()
    }

    fn watermark(&self) -> Time {
        Pair::watermark(self)
    }
}

/// Why a record will have no more partners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retirement {
    /// Nothing that is on time can still meet it.
    Expired,
    /// The count window was full.
    Evicted,
    /// A newer record has its key.
    Superseded,
    /// It is outside the common region. A join that is asked no question does not report these.
    Pruned {
        /// Whether the region is only estimated, so that it may have had partners.
        is_estimate: bool,
    },
}

/// Takes a join's results. Any `FnMut(Pair<S, &T>) -> Flow` is one.
pub trait PairSink<S: Space, T: ?Sized> {
    /// Takes a pair, and says whether to go on.
    fn pair(&mut self, pair: Pair<S, &T>) -> Flow;

    /// Says whether two records that meet are to count as a pair at all.
    #[inline]
    fn accepts(&mut self, _pair: &Pair<S, &T>) -> bool {
        true
    }

    /// Sees each held record once more, after its last pair.
    fn retire(&mut self, _side: Side, _record: Record<S, &T>, _why: Retirement) {}

    /// Hears that a side's record is late, before its pairs. `number` counts that side's from 1.
    fn late(&mut self, _side: Side, _number: u64) {}
}

impl<S: Space, T: ?Sized, F: FnMut(Pair<S, &T>) -> Flow> PairSink<S, T> for F {
    #[inline]
    fn pair(&mut self, pair: Pair<S, &T>) -> Flow {
        self(pair)
    }
}
