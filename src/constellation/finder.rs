//! The matcher as a state machine.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, Read, Write};
use std::ops::RangeInclusive;

use super::hunt::{self, Anchor, Ground, Hunt};
use super::query::Query;
use crate::clock::Clock;
use crate::crew::Crew;
use crate::record::{Counts, Flow, Record, Time};
use crate::sighting::{Detailed, Details, Sighting};
use crate::snapshot::{Loader, Saver, require};
use crate::space::{Measure, Space};
use crate::window::{Address, Arena, Payloads, Window};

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

    /// Hears that a record is late. `number` counts them all from 1.
    fn late(&mut self, _number: u64) {}
}

impl<S: Space, T: ?Sized, F: FnMut(Match<S, &T>) -> Flow> MatchSink<S, T> for F {
    fn found(&mut self, found: Match<S, &T>) -> Flow {
        self(found)
    }
}

/// A running matcher, with no clock or runtime of its own.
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
    crew: Crew,
    /// The block of records being searched, and one thread's share of it each, in order.
    anchors: Vec<Anchor>,
    hunts: Vec<Hunt<S>>,
    /// Unless the window is FIFO, the members of the newest record's matches.
    used: BTreeSet<u64>,
}

impl<S: Space, P: Payloads> Finder<S, P> {
    pub(super) fn new(
        query: Query<S>,
        clock: Clock,
        in_time_order: bool,
        window: Window<S, P, 1>,
        crew: Crew,
    ) -> Self {
        let hunts = std::iter::repeat_with(Hunt::default).take(crew.size()).collect();
        let (counts, anchors, used) = Default::default();
        Self { query, clock, in_time_order, window, counts, crew, anchors, hunts, used }
    }

