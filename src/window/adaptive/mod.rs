//! Eviction of the records that are least likely to meet something.
//!
//! Every so many arrivals, all held records are ranked, and the worst are lined up to make room
//! for the next so many. A newcomer that ranks below them all goes first.

mod density;
mod odds;
mod survey;

use std::cmp::Reverse;
use std::io::{self, Read};

use super::{Address, Payloads, Slot, Store};
use crate::prefetch::prefetch;
use crate::snapshot::{Loader, Saver, ensure};
use crate::space::Space;
use density::{Arrival, NONE, UNKNOWN};
use odds::{KINDS, Kind, Odds};
use survey::{Survey, is_one_in};

const REVIEWS_PER_WINDOW: usize = 4;
/// One poor newcomer in so many is kept all the same, so that a wrong rank is found out.
const SPARED: u64 = 32;
const LOOKAHEAD: usize = 8;
/// How many records are looked up on the map together.
const GROUP: usize = 64;
const BIRTH_BITS: u32 = 44;
const BIRTHS: u64 = (1 << BIRTH_BITS) - 1;

/// What is known of a held record. It is kept in the slot's stamp.
#[derive(Clone, Copy)]
struct History {
    birth: u64,
    /// As at the last review.
    kind: Kind,
    partners: u8,
}

impl History {
    #[inline]
    fn of<S: Space>(slot: &Slot<S>) -> Self {
        let (birth, rest) = (slot.stamp() & BIRTHS, slot.stamp() >> BIRTH_BITS);
        Self { birth, kind: Kind((rest >> 8) as usize), partners: rest as u8 }
    }

    #[inline]
    fn store<S: Space>(self, slot: &mut Slot<S>) {
        let rest = (self.kind.0 as u64) << 8 | u64::from(self.partners);
        slot.restamp(rest << BIRTH_BITS | self.birth);
    }

    /// The lowest goes first, and among records of one rank, the oldest.
    #[inline]
    fn worth(self, odds: &Odds) -> u64 {
        u64::from(odds.rank(self.kind)) << BIRTH_BITS | self.birth
    }
}

#[derive(Debug)]
pub struct Adaptive<S: Space> {
    /// How far beyond its shape a record meets others.
    reach: f64,
    arrivals: u64,
    /// Reviews are this many arrivals apart.
    period: u64,
    next_review: u64,
    survey: Survey<S::Vector>,
    odds: Odds,
    /// Each with its worth; the next one last.
    victims: Vec<(u64, Address)>,
}

impl<S: Space> Adaptive<S> {
    pub fn new(capacity: usize, reach: f64) -> Self {
        Self {
            reach,
            arrivals: 0,
            period: (capacity / REVIEWS_PER_WINDOW).max(1) as u64,
            next_review: 0,
            survey: Survey::new(capacity),
            odds: Odds::new(),
            victims: Vec::new(),
        }
    }

    /// Notes that a held record is part of a result.
    #[inline]
    pub fn touch(&mut self, slot: &mut Slot<S>) {
        let history = History::of(slot);
        self.odds.meetings[history.kind.0] += 1.0;
        History { partners: history.partners.saturating_add(1), ..history }.store(slot);
    }

    #[inline(never)]
    pub fn admit<P: Payloads>(
        &mut self,
        stores: &mut [Store<S, P>],
        address: Address,
        partners: usize,
    ) {
        let (input, slot) = (address.input(), stores[address.input()].log.slot_mut(address.seq()));
        let size = 2.0 * (S::bounds(&slot.form).extent() + self.reach);
        let level = self
            .survey
            .note(self.arrivals, Arrival { input, place: S::position(&slot.form), size });
        let partners = partners.try_into().unwrap_or(u8::MAX);
        let history = History {
            birth: self.arrivals & BIRTHS,
            kind: Kind::new(0, partners, level),
            partners,
        };
        history.store(slot);
        self.arrivals += 1;
        if self.arrivals >= self.next_review {
            return self.review(stores);
        }
        self.odds.waits[history.kind.0] += (self.next_review - self.arrivals) as f64;
        let worth = history.worth(&self.odds);
        if self.next_victim(stores).is_some_and(|(least, _)| worth < least)
            && level != UNKNOWN
            && !is_one_in(SPARED, self.arrivals)
        {
            self.victims.push((worth, address));
        }
    }

    #[inline]
    pub fn victim<P: Payloads>(&mut self, stores: &mut [Store<S, P>]) -> Option<Address> {
        if self.next_victim(stores).is_none() {
            self.review(stores);
        }
        let (_, address) = self.victims.pop()?;
        // Victims lie all over the window.
        if let Some((_, coming)) = self.victims.iter().nth_back(LOOKAHEAD) {
            let log = &stores[coming.input()].log;
            if (log.tail()..log.head()).contains(&coming.seq()) {
                prefetch(&log.slot(coming.seq()).time);
            }
        }
        let kind = History::of(stores[address.input()].log.slot(address.seq())).kind;
        self.odds.waits[kind.0] -= (self.next_review - self.arrivals) as f64;
        Some(address)
    }

