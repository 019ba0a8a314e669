//! The figures of a run.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::ser::SerializeMap;

use super::engine::Report;
use super::feed::Feed;
use crate::failure::{Failure, Outcome};
use crate::io::chunk::Fate;
use crate::job::Job;
use crate::record::{Counts, Side, Time};

/// What became of the records of one input or side.
#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    /// `left`, `right` or `input`.
    #[serde(skip)]
    pub label: &'static str,
    /// Where the records came from.
    #[serde(skip)]
    pub origin: String,
    /// The fields chosen, once that is known.
    #[serde(skip)]
    pub fields: Option<String>,
    /// The earliest and the latest time of the whole input.
    #[serde(skip)]
    pub times: Option<(Time, Time)>,
    /// The fields that flags name and no record has had, each with its flag.
    #[serde(skip)]
    pub unseen: Vec<(String, &'static str)>,
    #[serde(skip)]
    pub has_ended: bool,
    pub read: u64,
    pub skipped: u64,
    pub filtered: u64,
    pub rejected: u64,
    pub late: u64,
    pub pruned: u64,
    pub evicted: u64,
}

/// From reading a result's last record to writing the result, in microseconds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Latency {
    pub p50: u64,
    pub p99: u64,
    pub max: u64,
}

/// How the run itself is doing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Health {
    pub held_bytes: usize,
    pub memory_limit: usize,
    /// The input that waits for memory.
    pub waiting: Option<usize>,
    pub checkpoints: u64,
    pub saved_at: Option<Time>,
    /// The records that the feeds sent to earlier runs.
    pub read_before: u64,
    /// For how long no run was there to take what the feeds sent.
    pub gap: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Stats {
    /// Two sides or one input; for a feed of both sides, the whole input and then each side.
    pub inputs: Vec<Figures>,
    /// How many lines the output has for them all.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    pub results: u64,
    pub pairs: Option<u64>,
    pub matches: Option<u64>,
    pub unmatched: Option<u64>,
    pub encounters: Option<u64>,
    pub latency: Latency,
    pub elapsed: Duration,
    pub operators: Report,
    pub health: Health,
}

impl Stats {
    pub(super) fn gather(
        job: &Job,
        feeds: &[Feed],
        operators: Report,
        results: u64,
        elapsed: Duration,
        health: Health,
    ) -> Self {
        let figures = |label, feed: &Feed, side: Option<Side>, counts: &[Counts]| {
            let sum = |count: fn(&Counts) -> u64| counts.iter().map(count).sum();
            let rule = feed.input.wanted.side.as_ref().zip(side);
            Figures {
                label,
                unseen: feed.unseen_fields(),
                has_ended: feed.has_ended,
                origin: rule.map_or_else(
                    || feed.input.source.to_string(),
                    |(rule, side)| format!("{}={}", rule.field, rule.values[side as usize]),
                ),
                fields: feed
                    .schema
                    .as_ref()
                    .filter(|_| side.is_none())
                    .map(|it| it.description.clone()),
                times: feed.tally.times,
                read: feed.tally.read(side),
                skipped: feed.tally.count(side, Fate::Skipped),
                filtered: feed.tally.count(side, Fate::Filtered),
                rejected: feed.tally.count(side, Fate::Rejected),
                late: sum(|counts| counts.late),
                pruned: sum(|counts| counts.pruned),
                evicted: sum(|counts| counts.evicted),
            }
        };
        let (left, right) = operators.sides.split_at(1);
        let inputs = match feeds {
            [ours, theirs] => {
                vec![figures("left", ours, None, left), figures("right", theirs, None, right)]
            }
            [feed] if job.is_self() => vec![figures("input", feed, None, left)],
            [feed] if job.is_join => vec![
                figures("input", feed, None, &operators.sides),
                figures("left", feed, Some(Side::Left), left),
                figures("right", feed, Some(Side::Right), right),
            ],
            _ => feeds
                .iter()
                .map(|feed| figures("input", feed, None, &[operators.matcher]))
                .collect(),
        };
        let (pairs, matches) = (
            job.is_join.then_some(if job.can_join_by_tile() {
                results
            } else {
                operators.answers.pairs
            }),
            job.pattern_len().map(|_| results),
        );
        let unmatched = job.writes_unmatched().then_some(operators.answers.unmatched);
        let encounters = job.has_encounters().then_some(operators.answers.encounters);
        Self {
            inputs,
            results,
            pairs,
            matches,
            unmatched,
            encounters,
            latency: Latency::default(),
            elapsed,
            operators,
            health,
        }
    }

    /// The figures in which each record is counted once.
    pub fn totals(&self) -> &[Figures] {
        &self.inputs[..if self.inputs.len() == 2 { 2 } else { 1 }]
    }

    pub(super) fn write(&self, path: &Path) -> Outcome {
        let write = |mut file: File| writeln!(file, "{}", serde_json::to_string_pretty(self)?);
        File::create(path).and_then(write).map_err(Failure::in_file(path))
    }

    pub fn read(&self) -> u64 {
        self.totals().iter().map(|figures| figures.read).sum()
    }

    /// Whether some result may be missing because of a record that was rejected or late.
    pub fn is_flawed(&self) -> bool {
        self.totals().iter().any(|figures| figures.rejected + figures.late > 0)
    }
}

impl Serialize for Stats {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for figures in &self.inputs {
            map.serialize_entry(figures.label, figures)?;
        }
        map.serialize_entry("pairs", &self.pairs.unwrap_or(0))?;
        map.serialize_entry("matches", &self.matches.unwrap_or(0))?;
        for (name, count) in [("unmatched", self.unmatched), ("encounters", self.encounters)] {
            count.map(|count| map.serialize_entry(name, &count)).transpose()?;
        }
        if self.pairs.and(self.matches).is_some() {
            map.serialize_entry("matcher_evicted", &self.operators.matcher.evicted)?;
        }
        map.serialize_entry("region", &self.operators.region)?;
        map.serialize_entry("recall_estimate", &self.operators.recall.map(|it| it.estimate))?;
        map.serialize_entry("recall_interval", &self.operators.recall.map(|it| it.interval))?;
        self.health
            .gap
            .map(|gap| map.serialize_entry("gap_seconds", &gap.as_secs_f64()))
            .transpose()?;
        map.serialize_entry("latency_us", &self.latency)?;
        map.serialize_entry("cpu_seconds", &cpu_seconds())?;
        map.end()
    }
}

pub fn cpu_seconds() -> Option<f64> {
    cpu_time::ProcessTime::try_now().ok().map(|time| time.as_duration().as_secs_f64())
}
