//! Reading one record's position, id, time and side from its fields.

use super::details::{DetailRoles, More};
use super::names::{IDS, TIMES};
use super::position::Position;
use super::preset::Preset;
use super::time::{Setting, TimeFormat};
use super::value::Value;
use super::{Need, Slot, Wanted, enrol};
use crate::failure::{Outcome, quoted, refuse};
use crate::io::chunk::{Fate, Flaw};
use crate::io::kept::Keep;
use crate::io::spaces::{Named, SpaceKind};
use crate::record::{Side, Time};
use crate::space::Shape;

#[derive(Clone, Debug)]
enum TimeSource {
    Arrival,
    Field(Slot, TimeFormat),
    /// A date and a time of day.
    Joined([Slot; 2], TimeFormat),
}

impl TimeSource {
    fn slots(&self) -> &[Slot] {
        match self {
            Self::Arrival => &[],
            Self::Field(slot, _) => std::slice::from_ref(slot),
            Self::Joined(slots, _) => slots,
        }
    }
}

/// The fields that could play each role, in order of preference. A record's own fields decide
/// among them, as those of JSON may differ from line to line.
#[derive(Clone, Debug)]
pub struct Roles {
    /// The only fields that a format has to extract.
    pub names: Vec<String>,
    pub position: Position,
    ids: Vec<Slot>,
    times: Vec<TimeSource>,
    side: Option<Slot>,
    pub details: DetailRoles,
    /// Whether there are any of those to read.
    has_details: bool,
    /// The first 64 of [`Wanted::named_fields`].
    pub named: Vec<Slot>,
    /// The field that says what a GeoJSON object is.
    pub kind: Slot,
    pub wanted: Wanted,
}

/// What a record's fields say.
pub struct Reading<'a, S: Named> {
    pub side: Option<Side>,
    pub time: Option<Time>,
    /// Its shape, and whether that was given as a rectangle; or why it has none.
    pub shape: Result<(Shape<S>, bool), Fate>,
    pub id: Option<Value<'a>>,
    pub flaw: Option<Flaw>,
}

impl<S: Named> Reading<'_, S> {
    #[inline(always)]
    pub fn of_nothing(fate: Fate, flaw: Option<Flaw>) -> Self {
        Self { side: None, time: None, shape: Err(fate), id: None, flaw }
    }
}

impl Roles {
    /// With no `space`, the fields of every space are listed.
    pub fn new(wanted: &Wanted, space: Option<SpaceKind>) -> Self {
        let mut names: Vec<String> = Vec::new();
        let mut slot = |name: &str| enrol(&mut names, name);
        let position = Position::new(wanted, space, &mut slot);
        let ids = wanted.names.get("id").map_or(IDS.to_vec(), |name| vec![name]);
        let ids: Vec<_> = ids.into_iter().map(&mut slot).collect();
        let details = DetailRoles::new(wanted, &ids, &mut slot);

        let format = |name: &str| {
            let usual = || TimeFormat::for_field(name, space == Some(SpaceKind::Sky));
            wanted.time_format.clone().unwrap_or_else(usual)
        };
        let times = match wanted.names.get("time") {
            _ if wanted.times == Need::No => Vec::new(),
            Some(name) => vec![name],
            None if wanted.is_live && wanted.preset.is_some_and(Preset::has_untimed_records) => {
                vec!["time", "@arrival"]
            }
            None => [TIMES, &["acq_date+acq_time"]].concat(),
        };
        let source = |name: &str| match name.split_once('+') {
            _ if name == "@arrival" => TimeSource::Arrival,
            Some((date, time)) => TimeSource::Joined([date, time].map(&mut slot), format(name)),
            None => TimeSource::Field(slot(name), format(name)),
        };
        let times = times.into_iter().map(source).collect();
        let side = wanted.side.as_ref().map(|rule| slot(&rule.field));
        let named = wanted.named_fields().take(64).map(|(name, _)| slot(name)).collect();
        let kind = slot("type");
        let has_details = details.are_needed(wanted);
        Self {
            names,
            position,
            ids,
            times,
            side,
            details,
            has_details,
            named,
            kind,
            wanted: wanted.clone(),
        }
    }

