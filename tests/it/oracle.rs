//! The rules of the join and the matcher, carried out by brute force.

use std::collections::BTreeMap;

use conjunct::{Evict, Measure, Shape, Side, Space};

use crate::scatter::{Corners, Field, shape};

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub window: Option<usize>,
    pub evict: Evict,
    pub span: Option<i64>,
    pub lateness: Option<i64>,
}

impl Limits {
    /// The earliest time that is on time, after an input has sent `times`.
    pub fn watermark(&self, times: &[i64]) -> Option<i64> {
        let lateness = self.lateness.or(self.span)?;
        let top_two =
            |[second, first]: [i64; 2], &time: &i64| [second.max(time.min(first)), first.max(time)];
        (times.len() >= 2).then(|| times.iter().fold([i64::MIN; 2], top_two)[0] - lateness)
    }

    pub fn has_expired(&self, others: &[i64]) -> impl Fn(i64) -> bool + use<> {
        let cutoff = self.watermark(others).zip(self.span).map(|(mark, span)| mark - span);
        move |time| cutoff.is_some_and(|cutoff| time < cutoff)
    }

    pub fn spans(&self, a: i64, b: i64) -> bool {
        self.span.is_none_or(|span| (a - b).abs() <= span)
    }

    /// `held` runs from the next victim to the last.
    pub fn make_room(&self, held: &mut Vec<usize>) -> Option<usize> {
        (self.window == Some(held.len())).then(|| held.remove(0))
    }

    pub fn store(&self, held: &mut Vec<usize>, used: &[usize], newest: usize) {
        if self.evict == Evict::Lru {
            held.retain(|record| !used.contains(record));
            held.extend(used);
        }
        held.push(newest);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub side: Side,
    pub corners: Corners,
    pub time: i64,
}

#[derive(Clone, Copy, Debug)]
pub enum Strategy {
    None,
    Spatial2([Corners; 2]),
    SlidingWindow,
    Incremental,
}

#[derive(Debug, Default, PartialEq)]
pub struct Joined {
    /// Positions among the arrivals, left then right, in order of output.
    pub pairs: Vec<[usize; 2]>,
    pub late: [u64; 2],
    pub pruned: [u64; 2],
    pub evicted: [u64; 2],
}

fn enclose(rects: impl Iterator<Item = Corners>) -> Corners {
    let both = |[min, max]: Corners, [low, high]: Corners| {
        [[0, 1, 2].map(|at| min[at].min(low[at])), [0, 1, 2].map(|at| max[at].max(high[at]))]
    };
    rects.reduce(both).unwrap()
}

fn grow<S: Field>([min, max]: Corners, distance: f64) -> Corners {
    let margins = S::RADIUS.map_or([distance; 3], |radius| {
        let (angle, poleward) = (distance / radius, min[1].abs().max(max[1].abs()).to_radians());
        [(angle.sin() / poleward.cos()).asin().to_degrees(), angle.to_degrees(), 0.0]
    });
    [[0, 1, 2].map(|at| min[at] - margins[at]), [0, 1, 2].map(|at| max[at] + margins[at])]
}

fn share_a_point(rects: [Corners; 3]) -> bool {
    (0..3).all(|axis| rects.iter().all(|a| rects.iter().all(|b| a[0][axis] <= b[1][axis])))
}

/// The two extents whose intersection is the region, if one is in force after `admitted`.
fn extents(strategy: Strategy, limits: &Limits, admitted: &[Arrival]) -> Option<[Corners; 2]> {
    let of = |side| admitted.iter().filter(move |it| it.side == side).map(|it| it.corners);
    let both_sent = |count| Side::BOTH.iter().all(|&side| of(side).count() >= count);
    match strategy {
        Strategy::None => None,
        Strategy::Spatial2(extents) => Some(extents),
        Strategy::SlidingWindow => {
            let half = limits.window.unwrap() / 2;
            both_sent(half).then(|| Side::BOTH.map(|side| enclose(of(side).take(half))))
        }
        Strategy::Incremental => {
            both_sent(1).then(|| [enclose(admitted.iter().map(|it| it.corners)); 2])
        }
    }
}

pub fn join<S: Field>(
    arrivals: &[Arrival],
    within: f64,
    limits: &Limits,
    strategy: Strategy,
) -> Joined {
    let shapes: Vec<Shape<S>> = arrivals.iter().map(|it| shape(it.corners)).collect();
    let mut joined = Joined::default();
    let (mut held, mut admitted) = (Vec::<usize>::new(), Vec::new());
    let mut times = [Vec::new(), Vec::new()];
    for (newest, arrival) in arrivals.iter().enumerate() {
        let own = arrival.side as usize;
        times[own].push(arrival.time);
        let is_late = limits.watermark(&times[own]).is_some_and(|mark| arrival.time < mark);
        joined.late[own] += u64::from(is_late);
        let expired = [1, 0].map(|other| limits.has_expired(&times[other]));
        held.retain(|&old| !expired[arrivals[old].side as usize](arrivals[old].time));

        if let Some([left, right]) = extents(strategy, limits, &admitted)
            && !share_a_point([grow::<S>(left, within), grow::<S>(right, within), arrival.corners])
        {
            joined.pruned[own] += 1;
            continue;
        }
        admitted.push(*arrival);
        if let Some(victim) = limits.make_room(&mut held) {
            joined.evicted[arrivals[victim].side as usize] += 1;
        }
        let mut partners = held.clone();
        partners.sort_unstable();
        partners.retain(|&old| {
            arrivals[old].side != arrival.side
                && limits.spans(arrivals[old].time, arrival.time)
                && shapes[old].distance(&shapes[newest]).value() <= within
        });
        let pair = |&old| if own == 0 { [newest, old] } else { [old, newest] };
        joined.pairs.extend(partners.iter().map(pair));
        limits.store(&mut held, &partners, newest);
    }
    joined
}

/// A pattern query, with every distance spelled out.
#[derive(Clone, Debug)]
pub struct Query<S: Space> {
    pub pattern: Vec<Shape<S>>,
    pub sizes: (f64, f64),
    pub absolute: f64,
    pub relative: f64,
    /// NaN for a free distance.
    pub stretch: Vec<Vec<f64>>,
    pub mirror: bool,
    pub kinship: Option<Kinship>,
}

/// A record's key and value follow from its place among the records.
#[derive(Clone, Debug)]
pub struct Kinship {
    pub similar: f64,
    pub like: (Vec<f64>, f64),
}

impl Kinship {
    pub fn key(record: usize) -> Option<String> {
        (!record.is_multiple_of(3)).then(|| (record % 7).to_string())
    }

