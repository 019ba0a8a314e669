//! Connects the feeds to the operators, which it sets up once it knows their space.

mod checks;
mod saving;

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Select;

use super::Context;
use super::checkpoint::Checkpoints;
use super::engine::{self, Arrival, Engine, News, Report};
use super::feed::Feed;
use super::memory::Memory;
use super::outlet::Outlet;
use super::stats::{Health, Stats};
use super::warnings::Warnings;
use super::watch::{Board, MOST_RECORDS, View};
use super::whole::{self, Loaded};
use super::writer::Writer;
use crate::clock::two_latest;
use crate::failure::{Failure, Outcome};
use crate::io::chunk::Chunk;
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::job::Job;
use crate::record::{Nanos, Side, Time};

const PROGRESS_EVERY: Duration = Duration::from_millis(100);

pub struct Driver<'a> {
    context: &'a Context<'a>,
    feeds: Vec<Feed<'a>>,
    outlet: Outlet<'a>,
    engine: Option<(SpaceKind, Box<dyn Engine + 'a>)>,
    /// For each input, whether its last record has been pushed.
    ended: [bool; 2],
    /// The two latest times of each side, from before there was an engine to tell.
    early_times: [[Time; 2]; 2],
    /// How many rows of files have had their turn, and how many of those an earlier run pushed.
    file_rows: u64,
    replayed_rows: u64,
    /// Whether the files were joined by tile, which no checkpoint could go on from.
    is_tiled: bool,
    /// Whether a file may have more than points further on.
    expects_shapes: bool,
    pub memory: Memory<'a>,
    checkpoints: Option<Checkpoints>,
    health: Health,
    warnings: Warnings,
    onlookers: Onlookers<'a>,
    last_shown: Instant,
}

/// Those who are shown how the run is going.
pub struct Onlookers<'a> {
    pub progress: &'a dyn Fn(&Stats),
    pub board: Option<Board>,
    pub started: Instant,
}

impl<'a> Driver<'a> {
    pub fn new(
        context: &'a Context<'a>,
        feeds: Vec<Feed<'a>>,
        writer: &'a Writer,
        memory: Memory<'a>,
        onlookers: Onlookers<'a>,
    ) -> Self {
        Self {
            context,
            feeds,
            outlet: Outlet::new(context, writer),
            engine: None,
            ended: [false; 2],
            early_times: [[Time::MIN; 2]; 2],
            file_rows: 0,
            replayed_rows: 0,
            is_tiled: false,
            expects_shapes: false,
            memory,
            checkpoints: None,
            health: Health::default(),
            warnings: Warnings::default(),
            last_shown: onlookers.started,
            onlookers,
        }
    }

    /// Until a record has had a position, any will do.
    pub fn space(&self) -> SpaceKind {
        self.engine.as_ref().map_or(SpaceKind::Plane, |(space, _)| *space)
    }