    /// Keeps only the first choice for each role among the fields that `has` accepts.
    pub fn settle(&mut self, has: impl Fn(Slot) -> bool) {
        self.position.settle(&has);
        self.details.settle(&has);
        self.has_details = self.details.are_needed(&self.wanted);
        self.ids.retain(|&slot| has(slot));
        self.ids.truncate(1);
        self.times.retain(|source| source.slots().iter().all(|&slot| has(slot)));
        self.times.truncate(1);
        self.side = self.side.filter(|&slot| has(slot));
    }

    /// Takes note of the unit that a table declares for its times, unless the user has said.
    pub fn set_time_unit<'a>(&mut self, unit: impl Fn(Slot) -> &'a str) {
        if let ([TimeSource::Field(slot, format)], None) =
            (&mut self.times[..], &self.wanted.time_format)
        {
            *format = format.in_unit(unit(*slot).trim());
        }
    }

    /// A record's time, if nothing says what a number there would mean.
    pub fn guessed_time<'a>(&self, cell: impl Fn(Slot) -> Option<Value<'a>>) -> Option<Value<'a>> {
        let (value, format) = self.times.iter().find_map(|source| match source {
            TimeSource::Field(slot, format) => Some((cell(*slot)?, format)),
            _ => None,
        })?;
        matches!(format, TimeFormat::Guess { .. }).then_some(value)
    }

    /// Refuses a table whose settled roles lack something that the job needs.
    pub fn check_complete(&self, header: &[String]) -> Outcome {
        let lacks = |what: String| {
            let header: Vec<_> = header.iter().take(40).map(quoted).collect();
            refuse!("{what}; its fields are {}", header.join(", "))
        };
        if self.wanted.times == Need::Yes && self.times.is_empty() {
            return lacks(self.no_time());
        }
        let wanted = &self.wanted;
        let is_key_named = wanted.keys != Need::No && wanted.names.get("key").is_some();
        if self.details.keys.is_empty() && (wanted.needs_own_key() || is_key_named) {
            return lacks(wanted.no_key());
        }
        if let Some((name, user)) = wanted
            .named_fields()
            .find(|(name, _)| !header.iter().any(|it| it.eq_ignore_ascii_case(name)))
        {
            let is_shared = ["--left-", "--right-"].contains(&wanted.flag_prefix)
                && ["--where", "the radius"].contains(&user);
            let user = if user == "--where" && wanted.flag_prefix == "--pattern-" {
                "--pattern-where"
            } else {
                user
            };
            let advice = if is_shared {
                " (a flag that starts with --left- or --right- is for one input only)"
            } else {
                ""
            };
            return lacks(format!("there is no field {} for {user}{advice}", quoted(name)));
        }
        match (self.wanted.names.get("id"), &self.wanted.side) {
            (Some(name), _) if self.ids.is_empty() => lacks(no_id(name)),
            (_, Some(rule)) if self.side.is_none() => {
                lacks(format!("there is no field {} for --side", quoted(&rule.field)))
            }
            _ => Ok(()),
        }
    }

    /// Every slot that has a role.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let times = self.times.iter().flat_map(TimeSource::slots);
        self.position
            .slots()
            .chain(self.ids.iter().chain(times).chain(&self.side).copied())
            .chain(self.details.slots())
    }

    pub fn has_time(&self) -> bool {
        !self.times.is_empty()
    }

    pub fn id_slot(&self) -> Option<Slot> {
        self.ids.first().copied()
    }

    /// The settled roles, for the summary; `name` spells a field as the input does.
    pub fn describe(&self, name: impl Fn(Slot) -> String) -> String {
        let list = |slots: &[Slot], glue| {
            slots.iter().map(|&slot| name(slot)).collect::<Vec<_>>().join(glue)
        };
        let mut parts = vec![self.position.describe(&name)];
        if self.wanted.keep == Keep::Id || self.wanted.times == Need::IfAny {
            parts.push(format!("id: {}", self.id_slot().map_or("row number".into(), &name)));
        }
        parts.extend(self.details.keys.first().map(|&slot| format!("key: {}", name(slot))));
        parts.extend(self.details.radius.map(|slot| format!("radius: {}", name(slot))));
        parts.extend(self.times.first().map(|source| match source {
            TimeSource::Arrival => "time: arrival".into(),
            _ => format!("time: {}", list(source.slots(), "+")),
        }));
        parts.join("; ")
    }

    /// Reads a record. `cell` gives a field's value, or `None` if there is no such field. `known`
    /// has any values of the [first coordinates](Position::first) that are read already. Any details
    /// go in `more`, which must be empty; apart from the reading, they leave that in registers.
    #[inline(always)]
    pub fn read<'a, S: Named>(
        &self,
        known: &[f64],
        cell: impl Fn(Slot) -> Option<Value<'a>>,
        arrival: Time,
        more: &mut More,
    ) -> Reading<'a, S> {
        let mut reading = Reading::of_nothing(Fate::Skipped, None);
        if let Err(flaw) = self.fill(&mut reading, known, cell, arrival, more) {
            *more = More::default();
            (reading.shape, reading.flaw) = (Err(Fate::Rejected), Some(flaw));
        }
        reading
    }

    #[inline(always)]
    fn fill<'a, S: Named>(
        &self,
        reading: &mut Reading<'a, S>,
        known: &[f64],
        cell: impl Fn(Slot) -> Option<Value<'a>>,
        arrival: Time,
        more: &mut More,
    ) -> Result<(), Flaw> {
        if let Some(rule) = &self.wanted.side {
            let value = self.side.and_then(&cell).map(Value::text).filter(|it| !it.is_empty());
            reading.side = value.as_ref().and_then(|value| rule.side_of(value));
            if value.is_some() && reading.side.is_none() {
                reading.shape = Err(Fate::Filtered);
                return Ok(());
            }
        }
        let is_wanted = self.wanted.filters.is_empty() || self.details.admits(&self.wanted, &cell);
        reading.shape = Err(if is_wanted { Fate::Skipped } else { Fate::Filtered });
        let outline = &mut more.details.outline;
        let shape =
            if is_wanted { self.position.read(known, &cell, &self.names, outline)? } else { None };
        if self.wanted.times != Need::No {
            match self.time(&cell, arrival) {
                Ok(time) => reading.time = Some(time),
                Err(_) if shape.is_none() => {}
                Err(flaw) if self.wanted.times == Need::Yes => return Err(flaw),
                Err(flaw) => reading.flaw = Some(flaw),
            }
        }
        let Some(shape) = shape else { return Ok(()) };
        if let (Some(rule), None) = (&self.wanted.side, reading.side) {
            return Err(Flaw::needing_flag(format!(
                "it has no {} to tell its --side by",
                quoted(&rule.field)
            )));
        }
        if self.wanted.keep == Keep::Id {
            let id = self.ids.iter().find_map(|&slot| cell(slot));
            if let (None, Some(name)) = (id, self.wanted.names.get("id")) {
                return Err(Flaw::needing_flag(no_id(name)));
            }
            reading.id = id.filter(|id| id.as_text().is_none_or(|text| !text.is_empty()));
        }
        if self.has_details {
            self.details.read(&self.wanted, &cell, more)?;
        }
        reading.shape = Ok(shape);
        Ok(())
    }

    fn time<'a>(
        &self,
        cell: &impl Fn(Slot) -> Option<Value<'a>>,
        arrival: Time,
    ) -> Result<Time, Flaw> {
        let Wanted { zone, flag_prefix, .. } = &self.wanted;
        let setting = Setting { zone, arrival, flag_prefix };
        let empty = || Err("its time is empty".into());
        let time = self.times.iter().find_map(|source| {
            Some(match source {
                TimeSource::Arrival => Ok(arrival),
                TimeSource::Field(slot, format) => match cell(*slot)? {
                    value if value.is_blank() => empty(),
                    value => format.parse(value, setting),
                },
                TimeSource::Joined([date, clock], format) => {
                    match [&*cell(*date)?.text(), &*cell(*clock)?.text()] {
                        [_, []] => empty(),
                        both => format.parse_joined(both, &self.names[*clock], setting),
                    }
                }
            })
        });
        time.unwrap_or_else(|| Err(Flaw::needing_flag(self.no_time())))
    }

    fn no_time(&self) -> String {
        let prefix = self.wanted.flag_prefix;
        match self.wanted.names.get("time") {
            Some(name) => {
                let advice = self.wanted.preset.map_or_default(Preset::advice_on_time);
                format!("there is no field {} to take the time from{advice}", quoted(name))
            }
            None => format!(
                "the job needs times, and there is no time field; name one with {prefix}fields time=NAME, or use time=@arrival; an input of zones or stars needs --table instead"
            ),
        }
    }
}

fn no_id(name: &str) -> String {
    format!("there is no field {} to take the id from", quoted(name))
}
