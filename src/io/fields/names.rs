//! The usual names of fields, and the user's own.

use std::str::FromStr;

use super::Wanted;
use super::preset::Preset;
use crate::failure::{Failure, Outcome, quoted, refuse};
use crate::io::spaces::SpaceKind;

type Spelling = &'static [&'static str];

/// The ways to name one kind of shape, most usual first. The first spelling also names the roles.
struct Geometry(SpaceKind, &'static [Spelling]);

const GEOMETRIES: &[Geometry] = &[
    Geometry(SpaceKind::Volume, &[&["x", "y", "z"]]),
    Geometry(SpaceKind::Plane, &[&["x", "y"]]),
    Geometry(
        SpaceKind::Plane,
        &[
            &["xmin", "ymin", "xmax", "ymax"],
            &["minx", "miny", "maxx", "maxy"],
            &["x_min", "y_min", "x_max", "y_max"],
            &["min_x", "min_y", "max_x", "max_y"],
        ],
    ),
    Geometry(
        SpaceKind::Earth,
        &[
            &["lon", "lat"],
            &["lng", "lat"],
            &["longitude", "latitude"],
            &["longitude", "lat"],
            &["lon", "latitude"],
            &["lng", "latitude"],
            &["long", "lat"],
        ],
    ),
    Geometry(SpaceKind::Earth, &[&["west", "south", "east", "north"]]),
    Geometry(
        SpaceKind::Sky,
        &[
            &["ra", "dec"],
            &["_RAJ2000", "_DEJ2000"],
            &["RA_ICRS", "DE_ICRS"],
            &["RAJ2000", "DEJ2000"],
        ],
    ),
    Geometry(SpaceKind::Sky, &[&["ramin", "decmin", "ramax", "decmax"]]),
];

pub const IDS: Spelling = &["id", "source_id", "objid", "candid"];
pub const TIMES: Spelling = &["time", "timestamp", "datetime", "BaseDateTime", "t", "jd", "mjd"];
const OUTLINES: Spelling = &["geometry", "geom", "the_geom", "wkb_geometry", "wkt", "wkb"];
pub const KEYS: Spelling = &["key", "mmsi", "icao24", "hex"];

/// Whether a field names who is reporting, and so is text even if it looks like a number.
pub fn is_key(name: &str) -> bool {
    let name = name.rsplit('.').next().unwrap_or(name);
    IDS.iter().chain(KEYS).any(|usual| usual.eq_ignore_ascii_case(name))
}

/// Whether a dotted `path` names something inside `parent`.
#[inline]
pub fn leads_into(parent: &str, path: &str) -> bool {
    path.as_bytes().split_at_checked(parent.len()).is_some_and(|(start, rest)| {
        rest.starts_with(b".") && start.eq_ignore_ascii_case(parent.as_bytes())
    })
}

fn coordinate_roles() -> impl Iterator<Item = &'static str> {
    GEOMETRIES.iter().flat_map(|Geometry(_, spellings)| spellings[0]).copied()
}

/// The fields that the user has named, by role.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldNames(Vec<(&'static str, String)>);

impl FromStr for FieldNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut names = Self::default();
        for item in text.split(',') {
            let Some((role, name)) =
                item.split_once('=').filter(|(_, name)| !name.trim().is_empty())
            else {
                return Err(format!("write ROLE=NAME, such as id=serial, not {}", quoted(item)));
            };
            let roles =
                || coordinate_roles().chain(["geometry", "bbox", "id", "key", "time", "radius"]);
            let Some(role) = roles().find(|known| known.eq_ignore_ascii_case(role.trim())) else {
                let known: Vec<_> = roles().skip(3).chain(["z"]).collect();
                return Err(format!(
                    "{} is no role; the roles are {}",
                    quoted(role),
                    known.join(", ")
                ));
            };
            names.set(role, name.trim());
        }
        Ok(names)
    }
}

