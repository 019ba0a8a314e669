//! A join and the consumers of its pairs, as one state machine.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::io::{self, Read, Write};

use super::answer::{Answer, AnswerSink};
use super::encounters::Encounters;
use super::nearest::Nearest;
use super::{How, Question};
use crate::error::SetupError;
use crate::join::{Join, Joiner, Pair, Retirement, Tag, Witness};
use crate::record::{Flow, Record, Side, Time};
use crate::sighting::Sighting;
use crate::snapshot::{Loader, Saver, require};
use crate::space::Space;
use crate::window::{Arena, Payloads};

/// A running join that answers a [`Question`]. [`Join::ask`] makes one.
///
/// Each answer comes out as soon as it is final. How the records are cut into batches changes
/// nothing.
///
/// ```
/// use std::collections::VecDeque;
/// use conjunct::{Answer, Flow, Join, Plane, Question, Record, Side};
///
/// let question = Question::Nearest { side: Side::Right, keeps_unmatched: false };
/// let mut asker = Join::new(Plane).within(1.0).ask(question)?;
/// let mut batch = VecDeque::from([
///     (Side::Left, Record::new(Plane.point(0.0, 0.0)?, 'a')),
///     (Side::Left, Record::new(Plane.point(1.0, 0.0)?, 'b')),
///     (Side::Right, Record::new(Plane.point(0.6, 0.0)?, 'z')),
/// ]);
///
/// let mut nearest = Vec::new();
/// let mut sink = |answer: Answer<_, &char>| {
///     if let Answer::Pair { pair, .. } = answer {
///         nearest.push(*pair.left.payload);
///     }
///     Flow::Continue
/// };
/// asker.push(&mut batch, &mut sink);
/// asker.finish(&mut sink);
/// assert_eq!(nearest, ['b']);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Asker<S: Space, P: Payloads<Item: ToOwned>> {
    /// The join, for its clocks and its counts. After moving a clock, push an empty batch.
    pub joiner: Joiner<S, P>,
    consumers: Consumers<S, P::Item>,
    is_paused: bool,
}

struct Consumers<S: Space, T: ToOwned + ?Sized> {
    pairs: PairsGo<S, T>,
    /// For each side, the side on which its records come out if they have no partner.
    unmatched: [Option<Side>; 2],
    is_self: bool,
    is_cut_short: bool,
    /// No nearest pair that is yet to come out is earlier than this.
    floor: Time,
    /// A running mean of the bytes in a pair's payloads.
    payload_bytes: usize,
}

impl<S: Space, T: ToOwned + ?Sized> Consumers<S, T> {
    #[inline]
    fn wants_retirements(&self, side: Side) -> bool {
        self.unmatched[side as usize].is_some()
            || matches!(&self.pairs, PairsGo::ToNearest(it) if self.is_self || it.side == side)
    }
}

enum PairsGo<S: Space, T: ToOwned + ?Sized> {
    Out,
    Nowhere,
    ToNearest(Nearest<S, T>),
    ToEncounters(Encounters<S, T>),
}

impl<S: Space, P: Payloads<Item: ToOwned>> Asker<S, P> {
    pub(super) fn new(join: &Join<S>, question: Question) -> Result<Self, SetupError> {
        let is_self = join.is_self;
        let (pairs, how) = match question {
            Question::All(how @ How::Anti(_)) => (PairsGo::Nowhere, how),
            Question::All(how) => (PairsGo::Out, how),
            Question::Nearest { side, keeps_unmatched } => (
                PairsGo::ToNearest(Nearest::new(side, is_self)),
                if keeps_unmatched { How::Outer(side) } else { How::Inner },
            ),
            Question::Encounters { gap, dwell } => (
                PairsGo::ToEncounters(Encounters::new(gap.into(), dwell.into(), is_self)),
                How::Inner,
            ),
        };
        let unmatched = Side::BOTH.map(|own| match how {
            How::Inner => None,
            How::Full => Some(own),
            How::Outer(side) | How::Anti(side) => (is_self || side == own).then_some(side),
        });
        let consumers = Consumers {
            pairs,
            unmatched,
            is_self,
            is_cut_short: false,
            floor: Time::MIN,
            payload_bytes: 0,
        };
        let join = if Side::BOTH.iter().any(|&side| consumers.wants_retirements(side)) {
            join.retiring_promptly()
        } else {
            *join
        };
        Ok(Self { joiner: join.build_with()?, consumers, is_paused: false })
    }

