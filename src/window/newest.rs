//! Each key's newest record.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::SLACK;
use crate::sighting::Key;

/// The keys stay in the log, which keeps this small enough for the cache. So a record is known only
/// by its key's hash, and `has_key` says whether it really has that key. It may have gone.
#[derive(Debug, Default)]
pub struct Newest {
    hasher: RandomState,
    /// Hashes and sequence numbers.
    records: HashTable<(u64, u64)>,
}

impl Newest {
    #[inline]
    pub fn hash(&self, key: &Key) -> u64 {
        self.hasher.hash_one(key)
    }

    #[inline]
    pub fn get(&self, hash: u64, has_key: impl Fn(u64) -> bool) -> Option<u64> {
        self.records.find(hash, |it| it.0 == hash && has_key(it.1)).map(|it| it.1)
    }

    /// Returns the key's newest record before this one. `log` has the numbers that are still in use.
    #[inline]
    pub fn replace(
        &mut self,
        hash: u64,
        seq: u64,
        log: Range<u64>,
        has_key: impl Fn(u64) -> bool,
    ) -> Option<u64> {
        if self.records.len() > 2 * (log.end - log.start) as usize + SLACK {
            self.renumber(|seq| log.contains(&seq).then_some(seq));
        }
        match self.records.entry(hash, |it| it.0 == hash && has_key(it.1), |it| it.0) {
            Entry::Occupied(known) => Some(std::mem::replace(&mut known.into_mut().1, seq)),
            Entry::Vacant(unknown) => {
                unknown.insert((hash, seq));
                None
            }
        }
    }

    /// Gives each record its new number, or forgets it.
    pub fn renumber(&mut self, renumbered: impl Fn(u64) -> Option<u64>) {
        self.records.retain(|(_, seq)| renumbered(*seq).map(|new| *seq = new).is_some());
    }

    pub fn bytes(&self) -> usize {
        self.records.allocation_size()
    }
}
