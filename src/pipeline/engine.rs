//! The operators of a job, behind one interface for every space.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use super::Context;
use super::outlet::Outlet;
use super::relay::Relay;
use super::results::Results;
use super::watch::{Frame, frame};
use crate::constellation::{Finder, Match, MatchSink};
use crate::failure::{Notice, Outcome};
use crate::io::chunk::{Chunk, Fate};
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::job::Job;
use crate::join::{Joiner, Pair, Recall};
use crate::question::{Answer, AnswerSink, Asker};
use crate::record::{Counts, Flow, Side, Time};
use crate::sighting::{Detailed, Sighting};
use crate::window::Arena;

/// As many records as an operator searches for at once.
const BATCH: usize = 256;
/// The same, on several threads.
pub const LARGE_BATCH: usize = 8192;

/// A sample of plain records fits in this. No flag could shrink it, so it is not held against the limit.
const GAUGE_ALLOWANCE: usize = 24 << 20;

/// A row whose turn has come.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub side: Side,
    pub chunk: &'a Chunk,
    pub row: u32,
}

impl<'a> Arrival<'a> {
    #[inline]
    pub fn new(input: usize, chunk: &'a Chunk, row: usize) -> Self {
        Self { side: chunk.rows[row].side.unwrap_or(Side::BOTH[input]), chunk, row: row as u32 }
    }

    pub fn all_in(input: usize, chunk: &'a Chunk) -> impl Iterator<Item = Self> + Clone {
        (0..chunk.rows.len()).map(move |row| Self::new(input, chunk, row))
    }

    #[inline]
    pub fn time(&self) -> Option<Time> {
        self.chunk.time(self.row as usize)
    }

    /// Its time, if that moves its side's clock.
    pub fn tick(&self) -> Option<Time> {
        self.time().filter(|_| self.fate() != Fate::Rejected)
    }

    #[inline]
    fn fate(&self) -> Fate {
        self.chunk.rows[self.row as usize].fate
    }
}

/// Only for a row that was accepted.
impl<'a, S: Named> Sighting<S> for Arrival<'a> {
    type Payload = &'a [u8];

    #[inline(always)]
    fn into_record(self) -> Detailed<S, &'a [u8]> {
        let row = self.row as usize;
        Detailed {
            record: self.chunk.record(row),
            details: self.chunk.details.get(row).cloned().flatten(),
        }
    }
}

/// What the operators know about the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub sides: [Counts; 2],
    pub matcher: Counts,
    pub answers: AnswerCounts,
    pub region: Option<[f64; 4]>,
    pub region_is_empty: bool,
    pub recall: Option<Recall>,
    /// The memory that they take.
    pub bytes: usize,
}

impl Report {
    pub fn held(&self) -> u64 {
        self.sides.iter().chain([&self.matcher]).map(|it| it.held).sum()
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct AnswerCounts {
    /// Those that were written, or offered to the matcher or to the encounters.
    pub pairs: u64,
    pub unmatched: u64,
    pub encounters: u64,
    pub partial: u64,
}

/// What is known of a side's time, besides its records.
#[derive(Clone, Copy)]
pub enum News {
    /// A row that is no record has this time.
    Tick(Time),
    /// Nothing earlier is to come.
    Advance(Time),
    /// Its clock must not pass this.
    HoldBack(Time),
    Idle,
    End,
}

pub trait Engine {
    /// Runs the operators over these rows, and sends off every result. Returns the places of the
    /// rows that were late.
    fn push(&mut self, arrivals: &[Arrival], outlet: &mut Outlet) -> Vec<usize>;
    /// Sends off whatever the news makes final.
    fn hear(&mut self, side: Side, news: News, outlet: &mut Outlet);
    /// Sends off the results that are left, which are partial if the inputs were cut short.
    fn finish(&mut self, is_cut_short: bool, outlet: &mut Outlet);
    /// Whether it has left a batch half done, so that no checkpoint could go on from it.
    fn is_torn(&self) -> bool;
    fn report(&self) -> Report;
    /// Up to so many of the records held on the left, on the right, and by a matcher after a join.
    fn sample(&self, most: usize) -> [Vec<Frame>; 3];
    fn save(&self, out: &mut dyn Write) -> io::Result<()>;
    /// It must be new.
    fn restore(&mut self, counts: AnswerCounts, from: &mut dyn Read) -> io::Result<()>;
}

pub fn start<'a>(space: SpaceKind, context: &Context<'a>) -> Outcome<Box<dyn Engine + 'a>> {
    fn start_in<'a, S: Named>(context: &Context<'a>) -> Outcome<Box<dyn Engine + 'a>> {
        let job = context.job;
        let (asker, finder) = (job.asker::<S>()?, job.finder::<S>()?);
        if let Some((_, true)) = finder {
            let warning = "the smallest size is under twice the tolerance, so any tight clump of records will match; raise the smallest --size";
            (context.notify)(Notice::Warning(warning.into()));
        }
        let is_shared = job.pattern_len().is_some() || job.join_threads() > 1;
        Ok(Box::new(Operators {
            job,
            asker,
            finder: finder.map(|(finder, _)| finder),
            gathered: Gathered::default(),
            batch_size: if is_shared { LARGE_BATCH } else { BATCH },
            is_torn: false,
        }))
    }
    in_space!(space, start_in(context))
}

