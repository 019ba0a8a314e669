//! The join over two streams.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::FusedStream;
use futures::{Stream, StreamExt};

use super::{BATCHES_PER_POLL, batch_size, hold};
use crate::error::SetupError;
use crate::join::{Join, Joiner, Pair};
use crate::record::{Counts, Flow, Record, Side};
use crate::space::Space;
use crate::window::Owned;

/// A payload of either side, as the core holds only one type.
enum Either<L, R> {
    Left(L),
    Right(R),
}

type Arrival<S, L, R> = (Side, Record<S, Either<L, R>>);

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
    /// As for [`build`](Self::build).
    pub fn stream<A, B, L, R>(&self, left: A, right: B) -> Result<Pairs<S, A, B, L, R>, SetupError>
    where
        A: Stream<Item = Record<S, L>>,
        B: Stream<Item = Record<S, R>>,
    {
        Ok(Pairs {
            joiner: self.build()?,
            left: Some(Box::pin(left)),
            right: Some(Box::pin(right)),
            turn: Side::Left,
            anchor: None,
            batch: VecDeque::new(),
            batch_size: batch_size(self.threads),
            flow: Flow::Continue,
            results: VecDeque::new(),
        })
    }
}

/// The stream of pairs from [`Join::stream`]. Each pair has clones of its two payloads, so put
/// large ones in an `Arc`.
#[must_use = "streams do nothing unless polled"]
pub struct Pairs<S: Space, A, B, L, R> {
    joiner: Joiner<S, Owned<Either<L, R>>>,
    /// Each input, until it ends.
    left: Option<Pin<Box<A>>>,
    right: Option<Pin<Box<B>>>,
    turn: Side,
    anchor: Option<Side>,
    batch: VecDeque<Arrival<S, L, R>>,
    batch_size: usize,
    flow: Flow,
    results: VecDeque<Pair<S, L, R>>,
}

impl<S: Space, A, B, L, R> Unpin for Pairs<S, A, B, L, R> {}

impl<S: Space, A, B, L, R> Pairs<S, A, B, L, R> {
    /// Yields each record of one side once, with its first partner, and lets it stand for the
    /// pair: see [`Pair::at`].
    pub fn at(mut self, side: Side) -> Self {
        self.anchor = Some(side);
        self
    }

    /// What has become of one side's records so far.
    pub fn counts(&self, side: Side) -> Counts {
        self.joiner.counts(side)
    }

    fn has_ended(&self, side: Side) -> bool {
        if side == Side::Left { self.left.is_none() } else { self.right.is_none() }
    }

    fn is_done(&self) -> bool {
        self.flow == Flow::Continue && self.left.is_none() && self.right.is_none()
    }
}

/// The input's next record if it has one ready. An input that ends is dropped.
#[inline]
fn take<I: Stream>(input: &mut Option<Pin<Box<I>>>, context: &mut Context<'_>) -> Option<I::Item> {
    let Poll::Ready(item) = input.as_mut()?.poll_next_unpin(context) else { return None };
    if item.is_none() {
        *input = None;
    }
    item
}

impl<S: Space, A, B, L: Clone, R: Clone> Pairs<S, A, B, L, R>
where
    A: Stream<Item = Record<S, L>>,
    B: Stream<Item = Record<S, R>>,
{
    /// Reads what is ready, up to a batch. Returns false if that emptied both inputs.
    fn fill(&mut self, context: &mut Context<'_>) -> bool {
        let mut ready = [true; 2];
        while self.batch.len() < self.batch_size {
            let side = if ready[self.turn as usize] { self.turn } else { self.turn.other() };
            let record = match side {
                _ if !ready[side as usize] => return false,
                Side::Left => take(&mut self.left, context).map(|it| it.map(Either::Left)),
                Side::Right => take(&mut self.right, context).map(|it| it.map(Either::Right)),
            };
            ready[side as usize] = record.is_some();
            if let Some(record) = record {
                self.batch.push_back((side, record));
                self.turn = side.other();
            }
        }
        true
    }

    fn run(&mut self) {
        self.flow = self.joiner.push(&mut self.batch, &mut |pair: Pair<S, &Either<L, R>>| {
            let pair = self.anchor.map_or(Some(pair), |side| pair.at(side));
            match pair.map(|pair| (pair, pair.left.payload, pair.right.payload)) {
                Some((pair, Either::Left(left), Either::Right(right))) => {
                    hold(&mut self.results, pair.map(|_| left.clone(), |_| right.clone()))
                }
                _ => Flow::Continue,
            }
        });
        for side in Side::BOTH {
            if self.flow == Flow::Continue && self.has_ended(side) {
                self.joiner.end(side);
            }
        }
    }
}

impl<S: Space, A, B, L: Clone, R: Clone> Stream for Pairs<S, A, B, L, R>
where
    A: Stream<Item = Record<S, L>>,
    B: Stream<Item = Record<S, R>>,
{
    type Item = Pair<S, L, R>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let mut may_have_input = true;
        for _ in 0..BATCHES_PER_POLL {
            if !this.results.is_empty() || this.is_done() {
                return Poll::Ready(this.results.pop_front());
            }
            if this.flow == Flow::Continue {
                if !may_have_input {
                    return Poll::Pending;
                }
                may_have_input = this.fill(context);
            }
            this.run();
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

impl<S: Space, A, B, L, R> FusedStream for Pairs<S, A, B, L, R>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        self.results.is_empty() && self.is_done()
    }
}
