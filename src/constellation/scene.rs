//! The newest record and the held records near enough to share a match with it.

use std::ops::Range;

use super::kinship::{Kinship, Traits};
use super::lens::LensFinder;
use super::query::{Interval, Query};
use crate::record::Time;
use crate::sighting::Key;
use crate::space::{Space, Vector};
use crate::window::Slots;

/// A ring of more records than this is searched through a map, not scanned.
const LONGEST_SCAN: usize = 192;

/// A record's place in the scene: the neighbours from nearest to farthest, then the anchor.
pub type Point = u32;

#[derive(Clone, Copy, Debug)]
struct Member<S: Space> {
    form: S::Form,
    time: Time,
    seq: u64,
}

#[derive(Debug)]
pub struct Scene<S: Space> {
    members: Vec<Member<S>>,
    /// Each neighbour's distance from the anchor, ascending.
    radii: Vec<f64>,
    positions: Vec<S::Vector>,
    /// Each point's key and its place among the `values`, if any record has details.
    details: Vec<(Option<Key>, Range<usize>)>,
    values: Vec<f64>,
    lenses: LensFinder,
    unsorted: Vec<(f64, u64)>,
    keys: Vec<u64>,
    sorted: Vec<(f64, u64)>,
}

impl<S: Space> Default for Scene<S> {
    fn default() -> Self {
        Self {
            members: Vec::new(),
            radii: Vec::new(),
            positions: Vec::new(),
            details: Vec::new(),
            values: Vec::new(),
            lenses: LensFinder::default(),
            unsorted: Vec::new(),
            keys: Vec::new(),
            sorted: Vec::new(),
        }
    }
}

impl<S: Space> Scene<S> {
    /// Sets the scene for an anchor, from the numbers of its neighbours, which may repeat. Returns
    /// false, and leaves the scene unusable, if they are too few for a match.
    #[inline]
    pub fn set(
        &mut self,
        query: &Query<S>,
        slots: &Slots<S>,
        anchor: u64,
        neighbours: impl Iterator<Item = u64>,
    ) -> bool {
        let form = &slots[anchor].form;
        self.unsorted.clear();
        self.unsorted
            .extend(neighbours.map(|seq| (S::point_distance(form, &slots[seq].form), seq)));
        self.sort();

        let member = |seq| Member { form: slots[seq].form, time: slots[seq].time, seq };
        self.members.clear();
        self.members.extend(self.sorted.iter().map(|&(_, seq)| seq).chain([anchor]).map(member));
        self.radii.clear();
        self.radii.extend(self.sorted.iter().map(|&(radius, _)| radius));
        self.positions.clear();
        self.positions.extend(self.members.iter().map(|member| S::position(&member.form)));
        self.details.clear();
        self.values.clear();
        for extra in self.members.iter().map_while(|member| slots.extra(member.seq)) {
            let start = self.values.len();
            self.values.extend_from_slice(&extra.details.values);
            self.details.push((extra.details.key.clone(), start..self.values.len()));
        }
        self.lenses.forget();
        self.members.len() >= query.roles()
    }

    /// Sorts the neighbours by distance, then by arrival. Single words sort much faster than pairs,
    /// so the first pass is on the leading bits of the distance, with a place in the list below.
    #[inline]
    fn sort(&mut self) {
        let places = (self.unsorted.len() as u64).next_power_of_two() - 1;
        self.keys.clear();
        self.keys.extend(
            self.unsorted.iter().zip(0..).map(|((radius, _), at)| radius.to_bits() & !places | at),
        );
        self.keys.sort_unstable();
        self.sorted.clear();
        self.sorted.extend(self.keys.iter().map(|key| self.unsorted[(key & places) as usize]));
        if !self.sorted.is_sorted_by(|a, b| a.0 < b.0) {
            self.sorted.sort_unstable_by_key(|&(radius, seq)| (radius.to_bits(), seq));
            self.sorted.dedup();
        }
    }

    /// How many points there are, the anchor included.
    #[inline]
    pub fn len(&self) -> usize {
        self.members.len()
    }

    #[inline]
    pub fn anchor(&self) -> Point {
        self.radii.len() as Point
    }

    #[inline]
    pub fn seq(&self, point: Point) -> u64 {
        self.members[point as usize].seq
    }

    #[inline]
    pub fn position(&self, point: Point) -> S::Vector {
        self.positions[point as usize]
    }

    /// A neighbour's distance from the anchor.
    #[inline]
    pub fn radius(&self, point: Point) -> f64 {
        self.radii[point as usize]
    }

    #[inline]
    pub fn distance(&self, a: Point, b: Point) -> f64 {
        S::point_distance(&self.members[a as usize].form, &self.members[b as usize].form)
    }

    /// Whether two points may be members of one match, wherever they are.
    #[inline]
    pub fn can_coexist(&self, a: Point, b: Point, kinship: &Kinship) -> bool {
        a != b && kinship.allows(self.traits(a), self.traits(b))
    }

    #[inline]
    pub fn traits(&self, point: Point) -> Traits<'_> {
        let details = self.details.get(point as usize);
        let (key, values) = details
            .map_or((None, &[][..]), |(key, place)| (key.as_ref(), &self.values[place.clone()]));
        Traits { time: self.members[point as usize].time, key, values }
    }

    /// The neighbours at one of these distances from the anchor.
    #[inline]
    pub fn ring(&self, distances: Interval) -> Range<Point> {
        let start = self.radii.partition_point(|&radius| radius < distances.low);
        let end = self.radii.partition_point(|&radius| radius <= distances.high);
        start as Point..end.max(start) as Point
    }

    /// Lists, in order, at least the neighbours that lie where two rings cross: one round the
    /// anchor, and one round `partner`.
    #[inline]
    pub fn crossing(
        &mut self,
        from_anchor: Interval,
        partner: Point,
        from_partner: Interval,
        found: &mut Vec<Point>,
    ) {
        found.clear();
        let ring = self.ring(from_anchor);
        if ring.len() > LONGEST_SCAN && self.probe(from_anchor, partner, from_partner, found) {
            return;
        }
        let (centre, chords) = (self.position(partner), Self::chords_squared(from_partner));
        for (position, point) in
            self.positions[ring.start as usize..ring.end as usize].iter().zip(ring)
        {
            if chords.contains(position.chord_squared(&centre)) {
                found.push(point);
            }
        }
    }

    fn probe(
        &mut self,
        from_anchor: Interval,
        partner: Point,
        from_partner: Interval,
        found: &mut Vec<Point>,
    ) -> bool {
        let anchor = self.anchor() as usize;
        if !self.lenses.is_mapped() {
            let Some(chart) = S::chart(&self.members[anchor].form, self.radii[anchor - 1]) else {
                return false;
            };
            self.lenses.map(&chart, &self.positions[anchor], &self.positions[..anchor]);
        }
        let chords = |distances: Interval| Interval {
            low: (S::least_chord(distances.low.max(0.0)) - S::ROUNDING).max(0.0),
            high: distances.high + S::ROUNDING,
        };
        self.lenses.find(chords(from_anchor), partner, chords(from_partner), found)
    }

    /// Covers the squared chord of any two points that are one of these distances apart.
    #[inline]
    pub fn chords_squared(distances: Interval) -> Interval {
        let least = S::least_chord(if distances.low > 0.0 { distances.low } else { 0.0 });
        Interval { low: least * least, high: distances.high * distances.high }
    }
}
