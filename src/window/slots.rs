//! A log without its payloads, which any thread may read.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Serialize};

use super::ring::Ring;
use crate::index::Entries;
use crate::outline::{Figure, Outline};
use crate::prefetch::{prefetch, prefetch_ends};
use crate::record::Time;
use crate::sighting::{Details, Key};
use crate::space::{Bounds, Space, Vector};

/// What every held record has.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slot<S: Space> {
    pub form: S::Form,
    pub time: Time,
    /// The stamp, above two bits that say how it has [`Met`].
    state: u64,
}

const DEAD: u64 = u64::MAX;

/// Whether a record has had a partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Met {
    Never,
    OnItsSide,
    /// In a self-join, a record is on the right as it arrives, and on the left from then on.
    OnlyOnArrival,
}

impl<S: Space> Slot<S> {
    #[inline]
    pub fn new(form: S::Form, time: Time, stamp: u64) -> Self {
        Self { form, time, state: stamp << 2 }
    }

    #[inline]
    pub fn is_live(&self) -> bool {
        self.state != DEAD
    }

    #[inline]
    pub fn kill(&mut self) {
        self.state = DEAD;
    }

    /// The record's rank in the order of eviction.
    #[inline]
    pub fn stamp(&self) -> u64 {
        self.state >> 2
    }

    #[inline]
    pub fn restamp(&mut self, stamp: u64) {
        self.state = stamp << 2 | self.state & 3;
    }

    #[inline]
    pub fn met(&self) -> Met {
        match self.state & 3 {
            0 => Met::Never,
            1 => Met::OnItsSide,
            _ => Met::OnlyOnArrival,
        }
    }

    /// Notes that the record has a partner, and returns whether that is its first of the kind.
    #[inline]
    pub fn meet(&mut self, how: Met) -> bool {
        let before = self.state;
        self.state = before & !3 | how as u64;
        self.state != before
    }
}

/// What only some records have.
#[derive(Debug)]
#[repr(C)]
pub struct Extra<S: Space> {
    /// What the index files it under: its bounds with its radius, or those of its whole stay.
    pub cover: Bounds<S::Vector>,
    /// Whether it is one of a key's many records at about one place, which share a cover.
    pub is_staying: bool,
    pub details: Details,
}

impl<S: Space> Extra<S> {
    pub fn new(form: &S::Form, details: Details) -> Self {
        let mut cover = S::bounds(form);
        if details.radius > 0.0 {
            let size =
                (0..S::Vector::AXES).map(|axis| cover.min[axis].abs() + cover.max[axis].abs());
            cover = cover.grown(S::reach(details.radius).margin + size.sum::<f64>() * f64::EPSILON);
        }
        Self { details, cover, is_staying: false }
    }
}

#[derive(Debug)]
pub struct Slots<S: Space> {
    ring: Ring<Slot<S>>,
    /// One for each slot, from the first record that has details on.
    extras: Option<VecDeque<Extra<S>>>,
    /// What those point to.
    heap_bytes: usize,
    /// Whether any of them has had an outline.
    has_outlines: bool,
    /// Whether only records with equal keys count as twins.
    parts_keys: bool,
}

impl<S: Space> Slots<S> {
    pub fn new(parts_keys: bool) -> Self {
        Self { ring: Ring::new(), extras: None, heap_bytes: 0, has_outlines: false, parts_keys }
    }

    #[inline]
    pub fn start(&self) -> u64 {
        self.ring.start()
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.ring.end()
    }

    #[inline]
    pub fn has_extras(&self) -> bool {
        self.extras.is_some()
    }

    #[inline]
    pub fn has_outlines(&self) -> bool {
        self.has_outlines
    }

    #[inline]
    pub fn parts_keys(&self) -> bool {
        self.parts_keys
    }

    #[inline]
    pub fn extra(&self, seq: u64) -> Option<&Extra<S>> {
        self.extras.as_ref()?.get(seq.wrapping_sub(self.start()) as usize)
    }

    #[inline]
    pub fn extra_mut(&mut self, seq: u64) -> Option<&mut Extra<S>> {
        let at = seq.wrapping_sub(self.start()) as usize;
        self.extras.as_mut()?.get_mut(at)
    }

    #[inline]
    pub fn key(&self, seq: u64) -> Option<&Key> {
        self.extra(seq)?.details.key.as_ref()
    }