    pub fn value(record: usize) -> f64 {
        if record % 23 == 22 { f64::NAN } else { (record * 7 % 11) as f64 }
    }

    /// Whether the last of some members can join the rest.
    fn allows(&self, last: usize, rest: &[usize]) -> bool {
        let is_kin = |&other: &usize| {
            (Self::key(last).is_none() || Self::key(last) != Self::key(other))
                && (Self::value(last) - Self::value(other)).abs() <= self.similar
        };
        rest.iter().all(is_kin)
            && (Self::value(last) - self.like.0[rest.len()]).abs() <= self.like.1
    }
}

fn distances<S: Space>(points: &[Shape<S>]) -> Vec<Vec<f64>> {
    let row = |from: &Shape<S>| points.iter().map(|to| from.distance(to).value()).collect();
    points.iter().map(row).collect()
}

/// The signed area of a triangle, or volume of a tetrahedron, as seen from outside a globe.
fn turn<S: Field>(corners: &[Shape<S>]) -> f64 {
    let position = |at: usize| match (S::RADIUS, corners[at].min()) {
        (None, position) => position,
        (Some(_), [lon, lat, _]) => {
            let (lon, lat) = (lon.to_radians(), lat.to_radians());
            // The earth is a little flattened, which matters to a nearly straight line.
            let squashed = if S::STRIDE > 1000.0 { 1.0 - 0.006_694_379_990_14 } else { 1.0 };
            let radius = (1.0 - (1.0 - squashed) * lat.sin().powi(2)).sqrt().recip();
            [lat.cos() * lon.cos(), lat.cos() * lon.sin(), squashed * lat.sin()].map(|x| x * radius)
        }
    };
    let edge = |to| [0, 1, 2].map(|axis| position(to)[axis] - position(0)[axis]);
    let (a, b) = (edge(1), edge(2));
    let c = match (S::RADIUS, S::AXES) {
        (Some(_), _) => position(0),
        (None, 2) => [0.0, 0.0, 1.0],
        _ => edge(3),
    };
    (0..3).map(|i| c[i] * (a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])).sum()
}

