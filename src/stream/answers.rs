//! A join over streams, and the answers to a question about it.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::{self, Empty, FusedStream};
use futures::{Stream, StreamExt};

use super::{BATCHES_PER_POLL, batch_size, hold};
use crate::error::SetupError;
use crate::join::{Join, Pair};
use crate::question::{Answer, AnswerSink, Asker, Question};
use crate::record::{Counts, Flow, Side};
use crate::sighting::{Detailed, Sighting};
use crate::space::Space;
use crate::window::Owned;

/// A stream of records, or of [`Detailed`] ones, whose payloads can be cloned.
pub trait Input<S: Space>: Stream<Item: Sighting<S, Payload: Clone>> {}

impl<S: Space, I: Stream<Item: Sighting<S, Payload: Clone>>> Input<S> for I {}

pub type Payload<S, I> = <<I as Stream>::Item as Sighting<S>>::Payload;

/// A record or a payload of either side, as the core holds only one type.
#[derive(Clone)]
enum Either<L, R> {
    Left(L),
    Right(R),
}

impl<S: Space, L: Sighting<S>, R: Sighting<S>> Sighting<S> for Either<L, R> {
    type Payload = Either<L::Payload, R::Payload>;

    #[inline]
    fn into_record(self) -> Detailed<S, Self::Payload> {
        match self {
            Self::Left(left) => left.into_record().map(Either::Left),
            Self::Right(right) => right.into_record().map(Either::Right),
        }
    }
}

impl<S: Space> Join<S> {
    /// Answers a question about two streams, which are read as by [`stream`](Self::stream), but
    /// for a [table](Self::table), which is read whole first.
    ///
    /// ```
    /// use conjunct::{Answer, How, Join, Question, Record, Side, Sky, arcsec};
    /// use futures::{StreamExt, executor::block_on, stream};
    ///
    /// let alerts = [Record::new(Sky.point(83.0, -0.3)?, "variable"), Record::new(Sky.point(84.0, 1.0)?, "new")];
    /// let stars = [Record::new(Sky.point(83.0, -0.3001)?, 25930)];
    /// let join = Join::new(Sky).within(arcsec(1.0)).table(Side::Right);
    /// let mut transients = join.answers(Question::All(How::Anti(Side::Left)), stream::iter(alerts), stream::iter(stars))?;
    ///
    /// assert!(matches!(block_on(transients.next()), Some(Answer::Left { record, .. }) if record.payload == "new"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`build`](Self::build), and if the join is [with itself](Self::with_itself).
    pub fn answers<A: Input<S>, B: Input<S>>(
        &self,
        question: Question,
        left: A,
        right: B,
    ) -> Result<Answers<S, A, B>, SetupError> {
        if self.is_self {
            return Err(SetupError::SelfJoin);
        }
        Answers::new(self, question, left, right, |either| {
            if let Either::Right(right) = either { Some(right) } else { None }
        })
    }

    /// Answers a question about a stream joined [with itself](Self::with_itself).
    ///
    /// ```
    /// use conjunct::{Answer, How, Join, Plane, Question, Record, Side};
    /// use futures::{StreamExt, executor::block_on, stream};
    ///
    /// let places = [Plane.point(0.0, 0.0)?, Plane.point(0.5, 0.0)?, Plane.point(9.0, 0.0)?];
    /// let feed = stream::iter(places.into_iter().zip('a'..).map(|(place, name)| Record::new(place, name)));
    /// let mut alone = Join::new(Plane).within(1.0).answers_itself(Question::All(How::Anti(Side::Left)), feed)?;
    ///
    /// assert!(matches!(block_on(alone.next()), Some(Answer::Left { record, .. }) if record.payload == 'c'));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn answers_itself<A: Input<S>>(
        &self,
        question: Question,
        feed: A,
    ) -> Result<Answers<S, A, Empty<A::Item>>, SetupError> {
        Answers::new(
            &self.with_itself(),
            question,
            feed,
            stream::empty(),
            |(Either::Left(it) | Either::Right(it))| Some(it),
        )
    }
}

