//! Parquet and GeoParquet.

use serde_json::{Value, json};

use super::{EARTH, SKY, lefts, scratch};
use crate::program::fixture;

#[test]
fn parquet_has_structs_lists_times_and_geometries() {
    let nested = format!("{SKY} --left-fields ra=at.ra,dec=at.dec --span 100d");
    assert_eq!(
        lefts(&nested, fixture("nested.parquet")),
        [
            json!({"at.ra": 10.5, "at.dec": -0.25, "time": "2026-01-02T03:04:00Z", "bands": [{"name": "g", "mag": 1.5}]})
        ]
    );
    assert_eq!(
        lefts(&format!("{nested} --left-keep cutout"), fixture("nested.parquet")),
        [json!({"cutout": "AAE="})]
    );

    assert_eq!(lefts(&format!("{EARTH} --emit ids"), fixture("places.parquet")), ["p", "b"]);
    assert_eq!(lefts(EARTH, fixture("places.parquet"))[0]["shape"], "POINT(1 2)");
    assert_eq!(lefts(&format!("{EARTH} --emit ids"), fixture("places_native.parquet")), ["b"]);
    let scratch = scratch();
    scratch.write("in", fixture("places_projected.parquet"));
    scratch.run(EARTH).expect(2, &["projected", "Pseudo-Mercator", "--space plane"]);
    assert_eq!(scratch.run("join in in --space plane --count").ok(), ["2"]);
}

#[test]
fn parquet_has_uuids_and_far_times() {
    let (uuid, never) = ("f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff", "9999-12-31T00:00:00Z");
    assert_eq!(
        lefts(EARTH, fixture("int96.parquet")),
        [
            json!({"id": uuid, "lon": 1.0, "lat": 2.0, "batch": uuid, "time": "2026-01-02T03:04:00Z", "ends": [never], "valid.to": never})
        ]
    );
}

#[cfg(feature = "parquet")]
mod geometries {
    use parquet::basic::{LogicalType, Repetition};
    use parquet::data_type::ByteArrayType;
    use parquet::file::metadata::KeyValue;
    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::types::Type;

    use super::*;

    /// One geometry, in a column that has a type of Parquet's own, or else GeoParquet's metadata.
    fn parquet_of(wkb: &[u8], declared: Result<LogicalType, Value>) -> Vec<u8> {
        let column = Type::primitive_type_builder("shape", parquet::basic::Type::BYTE_ARRAY)
            .with_repetition(Repetition::REQUIRED)
            .with_logical_type(declared.clone().ok());
        let schema =
            Type::group_type_builder("row").with_fields(vec![column.build().unwrap().into()]);
        let mut file = SerializedFileWriter::new(
            Vec::new(),
            schema.build().unwrap().into(),
            Default::default(),
        )
        .unwrap();
        if let Err(mut shape) = declared {
            shape["encoding"] = "WKB".into();
            let geo = json!({"primary_column": "shape", "columns": {"shape": shape}});
            file.append_key_value_metadata(KeyValue::new("geo".into(), geo.to_string()));
        }
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&[wkb.to_vec().into()], None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        file.into_inner().unwrap()
    }

    #[test]
    fn parquet_geometries_must_be_in_degrees_with_straight_edges() {
        let place = [1f64, 2.0].map(f64::to_le_bytes).concat();
        let point = [&[1, 1, 0, 0, 0][..], &place].concat();
        let line = [&[1, 2, 0, 0, 0, 2, 0, 0, 0][..], &place, &[0; 16]].concat();
        let geometry = |crs: &str| Ok(LogicalType::geometry(Some(crs.into())));
        let geography = Ok(LogicalType::geography(None, None));
        let spherical = Err(json!({"edges": "spherical"}));
        let grads = json!({"coordinate_system": {"axis": [{"unit": {"name": "grad"}}]}});
        let ferro = json!({"datum": {"prime_meridian": {"longitude": -17.67}}});
        for (wkb, declared) in [
            (&line, geometry("EPSG:4326")),
            (&point, geography.clone()),
            (&point, spherical.clone()),
        ] {
            assert_eq!(lefts(EARTH, parquet_of(wkb, declared)).len(), 1);
        }
        let scratch = scratch();
        for (wkb, declared, said) in [
            (&point, geometry(r#"{"type":"ProjectedCRS"}"#), "projected"),
            (&point, geometry("EPSG:3857"), "EPSG:3857"),
            (&point, Err(json!({"crs": grads})), "not in degrees"),
            (&point, Err(json!({"crs": ferro})), "from Greenwich"),
            (&line, geography, "great circles"),
            (&line, spherical, "great circles"),
        ] {
            scratch.write("in", parquet_of(wkb, declared));
            scratch.run(EARTH).expect(2, &[said, "--space"]);
            assert_eq!(scratch.run(&format!("{EARTH} --space earth")).ok().len(), 1);
        }
    }
}
