//! Whether an input's times are numbers that only look like counts of seconds.
//!
//! Any counter passes through 20260102, so no record can tell by itself. The first ones decide.

use std::time::SystemTime;

use crate::io::fields::time::spells_a_date;
use crate::io::fields::value::Value;
use crate::io::fields::{Roles, Wanted};
use crate::io::format::picker::Picker;
use crate::io::format::rows::Splitter;
use crate::io::format::typed::Packed;
use crate::io::format::{Records, json, lines};
use crate::io::spaces::SpaceKind;

const SAMPLE: usize = 100;

/// Each of the first records' times, if it is a number of no known meaning.
pub struct FirstTimes(Vec<Option<Vec<u8>>>);

impl FirstTimes {
    /// `roles` are for records that are in no table. It is `None` if there are no records.
    pub fn of(records: &Records, roles: &Roles) -> Option<Self> {
        let number =
            |time: Option<Value>| Some(time.filter(|it| it.number().is_some())?.text().into());
        let of_json = |text: &[u8], newline| {
            let time = |record: Vec<u8>| {
                let mut picker = Picker::new(&roles.names);
                str::from_utf8(&record).ok().and_then(|_| picker.pick(&record).ok())?;
                number(roles.guessed_time(|slot| json::field(&record, &picker, roles, slot)))
            };
            lines(text, newline)
                .take(SAMPLE)
                .map(json::strip)
                .map(json::without_nan)
                .map(time)
                .collect()
        };
        let times: Vec<_> = match records {
            Records::Json(text, newline) => of_json(text, *newline),
            #[cfg(feature = "avro")]
            Records::Avro(data) => {
                let mut text = Vec::new();
                _ = data.to_json(Some(roles), &mut text);
                of_json(&text, b'\n')
            }
            Records::Delimited(table, text) => {
                let dialect = table.header.dialect?;
                let mut splitter = Splitter::new(dialect, table.reads.len());
                let time = |row| {
                    let cells = splitter.split(row);
                    number(
                        table
                            .roles
                            .guessed_time(|it| cells.get(table.cell_of(it)?).map(Value::Text)),
                    )
                };
                lines(text, dialect.newline).take(SAMPLE).map(time).collect()
            }
            Records::Typed(table, rows) => {
                let mut packed = Packed::default();
                rows.pack(&table.reads, &mut packed);
                let values: Vec<_> = packed.values().take(SAMPLE * table.reads.len()).collect();
                let time = |row: &[Value]| {
                    number(table.roles.guessed_time(|it| row.get(table.cell_of(it)?).copied()))
                };
                values.chunks(table.reads.len().max(1)).map(time).collect()
            }
            Records::Rejected(..) => return None,
        };
        (!times.is_empty()).then_some(Self(times))
    }

    /// What else most of them may be, and the flag that says so.
    pub fn doubt(&self, wanted: &Wanted, space: SpaceKind, has_date: bool) -> Option<String> {
        let numbers = || self.0.iter().flatten();
        let most = |is_so: &dyn Fn(&[u8]) -> bool| {
            let first = numbers().find(|it| is_so(it))?;
            (2 * numbers().filter(|it| is_so(it)).count() > numbers().count()).then_some(first)
        };
        let (shown, prefix) = (String::from_utf8_lossy, wanted.flag_prefix);
        // No time of day is over 235959, whether it is HHMMSS or seconds.
        let is_clock =
            |it: &[u8]| Value::Text(it).number().is_some_and(|it| (0.0..24e4).contains(&it));
        if let Some(time) =
            most(&is_clock).filter(|_| has_date && wanted.names.get("time").is_none())
        {
            return Some(format!(
                "the time {} may be seconds, or the time of day on its \"date\"; say which with {prefix}time-format s or {prefix}fields time=date+time",
                shown(time)
            ));
        }
        let now = SystemTime::now().into();
        let time = most(&|it| spells_a_date(it, now).is_some()).filter(|_| !space.is_flat())?;
        Some(format!(
            "the time {} may be a date or a count since 1970; say which with {prefix}time-format '{}', s or ms",
            shown(time),
            spells_a_date(time, now)?
        ))
    }
}
