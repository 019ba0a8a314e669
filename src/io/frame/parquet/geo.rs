//! What a file says of its geometries, in GeoParquet's metadata or with Parquet's own types.

use std::collections::HashMap;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use parquet::basic::LogicalType;
use parquet::file::metadata::ParquetMetaData;
use serde_json::Value;

use super::said;
use crate::failure::{Outcome, quoted, refuse};

/// The codes of WGS84, NAD83 and ETRS89 in degrees, and of no system at all.
const IN_DEGREES: [&str; 7] = ["CRS84", "4326", "4979", "4269", "4258", "0", ""];

#[derive(Default, serde::Deserialize)]
pub struct Geo {
    pub primary_column: String,
    pub columns: HashMap<String, GeoColumn>,
}

#[derive(serde::Deserialize)]
pub struct GeoColumn {
    pub encoding: String,
    /// PROJJSON, or a code such as `EPSG:4326`.
    #[serde(default)]
    crs: Value,
    edges: Option<String>,
}

impl Geo {
    pub fn of(metadata: &ParquetMetaData) -> Self {
        let mut geo: Self =
            said(metadata, "geo").and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        for column in metadata.file_metadata().schema_descr().columns() {
            let (crs, edges) = match column.logical_type_ref() {
                Some(LogicalType::Geometry(it)) => (&it.crs, None),
                Some(LogicalType::Geography(it)) => (&it.crs, Some("spherical".into())),
                _ => continue,
            };
            let crs = crs.as_deref().unwrap_or_default();
            let crs =
                crs.strip_prefix("projjson:").and_then(|key| said(metadata, key)).unwrap_or(crs);
            let crs = serde_json::from_str(crs).ok().filter(Value::is_object).unwrap_or(crs.into());
            let name = column.path().string();
            if geo.primary_column.is_empty()
                || name == "geometry" && said(metadata, "geo").is_none()
            {
                geo.primary_column.clone_from(&name);
            }
            geo.columns.entry(name).or_insert(GeoColumn { encoding: "WKB".into(), crs, edges });
        }
        geo
    }
}

impl GeoColumn {
    /// Refuses coordinates that are not degrees from Greenwich and the equator.
    pub fn check_degrees(&self) -> Outcome {
        const ADVICE: &str = "join it with --space plane, or save it in longitude and latitude";
        let crs = &self.crs;
        if let Some(code) = crs.as_str()
            && !IN_DEGREES.contains(&code.rsplit(':').next().unwrap_or(code))
        {
            refuse!(
                "its geometry is in {}; if that is in degrees, use --space earth; if not, {ADVICE}",
                quoted(code)
            );
        }
        let name = quoted(crs["name"].as_str().unwrap_or_default());
        for part in [crs, &crs["components"][0], &crs["source_crs"]] {
            let unit = &part["coordinate_system"]["axis"][0]["unit"];
            let unit = unit.as_str().or(unit["name"].as_str()).unwrap_or("degree");
            let meridian = &part["datum"]["prime_meridian"]["longitude"];
            if part["type"] == "ProjectedCRS" {
                refuse!("its geometry is projected, in {name}; {ADVICE}");
            }
            if !unit.to_lowercase().starts_with("degree")
                || meridian.as_f64().or(meridian["value"].as_f64()).is_some_and(|it| it != 0.0)
            {
                refuse!(
                    "its geometry is in {name}, which is not in degrees from Greenwich; {ADVICE}"
                );
            }
        }
        Ok(())
    }

    /// Refuses lines and polygons whose edges are curves in longitude and latitude.
    pub fn check_edges(&self, values: Option<&ArrayRef>) -> Outcome {
        if self.edges.as_deref().is_none_or(|it| it == "planar") {
            return Ok(());
        }
        let has_edges = match values.and_then(|it| it.as_binary_opt::<i32>()) {
            Some(wkb) => wkb.iter().flatten().any(has_edges),
            None => !self.encoding.ends_with("point"),
        };
        if has_edges {
            refuse!(
                "its lines or polygons have edges on great circles, where conjunct's are straight in longitude and latitude; if they are short enough for that not to matter, use --space earth"
            );
        }
        Ok(())
    }
}

fn has_edges(wkb: &[u8]) -> bool {
    let ([0, _, _, high, low, ..] | [1, low, high, ..]) = *wkb else { return false };
    // These are a point and a multipoint, in any number of dimensions.
    !matches!(u16::from_be_bytes([high, low]) % 1000, 1 | 4)
}
