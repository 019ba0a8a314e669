//! Records and pairs on their way to the matcher.

use std::ops::Range;

use super::engine::{Arrival, LARGE_BATCH};
use crate::constellation::{Finder, MatchSink};
use crate::io::fields::value::Value;
use crate::io::kept::{Keep, KeptPair};
use crate::io::spaces::Named;
use crate::job::{Formula, Job, noted_key};
use crate::join::Pair;
use crate::record::{Flow, Record, Time};
use crate::sighting::{Detailed, Sighting};
use crate::space::Measure;
use crate::window::Arena;

/// A record, with the values that the matcher compares.
impl<'a, S: Named> Sighting<S> for (Arrival<'a>, &[Formula]) {
    type Payload = &'a [u8];

    #[inline]
    fn into_record(self) -> Detailed<S, &'a [u8]> {
        let (sighted, formulas): (Detailed<S, _>, _) = (self.0.into_record(), self.1);
        let values: Box<[f64]> =
            formulas.iter().map(|it| it.of_record(sighted.record.payload)).collect();
        if values.is_empty() { sighted } else { sighted.values(values) }
    }
}

/// Pairs, as points.
#[derive(Default)]
pub struct Relay<S: Named> {
    points: Vec<Point<S, Range<usize>>>,
    payloads: Vec<u8>,
}

struct Point<S: Named, T> {
    sighted: Detailed<S, T>,
    watermark: Time,
}

impl<S: Named, T> Sighting<S> for Point<S, T> {
    type Payload = T;

    fn into_record(self) -> Detailed<S, T> {
        self.sighted
    }

    fn watermark(&self) -> Time {
        self.watermark
    }
}

impl<S: Named> Relay<S> {
    /// Pauses when it is time to hand over.
    pub fn add(&mut self, pair: Pair<S, &[u8]>, job: &Job) -> Flow {
        let Some(pair) = (if let Some(side) = job.at() { pair.at(side) } else { Some(pair) })
        else {
            return Flow::Continue;
        };
        let (start, records) = (self.payloads.len(), [pair.left.payload, pair.right.payload]);
        if job.output.keep != Keep::Nothing {
            KeptPair { distance: pair.distance().value(), records }.write(&mut self.payloads);
        }
        let mut sighted =
            Detailed::from(Record::new(pair.point(), start..self.payloads.len()).at(pair.time()));
        if !job.likenesses().is_empty() {
            sighted = sighted
                .values(job.likenesses().iter().map(|it| it.of_pair(&pair)).collect::<Box<_>>());
        }
        if let Some(key) =
            job.at().map(|side| noted_key(records[side as usize])).filter(|it| *it != Value::Null)
        {
            sighted = sighted.key(String::from_utf8_lossy(&key.text()));
        }
        self.points.push(Point { sighted, watermark: pair.watermark() });
        let is_full = self.points.len() >= LARGE_BATCH || self.payloads.len() >= LARGE_BATCH << 10;
        if is_full { Flow::Pause } else { Flow::Continue }
    }

    pub fn hand_over(
        &mut self,
        finder: &mut Finder<S, Arena>,
        sink: &mut impl MatchSink<S, [u8]>,
    ) -> Flow {
        let lend = |Point { sighted, watermark }: Point<S, _>| Point {
            sighted: sighted.map(|at| &self.payloads[at]),
            watermark,
        };
        let flow = finder.push(&mut self.points.drain(..).map(lend).collect(), sink);
        self.payloads.clear();
        flow
    }
}
