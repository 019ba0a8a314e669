//! Reading a record's shape.

use super::geometry::{self, Figure};
use super::number::{self, Comma};
use super::preset::{Preset, SIGNS};
use super::value::Value;
use super::{Slot, Wanted};
use crate::failure::quoted;
use crate::io::chunk::Flaw;
use crate::io::spaces::{Named, SpaceKind};
use crate::outline::Outline;
use crate::space::Shape;

/// The degrees in a unit that a table declares, which may start with a factor, as `15deg` does.
fn degrees_in(unit: &str) -> Option<f64> {
    let (factor, len) = fast_float2::parse_partial(unit).unwrap_or((1.0, 0));
    let degrees = match unit.get(len..)?.trim_matches([' ', '*', '.']).to_lowercase().as_str() {
        "deg" => 1.0,
        "rad" | "radian" | "radians" => 1f64.to_degrees(),
        "mrad" => 1e-3f64.to_degrees(),
        "urad" => 1e-6f64.to_degrees(),
        "h" | "hr" | "hour" | "hours" | "hourangle" => 15.0,
        "arcmin" | "arcminute" | "arcminutes" => 1.0 / 60.0,
        "arcsec" | "arcsecond" | "arcseconds" => 1.0 / 3600.0,
        "mas" | "marcsec" => 1e-3 / 3600.0,
        "uas" | "uarcsec" => 1e-6 / 3600.0,
        _ => return None,
    };
    Some(factor * degrees).filter(|&degrees| degrees != 1.0)
}

/// The fields that could hold the shape, in order of preference.
#[derive(Clone, Debug)]
pub struct Position {
    coordinates: Vec<Vec<Slot>>,
    /// Fields that hold a whole shape, each with whether it is a bounding box.
    figures: Vec<(Slot, bool)>,
    /// The angles that are not in degrees, each with its factor.
    scales: Vec<(Slot, f64)>,
    /// The angles that are declared to be degrees, minutes and seconds, and so are never hours.
    in_degrees: Vec<Slot>,
    /// Fields that are true where a coordinate is missing, whatever is written in its place.
    masks: Vec<(Slot, Slot)>,
    /// A feed whose other fields say what its coordinates mean.
    signs: Option<(Preset, [Slot; 3])>,
}

/// A shape, and whether it is more than a point.
type Found<S> = Option<(Shape<S>, bool)>;

impl Position {
    /// With no `space`, the fields of every space are listed.
    pub fn new(
        wanted: &Wanted,
        space: Option<SpaceKind>,
        mut slot: impl FnMut(&str) -> Slot,
    ) -> Self {
        let is_wanted = |its: SpaceKind| space.is_none_or(|space| space == its);
        let sets = wanted.shapes().filter(|(its, _)| is_wanted(*its));
        let figures = wanted.figures().into_iter().filter(|_| is_wanted(wanted.figure_space()));
        Self {
            coordinates: sets.map(|(_, set)| set.into_iter().map(&mut slot).collect()).collect(),
            figures: figures.map(|(name, is_bbox)| (slot(name), is_bbox)).collect(),
            scales: Vec::new(),
            in_degrees: Vec::new(),
            masks: Vec::new(),
            signs: wanted.preset.filter(|it| !it.is_plain()).map(|it| (it, SIGNS.map(slot))),
        }
    }

    /// Keeps only the first choice of each kind among the fields that `has` accepts.
    pub fn settle(&mut self, has: impl Fn(Slot) -> bool) {
        self.coordinates.retain(|slots| slots.iter().all(|&slot| has(slot)));
        self.coordinates.dedup_by_key(|slots| slots.len());
        self.figures.retain(|&(slot, _)| has(slot) && self.coordinates.is_empty());
        self.figures.truncate(1);
    }

