//! All that the page shows at one moment.

use serde::Serialize;
use serde_json::json;

use crate::io::spaces::SpaceKind;
use crate::pipeline::stats::Stats;
use crate::pipeline::writer::Latencies;
use crate::space::{Shape, Space};

const PAGE: &str = include_str!("page.html");
const SCRIPT: &str = include_str!("page.js");

/// West, south, east and north.
pub type Frame = [f64; 4];

pub fn frame<S: Space>(shape: Shape<S>) -> Frame {
    let (min, max) = (shape.min(), shape.max());
    [min[0], min[1], max[0], max[1]]
}

/// A pair or a match.
#[derive(Clone, Debug, Serialize)]
pub struct Sketch {
    pub frames: Vec<Frame>,
    pub labels: Vec<String>,
    /// Its distance, or its size.
    pub length: f64,
}

#[derive(Debug)]
pub struct View {
    pub is_finished: bool,
    pub space: SpaceKind,
    pub stats: Stats,
    /// Left, right, and the matcher's after a join.
    pub records: [Vec<Frame>; 3],
    pub pairs: Vec<Sketch>,
    pub matches: Vec<Sketch>,
    /// Seconds into the run, with the records and the results so far.
    pub moments: Vec<(f64, u64, u64)>,
}

impl View {
    pub fn json(&self, latencies: &Latencies) -> String {
        let Self { is_finished, space, records, pairs, matches, moments, .. } = self;
        let stats = Stats { latency: latencies.summary(), ..self.stats.clone() };
        let inputs: Vec<_> = stats.inputs.iter().map(|it| (it.label, &it.origin)).collect();
        let view = json!({
            "finished": is_finished,
            "axes": space.axes(),
            "inputs": inputs,
            "joins": stats.pairs.is_some(),
            "seeks": stats.matches.is_some(),
            "held": stats.operators.held(),
            "bytes": [stats.health.held_bytes, stats.health.memory_limit],
            "waiting": stats.health.waiting,
            "stats": stats,
            "records": records,
            "pairs": pairs,
            "matches": matches,
            "moments": moments,
        });
        view.to_string()
    }

    /// One file that needs no other.
    pub fn page(&self, latencies: &Latencies) -> String {
        // With no bracket in it, a record's text cannot end the script that it stands in.
        let view = self.json(latencies).replace('<', "\\u003c");
        PAGE.replace("/*script*/", SCRIPT).replacen("/*view*/", &view, 1)
    }
}
