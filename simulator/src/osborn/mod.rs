//! Osborn, *Unbounded Spatial Data Stream Query Processing using Spatial Semijoins* (2021).

mod claims;
mod figures;
mod nested;

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;
use conjunct::{Evict, Flow, Join, Pair, Plane, Recall, Record, Region, Shape, Side, Space};
use cpu_time::ThreadTime;
use rayon::prelude::*;
use serde::Serialize;

use crate::progress::stage;
use crate::report::Section;
use crate::settings::{JoinSettings, Settings, Streams};
use crate::workload::{Rectangle, Rectangles};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    None,
    Spatial2,
    SlidingWindow,
    Incremental,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Policy {
    Fifo,
    Lru,
}

type Method = (Strategy, Policy);

/// The paper's five, and a plain window to compare them with.
const METHODS: [Method; 6] = [
    (Strategy::Spatial2, Policy::Fifo),
    (Strategy::SlidingWindow, Policy::Fifo),
    (Strategy::SlidingWindow, Policy::Lru),
    (Strategy::Incremental, Policy::Fifo),
    (Strategy::Incremental, Policy::Lru),
    (Strategy::None, Policy::Fifo),
];

/// One line of `join.csv`: a setting, averaged over seeds.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    n: usize,
    window: usize,
    region: Strategy,
    evict: Policy,
    accuracy: f64,
    cpu_ms: f64,
    nested_loop_cpu_ms: f64,
    accuracy_sd: f64,
    accuracy_p10: f64,
    accuracy_p90: f64,
    seeds: u64,
    timed_seeds: u64,
    same_pairs: bool,
}

/// A sum that differs if any pair does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pairs {
    pub count: u64,
    checksum: u64,
}

impl Pairs {
    fn add(&mut self, a: usize, b: usize) {
        self.count += 1;
        self.checksum = self.checksum.wrapping_add((a as u64 + 1) * (b as u64 + 1));
    }
}

pub type Arrivals = [(Side, Rectangle)];

fn shape([xmin, ymin, xmax, ymax]: Rectangle) -> Result<Shape<Plane>> {
    Ok(Plane.rect(xmin, ymin, xmax, ymax)?)
}

/// The product's join.
fn indexed(
    arrivals: &Arrivals,
    window: Option<usize>,
    (strategy, policy): Method,
) -> Result<Pairs> {
    let extent = |side| shape(Rectangles::extent(arrivals.len() / 2, side));
    let join = Join::new(Plane).evict(if policy == Policy::Lru { Evict::Lru } else { Evict::Fifo });
    let join = window.map_or(join, |window| join.window(window)).region(match strategy {
        Strategy::None => Region::None,
        Strategy::Spatial2 => {
            Region::Spatial2 { left: extent(Side::Left)?, right: extent(Side::Right)? }
        }
        Strategy::SlidingWindow => Region::SlidingWindow,
        Strategy::Incremental => Region::Incremental,
    });
    Ok(run_join(join, &records(arrivals)?)?.0)
}

pub fn records(arrivals: &Arrivals) -> Result<Vec<(Side, Record<Plane, ()>)>> {
    arrivals.iter().map(|&(side, it)| Ok((side, Record::new(shape(it)?, ())))).collect()
}

pub fn run_join<S: Space>(
    join: Join<S>,
    arrivals: &[(Side, Record<S, ()>)],
) -> Result<(Pairs, Option<Recall>)> {
    let (mut joiner, mut batch, mut pairs) = (join.build()?, VecDeque::new(), Pairs::default());
    for (number, &(side, record)) in arrivals.iter().enumerate() {
        batch.push_back((side, record.map(|()| number)));
        if batch.len() == 256 || number + 1 == arrivals.len() {
            joiner.push(&mut batch, &mut |pair: Pair<S, &usize>| {
                pairs.add(*pair.left.payload, *pair.right.payload);
                Flow::Continue
            });
        }
    }
    Ok((pairs, joiner.recall()))
}

pub fn run(settings: &Settings) -> Result<Vec<Row>> {
    let join = &settings.join;
    let mut rows = Vec::new();
    for group in [&join.small, &join.large] {
        for n in
            BTreeSet::from_iter(group.streams.iter().copied().chain([group.stream_for_windows]))
        {
            let mut windows = BTreeSet::from(join.windows);
            if n == group.stream_for_windows {
                windows.extend(join.small_windows.iter().chain(&join.large_windows));
            }
            let cases: Vec<_> =
                windows.into_iter().flat_map(|it| METHODS.map(|method| (it, method))).collect();
            rows.extend(measure(n, &cases, group, settings.seed)?);
        }
    }
    Ok(rows)
}

