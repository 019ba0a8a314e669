//! The operators of a job, behind one interface for every space.

use std::collections::VecDeque;

use super::Context;
use super::outlet::{Outlet, Results};
use crate::constellation::{Finder, Match, MatchSink};
use crate::failure::{Notice, Outcome};
use crate::io::chunk::{Chunk, Fate, Row};
use crate::io::kept::{Keep, KeptPair};
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::join::{Joiner, Pair, PairSink};
use crate::record::{Counts, Flow, Record, Side, Time};
use crate::space::Measure;
use crate::window::Arena;

/// As many records as an operator searches for at once.
const BATCH: usize = 256;

/// A row whose turn has come.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub side: Side,
    pub chunk: &'a Chunk,
    pub row: &'a Row,
}

/// What the operators know about the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub sides: [Counts; 2],
    pub matcher: Counts,
    pub pairs: u64,
    pub region: Option<[f64; 4]>,
    pub region_is_empty: bool,
}

pub trait Engine {
    /// Runs the operators over these rows, and sends off every result.
    fn push(&mut self, arrivals: &[Arrival], outlet: &mut Outlet);
    fn tick(&mut self, side: Side, time: Time);
    fn idle(&mut self, side: Side);
    fn end(&mut self, side: Side);
    fn report(&self) -> Report;
}

pub fn start(space: SpaceKind, context: &Context) -> Outcome<Box<dyn Engine>> {
    fn start_in<S: Named>(context: &Context) -> Outcome<Box<dyn Engine>> {
        let job = context.job;
        let (joiner, finder) = (job.joiner::<S>()?, job.finder::<S>()?);
        if let Some((_, true)) = finder {
            let warning = "the smallest size is under twice the tolerance, so any tight clump of records will match; raise the smallest --size";
            (context.notify)(Notice::Warning(warning.into()));
        }
        let finder = finder.map(|(finder, _)| finder);
        let results = Results::default();
        Ok(Box::new(Operators {
            joiner,
            finder,
            results,
            at: job.at(),
            pairs: 0,
            payload: Vec::new(),
        }))
    }
    in_space!(space, start_in(context))
}

struct Operators<S: Named> {
    joiner: Option<Joiner<S, Arena>>,
    finder: Option<Finder<S, Arena>>,
    results: Results<S>,
    at: Option<Side>,
    pairs: u64,
    /// What is kept of the pair that is on its way to the matcher.
    payload: Vec<u8>,
}

impl<S: Named> Engine for Operators<S> {
    fn push(&mut self, arrivals: &[Arrival], outlet: &mut Outlet) {
        let mut batch = VecDeque::with_capacity(BATCH);
        for &Arrival { side, chunk, row } in arrivals {
            if let Some(record) = chunk.record(row) {
                batch.push_back((side, record));
                if batch.len() == BATCH {
                    self.run(&mut batch, outlet);
                }
            } else if let (Fate::Skipped, Some(time)) = (row.fate, row.time) {
                self.run(&mut batch, outlet);
                self.tick(side, time);
            }
        }
        self.run(&mut batch, outlet);
        outlet.send(&mut self.results);
    }

    fn tick(&mut self, side: Side, time: Time) {
        match (&mut self.joiner, &mut self.finder) {
            (Some(joiner), _) => joiner.tick(side, time),
            (None, finder) => finder.iter_mut().for_each(|finder| finder.tick(time)),
        }
    }

    fn idle(&mut self, side: Side) {
        self.joiner.iter_mut().for_each(|joiner| joiner.idle(side));
    }

    fn end(&mut self, side: Side) {
        self.joiner.iter_mut().for_each(|joiner| joiner.end(side));
    }

    fn report(&self) -> Report {
        let joiner = self.joiner.as_ref();
        Report {
            sides: Side::BOTH.map(|side| joiner.map(|it| it.counts(side)).unwrap_or_default()),
            matcher: self.finder.as_ref().map(Finder::counts).unwrap_or_default(),
            pairs: self.pairs,
            region: joiner
                .and_then(Joiner::region)
                .map(|it| [it.min()[0], it.min()[1], it.max()[0], it.max()[1]]),
            region_is_empty: joiner.is_some_and(Joiner::prunes_everything),
        }
    }
}

impl<S: Named> Operators<S> {
    /// Empties the batch. The sinks pause only when the run is done, and it is never resumed.
    fn run(&mut self, batch: &mut VecDeque<(Side, Record<S, &[u8]>)>, outlet: &mut Outlet) {
        if outlet.is_done() {
            return batch.clear();
        }
        let mut sink = ResultSink { results: &mut self.results, outlet };
        match (&mut self.joiner, &mut self.finder) {
            (Some(joiner), None) => {
                joiner.push(batch, &mut sink);
                self.pairs = sink.outlet.results();
            }
            (Some(joiner), Some(finder)) => {
                let (at, pairs, payload) = (self.at, &mut self.pairs, &mut self.payload);
                joiner.push(batch, &mut Relay { finder, at, pairs, payload, sink });
            }
            (None, Some(finder)) => {
                _ = finder.push(&mut batch.drain(..).map(|(_, it)| it).collect(), &mut sink)
            }
            (None, None) => {}
        }
    }
}

/// Takes the job's results.
struct ResultSink<'a, 'o, S: Named> {
    results: &'a mut Results<S>,
    outlet: &'a mut Outlet<'o>,
}

impl<S: Named> PairSink<S, [u8]> for ResultSink<'_, '_, S> {
    #[inline]
    fn pair(&mut self, pair: Pair<S, &[u8]>) -> Flow {
        self.outlet.take(self.results, |results| results.add_pair(pair))
    }
}

impl<S: Named> MatchSink<S, [u8]> for ResultSink<'_, '_, S> {
    fn found(&mut self, found: Match<S, &[u8]>) -> Flow {
        self.outlet.take(self.results, |results| results.add_match(found))
    }

    fn breathe(&mut self) -> Flow {
        self.outlet.send(self.results);
        if self.outlet.is_done() { Flow::Pause } else { Flow::Continue }
    }
}

/// Hands each pair to the matcher as one point.
struct Relay<'a, 'o, S: Named> {
    finder: &'a mut Finder<S, Arena>,
    at: Option<Side>,
    pairs: &'a mut u64,
    payload: &'a mut Vec<u8>,
    sink: ResultSink<'a, 'o, S>,
}

impl<S: Named> PairSink<S, [u8]> for Relay<'_, '_, S> {
    fn pair(&mut self, pair: Pair<S, &[u8]>) -> Flow {
        *self.pairs += 1;
        let Some(pair) = self.at.map_or(Some(pair), |side| pair.at(side)) else {
            return Flow::Continue;
        };
        self.payload.clear();
        if self.sink.outlet.keep() != Keep::Nothing {
            let records = [pair.left.payload, pair.right.payload];
            KeptPair { distance: pair.distance().value(), records }.write(self.payload);
        }
        self.finder.advance(pair.watermark());
        let point = Record::new(pair.point(), &self.payload[..]).at(pair.time());
        self.finder.push(&mut [point].into(), &mut self.sink)
    }
}
