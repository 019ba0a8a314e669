//! One input's log, with the structures that point into it.

use super::Payloads;
use super::expiry::Expiry;
use super::log::{Log, Slots};
use crate::index::Index;
use crate::record::Time;
use crate::space::Space;

/// Stale entries that any structure may hold, however few records are live.
pub const SLACK: usize = 64;

#[derive(Debug)]
pub struct Store<S: Space, P> {
    pub log: Log<S, P>,
    index: Index,
    /// Only if records expire. It may name records that have been evicted since.
    expiry: Option<Expiry>,
}

impl<S: Space, P: Payloads> Store<S, P> {
    pub fn new(expires: bool) -> Self {
        Self { log: Log::new(), index: Index::default(), expiry: expires.then(Expiry::default) }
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

    /// Some held record that is earlier than `cutoff`. The caller must remove it.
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
        self.rebuild_expiry();
    }

    #[cold]
    fn rebuild_expiry(&mut self) {
        if let Some(expiry) = &mut self.expiry {
            *expiry = self.log.iter().map(|(seq, slot)| (slot.time, seq)).collect();
        }
    }

    pub fn bytes(&self) -> usize {
        self.log.bytes() + self.index.bytes() + self.expiry.as_ref().map_or(0, Expiry::bytes)
    }
}
