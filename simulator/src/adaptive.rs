//! Adaptive eviction and the recall gauge, beside Osborn's strategies.

use anyhow::Result;
use conjunct::{Evict, Join, Plane, Record, Region, Side, Space};
use rayon::prelude::*;
use serde::Serialize;

use crate::feed::Feed;
use crate::osborn::{records, run_join};
use crate::progress::stage;
use crate::report::{Axis, Claim, Figure, Panel, Section, Series, Stroke, between};
use crate::settings::{AdaptiveSettings, Settings};
use crate::workload::{Rectangle, Rectangles};

const WORKLOADS: [(&str, Rectangles, Order); 9] = [
    ("osborn", Rectangles::Osborn, Order::AsGenerated),
    ("hot-spots", Rectangles::HotSpots, Order::AsGenerated),
    ("drift", Rectangles::Drift, Order::AsGenerated),
    ("mixed-sizes", Rectangles::MixedSizes, Order::AsGenerated),
    ("unequal-rates", Rectangles::UnequalRates, Order::AsGenerated),
    ("even", Rectangles::Osborn, Order::Bursts(usize::MAX)),
    ("bursty", Rectangles::Osborn, Order::Bursts(30)),
    ("sorted", Rectangles::Osborn, Order::Sorted),
    ("jumping", Rectangles::Osborn, Order::Jumps(12)),
];

#[derive(Clone, Copy)]
enum Order {
    AsGenerated,
    /// The two sides share both extents, and take so many turns.
    Bursts(usize),
    Sorted,
    /// Both extents move to a new place so many times.
    Jumps(usize),
}

impl Order {
    fn apply(self, arrivals: &mut [(Side, Rectangle)]) {
        let len = arrivals.len();
        match self {
            Self::AsGenerated => {}
            Self::Bursts(turns) => {
                let shift = Rectangles::extent(len / 2, Side::Right)[0];
                for (at, (side, corners)) in arrivals.iter_mut().enumerate() {
                    *corners = corners.map(|it| if *side == Side::Right { it - shift } else { it });
                    *side = Side::BOTH[at / len.div_ceil(turns) % 2];
                }
            }
            Self::Sorted => arrivals.sort_by(|a, b| a.1[0].total_cmp(&b.1[0])),
            Self::Jumps(jumps) => {
                for (at, (_, [xmin, _, xmax, _])) in arrivals.iter_mut().enumerate() {
                    let shift = (at * jumps / len * len) as f64;
                    (*xmin, *xmax) = (*xmin + shift, *xmax + shift);
                }
            }
        }
    }
}

/// One line of `adaptive.csv`: the accuracy of each method in one run.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    workload: String,
    window_share: f64,
    seed: u64,
    fifo: f64,
    sliding_window_fifo: f64,
    sliding_window_lru: f64,
    incremental_fifo: f64,
    incremental_lru: f64,
    adaptive: f64,
    /// The gauge's errors over the six methods: the largest, and how many were within five points.
    worst_estimate: f64,
    near_estimates: usize,
}

const METHODS: [&str; 6] = [
    "Adaptive",
    "FIFO",
    "Sliding Window, FIFO",
    "Sliding Window, LRU",
    "Incremental, FIFO",
    "Incremental, LRU",
];

impl Row {
    fn accuracies(&self) -> [f64; METHODS.len()] {
        [
            self.adaptive,
            self.fifo,
            self.sliding_window_fifo,
            self.sliding_window_lru,
            self.incremental_fifo,
            self.incremental_lru,
        ]
    }
}

pub fn run(settings: &Settings, feeds: &[Feed]) -> Result<Vec<Row>> {
    let AdaptiveSettings { stream, window_shares, seeds } = &settings.adaptive;
    let real =
        |feed: &Feed| measure(&feed.name(), 0, feed.join(), &feed.arrivals()?, window_shares);
    let real = feeds.iter().map(real).collect::<Result<Vec<_>>>()?;
    let runs: Vec<_> =
        WORKLOADS.iter().flat_map(|it| (0..*seeds).map(move |round| (it, round))).collect();
    let bar = stage("Adaptive eviction", runs.len());
    let rows = runs.into_par_iter().map(|(&(name, rectangles, order), round)| {
        let seed = (settings.seed << 32).wrapping_add(round);
        let mut arrivals = Vec::from_iter(rectangles.generate(*stream, seed));
        order.apply(&mut arrivals);
        bar.inc(1);
        measure(name, seed, Join::new(Plane), &records(&arrivals)?, window_shares)
    });
    Ok([rows.collect::<Result<Vec<_>>>()?, real].concat().concat())
}

