//! One method on one query, measured.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::Result;
use conjunct::{Flow, Match, Matcher, Record, Sky};
use cpu_time::ThreadTime;
use rayon::prelude::*;
use serde::Serialize;

use super::buckets::{self, Phases};
use super::catalogue::{Catalogue, Strip, fingerprint};
use super::query::{Kind, Query};
use super::registration::{self, Algorithm};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Conjunct,
    Paper,
    BruteForce,
    Icp,
    Rpm,
    IcpRestarted,
    RpmRestarted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Experiment {
    Calibration,
    Tolerance,
    PatternSize,
    LargePattern,
    Density,
    RelativeError,
    Phases,
    Workers,
    Registration,
}

/// One line of `constellation.csv`.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub experiment: Experiment,
    pub data: &'static str,
    pub objects: usize,
    pub query: Kind,
    pub pattern_points: usize,
    pub span_arcsec: f64,
    pub tolerance_arcsec: f64,
    pub relative_tolerance: f64,
    pub method: Method,
    pub workers: usize,
    pub modelled: bool,
    pub matches: usize,
    /// The planted copies that fit the query, and how many of those were found.
    pub planted: usize,
    pub planted_found: usize,
    pub recall: Option<f64>,
    /// Whether an exact method found the very sets that conjunct did.
    pub same_sets: Option<bool>,
    pub wall_ms: f64,
    pub cpu_ms: f64,
    pub tree_ms: Option<f64>,
    pub buckets_ms: Option<f64>,
    pub bucket_join_ms: Option<f64>,
    #[serde(skip)]
    pub strip_ms: Vec<f64>,
}

impl Row {
    /// The matches that nobody planted.
    pub fn by_chance(&self) -> f64 {
        (self.matches - self.planted_found) as f64
    }

    /// This run on more workers than there are cores: each takes the next strip when it is free,
    /// and none slows another.
    pub fn modelled_on(&self, workers: usize) -> Self {
        let mut busy_until = vec![0.0f64; workers.min(self.strip_ms.len()).max(1)];
        for strip in &self.strip_ms {
            busy_until.sort_by(f64::total_cmp);
            busy_until[0] += strip;
        }
        Self {
            workers,
            modelled: true,
            wall_ms: busy_until.into_iter().fold(0.0, f64::max),
            ..self.clone()
        }
    }
}

pub struct Trial<'a> {
    pub experiment: Experiment,
    pub catalogue: &'a Catalogue,
    pub query: &'a Query,
    pub strips: usize,
    pub workers: usize,
}

