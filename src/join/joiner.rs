//! The join as a state machine.

use std::collections::VecDeque;

use super::Join;
use super::clocks::Clocks;
use super::pair::{Context, Pair, PairSink, Retirement};
use super::region::Gate;
use crate::error::{SetupError, check_distance};
use crate::index::Verdict;
use crate::record::{Counts, Flow, Nanos, Record, Side, Time};
use crate::space::{Reach, Shape, Space};
use crate::window::{Address, Payloads, Window};

/// A window of more records than this outgrows the caches, and prefetching starts to pay.
const PREFETCH_FROM: usize = 20_000;
/// How many records ahead a cell is fetched, and then the record it names.
const LOOKAHEAD: (usize, usize) = (16, 8);

/// A running join, with no clock, thread or runtime of its own. [`Join::build`] makes one.
///
/// Each pair comes out once, when its second record is pushed, with that record's partners in
/// their order of arrival. How the records are cut into batches changes nothing.
///
/// ```
/// use std::collections::VecDeque;
/// use conjunct::{Flow, Join, Pair, Plane, Record, Side};
///
/// let mut joiner = Join::new(Plane).within(1.0).build()?;
/// let mut batch = VecDeque::from([
///     (Side::Left, Record::new(Plane.point(0.0, 0.0)?, 'a')),
///     (Side::Left, Record::new(Plane.point(1.0, 0.0)?, 'b')),
///     (Side::Right, Record::new(Plane.point(0.4, 0.0)?, 'z')),
/// ]);
///
/// let mut pairs = Vec::new();
/// let mut one_at_a_time = |pair: Pair<_, &char>| {
///     pairs.push((*pair.left.payload, *pair.right.payload));
///     Flow::Pause
/// };
/// while joiner.push(&mut batch, &mut one_at_a_time) == Flow::Pause {}
/// assert_eq!(pairs, [('a', 'z'), ('b', 'z')]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Joiner<S: Space, P> {
    reach: Reach,
    span: Nanos,
    /// Whether anything depends on the records' times.
    timed: bool,
    clocks: Clocks,
    gate: Gate<S>,
    window: Window<S, P, 2>,
    counts: [Counts; 2],
    /// The side and sequence number of the latest record.
    newest: (Side, u64),
    /// Those of its partners that the sink has yet to see, the next one last.
    partners: Vec<u64>,
}

impl<S: Space, P: Payloads> Joiner<S, P> {
    pub(super) fn new(join: &Join<S>) -> Result<Self, SetupError> {
        let reach = S::reach(check_distance(join.within)?);
        let lateness = join.lateness.map(|lateness| lateness.or(join.limits.span));
        Ok(Self {
            reach,
            span: Nanos::or_forever(join.limits.span),
            timed: join.in_time_order || lateness != [None; 2],
            clocks: Clocks::new(lateness.map(Nanos::or_forever), join.in_time_order),
            window: Window::new(&join.limits, 2)?,
            gate: Gate::new(join.region, reach, join.limits.count)?,
            counts: Default::default(),
            newest: (Side::Left, 0),
            partners: Vec::new(),
        })
    }