struct Operators<'a, S: Named> {
    job: &'a Job,
    asker: Option<Asker<S, Arena>>,
    finder: Option<Finder<S, Arena>>,
    gathered: Gathered<S>,
    batch_size: usize,
    is_torn: bool,
}

/// What has come out of the operators.
#[derive(Default)]
struct Gathered<S: Named> {
    results: Results<S>,
    relay: Relay<S>,
    counts: AnswerCounts,
    /// The sides and numbers of the late records in this push.
    late: Vec<(Side, u64)>,
}

type Batch<'a> = VecDeque<(Side, Arrival<'a>)>;

impl<S: Named> Engine for Operators<'_, S> {
    fn push(&mut self, arrivals: &[Arrival], outlet: &mut Outlet) -> Vec<usize> {
        let mut numbers = Side::BOTH.map(|side| self.pushed(side));
        let mut batch = Batch::with_capacity(self.batch_size.min(arrivals.len()));
        for &arrival in arrivals {
            if arrival.fate() == Fate::Accepted {
                batch.push_back((arrival.side, arrival));
                if batch.len() == self.batch_size {
                    self.run(&mut batch, outlet);
                }
            } else if let (Fate::Skipped | Fate::Filtered, Some(time)) =
                (arrival.fate(), arrival.time())
            {
                self.run(&mut batch, outlet);
                self.tell(arrival.side, News::Tick(time), outlet);
            }
        }
        self.run(&mut batch, outlet);
        outlet.send(&mut self.gathered.results);

        let (mut late, mut places) = (self.gathered.late.drain(..).peekable(), Vec::new());
        for (place, arrival) in arrivals.iter().enumerate() {
            if late.peek().is_none() {
                break;
            }
            let number = &mut numbers[arrival.side as usize];
            *number += u64::from(arrival.fate() == Fate::Accepted);
            places.extend(late.next_if_eq(&(arrival.side, *number)).map(|_| place));
        }
        places
    }

    fn hear(&mut self, side: Side, news: News, outlet: &mut Outlet) {
        self.tell(side, news, outlet);
        outlet.send(&mut self.gathered.results);
    }

    fn finish(&mut self, is_cut_short: bool, outlet: &mut Outlet) {
        if self.job.has_question() {
            let flow = self.ask(outlet, |asker, sink| {
                if is_cut_short { asker.cut_short(sink) } else { asker.finish(sink) }
            });
            self.is_torn |= flow == Flow::Pause;
            outlet.send(&mut self.gathered.results);
        }
    }

    fn is_torn(&self) -> bool {
        self.is_torn
    }

    fn report(&self) -> Report {
        let joiner = self.asker.as_ref().map(|asker| &asker.joiner);
        Report {
            sides: Side::BOTH.map(|side| joiner.map(|it| it.counts(side)).unwrap_or_default()),
            matcher: self.finder.as_ref().map(Finder::counts).unwrap_or_default(),
            answers: self.gathered.counts,
            region: joiner
                .and_then(Joiner::region)
                .map(|it| [it.min()[0], it.min()[1], it.max()[0], it.max()[1]]),
            recall: joiner.and_then(Joiner::recall),
            region_is_empty: joiner.is_some_and(Joiner::prunes_everything),
            bytes: self.asker.as_ref().map_or(0, Asker::bytes)
                + self.finder.as_ref().map_or(0, Finder::bytes)
                - joiner.map_or(0, Joiner::gauge_bytes).min(GAUGE_ALLOWANCE),
        }
    }

    fn sample(&self, most: usize) -> [Vec<Frame>; 3] {
        let points = self.finder.iter().flat_map(|it| it.sample(most)).map(frame).collect();
        let Some(Asker { joiner, .. }) = &self.asker else {
            return [points, Vec::new(), Vec::new()];
        };
        let [left, right] = Side::BOTH.map(|side| joiner.sample(side, most).map(frame).collect());
        [left, right, points]
    }

    fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.asker.iter().try_for_each(|asker| asker.save(&mut *out))?;
        self.finder.iter().try_for_each(|finder| finder.save(&mut *out))
    }

    fn restore(&mut self, counts: AnswerCounts, from: &mut dyn Read) -> io::Result<()> {
        self.gathered.counts = counts;
        self.asker = self.asker.take().map(|asker| asker.restore(&mut *from)).transpose()?;
        self.finder = self.finder.take().map(|finder| finder.restore(from)).transpose()?;
        Ok(())
    }
}

