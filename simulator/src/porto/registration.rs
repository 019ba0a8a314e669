//! Point set registration, which the paper compares itself with: iterative closest point (Besl and
//! McKay 1992) and robust point matching (Gold et al. 1998), both for similarity transforms.
//!
//! Each finds one local optimum. To search a field they must be started again and again.

use std::f64::consts::TAU;

use num_complex::Complex64 as Point;
use rstar::RTree;
use rstar::primitives::GeomWithData;

use super::catalogue::{Catalogue, fingerprint};
use super::query::Query;

/// A restart looks at this many stars round its own.
const SURROUNDINGS: usize = 8;
const ICP_TURNS: usize = 8;
const ICP_ROUNDS: usize = 30;
const RPM_TURNS: usize = 2;
const RPM_COOLINGS: usize = 14;
const SINKHORN_ROUNDS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    Icp,
    Rpm,
}

/// `z → turn·z + shift`
#[derive(Clone, Copy, Debug, PartialEq)]
struct Similarity {
    turn: Point,
    shift: Point,
}

impl Similarity {
    fn apply(self, point: Point) -> Point {
        self.turn * point + self.shift
    }

    /// The least-squares fit to weighted pairs of a pattern point and a star, with its scale kept
    /// in a range: left free, it would shrink the pattern onto one star.
    fn fit(pairs: impl Iterator<Item = (f64, Point, Point)>, scales: (f64, f64)) -> Option<Self> {
        let (mut total, mut spread, [mut from, mut to, mut product]) = (0.0, 0.0, [Point::ZERO; 3]);
        for (weight, source, target) in pairs {
            total += weight;
            spread += weight * source.norm_sqr();
            (from, to) = (from + weight * source, to + weight * target);
            product += weight * source.conj() * target;
        }
        let turn = (product - from.conj() * to / total) / (spread - from.norm_sqr() / total);
        let scale = turn.norm_sqr().sqrt();
        let turn = turn * (scale.clamp(scales.0, scales.1) / scale);
        turn.is_finite().then(|| Self { turn, shift: (to - turn * from) / total })
    }
}

struct Problem<'a> {
    /// Centred on the origin, at size 1.
    pattern: &'a [Point],
    sizes: (f64, f64),
    stars: &'a [Point],
}

impl Problem<'_> {
    fn closest(&self, to: Point) -> usize {
        let distances = self.stars.iter().map(|star| (star - to).norm_sqr()).enumerate();
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(at, _)| at)
    }

    fn assignment(&self, transform: Similarity) -> Vec<usize> {
        self.pattern.iter().map(|&point| self.closest(transform.apply(point))).collect()
    }

    /// Alternates between pairing each point with its closest star and fitting those pairs.
    fn icp(&self, start: Similarity) -> Vec<usize> {
        let mut assignment = self.assignment(start);
        for _ in 0..ICP_ROUNDS {
            let pairs = self
                .pattern
                .iter()
                .zip(&assignment)
                .map(|(&point, &at)| (1.0, point, self.stars[at]));
            match Similarity::fit(pairs, self.sizes).map(|fit| self.assignment(fit)) {
                Some(next) if next != assignment => assignment = next,
                _ => break,
            }
        }
        assignment
    }

    /// Pairs points and stars softly, and hardens the pairing by deterministic annealing.
    fn rpm(&self, mut transform: Similarity) -> Vec<usize> {
        let width = self.stars.len();
        let (mut weights, mut columns) = (vec![0.0; self.pattern.len() * width], vec![0.0; width]);
        let mut temperature = transform.turn.norm_sqr() / 4.0;
        for _ in 0..RPM_COOLINGS {
            for (row, &point) in weights.chunks_mut(width).zip(self.pattern) {
                let moved = transform.apply(point);
                let nearest = (self.stars[self.closest(moved)] - moved).norm_sqr();
                for (weight, star) in row.iter_mut().zip(self.stars) {
                    *weight = ((nearest - (star - moved).norm_sqr()) / temperature).exp();
                }
            }
            // Every point gets one star's worth, and no star gives more than that; the slack
            // is the stars that are not in the pattern.
            for _ in 0..SINKHORN_ROUNDS {
                columns.fill(0.0);
                for row in weights.chunks_mut(width) {
                    let share = row.iter().sum::<f64>().recip();
                    for (weight, column) in row.iter_mut().zip(&mut columns) {
                        *weight *= share;
                        *column += *weight;
                    }
                }
                for row in weights.chunks_mut(width) {
                    row.iter_mut()
                        .zip(&columns)
                        .for_each(|(weight, column)| *weight /= column.max(1.0));
                }
            }
            let rows = weights.chunks(width).zip(self.pattern);
            let pairs = rows.flat_map(|(row, &point)| {
                row.iter().zip(self.stars).map(move |(&w, &star)| (w, point, star))
            });
            transform = Similarity::fit(pairs, self.sizes).unwrap_or(transform);
            temperature *= 0.7;
        }
        self.assignment(transform)
    }

    fn solve(&self, algorithm: Algorithm, start: Similarity) -> Vec<usize> {
        match algorithm {
            Algorithm::Icp => self.icp(start),
            Algorithm::Rpm => self.rpm(start),
        }
    }
}

