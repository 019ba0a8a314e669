//! The pairs of a join over streams.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::stream::{Empty, FusedStream};
use futures::{Stream, StreamExt};

use super::answers::{Answers, Input, Payload};
use crate::error::SetupError;
use crate::join::{Join, Pair};
use crate::question::{Answer, Question};
use crate::record::{Counts, Side};
use crate::space::Space;

impl<S: Space> Join<S> {
    /// Joins two streams. While both are ready they are read in turns, left first; one that is
    /// pending does not hold up the other.
    ///
    /// ```
    /// use conjunct::{Join, Record, Sky, arcsec};
    /// use futures::{StreamExt, executor::block_on, stream};
    ///
    /// let alerts = stream::iter([Record::new(Sky.point(83.0, -0.3)?, "alert")]);
    /// let stars = stream::iter([Record::new(Sky.point(83.0, -0.3001)?, 25930)]);
    /// let mut pairs = Join::new(Sky).within(arcsec(1.0)).stream(alerts, stars)?;
    ///
    /// let pair = block_on(pairs.next()).unwrap();
    /// assert_eq!((pair.left.payload, pair.right.payload), ("alert", 25930));
    /// assert!(pair.distance() < arcsec(0.4));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`answers`](Self::answers).
    pub fn stream<A: Input<S>, B: Input<S>>(
        &self,
        left: A,
        right: B,
    ) -> Result<Pairs<S, A, B>, SetupError> {
        self.answers(Question::default(), left, right).map(Pairs)
    }

    /// Joins a stream [with itself](Self::with_itself).
    ///
    /// ```
    /// use conjunct::{Detailed, Join, Plane, Record};
    /// use futures::{StreamExt, executor::block_on, stream};
    ///
    /// let here = Plane.point(0.0, 0.0)?;
    /// let reports = ["ferry", "ferry", "tug"].map(|ship| Detailed::from(Record::new(here, ())).key(ship));
    /// let pairs = Join::new(Plane).stream_itself(stream::iter(reports))?;
    /// assert_eq!(block_on(pairs.count()), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn stream_itself<A: Input<S>>(
        &self,
        feed: A,
    ) -> Result<Pairs<S, A, Empty<A::Item>>, SetupError> {
        self.answers_itself(Question::default(), feed).map(Pairs)
    }
}

/// The stream of pairs from [`Join::stream`]. Each pair has clones of its two payloads, so put
/// large ones in an `Arc`.
#[must_use = "streams do nothing unless polled"]
pub struct Pairs<S: Space, A: Input<S>, B: Input<S>>(Answers<S, A, B>);

impl<S: Space, A: Input<S>, B: Input<S>> Pairs<S, A, B> {
    /// Yields each record of one side once, with its first partner, and lets it stand for the
    /// pair: see [`Pair::at`].
    pub fn at(self, side: Side) -> Self {
        Self(self.0.at(side))
    }

    /// As [`Answers::having`].
    pub fn having(
        self,
        test: impl FnMut(&Pair<S, &Payload<S, A>, &Payload<S, B>>) -> bool + Send + 'static,
    ) -> Self {
        Self(self.0.having(test))
    }

    /// What has become of one side's records so far.
    pub fn counts(&self, side: Side) -> Counts {
        self.0.counts(side)
    }

    /// As [`Joiner::recall`](crate::Joiner::recall).
    pub fn recall(&self) -> Option<crate::Recall> {
        self.0.recall()
    }
}

impl<S: Space, A: Input<S>, B: Input<S>> Stream for Pairs<S, A, B> {
    type Item = Pair<S, Payload<S, A>, Payload<S, B>>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        Poll::Ready(match ready!(self.0.poll_next_unpin(context)) {
            Some(Answer::Pair { pair, .. }) => Some(pair),
            _ => None,
        })
    }
}

impl<S: Space, A: Input<S>, B: Input<S>> FusedStream for Pairs<S, A, B> {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}
