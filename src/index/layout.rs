//! One filing of a log's entries into grids.

use std::ops::Range;

use super::Entries;
use super::grid::{Grid, Mark, Sides, cell, hash, mark, sweep};
use super::plan::{self, TierPlan};
use super::table::{Link, Lookup, Table};
use crate::space::{Bounds, Vector, larger};

/// How many entries are filed in one go, their buckets having been asked for first.
const GROUP: usize = 64;

/// A grid for the entries of one range of sizes. Each is filed under its lower corner.
#[derive(Debug)]
pub struct Tier {
    plan: TierPlan,
    grid: Grid,
    /// How far any entry here extends from its lower corner.
    overhang: Sides,
    newest: Link,
}

/// An entry on its way into the table.
#[derive(Debug)]
struct Filing {
    link: Link,
    bucket: u32,
    mark: Mark,
}

#[derive(Debug)]
pub struct Layout {
    /// Smallest entries first; the last tier takes any size.
    tiers: Vec<Tier>,
    table: Table,
    capacity: u64,
    /// Where many entries are alike, only the newest of a kind stays in the table, and this ring
    /// leads from each to its next older twin: one look then dismisses a whole pile.
    twins: Option<Vec<Link>>,
    /// The sequence number that links count from.
    base: u64,
    filed_up_to: u64,
    /// Where the log ended when a probe last came.
    last_used: u64,
    probe: Sides,
    group: Vec<Filing>,
}

impl Layout {
    /// An empty layout that suits the entries now in the log, and probes of this size.
    #[cold]
    pub fn plan<V: Vector>(entries: &impl Entries<V>, probe: Sides) -> Self {
        let range = entries.range();
        let capacity = 2 * (range.end - range.start) as usize;
        let plans = plan::tiers(entries, probe);
        let has_piles = entries.expects_twins() || plans.iter().any(|plan| plan.has_piles);
        let tier = |plan: TierPlan| Tier {
            plan,
            grid: Grid::new(plan.cell),
            overhang: [0.0; 3],
            newest: 0,
        };
        Self {
            tiers: plans.into_iter().map(tier).collect(),
            // Spare buckets keep spills rare, and cost little while they fit in cache.
            table: Table::new(capacity + capacity.min(1 << 12)),
            capacity: capacity as u64,
            twins: has_piles.then(|| vec![0; capacity.next_power_of_two()]),
            base: range.start,
            filed_up_to: range.start,
            last_used: range.end,
            probe,
            group: Vec::new(),
        }
    }

    /// Starts afresh, for the same probes.
    pub fn replan<V: Vector>(&mut self, entries: &impl Entries<V>) {
        // Freed first, so that two tables are never held at once.
        self.table = Table::new(0);
        *self = Self { last_used: self.last_used, ..Self::plan(entries, self.probe) };
    }

    /// The logarithm of the size of its finest cells.
    pub fn coarseness(&self) -> f64 {
        self.tiers[0].plan.cell.iter().map(|side| side.log2()).sum()
    }

    /// Whether a probe of this size spans few cells.
    #[inline]
    pub fn suits(&self, probe: Sides) -> bool {
        probe.iter().zip(self.tiers[0].plan.cell).all(|(&side, cell)| side <= 4.0 * cell)
    }

    /// Whether its finest cells are within a factor of two of `other`'s.
    pub fn is_near(&self, other: &Self) -> bool {
        are_close(&self.tiers[0].plan.cell, &other.tiers[0].plan.cell, 2.0)
    }

    #[inline]
    pub fn table(&self) -> &Table {
        &self.table
    }

    #[inline]
    pub fn note_use(&mut self) {
        self.last_used = self.filed_up_to;
    }

    pub fn last_used(&self) -> u64 {
        self.last_used
    }

    /// Whether filing the entries that have come since it was used costs more than starting anew.
    pub fn is_neglected(&self, range: &Range<u64>) -> bool {
        range.end - self.last_used > (range.end - range.start) / 2 + 4096
    }

    /// Whether every entry in the log is filed.
    #[inline]
    pub fn covers(&self, range: &Range<u64>) -> bool {
        self.filed_up_to == range.end
    }

    /// The last link that has left the log.
    #[inline]
    pub fn gone(&self, range: &Range<u64>) -> Link {
        (range.start - self.base) as Link
    }

