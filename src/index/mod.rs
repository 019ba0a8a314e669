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
mod table;

use std::ops::Range;

use crate::space::{Bounds, Vector};
use layout::Layout;
use table::{Link, Lookup};

/// A log this short is scanned.
const SCAN_LIMIT: u64 = 8;
const MOST_LAYOUTS: usize = 6;
/// Steps that a probe may take, in all and for each hit, before it runs up debt.
const FREE_STEPS: (u64, u64) = (6, 4);
const MOST_PATIENCE: u32 = 6;
/// About as many cache lines as can be asked for before the first is pushed out again.
const MOST_IN_FLIGHT: usize = 512;
/// A search takes on no more probes once it has this many hits.
const ENOUGH_HITS: u64 = 1 << 14;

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

/// What it took to serve some probes.
struct Work {
    probes: usize,
    /// Buckets read and entries offered.
    steps: u64,
    hits: u64,
}

#[derive(Debug, Default)]
pub struct Index {
    /// Finest first.
    layouts: Vec<Layout>,
    debt: u64,
    /// How often the allowed debt has doubled because new plans changed nothing: some data is
    /// just hard.
    patience: u32,
    /// Work in flight, each item with the number of its probe.
    lookups: Vec<(u32, Lookup)>,
    leads: Vec<(u32, Link)>,
}

impl Index {
    /// Offers `judge` every entry whose bounds touch a probe, with the probe's number, among
    /// others that do not or are dead. Probes are served in order. The order of one probe's
    /// entries is arbitrary, and an entry may come twice.
    ///
    /// Returns how many probes were served: at least one, and all unless hits are plentiful.
    /// Memory is slow to answer but takes many questions at once, so each stage runs for many
    /// probes and asks for what the next stage will need.
    #[inline]
    pub fn search<V: Vector>(
        &mut self,
        entries: &impl Entries<V>,
        probes: &[Bounds<V>],
        mut judge: impl FnMut(usize, u64) -> Verdict,
    ) -> usize {
        let range = entries.range();
        let len = range.end - range.start;
        let Some(first) = probes.first().filter(|_| len > 0) else { return probes.len() };
        if len > SCAN_LIMIT && first.extent().is_finite() {
            self.prepare(entries, first.extent());
        }
        let (mut served, mut hits) = (0, 0);
        while served < probes.len() && hits < ENOUGH_HITS {
            let start = served;
            let chosen = self.choose(probes[start].extent());
            let listed = self.list_lookups(chosen, &range, &probes[start..]);
            let work = if listed > 0 {
                self.follow(chosen, entries, listed, |at, seq| judge(start + at, seq))
            } else {
                let found = range.clone().filter(|&seq| judge(start, seq) == Verdict::Hit);
                Work { probes: 1, steps: len, hits: found.count() as u64 }
            };
            served += work.probes;
            hits += work.hits;

            let free = FREE_STEPS.0 * work.probes as u64 + FREE_STEPS.1 * work.hits;
            self.debt = (self.debt + work.steps).saturating_sub(free);
            if self.debt > (4 * len + 4096) << self.patience {
                self.retune(entries, probes[served - 1].extent());
            }
        }
        served
    }

    pub fn bytes(&self) -> usize {
        self.layouts.iter().map(Layout::bytes).sum()
    }

    /// Brings the layouts up to date with the log.
    #[inline]
    fn prepare<V: Vector>(&mut self, entries: &impl Entries<V>, probe_extent: f64) {
        let range = entries.range();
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

    /// The first stage: lists the cells to look in, for as many of the probes as suit one layout.
    /// Returns their number, which is zero if the first is better served by a scan.
    #[inline]
    fn list_lookups<V: Vector>(
        &mut self,
        chosen: usize,
        range: &Range<u64>,
        probes: &[Bounds<V>],
    ) -> usize {
        self.lookups.clear();
        let Some(layout) = self.layouts.get(chosen).filter(|layout| layout.covers(range)) else {
            return 0;
        };
        for (number, probe) in probes.iter().enumerate() {
            let listed = self.lookups.len();
            if listed >= MOST_IN_FLIGHT
                || self.layouts.len() > 1 && self.choose(probe.extent()) != chosen
                || !layout.sweep(probe, range, |lookup| self.lookups.push((number as u32, lookup)))
            {
                self.lookups.truncate(listed);
                return number;
            }
        }
        probes.len()
    }

    /// The second and third stages: reads the cells of the `listed` probes, then offers what they
    /// lead to. It stops after a probe that brings the leads to more than can be in flight.
    #[inline]
    fn follow<V>(
        &mut self,
        chosen: usize,
        entries: &impl Entries<V>,
        listed: usize,
        mut judge: impl FnMut(usize, u64) -> Verdict,
    ) -> Work {
        let (layout, range) = (&mut self.layouts[chosen], entries.range());
        layout.note_use();
        let gone = layout.gone(&range);
        let mut work = Work { probes: listed, steps: 0, hits: 0 };
        self.leads.clear();
        for &(probe, lookup) in &self.lookups {
            if probe as usize >= work.probes {
                break;
            }
            work.steps += layout.table().find(lookup, gone, |link| {
                entries.prefetch(layout.seq(link));
                self.leads.push((probe, link));
            });
            if self.leads.len() > MOST_IN_FLIGHT {
                work.probes = probe as usize + 1;
            }
        }
        for &(probe, mut link) in &self.leads {
            while link > gone {
                let verdict = judge(probe as usize, layout.seq(link));
                work.steps += 1;
                work.hits += u64::from(verdict == Verdict::Hit);
                link = if verdict == Verdict::WrongPlace { 0 } else { layout.older_twin(link) };
            }
        }
        work
    }

    #[cold]
    fn retune<V: Vector>(&mut self, entries: &impl Entries<V>, extent: f64) {
        self.debt = 0;
        if extent.is_infinite() {
            return;
        }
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
