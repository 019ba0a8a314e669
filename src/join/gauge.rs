//! An estimate of the pairs that a count window or an estimated region loses.
//!
//! Some records are drawn into a sample, which no count limits, and some probe it. A pair found
//! there and not by the join was lost, and stands for as many as the two draws passed over.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::terms::Terms;
use crate::error::SetupError;
use crate::index::{Searcher, Verdict};
use crate::record::{Record, Side, Time};
use crate::sighting::{Detailed, Details, Key};
use crate::snapshot::{Loader, Saver, ensure};
use crate::space::Space;
use crate::window::{Extra, Keys, Limits, Owned, Slot, Slots, Window};

const LARGEST_SAMPLE: usize = 1 << 16;
/// Until the sample has given this many pairs, every record is drawn, up to so many records.
const FEWEST_PAIRS: u64 = 512;
const MOST_PATIENCE: u64 = 1 << 15;
/// From this many records on, both chances halve whenever the count has quadrupled. If pairs grow
/// with the records, that keeps the error level.
const FIRST_HALVING: u64 = 4096;
const MOST_HALVINGS: u32 = 6;

/// The share of the pairs that a join has found, of those that it would have found with no count
/// window and no estimated region. [`Join::gauged`](crate::Join::gauged) asks for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recall {
    /// From 0 to 1.
    pub estimate: f64,
    /// The least and the most that it is, with a confidence of 95%.
    pub interval: [f64; 2],
}

/// A record's luck, which follows from its number alone. It is at least n with a chance of 2⁻ⁿ.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Draw {
    to_stay: u32,
    to_probe: u32,
}

impl Draw {
    #[inline]
    fn of(number: u64) -> Self {
        let fold = |value: u64| {
            let product = u128::from(value) * 0x9e37_79b9_7f4a_7c15;
            (product >> 64) as u64 ^ product as u64
        };
        let bits = fold(fold(number));
        Self { to_stay: bits.leading_zeros(), to_probe: bits.trailing_zeros() }
    }

