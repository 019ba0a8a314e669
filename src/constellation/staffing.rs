//! Whether the open roles can each have a point of their own: bipartite matching.
//!
//! Without this test, a search among interchangeable points tries every permutation before it
//! notices that there is one point too few.

use super::choices::{Candidate, Domain};
use super::scene::Point;

/// What a search may do with a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Free,
    Required,
    Excluded,
}

/// A state of the search, as a bipartite graph.
#[derive(Clone, Copy)]
pub struct Vacancies<'a> {
    pub domains: &'a [Domain],
    pub candidates: &'a [Candidate],
    pub statuses: &'a [Status],
}

impl Vacancies<'_> {
    #[inline]
    pub fn is_required(&self, point: Point) -> bool {
        self.statuses.get(point as usize) == Some(&Status::Required)
    }
}

/// Entries count only if they carry the current number, which saves clearing them.
#[derive(Clone, Copy, Debug, Default)]
struct Seat {
    taken_in_test: u64,
    by_domain: usize,
    seen_on_path: u64,
}

#[derive(Debug, Default)]
pub struct Staffing {
    seats: Vec<Seat>,
    unfilled: Vec<usize>,
    test: u64,
    path: u64,
}

impl Staffing {
    /// Whether every role can be filled with `required` of the required points among them.
    pub fn is_possible(&mut self, vacancies: Vacancies, required: usize, points: usize) -> bool {
        if self.seats.len() < points {
            self.seats.resize(points, Seat::default());
        }
        self.test += 1;
        let mut unfilled = std::mem::take(&mut self.unfilled);
        unfilled.clear();
        unfilled.extend(0..vacancies.domains.len());
        // A point that has a role keeps one, so the required points are seated first.
        if required > 0 {
            unfilled.retain(|&domain| !self.fill(vacancies, domain, true));
        }
        let possible = vacancies.domains.len() - unfilled.len() == required
            && unfilled.iter().all(|&domain| self.fill(vacancies, domain, false));
        self.unfilled = unfilled;
        possible
    }

    fn fill(&mut self, vacancies: Vacancies, domain: usize, required_only: bool) -> bool {
        self.path += 1;
        self.augment(vacancies, domain, required_only)
    }

    /// Finds the domain a point, moving other domains to other points if need be.
    fn augment(&mut self, vacancies: Vacancies, domain: usize, required_only: bool) -> bool {
        let mut points = vacancies.candidates[vacancies.domains[domain].candidates.clone()]
            .iter()
            .filter(|candidate| !required_only || vacancies.is_required(candidate.point))
            .map(|candidate| candidate.point as usize);
        let vacant = points.clone().find(|&point| self.seats[point].taken_in_test != self.test);
        let Some(point) = vacant.or_else(|| {
            points.find(|&point| {
                std::mem::replace(&mut self.seats[point].seen_on_path, self.path) != self.path
                    && self.augment(vacancies, self.seats[point].by_domain, required_only)
            })
        }) else {
            return false;
        };
        self.seats[point].taken_in_test = self.test;
        self.seats[point].by_domain = domain;
        true
    }
}