    /// Takes note of the units that a table declares for its angles.
    pub fn set_units<'a>(&mut self, unit: impl Fn(Slot) -> &'a str) {
        let scale = |&slot: &Slot| Some((slot, degrees_in(unit(slot).trim())?));
        self.scales = self.coordinates.iter().flatten().filter_map(scale).collect();
        let is_dms =
            |slot: &Slot| matches!(unit(*slot).trim_matches([' ', '"', '\'']), "d:m:s" | "dms");
        self.in_degrees = self.coordinates.iter().flatten().copied().filter(is_dms).collect();
    }

    /// Takes note of each coordinate's mask, if it has one.
    pub fn set_masks(&mut self, mut mask: impl FnMut(Slot) -> Option<Slot>) {
        let masked = |&slot: &Slot| Some((slot, mask(slot)?));
        self.masks = self.coordinates.iter().flatten().filter_map(masked).collect();
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let others = self.figures.iter().map(|it| it.0).chain(self.masks.iter().map(|it| it.1));
        self.coordinates.iter().flatten().copied().chain(others)
    }

    pub fn has_coordinates(&self) -> bool {
        !self.coordinates.is_empty()
    }

    /// Whether a field holds a whole shape, and is no bounding box.
    #[cfg(any(feature = "avro", feature = "parquet"))]
    pub fn is_outline(&self, slot: Slot) -> bool {
        self.figures.contains(&(slot, false))
    }

    /// The coordinates that are tried first, if they can be taken as they are written.
    pub fn first(&self) -> &[Slot] {
        let are_plain = self.scales.is_empty() && self.masks.is_empty() && self.signs.is_none();
        self.coordinates.first().filter(|_| are_plain).map_or(&[], Vec::as_slice)
    }

    pub fn describe(&self, name: impl Fn(Slot) -> String) -> String {
        let list =
            |slots: &Vec<Slot>| slots.iter().map(|&it| name(it)).collect::<Vec<_>>().join(", ");
        let sets = self.coordinates.iter().map(list);
        sets.chain(self.figures.iter().map(|it| name(it.0))).collect::<Vec<_>>().join(" or ")
    }

    /// The first point that the record has fields for; if that is blank, the first rectangle; and
    /// failing both, its geometry, of which the shape may be only the bounds.
    #[inline(always)]
    pub fn read<'a, S: Named>(
        &self,
        known: &[f64],
        cell: &impl Fn(Slot) -> Option<Value<'a>>,
        names: &[String],
        outline: &mut Option<Outline>,
    ) -> Result<Found<S>, Flaw> {
        let (values, len) = match *known {
            [a, b] if !(a + b).is_nan() => ([a, b, 0.0, 0.0], 2),
            [a, b, c] if !(a + b + c).is_nan() => ([a, b, c, 0.0], 3),
            [a, b, c, d] if !(a + b + c + d).is_nan() => ([a, b, c, d], 4),
            _ => self.coordinates(S::KIND, cell, names)?,
        };
        let [a, b, c, d] = values;
        Ok(match len {
            0 => self.figure(cell, outline)?,
            4 => Some((Shape::from_corners([a, b, 0.0], [c, d, 0.0])?, true)),
            // This is how AIS says "not available".
            _ if S::KIND == SpaceKind::Earth && (a, b) == (181.0, 91.0) => None,
            _ => Some((Shape::from_corners([a, b, c], [a, b, c])?, false)),
        })
    }

    /// The coordinates, and how many they are.
    #[inline(never)]
    fn coordinates<'a>(
        &self,
        space: SpaceKind,
        cell: &impl Fn(Slot) -> Option<Value<'a>>,
        names: &[String],
    ) -> Result<([f64; 4], usize), Flaw> {
        let (mut values, mut blank_len) = ([0.0; 4], 0);
        'sets: for slots in &self.coordinates {
            if slots.len() == blank_len || slots.iter().any(|&slot| cell(slot).is_none()) {
                continue;
            }
            for (axis, &slot) in slots.iter().enumerate() {
                let mask = self.masks.iter().find(|it| it.0 == slot).and_then(|it| cell(it.1));
                let value = match mask {
                    Some(mask) if mask.text().eq_ignore_ascii_case(b"true") => {
                        Value::Double(f64::NAN)
                    }
                    _ => cell(slot).unwrap_or(Value::Null),
                };
                let scale = self.scales.iter().find(|it| it.0 == slot).map_or(1.0, |it| it.1);
                values[axis] = match value.number() {
                    Some(number) if !number.is_nan() => number * scale,
                    number
                        if number.is_some()
                            || slots.iter().any(|&it| cell(it).is_some_and(Value::is_blank)) =>
                    {
                        blank_len = slots.len();
                        continue 'sets;
                    }
                    _ => {
                        let is_ra = space == SpaceKind::Sky && axis.is_multiple_of(2);
                        let may_be_hours = is_ra && !self.in_degrees.contains(&slot);
                        unusual_coordinate(space, may_be_hours, &names[slot], value, scale)?
                    }
                };
            }
            let Some((preset, signs)) = self.signs else { return Ok((values, slots.len())) };
            let divided = preset.divisor(signs.map(cell)).map(|by| values.map(|it| it / by));
            // AIS's "not available" may be in one coordinate only, or a little off from rounding.
            let available = divided.filter(|&[lon, lat, ..]| lon <= 180.5 && lat <= 90.5);
            return Ok(available.map_or((values, 0), |values| (values, slots.len())));
        }
        Ok((values, 0))
    }

    #[inline(never)]
    fn figure<'a, S: Named>(
        &self,
        cell: &impl Fn(Slot) -> Option<Value<'a>>,
        outline: &mut Option<Outline>,
    ) -> Result<Found<S>, Flaw> {
        let parse = |&(slot, is_bbox): &(Slot, bool)| {
            let value = cell(slot)?;
            if is_bbox { geometry::parse_bbox(value) } else { geometry::parse(value) }.transpose()
        };
        let shape = |[west, south, east, north]: [f64; 4]| {
            // Maps often overshoot a pole by a rounding error.
            let snap = |lat: f64| match S::KIND.is_flat() {
                false if (90.0..90.000_001).contains(&lat.abs()) => lat.trunc(),
                _ => lat,
            };
            Shape::from_corners([west, snap(south), 0.0], [east, snap(north), 0.0]).map_err(
                |error| {
                    if S::KIND.is_flat() {
                        return error.into();
                    }
                    Flaw::needing_flag(format!(
                        "{error}; if the geometry is projected, use --space plane"
                    ))
                },
            )
        };
        Ok(match self.figures.iter().find_map(parse).transpose()? {
            None => None,
            Some(Figure::Point([x, y])) => Some((shape([x, y, x, y])?, false)),
            Some(Figure::Rectangle(corners)) => Some((shape(corners)?, true)),
            Some(Figure::Outline(corners, found)) => {
                *outline = Some(found);
                Some((shape(corners)?, true))
            }
        })
    }
}

#[cold]
fn unusual_coordinate(
    space: SpaceKind,
    may_be_hours: bool,
    name: &str,
    value: Value,
    scale: f64,
) -> Result<f64, Flaw> {
    // No angle runs to thousands of degrees.
    let comma = if space.is_flat() { value.comma() } else { Comma::Decimal };
    let respelled = number::respell(&value.text(), comma)?;
    if let Some(number) = number::plain(respelled.as_bytes()) {
        return Ok(number * scale);
    }
    let flaw = |what| Err(format!("{name} is {}, which is {what}", quoted(value.text())).into());
    match number::sexagesimal(&respelled).filter(|_| !space.is_flat()) {
        None => flaw("not a number"),
        Some((degrees, says_degrees)) if says_degrees || !may_be_hours => Ok(degrees),
        Some((hours, _)) if hours.abs() <= 24.0 => Ok(hours * 15.0),
        Some(_) => flaw("over 24 hours; if it is in degrees, write it as 187d30m00s or 187.5"),
    }
}
