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
        let (job, report) = (context.job, &stats.operators);
        let warn = |message| (context.notify)(Notice::Warning(message));
        let sides: &[(&str, Counts)] = if job.is_self() {
            &[("input", report.sides[0])]
        } else if job.is_join {
            &[("left", report.sides[0]), ("right", report.sides[1])]
        } else {
            &[("input", report.matcher)]
        };
        for (&(label, counts), advised) in sides.iter().zip(&mut self.advised) {
            // The advice is repeated only when it has doubled, and at the end if it has changed.
            let needed = counts.lateness_needed;
            if needed > *advised && (is_final || needed >= advised.saturating_mul(2)) {
                *advised = needed;
                let or_idle =
                    job.idle().map_or("", |_| ", or if the input had been silent, a longer --idle");
                let seconds = needed.as_nanos().div_ceil(1_000_000) as f64 / 1e3;
                warn(format!(
                    "{label} records came late, and may have missed results; --lateness {seconds}s would have served{or_idle}"
                ));
            }
            if counts.outside_extent > 0 && self.given.insert(("extent", label)) {
                warn(format!(
                    "a {label} record lies outside --{label}-extent, so pairs may be lost; widen the extent"
                ));
            }
        }

        let [pushed, pruned] = [|it: &Counts| it.pushed, |it: &Counts| it.pruned]
            .map(|count| report.sides.iter().map(count).sum::<u64>());
        let prunes_most = (is_final || pushed >= ENOUGH_TO_JUDGE) && pruned * 10 > pushed * 9;
        if report.region_is_empty && self.given.insert(("region", "")) {
            let cause = if job.estimates_region() {
                "the two sides' first records"
            } else {
                "the two extents"
            };
            warn(format!(
                "the common region is empty, as {cause} do not overlap, so every record is now pruned; try --region none"
            ));
        } else if job.estimates_region() && prunes_most && self.given.insert(("region", "")) {
            warn("the estimated region prunes over 90% of the records, so it may be too small; try --region none, or a larger --window".into());
        }

        // A live run cannot wait for its end, but a passing doubt should not use up the warning.
        let is_low = |it: &Recall| match is_final {
            true => it.estimate < LOW_RECALL,
            false => job.is_live() && it.interval[1] < LOW_RECALL,
        };
        if let Some(recall) = report.recall.filter(is_low)
            && self.given.insert(("recall", ""))
        {
            let evicts = report.sides.iter().any(|it| it.evicted > 0);
            let remedies = [
                (evicts, "a larger --window"),
                (pruned > 0 && job.estimates_region(), "--region none"),
            ];
            let remedies: Vec<_> = remedies.iter().filter(|it| it.0).map(|it| it.1).collect();
            warn(format!(
                "only about {:.1}% of the pairs are being found; {} would find more",
                recall.estimate * 100.0,
                remedies.join(" or ")
            ));
        }

        if let ([left, right], Some(0), true) = (&stats.inputs[..], stats.pairs, is_final)
            && let (Some(ours), Some(theirs)) = (left.times, right.times)
            && (ours.1 < theirs.0 || theirs.1 < ours.0)
        {
            let [ours, theirs] =
                [ours, theirs].map(|(first, last)| format!("{} to {}", iso(first), iso(last)));
            warn(format!(
                "the left times run from {ours}, and the right from {theirs}; if either is misread, as a spreadsheet's day numbers would be, save it as dates or see --time-format"
            ));
        }

        for (input, counts) in job.inputs.iter().zip(report.sides) {
            let goes_first = job.is_live() && !input.is_live && job.time_order().is_none();
            if goes_first && counts.evicted > 0 && self.given.insert(("file", "")) {
                warn(format!(
                    "{} is read first, and does not fit in the window beside the live input's records, so pairs are lost; hold it whole with --table",
                    input.source
                ));
            }
        }

        for (input, figures) in job.inputs.iter().zip(&stats.inputs) {
            let is_due = is_final || figures.has_ended || figures.read >= ENOUGH_TO_JUDGE_FIELDS;
            if is_due && self.given.insert(("fields", figures.label)) {
                about_fields(input, figures).into_iter().for_each(warn);
            }
        }

        let rule =
            job.inputs[0].wanted.side.as_ref().filter(|_| is_final && stats.inputs[0].filtered > 0);
        for side in stats.inputs.iter().skip(1).filter(|side| rule.is_some() && side.read == 0) {
            warn(format!("no record had {}; check the values given to --side", side.origin));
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