    #[inline]
    pub fn radius(&self, seq: u64) -> f64 {
        self.extra(seq).map_or(0.0, |extra| extra.details.radius)
    }

    #[inline]
    pub fn outline(&self, seq: u64) -> Option<&Outline> {
        self.extra(seq).filter(|_| self.has_outlines)?.details.outline.as_ref()
    }

    #[inline]
    pub fn figure(&self, seq: u64) -> Figure<'_, S> {
        Figure { form: &self[seq].form, outline: self.outline(seq) }
    }

    #[inline(always)]
    pub fn push(&mut self, slot: Slot<S>, extra: Option<Extra<S>>) {
        if extra.is_some() || self.has_extras() {
            // A reference would send every slot through the stack.
            self.push_extra(slot.form, extra);
        }
        self.ring.push(slot);
    }

    #[inline(never)]
    fn push_extra(&mut self, form: S::Form, extra: Option<Extra<S>>) {
        let (plain, seqs) = (|form: &S::Form| Extra::new(form, Details::default()), self.range());
        let extras = self
            .extras
            .get_or_insert_with(|| seqs.map(|seq| plain(&self.ring[seq].form)).collect());
        let extra = extras.push_back_mut(extra.unwrap_or_else(|| plain(&form)));
        self.heap_bytes += extra.details.heap_bytes();
        self.has_outlines |= extra.details.outline.is_some();
    }

    #[inline(always)]
    pub fn pop_front(&mut self) {
        self.ring.pop_front();
        if let Some(extras) = &mut self.extras {
            self.heap_bytes -= drop_front(extras);
        }
    }

    /// Drops the dead. The rest keep their order, and get new, higher numbers.
    pub fn compact(&mut self) {
        let mut seqs = self.range();
        if let Some(extras) = &mut self.extras {
            extras.retain(|_| seqs.next().is_some_and(|seq| self.ring[seq].is_live()));
            self.heap_bytes = extras.iter().map(|extra| extra.details.heap_bytes()).sum();
        }
        self.ring.retain(Slot::is_live);
    }

    pub fn bytes(&self) -> usize {
        self.ring.bytes()
            + self.heap_bytes
            + self.extras.as_ref().map_or(0, VecDeque::capacity) * size_of::<Extra<S>>()
    }
}

/// Returns the bytes that it pointed to.
#[inline(never)]
fn drop_front<S: Space>(extras: &mut VecDeque<Extra<S>>) -> usize {
    extras.pop_front().map_or(0, |extra| extra.details.heap_bytes())
}

impl<S: Space> Index<u64> for Slots<S> {
    type Output = Slot<S>;

    #[inline]
    fn index(&self, seq: u64) -> &Slot<S> {
        &self.ring[seq]
    }
}

impl<S: Space> IndexMut<u64> for Slots<S> {
    #[inline]
    fn index_mut(&mut self, seq: u64) -> &mut Slot<S> {
        &mut self.ring[seq]
    }
}

impl<S: Space> Entries<S::Vector> for Slots<S> {
    #[inline]
    fn range(&self) -> Range<u64> {
        self.start()..self.end()
    }

    #[inline]
    fn bounds(&self, seq: u64) -> Option<Bounds<S::Vector>> {
        let slot = &self[seq];
        slot.is_live()
            .then(|| self.extra(seq).map_or_else(|| S::bounds(&slot.form), |extra| extra.cover))
    }

    fn are_twins(&self, a: u64, b: u64) -> bool {
        let Some((ours, theirs)) = self.extra(a).zip(self.extra(b)) else {
            return self[a].form == self[b].form;
        };
        let is_plain = |extra: &Extra<S>| !extra.is_staying && extra.details.outline.is_none();
        let are_alike = is_plain(ours)
            && is_plain(theirs)
            && self[a].form == self[b].form
            && self.radius(a) == self.radius(b);
        ours.cover == theirs.cover
            && (are_alike || ours.is_staying && theirs.is_staying)
            && (!self.parts_keys || ours.details.key == theirs.details.key)
    }

    fn expects_twins(&self) -> bool {
        self.parts_keys && self.has_extras()
    }

    #[inline]
    fn prefetch(&self, seq: u64) {
        prefetch(&self[seq].form);
        prefetch(&self[seq].state);
        if let Some(Extra { cover, details, .. }) = self.extra(seq) {
            prefetch(cover);
            prefetch_ends(details);
        }
    }
}
