//! Wrong usage that only the inputs can show.

use std::collections::BTreeSet;

use super::Driver;
use crate::failure::{Notice, Outcome, quoted, refuse};
use crate::io::chunk::Fate;
use crate::io::fields::leads_into;
use crate::io::spaces::SpaceKind;
use crate::pipeline::feed::Feed;
use crate::record::Side;

/// Each file is looked through for as long as its chunks fit in this part of the memory.
const SHARE_FOR_LOOKING: usize = 8;

impl Driver<'_> {
    pub(super) fn refuse_other_space(&self, space: SpaceKind) -> Outcome {
        if let [left, right] = &self.feeds[..]
            && let (Some(ours), Some(theirs)) = (&left.schema, &right.schema)
            && ours.space != theirs.space
        {
            refuse!(
                "{} is {} ({}), but {} is {} ({}); both must be in one space, which --space and --fields choose",
                left.input.source,
                ours.space,
                ours.description,
                right.input.source,
                theirs.space,
                theirs.description
            );
        }
        if self.engine.is_some() && self.space() != space {
            refuse!("the records are {space}, but those of the checkpoint are {}", self.space());
        }
        Ok(())
    }

    pub(super) fn refuse_lack_of_keys(&self) -> Outcome {
        let lacks_key =
            |feed: &Feed| feed.schema.as_ref().is_some_and(|it| it.table.is_some() && !it.has_key);
        if self.job().holds_only_latest() && self.feeds.iter().all(lacks_key) {
            refuse!("--latest needs keys, and {}", self.feeds[0].input.wanted.no_key());
        }
        Ok(())
    }

    /// A name in `--keep` must be a field of some input that it is for. Only tables can be sure.
    pub(super) fn refuse_unknown_fields(&self) -> Outcome {
        let names: BTreeSet<_> =
            self.feeds.iter().flat_map(|feed| &feed.input.wanted.kept_fields).collect();
        for name in names {
            let is_it = |field: &String| {
                field.eq_ignore_ascii_case(name)
                    || leads_into(name, field)
                    || leads_into(field, name)
            };
            let mut feeds =
                self.feeds.iter().filter(|it| it.input.wanted.kept_fields.contains(name));
            if !feeds
                .clone()
                .all(|feed| feed.schema.as_ref().is_some_and(|it| !it.fields.iter().any(is_it)))
            {
                continue;
            }
            let complaint = format!(
                "no field {} to --keep; `conjunct inspect` lists an input's fields",
                quoted(name)
            );
            if feeds.all(|feed| {
                feed.schema.iter().all(|it| it.table.is_some()) && !feed.input.has_many_senders()
            }) {
                refuse!("there is {complaint}");
            }
            (self.context.notify)(Notice::Warning(format!("the first record has {complaint}")));
        }
        Ok(())
    }

    /// Refuses bare points before any result, unless a file may yet have other shapes.
    pub fn refuse_bare_points_early(&mut self) -> Outcome {
        if self.expects_shapes || !self.has_bare_points() {
            return Ok(());
        }
        let (room, stop) = (self.memory.limit / SHARE_FOR_LOOKING, &self.context.stop);
        for feed in &mut self.feeds {
            self.expects_shapes = self.expects_shapes || feed.may_bring_shapes(room, stop)?;
        }
        if self.expects_shapes { Ok(()) } else { self.refuse_bare_points() }
    }

    /// Points overlap only if they are equal, which is hardly ever the question.
    pub fn refuse_bare_points(&self) -> Outcome {
        let example = match self.space() {
            _ if !self.has_bare_points() => return Ok(()),
            SpaceKind::Earth => "100m",
            SpaceKind::Sky => "1arcsec",
            SpaceKind::Plane | SpaceKind::Volume => "0.5",
        };
        refuse!("both sides are points, so say how close they must be, as in --within {example}")
    }

    fn has_bare_points(&self) -> bool {
        let has_records = |side: Side| match &self.feeds[..] {
            [feed] if !self.job().is_self() => feed.tally.count(Some(side), Fate::Accepted) > 0,
            feeds => feeds[side as usize % feeds.len()].tally.count(None, Fate::Accepted) > 0,
        };
        self.job().lacks_distance()
            && Side::BOTH.into_iter().all(has_records)
            && !self.feeds.iter().any(|feed| feed.tally.has_rectangles())
    }
}
