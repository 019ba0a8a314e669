//! Options that make no sense together, refused before any input is read.

use super::formula::Noted;
use super::options::Strategy;
use super::{Input, Job};
use crate::failure::{Outcome, refuse};
use crate::io::kept::Keep;
use crate::io::transport::Source;
use crate::io::write::Encoding;
use crate::question::How;

/// The first of these flags that was given.
fn first_given(flags: &[(bool, &'static str)]) -> Option<&'static str> {
    flags.iter().find(|(is_given, _)| *is_given).map(|(_, flag)| *flag)
}

impl Job {
    pub(super) fn refuse_conflicts(&self, noted: &Noted) -> Outcome {
        self.refuse_question_conflicts(noted)?;
        self.refuse_input_conflicts()?;
        self.refuse_window_conflicts()?;
        self.refuse_checkpoint_conflicts()?;
        self.refuse_pattern_conflicts()
    }

    fn refuse_question_conflicts(&self, noted: &Noted) -> Outcome {
        let (pairing, asking) = (&self.pairing, &self.asking);
        let given = |is_given: bool, flag: &'static str| is_given.then_some(flag);
        let itself = given(pairing.is_self, "--self");
        let side = given(pairing.side.is_some(), "--side");
        let table = given(pairing.table.is_some(), "--table");
        let predicate = given(pairing.predicate.is_some(), "--predicate");
        let nearest = given(asking.nearest.is_some(), "--nearest");
        let how = given(self.writes_unmatched(), "--how");
        let encounters = given(self.has_encounters(), "--encounters");
        let pattern = given(self.shared.pattern.pattern.is_some(), "--pattern");
        let reach =
            given(pairing.within.is_some(), "--within").or(given(self.has_radii(), "a radius"));
        let is_own_outer =
            asking.nearest.is_some_and(|side| How::from(asking.how) == How::Outer(side.into()));
        let clashes = [
            (
                itself,
                side.or(table)
                    .or(predicate)
                    .or(given(pairing.region != Strategy::None, "--region")),
                "a self-join has only one side",
            ),
            (table, side, "a table is an input of its own"),
            (
                table,
                given(self.shared.window.window.is_some() && pattern.is_none(), "--window"),
                "the table is all held, and nothing else is",
            ),
            (table, given(pairing.latest, "--latest"), "nothing but the table is held"),
            (
                table,
                given(self.estimates_region(), "an estimated --region"),
                "the table comes first, so nothing could be estimated",
            ),
            (table, given(noted.needs_dt, "dt"), "a table has no times"),
            (predicate, reach, "one shape must hold the other, at no distance"),
            (
                nearest,
                how.filter(|_| !is_own_outer).map(|_| "this --how"),
                "each record of one side gets one line, so only that side can be outer",
            ),
            (
                nearest,
                given(self.at().is_some(), "--at"),
                "both choose one partner for each record",
            ),
            (encounters, nearest.or(how), "an encounter is made of all the pairs of two keys"),
            (pattern, how.or(encounters), "the matcher takes only pairs"),
        ];
        if let Some((Some(one), Some(other), reason)) =
            clashes.into_iter().find(|it| it.0.and(it.1).is_some())
        {
            refuse!("{one} cannot be combined with {other}: {reason}");
        }
        if asking.dwell.is_some() && encounters.is_none() {
            refuse!("--dwell says how long an encounter must last, so it needs --encounters GAP");
        }
        let never_ends = |input: &&Input| input.source.is_network() && !input.dialling.once;
        if let Some(input) = self.table().map(|side| self.input_of(side)).filter(never_ends) {
            refuse!("--table reads {} to its end first, so it needs --once", input.source);
        }
        if self.has_radii() && !self.is_join {
            refuse!("a radius is for a join; to the matcher, each record is a point");
        }
        Ok(())
    }

    fn refuse_input_conflicts(&self) -> Outcome {
        let options = &self.shared.input;
        let has = |is_it: fn(&Source) -> bool| self.inputs.iter().any(|input| is_it(&input.source));
        if self.inputs.iter().filter(|input| input.source == Source::Stdin).count() == 2 {
            refuse!(
                "only one input can be stdin; if it carries both sides, name it once, with --side FIELD=A,B"
            );
        }
        if let (Some(flag), [_]) = (&self.sides.reading.example, &self.inputs[..]) {
            refuse!(
                "{flag} is for one of two inputs, and this job reads a single feed; drop the side from the flag"
            );
        }
        if options.reading.send.is_some() && !has(|it| matches!(it, Source::Connect(_))) {
            refuse!("--send greets a server, so it needs a tcp:// input");
        }
        if !options.kafka.is_empty() && !has(|it| matches!(it, Source::Kafka(_))) {
            refuse!("--kafka sets up Kafka's client, so it needs a kafka:// input");
        }
        let cuts_records = self.inputs.iter().any(|input| !input.wanted.kept_fields.is_empty());
        if cuts_records && self.output.keep == Keep::Id {
            refuse!("--keep chooses the fields of whole records, and --emit ids writes none");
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
            refuse!(
                "{flag} says when records may expire, so it needs --span TIME or --encounters GAP"
            );
        }
        if let Some(flag) = first_given(&about_time[1..3]).filter(|_| self.is_self()) {
            refuse!("{flag} is for one of two sides, and a self-join has only one; use --lateness");
        }
        if sides.idle.is_some() && !self.is_live() {
            refuse!("--idle stops waiting for a silent input, so it needs a live one");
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

    fn refuse_checkpoint_conflicts(&self) -> Outcome {
        match (&self.running().checkpoint, self.output.encoding) {
            (None, _) if self.running().checkpoint_every.is_some() => {
                refuse!("--checkpoint-every says how often to save, so it needs --checkpoint DIR")
            }
            (None, _) | (_, Encoding::Ndjson | Encoding::Csv | Encoding::Geojsonseq) => Ok(()),
            _ => refuse!(
                "--checkpoint cannot resume a format that is whole only at its end; write --to ndjson, csv or geojsonseq"
            ),
        }
    }

    fn refuse_pattern_conflicts(&self) -> Outcome {
        let (pattern, downstream) = (&self.shared.pattern, &self.downstream);
        if pattern.pattern.is_none() {
            let about_pattern = [
                (pattern.tolerance.is_some(), "--tolerance"),
                (pattern.size.is_some(), "--size"),
                (pattern.stretch.is_some(), "--stretch"),
                (!pattern.free.is_empty(), "--free"),
                (!pattern.similar.is_empty(), "--similar"),
                (!pattern.like.is_empty(), "--like"),
                (!pattern.pattern_where.is_empty(), "--pattern-where"),
                (pattern.pattern_preset.is_some(), "--pattern-preset"),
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
        let is_free = |a, b| pattern.free.contains(&(a, b)) || pattern.free.contains(&(b, a));
        let mut stretched = pattern.stretch.iter().flat_map(|it| &it.pairs);
        if let Some((a, b, _)) = stretched.find(|&&(a, b, _)| is_free(a, b)) {
            refuse!(
                "--stretch bounds the distance {}-{}, and --free leaves it unbounded",
                a + 1,
                b + 1
            );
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
}