    /// Takes records, or a join's pairs, from the front of `batch` until it is empty or the sink
    /// pauses. After a pause, call this again, even if the batch is empty by then.
    pub fn push<'a>(
        &mut self,
        batch: &mut VecDeque<impl Sighting<S, Payload = P::Input<'a>>>,
        sink: &mut impl MatchSink<S, P::Item>,
    ) -> Flow {
        loop {
            let flow = match self.hunts.iter().position(|hunt| !hunt.is_over()) {
                Some(first) if self.hunts[first].has_catch() => self.report(first, sink),
                Some(first) => {
                    self.hunt();
                    if self.hunts[first].is_out_of_breath() {
                        sink.breathe()
                    } else {
                        Flow::Continue
                    }
                }
                None => {
                    self.clear_up();
                    if batch.is_empty() {
                        return Flow::Continue;
                    }
                    self.stage(batch, sink);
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

    /// Promises that no record earlier than `time` is to come.
    pub fn advance(&mut self, time: Time) {
        self.clock.advance(time);
    }

    /// Keeps the clock from passing `ceiling` until this is called again: for an input that is
    /// several feeds in one, of which the slowest sets the pace.
    pub fn hold_back(&mut self, ceiling: Time) {
        self.clock.hold_back(ceiling);
    }

    /// What has become of the records.
    pub fn counts(&self) -> Counts {
        Counts { held: self.window.held() as u64, ..self.counts }
    }

    /// The memory that the window takes, not counting what payloads point to.
    pub fn bytes(&self) -> usize {
        self.window.bytes()
    }

    /// Admits a block of records. In a strict window, what is held depends on each one's matches,
    /// so a block is one record.
    fn stage<'a>(
        &mut self,
        batch: &mut VecDeque<impl Sighting<S, Payload = P::Input<'a>>>,
        sink: &mut impl MatchSink<S, P::Item>,
    ) {
        let is_strict = self.window.is_strict();
        let block =
            if is_strict { 1 } else { self.crew.block(self.window.held()).min(batch.len()) };
        for sighting in batch.drain(..block) {
            self.clock.advance(sighting.watermark());
            let Detailed { record, details } = sighting.into_record();
            self.counts.pushed += 1;
            if self.clock.check(record.time, &mut self.counts) {
                sink.late(self.counts.pushed);
            }
            self.tick(record.time);
            if is_strict {
                self.window.expire(0, self.earliest_useful(), |_, _| {});
                self.window.make_room(|_, _, _| self.counts.evicted += 1);
            }
            let cutoff = self.window.cutoff(self.earliest_useful());
            let record = Record { shape: record.shape.centre(), ..record };
            let details = details.map(|details| Details { radius: 0.0, outline: None, ..details });
            self.window.stage(0, record, details, 0);
            self.anchors.push(Anchor { seq: self.window.admit(0, 0), cutoff });
        }
        self.hunts
            .iter_mut()
            .zip(self.crew.split(block))
            .for_each(|(hunt, share)| hunt.begin(share));
    }

    #[inline]
    fn earliest_useful(&self) -> Time {
        self.clock.watermark().minus(self.query.kinship.span)
    }

    /// Lets each thread search on until it has enough matches in hand, or has run for a while.
    fn hunt(&mut self) {
        let (index, slots) = self.window.stores[0].searchable();
        index.prepare(slots, &hunt::probe(&self.query, &slots[self.anchors[0].seq].form));
        let ground = Ground { query: &self.query, index, slots, anchors: &self.anchors };
        self.crew.share(true, self.hunts.iter_mut().filter(|hunt| hunt.can_go_on()), |hunt| {
            hunt.run(&ground)
        });
        self.hunts.iter_mut().for_each(|hunt| index.settle(&mut hunt.searcher, slots));
    }

    fn report(&mut self, hunt: usize, sink: &mut impl MatchSink<S, P::Item>) -> Flow {
        let Some((members, fit, mirrored)) = self.hunts[hunt].take(self.query.roles()) else {
            return Flow::Continue;
        };
        if self.window.tracks_uses() {
            self.used.extend(members);
        }
        let (log, distance) = (&self.window.stores[0].log, S::Distance::from_value);
        sink.found(Match {
            members: members.iter().map(|&seq| log.record(seq)).collect(),
            size: distance(fit.sizes.low.midpoint(fit.sizes.high)),
            size_range: distance(fit.sizes.low)..=distance(fit.sizes.high),
            residual: distance(fit.residual),
            mirrored,
        })
    }

    /// After a block: counts the members of its matches as used, in their order of arrival, and
    /// lets go of what the window no longer holds.
    fn clear_up(&mut self) {
        self.anchors.clear();
        while let Some(seq) = self.used.pop_first() {
            self.window.touch(Address::new(0, seq));
        }
        self.window.trim(|_, _, _| self.counts.evicted += 1);
        self.window.expire(0, self.earliest_useful(), |_, _| {});
        self.window.tidy();
    }
}

impl<S: Space> Finder<S, Arena> {
    /// As [`Asker::save`](crate::Asker::save).
    ///
    /// # Errors
    /// If writing fails, or the last [`push`](Self::push) was paused.
    pub fn save(&self, mut out: impl Write) -> io::Result<()> {
        require(self.anchors.is_empty(), "the matcher is paused in the middle of a batch")?;
        Saver::write(&mut out, |out| {
            out.put(&(self.clock, self.counts))?;
            self.window.save(out)
        })
    }

    /// As [`Asker::restore`](crate::Asker::restore).
    ///
    /// # Errors
    /// If reading fails, the bytes are damaged, or this one has already taken records.
    pub fn restore(mut self, from: impl Read) -> io::Result<Self> {
        require(self.counts.pushed == 0, "the matcher has already taken records")?;
        let from = &mut Loader::open(from)?;
        (self.clock, self.counts) = from.take()?;
        self.window.restore(from).map(|()| self)
    }

    /// The farthest apart that two members of a match can be.
    #[cfg(feature = "parquet")]
    pub(crate) fn reach(&self) -> f64 {
        self.query.distances.high
    }

    #[cfg(feature = "cli")]
    pub(crate) fn sample(&self, most: usize) -> impl Iterator<Item = crate::space::Shape<S>> {
        self.window.stores[0].log.sample(most)
    }
}