impl FieldNames {
    pub fn get(&self, role: &str) -> Option<&str> {
        self.0.iter().find(|(named, _)| *named == role).map(|(_, name)| name.as_str())
    }

    pub fn set(&mut self, role: &'static str, name: &str) {
        self.0.retain(|(named, _)| *named != role);
        self.0.push((role, name.into()));
    }

    /// All of these lists as one; for a role that is named twice, the later wins.
    pub fn merged<'a>(lists: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        lists.into_iter().flat_map(|list| &list.0).for_each(|(role, name)| all.set(role, name));
        all
    }

    fn coordinates(&self) -> impl Iterator<Item = &(&'static str, String)> {
        self.0.iter().filter(|(role, _)| coordinate_roles().any(|known| known == *role))
    }

    /// Whether the coordinates are named by column number, as in a table with no header.
    pub fn are_positional(&self) -> bool {
        let figure = self.get("geometry").or(self.get("bbox"));
        let mut names = self.coordinates().map(|it| it.1.as_str()).chain(figure).peekable();
        names.peek().is_some() && names.all(|name| name.parse::<usize>().is_ok())
    }

    fn names_a_figure(&self) -> bool {
        self.get("geometry").or(self.get("bbox")).is_some()
    }

    /// These names, and a preset's for the other roles. A position of another kind replaces its.
    pub fn over(self, preset: Option<Preset>) -> Self {
        let mut usual = preset.map(Preset::fields).unwrap_or_default();
        if self.names_a_figure() || self.coordinates().any(|(role, _)| usual.get(role).is_none()) {
            usual.0.retain(|(role, _)| !coordinate_roles().any(|known| known == *role));
        }
        Self::merged([&usual, &self])
    }

    /// Each set of names that could hold a shape, in order of preference, with its space.
    fn shapes(&self) -> impl Iterator<Item = (SpaceKind, Vec<&str>)> {
        let fits = |Geometry(space, spellings): &&Geometry| {
            let is_named = |role| self.get(role).is_some();
            let has_role = |role: &&str| {
                // A feed may mix points and rectangles, and name the fields of both.
                let mut kin = GEOMETRIES.iter().filter(|other| other.0 == *space);
                kin.any(|other| other.1[0].contains(role))
            };
            (*space == SpaceKind::Volume) == is_named("z")
                && !self.names_a_figure()
                && self.coordinates().all(|(role, _)| has_role(role))
                && (self.coordinates().next().is_none()
                    || spellings[0].iter().copied().any(is_named))
        };
        GEOMETRIES.iter().filter(fits).flat_map(move |Geometry(space, spellings)| {
            spellings.iter().map(move |spelling| {
                let roles = spellings[0].iter().zip(*spelling);
                (*space, roles.map(|(role, usual)| self.get(role).unwrap_or(usual)).collect())
            })
        })
    }
}

impl Wanted {
    /// Each set of names that could hold a shape in the space asked for, if any was.
    pub fn shapes(&self) -> impl Iterator<Item = (SpaceKind, Vec<&str>)> {
        let allowed = |space: SpaceKind| {
            self.space.is_none_or(|asked| asked == space || asked.is_flat() && space.is_flat())
        };
        self.names.shapes().filter(move |(space, _)| allowed(*space))
    }

    /// The fields that could hold a whole shape, each with whether it is a bounding box.
    pub fn figures(&self) -> Vec<(&str, bool)> {
        match (self.names.get("geometry"), self.names.get("bbox")) {
            _ if self.names.coordinates().next().is_some() => Vec::new(),
            (None, None) => {
                OUTLINES.iter().map(|&it| (it, false)).chain([("bbox", true)]).collect()
            }
            (outline, bbox) => {
                outline.map(|it| (it, false)).into_iter().chain(bbox.map(|it| (it, true))).collect()
            }
        }
    }

    /// The space that those are in.
    pub fn figure_space(&self) -> SpaceKind {
        self.space.unwrap_or(SpaceKind::Earth)
    }

