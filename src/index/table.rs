//! A hash table of cache lines, from which entries lapse instead of being removed.

use std::collections::VecDeque;

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u32x8};
use prefetch_index::prefetch_index;

use super::grid::Mark;
use crate::prefetch::prefetch;

/// An entry's place in the log, counted from 1. Links up to some `gone` have left the log.
pub type Link = u32;

const LANES: usize = 7;
/// How many entries a bucket has on average when the table is full.
const LOAD: usize = 4;
const CACHED_SPILLS: usize = 2048;
const SPILLS_AHEAD: usize = 4;

/// Seven entries, newest first. The eighth lane leads on to the bucket that last spilled out of
/// this one: it has that bucket's newest link, and its number in place of a mark.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Bucket {
    links: [Link; LANES + 1],
    marks: [Mark; LANES + 1],
}

/// Asks a bucket for the entries whose mark is between two others in every byte.
#[derive(Clone, Copy, Debug)]
pub struct Lookup {
    pub bucket: u32,
    pub least: Mark,
    pub greatest: Mark,
}

#[derive(Debug)]
pub struct Table {
    buckets: Vec<Bucket>,
    /// Full buckets, in the order they spilled.
    spills: VecDeque<Bucket>,
    first_spill: u32,
}

impl Table {
    pub fn new(capacity: usize) -> Self {
        let buckets = vec![Bucket::default(); capacity.div_ceil(LOAD)];
        Self { buckets, spills: VecDeque::new(), first_spill: 0 }
    }

    pub fn bytes(&self) -> usize {
        (self.buckets.len() + self.spills.capacity()) * size_of::<Bucket>()
    }

    /// Starts loading the bucket for a hash, and returns its number.
    #[inline]
    pub fn prefetch(&self, hash: u64) -> u32 {
        let home = (((hash >> 32) * self.buckets.len() as u64) >> 32) as usize;
        prefetch_index(&self.buckets, home);
        home as u32
    }

    #[inline]
    pub fn insert(&mut self, bucket: u32, mark: Mark, link: Link, gone: Link) {
        let home = bucket as usize;
        if self.buckets[home].links[LANES - 1] > gone {
            self.spill(home, gone);
        }
        let bucket = &mut self.buckets[home];
        bucket.links.copy_within(..LANES - 1, 1);
        bucket.marks.copy_within(..LANES - 1, 1);
        (bucket.links[0], bucket.marks[0]) = (link, mark);
    }

    /// Takes out a recent entry with this mark that `is_wanted`, if there is one.
    pub fn take(
        &mut self,
        bucket: u32,
        mark: Mark,
        gone: Link,
        is_wanted: impl Fn(Link) -> bool,
    ) -> Option<Link> {
        let Bucket { links, marks } = &mut self.buckets[bucket as usize];
        let lane = (0..LANES)
            .find(|&lane| marks[lane] == mark && links[lane] > gone && is_wanted(links[lane]))?;
        links[lane..LANES].rotate_left(1);
        marks[lane..LANES].rotate_left(1);
        Some(std::mem::take(&mut links[LANES - 1]))
    }

    /// Adds to `found` each entry that answers a lookup, with `label`. Returns the number of buckets read.
    #[inline(always)]
    pub fn find<S: Simd>(
        &self,
        simd: S,
        Lookup { bucket, least, greatest }: Lookup,
        gone: Link,
        label: u32,
        found: &mut Vec<(u32, Link)>,
    ) -> u64 {
        let least: u8x32<S> = u32x8::splat(simd, u32::from_ne_bytes(least)).bitcast();
        let greatest: u8x32<S> = u32x8::splat(simd, u32::from_ne_bytes(greatest)).bitcast();
        let mut bucket = &self.buckets[bucket as usize];
        let mut read = 0;
        loop {
            read += 1;
            let marks = u8x32::from_slice(simd, bucket.marks.as_flattened());
            let outside = least.saturating_sub(marks) | marks.saturating_sub(greatest);
            let inside = outside.bitcast::<u32x8<S>>().simd_eq(0);
            let live = u32x8::from_slice(simd, &bucket.links).simd_gt(gone);
            let lanes = (inside & live).to_bitmask() & ((1 << LANES) - 1);
            if lanes != 0 {
                // Every lane is written and only some are kept, as their number is unpredictable.
                let (start, mut rest) = (found.len(), lanes);
                found.extend((0..LANES).map(|_| {
                    let link = bucket.links[rest.trailing_zeros() as usize & LANES];
                    rest &= rest.wrapping_sub(1);
                    (label, link)
                }));
                found.truncate(start + lanes.count_ones() as usize);
            }
            let Some(spill) = self.spill_of(bucket, gone) else { return read };
            bucket = spill;
        }
    }

    #[inline(always)]
    fn spill_of(&self, bucket: &Bucket, gone: Link) -> Option<&Bucket> {
        let number = u32::from_ne_bytes(bucket.marks[LANES]).wrapping_sub(self.first_spill);
        (bucket.links[LANES] > gone).then(|| &self.spills[number as usize])
    }

    /// Where spills are common and out of the cache, starts loading the first few behind each
    /// bucket. Each is known only from the one before, so the chains are followed side by side.
    #[inline]
    pub fn prefetch_spills(&self, buckets: impl Iterator<Item = u32>, gone: Link) {
        if self.spills.len() < CACHED_SPILLS.max(self.buckets.len() / 16) {
            return;
        }
        let mut chains: Vec<_> = buckets.map(|home| &self.buckets[home as usize]).collect();
        for _ in 0..SPILLS_AHEAD {
            chains.retain_mut(|bucket| {
                self.spill_of(bucket, gone)
                    .map(|spill| *bucket = spill)
                    .inspect(|()| prefetch(*bucket))
                    .is_some()
            });
        }
    }

    #[inline(never)]
    fn spill(&mut self, home: usize, gone: Link) {
        while self.spills.pop_front_if(|oldest| oldest.links[0] <= gone).is_some() {
            self.first_spill = self.first_spill.wrapping_add(1);
        }
        let bucket = &mut self.buckets[home];
        let full = std::mem::take(bucket);
        bucket.links[LANES] = full.links[0];
        bucket.marks[LANES] = self.first_spill.wrapping_add(self.spills.len() as u32).to_ne_bytes();
        self.spills.push_back(full);
    }
}