impl Trial<'_> {
    /// Runs conjunct, and then each of the others.
    pub fn compare(&self, others: &[Method]) -> Result<Vec<Row>> {
        let (ours, our_sets) = self.run(Method::Conjunct)?;
        let mut rows = vec![ours];
        for &method in others {
            let (row, sets) = self.run(method)?;
            let is_exact = matches!(method, Method::Paper | Method::BruteForce);
            rows.push(Row { same_sets: is_exact.then_some(sets == our_sets), ..row });
        }
        Ok(rows)
    }

    fn run(&self, method: Method) -> Result<(Row, Vec<u64>)> {
        let (catalogue, query, matcher) = (self.catalogue, self.query, self.query.matcher()?);
        let is_split = matches!(method, Method::Conjunct | Method::Paper);
        let strips = catalogue.strips(if is_split { self.strips } else { 1 }, query.reach());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.workers).build()?;
        let search = |strip: &Strip| {
            let start = ThreadTime::now();
            let (sets, phases) = self.search(method, &matcher, strip)?;
            Ok((sets, phases, start.elapsed().as_secs_f64() * 1e3))
        };
        let start = Instant::now();
        let parts: Vec<_> =
            pool.install(|| strips.par_iter().with_max_len(1).map(search).collect::<Result<_>>())?;
        let wall_ms = start.elapsed().as_secs_f64() * 1e3;

        let mut sets: Vec<u64> = parts.iter().flat_map(|(sets, _, _)| sets).copied().collect();
        sets.par_sort_unstable();
        // conjunct's sets are left as they came, so that a repeated one would show.
        if method != Method::Conjunct {
            sets.dedup();
        }
        let fits =
            |copy: &&Vec<u32>| copy.len() == query.len() && query.fits(copy, &catalogue.shapes);
        let planted: Vec<u64> = catalogue
            .planted
            .iter()
            .filter(fits)
            .map(|it| fingerprint(it.iter().copied()))
            .collect();
        let planted_found = planted.iter().filter(|set| sets.binary_search(set).is_ok()).count();
        let phase = |at: usize| parts.iter().map(|(_, phases, _)| Some((*phases)?[at] * 1e3)).sum();
        let strip_ms: Vec<f64> = parts.iter().map(|(_, _, cpu_ms)| *cpu_ms).collect();
        let row = Row {
            experiment: self.experiment,
            data: catalogue.name,
            objects: catalogue.len(),
            query: query.kind,
            pattern_points: query.len(),
            span_arcsec: query.sizes.1,
            tolerance_arcsec: query.absolute,
            relative_tolerance: query.relative,
            method,
            workers: self.workers,
            modelled: false,
            matches: sets.len(),
            planted: planted.len(),
            planted_found,
            recall: (!planted.is_empty()).then(|| planted_found as f64 / planted.len() as f64),
            same_sets: None,
            wall_ms,
            cpu_ms: strip_ms.iter().sum(),
            tree_ms: phase(0),
            buckets_ms: phase(1),
            bucket_join_ms: phase(2),
            strip_ms,
        };
        Ok((row, sets))
    }

    fn search(
        &self,
        method: Method,
        matcher: &Matcher<Sky>,
        strip: &Strip,
    ) -> Result<(Vec<u64>, Option<Phases>)> {
        let register = |algorithm, restarts| {
            registration::search(algorithm, restarts, self.query, self.catalogue)
        };
        let mut sets = Vec::new();
        match method {
            Method::Conjunct => sets = self.with_conjunct(matcher, strip)?,
            Method::Paper => {
                let (sets, phases) = buckets::search(self.query, self.catalogue, strip);
                return Ok((sets, Some(phases)));
            }
            Method::BruteForce => self.try_every_star(&mut Vec::new(), &mut sets),
            Method::Icp => sets = register(Algorithm::Icp, false),
            Method::Rpm => sets = register(Algorithm::Rpm, false),
            Method::IcpRestarted => sets = register(Algorithm::Icp, true),
            Method::RpmRestarted => sets = register(Algorithm::Rpm, true),
        }
        Ok((sets, None))
    }

    /// Streams a strip through the product's matcher. A set belongs to the strip that has its
    /// southernmost member, so only the neighbours to the north are needed.
    fn with_conjunct(&self, matcher: &Matcher<Sky>, strip: &Strip) -> Result<Vec<u64>> {
        let (mut finder, mut batch, mut sets) = (matcher.build()?, VecDeque::new(), Vec::new());
        let mut sink = |found: Match<Sky, &u32>| {
            let members = || found.members.iter().map(|member| *member.payload);
            if members().any(|star| (star as usize) < strip.primary.end) {
                sets.push(fingerprint(members()));
            }
            Flow::Continue
        };
        let stars = strip.primary.start..strip.with_neighbours.end;
        for first in stars.clone().step_by(256) {
            let record = |star: usize| Record::new(self.catalogue.shapes[star], star as u32);
            batch.extend((first..stars.end.min(first + 256)).map(record));
            finder.push(&mut batch, &mut sink);
        }
        Ok(sets)
    }

    fn try_every_star(&self, members: &mut Vec<u32>, sets: &mut Vec<u64>) {
        if members.len() == self.query.len() {
            return sets.push(fingerprint(members.iter().copied()));
        }
        for star in 0..self.catalogue.len() as u32 {
            members.push(star);
            if self.query.fits(members, &self.catalogue.shapes) {
                self.try_every_star(members, sets);
            }
            members.pop();
        }
    }
}
