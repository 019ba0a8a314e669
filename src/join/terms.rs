//! When two records pair.

use crate::index::Verdict;
use crate::record::{Nanos, Side};
use crate::space::{Bounds, Reach, Space};
use crate::window::Slots;

/// How two shapes must lie to pair. Edges count as part of a shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Predicate {
    /// They are within the join's distance, plus their radii.
    #[default]
    Meets,
    /// The left holds the right.
    Contains,
    /// The right holds the left.
    Contained,
}

/// A record, by its log and its number there.
type Filed<'a, S> = (&'a Slots<S>, u64);

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub reach: Reach,
    pub span: Nanos,
    pub predicate: Predicate,
    pub is_self: bool,
}

impl Terms {
    /// The side whose records a side's are paired with.
    #[inline]
    pub fn partner_of(&self, side: Side) -> Side {
        if self.is_self { side } else { side.other() }
    }

    /// The farthest apart that records with these radii may be.
    #[inline]
    pub fn limit(&self, radii: [f64; 2]) -> f64 {
        self.reach.distance + (radii[0] + radii[1])
    }

    /// The box in which a record's partners are sought.
    #[inline]
    pub fn probe<S: Space>(&self, form: &S::Form, radius: f64) -> Bounds<S::Vector> {
        let reach = if radius > 0.0 { S::reach(self.limit([radius, 0.0])) } else { self.reach };
        S::bounds(form).grown(reach.margin)
    }

    /// Judges the shapes and the keys of any two records. The seeker is on `side`.
    #[inline(never)]
    pub fn judge<S: Space>(
        &self,
        side: Side,
        probe: &Bounds<S::Vector>,
        seeker: Filed<S>,
        other @ (others, seq): Filed<S>,
    ) -> Verdict {
        match self.screen(probe, seeker, other) {
            Verdict::Hit if self.shapes_pair(side, seeker, other) => Verdict::Hit,
            Verdict::Hit if others.extra(seq).is_some_and(|it| it.is_staying) => Verdict::Miss,
            Verdict::Hit => Verdict::WrongPlace,
            refusal => refusal,
        }
    }

    /// The quick part of that: a hit is a record of another key that the probe touches.
    #[inline]
    pub fn screen<S: Space>(
        &self,
        probe: &Bounds<S::Vector>,
        (own, seeker): Filed<S>,
        (others, other): Filed<S>,
    ) -> Verdict {
        let Some(extra) = others.extra(other) else { return Verdict::Hit };
        let has_our_key =
            || own.key(seeker).is_some_and(|key| Some(key) == extra.details.key.as_ref());
        if !extra.cover.touches(probe) {
            Verdict::WrongPlace
        } else if !self.is_self || !has_our_key() {
            Verdict::Hit
        } else if others.parts_keys() {
            Verdict::WrongPlace
        } else {
            Verdict::Miss
        }
    }

    /// The exact part.
    #[inline]
    pub fn shapes_pair<S: Space>(
        &self,
        side: Side,
        (own, seeker): Filed<S>,
        (others, other): Filed<S>,
    ) -> bool {
        let (ours, theirs) = (own.figure(seeker), others.figure(other));
        match (self.predicate, side) {
            (Predicate::Meets, _) => match [own.radius(seeker), others.radius(other)] {
                [0.0, 0.0] => ours.meets(theirs, &self.reach),
                radii => ours.meets(theirs, &S::reach(self.limit(radii))),
            },
            _ if !S::overlaps(ours.form, theirs.form) => false,
            (Predicate::Contains, Side::Left) | (Predicate::Contained, Side::Right) => {
                ours.holds(theirs)
            }
            _ => theirs.holds(ours),
        }
    }
}
