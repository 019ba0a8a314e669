//! The matcher as a state machine.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::query::Query;
use super::search::{Search, Step};
use crate::clock::Clock;
use crate::record::{Counts, Flow, Record, Time};
use crate::space::{Measure, Space};
use crate::window::{Address, Payloads, Window};

/// A set of records that forms the pattern.
#[derive(Clone, Debug, PartialEq)]
pub struct Match<S: Space, T> {
    /// The records as points, in the pattern's order.
    pub members: Vec<Record<S, T>>,
    /// The middle of [`size_range`](Self::size_range).
    pub size: S::Distance,
    /// Every allowed size at which the members fit in this order.
    pub size_range: RangeInclusive<S::Distance>,
    /// The largest error in any distance at [`size`](Self::size).
    pub residual: S::Distance,
    /// Whether the set fits only as a mirror image.
    pub mirrored: bool,
}

impl<S: Space, T> Match<S, T> {
    /// The same match with other payloads.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Match<S, U> {
        let Self { members, size, size_range, residual, mirrored } = self;
        let members = members.into_iter().map(|member| member.map(&mut convert)).collect();
        Match { members, size, size_range, residual, mirrored }
    }
}

/// Takes a matcher's results. Any `FnMut(Match<S, &T>) -> Flow` is one.
pub trait MatchSink<S: Space, T: ?Sized> {
    /// Takes a match, and says whether to go on.
    fn found(&mut self, found: Match<S, &T>) -> Flow;

    /// Is called now and then during a long search, so that even a fruitless one can be paused.
    fn breathe(&mut self) -> Flow {
        Flow::Continue
    }
}

impl<S: Space, T: ?Sized, F: FnMut(Match<S, &T>) -> Flow> MatchSink<S, T> for F {
    fn found(&mut self, found: Match<S, &T>) -> Flow {
        self(found)
    }
}

/// A running matcher, with no clock, thread or runtime of its own.
/// [`Matcher::build`](super::Matcher::build) makes one.
///
/// Each set of records comes out once, when its last member is pushed. How the records are cut
/// into batches changes nothing.
///
/// ```
/// use std::collections::VecDeque;
/// use conjunct::{Flow, Match, Matcher, Pattern, Plane, Record};
///
/// let row = [Plane.point(0.0, 0.0)?, Plane.point(1.0, 0.0)?, Plane.point(2.0, 0.0)?];
/// let mut finder = Matcher::new(Pattern::new(&row)?).tolerance(0.01).build()?;
///
/// let mut batch = VecDeque::new();
/// for y in 0..33 {
///     batch.push_back(Record::new(Plane.point(5.0, f64::from(y))?, y));
/// }
/// let mut matches = 0;
/// finder.push(&mut batch, &mut |_: Match<_, &i32>| {
///     matches += 1;
///     Flow::Continue
/// });
/// assert_eq!(matches, 31);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Finder<S: Space, P> {
    query: Query<S>,
    clock: Clock,
    in_time_order: bool,
    window: Window<S, P, 1>,
    counts: Counts,
    search: Search<S>,
    /// Under LRU, which points of the scene have been in a match.
    used: Vec<bool>,
}

impl<S: Space, P: Payloads> Finder<S, P> {
    pub(super) fn new(
        query: Query<S>,
        clock: Clock,
        in_time_order: bool,
        window: Window<S, P, 1>,
    ) -> Self {
        let (counts, search, used) = Default::default();
        Self { query, clock, in_time_order, window, counts, search, used }
    }

    /// Takes records from the front of `batch` until it is empty or the sink pauses. After a
    /// pause, call this again, even if the batch is empty by then.
    pub fn push(
        &mut self,
        batch: &mut VecDeque<Record<S, P::Input<'_>>>,
        sink: &mut impl MatchSink<S, P::Item>,
    ) -> Flow {
        loop {
            let flow = match self.search.step(&self.query) {
                Step::Found { mirrored } => {
                    self.note_members();
                    sink.found(self.describe(mirrored))
                }
                Step::Breather => sink.breathe(),
                Step::Done => {
                    self.touch_members();
                    let Some(record) = batch.pop_front() else {
                        self.expire();
                        return Flow::Continue;
                    };
                    self.arrive(record);
                    Flow::Continue
                }
            };
            if flow == Flow::Pause {
                return Flow::Pause;
            }
        }
    }

    /// Moves the clock as a record at `time` would: for records that have no position.
    #[inline]
    pub fn tick(&mut self, time: Time) {
        if self.in_time_order { self.clock.advance(time) } else { self.clock.tick(time) }
    }

    /// Promises that no record earlier than `time` is to come, such as by a pair's
    /// [`watermark`](crate::Pair::watermark).
    pub fn advance(&mut self, time: Time) {
        self.clock.advance(time);
    }

    /// What has become of the records.
    pub fn counts(&self) -> Counts {
        Counts { held: self.window.held() as u64, ..self.counts }
    }

    /// The memory that the window takes, not counting what payloads point to.
    pub fn bytes(&self) -> usize {
        self.window.bytes()
    }

    #[inline]
    fn arrive(&mut self, record: Record<S, P::Input<'_>>) {
        let record = Record { shape: record.shape.centre(), ..record };
        self.counts.pushed += 1;
        self.clock.check(record.time, &mut self.counts);
        self.tick(record.time);
        self.expire();
        self.window.make_room(|_, _| self.counts.evicted += 1);
        self.window.tidy();
        let store = &mut self.window.stores[0];
        if self.search.scene.gather(&self.query, store, &record.shape.0, record.time) {
            self.search.begin(&self.query);
        }
        store.log.stage(record);
        self.window.admit(0);
    }

    #[inline]
    fn expire(&mut self) {
        self.window.expire(0, self.clock.watermark().minus(self.query.span), |_| {});
    }

    fn describe(&self, mirrored: bool) -> Match<S, &P::Item> {
        let Search { scene, assignment, .. } = &self.search;
        let fit = self.query.fit(|from, to| scene.distance(assignment[from], assignment[to]));
        let log = &self.window.stores[0].log;
        let distance = S::Distance::from_value;
        Match {
            members: assignment.iter().map(|&point| log.record(scene.seq(point))).collect(),
            size: distance(fit.sizes.low.midpoint(fit.sizes.high)),
            size_range: distance(fit.sizes.low)..=distance(fit.sizes.high),
            residual: distance(fit.residual),
            mirrored,
        }
    }

    fn note_members(&mut self) {
        if self.window.tracks_uses() {
            self.used.resize(self.search.scene.len(), false);
            self.search.assignment.iter().for_each(|&point| self.used[point as usize] = true);
        }
    }

    /// Counts the members of the newest record's matches as used, in their order of arrival.
    #[inline]
    fn touch_members(&mut self) {
        if self.used.is_empty() {
            return;
        }
        let used = self.used.drain(..).zip(0..).filter(|&(used, _)| used);
        let mut seqs: Vec<u64> = used.map(|(_, point)| self.search.scene.seq(point)).collect();
        seqs.sort_unstable();
        seqs.into_iter().for_each(|seq| self.window.touch(Address::new(0, seq)));
    }
}
