//! Shapes that are written in one field: GeoJSON, WKT, WKB, or a bounding box.

use std::borrow::Cow;
use std::collections::HashMap;

use geo::{CoordsIter, Geometry};
use wkt::{ToWkt, TryFromWkt};

use super::value::Value;
use super::{number, wkb};
use crate::failure::quoted;
use crate::outline::Outline;

#[derive(Debug, PartialEq)]
pub enum Figure {
    Point([f64; 2]),
    Rectangle([f64; 4]),
    /// Any other geometry, inside its bounds.
    Outline([f64; 4], Outline),
}

/// `None` if the field is blank, or the geometry empty.
pub fn parse(value: Value) -> Result<Option<Figure>, String> {
    let geometry = match (value, value.as_text()) {
        _ if value.is_blank() => return Ok(None),
        (Value::Wkb(bytes) | Value::Bytes(bytes), _) => wkb::parse(bytes).map_err(String::from),
        (_, Some(text @ [b'{', ..])) => geojson(text),
        (_, Some(text)) => match unhex(text) {
            Some(bytes) => wkb::parse(&bytes).map_err(String::from),
            None => wkt(text),
        },
        _ => Err("it is neither text nor bytes".into()),
    };
    let explain = |cause| {
        format!("the geometry {} is not GeoJSON, WKT or WKB: {cause}", quoted(value.text()))
    };
    figure(geometry.map_err(explain)?)
}

fn geojson(text: &[u8]) -> Result<Geometry, String> {
    /// Most features are points, which need none of the general machinery.
    #[derive(serde::Deserialize)]
    struct Point<'a> {
        r#type: &'a str,
        coordinates: Vec<Option<f64>>,
    }
    if let Ok(Point { r#type: "Point", coordinates }) = serde_json::from_slice(text) {
        return match coordinates[..] {
            [Some(x), Some(y), ..] => Ok(geo::Point::new(x, y).into()),
            [Some(_)] => Err("a point has two coordinates".into()),
            _ => Ok(geo::MultiPoint::empty().into()),
        };
    }
    let parsed: geojson::Geometry = serde_json::from_slice(text).map_err(|it| it.to_string())?;
    if has_short_position(&parsed) {
        return Err("a point has two coordinates".into());
    }
    Geometry::try_from(parsed).map_err(|error| error.to_string())
}

/// The conversion panics at a position with under two coordinates.
fn has_short_position(geometry: &geojson::Geometry) -> bool {
    use geojson::GeometryValue as Kind;
    let is_short = |position: &geojson::Position| position.len() < 2;
    match &geometry.value {
        Kind::Point { coordinates } => is_short(coordinates),
        Kind::MultiPoint { coordinates } | Kind::LineString { coordinates } => {
            coordinates.iter().any(is_short)
        }
        Kind::MultiLineString { coordinates } | Kind::Polygon { coordinates } => {
            coordinates.iter().flatten().any(is_short)
        }
        Kind::MultiPolygon { coordinates } => coordinates.iter().flatten().flatten().any(is_short),
        Kind::GeometryCollection { geometries } => geometries.iter().any(has_short_position),
    }
}

fn wkt(text: &[u8]) -> Result<Geometry, String> {
    let text = str::from_utf8(text).map_err(|error| error.to_string())?;
    // PostGIS puts `SRID=4326;` first.
    let (text, mut depth) = (text.split_once(';').map_or(text, |(_, rest)| rest).trim_end(), 0);
    for at in memchr::memchr2_iter(b'(', b')', text.as_bytes()) {
        depth += if text.as_bytes()[at] == b'(' { 1 } else { -1 };
        // The parser would ignore the rest.
        if depth <= 0 && at + 1 < text.len() {
            return Err("there is more after its end".into());
        }
    }
    Geometry::try_from_wkt_str(&with_dimensions(text)).map_err(|error| error.to_string())
}

/// PostGIS leaves out the `Z` or `ZM` that says how many numbers a position has.
fn with_dimensions(wkt: &str) -> Cow<'_, str> {
    let first_position = wkt.split([',', ')']).find_map(|it| Some(it.rsplit_once('(')?.1));
    let tag = match first_position.map(|it| it.split_whitespace().count()) {
        Some(3) => "Z",
        Some(4) => "ZM",
        _ => return wkt.into(),
    };
    // Every type's name ends with one of these letters.
    let is_untagged = |part: &&str| part.trim_end().ends_with(['T', 't', 'G', 'g', 'N', 'n']);
    let tagged = |part| match str::strip_suffix(part, '(').filter(is_untagged) {
        Some(name) => format!("{name} {tag}("),
        None => part.into(),
    };
    wkt.split_inclusive('(').map(tagged).collect::<String>().into()
}

fn unhex(text: &[u8]) -> Option<Vec<u8>> {
    let text = text.trim_prefix(b"\\x");
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, []) = text.as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

