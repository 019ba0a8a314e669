//! A job: the options, checked once, whether they came from flags or from a file.

mod conflicts;
mod decoded;
mod file;
mod formula;
mod identity;
mod input;
mod operators;
pub mod options;
mod output;
mod overwriting;
mod pattern;
pub mod quantity;
mod question;
mod sided;
#[cfg(feature = "parquet")]
mod splitting;

use std::path::Path;
use std::time::Duration;

use clap::ArgMatches;

pub use decoded::decoded;
pub use file::arguments_from;
#[cfg(feature = "parquet")]
pub use file::flags_from;
use formula::Noted;
pub use formula::{Formula, noted_key};
pub use identity::{Identity, agrees};
pub use input::{Input, Inspection};
use options::{
    Asking, Downstream, JoinOptions, MatchOptions, Pairing, Reading, Running, Shared, Sides,
};
pub use output::{Destination, Output};
use pattern::PatternFile;

use crate::failure::{Outcome, refuse};
use crate::io::fields::{Evidence, Need, Wanted};
use crate::io::kept::Keep;
use crate::io::transport::Source;
use crate::record::Side;

#[derive(Debug)]
pub struct Job {
    /// Left and right, or one feed.
    pub inputs: Vec<Input>,
    pub output: Output,
    pub is_join: bool,
    pattern: Option<PatternFile>,
    shared: Shared,
    pairing: Pairing,
    asking: Asking,
    sides: Sides,
    downstream: Downstream,
    having: Vec<Formula>,
    /// Those of `--similar`, and then those of `--like`.
    likenesses: Vec<Formula>,
    /// Only for a checkpoint.
    spelling: Option<Identity>,
}

/// What a job is made of besides its options.
pub struct Given<'a> {
    /// What those were parsed from.
    pub matches: &'a ArgMatches,
    /// Inputs to take the place of those that they name.
    pub sources: [Option<Source>; 2],
}

impl<'a> Given<'a> {
    pub fn by(matches: &'a ArgMatches) -> Self {
        Self { matches, sources: [None, None] }
    }
}

impl Job {
    pub fn join(options: JoinOptions, given: Given) -> Outcome<Self> {
        match (&options.right, &options.pairing.side, options.pairing.is_self) {
            (None, None, false) => {
                refuse!("a join needs two inputs, or one with --side FIELD=A,B or --self")
            }
            (Some(_), Some(_), _) => {
                refuse!("--side splits one input in two, but there are two already")
            }
            (Some(_), _, true) => refuse!("--self joins one input with itself, but there are two"),
            _ => Self::new(options, true, given),
        }
    }

    pub fn matching(MatchOptions { feed, shared }: MatchOptions, given: Given) -> Outcome<Self> {
        if shared.pattern.pattern.is_none() {
            refuse!("match needs --pattern FILE, and --tolerance");
        }
        let (pairing, asking, sides, downstream) = Default::default();
        Self::new(
            JoinOptions { left: feed, right: None, pairing, asking, shared, sides, downstream },
            false,
            given,
        )
    }

    fn new(options: JoinOptions, is_join: bool, given: Given) -> Outcome<Self> {
        let JoinOptions { left, right, pairing, asking, shared, sides, downstream } = options;
        let (mut noted, pattern) = (Noted::default(), &shared.pattern);
        let having = pairing
            .having
            .iter()
            .map(|it| noted.bind(it, true, "--having"))
            .collect::<Outcome<_>>()?;
        let likenesses = (pattern
            .similar
            .iter()
            .map(|it| (it, "--similar"))
            .chain(pattern.like.iter().map(|it| (it, "--like"))))
        .map(|(likeness, flag)| noted.bind(&likeness.expression, is_join, flag))
        .collect::<Outcome<_>>()?;
        let (inputs, output) = (Vec::new(), Output::new(&shared.output)?);
        let spelling =
            shared.running.checkpoint.as_ref().map(|_| identity::spelling(given.matches));
        let mut job = Self {
            inputs,
            output,
            is_join,
            pattern: None,
            shared,
            pairing,
            asking,
            sides,
            downstream,
            having,
            likenesses,
            spelling,
        };
        let source = |at: usize, written: &Path| {
            given.sources[at].clone().map_or_else(|| Source::parse(written), Ok)
        };
        job.inputs = match right {
            Some(right) => vec![
                job.input(source(0, &left)?, Some(Side::Left), &noted)?,
                job.input(source(1, &right)?, Some(Side::Right), &noted)?,
            ],
            None => vec![job.input(source(0, &left)?, None, &noted)?],
        };
        job.refuse_conflicts(&noted)?;
        job.refuse_overwriting(job.shared.pattern.pattern.as_deref())?;
        job.pattern = PatternFile::read(&job)?;
        job.try_out_operators()?;
        Ok(job)
    }

    /// `side` is given if the input is one of two.
    fn input(&self, source: Source, side: Option<Side>, noted: &Noted) -> Outcome<Input> {
        let is_reference = side.is_some() && side == self.table();
        let needs_times = self.match_span().is_some() || self.has_encounters() || noted.needs_dt;
        let is_point =
            !self.is_join || self.at().is_some_and(|at| side.is_none_or(|side| side == at));
        let has_notes = !noted.names.is_empty() || self.is_join && is_point;
        let needs = Wanted {
            keep: self.output.keep,
            times: if needs_times && !is_reference { Need::Yes } else { Need::No },
            side: self.pairing.side.clone(),
            keys: match self.is_self() || self.pairing.latest || is_point {
                _ if self.has_encounters() => Need::Yes,
                true => Need::IfAny,
                false => Need::No,
            },
            is_reference,
            noted: has_notes.then(|| noted.names.clone()),
            required: side.map_or_else(
                || noted.required.concat(),
                |side| noted.required[side as usize].clone(),
            ),
            flag_prefix: side.map_or("--", |side| ["--left-", "--right-"][side as usize]),
            ..Wanted::default()
        };
        let none = Reading::default();
        let own = side.map_or(&none, |side| &self.sides.reading.sides[side as usize]);
        let mut input = Input::new(source, &self.shared.input, own, needs)?;
        if self.output.rejects.is_some() || self.output.is_strict {
            let can_be_late = input.is_live && input.wanted.times == Need::Yes;
            input.wanted.evidence = if can_be_late { Evidence::All } else { Evidence::Rejected };
        }
        Ok(input)
    }

