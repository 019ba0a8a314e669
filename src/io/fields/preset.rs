//! What is known about particular feeds.

use super::FieldNames;
use super::time::{TimeFormat, Zone};
use super::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    Ztf,
    Rubin,
    Sbs,
    Readsb,
    AisCatcher,
    Gpsd,
    Firms,
}

/// The columns of a BaseStation message, which has no header.
pub const SBS_COLUMNS: [&str; 22] = [
    "message",
    "transmission",
    "session",
    "aircraft",
    "hex",
    "flight",
    "date",
    "time",
    "logged_date",
    "logged_time",
    "callsign",
    "altitude",
    "speed",
    "track",
    "lat",
    "lon",
    "vertical_rate",
    "squawk",
    "alert",
    "emergency",
    "spi",
    "on_ground",
];

/// The fields that [`Preset::divisor`] looks at, in its order.
pub const SIGNS: [&str; 3] = ["class", "scaled", "type"];

impl Preset {
    pub fn fields(self) -> FieldNames {
        let fields = match self {
            Self::Ztf => "ra=candidate.ra,dec=candidate.dec,time=candidate.jd,id=candid",
            Self::Rubin => {
                "ra=diaSource.ra,dec=diaSource.dec,time=diaSource.midpointMjdTai,id=diaSource.diaSourceId"
            }
            Self::Sbs => "lon=lon,lat=lat,time=date+time,id=hex",
            Self::Readsb => "lon=lon,lat=lat,time=now,id=hex",
            Self::AisCatcher => "lon=lon,lat=lat,time=rxtime",
            Self::Gpsd => "lon=lon,lat=lat",
            Self::Firms => "lon=longitude,lat=latitude,time=acq_date+acq_time",
        };
        fields.parse().unwrap_or_default()
    }

    /// The format of its own time field, where that would be misread.
    pub fn time_format(self) -> Option<TimeFormat> {
        (self == Self::AisCatcher).then(|| TimeFormat::Pattern("%Y%m%d%H%M%S".into()))
    }

    /// SBS receivers write UTC or their local time, and do not say which.
    pub fn zone(self, is_live: bool) -> Option<Zone> {
        (self == Self::Sbs && is_live).then(|| Zone::Sender(Default::default()))
    }

    /// What says who is reporting, where the usual fields do not.
    pub fn other_keys(self) -> &'static [&'static str] {
        if self == Self::Gpsd { &["device"] } else { &[] }
    }

    /// Whether some of its records have no time of their own, so that their arrival must do.
    pub fn has_untimed_records(self) -> bool {
        self == Self::Gpsd
    }

    /// What to do if its time field is absent.
    pub fn advice_on_time(self) -> &'static str {
        if self == Self::AisCatcher {
            "; start AIS-catcher with -M T, or use time=@arrival"
        } else {
            ""
        }
    }

    pub fn greeting(self) -> Option<&'static str> {
        (self == Self::Gpsd).then_some(r#"?WATCH={"enable":true,"json":true,"scaled":true};"#)
    }

    /// Whether a record's position can be taken at its word, with no [`divisor`](Self::divisor).
    pub fn is_plain(self) -> bool {
        !matches!(self, Self::Gpsd | Self::AisCatcher)
    }

    /// What a report's `lon` and `lat` must be divided by, unless they are no position at all:
    /// gpsd's GST class uses those names for errors in metres.
    pub fn divisor(self, signs: [Option<Value>; 3]) -> Option<f64> {
        let [class, scaled, kind] = signs.map(|sign| sign.and_then(Value::as_text));
        match (class, self) {
            // These give the place of a forecast or a notice, in units that vary.
            _ if matches!(kind, Some(b"6" | b"8")) => None,
            (Some(b"AIS") | None, Self::AisCatcher) | (Some(b"TPV"), Self::Gpsd) => Some(1.0),
            (Some(b"AIS"), _) => match kind? {
                _ if scaled == Some(b"true") => Some(1.0),
                b"17" | b"27" => Some(600.0),
                _ => Some(600_000.0),
            },
            _ => None,
        }
    }
}
