//! The records of one input, in order of arrival.

use super::Payloads;
use super::ranks::Ranks;
use super::slots::{Extra, Slot, Slots};
use crate::index::Entries;
use crate::record::Record;
use crate::space::{Shape, Space};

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
    tickets: Option<Tickets>,
}

/// Numbers that records keep when the log is compacted.
#[derive(Debug, Default)]
struct Tickets {
    /// Those of the records that the last compaction left, from this sequence number on.
    saved: (u64, Vec<u64>),
    /// How far the sequence numbers of later records are ahead of their tickets.
    lead: u64,
}

impl<S: Space, P: Payloads> Log<S, P> {
    pub fn new(slots: Slots<S>, has_tickets: bool) -> Self {
        Self {
            slots,
            payloads: P::default(),
            head: 0,
            live: 0,
            tickets: has_tickets.then(Tickets::default),
        }
    }

    /// A number that rises with each record. It never changes, if the log has tickets.
    #[inline]
    pub fn ticket(&self, seq: u64) -> u64 {
        let Some(Tickets { saved: (first, saved), lead }) = &self.tickets else { return seq };
        saved.get(seq.wrapping_sub(*first) as usize).copied().unwrap_or(seq.wrapping_sub(*lead))
    }

    /// Gives the records of a restored log their tickets, and the next record its own.
    pub fn set_tickets(&mut self, saved: Vec<u64>, next: u64) {
        if let Some(tickets) = &mut self.tickets {
            *tickets =
                Tickets { saved: (self.slots.start(), saved), lead: self.head.wrapping_sub(next) };
        }
    }

    /// The sequence number of the next record to be admitted.
    #[inline]
    pub fn head(&self) -> u64 {
        self.head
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

    /// Starts loading a record, unless it has gone.
    #[inline]
    pub fn prefetch(&self, seq: u64) {
        if let Some(index) = seq.checked_sub(self.tail()) {
            self.slots.prefetch(seq);
            self.payloads.prefetch(index as usize);
        }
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

    #[inline]
    pub fn extra_mut(&mut self, seq: u64) -> Option<&mut Extra<S>> {
        self.slots.extra_mut(seq)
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

    /// The shapes of up to so many held records, evenly spread.
    #[cfg(feature = "cli")]
    pub fn sample(&self, most: usize) -> impl Iterator<Item = Shape<S>> {
        let step = ((self.head - self.tail()) as usize).div_ceil(most).max(1);
        (self.tail()..self.head).step_by(step).filter_map(|seq| Some(Shape(self.held(seq)?.form)))
    }

    #[inline]
    pub fn record(&self, seq: u64) -> Record<S, &P::Item> {
        let slot = self.slot(seq);
        let payload = self.payloads.get((seq - self.tail()) as usize);
        Record { shape: Shape(slot.form), time: slot.time, payload }
    }

    #[inline(always)]
    pub fn stage(&mut self, record: Record<S, P::Input<'_>>, extra: Option<Extra<S>>, stamp: u64) {
        self.slots.push(Slot::new(record.shape.0, record.time, stamp), extra);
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
            self.slot_mut(seq).kill();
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

    /// What each held record's number becomes if they are numbered from `first`, without gaps.
    pub fn renumbering(&self, first: u64) -> impl Fn(u64) -> Option<u64> + use<S, P> {
        let tail = self.tail();
        let ranks = Ranks::new(self.head - tail, self.iter().map(|(seq, _)| seq - tail));
        move |seq| Some(first + ranks.of(seq.checked_sub(tail)?)?)
    }

    /// Closes the gaps that the dead leave, which renumbers the rest. Nothing may be staged.
    pub fn compact(&mut self) {
        if let Some(lead) = self.tickets.as_ref().map(|tickets| tickets.lead) {
            let saved = self.iter().map(|(seq, _)| self.ticket(seq)).collect();
            let lead = lead.wrapping_add(self.live as u64);
            self.tickets = Some(Tickets { saved: (self.end(), saved), lead });
        }
        let mut seqs = self.tail()..;
        self.payloads.retain(|| seqs.next().is_some_and(|seq| self.slots[seq].is_live()));
        self.slots.compact();
        self.head = self.end();
    }

    pub fn bytes(&self) -> usize {
        self.slots.bytes() + self.payloads.bytes()
    }
}
