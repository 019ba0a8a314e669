//! Times that are dates, and the zones that they are in.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use jiff::civil::{self, DateTime};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::scale::SECOND;
use crate::io::fields::number::plain;
use crate::record::Time;

const YEAR_IN_SECONDS: f64 = 365.25 * 86_400.0;

/// The zone of times that name none.
#[derive(Clone, Debug, Default)]
pub enum Zone {
    #[default]
    Utc,
    Named(TimeZone),
    /// That of a sender who stamps each record as it is sent, which the time of arrival gives away.
    /// The first record tells its offset; if it has none that fits, it is a replay, and read as UTC.
    Sender(Arc<OnceLock<Option<i128>>>),
}

impl FromStr for Zone {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let zone = match text.to_ascii_lowercase().as_str() {
            "utc" => return Ok(Self::Utc),
            "local" => TimeZone::try_system(),
            _ => jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text),
        };
        zone.map(Self::Named).map_err(
            |_| "write a zone such as Europe/Paris, an offset such as +02:00, UTC or local",
        )
    }
}

/// What a time's text leaves unsaid.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub zone: &'a Zone,
    pub arrival: Time,
    /// What starts the flag that an unclear time is said to need.
    pub flag_prefix: &'a str,
}

impl Setting<'_> {
    fn nanos(self, local: DateTime, offset: Option<Offset>) -> Result<i128, jiff::Error> {
        const FAR: i128 = 1 << 80;
        const QUARTER: i128 = 900 * SECOND;
        // 9999-12-31 is beyond jiff's timestamps, and is to be called too late, not unreadable.
        let at = |offset: Offset| offset.to_timestamp(local).map_or(FAR, |it| it.as_nanosecond());
        match (offset, self.zone) {
            (Some(offset), _) => Ok(at(offset)),
            (None, Zone::Utc) => Ok(at(Offset::UTC)),
            (None, Zone::Named(zone)) => Ok(zone.to_timestamp(local)?.as_nanosecond()),
            (None, Zone::Sender(first)) => {
                let stamp = at(Offset::UTC);
                let ahead = stamp - i128::from(self.arrival.as_nanos());
                let fits =
                    |zone: &i128| zone.abs() <= 56 * QUARTER && (ahead - zone).abs() < 60 * SECOND;
                let nearest =
                    || Some((ahead + QUARTER / 2).div_euclid(QUARTER) * QUARTER).filter(fits);
                // Summer time may begin or end; any other difference is a delay.
                let now = |first: i128| {
                    [first - 4 * QUARTER, first + 4 * QUARTER]
                        .into_iter()
                        .find(fits)
                        .unwrap_or(first)
                };
                Ok(stamp - first.get_or_init(nearest).map_or(0, now))
            }
        }
    }
}

pub fn instant(parsed: &BrokenDownTime, setting: Setting) -> Result<i128, jiff::Error> {
    match parsed.timestamp() {
        Some(timestamp) => Ok(timestamp.as_nanosecond()),
        None if parsed.iana_time_zone().is_some() => {
            Ok(parsed.to_zoned_datetime()?.timestamp().as_nanosecond())
        }
        None => setting.nanos(parsed.to_datetime()?, parsed.offset()),
    }
}

/// ISO 8601, or another spelling that can mean only one thing.
pub fn date_and_time(text: &[u8], setting: Setting) -> Option<i128> {
    const ORDINAL: &str = "%Y-%j";
    const DATES: [&str; 11] = [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%b %d, %Y",
        "%B %d, %Y",
        "%a, %d %b %Y",
        "%G-W%V-%u",
        ORDINAL,
    ];
    const CLOCKS: [&str; 7] = [
        "%H:%M:%S%.f",
        "%H:%M",
        "%I:%M:%S%.f %p",
        "%I:%M %p",
        "%H:%M:%S%.f %z",
        "%H:%M:%S%.f %:::z",
        "%H%M",
    ];

    let in_utc = [&b"UTC"[..], b"GMT", b"Z"].iter().find_map(|zone| text.strip_suffix(*zone));
    let setting = in_utc.map_or(setting, |_| Setting { zone: &Zone::Utc, ..setting });
    let text = in_utc.unwrap_or(text).trim_ascii_end();
    if let Ok(pieces) = Pieces::parse(text)
        && (pieces.offset().is_some() || pieces.time_zone_annotation().is_none())
    {
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        return setting.nanos(local, pieces.to_numeric_offset()).ok();
    }
    DATES.iter().find_map(|pattern| {
        let (date, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        // With fewer than three digits, the day of the year would be a month.
        if *pattern == ORDINAL && length != "2026-002".len() {
            return None;
        }
        // A year of two digits could as well be a day.
        let date = date.to_date().ok().filter(|date| date.year() >= 1000)?;
        let clock = text[length..].trim_prefix(b"T").trim_ascii_start();
        if clock.is_empty() {
            return setting.nanos(date.to_datetime(civil::Time::midnight()), None).ok();
        }
        // With fewer digits, it could as well be an hour.
        let clock = if clock.len() == 3 { padded("%H%M", clock) } else { clock.into() };
        let clock = CLOCKS.iter().find_map(|it| BrokenDownTime::parse(it, &clock).ok())?;
        setting.nanos(date.to_datetime(clock.to_time().ok()?), clock.offset()).ok()
    })
}

/// Saved as a number, the time of day 0130 loses its leading zero, and would be read as 13:00.
pub fn padded<'a>(pattern: &str, text: &'a [u8]) -> Cow<'a, [u8]> {
    let zeros: &[u8] = match pattern.rsplit(' ').next() {
        Some("%H%M") => b"0000",
        Some("%H%M%S") => b"000000",
        _ => return text.into(),
    };
    let (date, clock) = text.split_at(memchr::memrchr(b' ', text).map_or(0, |at| at + 1));
    match zeros.get(clock.len()..).filter(|_| clock.iter().all(u8::is_ascii_digit)) {
        Some(lost) if !clock.is_empty() => [date, lost, clock].concat().into(),
        _ => text.into(),
    }
}

pub fn starts_with_day_or_month(text: &[u8]) -> bool {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    matches!((digits, text.get(digits)), (1 | 2, Some(b'/' | b'-')))
}

/// The pattern by which a number would be a date from 1900 to 2200, if there is one.
pub fn spells_a_date(number: &[u8], now: Time) -> Option<String> {
    // pandas writes whole numbers so, in a column that has gaps.
    let (digits, fraction) = number.strip_suffix(b".0").map_or((number, ""), |it| (it, ".0"));
    let pattern = match digits.len() {
        8 => "%Y%m%d",
        // As seconds, these are times in the 2030s, and are believed once they are near.
        10 if plain(digits)? > now.as_nanos() as f64 / 1e9 + YEAR_IN_SECONDS => "%Y%m%d%H",
        12 => "%Y%m%d%H%M",
        14 => "%Y%m%d%H%M%S",
        _ => return None,
    };
    let year = DateTime::strptime(pattern, digits).ok()?.year();
    (1900..2200).contains(&year).then(|| format!("{pattern}{fraction}"))
}