fn centre(points: &[Point]) -> Point {
    points.iter().sum::<Point>() / points.len() as f64
}

fn diameter(points: &[Point]) -> f64 {
    points
        .iter()
        .flat_map(|a| points.iter().map(move |b| (a - b).norm_sqr()))
        .fold(0.0, f64::max)
        .sqrt()
}

/// The fingerprints of the true matches that an algorithm ends on: after one start in the middle
/// of the field, or with `restarts`, after a few round every star.
pub fn search(
    algorithm: Algorithm,
    restarts: bool,
    query: &Query,
    catalogue: &Catalogue,
) -> Vec<u64> {
    let pattern: Vec<Point> = query.pattern.iter().map(|&[x, y]| Point::new(x, y)).collect();
    let pattern: Vec<Point> =
        pattern.iter().map(|it| (it - centre(&pattern)) / diameter(&pattern)).collect();
    let places: Vec<[f64; 2]> = catalogue.map(0..catalogue.len()).collect();
    let point = |&[x, y]: &[f64; 2]| Point::new(x, y);
    let mut matches = Vec::new();
    let mut accept = |members: Vec<u32>| {
        matches.extend(
            query.fits(&members, &catalogue.shapes).then(|| fingerprint(members.iter().copied())),
        );
    };
    if !restarts {
        let stars: Vec<Point> = places.iter().map(point).collect();
        let start = Similarity { turn: query.sizes.1.into(), shift: centre(&stars) };
        let members = Problem { pattern: &pattern, sizes: query.sizes, stars: &stars }
            .solve(algorithm, start);
        accept(members.into_iter().map(|at| at as u32).collect());
        return matches;
    }

    let tree = RTree::bulk_load(
        places.iter().zip(0u32..).map(|(&at, star)| GeomWithData::new(at, star)).collect(),
    );
    let turns = if algorithm == Algorithm::Icp { ICP_TURNS } else { RPM_TURNS };
    for place in &places {
        let near = tree.nearest_neighbor_iter(*place).take(SURROUNDINGS.max(pattern.len()));
        let (stars, numbers): (Vec<Point>, Vec<u32>) =
            near.map(|it| (point(it.geom()), it.data)).unzip();
        let problem = Problem { pattern: &pattern, sizes: query.sizes, stars: &stars };
        // The first guess is that the nearest stars are the match.
        let guess = &stars[..pattern.len().min(stars.len())];
        let size = diameter(guess).clamp(query.sizes.0, query.sizes.1);
        for step in 0..turns {
            let turn = Point::from_polar(size, TAU * step as f64 / turns as f64);
            let members = problem.solve(algorithm, Similarity { turn, shift: centre(guess) });
            accept(members.into_iter().map(|at| numbers[at]).collect());
        }
    }
    matches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_mend_starts_that_pair_points_wrongly() {
        let pattern =
            [(-0.5, 0.0), (0.5, 0.1), (0.1, 0.4), (-0.1, -0.5)].map(|(x, y)| Point::new(x, y));
        let truth = Similarity { turn: Point::from_polar(5.0, 1.0), shift: Point::new(20.0, -3.0) };
        let mut stars: Vec<Point> = pattern.iter().rev().map(|&point| truth.apply(point)).collect();
        stars.extend([Point::new(40.0, 0.0), Point::new(12.0, 9.0)]);
        let problem = Problem { pattern: &pattern, sizes: (1.0, 15.0), stars: &stars };

        let start = |step: i32| Similarity {
            turn: Point::from_polar(4.0, 0.3 + 0.1 * f64::from(step % 15)),
            shift: Point::new(18.0 + 0.25 * f64::from(step / 15), -3.0),
        };
        let is_right = |assignment: Vec<usize>| assignment == [3, 2, 1, 0];
        let right_already = (0..255).filter(|&it| is_right(problem.assignment(start(it)))).count();
        for algorithm in [Algorithm::Icp, Algorithm::Rpm] {
            assert!(is_right(problem.solve(algorithm, truth)));
            let solved =
                (0..255).filter(|&it| is_right(problem.solve(algorithm, start(it)))).count();
            assert!(solved > right_already, "{solved} against {right_already}");
        }
        let pairs = pattern.iter().map(|&point| (1.0, point, truth.apply(point)));
        assert!((Similarity::fit(pairs, (1.0, 15.0)).unwrap().turn - truth.turn).norm() < 1e-12);
    }
}
