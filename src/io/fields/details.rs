//! Reading what only some jobs need of a record: its key, its radius, and fields for expressions.

use super::names::KEYS;
use super::value::Value;
use super::{Need, Slot, Wanted, number};
use crate::failure::quoted;
use crate::io::chunk::Flaw;
use crate::sighting::{Details, check_radius};

#[derive(Debug, Default)]
pub struct More {
    pub details: Details,
    /// The packed key, and then the packed values of the noted fields, if the job has notes.
    pub notes: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct DetailRoles {
    /// In order of preference.
    pub keys: Vec<Slot>,
    pub radius: Option<Slot>,
    noted: Vec<Slot>,
    /// For each filter, the fields that it reads.
    filtered: Vec<Vec<Slot>>,
}

impl DetailRoles {
    pub fn new(wanted: &Wanted, ids: &[Slot], mut slot: impl FnMut(&str) -> Slot) -> Self {
        let mut keys: Vec<Slot> = match wanted.names.get("key") {
            _ if wanted.keys == Need::No => Vec::new(),
            Some(name) => vec![slot(name)],
            None => KEYS
                .iter()
                .chain(wanted.preset.iter().flat_map(|it| it.other_keys()))
                .map(|name| slot(name))
                .collect(),
        };
        if wanted.keys != Need::No && wanted.is_reference && wanted.names.get("key").is_none() {
            keys.extend(ids);
        }
        let mut slots = |names: &[String]| names.iter().map(|name| slot(name)).collect();
        Self {
            keys,
            noted: slots(wanted.noted.as_deref().unwrap_or_default()),
            filtered: wanted.filters.iter().map(|filter| slots(&filter.names)).collect(),
            radius: wanted.radius.as_ref().map(|(name, _)| slot(name)),
        }
    }

    pub fn settle(&mut self, has: impl Fn(Slot) -> bool) {
        self.keys.retain(|&slot| has(slot));
        self.keys.truncate(1);
        self.radius = self.radius.filter(|&slot| has(slot));
    }

    pub fn are_needed(&self, wanted: &Wanted) -> bool {
        !self.keys.is_empty()
            || self.radius.is_some()
            || wanted.keys == Need::Yes
            || wanted.noted.is_some()
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.keys
            .iter()
            .chain(&self.radius)
            .chain(&self.noted)
            .chain(self.filtered.iter().flatten())
            .copied()
    }

    /// Whether a record passes every `--where`.
    #[inline(never)]
    pub fn admits<'a>(&self, wanted: &Wanted, cell: &impl Fn(Slot) -> Option<Value<'a>>) -> bool {
        let mut filters = wanted.filters.iter().zip(&self.filtered);
        filters.all(|(filter, slots)| filter.holds(|name| cell(slots[name]).unwrap_or(Value::Null)))
    }

    #[inline(never)]
    pub fn read<'a>(
        &self,
        wanted: &Wanted,
        cell: &impl Fn(Slot) -> Option<Value<'a>>,
        more: &mut More,
    ) -> Result<(), Flaw> {
        // `NA` is a key only where the format says that it is text.
        let is_key = |key: &Value| matches!(key, Value::Text([_, ..])) || !key.is_blank();
        let key = self.keys.iter().filter_map(|&slot| cell(slot)).find(is_key);
        more.details.key = key.map(|key| String::from_utf8_lossy(&key.text()).as_ref().into());
        if key.is_none() && wanted.needs_own_key() {
            let has_field = self.keys.iter().any(|&slot| cell(slot).is_some());
            return Err(if has_field {
                "its key is empty".into()
            } else {
                Flaw::needing_flag(wanted.no_key())
            });
        }
        if let Some((name, unit)) = &wanted.radius
            && let Some(value) = self.radius.and_then(cell).filter(|value| !value.is_blank())
        {
            let respelled = || {
                number::respell(&value.text(), value.comma()).map(|it| number::plain(it.as_bytes()))
            };
            let radius = if let Some(plain) = value.number() { Some(plain) } else { respelled()? };
            let radius = radius.ok_or_else(|| {
                format!("{name} is {}, which is not a number", quoted(value.text()))
            })?;
            more.details.radius = check_radius(radius * unit)?;
        }
        if wanted.noted.is_some() {
            let noted = self.noted.iter().map(|&slot| cell(slot));
            [key]
                .into_iter()
                .chain(noted)
                .for_each(|value| value.unwrap_or(Value::Null).pack(&mut more.notes));
        }
        Ok(())
    }
}