/// The stream from [`Join::answers`]. Each answer has clones of its payloads.
#[must_use = "streams do nothing unless polled"]
pub struct Answers<S: Space, A: Input<S>, B: Input<S>> {
    asker: Asker<S, Owned<Payloads<S, A, B>>>,
    /// Each input, until it ends.
    left: Option<Pin<Box<A>>>,
    right: Option<Pin<Box<B>>>,
    table: Option<Side>,
    turn: Side,
    /// An input that has ended after the records in the batch.
    ending: Option<Side>,
    batch: VecDeque<Arrival<A, B>>,
    batch_size: usize,
    flow: Flow,
    results: Results<S, Payload<S, A>, Payload<S, B>>,
}

type Payloads<S, A, B> = Either<Payload<S, A>, Payload<S, B>>;
type Arrival<A, B> = (Side, Either<<A as Stream>::Item, <B as Stream>::Item>);
type Test<S, L, R> = Box<dyn FnMut(&Pair<S, &L, &R>) -> bool + Send>;
type AsRight<L, R> = fn(&Either<L, R>) -> Option<&R>;

struct Results<S: Space, L, R> {
    held: VecDeque<Answer<S, L, R>>,
    anchor: Option<Side>,
    test: Option<Test<S, L, R>>,
    /// In a self-join, a record from the left may come out on the right.
    as_right: AsRight<L, R>,
}

impl<S: Space, L, R> Results<S, L, R> {
    #[inline]
    fn sided<'a>(&self, pair: Pair<S, &'a Either<L, R>>) -> Option<Pair<S, &'a L, &'a R>> {
        let (Either::Left(left), Some(right)) =
            (pair.left.payload, (self.as_right)(pair.right.payload))
        else {
            return None;
        };
        Some(pair.map(|_| left, |_| right))
    }
}

impl<S: Space, L: Clone, R: Clone> AnswerSink<S, Either<L, R>> for Results<S, L, R> {
    #[inline]
    fn answer(&mut self, answer: Answer<S, &Either<L, R>>) -> Flow {
        let sided = match answer {
            Answer::Pair { pair, is_partial } => {
                let pair = if let Some(side) = self.anchor { pair.at(side) } else { Some(pair) };
                pair.and_then(|pair| self.sided(pair)).map(|pair| Answer::Pair { pair, is_partial })
            }
            Answer::Encounter { pair, encounter, is_partial } => {
                self.sided(pair).map(|pair| Answer::Encounter { pair, encounter, is_partial })
            }
            Answer::Left { record, is_partial } => match record.payload {
                Either::Left(left) => {
                    Some(Answer::Left { record: record.map(|_| left), is_partial })
                }
                Either::Right(_) => None,
            },
            Answer::Right { record, is_partial } => (self.as_right)(record.payload)
                .map(|right| Answer::Right { record: record.map(|_| right), is_partial }),
        };
        sided.map_or(Flow::Continue, |answer| hold(&mut self.held, answer.map(L::clone, R::clone)))
    }

    #[inline]
    fn accepts(&mut self, pair: &Pair<S, &Either<L, R>>) -> bool {
        self.test.is_none()
            || self
                .sided(pair.clone())
                .zip(self.test.as_mut())
                .is_some_and(|(pair, test)| test(&pair))
    }
}

impl<S: Space, A: Input<S>, B: Input<S>> Unpin for Answers<S, A, B> {}

/// The input's next record if it has one ready. An input that ends is dropped.
#[inline]
fn take<I: Stream>(input: &mut Option<Pin<Box<I>>>, context: &mut Context<'_>) -> Option<I::Item> {
    let Poll::Ready(item) = input.as_mut()?.poll_next_unpin(context) else { return None };
    if item.is_none() {
        *input = None;
    }
    item
}

