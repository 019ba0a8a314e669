//! How often records of each kind have been meeting something.
//!
//! A kind's rate is taken to be a product of three factors, for its age, its density and its
//! partners so far. They start as guesses, and are fitted to what happens.

use std::io::{self, Read};

use super::density::{LEVELS, UNKNOWN, USUAL};
use crate::snapshot::{Loader, Saver, damaged};

const GRADES: usize = 8;
pub const KINDS: usize = LEVELS * GRADES * GRADES;
const AGE: usize = 0;
const PARTNERS: usize = 1;
const DENSITY: usize = 2;
/// A guess counts for as much as this many meetings.
const CONVICTION: f64 = 6.0;
/// Older evidence fades so that this many meetings are remembered.
const MEMORY: f64 = 4000.0;

/// A grade of age, a grade of partners and a level of density, in ten bits.
#[derive(Clone, Copy, Debug)]
pub struct Kind(pub usize);

impl Kind {
    /// `age` is in reviews.
    #[inline]
    pub fn new(age: u64, partners: u8, level: usize) -> Self {
        let grade = |count: u64| (count.bit_width() as usize).min(GRADES - 1);
        Self((level * GRADES + grade(partners.into())) * GRADES + grade(age))
    }

    #[inline]
    pub fn level(self) -> usize {
        self.traits()[DENSITY]
    }

    #[inline]
    fn traits(self) -> [usize; 3] {
        [self.0 % GRADES, self.0 / GRADES % GRADES, self.0 / GRADES / GRADES]
    }
}

#[derive(Debug)]
pub struct Odds {
    pub meetings: [f64; KINDS],
    /// The arrivals that records of each kind have been held for.
    pub waits: [f64; KINDS],
    factors: [[f64; LEVELS]; 3],
    ranks: [u32; KINDS],
}

impl Odds {
    pub fn new() -> Self {
        let mut odds = Self {
            meetings: [0.0; KINDS],
            waits: [0.0; KINDS],
            factors: [[1.0; LEVELS]; 3],
            ranks: [0; KINDS],
        };
        odds.fit();
        odds
    }

    /// A number of twenty bits that rises with the kind's rate.
    #[inline]
    pub fn rank(&self, kind: Kind) -> u32 {
        self.ranks[kind.0]
    }

    fn rate(&self, kind: Kind) -> f64 {
        self.factors.iter().zip(kind.traits()).map(|(factors, value)| factors[value]).product()
    }

    fn rank_all(&mut self) {
        self.ranks = std::array::from_fn(|kind| (self.rate(Kind(kind)) as f32).to_bits() >> 11);
    }

    pub fn save(&self, out: &mut Saver) -> io::Result<()> {
        out.put(&(&self.meetings[..], &self.waits[..], self.factors))
    }

    pub fn restore(&mut self, from: &mut Loader<impl Read>) -> io::Result<()> {
        let (meetings, waits, factors): (Vec<f64>, Vec<f64>, _) = from.take()?;
        let both = meetings.try_into().ok().zip(waits.try_into().ok()).ok_or_else(damaged)?;
        ((self.meetings, self.waits), self.factors) = (both, factors);
        self.rank_all();
        Ok(())
    }

    /// Scales each factor in turn, so that it accounts for the meetings of its kinds.
    pub fn fit(&mut self) {
        let seen: Vec<Kind> =
            (0..KINDS).map(Kind).filter(|kind| self.waits[kind.0] > 0.0).collect();
        let all: f64 = seen.iter().map(|kind| self.meetings[kind.0]).sum();
        for which in [DENSITY, PARTNERS, AGE].repeat(2) {
            let (mut met, mut expected) = ([0.0; LEVELS], [0.0; LEVELS]);
            for &kind in &seen {
                met[kind.traits()[which]] += self.meetings[kind.0];
                expected[kind.traits()[which]] += self.waits[kind.0] * self.rate(kind);
            }
            let scale = all / expected.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            let factors = &mut self.factors[which];
            for value in 0..LEVELS {
                let guess = match (which, value) {
                    (DENSITY, UNKNOWN) => 0.5,
                    (DENSITY, _) => 2f64.powi(value as i32 - USUAL as i32).max(1.0 / 16.0),
                    (_, 0) => 1.0,
                    (AGE, _) => factors[value - 1] * 0.9,
                    _ => factors[value - 1] * 1.1,
                };
                let fitted = (met[value] + CONVICTION)
                    / (scale * expected[value] / factors[value] + CONVICTION / guess);
                factors[value] = fitted.clamp(1e-9, 1e9);
            }
        }
        self.rank_all();
        // Even where nothing meets, evidence fades.
        let kept = (MEMORY / all).min(0.995);
        for kind in seen {
            self.meetings[kind.0] *= kept;
            self.waits[kind.0] *= kept;
            if self.waits[kind.0] < 1e-3 {
                (self.meetings[kind.0], self.waits[kind.0]) = (0.0, 0.0);
            }
        }
    }
}
