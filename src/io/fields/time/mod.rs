//! Times as feeds write them.

mod calendar;
mod scale;

use std::ops::Range;
use std::str::FromStr;

use jiff::fmt::strtime::BrokenDownTime;

use super::number;
use super::value::Value;
use crate::failure::quoted;
use crate::io::chunk::Flaw;
use crate::record::Time;
pub use calendar::{Setting, Zone, spells_a_date};
use calendar::{date_and_time, instant, padded, starts_with_day_or_month};
use scale::{Decimal, EARLIEST_JULIAN, JD, MJD, MJD_TAI, SCALES, SECOND, Scale};

/// From 1975 to 2200, in nanoseconds: where a count of ms, µs or ns must land to be believed.
const MODERN: Range<i128> = 157_766_400 * SECOND..7_258_118_400 * SECOND;
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    /// A date, or else a number on this scale.
    Count(Scale),
    Pattern(String),
    /// A date, or else a count since 1970 in whichever unit is believable.
    Guess {
        is_sky: bool,
    },
    /// A date. A number would be days or years since a time that nobody has given.
    LacksOrigin,
}

impl FromStr for TimeFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match SCALES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)) {
            Some((_, scale)) => Ok(Self::Count(*scale)),
            None if text.contains('%') => Ok(Self::Pattern(text.into())),
            None => Err(
                "use s, ms, us, ns, jd, mjd, mjd-tai, or a strftime pattern such as '%d/%m/%Y %H:%M'",
            ),
        }
    }
}

impl TimeFormat {
    /// The format that a field's name suggests.
    pub fn for_field(name: &str, is_sky: bool) -> Self {
        match name.to_ascii_lowercase() {
            name if name.contains("mjd") && name.contains("tai") => Self::Count(MJD_TAI),
            name if name.contains("mjd") => Self::Count(MJD),
            name if name.contains("jd") => Self::Count(JD),
            _ => Self::Guess { is_sky },
        }
    }

    /// The same, for a column whose table declares its unit.
    pub fn in_unit(&self, unit: &str) -> Self {
        match (Scale::declared(unit), self) {
            (Some(scale), _) => Self::Count(scale),
            (None, Self::Guess { is_sky }) => match Scale::since_1970_in(unit) {
                Some(scale) if !scale.is_coarse() => Self::Count(scale),
                None if !unit.contains(" since ") => Self::for_field(unit, *is_sky),
                _ => Self::LacksOrigin,
            },
            (None, _) => self.clone(),
        }
    }

    /// Reads a date, and a time of day from the field called `name`.
    pub fn parse_joined(
        &self,
        [date, clock]: [&[u8]; 2],
        name: &str,
        setting: Setting,
    ) -> Result<Time, Flaw> {
        let is_bare = !matches!(self, Self::Pattern(_)) && clock.iter().all(u8::is_ascii_digit);
        let width = match clock.len() {
            len if !is_bare || len > 2 => len,
            _ if name.eq_ignore_ascii_case("acq_time") => 4,
            _ if name.to_ascii_lowercase().contains("hour") => 2,
            _ => {
                return Err(Flaw::needing_flag(format!(
                    "the time of day {} may be an hour or minutes; say which with {}time-format '%Y-%m-%d %H' or the like",
                    quoted(clock),
                    setting.flag_prefix
                )));
            }
        };
        let both = [date, b" ", &b"0000"[..width - clock.len()], clock].concat();
        self.parse(Value::Text(&both), setting)
    }

