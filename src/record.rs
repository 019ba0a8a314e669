//! What the operators take in, and how their sinks answer.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::space::{Shape, Space};

/// An instant, in nanoseconds since 1970 UTC. It covers the years 1678 to 2261.
///
/// ```
/// use conjunct::Time;
///
/// assert_eq!(Time::from_secs(2), Time::from_nanos(2_000_000_000));
/// assert_eq!(Time::from(std::time::UNIX_EPOCH), Time::default());
/// ```
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Time(i64);

impl Time {
    /// The earliest time.
    pub const MIN: Self = Self(i64::MIN);
    /// The latest time.
    pub const MAX: Self = Self(i64::MAX);

    /// The time this many nanoseconds after the start of 1970.
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    /// The time this many seconds after the start of 1970, or the nearest that can be held.
    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1_000_000_000))
    }

    /// Nanoseconds since the start of 1970.
    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    #[inline]
    pub(crate) fn minus(self, interval: Nanos) -> Self {
        Self(self.0.saturating_sub_unsigned(interval.0))
    }

    #[inline]
    pub(crate) fn apart_from(self, other: Self) -> Nanos {
        Nanos(self.0.abs_diff(other.0))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(UNIX_EPOCH) {
            Ok(after) => Self(0i64.saturating_add_unsigned(Nanos::from(after).0)),
            Err(before) => Self(0).minus(before.duration().into()),
        }
    }
}

/// A duration that is cheap to compare.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Nanos(pub u64);

impl Nanos {
    /// As long as any two times can be apart.
    pub const FOREVER: Self = Self(u64::MAX);

    pub fn or_forever(duration: Option<Duration>) -> Self {
        duration.map_or(Self::FOREVER, Self::from)
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        duration.as_nanos().try_into().map_or(Self::FOREVER, Self)
    }
}

/// A shape at a time, with anything else attached.
///
/// ```
/// use conjunct::{Record, Sky, Time};
///
/// let alert = Record::new(Sky.point(83.0, -0.3)?, "ZTF27aaaaaab").at(Time::from_secs(60));
/// assert_eq!(alert.map(str::len).payload, 12);
/// # Ok::<(), conjunct::ShapeError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound(serialize = "T: Serialize", deserialize = "T: Deserialize<'de>"))]
pub struct Record<S: Space, T> {
    /// Where it is.
    pub shape: Shape<S>,
    /// When it was; only a span looks at this.
    pub time: Time,
    /// What the operators carry along untouched.
    pub payload: T,
}

impl<S: Space, T> Record<S, T> {
    /// A record at the default time.
    pub fn new(shape: Shape<S>, payload: T) -> Self {
        Self { shape, time: Time::default(), payload }
    }

    /// The same record at `time`.
    pub fn at(self, time: Time) -> Self {
        Self { time, ..self }
    }

    /// The same shape and time with another payload.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Record<S, U> {
        Record { shape: self.shape, time: self.time, payload: convert(self.payload) }
    }
}

/// One of a join's two inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Side {
    /// The first input.
    Left,
    /// The second input.
    Right,
}

impl Side {
    /// Left, then right.
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    /// The opposite side.
    #[inline]
    pub fn other(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }
}

/// A sink's answer to a result, and an operator's answer to a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// From a sink: send more. From an operator: the batch is done.
    Continue,
    /// From a sink: that one is taken, but stop here. From an operator: it stopped, and the next
    /// `push` resumes where it was.
    Pause,
}

/// What became of the records of one input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Records taken from batches.
    pub pushed: u64,
    /// Records that came later than the lateness allows, and may have missed partners.
    pub late: u64,
    /// The lateness under which none of those would have been late.
    pub lateness_needed: Duration,
    /// Records outside the common region.
    pub pruned: u64,
    /// Records outside the extent given for their own side.
    pub outside_extent: u64,
    /// Records dropped to make room in a count window.
    pub evicted: u64,
    /// Records held now.
    pub held: u64,
}
