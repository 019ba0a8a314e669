//! Choosing cell sizes from a sample of the entries.

use super::Entries;
use super::grid::{Grid, Sides, cell, hash};
use crate::space::{Bounds, Vector};

/// The range of cell sizes. Any coordinate divided by one of these is finite.
const CELL_LIMITS: (f64, f64) = (1e-150, 1e150);

#[derive(Clone, Copy, Debug)]
pub struct TierPlan {
    pub cell: Sides,
    pub largest_entry: f64,
    /// Whether many entries lie at exactly one place.
    pub has_piles: bool,
}

/// One tier for each class of entry size, smallest first, then one that takes whatever comes.
pub fn tiers<V: Vector>(entries: &impl Entries<V>, probe: Sides) -> Vec<TierPlan> {
    let range = entries.range();
    let mut tiers = Vec::from_iter(tier(
        (range.end - range.start) as usize,
        |at| entries.bounds(range.start + at as u64),
        probe,
    ));
    // A sample would miss the rare large entries, which cost the most if they are misfiled.
    let filed = tiers.first().map_or(-1.0, |tier| tier.largest_entry);
    let mut rest: Vec<u64> =
        range.filter(|&seq| entries.bounds(seq).is_some_and(|it| it.extent() > filed)).collect();
    while let Some(next) = tier(rest.len(), |at| entries.bounds(rest[at]), probe) {
        rest.retain(|&seq| entries.bounds(seq).is_some_and(|it| it.extent() > next.largest_entry));
        tiers.push(next);
    }
    tiers.push(TierPlan {
        cell: [f64::INFINITY; 3],
        largest_entry: f64::INFINITY,
        has_piles: false,
    });
    tiers
}

/// The tier for the smallest of `count` entries, unless all that it samples are dead.
fn tier<V: Vector>(
    count: usize,
    entry: impl Fn(usize) -> Option<Bounds<V>>,
    probe: Sides,
) -> Option<TierPlan> {
    // By the birthday paradox, a sample of this size shows dozens of shared cells.
    let stride = (count.isqrt() / 12).max(1);
    let pick = |start: usize| {
        start + (hash([start as i64, 0, 0]) >> 32) as usize % stride.min(count - start)
    };
    let sample: Vec<_> = (0..count).step_by(stride).map(pick).filter_map(entry).collect();
    let smallest = sample.iter().map(Bounds::extent).reduce(f64::min)?;

    // No cell can part entries at one place, so for the spacing they count once.
    let finest = Grid::new([CELL_LIMITS.0; 3]);
    let mut corners: Vec<V> = sample.iter().map(|bounds| bounds.min).collect();
    corners.sort_unstable_by_key(|corner| finest.steps(corner));
    corners.dedup();
    let has_piles = corners.len() * 10 < sample.len() * 9;
    let spacing = spacing(&corners, (stride as f64).recip());

    let largest_entry = probe.into_iter().fold((8.0 * smallest).max(spacing), f64::max);
    let admitted = sample.iter().filter(|bounds| bounds.extent() <= largest_entry);
    let widths = [0, 1, 2]
        .map(|axis| probe[axis] + admitted.clone().map(|it| it.sides()[axis]).fold(0.0, f64::max));
    let cell = cell_for::<V>(widths, spacing).map(|side| side.clamp(CELL_LIMITS.0, CELL_LIMITS.1));
    Some(TierPlan { cell, largest_entry, has_piles })
}

/// The best cell for probes that sweep these widths, among entries this far apart.
fn cell_for<V: Vector>(widths: Sides, spacing: f64) -> Sides {
    // A probe sweeps (1 + width/side)² cells of (side/spacing)² entries each. With a cell as dear
    // as three entries, the optimum is here.
    let narrowest = widths[..V::AXES].iter().copied().fold(f64::INFINITY, f64::min);
    let side = ((3.0 * narrowest).cbrt() * spacing.cbrt().powi(2)).max(spacing * 0.7);
    if V::AXES == 3 {
        return widths.map(|width| side.max(width / 2.0));
    }
    // Long, thin shapes get long, thin cells, of the same area if that can be.
    let [x, y, _] = widths.map(|width| width / 3.0);
    let across = |own: f64, other: f64| own.max(side * (side / other).min(1.0));
    [across(x, y), across(y, x), 1.0]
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
        let grid = Grid::new([middle.exp2(); 3]);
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
