//! One input's log, with the structures that point into it.

use foldhash::HashMap;

use super::expiry::Expiry;
use super::log::Log;
use super::slots::{Extra, Slots};
use super::{Keys, Limits, Payloads, prefetch};
use crate::index::Index;
use crate::record::Time;
use crate::sighting::{Detailed, Key};
use crate::space::{Space, Vector};

/// Stale entries that any structure may hold, however few records are live.
pub const SLACK: usize = 64;

#[derive(Debug)]
pub struct Store<S: Space, P> {
    pub log: Log<S, P>,
    index: Index,
    /// Only if records expire. It may name records that have been evicted since.
    expiry: Option<Expiry>,
    keys: Keys,
    /// Each key's newest record, which may have gone.
    newest: HashMap<Key, u64>,
}

impl<S: Space, P: Payloads> Store<S, P> {
    pub fn new(limits: &Limits) -> Self {
        Self {
            log: Log::new(
                Slots::new(matches!(limits.keys, Keys::Apart(_))),
                limits.is_prompt || limits.is_gauged,
            ),
            index: Index::default(),
            expiry: limits.span.map(|_| Expiry::default()),
            keys: limits.keys,
            newest: HashMap::default(),
        }
    }

    #[inline(always)]
    pub fn stage(&mut self, Detailed { record, details }: Detailed<S, P::Input<'_>>, stamp: u64) {
        let extra = details.map(|details| Extra::new(&record.shape.0, details));
        self.log.stage(record, extra, stamp);
    }

    /// Looks up the keys of the records from `first` on, which the index has yet to see. Doing so
    /// for many at once lets their waits for memory overlap.
    #[inline]
    pub fn note_keys(&mut self, first: u64) {
        match self.keys {
            Keys::Apart(distance) if self.log.slots().has_extras() => {
                self.note_stays(first, distance)
            }
            Keys::Latest => self.prefetch_superseded(first),
            Keys::Apart(_) | Keys::Nothing => {}
        }
    }

    #[inline(never)]
    fn prefetch_superseded(&self, first: u64) {
        let (slots, tail) = (self.log.slots(), self.log.tail());
        let held = (first..slots.end()).filter_map(|seq| self.newest.get(slots.key(seq)?));
        held.filter(|&&seq| seq >= tail).for_each(|&seq| prefetch(&slots[seq].time));
    }

    /// A moored ship's reports never pair with each other, yet each would find all the rest. So
    /// while a key stays at about one place, its records are twins, which one look dismisses.
    #[inline(never)]
    fn note_stays(&mut self, first: u64, distance: f64) {
        let mut successions = Vec::with_capacity((self.log.end() - first) as usize);
        for seq in first..self.log.end() {
            let key = self.log.slots().key(seq).cloned();
            let Some(last) = key.and_then(|key| self.note_newest(key, seq)) else { continue };
            self.log.slots().extra(last).inspect(|last| prefetch(&last.cover));
            successions.push((last, seq));
        }
        for (last, seq) in successions {
            let Some(last) = self.log.slots().extra(last).map(|last| last.cover) else { continue };
            let Some(extra) = self.log.extra_mut(seq) else { continue };
            let both = last.enclosing(&extra.cover);
            if both.extent() <= 2.0 * (distance + extra.cover.extent()) {
                let spread = both.min.chord_squared(&both.max).sqrt();
                extra.cover = if both == last { both } else { both.grown(spread / 8.0) };
                extra.is_staying = true;
            }
        }
    }

    /// Returns the key's newest record before this one.
    fn note_newest(&mut self, key: Key, seq: u64) -> Option<u64> {
        if self.newest.len() as u64 > 2 * (self.log.end() - self.log.tail()) + SLACK as u64 {
            self.newest.retain(|_, seq| *seq >= self.log.tail());
        }
        self.newest.insert(key, seq)
    }

    /// Of the next record to be admitted and the held one with its key, the one that is older.
    pub fn superseded(&mut self) -> Option<u64> {
        let seq = self.log.head();
        let key = self.log.slots().key(seq)?.clone();
        let held = self.newest.get(&key).copied().filter(|&held| self.log.held(held).is_some());
        if held.is_some_and(|held| self.log.slot(held).time > self.log.slot(seq).time) {
            return Some(seq);
        }
        self.note_newest(key, seq);
        held
    }

    #[inline]
    pub fn admit(&mut self) -> u64 {
        let seq = self.log.admit();
        if let Some(expiry) = &mut self.expiry {
            expiry.push(self.log.slot(seq).time, seq);
            if expiry.len() > 2 * self.log.live() + SLACK {
                self.rebuild_expiry();
            }
        }
        seq
    }

    /// The earliest held record, if it is earlier than `cutoff`. The caller must remove it.
    #[inline]
    pub fn next_expired(&mut self, cutoff: Time) -> Option<u64> {
        let expiry = self.expiry.as_mut()?;
        std::iter::from_fn(|| expiry.pop_before(cutoff)).find(|&seq| self.log.held(seq).is_some())
    }

    /// The index, and the slots that it looks into.
    #[inline]
    pub fn searchable(&mut self) -> (&mut Index, &Slots<S>) {
        (&mut self.index, self.log.slots())
    }

    #[inline]
    pub fn is_mostly_dead(&self) -> bool {
        self.log.dead() > self.log.live() + SLACK
    }

    /// Drops the dead and renumbers the rest. The index starts afresh from the log.
    #[cold]
    pub fn rebuild(&mut self) {
        self.log.compact();
        self.index = Index::default();
        if !self.newest.is_empty() {
            self.rebuild_newest();
        }
        self.rebuild_expiry();
    }

    pub fn rebuild_newest(&mut self) {
        let keyed = self.log.iter().filter(|_| self.keys != Keys::Nothing);
        let keyed = keyed.filter_map(|(seq, _)| Some((self.log.slots().key(seq)?.clone(), seq)));
        self.newest = keyed.collect();
    }

    #[cold]
    fn rebuild_expiry(&mut self) {
        if let Some(expiry) = &mut self.expiry {
            *expiry = self.log.iter().map(|(seq, slot)| (slot.time, seq)).collect();
        }
    }

    pub fn bytes(&self) -> usize {
        self.log.bytes()
            + self.index.bytes()
            + self.expiry.as_ref().map_or(0, Expiry::bytes)
            + self.newest.capacity() * size_of::<(Key, u64)>()
    }
}