    pub fn parse(&self, value: Value, setting: Setting) -> Result<Time, Flaw> {
        if let Value::Time(time) = value {
            return Ok(time);
        }
        let (text, comma, flag_prefix) = (&*value.text(), value.comma(), setting.flag_prefix);
        let unclear = |doubt: &str, formats: &str| {
            let text = quoted(text);
            Flaw::needing_flag(format!(
                "the time {text} {doubt}; say which with {flag_prefix}time-format {formats}"
            ))
        };
        let count = match self {
            Self::Pattern(_) => None,
            Self::Count(_) if text.starts_with(b"[") => Decimal::parse_pair(text),
            _ if text.contains(&b',') => Decimal::parse(number::respell(text, comma)?.as_bytes()),
            _ => Decimal::parse(text),
        };
        let nanos = match (self, count) {
            (Self::Pattern(pattern), _) => BrokenDownTime::parse(pattern, padded(pattern, text))
                .and_then(|parsed| instant(&parsed, setting))
                .map_err(|error| {
                    Flaw::needing_flag(format!(
                        "the time {} does not fit {flag_prefix}time-format: {error}",
                        quoted(text)
                    ))
                })?,
            (Self::Count(scale), Some(count)) => count.on(*scale),
            (Self::Guess { is_sky }, Some(count)) => {
                let is_plausible = |scale| (EARLIEST_JULIAN..MODERN.end).contains(&count.on(scale));
                if *is_sky && (is_plausible(MJD) || is_plausible(JD)) {
                    return Err(unclear("may be seconds or a Julian date", "s, mjd or jd"));
                }
                let mut readings = SCALES[..4].iter().map(|(_, scale)| count.on(*scale));
                let seconds = readings.next().filter(|&nanos| nanos < MODERN.end);
                seconds.or_else(|| readings.find(|nanos| MODERN.contains(nanos))).ok_or_else(
                    || {
                        unclear(
                            "gives no date from 1975 to 2200 in any unit",
                            "s, ms, us, ns or a strftime pattern",
                        )
                    },
                )?
            }
            (Self::LacksOrigin, Some(_)) => {
                return Err(unclear(
                    "counts from an origin that its table does not give",
                    "mjd or jd",
                ));
            }
            (_, None) => date_and_time(text, setting).ok_or_else(|| {
                if starts_with_day_or_month(text) {
                    unclear(
                        "may start with the day or the month",
                        "'%d/%m/%Y %H:%M:%S' or the like",
                    )
                } else {
                    unclear(
                        "is neither a number nor a date in a usual form, and could be many things",
                        "and a strftime pattern",
                    )
                }
            })?,
        };
        let outside = |_| format!("the time {} is outside the years 1678 to 2261", quoted(text));
        Ok(Time::from_nanos(nanos.try_into().map_err(outside)?))
    }
}

