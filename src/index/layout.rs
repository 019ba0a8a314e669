//! One filing of a log's entries into grids.

use std::ops::Range;

use prefetch_index::prefetch_index;

use super::grid::{Cell, Grid, hash};
use super::plan::{self, TierPlan};
use super::{Entries, Verdict};
use crate::space::{Bounds, Vector, larger};

/// An entry's place in the log, counted from 1 at the layout's `base`. Zero ends a chain.
type Link = u32;

/// How far down its chain a new entry looks for its twin.
const TWIN_SEARCH_DEPTH: usize = 16;

/// A grid for the entries of one range of sizes. Each is filed under its lower corner.
#[derive(Debug)]
struct Tier {
    plan: TierPlan,
    grid: Grid,
    /// How far any entry here extends from its lower corner.
    overhang: f64,
    newest: Link,
}

#[derive(Debug)]
pub struct Layout {
    /// Smallest entries first; the last tier takes any size.
    tiers: Vec<Tier>,
    /// The newest entry in each bucket. Cells that share a bucket share a chain.
    heads: Vec<Link>,
    bucket_shift: u32,
    /// The next older entry in each entry's chain, as a ring.
    older: Vec<Link>,
    /// Where many entries are alike, only the newest of a kind stays in the chain, and this ring
    /// leads on to its twins: one look then dismisses a whole pile. Otherwise empty.
    twins: Vec<Link>,
    base: u64,
    filed_up_to: u64,
}

impl Layout {
    /// An empty layout that suits the entries now in the log, and probes of this extent.
    #[cold]
    pub fn plan<V: Vector>(entries: &impl Entries<V>, probe_extent: f64) -> Self {
        let range = entries.range();
        let len = (range.end - range.start) as usize;
        let capacity = (len + len / 2).next_power_of_two();
        // Spare buckets keep strangers out of a chain, and cost little while they fit in cache.
        let buckets = capacity * if capacity <= 1 << 15 { 8 } else { 2 };
        let tier =
            |plan: TierPlan| Tier { plan, grid: Grid::new(plan.cell), overhang: 0.0, newest: 0 };
        let plans = plan::tiers(entries, probe_extent);
        Self {
            twins: vec![0; if plans.iter().any(|plan| plan.has_piles) { capacity } else { 0 }],
            tiers: plans.into_iter().map(tier).collect(),
            heads: vec![0; buckets],
            bucket_shift: 64 - buckets.ilog2(),
            older: vec![0; capacity],
            base: range.start,
            filed_up_to: range.start,
        }
    }

    #[inline]
    pub fn finest_cell(&self) -> f64 {
        self.tiers[0].plan.cell
    }

    pub fn filed_up_to(&self) -> u64 {
        self.filed_up_to
    }

    #[inline]
    pub fn has_room_for(&self, range: &Range<u64>) -> bool {
        range.end - range.start <= self.older.len() as u64
            && range.end - self.base < u64::from(Link::MAX)
    }

    /// Whether refiling everything as `other` does would change too little to matter.
    pub fn resembles(&self, other: &Self) -> bool {
        let close = |a: f64, b: f64| a <= 1.5 * b && b <= 1.5 * a;
        self.tiers.len() == other.tiers.len()
            && self.twins.is_empty() == other.twins.is_empty()
            && self.tiers.iter().zip(&other.tiers).all(|(old, new)| {
                close(old.plan.cell, new.plan.cell)
                    && close(old.plan.largest_entry, new.plan.largest_entry)
            })
    }

    pub fn bytes(&self) -> usize {
        (self.heads.len() + self.older.len() + self.twins.len()) * size_of::<Link>()
    }

    /// Files the entries that have joined the log since the last call.
    #[inline]
    pub fn catch_up<V: Vector>(&mut self, entries: &impl Entries<V>) {
        let range = entries.range();
        for seq in self.filed_up_to.max(range.start)..range.end {
            if let Some(bounds) = entries.bounds(seq) {
                let link = (seq - self.base + 1) as Link;
                self.file(link, &bounds);
                if !self.twins.is_empty() {
                    self.adopt_twin(link, entries);
                }
            }
        }
        self.filed_up_to = range.end;
    }

