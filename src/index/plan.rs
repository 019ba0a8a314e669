//! Choosing cell sizes from a sample of the entries.

use super::Entries;
use super::grid::{Grid, cell, hash};
use crate::space::{Bounds, Vector};

/// The range of cell sizes. Any coordinate divided by one of these is finite.
const CELL_LIMITS: (f64, f64) = (1e-150, 1e150);

#[derive(Clone, Copy, Debug)]
pub struct TierPlan {
    pub cell: f64,
    pub largest_entry: f64,
    /// Whether many entries lie at exactly one place.
    pub has_piles: bool,
}

/// One tier for each class of entry size, smallest first, then one that takes whatever comes.
pub fn tiers<V: Vector>(entries: &impl Entries<V>, probe_extent: f64) -> Vec<TierPlan> {
    let mut tiers: Vec<TierPlan> = Vec::new();
    loop {
        let filed = tiers.last().map_or(-1.0, |tier| tier.largest_entry);
        let rest = || {
            let live = entries.range().filter_map(|seq| entries.bounds(seq));
            live.filter(|bounds| bounds.extent() > filed)
        };
        let count = rest().count();
        if count == 0 {
            break;
        }
        // By the birthday paradox, a sample of this size shows dozens of shared cells.
        let stride = (count as f64).sqrt() / 12.0;
        let chosen = |&(number, _): &(usize, _)| {
            stride <= 1.0 || hash([number as i64, 0, 0]) <= (u64::MAX as f64 / stride) as u64
        };
        let sample: Vec<_> = rest().enumerate().filter(chosen).map(|(_, bounds)| bounds).collect();
        tiers.push(tier(&sample, count, probe_extent));
    }
    tiers.push(TierPlan { cell: f64::INFINITY, largest_entry: f64::INFINITY, has_piles: false });
    tiers
}

/// The tier for the smallest of `count` entries, of which `sample` is not empty.
fn tier<V: Vector>(sample: &[Bounds<V>], count: usize, probe_extent: f64) -> TierPlan {
    let mut extents: Vec<f64> = sample.iter().map(Bounds::extent).collect();
    extents.sort_unstable_by(f64::total_cmp);

    // No cell can part entries at one place, so for the spacing they count once.
    let finest = Grid::new(CELL_LIMITS.0);
    let mut corners: Vec<V> = sample.iter().map(|bounds| bounds.min).collect();
    corners.sort_unstable_by_key(|corner| finest.steps(corner));
    corners.dedup();
    let has_piles = corners.len() * 10 < sample.len() * 9;
    let spacing = spacing(&corners, sample.len() as f64 / count as f64);

    let largest_entry = (8.0 * extents[0]).max(spacing).max(probe_extent);
    let overhang = extents[extents.partition_point(|&extent| extent <= largest_entry) - 1];

    // A probe sweeps (1 + width/side)² cells of (side/spacing)² entries each. With a cell as dear
    // as three entries, the optimum is here.
    let width = probe_extent + overhang;
    let optimum = (3.0 * width).cbrt() * spacing.cbrt().powi(2);
    let most_cells_across = if V::AXES == 2 { 3.0 } else { 2.0 };
    let side = optimum.max(width / most_cells_across).max(spacing * 0.7);
    TierPlan { cell: side.clamp(CELL_LIMITS.0, CELL_LIMITS.1), largest_entry, has_piles }
}

/// The cell size at which an entry shares its cell with one other, on average, judged from a
/// share of the entries' corners. Crowds weigh most, as they do in the cost of probing.
fn spacing<V: Vector>(corners: &[V], share: f64) -> f64 {
    if corners.len() < 2 {
        return CELL_LIMITS.0;
    }
    let mut cells = Vec::with_capacity(corners.len());
    let (mut low, mut high) = (CELL_LIMITS.0.log2(), CELL_LIMITS.1.log2());
    while high - low > 0.5 {
        let middle = low.midpoint(high);
        let grid = Grid::new(middle.exp2());
        cells.clear();
        cells.extend(corners.iter().map(|corner| hash(cell(grid.steps(corner)))));
        cells.sort_unstable();
        let mates: usize = cells.chunk_by(u64::eq).map(|run| run.len() * (run.len() - 1)).sum();
        if (mates as f64) < corners.len() as f64 * share {
            low = middle;
        } else {
            high = middle;
        }
    }
    low.exp2()
}
