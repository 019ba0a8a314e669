//! Which fields hold a record's position, id and time, and what their text means.

pub mod cell;
mod details;
pub mod digits;
mod expression;
pub mod geometry;
mod names;
pub mod number;
mod position;
pub mod preset;
mod roles;
pub mod time;
pub mod value;
mod wkb;

pub use details::More;
pub use expression::Expression;
pub use names::{FieldNames, is_key, leads_into, no_position};
pub use roles::{Reading, Roles};

use super::kept::Keep;
use super::spaces::SpaceKind;
use crate::failure::quoted;
use crate::record::Side;
use preset::Preset;
use time::{TimeFormat, Zone};

/// A field's place in [`Roles::names`].
pub type Slot = usize;

/// A name's place in a list, to which it is added if it is new.
pub fn enrol(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.into());
        names.len() - 1
    })
}

/// What a job wants from each record of one input.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub names: FieldNames,
    pub preset: Option<Preset>,
    pub space: Option<SpaceKind>,
    pub keep: Keep,
    /// The fields that whole records are cut to; with none, all but the binary ones are kept.
    pub kept_fields: Vec<String>,
    pub times: Need,
    pub time_format: Option<TimeFormat>,
    pub zone: Zone,
    pub side: Option<SideRule>,
    pub keys: Need,
    /// Whether it is a reference table, whose ids serve as keys.
    pub is_reference: bool,
    /// The field, and what its numbers are multiplied by.
    pub radius: Option<(String, f64)>,
    pub filters: Vec<Expression>,
    /// The fields whose values go with each record, after its key; `None` if nothing does.
    pub noted: Option<Vec<String>>,
    /// Those of them that a table must have, each with the flag that reads it.
    pub required: Vec<(String, &'static str)>,
    pub is_live: bool,
    pub evidence: Evidence,
    /// What this input's own flags start with, such as `--left-`.
    pub flag_prefix: &'static str,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Need {
    #[default]
    No,
    /// Read where it can be.
    IfAny,
    Yes,
}

/// Which records are also kept as they were read, for `--rejects` and `--strict`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Evidence {
    #[default]
    None,
    Rejected,
    /// Any of them may turn out to be late.
    All,
}

impl Wanted {
    fn needs_own_key(&self) -> bool {
        self.keys == Need::Yes && !self.is_reference
    }

    /// The fields that flags name and a header must have, each with its flag.
    pub fn named_fields(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let filtered = self.filters.iter().flat_map(|it| &it.names).map(|name| (name, "--where"));
        let radius = self.radius.iter().map(|(name, _)| (name, "the radius"));
        let required = self.required.iter().map(|(name, flag)| (name, *flag));
        let key = self.names.get("key").filter(|_| self.keys != Need::No);
        let others =
            required.chain(filtered).chain(radius).map(|(name, flag)| (name.as_str(), flag));
        others.chain(key.map(|name| (name, "the key")))
    }

    pub fn no_key(&self) -> String {
        match self.names.get("key") {
            Some(name) => format!("there is no field {} to take the key from", quoted(name)),
            None => format!(
                "no field says who is reporting; name one with {}fields key=NAME",
                self.flag_prefix
            ),
        }
    }

    /// Whether times are needed from a log whose zone nobody has said.
    pub fn may_be_in_local_time(&self) -> bool {
        self.preset == Some(Preset::Sbs)
            && self.times == Need::Yes
            && matches!(self.zone, Zone::Utc)
    }

    /// Whether the output has a field, which is dropped by default if it `is_binary`.
    pub fn keeps(&self, field: &str, is_binary: bool) -> bool {
        let is_named = |name: &String| name.eq_ignore_ascii_case(field) || leads_into(name, field);
        match &self.kept_fields[..] {
            _ if self.keep != Keep::Whole && self.evidence == Evidence::None => false,
            [] => !is_binary,
            names => names.iter().any(is_named),
        }
    }
}

/// How one feed tells its two streams apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SideRule {
    pub field: String,
    pub values: [String; 2],
}

impl SideRule {
    /// The side that a value names, in the very same letter case if possible.
    pub fn side_of(&self, value: &[u8]) -> Option<Side> {
        let values = || Side::BOTH.into_iter().zip(self.values.iter().map(String::as_bytes));
        let exact = values().find(|(_, named)| *named == value);
        Some(exact.or_else(|| values().find(|(_, named)| named.eq_ignore_ascii_case(value)))?.0)
    }
}

impl std::str::FromStr for SideRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.split_once('=').and_then(|(field, rest)| Some((field, rest.split_once(',')?)));
        match parts.map(|(field, (left, right))| [field, left, right].map(str::trim)) {
            Some([field, left, right])
                if !field.is_empty() && left != right && !right.contains(',') =>
            {
                Ok(Self { field: field.into(), values: [left.into(), right.into()] })
            }
            _ => Err("write FIELD=A,B with two different values, such as sensor=radar,sonar"),
        }
    }
}
