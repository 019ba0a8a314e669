//! Known answers on real catalogues and feeds. They are too large, and some too loosely licensed,
//! to ship, so they are looked for in `CONJUNCT_DATA`, else in `../shared/data`.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::Running;

#[track_caller]
fn assert_count(arguments: &str, count: u64) {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    let data = std::env::var_os("CONJUNCT_DATA").map_or_else(beside, PathBuf::from);
    if !data.is_dir() {
        // Written directly, as the harness hides what a passing test prints.
        _ = writeln!(std::io::stderr(), "skipped, as there is no real data: {arguments}");
        return;
    }
    let lines = Running::start(&data, &format!("{arguments} --count")).finish().ok();
    assert_eq!(lines, [count.to_string()], "{arguments}");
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
