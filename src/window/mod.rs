//! What is held, and what goes.

mod adaptive;
mod expiry;
mod log;
mod newest;
mod payloads;
mod ranks;
mod ring;
mod saving;
mod slots;
mod store;

use std::collections::VecDeque;
use std::time::Duration;

use adaptive::Adaptive;
pub(crate) use log::Log;
pub use payloads::{Arena, Owned, Payloads};
use ranks::Ranks;
pub(crate) use saving::is_bounded_by;
pub(crate) use slots::{Extra, Met, Slot, Slots};
use store::SLACK;
pub(crate) use store::Store;

use crate::error::SetupError;
use crate::record::{Record, Time};
use crate::sighting::Details;
use crate::space::Space;

/// Which record a full count window drops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evict {
    /// The one that arrived first.
    #[default]
    Fifo,
    /// The one that has gone longest without arriving or being part of a result.
    Lru,
    /// One of those least likely to be part of a result. That is learned as the records come, from
    /// where their partners arrive and how records of each age have fared, the same way on every run.
    Adaptive,
}

/// The limits on what an operator holds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    pub count: Option<usize>,
    pub evict: Evict,
    pub span: Option<Duration>,
    pub keys: Keys,
    /// About how far apart the records of a result are.
    pub reach: f64,
    /// Whether each record must go at the very turn that its time is up, rather than in bulk.
    pub is_prompt: bool,
    /// Whether the records are compared with a sample, which knows them by their tickets.
    pub is_gauged: bool,
}

/// What the records' keys mean for how they are held.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Keys {
    #[default]
    Nothing,
    /// Only the newest record of each is held.
    Latest,
    /// Records search their own log this far, for those of other keys.
    Apart(f64),
}

/// Where a record is held. Only [`Window::tidy`] moves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address(u64);

impl Address {
    #[inline]
    pub fn new(input: usize, seq: u64) -> Self {
        Self(seq << 1 | input as u64)
    }

    #[inline]
    fn input(self) -> usize {
        (self.0 & 1) as usize
    }

    #[inline]
    fn seq(self) -> u64 {
        self.0 >> 1
    }
}

/// What a record must be, at some moment, to count as held in a window that is not strict.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cutoff {
    pub stamp: u64,
    pub time: Time,
}

impl Cutoff {
    #[inline]
    pub fn spares<S: Space>(&self, slot: &Slot<S>) -> bool {
        slot.stamp() >= self.stamp && slot.time >= self.time
    }
}

/// The held records of one or two inputs, under one count limit.
#[derive(Debug)]
pub(crate) struct Window<S: Space, P, const INPUTS: usize> {
    pub stores: [Store<S, P>; INPUTS],
    capacity: usize,
    /// Whether the rules must be applied before each record. Otherwise a [`Cutoff`] says exactly
    /// what should have gone, and it can go later, in bulk.
    is_strict: bool,
    /// The stamp of the next arrival or use.
    next_stamp: u64,
    /// Under LRU, who was given each recent stamp, up to `next_stamp`. An entry is stale once its
    /// record has gone or has a newer stamp.
    uses: Option<VecDeque<Address>>,
    adaptive: Option<Box<Adaptive<S>>>,
}

impl<S: Space, P: Payloads, const INPUTS: usize> Window<S, P, INPUTS> {
    /// A window for results of `result_len` records each.
    pub fn new(limits: &Limits, result_len: usize) -> Result<Self, SetupError> {
        let capacity = limits.count.unwrap_or(usize::MAX);
        if capacity < result_len {
            return Err(SetupError::WindowTooSmall { window: capacity, needed: result_len });
        }
        Ok(Self {
            stores: std::array::from_fn(|_| Store::new(limits)),
            capacity,
            is_strict: limits.is_prompt
                || limits.count.is_some() && (limits.evict != Evict::Fifo || limits.span.is_some()),
            next_stamp: 0,
            uses: (limits.count.is_some() && limits.evict == Evict::Lru).then(VecDeque::new),
            adaptive: (limits.count.filter(|_| limits.evict == Evict::Adaptive))
                .map(|capacity| Box::new(Adaptive::new(capacity, limits.reach))),
        })
    }

    #[inline]
    pub fn held(&self) -> usize {
        self.stores.iter().map(|store| store.log.live()).sum()
    }

    #[inline]
    pub fn is_counted(&self) -> bool {
        self.capacity != usize::MAX
    }

    #[inline]
    pub fn tracks_uses(&self) -> bool {
        self.uses.is_some() || self.adaptive.is_some()
    }

    pub fn bytes(&self) -> usize {
        let uses = self.uses.as_ref().map_or(0, VecDeque::capacity) * size_of::<Address>();
        let adaptive = self.adaptive.as_ref().map_or(0, |adaptive| adaptive.bytes());
        uses + adaptive + self.stores.iter().map(Store::bytes).sum::<usize>()
    }

    #[inline]
    pub fn is_strict(&self) -> bool {
        self.is_strict
    }

    /// The cutoff for the next record to be admitted, if those earlier than `time` have expired.
    #[inline]
    pub fn cutoff(&self, time: Time) -> Cutoff {
        let stamp = (self.next_stamp + 1).saturating_sub(self.capacity as u64);
        Cutoff { stamp: if self.is_strict { 0 } else { stamp }, time }
    }