/// A time that displays as ISO 8601.
pub fn iso(time: Time) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(time.as_nanos().into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// 2026-01-02T03:04:00Z
    const MOMENT: i64 = 1_767_323_040;

    fn setting() -> Setting<'static> {
        Setting { zone: &Zone::Utc, arrival: Time::MIN, flag_prefix: "--" }
    }

    fn parse(field: &str, is_sky: bool, text: &str) -> Result<i64, Flaw> {
        TimeFormat::for_field(field, is_sky)
            .parse(Value::Loose(text.as_bytes(), number::Comma::Decimal), setting())
            .map(Time::as_nanos)
    }

    #[test]
    fn a_bare_time_of_day_is_read_as_its_field_is_named() {
        let read = |format: &str, name, clock: &str| {
            let format = format.parse().unwrap_or(TimeFormat::Guess { is_sky: false });
            let time = format.parse_joined([b"2026-01-02", clock.as_bytes()], name, setting());
            time.map(|it| iso(it).strftime("%R").to_string()).map_err(|it| it.needs_flag)
        };
        assert_eq!(read("", "hour", "14"), Ok("14:00".into()));
        assert_eq!(read("", "Hour", "9"), Ok("09:00".into()));
        assert_eq!(read("", "acq_time", "14"), Ok("00:14".into()));
        assert_eq!(read("", "time", "130"), Ok("01:30".into()));
        assert_eq!(read("", "time", "14"), Err(true));
        assert_eq!(read("%F %H", "acq_time", "14"), Ok("14:00".into()));
        assert_eq!(read("%F %H%M", "time", "130"), Ok("01:30".into()));
        assert_eq!(read("%F %H%M", "time", "45"), Ok("00:45".into()));
        assert_eq!(read("%F %H%M%S", "time", "13000"), Ok("01:30".into()));
        assert_eq!(read("%F %H%M", "time", ""), Err(true));
    }

    #[test]
    fn a_number_that_spells_a_date_has_a_pattern() {
        let pattern = |text: &str, now| spells_a_date(text.as_bytes(), Time::from_secs(now));
        assert_eq!(pattern("20260102.0", MOMENT).unwrap(), "%Y%m%d.0");
        assert_eq!(pattern("2026010203", MOMENT).unwrap(), "%Y%m%d%H");
        assert_eq!(pattern("2026010203", 2_026_010_200), None);
        assert_eq!(pattern("20260132", MOMENT), None);
    }

    #[test]
    fn a_pattern_may_name_the_zone() {
        // Not every system has the database of zones.
        if jiff::tz::TimeZone::get("Asia/Tokyo").is_ok() {
            let text = Value::Text(b"2026-01-02 12:04 Asia/Tokyo");
            let time = TimeFormat::Pattern("%F %R %Q".into()).parse(text, setting());
            assert_eq!(time, Ok(Time::from_secs(MOMENT)));
        }
    }

    #[test]
    fn a_declared_unit_and_origin_are_applied() {
        let read = |name, unit, text: &str| {
            let format = TimeFormat::for_field(name, true).in_unit(unit);
            let time = format.parse(Value::Text(text.as_bytes()), setting());
            time.map(|it| iso(it).to_string()).map_err(|it| it.needs_flag)
        };
        for (name, unit, text) in [
            ("time", "d since MJD 51544", "1.5"),
            ("time", "hours since 2000-01-01 00:00:00", "36"),
            ("btjd", "BJD - 2451000, days", "546"),
            ("time", "d since JD 0", "[2451546.25,-0.25]"),
            ("time", "MJD", "51545.5"),
            ("mjd", "d", "51545.5"),
            ("time", "h", "263004"),
            ("time", "d", "2000-01-02T12:00"),
        ] {
            assert_eq!(read(name, unit, text), Ok("2000-01-02T12:00:00Z".into()), "{unit}");
        }
        for unit in ["d", "yr", "s since launch"] {
            assert_eq!(read("time", unit, "1.5"), Err(true), "{unit}");
        }
    }

    #[test]
    fn atomic_time_is_ahead_by_the_leap_seconds() {
        let ahead =
            |mjd| parse("mjd", true, mjd).unwrap() - parse("midpointMjdTai", true, mjd).unwrap();
        assert_eq!(
            ["61000.0", "57000.25", "51544"].map(ahead),
            [37, 35, 32].map(|it| it * 1_000_000_000)
        );
    }

    #[test]
    fn a_time_that_names_no_zone_takes_the_one_given() {
        let read = |zone: &Zone, text: &str| {
            let setting = Setting { zone, arrival: Time::from_secs(MOMENT + 3), flag_prefix: "" };
            let time =
                TimeFormat::Guess { is_sky: false }.parse(Value::Text(text.as_bytes()), setting);
            time.unwrap().as_nanos() / 1_000_000_000 - MOMENT
        };
        let (east, live) = ("+02:00".parse().unwrap(), || Zone::Sender(Arc::default()));
        for text in ["2026-01-02 05:04", "2026-01-02T03:04Z", "2026/01/02 03:04 UTC"] {
            assert_eq!(read(&east, text), 0, "{text}");
        }
        for text in ["2026/01/02 08:49:00", "2026/01/01 22:04:00", "2026/01/02 03:04:00"] {
            assert_eq!(read(&live(), text), 0, "{text}");
        }
        let feed = live();
        let stamps = ["2026/01/02 04:04:00", "2026/01/02 03:49:00", "2026/01/02 05:04:00"];
        assert_eq!(stamps.map(|text| read(&feed, text)), [0, -900, 0]);
        let replay = live();
        assert_eq!(read(&replay, "2026/01/02 02:00:00"), -3840);
        assert_eq!(read(&replay, "2026/01/02 02:04:00"), -3600);
    }

    #[test]
    fn every_clear_spelling_gives_one_instant() {
        let spellings = [
            "2026-01-02T03:04:00Z",
            "2026-01-02t03:04z",
            "2026-01-02 03:04:00.000",
            "2026-01-02 03:04:00 UTC",
            "2026-01-02T05:04:00+02:00",
            "2026-01-02 05:04:00 +0200",
            "2026-1-2 3:04",
            "20260102T030400",
            "2026-002T03:04:00",
            "2026-W01-5T03:04Z",
            "2026/01/02 03:04:00+00",
            "2026/01/02 08:34:00+05:30",
            "2026/01/02 03:04:00",
            "2026/01/02 304",
            "02.01.2026 03:04",
            "2 January 2026 3:04 AM",
            "02-Jan-2026 03:04:00",
            "Jan 2, 2026 03:04",
            "Fri, 02 Jan 2026 03:04:00 GMT",
            "1767323040",
            "1767323040,0",
            "1.76732304e9",
            "1767323040000",
            "1767323040000000",
            "1767323040000000000",
        ];
        for text in spellings {
            assert_eq!(parse("time", false, text), Ok(MOMENT * 1_000_000_000), "{text}");
        }
    }

    #[test]
    fn numbers_are_read_exactly() {
        assert_eq!(parse("t", false, "1767323040.1"), Ok(MOMENT * 1_000_000_000 + 100_000_000));
        assert_eq!(parse("t", false, "-0.5"), Ok(-500_000_000));
        assert_eq!(parse("obs_MJD", true, "40587.5"), Ok(43_200_000_000_000));
        assert_eq!(parse("jd", true, "2461000.5"), parse("mjd", true, "61000"));
    }

    #[test]
    fn an_unclear_time_names_the_flag() {
        for (is_sky, text) in [
            (true, "61000.5"),
            (true, "2461000.5"),
            (false, "20260102030400"),
            (false, "01/02/2026 03:04"),
            (false, "01/02/26"),
            (false, "2026-01-02T03:04[Europe/Paris]"),
            (false, "noon"),
            (false, "2026-02"),
        ] {
            let flaw = parse("time", is_sky, text).unwrap_err();
            assert!(flaw.needs_flag && flaw.cause.contains("--time-format"), "{text}");
        }
        assert!(parse("time", false, "1500-01-01").unwrap_err().cause.contains("1678"));
        assert!(parse("time", false, "9999-12-31").unwrap_err().cause.contains("2261"));
        assert!(parse("jd", false, "99999999999999999999").is_err());
    }
}
