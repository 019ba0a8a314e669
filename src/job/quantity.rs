//! Option values that have units.

use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;

use crate::failure::{Outcome, refuse};
use crate::io::spaces::SpaceKind;
use crate::io::transport::Local;

/// In metres.
const LENGTHS: &[(&str, f64)] =
    &[("m", 1.0), ("km", 1000.0), ("nmi", 1852.0), ("mi", 1609.344), ("ft", 0.3048)];
/// In arcseconds.
const ANGLES: &[(&str, f64)] =
    &[("mas", 0.001), ("arcsec", 1.0), ("arcmin", 60.0), ("deg", 3600.0)];
/// In seconds.
const INTERVALS: &[(&str, f64)] =
    &[("ms", 0.001), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0)];

fn names(units: &[(&str, f64)]) -> String {
    units.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

fn factor(units: &[(&str, f64)], unit: &str) -> Option<f64> {
    units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)).map(|(_, factor)| *factor)
}

/// A number from 0 to 10¹⁰⁰, and whatever follows it.
fn split(text: &str) -> Result<(f64, &str), String> {
    match fast_float2::parse_partial::<f64, _>(text.trim()) {
        Ok((value, len)) if (0.0..=1e100).contains(&value) => {
            Ok((value.abs(), text.trim()[len..].trim()))
        }
        Ok(_) => Err("it must be from 0 to 1e100".into()),
        Err(_) => Err("it must start with a number".into()),
    }
}

/// A distance in metres, arcseconds or bare plane units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Distance {
    pub value: f64,
    /// The space that its unit belongs to.
    pub space: SpaceKind,
}

impl FromStr for Distance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (value, unit) = split(text)?;
        let (factor, space) = match (factor(LENGTHS, unit), factor(ANGLES, unit)) {
            (Some(metres), _) => (metres, SpaceKind::Earth),
            (_, Some(arcsec)) => (arcsec, SpaceKind::Sky),
            _ if unit.is_empty() => (1.0, SpaceKind::Plane),
            _ => {
                let (earth, sky) = (names(LENGTHS), names(ANGLES));
                return Err(format!(
                    "the units are {earth} on the earth; {sky} on the sky; and none on the plane"
                ));
            }
        };
        Ok(Self { value: value * factor, space })
    }
}

impl Distance {
    /// The value, if its unit suits `space`. `flag` is named if not.
    pub fn in_space(self, space: SpaceKind, flag: &str) -> Outcome<f64> {
        match space {
            _ if space == self.space || space.is_flat() && self.space.is_flat() => Ok(self.value),
            SpaceKind::Earth => refuse!(
                "the records are {space}, so {flag} needs one of the units {}",
                names(LENGTHS)
            ),
            SpaceKind::Sky => refuse!(
                "the records are {space}, so {flag} needs one of the units {}",
                names(ANGLES)
            ),
            _ => refuse!(
                "the records are {space}, so {flag} is a bare number; if they are {}, name their fields with --fields {}=NAME",
                self.space,
                self.space.axes().join("=NAME,")
            ),
        }
    }
}

/// A distance, or a unit alone for one of it.
pub fn parse_unit(text: &str) -> Result<Distance, String> {
    if text.starts_with(char::is_alphabetic) { format!("1{text}").parse() } else { text.parse() }
}

pub fn parse_interval(text: &str) -> Result<Duration, String> {
    let (value, unit) = split(text)?;
    let factor = factor(INTERVALS, unit).or((value == 0.0 && unit.is_empty()).then_some(0.0));
    let factor = factor
        .ok_or_else(|| format!("it needs one of the units {}, as in 90s", names(INTERVALS)))?;
    Ok(Duration::from_nanos((value * factor * 1e9).round() as u64))
}

pub fn parse_size(text: &str) -> Result<ByteSize, &'static str> {
    let size = text.trim().parse().ok().filter(|&size| size >= ByteSize::mb(1));
    size.ok_or("write a size of at least 1MB, such as 500MB or 8GiB")
}

/// `HOST:PORT`, from that or a port alone.
pub fn parse_address(text: &str) -> Result<String, &'static str> {
    let local = Local::parse(text).or_else(|| Local::parse(&format!(":{text}")));
    local.map(|it| it.to_string()).ok_or("write :PORT or HOST:PORT, with a port up to 65535")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    Absolute(Distance),
    /// A share of the size.
    Relative(f64),
}

impl FromStr for Tolerance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match split(text)? {
            (percent, "%") => Ok(Self::Relative(percent / 100.0)),
            _ => text.parse().map(Self::Absolute),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sizes {
    pub min: Option<Distance>,
    pub max: Option<Distance>,
}

impl FromStr for Sizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let end = |text: &str| (!text.trim().is_empty()).then(|| text.parse()).transpose();
        match text.split_once("..") {
            Some((min, max)) => Ok(Self { min: end(min)?, max: end(max)? }),
            None => text.parse().map(|size| Self { min: Some(size), max: Some(size) }),
        }
    }
}

/// Two of a pattern's points, which are written counted from 1.
pub fn parse_points(text: &str) -> Result<(usize, usize), &'static str> {
    let point = |text: &str| text.trim().parse::<usize>().ok()?.checked_sub(1);
    let points = text.split_once('-').and_then(|(a, b)| point(a).zip(point(b)));
    points.ok_or("write two points counted from 1, such as 1-3")
}

/// One factor for every distance, and factors for some, between points counted from 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stretches {
    pub all: Option<f64>,
    pub pairs: Vec<(usize, usize, f64)>,
}

impl FromStr for Stretches {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut stretches = Self::default();
        let mut add = |item: &str| {
            match item.split_once('=') {
                None => stretches.all = Some(item.trim().parse().ok()?),
                Some((pair, factor)) => {
                    let (a, b) = parse_points(pair).ok()?;
                    stretches.pairs.push((a, b, factor.trim().parse().ok()?));
                }
            }
            Some(())
        };
        let added = text.split(',').try_for_each(&mut add);
        added.map(|()| stretches).ok_or("write a factor such as 1.3, or pairs of points counted from 1, such as 1-2=1.2,1-4=1.1")
    }
}

/// The lower and the upper corner of a rectangle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent(pub [f64; 3], pub [f64; 3]);

impl FromStr for Extent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<f64>, _> =
            text.split(',').map(|number| number.trim().parse()).collect();
        match numbers.as_deref() {
            Ok(&[xmin, ymin, xmax, ymax]) => Ok(Self([xmin, ymin, -1e100], [xmax, ymax, 1e100])),
            _ => Err("write four numbers: xmin,ymin,xmax,ymax"),
        }
    }
}