    /// As [`Joiner::push`].
    pub fn push<'a>(
        &mut self,
        batch: &mut VecDeque<(Side, impl Sighting<S, Payload = P::Input<'a>>)>,
        sink: &mut impl AnswerSink<S, P::Item>,
    ) -> Flow {
        let mut hearing = Hearing { consumers: &mut self.consumers, sink, flow: Flow::Continue };
        self.is_paused = self.joiner.push_to(batch, &mut hearing) == Flow::Pause;
        if self.is_paused {
            return Flow::Pause;
        }
        let Hearing { consumers, sink, mut flow } = hearing;
        match &mut consumers.pairs {
            PairsGo::ToEncounters(encounters) => {
                encounters.advance(self.joiner.watermark(), &mut tell(sink, &mut flow))
            }
            PairsGo::ToNearest(nearest) => {
                consumers.floor = self.joiner.earliest_unretired(nearest.side)
            }
            PairsGo::Out | PairsGo::Nowhere => {}
        }
        flow
    }

    /// Ends both sides, which makes every answer final. After a pause, call this again.
    pub fn finish(&mut self, sink: &mut impl AnswerSink<S, P::Item>) -> Flow {
        let mut hearing = Hearing { consumers: &mut self.consumers, sink, flow: Flow::Continue };
        if self.joiner.finish_to(&mut hearing) == Flow::Pause {
            return Flow::Pause;
        }
        if let PairsGo::ToEncounters(encounters) = &mut self.consumers.pairs {
            encounters.finish(self.consumers.is_cut_short, &mut tell(sink, &mut Flow::Continue));
        }
        Flow::Continue
    }

    /// The same, where more records could have come: the answers that are left are partial.
    pub fn cut_short(&mut self, sink: &mut impl AnswerSink<S, P::Item>) -> Flow {
        self.consumers.is_cut_short = true;
        self.finish(sink)
    }

    /// About how much memory it takes: the join's, and that of the answers in the making.
    pub fn bytes(&self) -> usize {
        let pairs = match &self.consumers.pairs {
            PairsGo::ToNearest(nearest) => nearest.len(),
            PairsGo::ToEncounters(encounters) => encounters.len(),
            PairsGo::Out | PairsGo::Nowhere => 0,
        };
        // Half of a map is room to spare.
        let each = 2 * size_of::<Pair<S, Vec<u8>>>() + self.consumers.payload_bytes;
        self.joiner.bytes() + pairs * each
    }
}

impl<S: Space> Asker<S, Arena> {
    /// Writes all that it holds and knows, with a version and checksums, but not its settings.
    ///
    /// ```
    /// use std::collections::VecDeque;
    /// use conjunct::{Answer, Arena, Flow, Join, Plane, Question, Record, Side};
    ///
    /// let new = || Join::new(Plane).within(1.0).ask_with::<Arena>(Question::default());
    /// let (mut asker, mut saved) = (new()?, Vec::new());
    /// let record = Record::new(Plane.point(0.0, 0.0)?, &b"buoy"[..]);
    /// asker.push(&mut VecDeque::from([(Side::Left, record)]), &mut |_: Answer<_, &[u8]>| Flow::Continue);
    /// asker.save(&mut saved)?;
    ///
    /// assert_eq!(new()?.restore(&saved[..])?.joiner.counts(Side::Left).held, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If writing fails, or the last [`push`](Self::push) was paused.
    pub fn save(&self, mut out: impl Write) -> io::Result<()> {
        require(!self.is_paused, "the join is paused in the middle of a batch")?;
        Saver::write(&mut out, |out| {
            out.put(&(self.consumers.floor, self.consumers.payload_bytes))?;
            self.joiner.save(out)?;
            match &self.consumers.pairs {
                PairsGo::ToNearest(nearest) => nearest.save(out),
                PairsGo::ToEncounters(encounters) => encounters.save(out),
                PairsGo::Out | PairsGo::Nowhere => Ok(()),
            }
        })
    }

    /// Goes on from what [`save`](Self::save) wrote under the same settings.
    ///
    /// # Errors
    /// If reading fails, the bytes are damaged, or this one has already taken records.
    pub fn restore(mut self, from: impl Read) -> io::Result<Self> {
        let is_new = Side::BOTH.iter().all(|&side| self.joiner.counts(side).pushed == 0);
        require(is_new, "the join has already taken records")?;
        let from = &mut Loader::open(from)?;
        (self.consumers.floor, self.consumers.payload_bytes) = from.take()?;
        self.joiner.restore(from)?;
        match &mut self.consumers.pairs {
            PairsGo::ToNearest(nearest) => nearest.restore(from)?,
            PairsGo::ToEncounters(encounters) => encounters.restore(from)?,
            PairsGo::Out | PairsGo::Nowhere => {}
        }
        Ok(self)
    }
}

