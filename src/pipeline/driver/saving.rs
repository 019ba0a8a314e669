//! What of a driver goes into a checkpoint, and how it goes on from one.

use std::time::{Duration, SystemTime};

use super::Driver;
use crate::failure::{Notice, Outcome};
use crate::io::fields::time::iso;
use crate::io::table::Table;
use crate::pipeline::checkpoint::{Checkpoints, Milestones, Progress, Resumption};
use crate::pipeline::engine;
use crate::pipeline::feed::Feed;
use crate::record::Time;

/// A signal to a whole pipeline is noticed within this time of its effects.
const SIGNAL_DELAY: Duration = Duration::from_millis(100);

impl Driver<'_> {
    /// Goes on from the folder's checkpoint. With none there, it claims the folder for this job.
    pub fn keep(&mut self, checkpoints: Checkpoints, resumption: Option<Resumption>) -> Outcome {
        let is_new = resumption.as_ref().is_none_or(|it| it.progress.is_none());
        if let Some(resumption) = resumption {
            self.resume(&checkpoints, resumption)?;
        }
        self.checkpoints = Some(checkpoints);
        if is_new { self.save() } else { Ok(()) }
    }

    fn resume(&mut self, checkpoints: &Checkpoints, resumption: Resumption) -> Outcome {
        let Resumption { saved_at, progress, columns, kept, mut operators } = resumption;
        let (notify, folder) = (self.context.notify, checkpoints.folder().display());
        let results = progress.as_ref().map_or(0, |it| it.results);
        self.outlet.resume(results, columns, kept[0] > 0);
        let Some(progress) = progress else {
            let output = if kept[0] > 0 { ", and adds to its results" } else { "" };
            notify(Notice::Remark(format!(
                "the run in {folder} was complete, so this one starts anew{output}"
            )));
            return Ok(());
        };
        if let Some(space) = progress.space {
            let mut engine = engine::start(space, self.context)?;
            engine
                .restore(progress.answers, &mut operators)
                .map_err(|it| checkpoints.refusal(it))?;
            self.engine = Some((space, engine));
        }
        self.feeds.iter_mut().zip(progress.positions).for_each(|(feed, it)| feed.resume(it));
        (self.ended, self.early_times) = (progress.ended, progress.early_times);
        (self.replayed_rows, self.health.read_before) = (progress.file_rows, self.stats().read());

        let (when, held) = (iso(saved_at), self.report().held());
        let records = if held == 1 { "record" } else { "records" };
        notify(Notice::Remark(format!(
            "resuming from {folder}, as it was at {when}, with {held} {records} held"
        )));
        for feed in self.feeds.iter().filter(|it| it.has_ended && !it.input.wanted.is_reference) {
            let source = &feed.input.source;
            notify(Notice::Warning(format!("{source} had ended by then, so it is not read again")));
        }
        if !self.job().is_replayable() {
            let gap = Duration::from_nanos(saved_at.apart_from(SystemTime::now().into()).0);
            self.health.gap = Some(gap);
            notify(Notice::Warning(format!(
                "there is a gap of {:.1} s: what was sent since {when} cannot be read again, so it is not in the window",
                gap.as_secs_f64()
            )));
        } else if self.job().output.destination.path().is_none() && !self.job().only_counts() {
            notify(Notice::Warning(format!(
                "any results since {when} will come again; with -o FILE, each comes once"
            )));
        }
        Ok(())
    }

    pub(super) fn save_if_due(&mut self) -> Outcome {
        let Some(checkpoints) = &self.checkpoints else { return Ok(()) };
        if !checkpoints.knows(self.milestones()) {
            // No result may be written until this one is in its place.
            self.save()?;
            return self.checkpoints.as_mut().map_or(Ok(()), Checkpoints::settle);
        }
        if checkpoints.is_due(self.steps()) { self.save() } else { Ok(()) }
    }

    /// An input to read a little further after a signal, so that the run can be saved.
    pub fn unsettled_input(&self) -> Option<usize> {
        let may_save = self.checkpoints.is_some() && self.is_done() && !self.outlet.must_stop();
        self.feeds.iter().position(|feed| may_save && feed.is_between_offsets)
    }

    /// Ctrl-C ends a pipe's writer too. Such an end is taken back, so that the window is saved.
    pub fn was_interrupted(&mut self, input: usize) -> bool {
        if self.checkpoints.is_some() {
            self.wait_for_any(&[], SIGNAL_DELAY);
            self.feeds[input].has_ended = !self.context.stop.is_requested();
        }
        !self.feeds[input].has_ended
    }

    /// A number that rises whenever there is something new to save.
    fn steps(&self) -> u64 {
        let read: u64 = self.feeds.iter().map(|feed| feed.tally.read(None)).sum();
        read + self.file_rows + self.outlet.results()
    }

    fn milestones(&self) -> Milestones {
        let is_added_to = !self.job().is_replayable();
        Milestones {
            has_begun: is_added_to && self.feeds.iter().any(|feed| feed.schema.is_some()),
            has_columns: is_added_to && self.outlet.columns().is_some(),
            partitions: self.feeds.iter().map(Feed::partitions).sum(),
        }
    }

    /// Saves, unless the run is at no point that it could go on from.
    pub(super) fn save(&mut self) -> Outcome {
        let (steps, milestones) = (self.steps(), self.milestones());
        let Some(progress) = self.progress() else { return Ok(()) };
        let Some(checkpoints) = &mut self.checkpoints else { return Ok(()) };
        let engine = self.engine.as_ref().map(|(_, engine)| &**engine);
        checkpoints.save(self.context, &self.outlet, Some(progress), engine)?;
        checkpoints.note(steps, milestones);
        self.health.checkpoints += 1;
        self.health.saved_at = Some(Time::from(SystemTime::now()));
        Ok(())
    }

    fn progress(&self) -> Option<Progress> {
        // A table that comes through a pipe will come again from its start.
        let is_half_read = |feed: &Feed| {
            feed.input.is_live
                && feed.input.wanted.is_reference
                && !feed.has_ended
                && feed.tally.read(None) > 0
        };
        let is_mid_batch = self.is_tiled || self.outlet.is_full() || self.is_torn();
        if is_mid_batch || self.rows_to_replay() > 0 || self.feeds.iter().any(is_half_read) {
            return None;
        }
        let input_of = |table: &Table| {
            self.feeds.iter().position(|feed| table.is_for(&feed.input.wanted)).unwrap_or(0)
        };
        Some(Progress {
            positions: self.feeds.iter().map(Feed::position).collect::<Option<_>>()?,
            file_rows: self.file_rows,
            headers: self
                .context
                .tables
                .snapshot()
                .iter()
                .map(|it| (input_of(it), it.header.clone()))
                .collect(),
            ended: self.ended,
            early_times: self.early_times,
            space: self.engine.as_ref().map(|(space, _)| *space),
            answers: self.report().answers,
            results: self.outlet.results(),
        })
    }

    /// Waits until the last checkpoint is on the disk.
    pub(super) fn close_checkpoints(&mut self, is_complete: bool) -> Outcome {
        let Some(mut checkpoints) = self.checkpoints.take() else { return Ok(()) };
        if is_complete {
            checkpoints.save(self.context, &self.outlet, None, None)?;
        }
        checkpoints.settle()
    }
}
