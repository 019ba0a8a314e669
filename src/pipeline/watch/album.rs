//! Samples of a run's records and results, gathered as they pass.

use super::sample::{Recent, Spread};
use super::view::{Frame, Sketch, View, frame};
use crate::constellation::Match;
use crate::io::chunk::{Chunk, Fate};
use crate::io::kept::{Kept, KeptPair};
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::io::table::Tables;
use crate::io::write::record_as_json;
use crate::job::Job;
use crate::pipeline::engine::Arrival;
use crate::pipeline::stats::Stats;
use crate::question::Answer;
use crate::record::Record;
use crate::space::Measure;

/// For each side.
pub const MOST_RECORDS: usize = 3000;
const MOST_PAIRS: usize = 400;
const MOST_MATCHES: usize = 40;
const MOST_MOMENTS: usize = 240;
const LONGEST_LABEL: usize = 160;

/// A report shows results from the whole run, and the live page the latest.
struct Samples {
    spread: Option<Spread<Sketch>>,
    recent: Option<Recent<Sketch>>,
}

impl Samples {
    fn new(job: &Job, most: usize) -> Self {
        Self {
            spread: job.running().report.as_ref().map(|_| Spread::new(most)),
            recent: job.running().serve.as_ref().map(|_| Recent::new(most)),
        }
    }

    #[inline]
    fn offer(&mut self, make: impl Fn() -> Sketch) {
        self.spread.iter_mut().for_each(|sample| sample.offer(&make));
        self.recent.iter_mut().for_each(|sample| sample.offer(&make));
    }

    fn latest(&mut self) -> Vec<Sketch> {
        self.recent.iter_mut().for_each(Recent::refill);
        self.recent.iter().flat_map(|sample| &sample.items).cloned().collect()
    }

    fn throughout(self) -> Vec<Sketch> {
        self.spread.map(|sample| sample.items).unwrap_or_default()
    }
}

pub struct Album {
    tables: Tables,
    is_join: bool,
    /// Only for a report, as nothing is held in the end.
    records: Option<[Spread<Frame>; 2]>,
    pairs: Samples,
    matches: Samples,
    moments: Spread<(f64, u64, u64)>,
}

impl Album {
    pub fn wanted_by(job: &Job, tables: &Tables) -> Option<Self> {
        let (has_report, is_served) =
            (job.running().report.is_some(), job.running().serve.is_some());
        (has_report || is_served).then(|| Self {
            tables: tables.clone(),
            is_join: job.is_join,
            records: has_report.then(|| [MOST_RECORDS; 2].map(Spread::new)),
            pairs: Samples::new(job, MOST_PAIRS),
            matches: Samples::new(job, MOST_MATCHES),
            moments: Spread::new(MOST_MOMENTS),
        })
    }

    pub fn see_chunk(&mut self, input: usize, chunk: &Chunk, space: SpaceKind) {
        fn see<S: Named>(sides: &mut [Spread<Frame>; 2], input: usize, chunk: &Chunk) {
            for Arrival { side, row, .. } in Arrival::all_in(input, chunk) {
                if chunk.rows[row as usize].fate == Fate::Accepted {
                    sides[side as usize].offer(|| frame(chunk.record::<S>(row as usize).shape));
                }
            }
        }
        self.records.iter_mut().for_each(|sides| in_space!(space, see(sides, input, chunk)));
    }

    #[inline]
    pub fn see_answer<S: Named>(&mut self, answer: &Answer<S, &[u8]>) {
        if let Answer::Pair { pair, .. } | Answer::Encounter { pair, .. } = answer {
            self.pairs.offer(|| sketch(&[pair.left, pair.right], pair.distance(), &self.tables));
        }
    }

    /// For a pair that has no outlines.
    #[inline]
    pub fn see_pair<'a, S: Named>(&mut self, records: impl Fn() -> [Record<S, &'a [u8]>; 2]) {
        self.pairs.offer(|| {
            let both @ [left, right] = records();
            sketch(&both, left.shape.distance(&right.shape), &self.tables)
        });
    }

    pub fn see_match<S: Named>(&mut self, found: &Match<S, &[u8]>) {
        // After a join, a member goes by its left record.
        let left = |payload| {
            KeptPair::read(payload).filter(|_| self.is_join).map_or(payload, |it| it.records[0])
        };
        self.matches.offer(|| sketch(&found.clone().map(left).members, found.size, &self.tables));
    }

    pub fn note_progress(&mut self, stats: &Stats) {
        self.moments.offer(|| moment(stats));
    }

    pub fn at_present(&mut self, stats: Stats, space: SpaceKind, records: [Vec<Frame>; 3]) -> View {
        let moments = self.moments.items.iter().copied().chain([moment(&stats)]).collect();
        let (pairs, matches) = (self.pairs.latest(), self.matches.latest());
        View { is_finished: false, space, stats, records, pairs, matches, moments }
    }

    pub fn in_the_end(self, stats: Stats, space: SpaceKind) -> View {
        let [left, right] = self.records.map(|sides| sides.map(|it| it.items)).unwrap_or_default();
        let moments = self.moments.items.into_iter().chain([moment(&stats)]).collect();
        let (pairs, matches) = (self.pairs.throughout(), self.matches.throughout());
        View {
            is_finished: true,
            space,
            stats,
            records: [left, right, Vec::new()],
            pairs,
            matches,
            moments,
        }
    }
}

fn moment(stats: &Stats) -> (f64, u64, u64) {
    (stats.elapsed.as_secs_f64(), stats.read(), stats.pairs.or(stats.matches).unwrap_or(0))
}

#[cold]
fn sketch<S: Named>(records: &[Record<S, &[u8]>], length: S::Distance, tables: &Tables) -> Sketch {
    let label = |record: &Record<S, &[u8]>| match Kept::read(record.payload) {
        Kept::Nothing => String::new(),
        kept => String::from_utf8_lossy(&record_as_json(kept, tables))
            .chars()
            .take(LONGEST_LABEL)
            .collect(),
    };
    Sketch {
        frames: records.iter().map(|record| frame(record.shape)).collect(),
        labels: records.iter().map(label).collect(),
        length: length.value(),
    }
}
