//! Times that are numbers: counts of some unit since some epoch.

use super::calendar::{Setting, Zone, date_and_time};
use crate::io::fields::number;
use crate::record::Time;

pub const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
/// The start of 1900, before which no number is suspected of being a Julian date.
pub const EARLIEST_JULIAN: i128 = -2_208_988_800 * SECOND;

/// A count of some unit since some epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    unit: i128,
    epoch: i128,
    /// Atomic time, which counts leap seconds too.
    is_tai: bool,
}

const fn since_1970(unit: i128) -> Scale {
    Scale { unit, epoch: 0, is_tai: false }
}

pub const JD: Scale = Scale { epoch: -4_881_175 * DAY / 2, ..since_1970(DAY) };
pub const MJD: Scale = Scale { epoch: -40_587 * DAY, ..since_1970(DAY) };
pub const MJD_TAI: Scale = Scale { is_tai: true, ..MJD };
pub const SCALES: [(&str, Scale); 7] = [
    ("s", since_1970(SECOND)),
    ("ms", since_1970(1_000_000)),
    ("us", since_1970(1_000)),
    ("ns", since_1970(1)),
    ("jd", JD),
    ("mjd", MJD),
    ("mjd-tai", MJD_TAI),
];

fn nanos_in(unit: &str) -> Option<i128> {
    Some(match unit.trim() {
        "ns" => 1,
        "us" => 1_000,
        "ms" | "milliseconds" => 1_000_000,
        "s" | "sec" | "second" | "seconds" => SECOND,
        "min" | "minute" | "minutes" => 60 * SECOND,
        "h" | "hr" | "hour" | "hours" => 3600 * SECOND,
        "d" | "day" | "days" => DAY,
        "a" | "yr" | "year" | "years" => 1461 * DAY / 4,
        _ => return None,
    })
}

impl Scale {
    /// What a unit says if it has an origin: `s since 2000-01-01`, `d since MJD 51544`, or
    /// TESS's `BJD - 2457000, days`.
    pub fn declared(unit: &str) -> Option<Self> {
        let julian = |days: &str, scale| Some(Decimal::parse(days.trim().as_bytes())?.on(scale));
        let (unit, epoch) = if let Some((unit, mjd)) = unit.split_once(" since MJD ") {
            (unit, julian(mjd, MJD))
        } else if let Some((unit, jd)) = unit.split_once(" since JD ") {
            (unit, julian(jd, JD))
        } else if let Some((unit, date)) = unit.split_once(" since ") {
            let setting = Setting { zone: &Zone::Utc, arrival: Time::MIN, flag_prefix: "" };
            (unit, date_and_time(date.as_bytes(), setting))
        } else {
            let (kind, rest) = unit.split_once('-').filter(|it| it.0.trim().ends_with("JD"))?;
            let (days, unit) = rest.split_once(',').unwrap_or((rest, "d"));
            (unit, julian(days, if kind.contains("MJD") { MJD } else { JD }))
        };
        Some(Self { epoch: epoch?, ..since_1970(nanos_in(unit)?) })
    }

    /// Whether it counts days or years, which seldom start in 1970.
    pub fn is_coarse(self) -> bool {
        self.unit >= DAY
    }

    pub fn since_1970_in(unit: &str) -> Option<Self> {
        nanos_in(unit).map(since_1970)
    }
}

/// A number held exactly, as a float would put records a few hundred nanoseconds off their span.
#[derive(Clone, Copy)]
pub struct Decimal {
    whole: i128,
    /// In units of 10⁻¹⁸, and added to that.
    fraction: i64,
}

impl Decimal {
    const ONE: i64 = 1_000_000_000_000_000_000;

    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
        let point = digits.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(digits.len());
        let (whole, rest) = digits.split_at(point);
        let fraction = rest.trim_prefix(b".");
        if !(1..=19).contains(&whole.len()) || !fraction.iter().all(u8::is_ascii_digit) {
            let value = number::plain(text).filter(|value| value.abs() < 1e20)?;
            let fraction = (value.fract() * Self::ONE as f64) as i64;
            return Some(Self { whole: value as i128, fraction });
        }
        let value =
            |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        let fraction = &fraction[..fraction.len().min(18)];
        let fraction = value(fraction) * 10u64.pow(18 - fraction.len() as u32);
        Some(Self {
            whole: i128::from(sign) * i128::from(value(whole)),
            fraction: sign * fraction as i64,
        })
    }

    /// The sum of a list of two, which is how FITS holds more digits than a double has.
    pub fn parse_pair(text: &[u8]) -> Option<Self> {
        let parts = str::from_utf8(text.strip_circumfix(b"[", b"]")?).ok()?;
        let (a, b) = parts.split_once(',')?;
        let (a, b) = (Self::parse(a.as_bytes())?, Self::parse(b.as_bytes())?);
        Some(Self { whole: a.whole + b.whole, fraction: a.fraction + b.fraction })
    }

    #[inline]
    pub fn on(self, Scale { unit, epoch, is_tai }: Scale) -> i128 {
        let part = match self.fraction {
            0 => 0,
            fraction => i128::from(fraction) * unit / i128::from(Self::ONE),
        };
        let nanos = epoch + self.whole * unit + part;
        if is_tai { nanos - leap_seconds(nanos) * SECOND } else { nanos }
    }
}

/// How far atomic time is ahead of UTC, at one of its own times.
fn leap_seconds(tai: i128) -> i128 {
    let since_1900 = hifitime::Duration::from_total_nanoseconds(tai - EARLIEST_JULIAN);
    hifitime::Epoch::from_tai_duration(since_1900).leap_seconds_iers().into()
}
