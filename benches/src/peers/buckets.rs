//! Porto et al.'s isotropic query for four points, on a bulk-loaded rstar tree, using every core.

use std::ops::ControlFlow;

use rayon::prelude::*;
use rstar::primitives::GeomWithData;
use rstar::{AABB, RTree};

type Point = GeomWithData<[f64; 2], usize>;

fn squared(a: &[f64; 2], b: &[f64; 2]) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)
}

/// Every matching set, sorted. The pattern's first two points are the ends of its longest side.
pub fn search(
    points: &[[f64; 2]],
    pattern: [[f64; 2]; 4],
    sizes: [f64; 2],
    tolerance: f64,
) -> Vec<[usize; 4]> {
    let longest = squared(&pattern[0], &pattern[1]).sqrt();
    let share = pattern.map(|a| pattern.map(|b| squared(&a, &b).sqrt() / longest));
    let fits = |members: [&Point; 4]| {
        let [mut low, mut high] = sizes;
        for (a, b) in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)] {
            let distance = squared(members[a].geom(), members[b].geom()).sqrt();
            low = low.max((distance - tolerance) / (share[a][b] + 1e-9));
            high = high.min((distance + tolerance) / (share[a][b] - 1e-9));
        }
        low <= high && members[2].data != members[3].data
    };

    let tree = RTree::bulk_load(
        points.iter().zip(0..).map(|(&at, number)| Point::new(at, number)).collect(),
    );
    // In the tree's own order, one anchor's neighbours are still in cache for the next.
    let anchors: Vec<&Point> = tree.iter().collect();
    let reach = sizes[1] + tolerance + 1e-6;
    let search = |anchors: &[&Point]| {
        let (mut near, mut buckets, mut found) = (Vec::new(), [Vec::new(), Vec::new()], Vec::new());
        for anchor in anchors {
            near.clear();
            let area = AABB::from_corners(
                anchor.geom().map(|it| it - reach),
                anchor.geom().map(|it| it + reach),
            );
            _ = tree.locate_in_envelope_int(area, |other| {
                let apart = squared(anchor.geom(), other.geom());
                near.extend(
                    (apart <= reach * reach && other.data != anchor.data)
                        .then_some((*other, apart)),
                );
                ControlFlow::<()>::Continue(())
            });
            for (second, apart) in near.iter().filter(|_| near.len() >= 3) {
                let [low, high] = [
                    (apart.sqrt() - tolerance).max(sizes[0]),
                    (apart.sqrt() + tolerance).min(sizes[1]),
                ];
                let mut fill = |role: usize| {
                    let ring = |end: usize| {
                        let least = (low * share[end][role] - tolerance - 1e-6).max(0.0);
                        least.powi(2)..=(high * share[end][role] + tolerance + 1e-6).powi(2)
                    };
                    let (from_anchor, from_second, bucket) =
                        (ring(0), ring(1), &mut buckets[role - 2]);
                    let is_in = |ring: &std::ops::RangeInclusive<f64>, value| {
                        (*ring.start() <= value) & (value <= *ring.end())
                    };
                    let belongs = |(other, apart): &&(Point, f64)| {
                        is_in(&from_anchor, *apart)
                            & is_in(&from_second, squared(other.geom(), second.geom()))
                    };
                    bucket.clear();
                    bucket.extend(near.iter().filter(belongs).map(|(other, _)| *other));
                    !bucket.is_empty()
                };
                if low <= high + 1e-6 && fill(2) && fill(3) {
                    let candidates = buckets[0]
                        .iter()
                        .flat_map(|c| buckets[1].iter().map(move |d| [*anchor, second, c, d]));
                    found.extend(
                        candidates.filter(|it| fits(*it)).map(|it| it.map(|member| member.data)),
                    );
                }
            }
        }
        found
    };
    let mut sets: Vec<[usize; 4]> = anchors.par_chunks(256).flat_map_iter(search).collect();
    sets.iter_mut().for_each(|set| set.sort_unstable());
    sets.par_sort_unstable();
    sets.dedup();
    sets
}