impl<S: Field> Query<S> {
    /// The roles in the pattern's largest triangle or tetrahedron, unless it is flat.
    fn hand(&self) -> Option<Vec<usize>> {
        let roles = self.pattern.len();
        let mut simplices = vec![Vec::new()];
        for _ in 0..=S::AXES {
            let longer = |start: &Vec<usize>| {
                let next = start.last().map_or(0, |last| last + 1)..roles;
                next.map(|role| [&start[..], &[role]].concat()).collect::<Vec<_>>()
            };
            simplices = simplices.iter().flat_map(longer).collect();
        }
        let size = |simplex: &[usize]| self.turn_of(&self.pattern, simplex).abs();
        let largest = |best: Vec<usize>, next: Vec<usize>| {
            if size(&next) > size(&best) * (1.0 + 1e-9) { next } else { best }
        };
        simplices.into_iter().reduce(largest).filter(|simplex| size(simplex) > 1e-14)
    }

    fn turn_of(&self, members: &[Shape<S>], hand: &[usize]) -> f64 {
        turn(&hand.iter().map(|&role| members[role]).collect::<Vec<_>>())
    }

    pub fn is_mirrored(&self, members: &[Shape<S>]) -> bool {
        self.hand().is_some_and(|hand| {
            self.turn_of(members, &hand) * self.turn_of(&self.pattern, &hand).signum() < -1e-14
        })
    }

    /// The sizes at which the first few roles fit, given the distances between their members.
    fn sizes(
        &self,
        own: &[Vec<f64>],
        roles: usize,
        apart: impl Fn(usize, usize) -> f64,
    ) -> (f64, f64) {
        let longest = own.iter().flatten().copied().fold(0.0, f64::max);
        let (mut low, mut high) = self.sizes;
        for (i, j) in (0..roles).flat_map(|i| (0..i).map(move |j| (i, j))) {
            if self.stretch[i][j].is_nan() {
                continue;
            }
            let p = own[i][j] / longest;
            low = low.max((apart(i, j) - self.absolute) / (self.stretch[i][j] * p + self.relative));
            if p > self.relative {
                high = high.min((apart(i, j) + self.absolute) / (p - self.relative));
            }
        }
        (low, high)
    }

    pub fn sizes_of(&self, members: &[Shape<S>]) -> (f64, f64) {
        let apart = distances(members);
        self.sizes(&distances(&self.pattern), members.len(), |i, j| apart[i][j])
    }

    /// Every matching set, as sorted positions among the records, and whether it is mirrored.
    pub fn matches(
        &self,
        records: &[(Shape<S>, i64)],
        limits: &Limits,
    ) -> BTreeMap<Vec<usize>, bool> {
        let points: Vec<_> = records.iter().map(|(shape, _)| shape.centre()).collect();
        let (own, apart) = (distances(&self.pattern), distances(&points));
        let fits = |members: &Vec<usize>| {
            let (last, rest) = members.split_last().unwrap();
            let coexist =
                |other: &usize| other != last && limits.spans(records[*other].1, records[*last].1);
            rest.iter().all(coexist) && self.kinship.iter().all(|it| it.allows(*last, rest)) && {
                let (low, high) =
                    self.sizes(&own, members.len(), |i, j| apart[members[i]][members[j]]);
                low <= high
            }
        };

        let mut all = BTreeMap::new();
        let (mut held, mut times) = (Vec::<usize>::new(), Vec::new());
        for (newest, &(_, time)) in records.iter().enumerate() {
            times.push(time);
            let expired = limits.has_expired(&times);
            held.retain(|&old| !expired(records[old].1));
            limits.make_room(&mut held);

            let mut found = BTreeMap::new();
            for its_role in 0..own.len() {
                let mut assignments = vec![Vec::new()];
                for role in 0..own.len() {
                    let choices = if role == its_role { &[newest] } else { &held[..] };
                    let longer = |start: &Vec<usize>| {
                        let all = choices.iter().map(|&next| [&start[..], &[next]].concat());
                        all.filter(fits).collect::<Vec<_>>()
                    };
                    assignments = assignments.iter().flat_map(longer).collect();
                }
                for mut members in assignments {
                    let shapes: Vec<_> = members.iter().map(|&member| points[member]).collect();
                    members.sort_unstable();
                    *found.entry(members).or_insert(true) &= self.is_mirrored(&shapes);
                }
            }
            found.retain(|_, mirrored| self.mirror || !*mirrored);
            let used: Vec<_> =
                (0..newest).filter(|old| found.keys().any(|set| set.contains(old))).collect();
            limits.store(&mut held, &used, newest);
            all.append(&mut found);
        }
        all
    }
}
