//! Setting up the operators, once the space is known.

use std::time::Duration;

use super::Job;
use super::options::{Containment, Strategy};
use super::pattern::PatternFile;
use super::quantity::{Distance, Extent, Tolerance};
use crate::constellation::{Finder, Matcher, Pattern};
use crate::error::SetupError;
use crate::failure::{Failure, Outcome, refuse};
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::join::{Join, Predicate, Region};
use crate::question::Asker;
use crate::record::Side;
use crate::space::{Measure, Plane, Shape};
use crate::window::Arena;

/// With no span to go by, encounters wait this long for records that are out of order.
const USUAL_DISORDER: Duration = Duration::from_secs(10);

fn measure<S: Named>(distance: Distance, flag: &str) -> Outcome<S::Distance> {
    distance.in_space(S::KIND, flag).map(Measure::from_value)
}

impl Job {
    /// The join, if the job has one.
    pub fn asker<S: Named>(&self) -> Outcome<Option<Asker<S, Arena>>> {
        let build = || {
            self.join_settings()?
                .gauged()
                .ask_with(self.question())
                .map_err(|error| blame(error, "--within", "--window"))
        };
        self.is_join.then(build).transpose()
    }

    pub fn join_settings<S: Named>(&self) -> Outcome<Join<S>> {
        let window = &self.shared.window;
        let mut join = Join::new(S::default()).region(self.region()?).threads(self.join_threads());
        if let Some(within) = self.pairing.within {
            join = join.within(measure::<S>(within, "--within")?);
        }
        for unit in self.inputs.iter().filter_map(|input| input.radius_unit) {
            measure::<S>(unit, "radius=NAME:UNIT")?;
        }
        join = join.predicate(match self.pairing.predicate {
            None => Predicate::Meets,
            Some(Containment::Contains) => Predicate::Contains,
            Some(Containment::Contained) => Predicate::Contained,
        });
        join = self.table().map_or(join, |side| join.table(side));
        join = if self.is_self() { join.with_itself() } else { join };
        join = if self.pairing.latest { join.latest() } else { join };
        join = self.span().map_or(join, |span| join.span(span));
        join = window.window.map_or(join, |records| join.window(records));
        join = window.evict.map_or(join, |policy| join.evict(policy.into()));
        for side in Side::BOTH {
            // With only the matcher's span, a file's rows come as written, and none is late.
            let has_clock = self.input_of(side).is_live || self.time_order().is_some();
            join = self
                .lateness(side)
                .filter(|_| has_clock)
                .map_or(join, |it| join.lateness(side, it));
        }
        if self.time_order().is_some() && !self.is_live() {
            join = join.in_time_order();
        }
        Ok(join)
    }

    pub fn lateness(&self, side: Side) -> Option<Duration> {
        let (window, own) =
            (&self.shared.window, [self.sides.left_lateness, self.sides.right_lateness]);
        let given = own[side as usize].or(window.lateness).or(self.span()).or(self.match_span());
        given.or(self.asking.encounters.map(|gap| gap.min(USUAL_DISORDER)))
    }

    fn region<S: Named>(&self) -> Outcome<Region<S>> {
        let rectangle = |Extent(min, max), flag| {
            Shape::from_corners(min, max)
                .map_err(|error| Failure::Usage(format!("{flag}: {error}")))
        };
        Ok(match (self.pairing.region, self.pairing.left_extent.zip(self.pairing.right_extent)) {
            (Strategy::Spatial2, Some((left, right))) => Region::Spatial2 {
                left: rectangle(left, "--left-extent")?,
                right: rectangle(right, "--right-extent")?,
            },
            (Strategy::SlidingWindow, _) => Region::SlidingWindow,
            (Strategy::Incremental, _) => Region::Incremental,
            _ => Region::None,
        })
    }

    /// The matcher, if the job has one, and whether any tight clump would match.
    pub fn finder<S: Named>(&self) -> Outcome<Option<(Finder<S, Arena>, bool)>> {
        let (Some(file), options) = (&self.pattern, &self.shared.pattern) else { return Ok(None) };
        let mut matcher = Matcher::new(self.pattern_in::<S>(file)?).mirror(!options.no_mirror);
        matcher = match options.tolerance {
            Some(Tolerance::Absolute(distance)) => {
                matcher.tolerance(measure::<S>(distance, "--tolerance")?)
            }
            Some(Tolerance::Relative(share)) => matcher.relative_tolerance(share),
            None => matcher,
        };
        if let Some(sizes) = options.size {
            let end = |size: Option<Distance>, open| {
                size.map_or(Ok(Measure::from_value(open)), |size| measure::<S>(size, "--size"))
            };
            matcher = matcher.size(end(sizes.min, 0.0)?..=end(sizes.max, f64::INFINITY)?);
        }
        if let Some(stretches) = &options.stretch {
            matcher = matcher.stretch(stretches.all.unwrap_or(1.0));
            for &(a, b, factor) in &stretches.pairs {
                matcher = matcher.stretch_between(a, b, factor);
            }
        }
        matcher = options.free.iter().fold(matcher, |matcher, &(a, b)| matcher.free(a, b));
        for (index, similar) in options.similar.iter().enumerate() {
            matcher = matcher.similar(index, similar.most);
        }
        for ((like, own), index) in
            options.like.iter().zip(&file.values).zip(options.similar.len()..)
        {
            matcher = matcher.like(index, own.clone(), like.most);
        }
        let matcher = self.limit(matcher).threads(self.threads());
        let window_flag =
            if self.downstream.match_window.is_some() { "--match-window" } else { "--window" };
        let finder = matcher
            .build_with()
            .map_err(|error| blame(error, "--size or --tolerance", window_flag))?;
        Ok(Some((finder, matcher.matches_any_clump())))
    }