    /// A reference table is read whole first, so it does not count.
    pub fn is_live(&self) -> bool {
        self.inputs.iter().any(|input| input.is_live && !input.wanted.is_reference)
    }

    /// Whether every input can be read again from where a checkpoint left it.
    pub fn is_replayable(&self) -> bool {
        let is_kept =
            |input: &Input| input.wanted.is_reference || matches!(input.source, Source::Kafka(_));
        self.inputs.iter().all(|input| !input.is_live || is_kept(input))
    }

    pub fn running(&self) -> &Running {
        &self.shared.running
    }

    pub fn needs_time(&self) -> bool {
        self.inputs.iter().any(|input| input.wanted.times == Need::Yes)
    }

    #[inline]
    pub fn has_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// How many members a match has, if there is a pattern.
    pub fn pattern_len(&self) -> Option<usize> {
        self.pattern.as_ref().map(PatternFile::len)
    }

    /// Whether two inputs of points would be joined with no distance given.
    pub fn lacks_distance(&self) -> bool {
        self.is_join
            && self.pairing.within.is_none()
            && self.pairing.predicate.is_none()
            && !self.has_radii()
    }

    fn has_radii(&self) -> bool {
        self.inputs.iter().any(|input| input.radius_unit.is_some())
    }

    pub fn estimates_region(&self) -> bool {
        use options::Strategy::{Incremental, SlidingWindow};
        matches!(self.pairing.region, SlidingWindow | Incremental)
    }

    pub fn span(&self) -> Option<Duration> {
        self.shared.window.span
    }

    /// If files are taken in time order: how far apart two records' times may be.
    pub fn time_order(&self) -> Option<Duration> {
        self.span().or(self.has_encounters().then_some(Duration::MAX))
    }

    pub fn at(&self) -> Option<Side> {
        self.downstream.at.map(Side::from)
    }

    pub fn idle(&self) -> Option<Duration> {
        self.sides.idle
    }

    /// The input that feeds a side. A lone input feeds both.
    pub fn input_of(&self, side: Side) -> &Input {
        self.inputs.get(side as usize).unwrap_or(&self.inputs[0])
    }

    fn has_depth(&self) -> bool {
        self.inputs[0].wanted.names.get("z").is_some()
    }

    pub fn only_counts(&self) -> bool {
        self.output.keep == Keep::Nothing
    }

    pub fn is_quiet(&self) -> bool {
        self.shared.output.quiet
    }

    pub fn threads(&self) -> usize {
        self.shared.output.threads.map_or_else(cores, usize::from)
    }

    /// Decoding a record costs about twice as much as joining it, so it gets most of the threads.
    /// Against a table, though, a record is only searched for, which threads can share.
    pub fn join_threads(&self) -> usize {
        if self.table().is_some() { self.threads() } else { self.threads().div_ceil(3) }
    }

    /// Whether every pair of two files is wanted, so that the order of work is free. Tiles cannot
    /// be saved half way, so they are not for a run that says how often to save.
    pub fn can_join_by_tile(&self) -> bool {
        self.inputs.len() == 2
            && !self.is_live()
            && self.shared.window.window.is_none()
            && self.pairing.region == options::Strategy::None
            && self.pattern.is_none()
            && self.asks_for_every_pair()
            && self.shared.output.limit.is_none()
            && self.running().checkpoint_every.is_none()
    }

    /// Whether an operator would keep everything that a live input ever sends.
    pub fn grows_without_bound(&self) -> bool {
        let window = &self.shared.window;
        let join_grows = self.is_join
            && window.window.is_none()
            && self.span().is_none()
            && self.table().is_none()
            && !self.pairing.latest;
        let matcher_grows =
            self.pattern.is_some() && self.match_window().is_none() && self.match_span().is_none();
        self.is_live() && (join_grows || matcher_grows)
    }

    /// The flags that would make it hold less.
    pub fn ways_to_hold_less(&self) -> Vec<&'static str> {
        let (window, is_table) = (&self.shared.window, self.table().is_some());
        let is_windowed = !is_table || self.has_pattern();
        let ways = [
            (is_windowed, self.span().map_or("--span TIME", |_| "a shorter --span or --lateness")),
            (is_windowed, window.window.map_or("--window N", |_| "a smaller --window")),
            (self.is_join && self.has_pattern(), "--match-span or --match-window"),
            (
                self.is_join
                    && self.is_live()
                    && self.span().is_some()
                    && !self.is_self()
                    && !is_table,
                "--idle TIME",
            ),
            (
                self.inputs.len() == 2 && !is_table && self.span().is_none(),
                "--table for the smaller input",
            ),
            (self.output.keep == Keep::Whole, "--emit ids or --keep FIELDS"),
            (true, "a larger --max-memory"),
        ];
        ways.into_iter().filter(|(applies, _)| *applies).map(|(_, way)| way).collect()
    }

    fn match_span(&self) -> Option<Duration> {
        self.downstream.match_span.or(self.span())
    }

    fn match_window(&self) -> Option<usize> {
        self.downstream.match_window.or(self.shared.window.window)
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
