//! Searching an index, on any number of threads at once.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::grid::Sides;
use super::layout::Layout;
use super::table::{Link, Lookup};
use super::{Entries, Index, Verdict};
use crate::prefetch::prefetch;
use crate::space::{Bounds, Vector};

/// Steps that a probe may take, in all and for each hit, before it runs up debt.
const FREE_STEPS: (u64, u64) = (6, 4);
/// About as many cache lines as can be asked for before the first is pushed out again.
const MOST_IN_FLIGHT: usize = 256;
const LEADS_AHEAD: usize = 32;
/// A search takes on no more probes once it has this many hits.
const ENOUGH_HITS: u64 = 1 << 14;

/// What it took to serve some probes.
struct Work {
    probes: usize,
    /// Buckets read and entries offered.
    steps: u64,
    hits: u64,
}

/// One thread's buffers, and its account of wasted work for [`Index::settle`].
#[derive(Debug)]
pub struct Searcher {
    pub(super) simd: Level,
    /// Work in flight, each item with the number of its probe.
    lookups: Vec<(u32, Lookup)>,
    leads: Vec<(u32, Link)>,
    debt: u64,
    /// The size of the probe that took the debt over the limit.
    pub(super) culprit: Option<Sides>,
    /// A bit for each layout that has been used.
    pub(super) used: u32,
}

impl Default for Searcher {
    fn default() -> Self {
        Self {
            simd: Level::new(),
            lookups: Vec::new(),
            leads: Vec::new(),
            debt: 0,
            culprit: None,
            used: 0,
        }
    }
}

impl Searcher {
    /// Offers `judge` every entry whose bounds touch a probe, with the probe's number, among
    /// others that do not or are dead. Probes are served in order. The order of one probe's
    /// entries is arbitrary, and an entry may come twice.
    ///
    /// Returns how many probes were served: at least one, and all unless hits are plentiful or
    /// the index needs retuning. Memory is slow to answer but takes many questions at once, so
    /// each stage runs for many probes, and asks for what the next stage will need.
    #[inline]
    pub fn search<V: Vector>(
        &mut self,
        index: &Index,
        entries: &impl Entries<V>,
        probes: &[Bounds<V>],
        mut judge: impl FnMut(usize, u64) -> Verdict,
    ) -> usize {
        let range = entries.range();
        let len = range.end - range.start;
        let (mut served, mut hits) = (if len == 0 { probes.len() } else { 0 }, 0);
        while served < probes.len() && hits < ENOUGH_HITS {
            let start = served;
            let chosen = index.choose(probes[start].sides());
            let listed = self.list_lookups(index, chosen, &range, &probes[start..]);
            let work = if listed > 0 {
                self.used |= 1 << chosen;
                self.follow(&index.layouts[chosen], entries, listed, |at, seq| {
                    judge(start + at, seq)
                })
            } else {
                let found = range.clone().filter(|&seq| judge(start, seq) == Verdict::Hit);
                Work { probes: 1, steps: len, hits: found.count() as u64 }
            };
            served += work.probes;
            hits += work.hits;

            let free = FREE_STEPS.0 * work.probes as u64 + FREE_STEPS.1 * work.hits;
            self.debt = (self.debt + work.steps).saturating_sub(free);
            if self.debt > index.debt_limit(len) {
                (self.debt, self.culprit) = (0, Some(probes[served - 1].sides()));
                break;
            }
        }
        served
    }

    /// Whether searching on before [`Index::settle`] would waste work.
    pub fn wants_to_settle(&self) -> bool {
        self.culprit.is_some()
    }

    /// The first stage: lists the cells to look in, for as many of the probes as suit one layout.
    /// Returns their number, which is zero if the first is better served by a scan.
    #[inline]
    fn list_lookups<V: Vector>(
        &mut self,
        index: &Index,
        chosen: usize,
        range: &Range<u64>,
        probes: &[Bounds<V>],
    ) -> usize {
        self.lookups.clear();
        let Some(layout) = index.layouts.get(chosen).filter(|layout| layout.covers(range)) else {
            return 0;
        };
        let (tiers, most_cells) = (layout.tiers_in_use(range), (range.end - range.start).max(64));
        for (number, probe) in probes.iter().enumerate() {
            let listed = self.lookups.len();
            let mut list = |lookup| self.lookups.push((number as u32, lookup));
            if listed >= MOST_IN_FLIGHT
                || index.layouts.len() > 1 && index.choose(probe.sides()) != chosen
                || !tiers
                    .iter()
                    .all(|tier| tier.sweep(probe, layout.table(), most_cells, &mut list))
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
        layout: &Layout,
        entries: &impl Entries<V>,
        listed: usize,
        mut judge: impl FnMut(usize, u64) -> Verdict,
    ) -> Work {
        let gone = layout.gone(&entries.range());
        let mut work = Work { probes: listed, steps: 0, hits: 0 };
        self.leads.clear();
        layout.table().prefetch_spills(self.lookups.iter().map(|(_, it)| it.bucket), gone);
        dispatch!(self.simd, simd => for &(probe, lookup) in &self.lookups {
            if probe as usize >= work.probes {
                break;
            }
            work.steps += layout.table().find(simd, lookup, gone, probe, &mut self.leads);
            if self.leads.len() > 8 * MOST_IN_FLIGHT {
                work.probes = probe as usize + 1;
            }
        });
        let ask_for = |&(_, link): &(u32, Link)| {
            entries.prefetch(layout.seq(link));
            layout.older_twin(link).inspect(|twin| prefetch(*twin));
        };
        self.leads.iter().take(LEADS_AHEAD).for_each(ask_for);
        for (at, &(probe, mut link)) in self.leads.iter().enumerate() {
            self.leads.get(at + LEADS_AHEAD).inspect(|lead| ask_for(lead));
            while link > gone {
                let verdict = judge(probe as usize, layout.seq(link));
                work.steps += 1;
                work.hits += u64::from(verdict == Verdict::Hit);
                let twin = layout.older_twin(link).filter(|_| verdict != Verdict::WrongPlace);
                link = twin.copied().unwrap_or(0);
            }
        }
        work
    }
}
