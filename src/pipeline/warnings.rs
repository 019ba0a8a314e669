//! Warnings that the figures of a run call for. Each is given as soon as it is due, and once.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::Context;
use super::stats::{Figures, Stats};
use crate::failure::{Notice, Notify, quoted};
use crate::io::fields::time::iso;
use crate::job::{Input, Job};
use crate::join::Recall;
use crate::record::Counts;

/// While a run goes on, the share that is pruned is judged only after this many records.
const ENOUGH_TO_JUDGE: u64 = 100_000;

/// The same, for the fields of a live input.
const ENOUGH_TO_JUDGE_FIELDS: u64 = 10_000;
const LOW_RECALL: f64 = 0.9;

/// What the options alone call for.
pub fn at_the_start(job: &Job, notify: &Notify) {
    for wanted in
        job.inputs.iter().map(|input| &input.wanted).filter(|it| it.may_be_in_local_time())
    {
        let flag = wanted.flag_prefix;
        notify(Notice::Remark(format!(
            "SBS times are read as UTC, as readsb writes them; dump1090-fa's are local, and need {flag}time-zone"
        )));
    }
    if job.has_encounters() && job.pairs_at_any_time_apart() {
        let remark = "with no --span, records pair however far apart their times are, so passing where another once was is an encounter";
        notify(Notice::Warning(remark.into()));
    }
    if job.grows_without_bound() {
        let remark = "with no --window or --span, every record that could still pair or match is kept, so memory will grow";
        notify(Notice::Warning(remark.into()));
    }
}

#[derive(Default)]
pub struct Warnings {
    given: HashSet<(&'static str, &'static str)>,
    /// For each side, the lateness that was last advised.
    advised: [Duration; 2],
}

impl Warnings {
    pub fn review(&mut self, context: &Context, stats: &Stats, is_final: bool) {
        let mut review = Review { job: context.job, stats, is_final, past: self, due: Vec::new() };
        review.sides();
        review.region();
        review.recall();
        review.times();
        review.file_beside_feed();
        review.fields();
        review.side_values();
        review.due.into_iter().for_each(|message| (context.notify)(Notice::Warning(message)));
    }
}

/// One look at the figures.
struct Review<'a> {
    job: &'a Job,
    stats: &'a Stats,
    is_final: bool,
    past: &'a mut Warnings,
    due: Vec<String>,
}