    /// Victims that have gone by other means must not count, as a rebuild may drop them at any time.
    #[inline]
    fn next_victim<P: Payloads>(&mut self, stores: &[Store<S, P>]) -> Option<(u64, Address)> {
        let is_gone =
            |(_, it): &mut (u64, Address)| stores[it.input()].log.held(it.seq()).is_none();
        while self.victims.pop_if(is_gone).is_some() {}
        self.victims.last().copied()
    }

    #[inline(never)]
    fn review<P: Payloads>(&mut self, stores: &mut [Store<S, P>]) {
        let new_map = self.survey.redraw_if_due(self.arrivals).inspect(|_| self.odds.fit());
        self.next_review = self.arrivals + self.period;
        self.victims.clear();
        let (ages_per_arrival, mut places) = (1.0 / self.period as f64, Vec::new());
        for (input, Store { log, .. }) in stores.iter_mut().enumerate() {
            for first in (log.tail()..log.head()).step_by(GROUP) {
                // The dead come at random, so they are left out with no branch.
                let (mut seqs, mut count) = ([first; GROUP], 0);
                for seq in first..log.head().min(first + GROUP as u64) {
                    seqs[count] = seq;
                    count += usize::from(log.slot(seq).is_live());
                }
                let seqs = &seqs[..count];
                places.clear();
                places.extend(seqs.iter().map(|&seq| S::position(&log.slot(seq).form)));
                let mut leaves = [1; GROUP];
                new_map.inspect(|map| map.descend(&mut leaves, &places));
                for ((&seq, leaf), place) in seqs.iter().zip(leaves).zip(&places) {
                    let slot = log.slot_mut(seq);
                    let History { birth, kind, partners } = History::of(slot);
                    // A new map that leaves a held record out says that nothing comes there any more.
                    let level = new_map.map_or(kind.level(), |map| {
                        map.level_in(leaf, input, place).unwrap_or(NONE)
                    });
                    let age = (self.arrivals.wrapping_sub(birth) & BIRTHS) as i64 as f64
                        * ages_per_arrival;
                    let history =
                        History { birth, kind: Kind::new(age as u64, partners, level), partners };
                    history.store(slot);
                    self.odds.waits[history.kind.0] += self.period as f64;
                    self.victims.push((history.worth(&self.odds), Address::new(input, seq)));
                }
            }
        }
        if self.victims.len() > self.period as usize {
            self.victims.select_nth_unstable_by_key(self.period as usize, |it| it.0);
            self.victims.truncate(self.period as usize);
        }
        self.victims.sort_unstable_by_key(|it| Reverse(it.0));
    }

    /// Follows the victims to the addresses that they will have once a store is rebuilt.
    pub fn renumber<P: Payloads>(&mut self, input: usize, store: &Store<S, P>) {
        follow(&mut self.victims, input, store, store.log.end());
    }

    pub fn save<P: Payloads>(&self, stores: &[Store<S, P>], out: &mut Saver) -> io::Result<()> {
        let mut victims = self.victims.clone();
        (0..stores.len()).for_each(|input| follow(&mut victims, input, &stores[input], 0));
        out.put(&(self.arrivals, self.next_review))?;
        out.put_all(victims.iter().map(|(worth, it)| (worth, it.input(), it.seq())))?;
        self.survey.save(out)?;
        self.odds.save(out)
    }

    pub fn restore<P: Payloads>(
        &mut self,
        stores: &[Store<S, P>],
        from: &mut Loader<impl Read>,
    ) -> io::Result<()> {
        (self.arrivals, self.next_review) = from.take()?;
        let victims: Vec<(u64, usize, u64)> = from.take_all()?;
        let mut slots = stores.iter().flat_map(|store| store.log.iter());
        ensure(self.arrivals <= self.next_review && self.next_review < 1 << 62)?;
        ensure(victims.iter().all(|&(_, input, _)| input < stores.len()))?;
        ensure(slots.all(|(_, slot)| History::of(slot).kind.0 < KINDS))?;
        self.victims = victims.into_iter().map(|it| (it.0, Address::new(it.1, it.2))).collect();
        self.survey.restore(self.arrivals, from)?;
        self.odds.restore(from)
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.victims.capacity() * size_of::<(u64, Address)>()
            + self.survey.bytes()
    }
}

/// Gives one input's victims their addresses once its held records are numbered from `first`.
fn follow<S: Space, P: Payloads>(
    victims: &mut Vec<(u64, Address)>,
    input: usize,
    Store { log, .. }: &Store<S, P>,
    first: u64,
) {
    let renumbered = log.renumbering(first);
    victims.retain_mut(|(_, it)| {
        it.input() != input
            || renumbered(it.seq()).map(|seq| *it = Address::new(input, seq)).is_some()
    });
}