fn measure<S: Space>(
    workload: &str,
    seed: u64,
    join: Join<S>,
    arrivals: &[(Side, Record<S, ()>)],
    window_shares: &[f64],
) -> Result<Vec<Row>> {
    let all = run_join(join, arrivals)?.0.count;
    let row = |&window_share: &f64| {
        let join = join.window(((arrivals.len() as f64 * window_share) as usize).max(2)).gauged();
        let mut errors = Vec::new();
        let mut accuracy = |region, evict| -> Result<f64> {
            // A self-join has no region, so there each strategy is its eviction alone.
            let regional = join.region(region);
            let join = if regional.build::<()>().is_ok() { regional } else { join };
            let (pairs, recall) = run_join(join.evict(evict), arrivals)?;
            let accuracy = if all == 0 { 1.0 } else { pairs.count as f64 / all as f64 };
            errors.extend(recall.map(|it| (it.estimate - accuracy).abs()));
            Ok(accuracy)
        };
        Ok(Row {
            workload: workload.into(),
            window_share,
            seed,
            fifo: accuracy(Region::None, Evict::Fifo)?,
            sliding_window_fifo: accuracy(Region::SlidingWindow, Evict::Fifo)?,
            sliding_window_lru: accuracy(Region::SlidingWindow, Evict::Lru)?,
            incremental_fifo: accuracy(Region::Incremental, Evict::Fifo)?,
            incremental_lru: accuracy(Region::Incremental, Evict::Lru)?,
            adaptive: accuracy(Region::None, Evict::Adaptive)?,
            worst_estimate: errors.iter().copied().fold(0.0, f64::max),
            near_estimates: errors.iter().filter(|&&error| error <= 0.05).count(),
        })
    };
    window_shares.iter().map(row).collect()
}

/// Each method's mean accuracy on one workload, at each window.
struct Curves<'a> {
    workload: &'a str,
    points: Vec<(f64, [f64; METHODS.len()])>,
}

impl<'a> Curves<'a> {
    fn of(rows: &'a [Row], window_shares: &[f64]) -> Self {
        let point = |&share: &f64| {
            let runs: Vec<_> = rows.iter().filter(|row| row.window_share == share).collect();
            let total =
                |method: usize| runs.iter().map(|row| row.accuracies()[method]).sum::<f64>();
            (share * 100.0, std::array::from_fn(|method| total(method) / runs.len() as f64))
        };
        Self { workload: &rows[0].workload, points: window_shares.iter().map(point).collect() }
    }

    fn claim(&self) -> Claim {
        let leads = self.points.iter().map(|(percent, [adaptive, rivals @ ..])| {
            (percent, adaptive / rivals.iter().copied().fold(0.0, f64::max))
        });
        let words: Vec<_> =
            leads.clone().map(|(percent, lead)| format!("{lead:.2}× at {percent}%")).collect();
        let statement = "Adaptive finds at least 0.97 times the pairs of the best other method";
        Claim::new(self.workload, statement, words.join(", "), leads.map(|(_, lead)| lead >= 0.97))
    }

    fn figure(&self, number: u32) -> Figure {
        let series = |(method, name): (usize, &&str)| Series {
            name: name.to_string(),
            stroke: Stroke { colour: [0, 6, 1, 1, 2, 2][method], is_dashed: name.ends_with("LRU") },
            points: self
                .points
                .iter()
                .map(|(percent, means)| (*percent, means[method] * 100.0))
                .collect(),
            spread: Vec::new(),
        };
        let series = METHODS.iter().enumerate().map(series).collect();
        Figure {
            number,
            caption: format!("Accuracy by the size of the window: {}.", self.workload),
            x: Axis::Log("window, % of the records"),
            panels: vec![Panel { title: String::new(), y: Axis::Log("accuracy, %"), series }],
        }
    }
}

pub fn section(settings: &AdaptiveSettings, rows: &[Row]) -> Section {
    let AdaptiveSettings { stream, window_shares, seeds } = settings;
    let workloads: Vec<_> = rows
        .chunk_by(|a, b| a.workload == b.workload)
        .map(|rows| Curves::of(rows, window_shares))
        .collect();
    let near =
        rows.iter().map(|row| row.near_estimates).sum::<usize>() as f64 / (6 * rows.len()) as f64;
    let worst = rows.iter().map(|row| row.worst_estimate * 100.0).fold(0.0, f64::max);
    let measured = format!(
        "{:.1}% of {} runs; the worst is {} points off",
        near * 100.0,
        6 * rows.len(),
        between(&[worst])
    );
    let gauge = Claim::new(
        "all",
        "The estimate of recall is within 5 points in 95% of runs",
        measured,
        [near >= 0.95],
    );
    Section {
        title: "Beyond the paper: adaptive eviction, and the estimate of recall",
        method: vec![format!(
            "Two streams of {stream} rectangles are joined with a window of some share of all the records, over \
             {seeds} seeds. The other methods are a plain FIFO window, and Sliding Window and Incremental with \
             either eviction. Even and bursty streams share one extent, and take turns by the record or 30 times. \
             Sorted ones sweep along x, and jumping ones move to a new place 12 times. Real feeds are \
             taken as their files have them, with no span; a self-join has no region."
        )],
        checks: Vec::new(),
        claimant: "Our aim",
        claims: workloads.iter().map(Curves::claim).chain([gauge]).collect(),
        figures: workloads.iter().zip(1..).map(|(curves, number)| curves.figure(number)).collect(),
    }
}