    /// Puts a record in its input's log, behind `waiting` others that are staged in any.
    #[inline(always)]
    pub fn stage(
        &mut self,
        input: usize,
        record: Record<S, P::Input<'_>>,
        details: Option<Details>,
        waiting: usize,
    ) {
        self.stores[input].stage(record, details, self.next_stamp + waiting as u64);
    }

    /// Admits an input's oldest staged record, which has met so many held ones, as the most
    /// recently used. Returns its sequence number.
    #[inline]
    pub fn admit(&mut self, input: usize, partners: usize) -> u64 {
        let seq = self.stores[input].admit();
        if self.uses.is_some() {
            self.touch(Address::new(input, seq));
        } else if let Some(adaptive) = &mut self.adaptive {
            adaptive.admit(&mut self.stores, Address::new(input, seq), partners);
        } else {
            self.next_stamp += 1;
        }
        seq
    }

    /// Notes that a held record is part of a result. Only for a window that tracks uses.
    #[inline]
    pub fn touch(&mut self, address: Address) {
        let slot = self.stores[address.input()].log.slot_mut(address.seq());
        if let Some(adaptive) = &mut self.adaptive {
            return adaptive.touch(slot);
        }
        slot.restamp(self.next_stamp);
        self.next_stamp += 1;
        let held = self.held();
        if let Some(uses) = &mut self.uses {
            uses.push_back(address);
            if uses.len() > 4 * held + SLACK {
                self.drop_stale_uses();
            }
        }
    }

    /// If a strict window is full, shows `evicted` the record that has to go, and drops it.
    #[inline]
    pub fn make_room(&mut self, evicted: impl FnOnce(usize, &Log<S, P>, u64)) {
        if self.held() >= self.capacity
            && let Some(victim) = self.victim()
        {
            let log = &mut self.stores[victim.input()].log;
            evicted(victim.input(), log, victim.seq());
            log.remove(victim.seq());
        }
    }

    /// Shows `evicted` each record that a window that is not strict has pushed out, and drops it.
    #[inline]
    pub fn trim(&mut self, mut evicted: impl FnMut(usize, &Log<S, P>, u64)) {
        let least = self.next_stamp.saturating_sub(self.capacity as u64);
        for (input, Store { log, .. }) in
            self.stores.iter_mut().enumerate().filter(|_| !self.is_strict)
        {
            while log.oldest_stamp() < least {
                evicted(input, log, log.tail());
                log.remove(log.tail());
            }
        }
    }

    /// Shows `expired` each of an input's records that is earlier than `cutoff`, and drops it.
    #[inline]
    pub fn expire(&mut self, input: usize, cutoff: Time, mut expired: impl FnMut(&Log<S, P>, u64)) {
        while let Some(seq) = self.stores[input].next_expired(cutoff) {
            expired(&self.stores[input].log, seq);
            self.stores[input].log.remove(seq);
        }
    }

    /// Shows `dropped` every record of an input, oldest first, and drops it.
    #[inline]
    pub fn clear(&mut self, input: usize, mut dropped: impl FnMut(&Log<S, P>, u64)) {
        let log = &mut self.stores[input].log;
        while log.live() > 0 {
            dropped(log, log.tail());
            log.remove(log.tail());
        }
    }

    /// Reclaims the room of dead records if they are many, which gives the rest new addresses.
    /// It does one input at a time, to keep the pause short.
    #[inline]
    pub fn tidy(&mut self) {
        let Some(input) = self.stores.iter().position(Store::is_mostly_dead) else { return };
        self.adaptive.iter_mut().for_each(|it| it.renumber(input, &self.stores[input]));
        self.stores[input].rebuild();
        if let Some(uses) = &mut self.uses {
            let first_stamp = self.next_stamp - uses.len() as u64;
            for (seq, slot) in self.stores[input].log.iter() {
                uses[(slot.stamp() - first_stamp) as usize] = Address::new(input, seq);
            }
        }
    }

    #[inline]
    fn victim(&mut self) -> Option<Address> {
        if let Some(adaptive) = &mut self.adaptive {
            return adaptive.victim(&mut self.stores);
        }
        let Some(uses) = &mut self.uses else {
            let input = (0..INPUTS).min_by_key(|&input| self.stores[input].log.oldest_stamp())?;
            return Some(Address::new(input, self.stores[input].log.tail()));
        };
        loop {
            let stamp = self.next_stamp - uses.len() as u64;
            let address = uses.pop_front()?;
            let slot = self.stores[address.input()].log.held(address.seq());
            if slot.is_some_and(|slot| slot.stamp() == stamp) {
                return Some(address);
            }
        }
    }

    /// Leaves one use for each held record, in the same order. A record's new stamp comes from its
    /// rank in a bit set, so the records are only ever visited in turn.
    #[cold]
    fn drop_stale_uses(&mut self) {
        let Some(uses) = &mut self.uses else { return };
        let first_stamp = self.next_stamp - uses.len() as u64;
        let held = self.stores.iter().flat_map(|store| store.log.iter());
        let ranks = Ranks::new(uses.len() as u64, held.map(|(_, it)| it.stamp() - first_stamp));
        let mut places = 0..;
        uses.retain(|_| places.next().and_then(|place| ranks.of(place)).is_some());
        for Store { log, .. } in &mut self.stores {
            log.restamp_all(|stamp| self.next_stamp + ranks.of(stamp - first_stamp).unwrap_or(0));
        }
        self.next_stamp += uses.len() as u64;
    }
}
