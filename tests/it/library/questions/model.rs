//! The rules of every question, carried out by brute force.

use std::collections::BTreeMap;

use conjunct::{How, Measure, Predicate, Question, Shape, Side, Space};

use crate::oracle::Limits;
use crate::scatter::{Corners, shape};

#[derive(Clone, Debug)]
pub struct Report {
    pub side: Side,
    pub corners: Corners,
    pub time: i64,
    pub key: Option<u8>,
    pub radius: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub question: Question,
    pub within: f64,
    pub limits: Limits,
    pub is_self: bool,
    pub table: Option<Side>,
    pub is_latest: bool,
    pub is_choosy: bool,
    pub predicate: Predicate,
}

/// An answer, in terms of places among the reports.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    Records([Option<usize>; 2], bool),
    /// Whether it is the end, its pair, its first and last time, and its number of pairs.
    Event(bool, [usize; 2], [i64; 2], u64),
}

/// The test that a choosy sink puts to pairs.
pub fn is_chosen(left: usize, right: usize) -> bool {
    !(left + 2 * right).is_multiple_of(3)
}

struct Model<'a, S: Space> {
    setup: Setup,
    reports: &'a [Report],
    shapes: Vec<Shape<S>>,
    held: Vec<usize>,
    is_final: Vec<bool>,
    times: [Vec<i64>; 2],
    ended: [bool; 2],
    pairs: Vec<[usize; 2]>,
    /// Each with the number of reports that had come when it was final.
    lines: Vec<(usize, Line)>,
    turn: usize,
}

