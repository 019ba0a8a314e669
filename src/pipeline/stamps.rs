//! Times of arrival, which let the wall clock speak for a silent input.

use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::writer::lock;
use crate::record::Time;

/// An input's thread stamps its chunks, and the driver takes them.
#[derive(Clone, Default)]
pub struct Stamps(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    latest: Time,
    under_way: usize,
}

impl State {
    /// It never goes back, though the system's clock may.
    fn now(&mut self) -> Time {
        self.latest = self.latest.max(SystemTime::now().into());
        self.latest
    }
}

impl Stamps {
    pub fn stamp(&self) -> Time {
        let mut state = lock(&self.0);
        state.under_way += 1;
        state.now()
    }

    pub fn note_taken(&self) {
        lock(&self.0).under_way -= 1;
    }

    /// No chunk that is yet to be taken is earlier than this. It is unknown while one is under way.
    pub fn horizon(&self) -> Option<Time> {
        let mut state = lock(&self.0);
        (state.under_way == 0).then(|| state.now())
    }
}
