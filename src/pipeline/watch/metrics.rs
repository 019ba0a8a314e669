//! The figures, for Prometheus.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::registry::Registry;

use super::view::View;
use crate::pipeline::stats::{Figures, Stats, cpu_seconds};
use crate::pipeline::writer::Latencies;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// In microseconds.
const LATENCY_BUCKETS: [u64; 13] = [
    10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000,
    10_000_000,
];

type Count = fn(&Figures) -> u64;

const FOR_EACH_INPUT: [(&str, &str, Count); 7] = [
    ("read", "Records read", |it| it.read),
    ("skipped", "Records with no position", |it| it.skipped),
    ("filtered", "Records that failed --where, or had no side", |it| it.filtered),
    ("rejected", "Records that could not be read", |it| it.rejected),
    ("late", "Records further behind than --lateness", |it| it.late),
    ("pruned", "Records outside the common region", |it| it.pruned),
    ("evicted", "Records that a full window dropped", |it| it.evicted),
];

pub fn encode(view: Arc<View>, latencies: &Latencies) -> String {
    let (mut registry, mut out) = (Registry::with_prefix("conjunct"), String::new());
    registry.register_collector(Box::new(Metrics { view, latencies: latencies.clone() }));
    // Writing to a string cannot fail.
    _ = text::encode(&mut out, &registry);
    out
}

#[derive(Debug)]
struct Metrics {
    view: Arc<View>,
    latencies: Latencies,
}

impl Collector for Metrics {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let stats = &self.view.stats;
        for (name, help, count) in FOR_EACH_INPUT {
            let mut family = out.encode_descriptor(name, help, None, Counter)?;
            for figures in &stats.inputs {
                counter(family.encode_family(&[("input", figures.label)])?, count(figures))?;
            }
        }
        let mut held = out.encode_descriptor("held", "Records held", None, Gauge)?;
        let [left, right] = stats.operators.sides;
        for (holder, counts) in
            [("left", left), ("right", right), ("matcher", stats.operators.matcher)]
        {
            held.encode_family(&[("by", holder)])?.encode_gauge(&counts.held)?;
        }
        for (name, help, count) in counters(stats) {
            counter(out.encode_descriptor(name, help, None, Counter)?, count)?;
        }
        for (name, help, kind, value) in measures(stats) {
            let Some(value) = value else { continue };
            let mut metric = out.encode_descriptor(name, help, None, kind)?;
            match kind {
                Counter => metric.encode_counter::<NoLabelSet, _, f64>(&value, None)?,
                _ => metric.encode_gauge(&value)?,
            }
        }
        let help = "From reading a result's last record to writing the result";
        self.latency(out.encode_descriptor("latency_seconds", help, None, Histogram)?)
    }
}

impl Metrics {
    fn latency(&self, mut out: MetricEncoder) -> fmt::Result {
        let bounds =
            LATENCY_BUCKETS.map(|micros| micros as f64 / 1e6).into_iter().chain([f64::INFINITY]);
        let (mut buckets, micros): (Vec<_>, _) =
            (bounds.map(|it| (it, 0)).collect(), self.latencies.histogram());
        for step in micros.iter_recorded() {
            let bucket = LATENCY_BUCKETS.partition_point(|&bound| bound < step.value_iterated_to());
            buckets[bucket].1 += step.count_at_value();
        }
        let seconds = micros.mean() * micros.len() as f64 / 1e6;
        out.encode_histogram::<NoLabelSet>(seconds, micros.len(), &buckets, None)
    }
}

fn counter(mut out: MetricEncoder, count: u64) -> fmt::Result {
    out.encode_counter::<NoLabelSet, _, f64>(&count, None)
}

fn counters(stats: &Stats) -> [(&'static str, &'static str, u64); 7] {
    let operators = &stats.operators;
    [
        ("pairs", "Pairs found", stats.pairs.unwrap_or(0)),
        ("matches", "Matches found", stats.matches.unwrap_or(0)),
        ("unmatched", "Records written for having no partner", operators.answers.unmatched),
        ("encounters", "Encounters begun", operators.answers.encounters),
        ("partial", "Results that became final early", operators.answers.partial),
        ("matcher_evicted", "Points that the matcher's window dropped", operators.matcher.evicted),
        ("checkpoints", "Checkpoints saved by this process", stats.health.checkpoints),
    ]
}

/// Each is left out while it is unknown.
fn measures(stats: &Stats) -> [(&'static str, &'static str, MetricType, Option<f64>); 9] {
    let (health, recall) = (stats.health, stats.operators.recall);
    let saved_at = health.saved_at.map(|it| it.as_nanos() as f64 / 1e9);
    [
        (
            "held_bytes",
            "Memory that counts against --max-memory",
            Gauge,
            Some(health.held_bytes as f64),
        ),
        ("max_memory_bytes", "--max-memory", Gauge, Some(health.memory_limit as f64)),
        (
            "waiting",
            "1 while an input waits for memory",
            Gauge,
            Some(health.waiting.is_some().into()),
        ),
        ("recall_estimate", "The share of the pairs found", Gauge, recall.map(|it| it.estimate)),
        ("recall_least", "The lower end of its interval", Gauge, recall.map(|it| it.interval[0])),
        ("recall_most", "The upper end of its interval", Gauge, recall.map(|it| it.interval[1])),
        ("checkpoint_timestamp_seconds", "When the last checkpoint was saved", Gauge, saved_at),
        (
            "gap_seconds",
            "The gap in the feeds before this process",
            Gauge,
            health.gap.map(|it| it.as_secs_f64()),
        ),
        ("cpu_seconds", "Processor time of this process", Counter, cpu_seconds()),
    ]
}