    /// Joins records from the front of `batch` until it is empty or the sink pauses. After a
    /// pause, call this again, even if the batch is empty by then.
    pub fn push(
        &mut self,
        batch: &mut VecDeque<(Side, Record<S, P::Input<'_>>)>,
        sink: &mut impl PairSink<S, P::Item>,
    ) -> Flow {
        loop {
            if self.emit(sink) == Flow::Pause {
                return Flow::Pause;
            }
            let Some((side, record)) = batch.pop_front() else {
                self.expire(sink);
                return Flow::Continue;
            };
            if self.window.held() > PREFETCH_FROM {
                self.prefetch(batch);
            }
            self.arrive(side, record, sink);
        }
    }

    /// Moves a side's clock as a record at `time` would: for records that have no position.
    pub fn tick(&mut self, side: Side, time: Time) {
        self.clocks.tick(side, time);
    }

    /// Promises that a side will send nothing earlier than `time`.
    pub fn advance(&mut self, side: Side, time: Time) {
        self.clocks.advance(side, time);
    }

    /// Stops waiting for a side: its clock follows the other's until it sends again.
    pub fn idle(&mut self, side: Side) {
        self.clocks.idle(side);
    }

    /// Promises that a side will send nothing more, so the other's records need not be held.
    pub fn end(&mut self, side: Side) {
        self.clocks.end(side);
    }

    /// Ends both sides: sends any pairs still owed, and retires every record. After a pause,
    /// call this again.
    pub fn finish(&mut self, sink: &mut impl PairSink<S, P::Item>) -> Flow {
        if self.emit(sink) == Flow::Pause {
            return Flow::Pause;
        }
        for side in Side::BOTH {
            self.window.clear(side as usize, |gone| sink.retire(side, gone, Retirement::Expired));
        }
        Flow::Continue
    }

    /// What has become of one side's records.
    pub fn counts(&self, side: Side) -> Counts {
        let held = self.window.stores[side as usize].log.live() as u64;
        Counts { held, ..self.counts[side as usize] }
    }

    /// The common region, if one is in force and is not empty.
    pub fn region(&self) -> Option<Shape<S>> {
        self.gate.region()
    }

    /// Whether the common region has turned out empty, so that every record is pruned.
    pub fn prunes_everything(&self) -> bool {
        self.gate.admits_nothing()
    }

    /// The memory that the window takes, not counting what payloads point to.
    pub fn bytes(&self) -> usize {
        self.window.bytes()
    }

    #[inline]
    fn arrive(
        &mut self,
        side: Side,
        record: Record<S, P::Input<'_>>,
        sink: &mut impl PairSink<S, P::Item>,
    ) {
        let (form, time) = (record.shape.0, record.time);
        self.counts[side as usize].pushed += 1;
        if self.timed {
            self.clocks.check(side, time, &mut self.counts[side as usize]);
            self.clocks.tick(side, time);
        }
        self.expire(sink);
        if !self.gate.admits(side, &form, &mut self.counts[side as usize]) {
            return;
        }
        self.window.make_room(|input, gone| {
            self.counts[input].evicted += 1;
            sink.retire(Side::BOTH[input], gone, Retirement::Evicted);
        });

        let other = side.other() as usize;
        let probe = S::bounds(&form).grown(self.reach.margin);
        self.window.stores[other].search(&probe, |seq, held| {
            if !S::meets(&form, &held.form, &self.reach) {
                Verdict::WrongPlace
            } else if time.apart_from(held.time) > self.span {
                Verdict::Miss
            } else {
                self.partners.push(seq);
                Verdict::Hit
            }
        });
        if self.partners.len() > 1 {
            self.partners.sort_unstable_by(|a, b| b.cmp(a));
            self.partners.dedup();
        }
        for &seq in self.partners.iter().rev() {
            self.window.touch(Address::new(other, seq));
        }
        self.newest = (side, self.window.push(side as usize, record));
    }

    #[inline]
    fn emit(&mut self, sink: &mut impl PairSink<S, P::Item>) -> Flow {
        while let Some(partner) = self.partners.pop() {
            let (side, newest) = self.newest;
            let seqs = if side == Side::Left { [newest, partner] } else { [partner, newest] };
            let [left, right] = &mut self.window.stores;
            let context = Context {
                first: [left.log.slot_mut(seqs[0]).meet(), right.log.slot_mut(seqs[1]).meet()],
                watermark: self.clocks.least_watermark(),
                span: self.span,
                anchor: None,
            };
            let (left, right) = (left.log.record(seqs[0]), right.log.record(seqs[1]));
            if sink.pair(Pair { left, right, context }) == Flow::Pause {
                return Flow::Pause;
            }
        }
        Flow::Continue
    }

    #[inline]
    fn expire(&mut self, sink: &mut impl PairSink<S, P::Item>) {
        for side in Side::BOTH {
            let retire = |gone: Record<S, &P::Item>| sink.retire(side, gone, Retirement::Expired);
            // In a count window, even records that can no longer pair decide who is evicted.
            if !self.window.is_counted() && self.clocks.has_ended(side.other()) {
                self.window.clear(side as usize, retire);
            } else if self.timed {
                let cutoff = self.clocks.watermark(side.other()).minus(self.span);
                self.window.expire(side as usize, cutoff, retire);
            }
        }
    }

    #[inline]
    fn prefetch<T>(&self, batch: &VecDeque<(Side, Record<S, T>)>) {
        if let Some((_, record)) = batch.get(LOOKAHEAD.0) {
            self.window.stores.iter().for_each(|store| store.prefetch_cell(&record.shape.0));
        }
        if let Some((side, record)) = batch.get(LOOKAHEAD.1) {
            self.window.stores[side.other() as usize].prefetch_record(&record.shape.0);
        }
    }
}