impl<S: Named> Operators<'_, S> {
    /// How many of a side's records the first operator has taken.
    fn pushed(&self, side: Side) -> u64 {
        let counts = self.asker.as_ref().map(|asker| asker.joiner.counts(side));
        counts.or(self.finder.as_ref().map(Finder::counts)).map_or(0, |counts| counts.pushed)
    }

    fn tell(&mut self, side: Side, news: News, outlet: &mut Outlet) {
        match (self.asker.as_mut().map(|asker| &mut asker.joiner), &mut self.finder, news) {
            (Some(joiner), _, News::Tick(time)) => joiner.tick(side, time),
            (Some(joiner), _, News::Advance(time)) => joiner.advance(side, time),
            (Some(joiner), _, News::HoldBack(time)) => joiner.hold_back(side, time),
            (Some(joiner), _, News::Idle) => joiner.idle(side),
            (Some(joiner), _, News::End) => joiner.end(side),
            (None, Some(finder), News::Tick(time)) => finder.tick(time),
            (None, Some(finder), News::Advance(time)) => finder.advance(time),
            (None, Some(finder), News::HoldBack(time)) => finder.hold_back(time),
            (None, ..) => {}
        }
        self.run(&mut Batch::new(), outlet);
    }

    /// Empties the batch.
    fn run(&mut self, batch: &mut Batch, outlet: &mut Outlet) {
        let flow = match &mut self.finder {
            _ if self.is_torn || outlet.is_full() => Flow::Pause,
            _ if !batch.is_empty() && outlet.must_stop() => Flow::Pause,
            Some(finder) if self.asker.is_none() => {
                let mut sink = Collector { job: self.job, gathered: &mut self.gathered, outlet };
                let likenesses = self.job.likenesses();
                finder.push(
                    &mut batch.drain(..).map(|(_, arrival)| (arrival, likenesses)).collect(),
                    &mut sink,
                )
            }
            _ => self.ask(outlet, |asker, sink| asker.push(batch, sink)),
        };
        self.is_torn = flow == Flow::Pause;
        batch.clear();
    }

    /// Takes a step of the join until it is done, and hands any pairs on to the matcher. The sink
    /// pauses for that, or else when the run is done. Only that pause is returned.
    fn ask(
        &mut self,
        outlet: &mut Outlet,
        mut step: impl FnMut(&mut Asker<S, Arena>, &mut Collector<S>) -> Flow,
    ) -> Flow {
        let Some(asker) = &mut self.asker else { return Flow::Continue };
        let mut sink = Collector { job: self.job, gathered: &mut self.gathered, outlet };
        loop {
            let flow = step(asker, &mut sink);
            let Some(finder) = &mut self.finder else { return flow };
            let mut relay = std::mem::take(&mut sink.gathered.relay);
            let matching = relay.hand_over(finder, &mut sink);
            sink.gathered.relay = relay;
            match (flow, matching) {
                (Flow::Continue, Flow::Continue) => return Flow::Continue,
                (Flow::Pause, Flow::Continue) if !sink.outlet.must_stop() => {}
                _ => return Flow::Pause,
            }
        }
    }
}

struct Collector<'a, 'o, S: Named> {
    job: &'a Job,
    gathered: &'a mut Gathered<S>,
    outlet: &'a mut Outlet<'o>,
}

impl<S: Named> AnswerSink<S, [u8]> for Collector<'_, '_, S> {
    #[inline]
    fn answer(&mut self, answer: Answer<S, &[u8]>) -> Flow {
        let Gathered { results, relay, counts, .. } = self.gathered;
        if self.outlet.is_full() {
            return Flow::Pause;
        }
        self.outlet.album.iter_mut().for_each(|album| album.see_answer(&answer));
        counts.partial += u64::from(answer.is_partial());
        match &answer {
            Answer::Pair { .. } => counts.pairs += 1,
            Answer::Left { .. } | Answer::Right { .. } => counts.unmatched += 1,
            Answer::Encounter { encounter, .. } => {
                counts.encounters += u64::from(!encounter.has_ended)
            }
        }
        match answer {
            Answer::Pair { pair, .. } if self.job.has_pattern() => relay.add(pair, self.job),
            answer => self.outlet.take(results, |results| results.add_answer(answer)),
        }
    }

    #[inline]
    fn accepts(&mut self, pair: &Pair<S, &[u8]>) -> bool {
        let is_accepted = self.job.having().iter().all(|test| test.holds_for(pair));
        self.gathered.counts.pairs += u64::from(is_accepted && self.job.has_encounters());
        is_accepted
    }

    fn late(&mut self, side: Side, number: u64) {
        self.gathered.late.push((side, number));
    }
}

impl<S: Named> MatchSink<S, [u8]> for Collector<'_, '_, S> {
    fn found(&mut self, found: Match<S, &[u8]>) -> Flow {
        self.outlet.album.iter_mut().for_each(|album| album.see_match(&found));
        self.outlet.take(&mut self.gathered.results, |results| results.add_match(found))
    }

    fn late(&mut self, number: u64) {
        self.gathered.late.extend((!self.job.is_join).then_some((Side::Left, number)));
    }

    fn breathe(&mut self) -> Flow {
        self.outlet.send(&mut self.gathered.results);
        if self.outlet.must_stop() { Flow::Pause } else { Flow::Continue }
    }
}