fn figure(geometry: Geometry) -> Result<Option<Figure>, String> {
    match &geometry {
        // That is how WKB writes an empty point.
        Geometry::Point(point) if point.x().is_nan() || point.y().is_nan() => return Ok(None),
        Geometry::Point(point) => return Ok(Some(Figure::Point([point.x(), point.y()]))),
        _ if geometry.coords_iter().any(|at| !(at.x + at.y).is_finite()) => {
            return Err("the geometry has a coordinate that is not a number".into());
        }
        _ => {}
    }
    let Some(outline) = Outline::new(geometry) else { return Ok(None) };
    let bounds = outline.bounds();
    let corners = [bounds.min().x, bounds.min().y, bounds.max().x, bounds.max().y];
    let is_box = |polygon: &geo::Polygon| {
        let ring = polygon.exterior();
        polygon.interiors().is_empty()
            && ring.0.len() == 5
            && ring.lines().all(|edge| edge.dx() == 0.0 || edge.dy() == 0.0)
            && bounds.coords_iter().all(|corner| ring.0.contains(&corner))
    };
    Ok(Some(match outline.geometry() {
        _ if bounds.min() == bounds.max() => Figure::Point([corners[0], corners[1]]),
        Geometry::Polygon(polygon) if is_box(polygon) => Figure::Rectangle(corners),
        _ => Figure::Outline(corners, outline),
    }))
}

/// A list of four numbers, or of six with heights, or an object with `xmin` and the rest.
pub fn parse_bbox(value: Value) -> Result<Option<Figure>, String> {
    if value.is_blank() {
        return Ok(None);
    }
    let text = value.text();
    let numbers: Option<Vec<f64>> = match serde_json::from_slice::<HashMap<String, f64>>(&text) {
        Ok(edges) => {
            ["xmin", "ymin", "xmax", "ymax"].iter().map(|it| edges.get(*it).copied()).collect()
        }
        Err(_) => {
            let parts = text.split(|byte| b"[](), ".contains(byte));
            parts.filter(|part| !part.is_empty()).map(number::plain).collect()
        }
    };
    match numbers.as_deref() {
        Some(&[a, b, c, d] | &[a, b, _, c, d, _]) => Ok(Some(Figure::Rectangle([a, b, c, d]))),
        _ => {
            Err(format!("the bbox {} is not four numbers: west, south, east, north", quoted(text)))
        }
    }
}

pub fn wkb_as_wkt(bytes: &[u8]) -> Option<String> {
    Some(wkb::parse(bytes).ok()?.wkt_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multipolygon_may_have_empty_parts() {
        let head = |kind: u8, count: u8| [1, kind, 0, 0, 0, count, 0, 0, 0];
        let nested = [head(7, 1), head(6, 1), head(3, 0)].concat();
        assert_eq!(wkb_as_wkt(&nested[9..]).unwrap(), "MULTIPOLYGON(EMPTY)");
        assert_eq!(wkb_as_wkt(&nested).unwrap(), "GEOMETRYCOLLECTION(MULTIPOLYGON(EMPTY))");
        let read = parse(Value::Text(b"MULTIPOLYGON(EMPTY,((1 1,2 1,1 2,1 1)))"));
        std::assert_matches!(read, Ok(Some(Figure::Outline([1.0, 1.0, 2.0, 2.0], _))));
    }

    #[test]
    fn wkt_that_is_nested_too_deeply_is_refused() {
        let parsed = |depth| {
            let text = "GEOMETRYCOLLECTION(".repeat(depth) + "POINT(1 2)" + &")".repeat(depth);
            parse(Value::Text(text.as_bytes()))
        };
        assert_eq!(parsed(100), Ok(Some(Figure::Point([1.0, 2.0]))));
        assert!(parsed(100_000).is_err());
    }

    #[test]
    fn wkt_may_have_heights_that_it_does_not_declare() {
        let read = |text: &str| wkt(text.as_bytes());
        for (written, flat) in [
            ("SRID=4326;POINT(1 2 3)", "POINT(1 2)"),
            ("point (1 2 3 4)", "POINT(1 2)"),
            ("POINTM(1 2 3)", "POINT(1 2)"),
            ("POINT Z (1 2 3) ", "POINT(1 2)"),
            ("MULTIPOLYGON(((0 0 9,1 0 9,0 1 9,0 0 9)))", "MULTIPOLYGON(((0 0,1 0,0 1,0 0)))"),
            (
                "GEOMETRYCOLLECTION(POINT(1 2 3),LINESTRING(0 0 1,1 1 1))",
                "GEOMETRYCOLLECTION(POINT(1 2),LINESTRING(0 0,1 1))",
            ),
        ] {
            assert_eq!(read(written), Ok(read(flat).unwrap()), "{written}");
        }
        assert!(read("POINT(1 2) POINT(3 4)").is_err());
    }

    #[test]
    fn a_position_with_under_two_coordinates_is_refused() {
        for (kind, coordinates) in [
            ("Point", "[1]"),
            ("MultiPoint", "[[1,2],[]]"),
            ("LineString", "[[1,2],[3]]"),
            ("MultiLineString", "[[[1,2],[3]]]"),
            ("Polygon", "[[[0,0],[1,0],[1],[0,0]]]"),
            ("MultiPolygon", "[[[],[[],[]]]]"),
        ] {
            let alone = format!(r#"{{"type":"{kind}","coordinates":{coordinates}}}"#);
            let nested = format!(r#"{{"type":"GeometryCollection","geometries":[{alone}]}}"#);
            for text in [alone, nested] {
                assert!(parse(Value::Json(text.as_bytes())).is_err(), "{text}");
            }
        }
    }
}