/// Every window and method on streams of one length.
fn measure(n: usize, cases: &[(usize, Method)], group: &Streams, seed: u64) -> Result<Vec<Row>> {
    let &Streams { seeds, timed_seeds, .. } = group;
    let bar = stage(&format!("Osborn: two streams of {n}"), (seeds + timed_seeds) as usize);
    let arrivals =
        |round| Vec::from_iter(Rectangles::Osborn.generate(n, (seed << 32).wrapping_add(round)));
    let accuracies = |round| {
        let arrivals = arrivals(round);
        let all = indexed(&arrivals, None, (Strategy::None, Policy::Fifo))?.count.max(1) as f64;
        bar.inc(1);
        let accuracy =
            |&(window, method)| Ok(indexed(&arrivals, Some(window), method)?.count as f64 / all);
        cases.iter().map(accuracy).collect::<Result<Vec<f64>>>()
    };
    let by_seed = (0..seeds).into_par_iter().map(accuracies).collect::<Result<Vec<_>>>()?;
    let row = |(case, &(window, (region, evict))): (usize, &(usize, Method))| {
        let mut values: Vec<f64> = by_seed.iter().map(|accuracies| accuracies[case]).collect();
        values.sort_by(f64::total_cmp);
        let accuracy = values.iter().sum::<f64>() / seeds as f64;
        let variance = values.iter().map(|it| (it - accuracy).powi(2)).sum::<f64>() / seeds as f64;
        Row {
            n,
            window,
            region,
            evict,
            accuracy,
            cpu_ms: 0.0,
            nested_loop_cpu_ms: 0.0,
            accuracy_sd: variance.sqrt(),
            accuracy_p10: values[values.len() / 10],
            accuracy_p90: values[values.len() - 1 - values.len() / 10],
            seeds,
            timed_seeds,
            same_pairs: true,
        }
    };
    let mut rows: Vec<Row> = cases.iter().enumerate().map(row).collect();

    // Timed on one thread, with nothing else running.
    let share = |since: ThreadTime| since.elapsed().as_secs_f64() * 1e3 / timed_seeds as f64;
    for arrivals in (0..timed_seeds).map(arrivals) {
        for (row, &(window, method)) in rows.iter_mut().zip(cases) {
            let start = ThreadTime::now();
            let ours = indexed(&arrivals, Some(window), method)?;
            row.cpu_ms += share(start);
            let start = ThreadTime::now();
            row.same_pairs &= nested::join(&arrivals, window, method) == ours;
            row.nested_loop_cpu_ms += share(start);
        }
        bar.inc(1);
    }
    Ok(rows)
}

/// The rows of one figure: all on streams of one length, or all with one window.
struct Sweep<'a> {
    varies_window: bool,
    /// The stream length and window at each step.
    steps: Vec<(usize, usize)>,
    rows: &'a [Row],
}

impl<'a> Sweep<'a> {
    /// In the order of the paper's figures: four over streams, then four over windows.
    fn all(settings: &JoinSettings, rows: &'a [Row]) -> Vec<Self> {
        let (groups, mut sweeps) = ([&settings.small, &settings.large], Vec::new());
        for window in settings.windows {
            let steps = groups.map(|group| group.streams.iter().map(|&n| (n, window)).collect());
            sweeps.extend(steps.map(|steps| Self { varies_window: false, steps, rows }));
        }
        for windows in [&settings.small_windows, &settings.large_windows] {
            let steps = groups
                .map(|it| windows.iter().map(|&window| (it.stream_for_windows, window)).collect());
            sweeps.extend(steps.map(|steps| Self { varies_window: true, steps, rows }));
        }
        sweeps
    }

    /// One method's row at each step.
    fn line(&self, method: Method) -> Vec<&'a Row> {
        let find = |&step| {
            self.rows.iter().find(|it| (it.n, it.window) == step && (it.region, it.evict) == method)
        };
        self.steps.iter().filter_map(find).collect()
    }
}

pub fn section(settings: &JoinSettings, rows: &[Row]) -> Section {
    let (small, large, sweeps) = (&settings.small, &settings.large, Sweep::all(settings, rows));
    Section {
        title: "Osborn 2021: Unbounded Spatial Data Stream Query Processing using Spatial Semijoins",
        method: vec![
            "Two streams of n squares of side 10 are spread evenly over extents of side 10·√n that share a \
             quarter of their area. Accuracy is the pairs found over the pairs of the full join. A window \
             counts records of both streams; the paper's 16,000 bytes are 1,000 records."
                .into(),
            format!(
                "Accuracy is the mean of {} seeds for the shorter streams and {} for the longer, and the bands \
                 run from the 10th to the 90th percentile. Times are means of the first {} and {} of those \
                 seeds. The paper's claims about time are judged on its own nested loop.",
                small.seeds, large.seeds, small.timed_seeds, large.timed_seeds
            ),
        ],
        checks: claims::checks(rows),
        claimant: "The paper says",
        claims: claims::claims(&sweeps),
        figures: figures::figures(&sweeps),
    }
}