    #[inline]
    fn file<V: Vector>(&mut self, link: Link, bounds: &Bounds<V>) {
        let extent = bounds.extent();
        let Some(tier) = self.tiers.iter_mut().find(|tier| extent <= tier.plan.largest_entry)
        else {
            return;
        };
        // The subtraction behind `extent` may have rounded down.
        tier.overhang = larger(tier.overhang, extent * (1.0 + 4.0 * f64::EPSILON));
        tier.newest = link;
        let cell = tier.grid.cell(&bounds.min);
        let (bucket, slot) = (self.bucket(cell), self.slot(link));
        self.older[slot] = std::mem::replace(&mut self.heads[bucket], link);
    }

    /// Moves the twin of the entry just filed, if it has one, out of the chain and behind it.
    fn adopt_twin<V>(&mut self, link: Link, entries: &impl Entries<V>) {
        let gone = (entries.range().start - self.base) as Link;
        let own = self.slot(link);
        self.twins[own] = 0;
        let mut before = own;
        for _ in 0..TWIN_SEARCH_DEPTH {
            let other = self.older[before];
            if other <= gone {
                return;
            }
            if entries.are_twins(self.seq(link), self.seq(other)) {
                self.older[before] = self.older[self.slot(other)];
                self.twins[own] = other;
                return;
            }
            before = self.slot(other);
        }
    }

    /// Offers the entries in every cell that could hold one touching `probe`, and returns the
    /// number of cells and entries that it looked at.
    #[inline]
    pub fn search<V: Vector>(
        &self,
        probe: &Bounds<V>,
        range: &Range<u64>,
        offer: &mut impl FnMut(u64) -> Verdict,
    ) -> u64 {
        let gone = (range.start - self.base) as Link;
        let len = range.end - range.start;
        let mut steps = 0;
        for tier in self.tiers.iter().filter(|tier| tier.newest > gone) {
            let low = tier.grid.cell(&V::from_fn(|axis| probe.min[axis] - tier.overhang));
            let high = tier.grid.cell(&probe.max);
            if low == high {
                steps += self.walk(low, gone, offer);
                continue;
            }
            let across = |axis: usize| high[axis].abs_diff(low[axis]).saturating_add(1);
            if (0..V::AXES).map(across).fold(1, u64::saturating_mul) > len.max(64) {
                range.clone().for_each(|seq| _ = offer(seq));
                return steps + len;
            }
            for z in low[2]..high[2] + 1 {
                for y in low[1]..high[1] + 1 {
                    for x in low[0]..high[0] + 1 {
                        steps += self.walk([x, y, z], gone, offer);
                    }
                }
            }
        }
        steps
    }

    #[inline]
    fn walk(&self, cell: Cell, gone: Link, offer: &mut impl FnMut(u64) -> Verdict) -> u64 {
        let mut steps = 1;
        let mut link = self.heads[self.bucket(cell)];
        while link > gone {
            let mut twin = link;
            while twin > gone {
                steps += 1;
                if offer(self.seq(twin)) == Verdict::WrongPlace {
                    break;
                }
                twin = self.twins.get(self.slot(twin)).copied().unwrap_or(0);
            }
            link = self.older[self.slot(link)];
        }
        steps
    }

    #[inline]
    pub fn prefetch_cell<V: Vector>(&self, corner: &V) {
        prefetch_index(&self.heads, self.bucket(self.tiers[0].grid.cell(corner)));
    }

    #[inline]
    pub fn newest_near<V: Vector>(&self, corner: &V, tail: u64) -> Option<u64> {
        let link = self.heads[self.bucket(self.tiers[0].grid.cell(corner))];
        prefetch_index(&self.older, self.slot(link));
        let after = self.base + u64::from(link);
        (after > tail).then(|| after - 1)
    }

    #[inline]
    fn bucket(&self, cell: Cell) -> usize {
        (hash(cell) >> self.bucket_shift) as usize
    }

    #[inline]
    fn seq(&self, link: Link) -> u64 {
        self.base + u64::from(link - 1)
    }

    #[inline]
    fn slot(&self, link: Link) -> usize {
        link as usize & (self.older.len() - 1)
    }
}
