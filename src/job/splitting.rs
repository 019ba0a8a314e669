//! Whether a job can be split into tiles that know nothing of each other, and how far they overlap.

use super::Job;
use crate::failure::{Outcome, refuse};
use crate::io::spaces::Named;
use crate::record::Side;

impl Job {
    /// `is_endless` is whether the records come as a stream.
    pub fn refuse_splitting(&self, is_endless: bool) -> Outcome {
        let (output, running) = (&self.shared.output, self.running());
        let is_counted = self.match_window().is_some();
        let is_open_ended = self.shared.pattern.size.is_some_and(|sizes| sizes.max.is_none());
        let is_chained = self.is_join && self.has_pattern();
        let files =
            [&output.output, &output.stats, &output.rejects, &running.checkpoint, &running.report];
        let obstacles = [
            (is_counted, "--window", "what it holds depends on every record everywhere"),
            (
                self.estimates_region(),
                "an estimated --region",
                "it depends on every record everywhere",
            ),
            (is_open_ended, "a --size with no maximum", "a match could reach across all of them"),
            (self.pairing.latest, "--latest", "a key's next record may be in another"),
            (self.has_encounters(), "--encounters", "two keys may meet in one after another"),
            (self.at().is_some(), "--at", "a record's first partner may be in another"),
            (
                is_chained && self.has_radii(),
                "--pattern with a radius",
                "a pair could lie anywhere",
            ),
            (
                is_chained && self.has_question(),
                "--pattern with --nearest",
                "the nearest may be in another; join first, and then match",
            ),
            (
                output.count || output.limit.is_some(),
                "--count or --limit",
                "use the DataFrame's own",
            ),
            (
                files.iter().any(|it| it.is_some()) || running.serve.is_some(),
                "a file to write, or --serve,",
                "use Spark's own writers and checkpoints",
            ),
            (
                is_endless && self.has_question(),
                "--nearest or --how on a stream",
                "an answer may be in any of them",
            ),
            (
                is_endless && is_chained,
                "--pattern after a join of streams",
                "match the pairs in a second query",
            ),
            (
                is_endless && self.table().is_some(),
                "--table on a stream",
                "join each micro-batch in foreachBatch",
            ),
            (
                is_endless && self.span().is_none(),
                "a stream with no --span",
                "its state would never stop growing",
            ),
        ];
        match obstacles.into_iter().find(|(is_there, ..)| *is_there) {
            Some((_, what, reason)) => refuse!("{what} cannot be split among partitions: {reason}"),
            None => Ok(()),
        }
    }

    /// How far each record is grown, so that those of any one result all overlap.
    pub fn halo<S: Named>(&self) -> Outcome<f64> {
        let pair = S::reach(self.join_settings::<S>()?.distance()).margin;
        // A pair's point is half that from its records.
        let matched = self.finder::<S>()?.map_or(0.0, |(finder, _)| finder.reach());
        Ok((pair + matched) / 2.0)
    }

    pub fn nearest(&self) -> Option<Side> {
        self.asking.nearest.map(Side::from)
    }
}
