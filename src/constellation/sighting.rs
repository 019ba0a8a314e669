//! What a matcher can take in.

use crate::join::Pair;
use crate::record::{Record, Time};
use crate::space::Space;

/// A point for the matcher: a [`Record`], or a join's [`Pair`].
pub trait Sighting<S: Space> {
    /// What the members of a match carry.
    type Payload;

    /// Whether a stream of these keeps time by [`watermark`](Self::watermark), so that the
    /// matcher needs no clock of its own.
    const KEEPS_TIME: bool = false;

    /// The point to match.
    fn into_record(self) -> Record<S, Self::Payload>;

    /// A time that neither this sighting nor a later one is earlier than, unless it is late.
    fn watermark(&self) -> Time {
        Time::MIN
    }
}

impl<S: Space, T> Sighting<S> for Record<S, T> {
    type Payload = T;

    #[inline]
    fn into_record(self) -> Self {
        self
    }
}

impl<S: Space, L, R> Sighting<S> for Pair<S, L, R> {
    type Payload = Self;

    const KEEPS_TIME: bool = true;

    fn into_record(self) -> Record<S, Self> {
        Record { shape: self.point(), time: self.time(), payload: self }
    }

    fn watermark(&self) -> Time {
        Pair::watermark(self)
    }
}