impl Review<'_> {
    fn is_first(&mut self, topic: &'static str, label: &'static str) -> bool {
        self.past.given.insert((topic, label))
    }

    fn total(&self, count: fn(&Counts) -> u64) -> u64 {
        self.stats.operators.sides.iter().map(count).sum()
    }

    fn sides(&mut self) {
        let report = &self.stats.operators;
        let sides: &[(&str, Counts)] = if self.job.is_self() {
            &[("input", report.sides[0])]
        } else if self.job.is_join {
            &[("left", report.sides[0]), ("right", report.sides[1])]
        } else {
            &[("input", report.matcher)]
        };
        for (side, &(label, counts)) in sides.iter().enumerate() {
            self.lateness(side, label, counts.lateness_needed);
            if counts.outside_extent > 0 && self.is_first("extent", label) {
                self.due.push(format!(
                    "a {label} record lies outside --{label}-extent, so pairs may be lost; widen the extent"
                ));
            }
        }
    }

    /// The advice is repeated only when it has doubled, and at the end if it has changed.
    fn lateness(&mut self, side: usize, label: &str, needed: Duration) {
        let (job, advised) = (self.job, &mut self.past.advised[side]);
        if needed <= *advised || !self.is_final && needed < advised.saturating_mul(2) {
            return;
        }
        *advised = needed;
        let harm = match job.table() {
            Some(_) if !job.has_encounters() && !job.has_pattern() => {
                "though they missed nothing of the table"
            }
            _ => "and may have missed results",
        };
        let or_idle =
            job.idle().map_or_default(|_| ", or if the input had been silent, a longer --idle");
        let seconds = needed.as_nanos().div_ceil(1_000_000) as f64 / 1e3;
        self.due.push(format!(
            "{label} records came late, {harm}; --lateness {seconds}s would have served{or_idle}"
        ));
    }

    fn region(&mut self) {
        let (pushed, pruned) = (self.total(|it| it.pushed), self.total(|it| it.pruned));
        let prunes_most = (self.is_final || pushed >= ENOUGH_TO_JUDGE) && pruned * 10 > pushed * 9;
        let is_estimate = self.job.estimates_region();
        if self.stats.operators.region_is_empty && self.is_first("region", "") {
            let cause =
                if is_estimate { "the two sides' first records" } else { "the two extents" };
            self.due.push(format!(
                "the common region is empty, as {cause} do not overlap, so every record is now pruned; try --region none"
            ));
        } else if is_estimate && prunes_most && self.is_first("region", "") {
            self.due.push("the estimated region prunes over 90% of the records, so it may be too small; try --region none, or a larger --window".into());
        }
    }

    fn recall(&mut self) {
        // A live run cannot wait for its end, but a passing doubt should not use up the warning.
        let is_low = |it: &Recall| match self.is_final {
            true => it.estimate < LOW_RECALL,
            false => self.job.is_live() && it.interval[1] < LOW_RECALL,
        };
        let low = self.stats.operators.recall.filter(is_low);
        let Some(recall) = low.filter(|_| self.is_first("recall", "")) else { return };
        let remedies = [
            (self.total(|it| it.evicted) > 0, "a larger --window"),
            (self.total(|it| it.pruned) > 0 && self.job.estimates_region(), "--region none"),
        ];
        let remedies: Vec<_> = remedies.iter().filter(|it| it.0).map(|it| it.1).collect();
        let (share, remedies) = (recall.estimate * 100.0, remedies.join(" or "));
        self.due.push(match self.job.having() {
            [] => format!("only about {share:.1}% of the pairs are being found; {remedies} would find more"),
            _ => format!(
                "only about {share:.1}% of the pairs are being found before --having; if the rest could pass it, {remedies} would find more"
            ),
        });
    }

    fn times(&mut self) {
        if let ([left, right], Some(0), true) =
            (&self.stats.inputs[..], self.stats.pairs, self.is_final)
            && let (Some(ours), Some(theirs)) = (left.times, right.times)
            && (ours.1 < theirs.0 || theirs.1 < ours.0)
        {
            let [ours, theirs] =
                [ours, theirs].map(|(first, last)| format!("{} to {}", iso(first), iso(last)));
            self.due.push(format!(
                "the left times run from {ours}, and the right from {theirs}; if either is misread, as a spreadsheet's day numbers would be, save it as dates or see --time-format"
            ));
        }
    }

    fn file_beside_feed(&mut self) {
        let job = self.job;
        for (input, counts) in job.inputs.iter().zip(self.stats.operators.sides) {
            let goes_first = job.is_live() && !input.is_live && job.time_order().is_none();
            if goes_first && counts.evicted > 0 && self.is_first("file", "") {
                self.due.push(format!(
                    "{} is read first, and does not fit in the window beside the live input's records, so pairs are lost; hold it whole with --table",
                    input.source
                ));
            }
        }
    }

    fn fields(&mut self) {
        for (input, figures) in self.job.inputs.iter().zip(&self.stats.inputs) {
            let is_due =
                self.is_final || figures.has_ended || figures.read >= ENOUGH_TO_JUDGE_FIELDS;
            if is_due && self.is_first("fields", figures.label) {
                self.due.extend(about_fields(input, figures));
            }
        }
    }

    fn side_values(&mut self) {
        let inputs = &self.stats.inputs;
        if self.is_final && self.job.inputs[0].wanted.side.is_some() && inputs[0].filtered > 0 {
            for side in inputs[1..].iter().filter(|side| side.read == 0) {
                self.due.push(format!(
                    "no record had {}; check the values given to --side",
                    side.origin
                ));
            }
        }
    }
}

fn about_fields(input: &Input, figures: &Figures) -> BTreeSet<String> {
    let (source, wanted, read) = (&input.source, &input.wanted, figures.read);
    let subject = if figures.has_ended {
        format!("no record of {source}")
    } else {
        format!("no record of {source} so far")
    };
    let unseen =
        |(name, user): &(String, _)| format!("{subject} has a field {} for {user}", quoted(name));
    let mut warnings: BTreeSet<_> = figures.unseen.iter().map(unseen).collect();
    let is_nothing = figures.fields.is_none() && figures.times.is_none();
    warnings.extend(match read {
        0 if wanted.is_reference && figures.has_ended => {
            Some(format!("the table {source} is empty"))
        }
        0 => None,
        _ if figures.skipped == read && is_nothing => Some(format!(
            "{subject} has a position; `conjunct inspect` lists its fields, and --fields names them"
        )),
        _ if figures.filtered == read && figures.has_ended && !wanted.filters.is_empty() => Some(
            format!("{subject} passes --where; --left-where and --right-where are for one input"),
        ),
        _ => None,
    });
    warnings
}