    fn limit<S: Named>(&self, mut matcher: Matcher<S>) -> Matcher<S> {
        let window = &self.shared.window;
        if let Some(records) = self.match_window() {
            matcher = matcher.window(records);
        }
        if let Some(policy) = self.downstream.match_evict.or(window.evict) {
            matcher = matcher.evict(policy.into());
        }
        match self.match_span() {
            None => matcher,
            // The join says what time it is.
            Some(span) if self.is_join => matcher.span(span).lateness(Duration::MAX),
            Some(span) if self.is_live() => {
                matcher.span(span).lateness(window.lateness.unwrap_or(span))
            }
            Some(span) => matcher.span(span).in_time_order(),
        }
    }

    fn pattern_in<S: Named>(&self, file: &PatternFile) -> Outcome<Pattern<S>> {
        let options = &self.shared.pattern;
        let unit = match (file.space, options.pattern_unit) {
            (SpaceKind::Plane, Some(unit)) => measure::<S>(unit, "--pattern-unit")?,
            (SpaceKind::Plane, None) if S::KIND.is_flat() || options.size.is_some() => {
                Measure::from_value(1.0)
            }
            (SpaceKind::Plane, None) => {
                refuse!(
                    "the pattern is in x and y, and the records are {}; give its scale with --pattern-unit or --size",
                    S::KIND
                )
            }
            (space, Some(_)) => {
                refuse!("--pattern-unit is for a pattern in x and y, and this one is {space}")
            }
            (space, None) if space == S::KIND => return file.points(),
            (space, None) => refuse!("the pattern is {space}, but the records are {}", S::KIND),
        };
        file.points::<Plane>()?.in_units(unit).map_err(|error| blame(error, "--pattern-unit", ""))
    }

    /// Sets the operators up in the space that the options suggest, so that wrong values are
    /// refused before a live input has sent anything.
    pub(super) fn try_out_operators(&self) -> Outcome {
        fn try_out<S: Named>(job: &Job) -> Outcome {
            job.asker::<S>()?;
            job.finder::<S>().map(drop)
        }
        let pattern = &self.shared.pattern;
        let tolerance = pattern.tolerance.and_then(|tolerance| match tolerance {
            Tolerance::Absolute(distance) => Some(distance),
            Tolerance::Relative(_) => None,
        });
        let sizes = pattern.size.map_or([None; 2], |sizes| [sizes.min, sizes.max]);
        let distances = [
            (self.pairing.within, "--within"),
            (tolerance, "--tolerance"),
            (pattern.pattern_unit, "--pattern-unit"),
            (sizes[0], "--size"),
            (sizes[1], "--size"),
        ];
        let radii = self.inputs.iter().map(|input| (input.radius_unit, "the radius"));
        let by_units =
            distances.into_iter().chain(radii).filter_map(|(it, flag)| Some((it?.space, flag)));
        let by_pattern = self.pattern.iter().map(|file| (file.space, "the pattern"));
        let hints: Vec<_> = by_pattern.chain(by_units).collect();
        if let Some(space) =
            self.has_depth().then_some(SpaceKind::Volume).or(self.shared.input.space)
        {
            return in_space!(space, try_out(self));
        }
        match hints.iter().find(|(space, _)| *space != SpaceKind::Plane) {
            // No record has been read, so a message must not speak for them.
            Some(&(space, hint)) => in_space!(space, try_out(self)).map_err(|failure| {
                let guess = format!("{hint} implies that the records are");
                Failure::Usage(failure.to_string().replace("the records are", &guess))
            }),
            // An extent may cross the seam, which only the records can tell.
            None if hints.is_empty() && self.pairing.left_extent.is_some() => Ok(()),
            None => try_out::<Plane>(self),
        }
    }
}

/// Adds the flag to a library error.
fn blame(error: SetupError, distance_flag: &str, window_flag: &str) -> Failure {
    let flag = match error {
        SetupError::Distance(_) => distance_flag,
        SetupError::WindowTooSmall { .. } | SetupError::RegionNeedsWindow => window_flag,
        SetupError::PatternLength(_) | SetupError::PatternAtOnePlace => "--pattern",
        SetupError::NoTolerance | SetupError::RelativeTolerance(_) => "--tolerance",
        SetupError::SelfJoin => "--self",
        SetupError::FreePoints(_) | SetupError::Disconnected => "--free",
        SetupError::PatternValues(_) => "--like",
        SetupError::Threads(_) => "--threads",
        SetupError::SizeRange { .. } => "--size",
        SetupError::Stretch(_) | SetupError::StretchPoints(_) => "--stretch",
    };
    Failure::Usage(format!("{flag}: {error}"))
}
