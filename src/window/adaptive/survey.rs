//! A sample of the latest arrivals, and when to draw a new map from it.

use std::io::{self, Read};

use super::density::{Arrival, Density, UNKNOWN};
use crate::snapshot::{Loader, Saver, ensure};
use crate::space::Vector;

const SMALLEST_SAMPLE: usize = 2048;
const LARGEST_SAMPLE: usize = 8192;
/// The sample reaches back over about this part of a large window.
const SAMPLES_PER_WINDOW: usize = 8;
/// A map lasts for at least so many arrivals, unless the records have just moved.
const MAP_LIFE: u64 = 1024;
/// The records have moved if most of about this many arrivals are off the map.
const LATELY: usize = 16;
const MOST: f64 = 0.85;

/// Whether a number is among one in so many, which do not fall in step with inputs that take turns.
#[inline]
pub fn is_one_in(many: u64, number: u64) -> bool {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15).checked_mul(many).is_some()
}

#[derive(Debug)]
pub struct Survey<V> {
    /// One in `stride` arrivals, oldest first.
    sample: Vec<Arrival<V>>,
    sample_size: usize,
    stride: u64,
    map: Density<V>,
    next_map: u64,
    /// The share of the latest arrivals that were off the map, and when that was last most of them.
    surprise: f64,
    last_move: u64,
}

impl<V: Vector> Survey<V> {
    pub fn new(capacity: usize) -> Self {
        let horizon = capacity / SAMPLES_PER_WINDOW;
        let sample_size = (horizon / 4).clamp(SMALLEST_SAMPLE, LARGEST_SAMPLE);
        Self {
            sample: Vec::new(),
            sample_size,
            stride: (horizon / sample_size).max(1) as u64,
            map: Density::new(&mut []),
            next_map: 0,
            surprise: 0.0,
            last_move: 0,
        }
    }

    /// Takes note of an arrival, and returns its level on the map.
    #[inline]
    pub fn note(&mut self, number: u64, arrival: Arrival<V>) -> usize {
        let level = self.map.level(arrival.input, &arrival.place);
        self.surprise += (f64::from(level.is_none()) - self.surprise) / LATELY as f64;
        // The sample is cut only for the first sign of a move, until there is a map of the new place.
        if self.surprise > MOST && self.next_map > 0 {
            self.sample.drain(..self.sample.len().saturating_sub(LATELY));
            (self.last_move, self.next_map) = (number, 0);
        }
        // Another number than that which spares newcomers.
        if is_one_in(self.stride, !number) {
            self.sample.push(arrival);
        }
        level.unwrap_or(UNKNOWN)
    }

    pub fn redraw_if_due(&mut self, arrivals: u64) -> Option<&Density<V>> {
        (arrivals >= self.next_map).then(|| {
            self.sample.drain(..self.sample.len().saturating_sub(self.sample_size));
            (self.map, self.surprise) = (Density::new(&mut self.sample.clone()), 0.0);
            self.next_map = arrivals + MAP_LIFE.min((arrivals - self.last_move) / 2);
            &self.map
        })
    }

    pub fn save(&self, out: &mut Saver) -> io::Result<()> {
        out.put(&(&self.sample, &self.map, self.next_map, self.surprise, self.last_move))
    }

    pub fn restore(&mut self, arrivals: u64, from: &mut Loader<impl Read>) -> io::Result<()> {
        (self.sample, self.map, self.next_map, self.surprise, self.last_move) = from.take()?;
        ensure(self.sample.iter().all(|arrival| arrival.input < 2))?;
        ensure(self.map.is_sound() && self.last_move <= arrivals)
    }

    pub fn bytes(&self) -> usize {
        self.sample.capacity() * size_of::<Arrival<V>>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrival_from_a_third_input_is_refused() {
        let is_restored = |input| {
            let (mut survey, mut saved) = (Survey::new(8), Vec::new());
            survey.sample.push(Arrival { input, place: [0.0; 2], size: 0.0 });
            Saver::write(&mut saved, |out| survey.save(out)).unwrap();
            survey.restore(1, &mut Loader::open(&saved[..]).unwrap()).is_ok()
        };
        assert_eq!([1, 2].map(is_restored), [true, false]);
    }
}
