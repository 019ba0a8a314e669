//! The partners of one side's staged records, sought for many at once.

use std::cmp::Reverse;

use crate::index::Verdict;
use crate::record::Nanos;
use crate::space::{Bounds, Reach, Space};
use crate::window::{Payloads, Store};

/// The staged records are numbered from the start of their block.
#[derive(Debug)]
pub struct Partners<S: Space> {
    probes: Vec<Bounds<S::Vector>>,
    /// For each record, where the other side's log ended when it arrived.
    horizons: Vec<u64>,
    next: usize,
    searched: usize,
    /// Who meets whom, among the searched records whose turn has not come; the next one last.
    found: Vec<(usize, u64)>,
}

impl<S: Space> Partners<S> {
    pub fn new() -> Self {
        Self { probes: Vec::new(), horizons: Vec::new(), next: 0, searched: 0, found: Vec::new() }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.probes.clear();
        self.horizons.clear();
        (self.next, self.searched) = (0, 0);
    }

    #[inline]
    pub fn seek(&mut self, probe: Bounds<S::Vector>, horizon: u64) {
        self.probes.push(probe);
        self.horizons.push(horizon);
    }

    /// Lists the held partners of the oldest staged record in `own`, newest first.
    #[inline]
    pub fn next<P: Payloads>(
        &mut self,
        own: &Store<S, P>,
        other: &mut Store<S, P>,
        reach: &Reach,
        span: Nanos,
        partners: &mut Vec<u64>,
    ) {
        if self.next == self.searched {
            self.search(own, other, reach, span);
        }
        while let Some((_, seq)) = self.found.pop_if(|(record, _)| *record == self.next) {
            // It may have gone since the search.
            if other.log.held(seq).is_some() {
                partners.push(seq);
            }
        }
        if partners.len() > 1 {
            partners.sort_unstable_by_key(|&seq| Reverse(seq));
            partners.dedup();
        }
        self.next += 1;
    }

    #[inline(never)]
    fn search<P: Payloads>(
        &mut self,
        own: &Store<S, P>,
        other: &mut Store<S, P>,
        reach: &Reach,
        span: Nanos,
    ) {
        let first = self.searched;
        self.searched += other.search(&self.probes[first..], |number, seq, held| {
            let seeker = own.log.slot(own.log.head() + number as u64);
            if !S::meets(&seeker.form, &held.form, reach) {
                Verdict::WrongPlace
            } else if seq >= self.horizons[first + number]
                || seeker.time.apart_from(held.time) > span
            {
                Verdict::Miss
            } else {
                self.found.push((first + number, seq));
                Verdict::Hit
            }
        });
        self.found.reverse();
    }
}
