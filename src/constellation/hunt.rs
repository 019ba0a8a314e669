//! One thread's search through its share of a block of records.

use std::ops::Range;

use super::kinship::Traits;
use super::query::{Fit, Query};
use super::scene::Scene;
use super::search::{Search, Step};
use crate::index::{Index, Searcher, Verdict};
use crate::space::{Bounds, Space, Vector};
use crate::window::{Cutoff, Slots};

/// A hunt waits once its unreported matches have this many members, so memory stays bounded.
const MOST_MEMBERS: usize = 1 << 16;
/// How many records' neighbours are gathered in one go.
const GATHERING: usize = 128;

/// A record to search from, and what was held when it arrived.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub seq: u64,
    pub cutoff: Cutoff,
}

/// What every hunt reads.
pub struct Ground<'a, S: Space> {
    pub query: &'a Query<S>,
    pub index: &'a Index,
    pub slots: &'a Slots<S>,
    pub anchors: &'a [Anchor],
}

/// A box round everything that could share a match with a point.
#[inline]
pub fn probe<S: Space>(query: &Query<S>, point: &S::Form) -> Bounds<S::Vector> {
    Bounds::at(S::position(point)).grown(query.distances.high)
}

#[inline]
fn traits<S: Space>(slots: &Slots<S>, seq: u64) -> Traits<'_> {
    let values = slots.extra(seq).map_or(&[][..], |extra| &extra.details.values);
    Traits { time: slots[seq].time, key: slots.key(seq), values }
}

#[derive(Debug)]
pub struct Hunt<S: Space> {
    pub searcher: Searcher,
    /// The anchors whose neighbours are yet to be gathered.
    ungathered: Range<usize>,
    probes: Vec<Bounds<S::Vector>>,
    /// Anchors and their neighbours, in order, and how many of those have been searched.
    neighbours: Vec<(u64, u64)>,
    neighbours_done: usize,
    search: Search<S>,
    is_searching: bool,
    /// Matches, their members one after another, and how many have been reported.
    catch: Vec<(Fit, bool)>,
    members: Vec<u64>,
    reported: usize,
}

impl<S: Space> Default for Hunt<S> {
    fn default() -> Self {
        Self {
            searcher: Searcher::default(),
            ungathered: 0..0,
            probes: Vec::new(),
            neighbours: Vec::new(),
            neighbours_done: 0,
            search: Search::default(),
            is_searching: false,
            catch: Vec::new(),
            members: Vec::new(),
            reported: 0,
        }
    }
}

impl<S: Space> Hunt<S> {
    pub fn begin(&mut self, anchors: Range<usize>) {
        self.ungathered = anchors;
    }

    fn has_work(&self) -> bool {
        self.is_searching
            || self.neighbours_done < self.neighbours.len()
            || !self.ungathered.is_empty()
    }

    pub fn has_catch(&self) -> bool {
        self.reported < self.catch.len()
    }

    pub fn is_over(&self) -> bool {
        !self.has_work() && !self.has_catch()
    }

    pub fn can_go_on(&self) -> bool {
        self.has_work() && (self.members.len() < MOST_MEMBERS || !self.has_catch())
    }

    /// Whether it stopped with work left and nothing to show.
    pub fn is_out_of_breath(&self) -> bool {
        self.has_work() && !self.has_catch()
    }

    /// The next match's members in the pattern's order, its fit, and whether it is mirrored.
    pub fn take(&mut self, roles: usize) -> Option<(&[u64], Fit, bool)> {
        let &(fit, mirrored) = self.catch.get(self.reported)?;
        self.reported += 1;
        Some((&self.members[(self.reported - 1) * roles..][..roles], fit, mirrored))
    }

    /// Searches until it is done, has enough in hand, has run for a while, or the index needs
    /// retuning.
    pub fn run(&mut self, ground: &Ground<S>) {
        let query = ground.query;
        if !self.has_catch() {
            self.catch.clear();
            self.members.clear();
            self.reported = 0;
        }
        while self.members.len() < MOST_MEMBERS {
            if self.is_searching {
                match self.search.step(query) {
                    Step::Found { mirrored } => self.keep(query, mirrored),
                    Step::Breather => return,
                    Step::Done => self.is_searching = false,
                }
            } else if let Some(run) =
                self.neighbours[self.neighbours_done..].chunk_by(|a, b| a.0 == b.0).next()
            {
                self.neighbours_done += run.len();
                let forms = run.iter().map(|it| &ground.slots[it.1].form);
                self.is_searching = run.len() + 1 >= query.roles()
                    && self.search.sieve.glance(query, &ground.slots[run[0].0].form, forms)
                    && self.search.scene.set(
                        query,
                        ground.slots,
                        run[0].0,
                        run.iter().map(|it| it.1),
                    );
                if self.is_searching {
                    self.search.begin(query);
                }
            } else if self.ungathered.is_empty() || self.searcher.wants_to_settle() {
                return;
            } else {
                self.gather(ground);
            }
        }
    }

    fn gather(&mut self, &Ground { query, index, slots, anchors }: &Ground<S>) {
        let anchors = &anchors[self.ungathered.clone()];
        self.probes.clear();
        self.probes
            .extend(anchors.iter().take(GATHERING).map(|it| probe(query, &slots[it.seq].form)));
        self.neighbours.clear();
        self.neighbours_done = 0;
        let chords = Scene::<S>::chords_squared(query.distances);
        self.ungathered.start += self.searcher.search(index, slots, &self.probes, |number, seq| {
            let Anchor { seq: own, cutoff } = anchors[number];
            let (anchor, other) = (&slots[own], &slots[seq]);
            if !chords.contains(S::position(&other.form).chord_squared(&S::position(&anchor.form)))
            {
                Verdict::WrongPlace
            } else if seq < own
                && other.is_live()
                && cutoff.spares(other)
                && query.kinship.allows(traits(slots, own), traits(slots, seq))
            {
                self.neighbours.push((own, seq));
                Verdict::Hit
            } else {
                Verdict::Miss
            }
        });
    }

    fn keep(&mut self, query: &Query<S>, mirrored: bool) {
        let Search { scene, assignment, .. } = &self.search;
        self.catch.push((
            query.fit(|from, to| scene.distance(assignment[from], assignment[to])),
            mirrored,
        ));
        self.members.extend(assignment.iter().map(|&point| scene.seq(point)));
    }
}
