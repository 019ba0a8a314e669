//! Alerts in Avro, and their schemas.

use serde_json::{Value, json};

use super::{SKY, lefts, registry, scratch};
use crate::program::fixture;

#[test]
fn ztf_alerts_lose_their_cutouts_unless_those_are_named() {
    let join = format!("{SKY} --left-preset ztf --span 0");
    let sighting = |ra: f64| json!({"jd": 2461000.5, "ra": ra, "dec": -0.25, "mag": 19.1});
    let alert = json!({"candid": "739260766315010006", "candidate": sighting(10.5), "prv_candidates": [sighting(200.0)], "cutoutScience": {"fileName": "a.fits"}});
    let containers = ["null", "deflate", "snappy", "zstandard"]
        .map(|codec| fixture(&format!("ztf_{codec}.avro")));
    assert_eq!(lefts(&join, containers.concat()), vec![alert; 4]);
    assert_eq!(
        lefts(&format!("{join} --left-keep candidate.mag,cutoutScience"), &containers[0]),
        [
            json!({"candidate": {"mag": 19.1}, "cutoutScience": {"fileName": "a.fits", "stampData": "AAE="}})
        ]
    );
    scratch()
        .pipe("join - sky.csv --within 1mas", &containers[0])
        .expect(2, &["--left-preset ztf"]);
}

#[test]
fn rubin_frames_are_read_with_the_schema_from_the_registry() {
    let schema: Value = serde_json::from_slice(&fixture("rubin.avsc")).unwrap();
    let (mut referring, source) = (schema.clone(), &schema["fields"][0]["type"]);
    referring["fields"][0]["type"] = "diaSource".into();
    let answers = vec![
        ("/whole/schemas/ids/900", json!({"schema": schema.to_string()})),
        (
            "/parts/schemas/ids/900",
            json!({"schema": referring.to_string(), "references": [{"name": "diaSource", "subject": "source", "version": 2}, {"name": "diaSource", "subject": "source", "version": -1}]}),
        ),
        ("/parts/subjects/source/versions/-1", json!({"schema": source.to_string()})),
        ("/parts/subjects/source/versions/2", json!({"schema": source.to_string()})),
    ];
    // That is "me:hunter2".
    let address = registry(answers, "Basic bWU6aHVudGVyMg==");
    let join = |login: &str, path: &str, span: u32| {
        format!(
            "{SKY} --left-preset rubin --emit ids --span {span}s --schema-registry http://{login}@{address}/{path}"
        )
    };
    let frames = fixture("rubin.bin").repeat(2);
    // The alert's MJD is in TAI, and the star's JD in UTC.
    assert_eq!(lefts(&join("me:hunter2", "whole/", 37), &frames), ["5", "5"]);
    assert!(lefts(&join("me:hunter2", "whole", 36), &frames).is_empty());
    assert_eq!(lefts(&join("me:hunter2", "parts", 37), &frames), ["5", "5"]);

    let scratch = scratch();
    scratch.write("in", &frames);
    scratch.run(SKY).expect(2, &["--schema-registry"]);
    for (login, path, status, text) in
        [("me:hunter3", "whole", 1, "401"), ("me:hunter2", "absent", 2, "schemas/ids/900")]
    {
        assert!(
            !scratch.run(&join(login, path, 1)).expect(status, &[text]).messages.contains("hunter")
        );
    }
}
