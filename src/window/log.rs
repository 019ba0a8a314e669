//! The records of one input, in order of arrival.

use std::ops::Range;

use super::ring::Ring;
use super::{Payloads, prefetch};
use crate::index::Entries;
use crate::record::{Record, Time};
use crate::space::{Bounds, Shape, Space};

/// All of a held record but its payload.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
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
/// where it lies; the record at the tail is never dead.
///
/// A record is *staged* first, and can be found from then on, but is *held* only once admitted.
/// That lets many be searched for at once, while the window's rules apply one by one.
#[derive(Debug)]
pub struct Log<S: Space, P> {
    slots: Slots<S>,
    payloads: P,
    /// The sequence number of the next record to be admitted.
    head: u64,
    live: usize,
}

impl<S: Space, P: Payloads> Log<S, P> {
    pub fn new() -> Self {
        Self { slots: Ring::new(), payloads: P::default(), head: 0, live: 0 }
    }

    /// How many records are held.
    #[inline]
    pub fn live(&self) -> usize {
        self.live
    }

    #[inline]
    pub fn dead(&self) -> usize {
        (self.head - self.tail()) as usize - self.live
    }

    #[inline]
    pub fn tail(&self) -> u64 {
        self.slots.start()
    }

    /// The sequence number of the next record to be staged.
    #[inline]
    pub fn end(&self) -> u64 {
        self.slots.end()
    }

    #[inline]
    pub fn slots(&self) -> &Slots<S> {
        &self.slots
    }

    /// Starts loading a record's payload.
    #[inline]
    pub fn prefetch_payload(&self, seq: u64) {
        self.payloads.prefetch((seq - self.tail()) as usize);
    }

    /// A slot that is in the log: staged, held or dead.
    #[inline]
    pub fn slot(&self, seq: u64) -> &Slot<S> {
        &self.slots[seq]
    }

    #[inline]
    pub fn slot_mut(&mut self, seq: u64) -> &mut Slot<S> {
        &mut self.slots[seq]
    }

    /// The slot, if its record is held.
    #[inline]
    pub fn held(&self, seq: u64) -> Option<&Slot<S>> {
        (self.tail()..self.head).contains(&seq).then(|| self.slot(seq)).filter(|it| it.is_live())
    }

    /// The stamp of the oldest held record; higher than any if there is none.
    #[inline]
    pub fn oldest_stamp(&self) -> u64 {
        if self.live == 0 { u64::MAX } else { self.slot(self.tail()).stamp() }
    }

    /// Every held record's slot, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &Slot<S>)> {
        (self.tail()..self.head).filter_map(|seq| Some((seq, self.held(seq)?)))
    }

    #[inline]
    pub fn record(&self, seq: u64) -> Record<S, &P::Item> {
        let slot = self.slot(seq);
        let payload = self.payloads.get((seq - self.tail()) as usize);
        Record { shape: Shape(slot.form), time: slot.time, payload }
    }

    #[inline]
    pub fn stage(&mut self, record: Record<S, P::Input<'_>>, stamp: u64) {
        self.slots.push(Slot { form: record.shape.0, time: record.time, state: stamp << 1 });
        self.payloads.push(record.payload);
    }

    /// Admits the oldest staged record, and returns its sequence number.
    #[inline]
    pub fn admit(&mut self) -> u64 {
        self.live += 1;
        self.head += 1;
        self.head - 1
    }

    /// Lets go of a held record.
    #[inline(always)]
    pub fn remove(&mut self, seq: u64) {
        self.live -= 1;
        if seq != self.tail() {
            self.slot_mut(seq).state = DEAD;
            return;
        }
        loop {
            self.slots.pop_front();
            self.payloads.pop_front();
            if self.dead() == 0 || self.slot(self.tail()).is_live() {
                return;
            }
        }
    }

    /// Changes the stamp of every held record.
    pub fn restamp_all(&mut self, change: impl Fn(u64) -> u64) {
        for seq in self.tail()..self.head {
            let slot = self.slot_mut(seq);
            if slot.is_live() {
                slot.restamp(change(slot.stamp()));
            }
        }
    }

    /// Closes the gaps that the dead leave, which renumbers the rest. Nothing may be staged.
    pub fn compact(&mut self) {
        let mut seqs = self.tail()..;
        self.payloads.retain(|| seqs.next().is_some_and(|seq| self.slots[seq].is_live()));
        self.slots.retain(Slot::is_live);
        self.head = self.end();
    }

    pub fn bytes(&self) -> usize {
        self.slots.bytes() + self.payloads.bytes()
    }
}

/// A log without its payloads, which any thread may read.
pub type Slots<S> = Ring<Slot<S>>;

impl<S: Space> Entries<S::Vector> for Slots<S> {
    #[inline]
    fn range(&self) -> Range<u64> {
        self.start()..self.end()
    }

    #[inline]
    fn bounds(&self, seq: u64) -> Option<Bounds<S::Vector>> {
        let slot = &self[seq];
        slot.is_live().then(|| S::bounds(&slot.form))
    }

    fn are_twins(&self, a: u64, b: u64) -> bool {
        self[a].form == self[b].form
    }

    #[inline]
    fn prefetch(&self, seq: u64) {
        // A slot may straddle two cache lines.
        prefetch(&self[seq].form);
        prefetch(&self[seq].state);
    }
}
