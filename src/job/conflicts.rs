//! Options that make no sense together, refused before any input is read.

use std::path::Path;

use same_file::Handle;

use super::Job;
use super::options::Strategy;
use crate::failure::{Outcome, refuse};
use crate::io::transport::Source;

/// The first of these flags that was given.
fn first_given(flags: &[(bool, &'static str)]) -> Option<&'static str> {
    flags.iter().find(|(is_given, _)| *is_given).map(|(_, flag)| *flag)
}

impl Job {
    pub(super) fn refuse_conflicts(&self) -> Outcome {
        self.refuse_input_conflicts()?;
        self.refuse_window_conflicts()?;
        self.refuse_pattern_conflicts()
    }

    fn refuse_input_conflicts(&self) -> Outcome {
        if let [left, right] = &self.inputs[..] {
            if left.source == Source::Stdin && right.source == Source::Stdin {
                refuse!(
                    "only one input can be stdin; if it carries both sides, name it once, with --side FIELD=A,B"
                );
            }
            return Ok(());
        }
        let sides = &self.sides;
        let per_input = [
            (!sides.left_fields.is_empty(), "--left-fields"),
            (!sides.right_fields.is_empty(), "--right-fields"),
            (sides.left_format.is_some(), "--left-format"),
            (sides.right_format.is_some(), "--right-format"),
            (sides.left_time_format.is_some(), "--left-time-format"),
            (sides.right_time_format.is_some(), "--right-time-format"),
        ];
        if let Some(flag) = first_given(&per_input) {
            refuse!(
                "{flag} is for one of two inputs, and --side reads a single feed; drop the side from the flag"
            );
        }
        Ok(())
    }

    fn refuse_window_conflicts(&self) -> Outcome {
        let (window, pairing, sides) = (&self.shared.window, &self.pairing, &self.sides);
        if window.evict.is_some() && self.match_window().is_none() {
            refuse!("--evict chooses what a full window drops, so it needs --window N");
        }
        let about_time = [
            (window.lateness.is_some(), "--lateness"),
            (sides.left_lateness.is_some(), "--left-lateness"),
            (sides.right_lateness.is_some(), "--right-lateness"),
            (sides.idle.is_some(), "--idle"),
        ];
        if let Some(flag) = first_given(&about_time).filter(|_| !self.needs_time()) {
            refuse!("{flag} says when records may expire, so it needs --span TIME");
        }
        match (pairing.region, [pairing.left_extent, pairing.right_extent].iter().flatten().count())
        {
            (Strategy::Spatial2, 2) => Ok(()),
            (Strategy::Spatial2, _) => {
                refuse!("--region spatial2 needs both --left-extent and --right-extent")
            }
            (_, 1..) => refuse!("--left-extent and --right-extent are only for --region spatial2"),
            (Strategy::SlidingWindow, _) if window.window.is_none() => {
                refuse!(
                    "--region sliding-window samples half a window from each side, so it needs --window N"
                )
            }
            _ => Ok(()),
        }
    }

    fn refuse_pattern_conflicts(&self) -> Outcome {
        let (pattern, downstream) = (&self.shared.pattern, &self.downstream);
        if pattern.pattern.is_none() {
            let about_pattern = [
                (pattern.tolerance.is_some(), "--tolerance"),
                (pattern.size.is_some(), "--size"),
                (pattern.stretch.is_some(), "--stretch"),
                (pattern.no_mirror, "--no-mirror"),
                (pattern.pattern_unit.is_some(), "--pattern-unit"),
                (!pattern.pattern_fields.is_empty(), "--pattern-fields"),
                (pattern.pattern_format.is_some(), "--pattern-format"),
                (downstream.at.is_some(), "--at"),
                (downstream.match_window.is_some(), "--match-window"),
                (downstream.match_span.is_some(), "--match-span"),
                (downstream.match_evict.is_some(), "--match-evict"),
            ];
            return first_given(&about_pattern).map_or(Ok(()), |flag| {
                refuse!("{flag} is for the matcher, so it needs --pattern FILE")
            });
        }
        if pattern.tolerance.is_none() {
            refuse!("--pattern needs --tolerance: a distance, or a share of the size such as 2%");
        }
        if downstream.match_evict.is_some() && self.match_window().is_none() {
            refuse!("--match-evict chooses what a full window drops, so it needs --match-window N");
        }
        let has_no_maximum = pattern.size.is_some_and(|sizes| sizes.max.is_none());
        if has_no_maximum
            && self.is_live()
            && self.match_window().is_none()
            && self.match_span().is_none()
        {
            refuse!(
                "with no largest --size, each record is tried against all that came before; on a live input, give a largest size, --window N or --span TIME"
            );
        }
        Ok(())
    }

    /// Refuses an output that is one of the inputs, or `also_read`, under any name.
    pub fn refuse_overwriting(&self, also_read: Option<&Path>) -> Outcome {
        // Only regular files are opened: opening a FIFO would wait for its other end.
        let identity = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        let of_input = |source: &Source| match source {
            Source::Stdin => Handle::stdin().ok(),
            Source::Path(path) => identity(path),
            _ => None,
        };
        let mut read: Vec<Handle> =
            self.inputs.iter().filter_map(|input| of_input(&input.source)).collect();
        read.extend(also_read.and_then(identity));

        let (results, stats) = (self.output.path.as_deref(), self.output.stats.as_deref());
        for (path, flag) in [(results, "--output"), (stats, "--stats")] {
            if let Some(path) =
                path.filter(|path| identity(path).is_some_and(|it| read.contains(&it)))
            {
                refuse!(
                    "{flag} would overwrite {}, which this job reads; name another file",
                    path.display()
                );
            }
        }
        if let (Some(results), Some(stats)) = (results, stats)
            && (std::path::absolute(results)? == std::path::absolute(stats)?
                || identity(results).is_some_and(|it| Some(it) == identity(stats)))
        {
            refuse!("--output and --stats name the same file");
        }
        Ok(())
    }
}
