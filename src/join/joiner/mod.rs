//! The join as a state machine.

mod turns;

use std::collections::VecDeque;
use std::io::{self, Read};

use super::Join;
use super::clocks::Clocks;
use super::gauge::{Gauge, Recall};
use super::pair::{PairSink, Retirement};
use super::partners::Partners;
use super::region::{Gate, Region};
use super::terms::{Predicate, Terms};
use super::witness::{Untagged, Witness};
use crate::crew::Crew;
use crate::error::{SetupError, check_distance};
use crate::record::{Counts, Flow, Nanos, Side, Time};
use crate::sighting::Sighting;
use crate::snapshot::{Loader, Saver};
use crate::space::{Shape, Space};
use crate::window::{Arena, Keys, Limits, Payloads, Window};
use turns::{Turn, evict, retire};

/// A running join, with no clock or runtime of its own. [`Join::build`] makes one.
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
    terms: Terms,
    limits: Limits,
    table: Option<Side>,
    /// Whether anything depends on the records' times.
    timed: bool,
    clocks: Clocks,
    gate: Gate<S>,
    gauge: Option<Box<Gauge<S>>>,
    window: Window<S, P, 2>,
    crew: Crew,
    counts: [Counts; 2],
    turns: Vec<Turn>,
    turns_taken: usize,
    /// By the side of the record that has them.
    partners: [Partners<S>; 2],
    /// The side and sequence number of the latest record.
    newest: (Side, u64),
    /// Those of its partners that the sink has yet to see, the next one last.
    owed: Vec<u64>,
    /// Why it is not to be held after that.
    departure: Option<Retirement>,
    /// For each side, the first ticket that has not been retired while its record is still held.
    unretired: [u64; 2],
}

impl<S: Space, P: Payloads> Joiner<S, P> {
    pub(super) fn new(join: &Join<S>) -> Result<Self, SetupError> {
        let within = check_distance(join.within)?;
        let is_two_sided = join.table.is_some()
            || join.region != Region::None
            || join.predicate != Predicate::Meets;
        if join.is_self && is_two_sided {
            return Err(SetupError::SelfJoin);
        }
        let (lateness, mut limits) = (join.lateness.map(|it| it.or(join.limits.span)), join.limits);
        if join.table.is_some() {
            (limits.count, limits.span) = (None, None);
        }
        if join.is_self && limits.keys == Keys::Nothing {
            limits.keys = Keys::Apart(within);
        }
        limits.reach = within;
        let (reach, span) = (S::reach(within), Nanos::or_forever(limits.span));
        let (terms, crew) = (
            Terms { reach, span, predicate: join.predicate, is_self: join.is_self },
            Crew::new(join.threads)?,
        );
        let gate = Gate::new(join.region, reach, limits.count)?;
        limits.is_gauged &= limits.count.is_some() || gate.is_estimate();
        let gauge =
            limits.is_gauged.then(|| Gauge::new(terms, &limits).map(Box::new)).transpose()?;
        let mut clocks = Clocks::new(lateness.map(Nanos::or_forever), join.in_time_order);
        if join.is_self {
            clocks.end(Side::Right);
        }
        Ok(Self {
            terms,
            limits,
            table: join.table,
            timed: join.in_time_order || lateness != [None; 2],
            clocks,
            window: Window::new(&limits, 2)?,
            gate,
            gauge,
            counts: Default::default(),
            turns: Vec::new(),
            turns_taken: 0,
            partners: Side::BOTH.map(|side| Partners::new(side, terms, &crew)),
            crew,
            newest: (Side::Left, 0),
            owed: Vec::new(),
            departure: None,
            unretired: [0; 2],
        })
    }

    /// Joins records from the front of `batch` until it is empty or the sink pauses. After a
    /// pause, call this again, even if the batch is empty by then.
    pub fn push<'a>(
        &mut self,
        batch: &mut VecDeque<(Side, impl Sighting<S, Payload = P::Input<'a>>)>,
        sink: &mut impl PairSink<S, P::Item>,
    ) -> Flow {
        self.push_to(batch, &mut Untagged(sink))
    }

    pub(crate) fn push_to<'a>(
        &mut self,
        batch: &mut VecDeque<(Side, impl Sighting<S, Payload = P::Input<'a>>)>,
        sink: &mut impl Witness<S, P::Item>,
    ) -> Flow {
        loop {
            if self.take_turns(sink) == Flow::Pause {
                return Flow::Pause;
            }
            self.window.trim(evict(&mut self.counts, self.unretired, sink));
            self.expire(sink);
            self.window.tidy();
            if batch.is_empty() {
                return Flow::Continue;
            }
            self.stage(batch);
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

    /// Keeps a side's clock from passing `ceiling` until this is called again: for a side that is
    /// several feeds in one, of which the slowest sets the pace.
    pub fn hold_back(&mut self, side: Side, ceiling: Time) {
        self.clocks.hold_back(side, ceiling);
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
        self.finish_to(&mut Untagged(sink))
    }

    pub(crate) fn finish_to(&mut self, sink: &mut impl Witness<S, P::Item>) -> Flow {
        if self.take_turns(sink) == Flow::Pause {
            return Flow::Pause;
        }
        for side in Side::BOTH {
            self.window
                .clear(side as usize, retire(side, self.unretired, Retirement::Expired, sink));
        }
        Flow::Continue
    }

    /// Unless a record is late, no pair that is yet to be found is earlier than this.
    pub fn watermark(&self) -> Time {
        self.clocks.least_watermark()
    }

    /// Unless it is late, no record of this side that is held or yet to come is earlier than this.
    pub(crate) fn earliest_unretired(&self, side: Side) -> Time {
        if self.table == Some(side.other()) {
            self.watermark()
        } else {
            self.watermark().minus(self.terms.span)
        }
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

    /// How much of the whole join has been found so far, before any sink's own test. There is an
    /// estimate if the join is [gauged](Join::gauged), and can lose pairs.
    pub fn recall(&self) -> Option<Recall> {
        let has_dropped = self.counts.iter().any(|it| it.evicted + it.pruned > 0);
        self.gauge.as_ref().map(|gauge| gauge.recall(has_dropped))
    }

    /// Whether the common region has turned out empty, so that every record is pruned.
    pub fn prunes_everything(&self) -> bool {
        self.gate.admits_nothing()
    }

    /// The memory that the window takes, not counting what payloads point to.
    pub fn bytes(&self) -> usize {
        self.window.bytes() + self.gauge_bytes()
    }

    pub(crate) fn gauge_bytes(&self) -> usize {
        self.gauge.as_ref().map_or(0, |gauge| gauge.bytes())
    }
}

impl<S: Space> Joiner<S, Arena> {
    pub(crate) fn save(&self, out: &mut Saver) -> io::Result<()> {
        out.put(&(&self.clocks, self.counts, self.unretired))?;
        self.gate.save(out)?;
        self.gauge.iter().try_for_each(|gauge| gauge.save(out))?;
        self.window.save(out)
    }

    pub(crate) fn restore(&mut self, from: &mut Loader<impl Read>) -> io::Result<()> {
        (self.clocks, self.counts, self.unretired) = from.take()?;
        self.gate.restore(from)?;
        self.gauge.iter_mut().try_for_each(|gauge| gauge.restore(from))?;
        self.window.restore(from)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn sample(&self, side: Side, most: usize) -> impl Iterator<Item = Shape<S>> {
        self.window.stores[side as usize].log.sample(most)
    }
}