    /// Refuses names that could never make a shape.
    pub fn check(&self) -> Outcome {
        if self.shapes().next().is_none() && self.figures().is_empty() {
            let figures =
                ["geometry", "bbox"].into_iter().filter(|it| self.names.get(it).is_some());
            let roles: Vec<_> = self.names.coordinates().map(|it| it.0).chain(figures).collect();
            let space = self.space.map_or("in any one space".into(), |space| space.to_string());
            refuse!(
                "{}fields names {}, which make no position {space}",
                self.flag_prefix,
                roles.join(", ")
            );
        }
        Ok(())
    }

    /// The space of a record with the fields that `has` accepts, if they hold a whole shape.
    pub fn space_of(&self, has: impl Fn(&str) -> bool) -> Outcome<Option<SpaceKind>> {
        let complete = self.shapes().filter(|(_, names)| names.iter().all(|name| has(name)));
        let spaces: Vec<SpaceKind> = complete.map(|(space, _)| space).collect();
        if spaces.contains(&SpaceKind::Earth) && spaces.contains(&SpaceKind::Sky) {
            refuse!(
                "it has both earth and sky coordinates; choose with --space earth or --space sky"
            );
        }
        let has_figure = || self.figures().iter().any(|(name, _)| has(name));
        Ok(spaces.last().copied().or_else(|| has_figure().then(|| self.figure_space())))
    }
}

/// The failure for an input whose fields hold no position.
pub fn no_position(wanted: &Wanted, seen: &[String]) -> Failure {
    let mut shown: Vec<_> = seen.iter().take(40).map(quoted).collect();
    if seen.len() > shown.len() {
        shown.push("…".into());
    }
    let option = if wanted.preset.is_some() { "preset" } else { "fields" };
    let flag = format!("{}{option}", wanted.flag_prefix);
    let advice = match wanted.shapes().next() {
        Some((_, names)) if wanted.names.coordinates().next().is_some() => {
            format!("{flag} asks for {}", names.join(", "))
        }
        _ if let Some(hint) = hint(seen) => format!("try {}{hint}", wanted.flag_prefix),
        _ if wanted.names.names_a_figure() => {
            format!("{flag} asks for {}", wanted.figures().first().map_or_default(|it| it.0))
        }
        _ => format!(
            "name them with {flag} {}, or by column number if there is no header",
            match wanted.space {
                Some(space) => format!("{}=NAME", space.axes().join("=NAME,")),
                None => "x=NAME,y=NAME (or lon and lat, or ra and dec)".into(),
            }
        ),
    };
    let space = wanted.space.map_or_default(|space| format!(" {space}"));
    let message = format!("no coordinates{space} among the fields {}", shown.join(", "));
    Failure::NoPosition { message, advice, fields: seen.to_vec() }
}

/// The flag for fields that have a position inside some object.
fn hint(seen: &[String]) -> Option<String> {
    let has = |name: &str| seen.iter().any(|it| it.eq_ignore_ascii_case(name));
    if let Some((_, preset)) =
        [("candidate.ra", "ztf"), ("diaSource.ra", "rubin")].iter().find(|it| has(it.0))
    {
        return Some(format!("preset {preset}"));
    }
    let spellings =
        || GEOMETRIES[1..].iter().flat_map(|Geometry(_, all)| all.iter().map(|it| (all[0], it)));
    seen.iter().filter_map(|name| name.rsplit_once('.')).take(1000).find_map(|(parent, _)| {
        let (roles, names) =
            spellings().find(|(_, names)| names.iter().all(|it| has(&format!("{parent}.{it}"))))?;
        let named: Vec<_> = roles
            .iter()
            .zip(*names)
            .map(|(role, name)| format!("{role}={parent}.{name}"))
            .collect();
        Some(format!("fields {}", named.join(",").escape_debug()))
    })
}
