//! The two inputs' clocks, and what each can learn from the other.

use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::record::{Counts, Nanos, Side, Time};

#[derive(Debug, Serialize, Deserialize)]
pub struct Clocks {
    clocks: [Clock; 2],
    /// An idle input's watermark follows the other's.
    idle: [bool; 2],
    ended: [bool; 2],
    /// The inputs arrive merged in time order, so each record speaks for both.
    merged: bool,
}

impl Clocks {
    pub fn new(lateness: [Nanos; 2], merged: bool) -> Self {
        Self { clocks: lateness.map(Clock::new), idle: [false; 2], ended: [false; 2], merged }
    }

    #[inline]
    pub fn watermark(&self, side: Side) -> Time {
        self.clocks[side as usize].watermark()
    }

    /// No record that is on time, from an input that has not ended, will be earlier than this.
    #[inline]
    pub fn least_watermark(&self) -> Time {
        let of = |side| if self.has_ended(side) { Time::MAX } else { self.watermark(side) };
        of(Side::Left).min(of(Side::Right))
    }

    #[inline]
    pub fn has_ended(&self, side: Side) -> bool {
        self.ended[side as usize]
    }

    #[inline]
    pub fn check(&self, side: Side, time: Time, counts: &mut Counts) -> bool {
        self.clocks[side as usize].check(time, counts)
    }

    #[inline]
    pub fn tick(&mut self, side: Side, time: Time) {
        if self.merged {
            self.clocks.iter_mut().for_each(|clock| clock.advance(time));
        } else {
            self.clocks[side as usize].tick(time);
            self.idle[side as usize] = false;
            self.carry_along(side.other());
        }
    }

    pub fn advance(&mut self, side: Side, time: Time) {
        self.clocks[side as usize].advance(time);
        self.carry_along(side.other());
    }

    pub fn hold_back(&mut self, side: Side, ceiling: Time) {
        self.clocks[side as usize].hold_back(ceiling);
        self.carry_along(side.other());
    }

    pub fn idle(&mut self, side: Side) {
        self.idle[side as usize] = true;
        self.carry_along(side);
    }

    pub fn end(&mut self, side: Side) {
        self.ended[side as usize] = true;
    }

    #[inline]
    fn carry_along(&mut self, side: Side) {
        if self.idle[side as usize] && !self.has_ended(side.other()) {
            let lead = self.watermark(side.other());
            self.clocks[side as usize].advance(lead);
        }
    }
}