    #[inline]
    pub fn seq(&self, link: Link) -> u64 {
        self.base + u64::from(link - 1)
    }

    /// The next older entry of the same shape that is not in the table, or zero, if twins are linked.
    #[inline]
    pub fn older_twin(&self, link: Link) -> Option<&Link> {
        self.twins.as_ref().map(|twins| &twins[link as usize & (twins.len() - 1)])
    }

    #[inline]
    pub fn has_room_for(&self, range: &Range<u64>) -> bool {
        range.end - range.start <= self.capacity && range.end - self.base < u64::from(Link::MAX)
    }

    /// Whether refiling everything as `other` does would change too little to matter.
    pub fn resembles(&self, other: &Self) -> bool {
        self.tiers.len() == other.tiers.len()
            && self.twins.is_some() == other.twins.is_some()
            && self.tiers.iter().zip(&other.tiers).all(|(old, new)| {
                are_close(&old.plan.cell, &new.plan.cell, 1.5)
                    && are_close(&[old.plan.largest_entry], &[new.plan.largest_entry], 1.5)
            })
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.twins.as_deref().map_or(0, size_of_val)
    }

    /// Files the entries that have joined the log since the last call.
    #[inline]
    pub fn catch_up<V: Vector>(&mut self, entries: &impl Entries<V>) {
        let range = entries.range();
        let gone = self.gone(&range);
        let mut group = std::mem::take(&mut self.group);
        for start in (self.filed_up_to.max(range.start)..range.end).step_by(GROUP) {
            for seq in start..range.end.min(start + GROUP as u64) {
                if let Some(bounds) = entries.bounds(seq) {
                    group.push(self.locate((seq - self.base + 1) as Link, &bounds));
                }
            }
            for Filing { link, bucket, mark } in group.drain(..) {
                if let Some(twins) = &mut self.twins {
                    let seq = |link| self.base + u64::from(link - 1);
                    let is_twin = |other| entries.are_twins(seq(link), seq(other));
                    let slot = link as usize & (twins.len() - 1);
                    twins[slot] = self.table.take(bucket, mark, gone, is_twin).unwrap_or(0);
                }
                self.table.insert(bucket, mark, link, gone);
            }
        }
        self.group = group;
        self.filed_up_to = range.end;
    }

    #[inline]
    fn locate<V: Vector>(&mut self, link: Link, bounds: &Bounds<V>) -> Filing {
        let extent = bounds.extent();
        let tier = self.tiers.iter().take_while(|tier| extent > tier.plan.largest_entry).count();
        let tier = &mut self.tiers[tier];
        for (overhang, side) in tier.overhang.iter_mut().zip(bounds.sides()).take(V::AXES) {
            // The subtraction behind the side may have rounded down.
            *overhang = larger(*overhang, side * (1.0 + 4.0 * f64::EPSILON));
        }
        tier.newest = link;
        let steps = tier.grid.steps(&bounds.min);
        let hash = hash(cell(steps));
        Filing { link, bucket: self.table.prefetch(hash), mark: mark(steps, hash) }
    }

    /// The tiers from the first to the last that has entries in the log.
    #[inline]
    pub fn tiers_in_use(&self, range: &Range<u64>) -> &[Tier] {
        let is_in_use = |tier: &Tier| tier.newest > self.gone(range);
        let end = self.tiers.iter().rposition(is_in_use).map_or(0, |last| last + 1);
        &self.tiers[self.tiers.iter().position(is_in_use).unwrap_or(0)..end]
    }
}

impl Tier {
    /// Lists, and starts loading, every cell that could hold the lower corner of an entry that
    /// touches `probe`. Returns false instead if they are more than `most_cells`.
    #[inline(always)]
    pub fn sweep<V: Vector>(
        &self,
        probe: &Bounds<V>,
        table: &Table,
        most_cells: u64,
        mut list: impl FnMut(Lookup),
    ) -> bool {
        let low = self.grid.steps(&V::from_fn(|axis| probe.min[axis] - self.overhang[axis]));
        sweep::<V>(low, self.grid.steps(&probe.max), most_cells, |hash, least, greatest| {
            list(Lookup { bucket: table.prefetch(hash), least, greatest });
        })
    }
}

fn are_close(a: &[f64], b: &[f64], factor: f64) -> bool {
    a.iter().zip(b).all(|(&a, &b)| a <= factor * b && b <= factor * a)
}
