//! The paper's own method: a quadtree, an anchor, buckets, a bucket join and a final check.

use std::ops::Range;

use cpu_time::ThreadTime;

use super::catalogue::{Catalogue, Strip, fingerprint};
use super::quadtree::Quadtree;
use super::query::{Interval, Kind, Query};

/// Filled buckets are joined when they hold this many stars, which bounds the memory.
const JOIN_AT: usize = 1 << 16;
/// Buckets go by chords, which differ from arcs by far less than this many arcseconds.
const MARGIN: f64 = 1e-5;

/// CPU seconds for building the tree, filling the buckets, and joining them with the final check.
pub type Phases = [f64; 3];

#[inline]
fn chord_squared(a: &[f64; 3], b: &[f64; 3]) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)
}

#[inline]
fn squared((least, most): Interval) -> Interval {
    ((least - MARGIN).max(0.0).powi(2), (most + MARGIN).powi(2))
}

#[inline]
fn is_in(value: f64, (least, most): Interval) -> bool {
    (least <= value) & (value <= most)
}

#[derive(Clone, Copy)]
struct Neighbour {
    star: u32,
    position: [f64; 3],
    to_anchor_squared: f64,
}

/// The fingerprint of each match whose anchor is in the strip, once for each way that it fits.
pub fn search(query: &Query, catalogue: &Catalogue, strip: &Strip) -> (Vec<u64>, Phases) {
    let start = ThreadTime::now();
    let stars = strip.with_neighbours.clone();
    let tree = Quadtree::new(catalogue.map(stars.clone()).zip(stars.start as u32..).collect());
    let positions: Vec<_> =
        tree.entries.iter().map(|(_, star)| catalogue.positions[*star as usize]).collect();
    let tree_seconds = start.elapsed().as_secs_f64();

    let mut buckets = Buckets::new(query, catalogue);
    let reach = query.reach_from(buckets.roles[0]) + MARGIN;
    let (mut near, mut neighbours) = (Vec::new(), Vec::new());
    for leaf in tree.leaves() {
        tree.near(leaf, reach, &mut near);
        for at in leaf
            .entries
            .clone()
            .filter(|&at| strip.primary.contains(&(tree.entries[at].1 as usize)))
        {
            neighbours.clear();
            for &other in &near {
                let to_anchor_squared = chord_squared(&positions[at], &positions[other]);
                if to_anchor_squared <= reach * reach && other != at {
                    neighbours.push(Neighbour {
                        star: tree.entries[other].1,
                        position: positions[other],
                        to_anchor_squared,
                    });
                }
            }
            if neighbours.len() + 1 >= query.len() {
                buckets.fill(tree.entries[at].1, &neighbours);
            }
        }
        if buckets.stars.len() >= JOIN_AT {
            buckets.join();
        }
    }
    buckets.join();
    let filling = start.elapsed().as_secs_f64() - tree_seconds - buckets.join_seconds;
    (buckets.matches, [tree_seconds, filling, buckets.join_seconds])
}

/// Sets of buckets that await their join: one bucket for each role.
struct Buckets<'a> {
    query: &'a Query,
    catalogue: &'a Catalogue,
    /// The anchor first, and for a query that scales, the other end of the longest side second.
    roles: Vec<usize>,
    stars: Vec<u32>,
    ranges: Vec<Range<usize>>,
    sizes: Vec<Interval>,
    matches: Vec<u64>,
    join_seconds: f64,
}

impl<'a> Buckets<'a> {
    fn new(query: &'a Query, catalogue: &'a Catalogue) -> Self {
        let mut roles: Vec<usize> = (0..query.len()).collect();
        let farthest =
            |from: usize| (0..query.len()).map(|to| query.proportion(from, to)).fold(0.0, f64::max);
        // A pure query anchors at the most central point, and the others at an end of the longest side.
        roles.sort_by(|&a, &b| farthest(a).total_cmp(&farthest(b)));
        if query.kind != Kind::Pure {
            roles.reverse();
            let anchor = roles[0];
            roles[1..].sort_by(|&a, &b| {
                query.proportion(anchor, b).total_cmp(&query.proportion(anchor, a))
            });
        }
        let (stars, ranges, sizes, matches) = Default::default();
        Self { query, catalogue, roles, stars, ranges, sizes, matches, join_seconds: 0.0 }
    }

