//! A constellation query, and the paper's final check of a candidate.

use anyhow::Result;
use conjunct::{Matcher, Pattern, Plane, Shape, Sky, arcsec};
use serde::Serialize;

/// The share of the size that conjunct forgives as rounding; the paper's method must do the same.
const FORGIVEN: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Pure,
    Isotropic,
    NonIsotropic,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Pure, Self::Isotropic, Self::NonIsotropic];
}

/// An interval of sizes or distances, in arcseconds.
pub type Interval = (f64, f64);

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub kind: Kind,
    pub pattern: Vec<[f64; 2]>,
    pub sizes: Interval,
    pub absolute: f64,
    pub relative: f64,
    /// By ordered pair of pattern points, row by row.
    stretches: Vec<f64>,
    proportions: Vec<f64>,
}

impl Query {
    /// A pure query ignores `sizes`, and only a non-isotropic one uses `stretch`.
    pub fn new(
        kind: Kind,
        pattern: &[[f64; 2]],
        sizes: Interval,
        tolerance: f64,
        stretch: f64,
    ) -> Self {
        let row = |a: [f64; 2]| pattern.iter().map(move |b| (a[0] - b[0]).hypot(a[1] - b[1]));
        let distances: Vec<f64> = pattern.iter().copied().flat_map(row).collect();
        let own = distances.iter().copied().fold(0.0, f64::max);
        Self {
            kind,
            pattern: pattern.into(),
            sizes: if kind == Kind::Pure { (own, own) } else { sizes },
            absolute: tolerance,
            relative: 0.0,
            stretches: vec![
                if kind == Kind::NonIsotropic { stretch } else { 1.0 };
                distances.len()
            ],
            proportions: distances.iter().map(|distance| distance / own).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.pattern.len()
    }

    pub fn set_stretch(&mut self, a: usize, b: usize, factor: f64) {
        let len = self.len();
        (self.stretches[a * len + b], self.stretches[b * len + a]) = (factor, factor);
    }

    pub fn proportion(&self, a: usize, b: usize) -> f64 {
        self.proportions[a * self.len() + b]
    }

    /// The least and the greatest distance between two members at size 1, before `absolute`.
    #[inline]
    fn per_size(&self, a: usize, b: usize) -> Interval {
        let (at, error) = (a * self.len() + b, self.relative + FORGIVEN);
        ((self.proportions[at] - error).max(0.0), self.proportions[at] * self.stretches[at] + error)
    }

    /// The paper's "acceptable lengths" between two members, at any of these sizes.
    #[inline]
    pub fn lengths(&self, a: usize, b: usize, sizes: Interval) -> Interval {
        let (least, most) = self.per_size(a, b);
        (sizes.0 * least - self.absolute, sizes.1 * most + self.absolute)
    }

    /// Those of `sizes` at which two members may be this far apart, if any.
    #[inline]
    pub fn narrow(&self, sizes: Interval, a: usize, b: usize, distance: f64) -> Option<Interval> {
        let (least, most) = self.per_size(a, b);
        let low = sizes.0.max((distance - self.absolute) / most);
        let high = sizes.1.min((distance + self.absolute) / least);
        (low <= high).then_some((low, high))
    }

    /// The furthest that any member can be from the one in this role.
    pub fn reach_from(&self, role: usize) -> f64 {
        (0..self.len()).map(|other| self.lengths(role, other, self.sizes).1).fold(0.0, f64::max)
    }

    pub fn reach(&self) -> f64 {
        (0..self.len()).map(|role| self.reach_from(role)).fold(0.0, f64::max)
    }

    /// Whether one size fits every distance between these members, who fill the first roles.
    pub fn fits(&self, members: &[u32], shapes: &[Shape<Sky>]) -> bool {
        let mut pairs = (0..members.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let narrow = |sizes, (a, b): (usize, usize)| {
            let [from, to] = [a, b].map(|role| &shapes[members[role] as usize]);
            self.narrow(sizes, a, b, from.distance(to).arcsec).filter(|_| members[a] != members[b])
        };
        pairs.try_fold(self.sizes, narrow).is_some()
    }

    /// The same query for the product.
    pub fn matcher(&self) -> Result<Matcher<Sky>> {
        let points: Result<Vec<_>, _> =
            self.pattern.iter().map(|&[x, y]| Plane.point(x, y)).collect();
        let matcher = Matcher::new(Pattern::new(&points?)?.in_units(arcsec(1.0))?);
        let mut matcher = matcher.size(arcsec(self.sizes.0)..=arcsec(self.sizes.1));
        for (a, b) in (0..self.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            matcher = matcher.stretch_between(a, b, self.stretches[a * self.len() + b]);
        }
        Ok(if self.relative > 0.0 {
            matcher.relative_tolerance(self.relative)
        } else {
            matcher.tolerance(arcsec(self.absolute))
        })
    }
}