    pub fn job(&self) -> &'a Job {
        self.context.job
    }

    /// Whether the limit is reached, or a stop was requested.
    pub fn is_done(&self) -> bool {
        self.outlet.is_done()
    }

    /// Whether a stop came in the middle of a batch, the rest of whose results were wanted.
    pub fn is_torn(&self) -> bool {
        !self.outlet.is_full() && self.engine.as_ref().is_some_and(|(_, engine)| engine.is_torn())
    }

    pub fn has_ended(&self, input: usize) -> bool {
        self.feeds[input].has_ended
    }

    pub fn awaits_schema(&self, input: usize) -> bool {
        self.feeds[input].schema.is_none()
            && !self.has_ended(input)
            && !self.context.stop.is_requested()
    }

    /// One of these inputs that has a delivery, unless the time runs out or the run is stopped.
    pub fn wait_for_any(&self, inputs: &[usize], timeout: Duration) -> Option<usize> {
        if let Some(input) = self.unsettled_input() {
            let mut select = Select::new();
            select.recv(&self.feeds[input].deliveries);
            return select.ready_timeout(timeout).ok().map(|_| input);
        }
        let is_heard =
            |input: &usize| !self.has_ended(*input) && self.memory.waiting() != Some(*input);
        let (mut heard, mut select) = (inputs.iter().copied().filter(is_heard), Select::new());
        for input in heard.clone() {
            select.recv(&self.feeds[input].deliveries);
        }
        select.recv(self.context.stop.alarm());
        heard.nth(select.ready_timeout(timeout).ok()?)
    }

    /// Waits for an input's next delivery, and returns its records if it has any.
    pub fn receive(&mut self, input: usize) -> Outcome<Option<Chunk>> {
        let was_known = self.feeds[input].schema.is_some();
        let chunk = self.feeds[input].receive(self.context.notify, &self.context.rejects)?;
        if !was_known && let Some(schema) = self.feeds[input].schema.clone() {
            self.outlet.learn(input, &schema);
            self.enter(schema.space)?;
            self.refuse_lack_of_keys()?;
            self.refuse_unknown_fields()?;
            // A live run's checkpoints must know the file, as its rejects will not come again.
            if self.job().is_live() {
                self.context.rejects.begin()?;
            }
        }
        let space = self.space();
        if let (Some(album), Some(chunk)) = (&mut self.outlet.album, &chunk) {
            album.see_chunk(input, chunk, space);
        }
        Ok(chunk)
    }

    /// A file's next chunk, unless it has ended or the run is done.
    pub fn next_chunk(&mut self, input: usize) -> Outcome<Option<Chunk>> {
        while !self.has_ended(input) && !self.is_done() {
            self.show_progress();
            if let Some(chunk) = self.receive(input)? {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    fn enter(&mut self, space: SpaceKind) -> Outcome {
        self.refuse_other_space(space)?;
        if self.engine.is_none() {
            self.engine = Some((space, engine::start(space, self.context)?));
            for (side, _) in Side::BOTH.into_iter().zip(self.ended).filter(|it| it.1) {
                self.tell(side, News::End);
            }
            for (side, times) in Side::BOTH.into_iter().zip(self.early_times) {
                times.into_iter().for_each(|time| self.tell(side, News::Tick(time)));
            }
        }
        Ok(())
    }

    /// Follows the last push of a live input's chunk.
    pub fn close_chunk(&mut self, input: usize, chunk: &Chunk) -> Outcome {
        self.feeds[input].note_times(chunk);
        self.hold_back(input);
        self.feeds[input].halt.clone()
    }

    /// Lets the slowest of an input's partitions set its clock.
    pub fn hold_back(&mut self, input: usize) {
        if let Some(ceiling) = self.feeds[input].ceiling(self.job().idle(), &[]) {
            self.tell_of(input, News::HoldBack(ceiling));
        }
    }

    /// Moves the clock of an input that is timed by arrival to the present, if it can, and returns
    /// that. All that was taken from the input must have been pushed.
    pub fn keep_time(&mut self, input: usize) -> Option<Time> {
        let now = self.feeds[input].stamps.as_ref()?.horizon()?;
        self.tell_of(input, News::Advance(now));
        Some(now)
    }

    fn tell_of(&mut self, input: usize, news: News) {
        let sides = if self.feeds.len() == 1 { &Side::BOTH } else { &Side::BOTH[input..=input] };
        sides.iter().for_each(|&side| self.tell(side, news));
    }

    /// Moves the clock of one of two inputs as far as its `unpushed` chunks will, but not so far that
    /// any of their next `times` is late. Returns whether further chunks could move it no more.
    pub fn foresee(
        &mut self,
        input: usize,
        unpushed: &[&Chunk],
        times: impl Iterator<Item = Time> + Clone,
    ) -> bool {
        let (side, is_last) = (Side::BOTH[input], self.has_ended(input) || self.is_done());
        let lateness = Nanos::or_forever(self.job().lateness(side));
        let has_two = times.clone().nth(1).is_some();
        let Some(clock) = times.clone().take(2).min().filter(|_| has_two || is_last) else {
            return is_last;
        };
        let ceiling = self.feeds[input].ceiling(self.job().idle(), unpushed);
        let watermark = match ceiling {
            None => clock.minus(lateness),
            Some(_) if self.has_ended(input) => times.fold(clock, Time::min),
            Some(ceiling) => times.fold(clock.min(ceiling).minus(lateness), Time::min),
        };
        self.tell(side, News::Advance(watermark));
        is_last || ceiling.is_none_or(|ceiling| ceiling >= clock)
    }

    pub fn tell(&mut self, side: Side, news: News) {
        self.engine.iter_mut().for_each(|(_, engine)| engine.hear(side, news, &mut self.outlet));
    }

    /// How many of the files' next rows an earlier run has pushed.
    pub fn rows_to_replay(&self) -> usize {
        (self.replayed_rows.saturating_sub(self.file_rows)).try_into().unwrap_or(usize::MAX)
    }

    /// Pushes the files' next rows, but for those that an earlier run has.
    pub fn push_rows(&mut self, arrivals: &[Arrival]) -> Outcome {
        self.push(&arrivals[self.rows_to_replay().min(arrivals.len())..], arrivals.len())?;
        self.rest()
    }

    /// `file_rows` is how many more rows of files have then had their turn.
    pub fn push(&mut self, arrivals: &[Arrival], file_rows: usize) -> Outcome {
        self.refuse_bare_points_early()?;
        self.file_rows += file_rows as u64;
        if let Some((_, engine)) = &mut self.engine {
            self.outlet
                .note_read_time(arrivals.iter().rev().take(2).map(|it| it.chunk.read_at).max());
            let late = engine.push(arrivals, &mut self.outlet).into_iter().filter_map(|place| {
                let Arrival { side, chunk, row } = arrivals[place];
                let (original, input) =
                    (chunk.originals.get(row as usize)?, self.context.job.input_of(side));
                Some((
                    chunk.origin.within(&input.source),
                    "it is further behind its input's clock than --lateness",
                    original,
                ))
            });
            self.context.rejects.add("late", late)?;
        } else {
            for arrival in arrivals {
                let latest = &mut self.early_times[arrival.side as usize];
                *latest = two_latest(*latest, arrival.time().unwrap_or(Time::MIN));
            }
        }
        Ok(())
    }

    /// Is called between batches, when every record that has been taken from a feed is pushed.
    pub fn rest(&mut self) -> Outcome {
        self.show_progress();
        let report = self.report();
        // The side that holds more is the one whose records wait for the other's clock.
        let is_open =
            |feed: &Feed| feed.input.is_live && !feed.input.wanted.is_reference && !feed.has_ended;
        let can_wait = self.job().needs_time()
            && matches!(&self.feeds[..], [a, b] if is_open(a) && is_open(b));
        let ahead = can_wait.then_some(usize::from(report.sides[1].held > report.sides[0].held));
        if let Err(failure) = self.memory.review(report.bytes, ahead, self.context.notify) {
            // With more memory, the same command can go on from here.
            return self.save().and(Err(failure));
        }
        self.save_if_due()
    }

    /// The same in the middle of a chunk, where nothing can be saved. `unpushed` bytes are held too.
    pub fn breathe(&mut self, unpushed: usize, ahead: Option<usize>) -> Outcome {
        self.show_progress();
        self.memory.review(self.report().bytes + unpushed, ahead, self.context.notify)
    }

    /// Joins two whole files, unless tiles turn out not to suit them.
    pub fn join_by_tile(&mut self, files: &Arc<[Loaded; 2]>) -> Outcome<bool> {
        fn join<S: Named>(
            job: &Job,
            files: &Arc<[Loaded; 2]>,
            outlet: &mut Outlet,
        ) -> Outcome<bool> {
            whole::join(&job.join_settings::<S>()?, files, job.threads(), outlet)
                .map_err(|error| Failure::Run(error.to_string()))
        }
        let Some((space, _)) = self.engine else { return Ok(false) };
        self.outlet.note_read_time(
            files.iter().filter_map(|file| Some(file.chunks.last()?.read_at)).max(),
        );
        self.is_tiled = in_space!(space, join(self.job(), files, &mut self.outlet))?;
        Ok(self.is_tiled)
    }

    /// Notes that all of an input's records have been pushed.
    pub fn end(&mut self, input: usize) {
        if self.feeds.len() == 2 && !std::mem::replace(&mut self.ended[input], true) {
            self.tell(Side::BOTH[input], News::End);
        }
    }

    /// Stops waiting for a side, unless its input has something ready after all.
    pub fn idle(&mut self, side: Side) {
        if self.feeds.len() == 1 || self.feeds[side as usize].deliveries.is_empty() {
            self.tell(side, News::Idle);
        }
    }

    fn show_progress(&mut self) {
        if self.last_shown.elapsed() >= PROGRESS_EVERY {
            self.last_shown = Instant::now();
            let stats = self.stats();
            if !self.context.stop.is_requested() {
                self.warnings.review(self.context, &stats, false);
            }
            (self.onlookers.progress)(&stats);
            self.post(stats);
        }
    }

    /// Shows the figures and the picture to whoever asks for them.
    pub fn post(&mut self, stats: Stats) {
        let (space, Some(album)) = (self.space(), &mut self.outlet.album) else { return };
        album.note_progress(&stats);
        if let Some(board) = &self.onlookers.board {
            let held = self.engine.as_ref().map(|(_, engine)| engine.sample(MOST_RECORDS));
            board.post(album.at_present(stats, space, held.unwrap_or_default()));
        }
    }

    /// The picture of the whole run.
    pub fn into_view(self, stats: &Stats) -> Option<View> {
        let space = self.space();
        self.outlet.album.map(|album| album.in_the_end(stats.clone(), space))
    }

    /// Ends the output, which even a failed run does if it has begun.
    pub fn finish(&mut self, has_failed: bool) -> Outcome {
        let is_cut_short = self.context.stop.is_requested() && !self.outlet.is_full();
        // A live run ends so, and owes what it has, unless the next will go on from its checkpoint.
        // An interrupted run on files has failed.
        let owes = !is_cut_short || self.job().is_live() && self.checkpoints.is_none();
        if !has_failed {
            if let Some((_, engine)) = self.engine.as_mut().filter(|_| owes) {
                engine.finish(is_cut_short, &mut self.outlet);
            }
            if self.outlet.writer().drain() != Err(Failure::OutputClosed) {
                self.warnings.review(self.context, &self.stats(), true);
            }
        }
        let saved = if is_cut_short && !has_failed { self.save() } else { Ok(()) };
        // The next run will write any header, once it knows the columns.
        let goes_on = is_cut_short && self.checkpoints.is_some() && !self.job().only_counts();
        self.outlet.finish(self.engine.as_ref().map(|(space, _)| *space), has_failed || goes_on);
        let is_complete =
            !has_failed && (!self.context.stop.is_requested() || self.outlet.is_full());
        saved.and(self.close_checkpoints(is_complete))
    }

    fn report(&self) -> Report {
        self.engine.as_ref().map(|(_, engine)| engine.report()).unwrap_or_default()
    }

    pub fn stats(&self) -> Stats {
        let report = self.report();
        let health = Health {
            held_bytes: report.bytes + self.memory.sorted,
            memory_limit: self.memory.limit,
            waiting: self.memory.waiting(),
            ..self.health
        };
        let (results, elapsed) = (self.outlet.results(), self.onlookers.started.elapsed());
        Stats::gather(self.job(), &self.feeds, report, results, elapsed, health)
    }
}
