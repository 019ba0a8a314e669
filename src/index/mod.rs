//! A spatial index over an append-only log, which tunes itself.
//!
//! Entries are filed in the cells of hashed grids, seven to a cache line, each with a rough
//! position that one vector comparison tests. Nothing is ever removed: an entry lapses when it
//! leaves the log, so eviction is free and empty cells take no room. New entries are filed when
//! the next search comes, so a log that nobody searches costs nothing.
//!
//! A [`Layout`] files every entry once, in a grid that suits the entry's size. The best cell size
//! also depends on the size of the probe, so there may be a few layouts, and each probe uses the
//! one that suits it.
//!
//! Probes run up a debt of wasted work. When the debt exceeds the price of a new layout, one is
//! planned for the probe that tipped it over, which is a sample of the probes weighted by waste.

mod grid;
mod layout;
mod plan;
mod searcher;
mod table;

use std::ops::Range;

use crate::space::{Bounds, Vector};
use layout::Layout;
pub use searcher::Searcher;

/// A log this short is scanned.
const SCAN_LIMIT: u64 = 8;
const MOST_LAYOUTS: usize = 6;
const MOST_PATIENCE: u32 = 6;

/// The log that an index looks into.
pub trait Entries<V> {
    /// The sequence numbers in the log. Neither end ever moves back.
    fn range(&self) -> Range<u64>;
    /// The bounds of an entry, unless it is dead.
    fn bounds(&self, seq: u64) -> Option<Bounds<V>>;
    /// Whether two entries have the very same shape.
    fn are_twins(&self, a: u64, b: u64) -> bool;
    /// Hints that an entry will be offered soon.
    fn prefetch(&self, _seq: u64) {}
}

/// What a searcher makes of an entry that it is offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Hit,
    /// Not wanted, though another entry of the same shape might be.
    Miss,
    /// No entry of this shape is wanted.
    WrongPlace,
}

/// It is [prepared](Self::prepare), then read by any number of [`Searcher`]s, and then each of
/// them [settles](Self::settle) with it.
#[derive(Debug, Default)]
pub struct Index {
    /// Finest first.
    layouts: Vec<Layout>,
    /// How often the allowed debt has doubled because new plans changed nothing: some data is
    /// just hard.
    patience: u32,
}

impl Index {
    /// All three steps for one searcher.
    #[inline]
    pub fn search<V: Vector>(
        &mut self,
        searcher: &mut Searcher,
        entries: &impl Entries<V>,
        probes: &[Bounds<V>],
        judge: impl FnMut(usize, u64) -> Verdict,
    ) -> usize {
        probes.first().inspect(|probe| self.prepare(entries, probe));
        let served = searcher.search(self, entries, probes, judge);
        self.settle(searcher, entries);
        served
    }

    pub fn bytes(&self) -> usize {
        self.layouts.iter().map(Layout::bytes).sum()
    }

    /// Brings the layouts up to date with the log, for probes like this one.
    #[inline]
    pub fn prepare<V: Vector>(&mut self, entries: &impl Entries<V>, probe: &Bounds<V>) {
        let (range, probe_extent) = (entries.range(), probe.extent());
        if range.end - range.start <= SCAN_LIMIT || probe_extent.is_infinite() {
            return;
        }
        if self.layouts.len() != 1 || !self.layouts[0].has_room_for(&range) {
            self.layouts.retain(|layout| !layout.is_neglected(&range));
            for layout in self.layouts.iter_mut().filter(|layout| !layout.has_room_for(&range)) {
                layout.replan(entries);
            }
            if self.layouts.is_empty() {
                self.layouts.push(Layout::plan(entries, probe_extent));
            }
            self.layouts.sort_by(|a, b| a.finest_cell().total_cmp(&b.finest_cell()));
        }
        self.layouts.iter_mut().for_each(|layout| layout.catch_up(entries));
    }

    /// The finest layout in which a probe of this extent spans few cells, else the coarsest.
    #[inline]
    fn choose(&self, extent: f64) -> usize {
        let coarsest = self.layouts.len().saturating_sub(1);
        let suits = |layout: &Layout| extent <= 4.0 * layout.finest_cell();
        self.layouts[..coarsest].iter().position(suits).unwrap_or(coarsest)
    }

    /// Learns from a searcher which layouts are of use, and whether a new one is due.
    #[inline]
    pub fn settle<V: Vector>(&mut self, searcher: &mut Searcher, entries: &impl Entries<V>) {
        let used = std::mem::take(&mut searcher.used);
        let layouts = self.layouts.iter_mut().enumerate();
        layouts.filter(|(at, _)| used >> at & 1 == 1).for_each(|(_, layout)| layout.note_use());
        if let Some(extent) = searcher.culprit.take().filter(|extent| extent.is_finite()) {
            self.retune(entries, extent);
        }
    }

    /// The wasted steps that are worth a new plan.
    #[inline]
    fn debt_limit(&self, len: u64) -> u64 {
        (4 * len + 4096) << self.patience
    }

    #[cold]
    fn retune<V: Vector>(&mut self, entries: &impl Entries<V>, extent: f64) {
        let mut planned = Layout::plan(entries, extent);
        if self.layouts.get(self.choose(extent)).is_some_and(|used| used.resembles(&planned)) {
            self.patience = (self.patience + 1).min(MOST_PATIENCE);
            return;
        }
        self.patience = self.patience.saturating_sub(1);

        // A finer layout that would still attract this probe has to go, as has any near twin.
        let cell = planned.finest_cell();
        self.layouts.retain(|layout| {
            let ratio = layout.finest_cell() / cell;
            ratio >= 2.0 || ratio <= 0.5 && extent > 4.0 * layout.finest_cell()
        });
        let stalest = (0..self.layouts.len()).min_by_key(|&at| self.layouts[at].last_used());
        if let Some(stalest) = stalest.filter(|_| self.layouts.len() >= MOST_LAYOUTS) {
            self.layouts.remove(stalest);
        }
        planned.catch_up(entries);
        let at = self.layouts.partition_point(|layout| layout.finest_cell() < cell);
        self.layouts.insert(at, planned);
    }
}

#[cfg(test)]
mod tests;