impl<S: Space> Model<'_, S> {
    fn partner_side(&self, record: usize) -> usize {
        (if self.setup.is_self { Side::Left } else { self.reports[record].side.other() }) as usize
    }

    fn distance(&self, [a, b]: [usize; 2]) -> f64 {
        self.shapes[a].distance(&self.shapes[b]).value()
    }

    fn are_a_pair(&self, [a, b]: [usize; 2]) -> bool {
        let (left, right, setup) = (&self.reports[a], &self.reports[b], &self.setup);
        let holds = |[outer, inner]: [Corners; 2]| {
            (0..3).all(|at| outer[0][at] <= inner[0][at] && inner[1][at] <= outer[1][at])
        };
        (if setup.is_self {
            left.key.is_none() || left.key != right.key
        } else {
            left.side != right.side
        }) && (setup.table.is_some() || setup.limits.spans(left.time, right.time))
            && (!setup.is_choosy || is_chosen(a, b))
            && match setup.predicate {
                Predicate::Meets => {
                    self.distance([a, b]) <= setup.within + (left.radius + right.radius)
                }
                Predicate::Contains => holds([left.corners, right.corners]),
                Predicate::Contained => holds([right.corners, left.corners]),
            }
    }

    fn settle(&mut self, record: usize, is_partial: bool) {
        if std::mem::replace(&mut self.is_final[record], true) {
            return;
        }
        let mine = self.pairs.iter().filter(|pair| pair.contains(&record));
        let nearest = mine.min_by(|a, b| self.distance(**a).total_cmp(&self.distance(**b)));
        let partner = nearest.map(|pair| pair[0] + pair[1] - record);
        let own = self.reports[record].side;
        let side = match self.setup.question {
            Question::All(How::Full) if partner.is_none() => own,
            Question::All(How::Outer(side) | How::Anti(side)) if partner.is_none() => side,
            Question::Nearest { side, keeps_unmatched } if keeps_unmatched || partner.is_some() => {
                side
            }
            _ => return,
        };
        let records =
            if side == Side::Left { [Some(record), partner] } else { [partner, Some(record)] };
        self.lines.extend(
            (self.setup.is_self || side == own)
                .then_some((self.turn, Line::Records(records, is_partial))),
        );
    }

    fn expire(&mut self) {
        for record in self.held.clone() {
            let (partner, limits) = (self.partner_side(record), self.setup.limits);
            let has_expired = self.setup.table.is_none()
                && limits.has_expired(&self.times[partner])(self.reports[record].time);
            if has_expired || self.ended[partner] {
                self.settle(record, false);
                self.held.retain(|&it| it != record || !has_expired && limits.window.is_some());
            }
        }
    }

    fn push(&mut self, newest: usize) {
        let (report, limits) = (&self.reports[newest], self.setup.limits);
        self.turn = newest + 1;
        self.times[report.side as usize].push(report.time);
        self.expire();
        let is_rival = |&old: &usize| {
            (self.reports[old].side, self.reports[old].key) == (report.side, report.key)
        };
        let rival = self
            .held
            .iter()
            .copied()
            .find(is_rival)
            .filter(|_| self.setup.is_latest && report.key.is_some());
        let is_outdated = rival.is_some_and(|old| self.reports[old].time > report.time);
        if let Some(old) = rival.filter(|_| !is_outdated) {
            self.settle(old, false);
            self.held.retain(|&it| it != old);
        }
        if !is_outdated && let Some(victim) = limits.make_room(&mut self.held) {
            self.settle(victim, true);
        }
        let pair = |old: usize| {
            if report.side == Side::Left && !self.setup.is_self {
                [newest, old]
            } else {
                [old, newest]
            }
        };
        let mut partners: Vec<_> =
            self.held.iter().copied().filter(|&old| self.are_a_pair(pair(old))).collect();
        partners.sort_unstable();
        let pairs: Vec<_> = partners.iter().map(|&old| pair(old)).collect();
        if matches!(self.setup.question, Question::All(How::Inner | How::Outer(_) | How::Full)) {
            self.lines
                .extend(pairs.iter().map(|pair| (self.turn, Line::Records(pair.map(Some), false))));
        }
        self.pairs.extend(pairs);
        limits.store(&mut self.held, &partners, newest);
        if is_outdated {
            self.settle(newest, false);
            self.held.pop();
        }
        self.expire();
    }

    fn encounters(&self, gap: i64, dwell: i64) -> Vec<Line> {
        let time = |pair: &[usize; 2]| {
            pair.iter()
                .map(|&it| &self.reports[it])
                .filter(|it| Some(it.side) != self.setup.table)
                .map(|it| it.time)
                .max()
                .unwrap()
        };
        let mut by_keys = BTreeMap::<_, Vec<_>>::new();
        for pair in &self.pairs {
            if let [Some(a), Some(b)] = pair.map(|it| self.reports[it].key) {
                by_keys
                    .entry(if self.setup.is_self { [a.min(b), a.max(b)] } else { [a, b] })
                    .or_default()
                    .push(*pair);
            }
        }
        let mut lines = Vec::new();
        for pairs in by_keys.values_mut() {
            pairs.sort_by_key(time);
            for run in pairs.chunk_by(|a, b| time(b) - time(a) <= gap) {
                let Some(start) = run.iter().position(|pair| time(pair) - time(&run[0]) >= dwell)
                else {
                    continue;
                };
                let closest = run
                    .iter()
                    .min_by(|a, b| self.distance(**a).total_cmp(&self.distance(**b)))
                    .unwrap();
                for (is_end, pair, last) in
                    [(false, run[start], start), (true, *closest, run.len() - 1)]
                {
                    lines.push(Line::Event(
                        is_end,
                        pair,
                        [time(&run[0]), time(&run[last])],
                        last as u64 + 1,
                    ));
                }
            }
        }
        lines
    }
}

/// The side that ends after this report, if one does before the other.
pub fn ending(reports: &[Report], at: usize, setup: &Setup) -> Option<Side> {
    Some(reports[at].side)
        .filter(|&side| !setup.is_self && reports[at + 1..].iter().all(|it| it.side != side))
}

pub fn expected<S: Space>(setup: Setup, reports: &[Report]) -> Vec<(usize, Line)> {
    let (shapes, is_final) =
        (reports.iter().map(|it| shape::<S>(it.corners)).collect(), vec![false; reports.len()]);
    let (held, times, ended, pairs, lines) = Default::default();
    let mut model =
        Model { setup, reports, shapes, held, is_final, times, ended, pairs, lines, turn: 0 };
    for newest in 0..reports.len() {
        model.push(newest);
        if let Some(side) = ending(reports, newest, &setup) {
            model.ended[side as usize] = true;
            model.expire();
        }
    }
    (0..reports.len()).for_each(|record| model.settle(record, false));
    if let Question::Encounters { gap, dwell } = setup.question {
        model.lines = model
            .encounters(gap.as_secs() as i64, dwell.as_secs() as i64)
            .into_iter()
            .map(|it| (0, it))
            .collect();
    }
    model.lines.sort();
    model.lines
}