impl<S: Space, A: Input<S>, B: Input<S>> Answers<S, A, B> {
    fn new(
        join: &Join<S>,
        question: Question,
        left: A,
        right: B,
        as_right: AsRight<Payload<S, A>, Payload<S, B>>,
    ) -> Result<Self, SetupError> {
        Ok(Self {
            asker: join.ask(question)?,
            left: Some(Box::pin(left)),
            right: Some(Box::pin(right)),
            table: join.table,
            turn: Side::Left,
            ending: None,
            batch: VecDeque::new(),
            batch_size: batch_size(join.threads),
            flow: Flow::Continue,
            results: Results { held: VecDeque::new(), anchor: None, test: None, as_right },
        })
    }

    /// Counts two records as a pair only if they pass this test too. Unlike a filter on the
    /// results, that bears on which partner is nearest, and on who has none.
    ///
    /// ```
    /// use conjunct::{Join, Plane, Question, Record};
    /// use futures::{StreamExt, executor::block_on, stream};
    ///
    /// let here = Plane.point(0.0, 0.0)?;
    /// let heights = stream::iter([3000, 3500, 9000i32].map(|feet| Record::new(here, feet)));
    /// let pairs = Join::new(Plane).answers_itself(Question::default(), heights)?;
    /// let close = pairs.having(|pair| (pair.left.payload - pair.right.payload).abs() < 1000);
    /// assert_eq!(block_on(close.count()), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn having(
        mut self,
        test: impl FnMut(&Pair<S, &Payload<S, A>, &Payload<S, B>>) -> bool + Send + 'static,
    ) -> Self {
        self.results.test = Some(Box::new(test));
        self
    }

    pub(super) fn at(mut self, side: Side) -> Self {
        self.results.anchor = Some(side);
        self
    }

    /// What has become of one side's records so far.
    pub fn counts(&self, side: Side) -> Counts {
        self.asker.joiner.counts(side)
    }

    /// As [`Joiner::recall`](crate::Joiner::recall).
    pub fn recall(&self) -> Option<crate::Recall> {
        self.asker.joiner.recall()
    }

    fn has_ended(&self, side: Side) -> bool {
        if side == Side::Left { self.left.is_none() } else { self.right.is_none() }
    }

    fn is_done(&self) -> bool {
        self.flow == Flow::Continue
            && self.ending.is_none()
            && self.left.is_none()
            && self.right.is_none()
    }

    /// Reads what is ready, up to a batch or the end of an input. Returns false if neither had more.
    fn fill(&mut self, context: &mut Context<'_>) -> bool {
        let waits_for_table =
            |side: Side| self.table == Some(side.other()) && !self.has_ended(side.other());
        let mut ready = Side::BOTH.map(|side| !self.has_ended(side) && !waits_for_table(side));
        while self.batch.len() < self.batch_size {
            let side = if ready[self.turn as usize] { self.turn } else { self.turn.other() };
            let record = match side {
                _ if !ready[side as usize] => return false,
                Side::Left => take(&mut self.left, context).map(Either::Left),
                Side::Right => take(&mut self.right, context).map(Either::Right),
            };
            ready[side as usize] = record.is_some();
            if let Some(record) = record {
                self.batch.push_back((side, record));
                self.turn = side.other();
            } else if self.has_ended(side) {
                self.ending = Some(side);
                break;
            }
        }
        true
    }

    fn run(&mut self) {
        self.flow = self.asker.push(&mut self.batch, &mut self.results);
        if let Some(side) = self.ending.take_if(|_| self.flow == Flow::Continue) {
            self.asker.joiner.end(side);
            self.flow = match self.is_done() {
                true => self.asker.finish(&mut self.results),
                false => self.asker.push(&mut self.batch, &mut self.results),
            };
        }
    }
}

impl<S: Space, A: Input<S>, B: Input<S>> Stream for Answers<S, A, B> {
    type Item = Answer<S, Payload<S, A>, Payload<S, B>>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        let mut may_have_input = true;
        for _ in 0..BATCHES_PER_POLL {
            if !this.results.held.is_empty() || this.is_done() {
                return Poll::Ready(this.results.held.pop_front());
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

impl<S: Space, A: Input<S>, B: Input<S>> FusedStream for Answers<S, A, B> {
    fn is_terminated(&self) -> bool {
        self.results.held.is_empty() && self.is_done()
    }
}
