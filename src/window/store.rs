//! One input's log, with the structures that point into it.

use super::expiry::Expiry;
use super::log::Log;
use super::newest::Newest;
use super::slots::{Extra, Slots};
use super::{Keys, Limits, Payloads};
use crate::index::{Entries, Index};
use crate::record::{Record, Time};
use crate::sighting::{Details, Key};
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
    newest: Newest,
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
            newest: Newest::default(),
        }
    }

    #[inline(always)]
    pub fn stage(&mut self, record: Record<S, P::Input<'_>>, details: Option<Details>, stamp: u64) {
        let extra = details.map(|details| Extra::new(&record.shape.0, details));
        self.log.stage(record, extra, stamp);
    }

    /// Looks up the keys of the records from `first` on, which the index has yet to see.
    #[inline]
    pub fn note_keys(&mut self, first: u64) {
        if self.keys != Keys::Nothing && self.log.slots().has_extras() {
            self.note_successions(first);
        }
    }

    /// Each step is taken for all the records at once, so that their waits for memory overlap.
    #[inline(never)]
    fn note_successions(&mut self, first: u64) {
        let (slots, newest) = (self.log.slots(), &mut self.newest);
        let mut hashes = Vec::with_capacity((slots.end() - first) as usize);
        hashes.extend(
            (first..slots.end()).filter_map(|seq| Some((newest.hash(slots.key(seq)?), seq))),
        );
        // Neither use needs to be sure of the key.
        let succession = |(hash, seq)| {
            let last = match self.keys {
                Keys::Latest => newest.get(hash, |_| true),
                _ => newest.replace(hash, seq, slots.range(), |_| true),
            };
            last.filter(|&last| last >= slots.start()).map(|last| (last, seq))
        };
        let successions: Vec<_> = hashes.into_iter().filter_map(succession).collect();
        successions.iter().for_each(|&(last, _)| slots.prefetch(last));
        if let Keys::Apart(distance) = self.keys {
            successions.into_iter().for_each(|(last, seq)| self.note_stay(last, seq, distance));
        }
    }

    /// A moored ship's reports never pair with each other, yet each would find all the rest. So
    /// while a key stays at about one place, its records are twins, which one look dismisses.
    #[inline]
    fn note_stay(&mut self, last: u64, seq: u64, distance: f64) {
        let Some(last) = self.log.slots().extra(last).map(|last| last.cover) else { return };
        let Some(extra) = self.log.extra_mut(seq) else { return };
        let both = last.enclosing(&extra.cover);
        if both.extent() <= 2.0 * (distance + extra.cover.extent()) {
            let spread = both.min.chord_squared(&both.max).sqrt();
            extra.cover = if both == last { both } else { both.grown(spread / 8.0) };
            extra.is_staying = true;
        }
    }

    /// The held record with a key, if only the latest are held.
    pub fn holder_of(&self, key: &Key) -> Option<u64> {
        let has_key = |seq| self.log.slots().key(seq) == Some(key);
        self.newest.get(self.newest.hash(key), has_key).filter(|&seq| self.log.held(seq).is_some())
    }

    /// If only the latest are held: of the next record to be admitted and the held one with its
    /// key, the one that is older.
    pub fn superseded(&mut self) -> Option<u64> {
        let (seq, slots) = (self.log.head(), self.log.slots());
        let key = slots.key(seq).filter(|_| self.keys == Keys::Latest)?;
        let (hash, has_key) = (self.newest.hash(key), |other| slots.key(other) == Some(key));
        let last = self.newest.replace(hash, seq, slots.range(), has_key);
        let held = last.filter(|&last| self.log.held(last).is_some())?;
        if slots[held].time <= slots[seq].time {
            return Some(held);
        }
        self.newest.replace(hash, held, slots.range(), has_key);
        Some(seq)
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
        if self.keys != Keys::Nothing {
            self.newest.renumber(self.log.renumbering(self.log.end()));
        }
        self.log.compact();
        self.index = Index::default();
        self.rebuild_expiry();
    }

    /// Takes note of the keys of restored records.
    pub fn recall_keys(&mut self) {
        self.note_keys(0);
        let (slots, latest) =
            (self.log.slots(), self.log.iter().filter(|_| self.keys == Keys::Latest));
        for (key, seq) in latest.filter_map(|(seq, _)| Some((slots.key(seq)?, seq))) {
            self.newest.replace(self.newest.hash(key), seq, slots.range(), |other| {
                slots.key(other) == Some(key)
            });
        }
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
            + self.newest.bytes()
    }
}
