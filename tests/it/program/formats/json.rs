//! JSON that is not a record a line, and geometries.

use serde_json::{Value, json};

use super::{EARTH, lefts, scratch};

#[test]
fn json_comes_as_arrays_collections_and_sequences() {
    let point = r#"{"type":"Feature","id":"a","geometry":{"type":"Point","coordinates":[1,2,30]},"properties":{"n":"]\"{"}}"#;
    let area = r#"{"properties":{"ID":"b"},"geometry":null,"bbox":[5,5,0,7,8,9],"type":"Feature"}"#;
    let pretty = |text: &str| {
        serde_json::to_string_pretty(&serde_json::from_str::<Value>(text).unwrap()).unwrap()
    };
    let collection = format!(
        r#"{{"type":"FeatureCollection","bbox":[-180,-90,180,90],"features":[{point},{area}],"more":[{{}}]}}"#
    );
    for text in [
        format!("[{point},{area}]"),
        format!("\u{feff}[\r\n{point},\r\n{area}\r\n]\r\n"),
        format!("[{point}]\n[]\n[{area}]\n"),
        format!("{point}{area}"),
        format!("{}\n{}", pretty(point), pretty(area)),
        format!("\x1e{point}\n\x1e{area}\n"),
        format!("\x1e{}\n\x1e{}\n", pretty(point), pretty(area)),
        format!("\x1e{point}\n\x1e{}\n", pretty(area)),
        format!(r#"{{"bbox":[0,0,9,9],"features":[{point},{area}],"type":"FeatureCollection"}}"#),
        format!(r#"{{"features":[],"type":"FeatureCollection"}}{point}{area}"#),
        pretty(&collection),
        collection,
    ] {
        assert_eq!(lefts(&format!("{EARTH} --emit ids"), &text), ["a", "b"], "{text}");
        assert_eq!(lefts(EARTH, &text)[0], serde_json::from_str::<Value>(point).unwrap(), "{text}");
    }
    assert_eq!(
        lefts(&format!("{EARTH} --left-keep id,n"), point),
        [json!({"id": "a", "n": "]\"{"})]
    );

    let scratch = scratch();
    scratch.write("in", format!("[{point}, 7, {{\"lon\":}}, {area}]"));
    let finished =
        scratch.run(EARTH).expect(3, &["in, record 2: rejected", "in, record 3: rejected"]);
    assert_eq!(finished.lines.len(), 2);
    scratch.write("in", format!("{{\"lon\":1,\n{point}\n"));
    assert_eq!(scratch.run(EARTH).expect(3, &["in, line 1: rejected"]).lines.len(), 1);
}

#[test]
fn a_record_may_have_features_of_its_own() {
    let long = "0,".repeat(10_000);
    for text in [
        &format!(r#"{{"features":[{{"weights":[{long}0]}}],"id":"a","lon":1,"lat":2}}"#),
        r#"{"features":[{"name":"coordinates"}],"id":"a","lon":1,"lat":2}"#,
        r#"{"features":[{"size":NaN}],"id":"a","lon":1,"lat":2}"#,
        r#"{"id":"a","lon":1,"lat":2,"features":[{"lon":6,"lat":7}]}"#,
        r#"{"features":[{"size":1}],"id":"a","lon":1,"lat":2}"#,
        r#"{"features":[],"id":"a","lon":1,"lat":2}"#,
        r#"{"type":"Feature","id":"a","geometry":{"type":"Point","coordinates":[1,2]},"features":[{}]}"#,
    ] {
        assert_eq!(lefts(&format!("{EARTH} --emit ids"), format!("{text}\n{text}\n")), ["a", "a"]);
    }
}

#[test]
fn a_collection_whose_type_comes_last_may_start_with_a_long_feature() {
    let points = vec!["[1,2]"; 5000].join(",");
    let geometry = format!(r#"{{"coordinates":[{points}],"type":"MultiPoint"}}"#);
    for feature in [
        format!(r#"{{"geometry":{geometry},"id":"a","type":"Feature"}}"#),
        format!(
            r#"{{"properties":{{"p":"{points}"}},"id":"a","type":"Feature","geometry":{geometry}}}"#
        ),
        format!(r#"{{"p":"{points}","v":NaN,"id":"a","lon":1,"lat":2}}"#),
    ] {
        let text = format!(r#"{{"features":[{feature},{feature}],"type":"FeatureCollection"}}"#);
        assert_eq!(lefts(&format!("{EARTH} --emit ids"), text), ["a", "a"]);
    }
}

#[test]
fn a_broken_record_of_a_sequence_harms_no_other() {
    let sound = "\x1e{\"lon\":1,\n\"lat\":2}\n";
    let text = format!("\x1e{{\"id\":\n\"cut{sound}\x1e{{\"id\n{sound}\x1e{{\"lon\":1,");
    let places = ["record 1: rejected", "record 3: rejected", "record 5: rejected"];
    let finished = scratch().pipe("join - earth.csv --within 1m --count", text);
    assert_eq!(finished.expect(3, &places).lines, ["2"]);
    for broken in ["{\n \"features\": [\n  {\"n\": 1\n", "{\n \"features\": [],\n"] {
        let text = format!("{sound}\x1e{broken}{sound}{sound}");
        let finished = scratch().pipe("join - earth.csv --within 1m --count", text);
        assert_eq!(finished.expect(3, &["record 2: rejected"]).lines, ["3"]);
    }
}

#[test]
fn a_polygon_that_gives_way_to_coordinates_draws_a_warning() {
    let scratch = scratch();
    let square =
        json!({"type": "Polygon", "coordinates": [[[0, 0], [3, 0], [3, 3], [0, 3], [0, 0]]]});
    let zone =
        json!({"type": "Feature", "geometry": square, "properties": {"LON": 1.5, "LAT": 1.5}});
    scratch.write("in", zone.to_string());
    assert!(scratch.run(EARTH).expect(0, &["--fields geometry=geometry"]).lines.is_empty());
    assert_eq!(scratch.run(&format!("{EARTH} --left-fields geometry=geometry")).ok().len(), 1);
}

#[test]
fn a_geometry_may_be_in_any_of_its_spellings() {
    let spellings = [
        "WKT\nPOINT (1 2)",
        "geometry\npoint z (1 2 3)",
        "geom\n\"SRID=4326;POINT(1 2)\"",
        "wkb\n0101000000000000000000F03F0000000000000040",
        "the_geom\n\\x00a0000001000010e63ff000000000000040000000000000004008000000000000",
        "id,geometry\na,\"POLYGON((0 0,3 0,3 3,0 3,0 0))\"\nb,POINT EMPTY\nc,",
        "bbox,id\n\"[0, 0, 3, 3]\",a",
        r#"{"type":"Point","coordinates":[1,2]}"#,
        r#"{"bbox":[178,-1,-178,1]}"#,
        r#"{"lon":1,"lat":2,"geometry":"POINT(50 50)"}"#,
    ];
    for text in spellings {
        assert_eq!(lefts(EARTH, text).len(), 1, "{text}");
    }
    assert_eq!(lefts(&format!("{EARTH} --left-fields geometry=2"), "a;POINT(1 2)\n").len(), 1);
    let scratch = scratch();
    let deep = ["GEOMETRYCOLLECTION(".repeat(100_000), "010700000001000000".repeat(100_000)];
    for wrong in ["POINT(1)", "0103000000ffffffff", "nowhere", &deep[0], &deep[1]] {
        scratch.write("in", format!("wkt\nPOINT(1 2)\n{wrong}\n"));
        assert_eq!(
            scratch.run(EARTH).expect(3, &["line 3: rejected: the geometry"]).lines.len(),
            1
        );
    }
}
