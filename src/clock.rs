//! How far an input has got in time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::record::{Counts, Nanos, Time};

/// The latest two of three times. Both pairs are in order.
#[inline]
pub fn two_latest([second, first]: [Time; 2], time: Time) -> [Time; 2] {
    [second.max(time.min(first)), first.max(time)]
}

/// Follows one input's times, and says how early a record can still be without being late.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Clock {
    largest: Time,
    second_largest: Time,
    ceiling: Time,
    lateness: Nanos,
    watermark: Time,
}

impl Clock {
    pub fn new(lateness: Nanos) -> Self {
        Self {
            largest: Time::MIN,
            second_largest: Time::MIN,
            ceiling: Time::MAX,
            lateness,
            watermark: Time::MIN,
        }
    }

    /// No record that is on time will be earlier than this.
    #[inline]
    pub fn watermark(&self) -> Time {
        self.watermark
    }

    /// Takes the caller's word that nothing earlier than `time` is to come.
    #[inline]
    pub fn advance(&mut self, time: Time) {
        self.watermark = self.watermark.max(time);
    }

    /// Notes a time that the input sent. The clock shows the second largest, so that one stray
    /// date cannot move it.
    #[inline]
    pub fn tick(&mut self, time: Time) {
        [self.second_largest, self.largest] = two_latest([self.second_largest, self.largest], time);
        self.hold_back(self.ceiling);
    }

    /// Keeps the clock from passing `ceiling`, until this is called again.
    #[inline]
    pub fn hold_back(&mut self, ceiling: Time) {
        self.ceiling = ceiling;
        self.advance(self.second_largest.min(ceiling).minus(self.lateness));
    }

    /// Counts a record at `time` if it is late, and returns whether it is.
    #[inline]
    pub fn check(&self, time: Time, counts: &mut Counts) -> bool {
        if time < self.watermark {
            let needed = self.lateness.0.saturating_add(self.watermark.apart_from(time).0);
            counts.late += 1;
            counts.lateness_needed = counts.lateness_needed.max(Duration::from_nanos(needed));
        }
        time < self.watermark
    }
}
