//! The records of one input, in order of arrival.

use std::collections::VecDeque;
use std::ops::Range;

use super::Payloads;
use crate::index::Entries;
use crate::record::{Record, Time};
use crate::space::{Bounds, Shape, Space};

/// All of a held record but its payload.
#[derive(Clone, Copy, Debug)]
pub struct Slot<S: Space> {
    pub form: S::Form,
    pub time: Time,
    /// The stamp, above one bit that says whether the record has had a partner.
    state: u64,
}

const DEAD: u64 = u64::MAX;

impl<S: Space> Slot<S> {
    #[inline]
    pub fn is_live(&self) -> bool {
        self.state != DEAD
    }

    /// The record's rank in the order of eviction.
    #[inline]
    pub fn stamp(&self) -> u64 {
        self.state >> 1
    }

    #[inline]
    pub fn restamp(&mut self, stamp: u64) {
        self.state = stamp << 1 | self.state & 1;
    }

    /// Notes that the record has a partner, and returns whether that is its first.
    #[inline]
    pub fn meet(&mut self) -> bool {
        let first = self.state & 1 == 0;
        self.state |= 1;
        first
    }
}

/// An append-only log with sequence numbers. A record leaves from the tail, or is marked dead
/// where it lies; the record at the tail is always live.
#[derive(Debug)]
pub struct Log<S: Space, P> {
    slots: VecDeque<Slot<S>>,
    payloads: P,
    tail: u64,
    dead: usize,
}

impl<S: Space, P: Payloads> Log<S, P> {
    pub fn new() -> Self {
        Self { slots: VecDeque::new(), payloads: P::default(), tail: 0, dead: 0 }
    }

    #[inline]
    pub fn live(&self) -> usize {
        self.slots.len() - self.dead
    }

    #[inline]
    pub fn dead(&self) -> usize {
        self.dead
    }

    #[inline]
    pub fn tail(&self) -> u64 {
        self.tail
    }

    /// The sequence number of the next record.
    #[inline]
    pub fn head(&self) -> u64 {
        self.tail + self.slots.len() as u64
    }

    /// A slot that is in the log, live or dead.
    #[inline]
    pub fn slot(&self, seq: u64) -> &Slot<S> {
        &self.slots[(seq - self.tail) as usize]
    }

    #[inline]
    pub fn slot_mut(&mut self, seq: u64) -> &mut Slot<S> {
        &mut self.slots[(seq - self.tail) as usize]
    }

    /// The slot, if its record is still held.
    #[inline]
    pub fn held(&self, seq: u64) -> Option<&Slot<S>> {
        let index = usize::try_from(seq.checked_sub(self.tail)?).ok()?;
        self.slots.get(index).filter(|slot| slot.is_live())
    }

    /// Every held record's slot, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &Slot<S>)> {
        (self.tail..).zip(&self.slots).filter(|(_, slot)| slot.is_live())
    }

    #[inline]
    pub fn record(&self, seq: u64) -> Record<S, &P::Item> {
        let slot = self.slot(seq);
        let payload = self.payloads.get((seq - self.tail) as usize);
        Record { shape: Shape(slot.form), time: slot.time, payload }
    }

    #[inline]
    pub fn push(&mut self, record: Record<S, P::Input<'_>>, stamp: u64) -> u64 {
        self.slots.push_back(Slot { form: record.shape.0, time: record.time, state: stamp << 1 });
        self.payloads.push(record.payload);
        self.head() - 1
    }

    /// Lets go of a held record.
    #[inline]
    pub fn remove(&mut self, seq: u64) {
        if seq != self.tail {
            self.slot_mut(seq).state = DEAD;
            self.dead += 1;
            return;
        }
        loop {
            self.slots.pop_front();
            self.payloads.pop_front();
            self.tail += 1;
            if self.dead == 0 || self.slots.front().is_some_and(Slot::is_live) {
                return;
            }
            self.dead -= 1;
        }
    }

    /// Closes the gaps that the dead leave, which renumbers the rest.
    pub fn compact(&mut self) {
        let mut slots = self.slots.iter();
        self.payloads.retain(|| slots.next().is_some_and(Slot::is_live));
        self.slots.retain(Slot::is_live);
        self.dead = 0;
    }

    #[inline]
    pub fn prefetch(&self, seq: u64) {
        prefetch_index::prefetch_index(std::slice::from_ref(self.slot(seq)), 0);
    }

    pub fn bytes(&self) -> usize {
        self.slots.capacity() * size_of::<Slot<S>>() + self.payloads.bytes()
    }
}

impl<S: Space, P: Payloads> Entries<S::Vector> for Log<S, P> {
    #[inline]
    fn range(&self) -> Range<u64> {
        self.tail..self.head()
    }

    #[inline]
    fn bounds(&self, seq: u64) -> Option<Bounds<S::Vector>> {
        let slot = self.slot(seq);
        slot.is_live().then(|| S::bounds(&slot.form))
    }

    fn are_twins(&self, a: u64, b: u64) -> bool {
        self.slot(a).form == self.slot(b).form
    }
}