    fn fill(&mut self, anchor: u32, neighbours: &[Neighbour]) {
        if self.query.kind == Kind::Pure {
            return self.fill_for(anchor, None, self.query.sizes, neighbours);
        }
        for second in neighbours {
            let distance = second.to_anchor_squared.sqrt();
            if let Some(sizes) =
                self.query.narrow(loose(self.query.sizes), self.roles[0], self.roles[1], distance)
            {
                self.fill_for(anchor, Some(second), loose(sizes), neighbours);
            }
        }
    }

    /// Fills one set of buckets, and keeps it unless one is empty.
    #[inline]
    fn fill_for(
        &mut self,
        anchor: u32,
        second: Option<&Neighbour>,
        sizes: Interval,
        neighbours: &[Neighbour],
    ) {
        let (stars_before, ranges_before) = (self.stars.len(), self.ranges.len());
        for star in [anchor].into_iter().chain(second.map(|it| it.star)) {
            self.ranges.push(self.stars.len()..self.stars.len() + 1);
            self.stars.push(star);
        }
        for &role in &self.roles[self.ranges.len() - ranges_before..] {
            let [from_anchor, from_second] =
                [0, 1].map(|at| squared(self.query.lengths(self.roles[at], role, sizes)));
            let belongs = |it: &&Neighbour| {
                is_in(it.to_anchor_squared, from_anchor)
                    && second.is_none_or(|second| {
                        is_in(chord_squared(&it.position, &second.position), from_second)
                            && it.star != second.star
                    })
            };
            let start = self.stars.len();
            self.stars.extend(neighbours.iter().filter(belongs).map(|it| it.star));
            if self.stars.len() == start {
                self.stars.truncate(stars_before);
                return self.ranges.truncate(ranges_before);
            }
            self.ranges.push(start..self.stars.len());
        }
        self.sizes.push(sizes);
    }

    fn join(&mut self) {
        let start = ThreadTime::now();
        let (mut matches, mut members) =
            (std::mem::take(&mut self.matches), vec![0; self.roles.len()]);
        for (buckets, &sizes) in self.ranges.chunks(self.roles.len()).zip(&self.sizes) {
            self.extend(buckets, sizes, 0, &mut members, &mut matches);
        }
        self.matches = matches;
        self.stars.clear();
        self.ranges.clear();
        self.sizes.clear();
        self.join_seconds += start.elapsed().as_secs_f64();
    }

    /// Nested loops over the buckets, which check each star against those chosen before it.
    fn extend(
        &self,
        buckets: &[Range<usize>],
        sizes: Interval,
        depth: usize,
        members: &mut [u32],
        matches: &mut Vec<u64>,
    ) {
        let Some(&role) = self.roles.get(depth) else {
            if self.query.fits(members, &self.catalogue.shapes) {
                matches.push(fingerprint(members.iter().copied()));
            }
            return;
        };
        let position = |star: u32| &self.catalogue.positions[star as usize];
        for &star in &self.stars[buckets[depth].clone()] {
            let suits = |&earlier: &usize| {
                let lengths = squared(self.query.lengths(earlier, role, sizes));
                members[earlier] != star
                    && is_in(chord_squared(position(members[earlier]), position(star)), lengths)
            };
            if self.roles[..depth].iter().all(suits) {
                members[role] = star;
                self.extend(buckets, sizes, depth + 1, members, matches);
            }
        }
    }
}

fn loose((least, most): Interval) -> Interval {
    (least - MARGIN, most + MARGIN)
}
