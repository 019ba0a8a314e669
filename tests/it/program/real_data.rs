//! Known answers on real catalogues and feeds. They are too large, and some too loosely licensed,
//! to ship, so they are looked for in the folder that `CONJUNCT_DATA` names.

use std::path::PathBuf;

use serde_json::Value;

use super::{Finished, Running, Scratch, skip};

fn data(purpose: &str) -> Option<PathBuf> {
    let data = std::env::var_os("CONJUNCT_DATA").map(PathBuf::from);
    if data.is_none() {
        skip(&format!("CONJUNCT_DATA names no real data: {purpose}"));
    }
    data
}

fn run(arguments: &str) -> Option<Finished> {
    Some(Running::start(&data(arguments)?, arguments).finish())
}

#[track_caller]
fn assert_count(arguments: &str, count: u64) {
    if let Some(finished) = run(&format!("{arguments} --count")) {
        assert_eq!(finished.ok(), [count.to_string()], "{arguments}");
    }
}

#[test]
fn archives_and_brokers_are_read_as_they_write() {
    assert_count("join formats/ngc188_gaia.fits formats/ngc188_2mass.ecsv --within 1arcsec", 4164);
    assert_count(
        "join alerts/ztf_snappy.avro alerts/ztf_history.csv --left-preset ztf --within 1.5arcsec",
        582,
    );
    assert_count(
        "join alerts/rubin.avro alerts/rubin.avro --preset rubin --within 0mas --span 0",
        7,
    );
    assert_count("join quakes/week.geojson formats/quakes.geojsons --within 0m --span 0", 200);
}

#[test]
fn a_raw_rubin_message_is_read_with_its_schema() {
    let Some(data) = data("a Rubin message") else { return };
    let schema = |name: &str| {
        std::fs::read_to_string(data.join(format!("alerts/rubin_schema_900/lsst.v9_0.{name}.avsc")))
            .unwrap()
    };
    let parts = ["diaSource", "diaForcedSource", "diaObject", "ssSource", "MPCORB"];
    let references =
        parts.map(|name| serde_json::json!({"name": name, "subject": name, "version": 1}));
    let mut answers = vec![(
        "/schemas/ids/900",
        serde_json::json!({"schema": schema("alert"), "references": references}),
    )];
    answers.extend(parts.map(|name| {
        (
            &*format!("/subjects/{name}/versions/1").leak(),
            serde_json::json!({"schema": schema(name)}),
        )
    }));
    let (registry, scratch) = (super::formats::registry(answers, ""), Scratch::with(&[]));
    scratch.write("in", std::fs::read(data.join("alerts/rubin_kafka_message.bin")).unwrap());
    let pairs = scratch
        .run(&format!(
            "join in in --preset rubin --within 0mas --span 0 --schema-registry http://{registry}"
        ))
        .json();
    assert_eq!((pairs.len(), &pairs[0]["ra"]), (1, &pairs[0]["left"]["diaSource"]["ra"]));
}

/// Each of these tables has a position that was asked about, one that was found, and the service's
/// own distance between them, which it worked out before it rounded the positions.
#[test]
fn distances_agree_with_the_services_own() {
    for (table, other, distance, rows, error) in [
        ("formats/cds_xmatch.csv", "ra=RAJ2000,dec=DEJ2000", "angDist", 11, 1e-5),
        ("formats/wise_ipac.tbl", "ra=ra_01,dec=dec_01", "dist_x", 197, 5e-4),
    ] {
        let Some(finished) =
            run(&format!("join {table} {table} --right-fields {other} --within 1arcmin"))
        else {
            return;
        };
        let own: Vec<Value> =
            finished.json().into_iter().filter(|pair| pair["left"] == pair["right"]).collect();
        assert_eq!(own.len(), rows);
        for pair in own {
            let [ours, theirs] =
                [&pair["distance"], &pair["left"][distance]].map(|it| it.as_f64().unwrap());
            assert!((ours - theirs).abs() < error, "{table}: {ours} against {theirs}");
        }
    }
}

#[test]
fn catalogues_cross_match() {
    assert_count("join stars/ngc188_gaia.csv stars/ngc188_2mass.csv --within 1arcsec", 4164);
    assert_count("join stars/yale.csv stars/hipparcos.csv.gz --within 10arcsec", 9032);
    assert_count("join formats/yale_vizier.tsv stars/hipparcos.csv.gz --within 10arcsec", 9032);
    assert_count(
        "join stars/gaia_allsky.csv.gz stars/tycho_allsky.csv.gz --within 2arcsec",
        453_090,
    );
}

#[test]
fn the_big_dipper_is_in_two_catalogues() {
    let join = "join stars/yale.csv stars/hipparcos.csv.gz --within 10arcsec";
    assert_count(&format!("{join} --pattern stars/big_dipper.csv --tolerance 30arcsec"), 1);
}

#[test]
fn an_sdss_field_has_einstein_crosses() {
    let search = "match stars/sdss_field.csv --pattern lenses/einstein_cross.csv";
    assert_count(&format!("{search} --size 3arcsec..30arcsec --tolerance 5%"), 76);
    let close = format!("{search} --size 1arcsec..15arcsec --tolerance 0.4arcsec");
    assert_count(&format!("{close} --stretch 1.3"), 99);
    assert_count(&close, 0);
}

#[test]
fn two_satellites_see_the_same_fires() {
    assert_count("join fires/modis.csv fires/viirs.csv --within 1km --span 1h", 3114);
    assert_count("join fires/modis.csv fires/viirs.csv --within 1km", 10_046);
}

#[test]
fn a_catalogue_is_asked_for_nearest_and_missing_stars() {
    let join = "join stars/ngc188_gaia.csv stars/ngc188_2mass.csv --within 2arcsec --table right";
    for (flags, count) in [("", 4233), ("--nearest left", 4228), ("--how left-anti", 648)] {
        assert_count(&format!("{join} {flags}"), count);
    }
}

#[test]
fn ships_aircraft_and_earthquakes_meet_their_own_kind() {
    let ships = "join ships/new_york.csv --self --within 100m --span 60s";
    for (flags, count) in
        [("", 4924), ("--encounters 10m", 550), ("--encounters 10m --dwell 30m", 206)]
    {
        assert_count(&format!("{ships} {flags}"), count);
    }
    let aircraft = "join aircraft/switzerland.csv --self --within 5nmi --span 10s";
    assert_count(aircraft, 2560);
    assert_count(&format!("{aircraft} --having abs(left.altitude-right.altitude)<1000"), 112);
    assert_count("join quakes/month.csv --self --within 100km --span 1d", 144_015);
}

#[test]
fn countries_hold_earthquakes_and_footprints_overlap() {
    let join = "join quakes/month.csv shapes/countries.geojson --table right";
    assert_count(join, 7398);
    assert_count(&format!("{join} --how left-anti"), 1968);
    assert_count("join shapes/naip.ndjson --self", 22_331);
}
