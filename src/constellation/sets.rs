//! Each distinct set of points that fills the open roles, once.
//!
//! Where points can swap roles, a set has many assignments: too many to list. So after finding a
//! set {a, b, c}, the rest are split into those without a, those with a but not b, and those with
//! a and b but not c, and each part is searched for just one assignment (Lawler's method).

use super::choices::Choices;
use super::query::Query;
use super::scene::{Point, Scene};
use super::solver::{Solver, Terms};
use super::staffing::Status;
use crate::space::Space;

/// A set that has been found, and how many of its parts have been searched.
#[derive(Debug)]
struct Split {
    /// Where its members, apart from those already required, start in `Sets::members`.
    start: usize,
    searched: usize,
}

#[derive(Debug, Default)]
pub struct Sets {
    pub choices: Choices,
    solver: Solver,
    /// Empty unless some point has a choice of roles.
    statuses: Vec<Status>,
    required: usize,
    splits: Vec<Split>,
    members: Vec<Point>,
}

impl Sets {
    /// The point in each role, for the set just found.
    pub fn assignment(&self) -> &[Point] {
        &self.solver.assignment
    }

    /// Finds the first set, once `choices` has been opened.
    pub fn first<S: Space>(&mut self, query: &Query<S>, scene: &Scene<S>) -> bool {
        self.statuses.clear();
        if !self.solver.first(Terms { query, scene, statuses: &[], hand: None }, &self.choices, 0) {
            return false;
        }
        if self.choices.has_rivals() {
            self.statuses.resize(scene.len(), Status::Free);
            self.split();
        }
        true
    }

    /// Finds the next set.
    pub fn next<S: Space>(&mut self, query: &Query<S>, scene: &Scene<S>) -> bool {
        if self.statuses.is_empty() {
            return self.solver.next(Terms { query, scene, statuses: &[], hand: None });
        }
        while let Some(split) = self.splits.last_mut() {
            let members = &self.members[split.start..];
            if let Some(&previous) = members[..split.searched].last() {
                self.statuses[previous as usize] = Status::Required;
                self.required += 1;
            }
            let Some(&left_out) = members.get(split.searched) else {
                members.iter().for_each(|&point| self.statuses[point as usize] = Status::Free);
                self.required -= members.len();
                self.members.truncate(split.start);
                self.splits.pop();
                continue;
            };
            self.statuses[left_out as usize] = Status::Excluded;
            split.searched += 1;
            let terms = Terms { query, scene, statuses: &self.statuses, hand: None };
            if self.solver.first(terms, &self.choices, self.required) {
                self.split();
                return true;
            }
        }
        false
    }

    fn split(&mut self) {
        self.splits.push(Split { start: self.members.len(), searched: 0 });
        let points = self.choices.domains.iter().map(|domain| self.solver.assignment[domain.role]);
        self.members.extend(points.filter(|&point| self.statuses[point as usize] == Status::Free));
    }
}