/// Passes answers on, and remembers any wish to pause.
fn tell<S: Space, T: ?Sized>(
    sink: &mut impl AnswerSink<S, T>,
    flow: &mut Flow,
) -> impl FnMut(Answer<S, &T>) {
    |answer| {
        if sink.answer(answer) == Flow::Pause {
            *flow = Flow::Pause;
        }
    }
}

/// The consumers and their sink, for the length of one call.
struct Hearing<'a, S: Space, T: ToOwned + ?Sized, K> {
    consumers: &'a mut Consumers<S, T>,
    sink: &'a mut K,
    flow: Flow,
}

impl<S: Space, T: ToOwned + ?Sized, K: AnswerSink<S, T>> Witness<S, T> for Hearing<'_, S, T, K> {
    #[inline]
    fn accepts(&mut self, pair: &Pair<S, &T>) -> bool {
        self.sink.accepts(pair)
    }

    #[inline]
    fn pair(&mut self, pair: Pair<S, &T>, tags: [Tag; 2]) -> Flow {
        let bytes = size_of_val(pair.left.payload) + size_of_val(pair.right.payload);
        self.consumers.payload_bytes = (15 * self.consumers.payload_bytes + bytes) / 16;
        match &mut self.consumers.pairs {
            PairsGo::Out => {
                tell(self.sink, &mut self.flow)(Answer::Pair { pair, is_partial: false })
            }
            PairsGo::Nowhere => {}
            PairsGo::ToNearest(nearest) => nearest.add(&pair, tags),
            PairsGo::ToEncounters(encounters) => {
                encounters.add(pair, tags, &mut tell(self.sink, &mut self.flow))
            }
        }
        self.flow
    }

    #[inline]
    fn wants_retirements(&self, side: Side) -> bool {
        self.consumers.wants_retirements(side)
    }

    fn retire(&mut self, side: Side, record: Record<S, &T>, tag: Tag, why: Retirement) {
        let Consumers { pairs, unmatched, is_cut_short, floor, .. } = &mut *self.consumers;
        let is_partial = *is_cut_short
            || matches!(why, Retirement::Evicted | Retirement::Pruned { is_estimate: true });
        let mut out = tell(self.sink, &mut self.flow);
        match (pairs, unmatched[side as usize]) {
            (_, Some(Side::Left)) if !tag.has_met => out(Answer::Left { record, is_partial }),
            (_, Some(Side::Right)) if !tag.has_met => out(Answer::Right { record, is_partial }),
            (PairsGo::ToNearest(nearest), _) if tag.has_met => {
                let Some(best) = nearest.take(tag.ticket) else { return };
                let [left, right] = [&best.left, &best.right]
                    .map(|it| it.payload.as_ref().map_or(record.payload, Borrow::borrow));
                out(Answer::Pair {
                    pair: best.as_ref().map(|_| left, |_| right).with_watermark(*floor),
                    is_partial,
                });
            }
            _ => {}
        }
    }

    fn late(&mut self, side: Side, number: u64) {
        self.sink.late(side, number);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::sighting::Detailed;
    use crate::space::Plane;

    #[test]
    fn a_kept_pair_whose_outline_lies_outside_its_shape_is_refused() {
        let join = Join::new(Plane).within(1.0);
        let nearest = Question::Nearest { side: Side::Left, keeps_unmatched: false };
        let encounters = Question::Encounters { gap: Duration::MAX, dwell: Duration::ZERO };
        // Only in time order does a pair open its encounter without waiting.
        for (join, question) in
            [(join, nearest), (join, encounters), (join.in_time_order(), encounters)]
        {
            let new = || join.ask_with::<Arena>(question).unwrap();
            let triangle = geo::wkt!(POLYGON((0.0 0.0, 2.5 0.5, 1.0 2.0)));
            let record = Detailed::outlined(triangle, &[][..]).unwrap().key("a");
            let (mut asker, mut saved) = (new(), Vec::new());
            let mut batch = Side::BOTH.map(|side| (side, record.clone())).into();
            asker.push(&mut batch, &mut |_: Answer<_, &[u8]>| Flow::Continue);
            asker.save(&mut saved).unwrap();
            let at = saved.windows(8).rposition(|it| it == 2.5f64.to_le_bytes()).unwrap();
            let is_restored = |x: f64| {
                saved[at..at + 8].copy_from_slice(&x.to_le_bytes());
                // The one page gets a checksum that fits.
                let checksum = crc32fast::hash(&saved[20..]);
                saved[16..20].copy_from_slice(&checksum.to_le_bytes());
                new().restore(&saved[..]).is_ok()
            };
            assert_eq!([2.5, 1e300].map(is_restored), [true, false], "{question:?}");
        }
    }
}
