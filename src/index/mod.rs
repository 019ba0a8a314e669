//! A spatial index over an append-only log, which tunes itself.
//!
//! Entries are chained, newest first, from the cells of hashed grids. Nothing is ever removed: a
//! chain simply ends where its entries have left the log, so eviction is free and empty cells
//! take no room.
//!
//! A [`Layout`] files every entry once, in a grid that suits the entry's size. The best cell size
//! also depends on the size of the probe, so the index keeps a few layouts, and each probe uses
//! the one that suits it. A layout files new entries only when it is used.
//!
//! Probes run up a debt of wasted work. When the debt exceeds the price of a new layout, one is
//! planned for the probe that tipped it over, which is a sample of the probes weighted by waste.

mod grid;
mod layout;
mod plan;

use std::marker::PhantomData;
use std::ops::Range;

use crate::space::{Bounds, Vector};
use layout::Layout;

/// A log this short is scanned.
const SCAN_LIMIT: u64 = 8;
const MOST_LAYOUTS: usize = 6;
/// Steps that a probe may take, in all and for each hit, before it runs up debt.
const FREE_STEPS: (u64, u64) = (5, 4);
const MOST_PATIENCE: u64 = 64;

/// The log that an index looks into.
pub trait Entries<V> {
    /// The sequence numbers in the log. Neither end ever moves back.
    fn range(&self) -> Range<u64>;
    /// The bounds of an entry, unless it is dead.
    fn bounds(&self, seq: u64) -> Option<Bounds<V>>;
    /// Whether two entries have the very same shape.
    fn are_twins(&self, a: u64, b: u64) -> bool;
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

#[derive(Debug)]
pub struct Index<V> {
    /// Finest first.
    layouts: Vec<Layout>,
    debt: u64,
    /// Grows while new plans change nothing: some data is just hard.
    patience: u64,
    dimension: PhantomData<V>,
}

impl<V> Default for Index<V> {
    fn default() -> Self {
        Self { layouts: Vec::new(), debt: 0, patience: 1, dimension: PhantomData }
    }
}

impl<V: Vector> Index<V> {
    /// Offers `judge` every entry whose bounds touch `probe`, among others that do not or are
    /// dead. The order is arbitrary, and an entry may be offered twice.
    #[inline]
    pub fn search(
        &mut self,
        entries: &impl Entries<V>,
        probe: &Bounds<V>,
        mut judge: impl FnMut(u64) -> Verdict,
    ) {
        let range = entries.range();
        let len = range.end - range.start;
        let mut hits = 0;
        let mut offer = |seq| {
            let verdict = judge(seq);
            hits += u64::from(verdict == Verdict::Hit);
            verdict
        };
        let extent = probe.extent();
        if len <= SCAN_LIMIT || extent == f64::INFINITY {
            return range.for_each(|seq| _ = offer(seq));
        }

        let mut chosen = self.choose(extent);
        if !self.layouts.get(chosen).is_some_and(|layout| layout.has_room_for(&range)) {
            chosen = self.replace(chosen, Layout::plan(entries, extent));
        }
        let layout = &mut self.layouts[chosen];
        layout.catch_up(entries);
        let steps = layout.search(probe, &range, &mut offer);

        self.debt = (self.debt + steps).saturating_sub(FREE_STEPS.0 + FREE_STEPS.1 * hits);
        if self.debt > (4 * len + 4096) * self.patience {
            self.retune(entries, extent);
        }
    }

    /// Starts loading the cell that holds `corner`, for a probe or an entry that is on its way.
    #[inline]
    pub fn prefetch_cell(&self, corner: &V) {
        if let Some(layout) = self.layouts.first() {
            layout.prefetch_cell(corner);
        }
    }

    /// The newest entry chained from the cell that holds `corner`, if it is still in the log.
    #[inline]
    pub fn newest_near(&self, corner: &V, tail: u64) -> Option<u64> {
        self.layouts.first()?.newest_near(corner, tail)
    }

    pub fn bytes(&self) -> usize {
        self.layouts.iter().map(Layout::bytes).sum()
    }

    /// The finest layout in which a probe of this extent spans few cells, else the coarsest.
    #[inline]
    fn choose(&self, extent: f64) -> usize {
        let coarsest = self.layouts.len().saturating_sub(1);
        let suits = |layout: &Layout| extent <= 4.0 * layout.finest_cell();
        self.layouts[..coarsest].iter().position(suits).unwrap_or(coarsest)
    }

    #[cold]
    fn retune(&mut self, entries: &impl Entries<V>, extent: f64) {
        self.debt = 0;
        let planned = Layout::plan(entries, extent);
        let used = self.choose(extent);
        if self.layouts[used].resembles(&planned) {
            self.patience = (self.patience * 2).min(MOST_PATIENCE);
            return;
        }
        self.patience = (self.patience / 2).max(1);

        // A finer layout that would still attract this probe has to go, as has any near twin.
        let cell = planned.finest_cell();
        let tail = entries.range().start;
        self.layouts.retain(|layout| {
            let ratio = layout.finest_cell() / cell;
            let in_the_way = ratio < 2.0 && (ratio > 0.5 || extent <= 4.0 * layout.finest_cell());
            !in_the_way && layout.filed_up_to() > tail
        });
        let stalest = (0..self.layouts.len()).min_by_key(|&at| self.layouts[at].filed_up_to());
        let full = self.layouts.len() >= MOST_LAYOUTS;
        self.replace(stalest.filter(|_| full).unwrap_or(usize::MAX), planned);
    }

    /// Drops the layout at `old`, if there is one, and returns where `new` went.
    #[cold]
    fn replace(&mut self, old: usize, new: Layout) -> usize {
        if old < self.layouts.len() {
            self.layouts.remove(old);
        }
        let at = self.layouts.partition_point(|layout| layout.finest_cell() < new.finest_cell());
        self.layouts.insert(at, new);
        at
    }
}

#[cfg(test)]
mod tests;
