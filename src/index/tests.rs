//! The index must miss nothing, and must waste little however the data lies. Waste is counted in
//! entries offered, never in time.

use fearless_simd::Level;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

type Rect = Bounds<[f64; 2]>;

#[derive(Default)]
struct Log {
    rects: Vec<Rect>,
    tail: usize,
}

impl Entries<[f64; 2]> for Log {
    fn range(&self) -> Range<u64> {
        self.tail as u64..self.rects.len() as u64
    }

    fn bounds(&self, seq: u64) -> Option<Rect> {
        Some(self.rects[seq as usize])
    }

    fn are_twins(&self, a: u64, b: u64) -> bool {
        self.rects[a as usize] == self.rects[b as usize]
    }
}

fn touch(a: &Rect, b: &Rect) -> bool {
    (0..2).all(|axis| a.min[axis] <= b.max[axis] && b.min[axis] <= a.max[axis])
}

fn square(x: f64, y: f64, side: f64) -> Rect {
    Bounds { min: [x, y], max: [x + side, y + side] }
}

/// The levels of vector instructions that this machine has.
fn levels() -> Vec<Level> {
    let best = Level::new();
    let between = cfg_select! {
        target_arch = "x86_64" => [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)],
        _ => [None],
    };
    [Level::baseline(), best].into_iter().chain(between.into_iter().flatten()).collect()
}

/// Alternately adds an entry and probes, at each of the levels in turn. Returns the entries offered
/// in vain, per probe.
fn waste(
    window: usize,
    mut entry: impl FnMut(&mut Pcg64, f64) -> Rect,
    mut probe: impl FnMut(&mut Pcg64, f64) -> Rect,
) -> f64 {
    const ROUNDS: usize = 60_000;
    let rng = &mut Pcg64::seed_from_u64(7);
    let (mut index, mut log, mut misses) = (Index::default(), Log::default(), 0);
    let (searcher, levels) = (&mut Searcher::default(), levels());
    for round in 0..ROUNDS {
        searcher.simd = levels[round % levels.len()];
        log.rects.push(entry(rng, round as f64));
        log.tail = log.rects.len().saturating_sub(window);
        let probe = probe(rng, round as f64);
        let mut found = Vec::new();
        index.search(searcher, &log, &[probe], |_, seq| {
            if touch(&log.rects[seq as usize], &probe) {
                found.push(seq);
                Verdict::Hit
            } else {
                misses += 1;
                Verdict::WrongPlace
            }
        });
        if round % 97 == 0 {
            found.sort_unstable();
            found.dedup();
            let all = log.range().filter(|&seq| touch(&log.rects[seq as usize], &probe));
            assert_eq!(found, all.collect::<Vec<_>>(), "round {round}");
        }
    }
    assert!(index.bytes() < 400 * window.min(ROUNDS), "{} bytes", index.bytes());
    f64::from(misses) / ROUNDS as f64
}

fn scattered(rng: &mut Pcg64, origin: f64, width: f64, side: f64) -> Rect {
    let mut coordinate = || origin + width * rng.random::<f64>();
    square(coordinate(), coordinate(), side)
}

#[test]
fn any_scale_and_offset_is_indexed() {
    for (origin, width) in [(0.0, 1e-90), (0.0, 1.0), (1e12, 1e3), (-1e99, 1e99)] {
        let rect = |rng: &mut Pcg64, _| scattered(rng, origin, width, width / 500.0);
        let waste = waste(20_000, rect, rect);
        assert!(waste < 4.0, "{waste} misses a probe at {origin} + {width}");
    }
}

#[test]
fn hot_spots_and_far_outliers_cost_little() {
    let rect = |rng: &mut Pcg64, _| match rng.random_range(0..100) {
        0 => scattered(rng, -1e60, 1e60, 0.01),
        1..20 => scattered(rng, 0.0, 1e6, 0.01),
        spot => scattered(rng, f64::from(spot % 3) * 1e5, 2.0, 0.01),
    };
    assert!(waste(30_000, rect, rect) < 8.0);
}

#[test]
fn sizes_over_five_decades_cost_little() {
    let rect = |rng: &mut Pcg64, _| {
        let side = 10f64.powf(rng.random_range(-1.0..4.0));
        scattered(rng, 0.0, 3e5, side)
    };
    assert!(waste(30_000, rect, rect) < 30.0);
}

#[test]
fn wide_probes_pass_by_crowded_points() {
    let point = |rng: &mut Pcg64, _| scattered(rng, 0.0, 1.0, 0.0);
    let probe = |rng: &mut Pcg64, _| match rng.random_range(0..3) {
        0 => scattered(rng, 0.0, 1.0, 1e-3),
        1 => scattered(rng, 10.0, 1e4, 5.0),
        _ => scattered(rng, 1e5, 1e6, 3e3),
    };
    assert!(waste(30_000, point, probe) < 40.0);
}

#[test]
fn long_thin_strips_cost_little_as_entries_or_as_probes() {
    let point = |rng: &mut Pcg64, _| scattered(rng, 0.0, 1e6, 0.0);
    for length in [[1e6, 0.1], [0.1, 2e5]] {
        let strip = |rng: &mut Pcg64, _| {
            let min = point(rng, 0.0).min;
            Bounds { min, max: [min[0] + length[0], min[1] + length[1]] }
        };
        assert!(waste(30_000, strip, point) < 8.0 && waste(30_000, point, strip) < 8.0);
    }
}

#[test]
fn it_follows_a_change_of_scale() {
    let rect = |rng: &mut Pcg64, round: f64| {
        let width = if round % 30_000.0 < 15_000.0 { 1e6 } else { 1e-3 };
        scattered(rng, -2.0, width, width / 1000.0)
    };
    assert!(waste(3_000, rect, rect) < 20.0);
}

#[test]
fn piles_just_out_of_reach_are_dismissed_whole() {
    let entry = |rng: &mut Pcg64, _| square(f64::from(rng.random_range(0..3)) * 1e-6, 0.0, 0.0);
    assert!(waste(usize::MAX, entry, |_, _| square(1e-5, -0.5, 1.0)) < 8.0);
}