    #[inline]
    fn passes_either(self, bar: Self) -> bool {
        (self.to_stay >= bar.to_stay) | (self.to_probe >= bar.to_probe)
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Sampled {
    luck: u32,
    /// Its ticket in the join's log, unless it was pruned.
    ticket: Option<u64>,
    /// Its part of the estimate.
    lost: Cell<f64>,
}

#[derive(Debug)]
pub struct Gauge<S: Space> {
    terms: Terms,
    sample: Window<S, Owned<Sampled>, 2>,
    /// The luck that a record needs. It only rises.
    bar: Draw,
    /// Drawn records whose turn has not come, each with its number.
    drawn: VecDeque<Detailed<S, u64>>,
    /// The record that is probing.
    seeker: Slots<S>,
    searcher: Searcher,
    partners: Vec<u64>,
    arrivals: u64,
    /// The join's own pairs.
    pub found: u64,
    /// The sample's pairs, since probes last became rarer.
    sampled_pairs: u64,
    lost: f64,
    variance: f64,
}

impl<S: Space> Gauge<S> {
    pub fn new(terms: Terms, limits: &Limits) -> Result<Self, SetupError> {
        let keys = if limits.keys == Keys::Latest { Keys::Latest } else { Keys::Nothing };
        Ok(Self {
            terms,
            sample: Window::new(&Limits { span: limits.span, keys, ..Limits::default() }, 0)?,
            bar: Draw::default(),
            drawn: VecDeque::new(),
            seeker: Slots::new(false),
            searcher: Searcher::default(),
            partners: Vec::new(),
            arrivals: 0,
            found: 0,
            sampled_pairs: 0,
            lost: 0.0,
            variance: 0.0,
        })
    }

    /// Whether the record is drawn. If so, [`take_turn`](Self::take_turn) must follow in its turn.
    #[inline]
    pub fn draws<T>(&mut self, record: &Record<S, T>, details: &Option<Details>) -> bool {
        self.arrivals += 1;
        let is_drawn = Draw::of(self.arrivals).passes_either(self.bar);
        if is_drawn {
            let record = Record::new(record.shape, self.arrivals).at(record.time);
            self.drawn.push_back(Detailed { record, details: details.clone() });
        }
        is_drawn
    }

    /// Takes the next drawn record. Each side's records have expired up to its cutoff, and
    /// `has_met` says whether the join paired this one with the holder of a ticket.
    #[inline(never)]
    pub fn take_turn(
        &mut self,
        side: Side,
        ticket: Option<u64>,
        is_outdated: bool,
        cutoffs: [Time; 2],
        has_met: impl Fn(u64) -> bool,
    ) {
        let Some(drawn) = self.drawn.pop_front() else { return };
        let (number, draw) = (drawn.record.payload, Draw::of(drawn.record.payload));
        // The bar may have risen since the draw, and batches must not matter.
        if !draw.passes_either(self.bar) {
            return;
        }
        (0..2).for_each(|input| self.sample.expire(input, cutoffs[input], |_, _| {}));
        self.raise_bar(number);
        self.sample.tidy();
        if draw.to_probe >= self.bar.to_probe {
            self.probe(side, &drawn);
            self.weigh(side, has_met);
        }
        // The sample may lack the later record that outdates this one.
        if draw.to_stay >= self.bar.to_stay && !is_outdated {
            let sampled = Sampled { luck: draw.to_stay, ticket, lost: Cell::new(0.0) };
            self.sample.stage(side as usize, drawn.record.map(|_| sampled), drawn.details, 0);
            let outdated = self.sample.stores[side as usize].superseded();
            self.sample.admit(side as usize, 0);
            outdated.inspect(|&seq| self.sample.stores[side as usize].log.remove(seq));
        }
    }

    /// Where only the newest of a key is held, any record can replace one of the sample.
    pub fn supersede(&mut self, side: Side, key: &Key, time: Time) {
        let store = &mut self.sample.stores[side as usize];
        if let Some(seq) = store.holder_of(key).filter(|&seq| store.log.slot(seq).time <= time) {
            store.log.remove(seq);
        }
    }

    fn raise_bar(&mut self, number: u64) {
        let is_full = self.sample.held() >= LARGEST_SAMPLE;
        let is_informed =
            self.bar.to_stay > 0 || number > MOST_PATIENCE || self.sampled_pairs >= FEWEST_PAIRS;
        let halvings = (number / FIRST_HALVING).checked_ilog2().filter(|_| is_informed);
        let least = halvings.map_or(0, |doublings| (doublings / 2 + 1).min(MOST_HALVINGS));
        // In a crowd, the sample could give far more pairs than the join has to handle.
        let is_costly = self.sampled_pairs > (1 << 18) + (number + self.found) / 32;
        let bar = Draw {
            to_stay: least.max(self.bar.to_stay + u32::from(is_full)),
            to_probe: least.max(self.bar.to_probe + u32::from(is_costly)),
        };
        if is_costly {
            self.sampled_pairs = 0;
        }
        if bar.to_stay > self.bar.to_stay {
            for log in self.sample.stores.iter_mut().map(|store| &mut store.log) {
                for seq in log.tail()..log.head() {
                    if log.held(seq).is_some() && log.record(seq).payload.luck < bar.to_stay {
                        log.remove(seq);
                    }
                }
            }
        }
        self.bar = bar;
    }

    /// Lists a record's partners in the sample.
    fn probe(&mut self, side: Side, Detailed { record, details }: &Detailed<S, u64>) {
        let (form, seq, terms) = (&record.shape.0, self.seeker.end(), &self.terms);
        let extra = details.clone().map(|details| Extra::new(form, details));
        self.seeker.push(Slot::new(*form, record.time, 0), extra);
        let probe = terms.probe::<S>(form, self.seeker.radius(seq));
        let (index, others) = self.sample.stores[terms.partner_of(side) as usize].searchable();
        self.partners.clear();
        index.search(&mut self.searcher, others, &[probe], |_, other| {
            let verdict = terms.judge(side, &probe, (&self.seeker, seq), (others, other));
            let is_in_time = record.time.apart_from(others[other].time) <= terms.span;
            if verdict == Verdict::Hit && others[other].is_live() && is_in_time {
                self.partners.push(other);
            }
            verdict
        });
        self.seeker.pop_front();
        self.partners.sort_unstable();
        self.partners.dedup();
        self.sampled_pairs += self.partners.len() as u64;
    }

    /// Adds the partners that the join missed. Those of one probe, or of one sampled record, are
    /// drawn together, so the variance has the square of each one's sum.
    fn weigh(&mut self, side: Side, has_met: impl Fn(u64) -> bool) {
        let log = &self.sample.stores[self.terms.partner_of(side) as usize].log;
        let ([stays, probes], mut sum) = (self.chances(), 0.0);
        let weight = 1.0 / (stays * probes);
        for sampled in self.partners.iter().map(|&seq| log.record(seq).payload) {
            if !sampled.ticket.is_some_and(&has_met) {
                let before = sampled.lost.replace(sampled.lost.get() + weight);
                self.variance += (1.0 - stays) * weight * (2.0 * before + weight * probes);
                sum += weight;
            }
        }
        self.variance += (1.0 - probes) * sum * sum;
        self.lost += sum;
    }

    fn chances(&self) -> [f64; 2] {
        [self.bar.to_stay, self.bar.to_probe].map(|bar| 0.5f64.powi(bar as i32))
    }

    /// `has_dropped` is whether any record has been evicted or pruned.
    pub fn recall(&self, has_dropped: bool) -> Recall {
        let [stays, probes] = self.chances();
        // A sample that shows no loss may have just missed three pairs.
        let unseen = if has_dropped { 3.0 * (1.0 / (stays * probes) - 1.0) } else { 0.0 };
        let (found, error) = (self.found as f64, 2.0 * self.variance.sqrt());
        let share = |lost: f64| if lost > 0.0 { found / (found + lost) } else { 1.0 };
        let interval = [share(self.lost + error + unseen), share(self.lost - error)];
        Recall { estimate: share(self.lost), interval }
    }

    pub fn save(&self, out: &mut Saver) -> io::Result<()> {
        out.put(&(self.bar, self.arrivals, self.found, self.sampled_pairs))?;
        out.put(&(self.lost, self.variance))?;
        self.sample.save(out)
    }

    pub fn restore(&mut self, from: &mut Loader<impl Read>) -> io::Result<()> {
        (self.bar, self.arrivals, self.found, self.sampled_pairs) = from.take()?;
        (self.lost, self.variance) = from.take()?;
        ensure(self.bar.to_stay.max(self.bar.to_probe) <= u64::BITS)?;
        self.sample.restore(from)
    }

    pub fn bytes(&self) -> usize {
        self.sample.bytes()
    }
}
