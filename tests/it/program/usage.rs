//! Commands that are refused, and what they are told.

use super::Scratch;

fn scratch() -> Scratch {
    Scratch::with(&[
        ("plane.csv", "id,x,y\na,0,0\n"),
        ("earth.csv", "lon,lat\n0,0\n"),
        ("sky.csv", "ra,dec,t\n0,0,61000.5\n"),
        ("both.csv", "ra,dec,lon,lat,x,y\n0,0,0,0,0,0\n"),
        ("odd.csv", "name,east,north\na,1,2\n"),
        ("odd.ndjson", "{\"name\":\"a\",\"at\":{\"east\":1,\"north\":2}}\n"),
        ("plane.ndjson", "{\"x\":0,\"y\":0}\n"),
        ("shape.csv", "x,y\n0,0\n4,0\n0,3\n"),
        ("holed.csv", "x,y\n0,0\n4,\n0,3\n"),
        ("twice.csv", "x,y,x\n0,0,1\n"),
    ])
}

/// Stdin stays open and silent, so the refusal cannot have waited for input.
#[test]
fn senseless_flags_are_refused_before_any_input() {
    let scratch = scratch();
    let join = "join - plane.csv --within 1";
    let search = "match - --pattern shape.csv";
    for (command, flags, reason) in [
        ("join -", "", "two inputs"),
        ("join - -", "", "only one input can be stdin"),
        ("join - tcp://localhost", "", "tcp://HOST:PORT"),
        ("join - ftp://localhost:1", "", "cannot read ftp://"),
        ("join - --side s=a,b", "--left-fields id=n", "single feed"),
        (join, "--side s=a,b", "two already"),
        (join, "--within -1", "from 0"),
        (join, "--within 1parsec", "arcsec"),
        (join, "--space earth", "km"),
        (join, "--span 10", "units"),
        (join, "--evict lru", "--window"),
        (join, "--window 1", "--window"),
        (join, "--lateness 1s", "--span"),
        (join, "--idle 1s", "--span"),
        ("join sky.csv sky.csv", "--span 1s --idle 1s", "needs a live one"),
        ("join - --self", "--span 1s --left-lateness 1s", "use --lateness"),
        (join, "--count -o out.parquet", "only a number"),
        (search, "--tolerance 1 --stretch 1-2=1.3 --free 2-1", "--free leaves it"),
        (join, "--region sliding-window", "--window"),
        (join, "--region spatial2 --left-extent 0,0,1,1", "--right-extent"),
        (join, "--left-extent 0,0,1,1", "spatial2"),
        (join, "--region spatial2 --left-extent 2,0,1,1 --right-extent 0,0,1,1", "--left-extent"),
        (join, "--tolerance 1", "--pattern"),
        (join, "--at left", "--pattern"),
        (join, "--fields colour=red", "the roles are"),
        (join, "--fields ra=a,lat=b", "no position"),
        (join, "-o plane.csv", "would overwrite"),
        (join, "--stats ./plane.csv", "would overwrite"),
        (join, "-o out.ndjson --stats out.ndjson", "same file"),
        (join, "--stats -", "takes a path"),
        (join, "-o out.csv.gz", "compressor"),
        ("match -", "", "--pattern"),
        (search, "", "--tolerance"),
        (search, "--tolerance 100%", "--tolerance"),
        (search, "--tolerance 1 --size 5..2", "--size"),
        (search, "--tolerance 1 --size 5..", "largest --size"),
        (search, "--tolerance 1 --stretch 0.5", "--stretch"),
        (search, "--tolerance 1 --stretch 1-4=1.1", "--stretch"),
        (search, "--tolerance 1 --window 2", "cannot hold the 3"),
        (search, "--tolerance 1arcsec", "--pattern-unit or --size"),
        (search, "--tolerance 1m --size 1deg", "--size"),
        (search, "--tolerance 1 --pattern-unit m", "--pattern-unit implies that the records are"),
        (search, "--tolerance 1 -o shape.csv", "would overwrite"),
        ("match - --pattern plane.csv", "--tolerance 1", "2 to 256"),
        ("match - --pattern holed.csv", "--tolerance 1", "point 2 has no position"),
        ("match - --pattern odd.csv", "--tolerance 1", "--pattern-fields"),
    ] {
        let finished = scratch.start(&format!("{command} {flags}")).wait().expect(2, &[reason]);
        assert!(finished.lines.is_empty());
    }
    assert_eq!(scratch.read("plane.csv"), "id,x,y\na,0,0\n");
}

#[cfg(unix)]
#[test]
fn an_output_is_known_under_any_name() {
    let scratch = scratch();
    ["in/a.csv", "far/b.csv"].iter().for_each(|name| scratch.write(name, "x,y\n0,0\n"));
    for (target, link) in [("../plane.csv", "in/c.csv"), ("../far", "in/d"), ("new", "link")] {
        std::os::unix::fs::symlink(target, scratch.path(link)).unwrap();
    }
    let join = |flags| scratch.run(&format!("join in shape.csv --within 1 {flags}"));
    join("-o plane.csv").expect(2, &["would overwrite"]);
    join("-o far/new.csv").expect(2, &["into the folder"]);
    join("-o new --stats far/../new").expect(2, &["same file"]);
    join("-o new --stats link").expect(2, &["same file"]);
    join("-o new --stats /dev/null --rejects /dev/null").ok();
}

#[test]
fn inputs_that_do_not_suit_the_flags_name_the_flag_to_use() {
    let scratch = scratch();
    for (arguments, texts) in [
        ("join plane.csv plane.ndjson", &["--within"][..]),
        ("join earth.csv earth.csv --within 5", &["m, km, nmi, mi, ft"]),
        ("join sky.csv sky.csv --within 5km", &["mas, arcsec, arcmin, deg"]),
        ("join plane.csv plane.csv --within 5km", &["bare number"]),
        ("join earth.csv sky.csv --within 5km", &["one space"]),
        ("join both.csv both.csv --within 5km", &["--space"]),
        ("join plane.csv odd.csv --within 5", &["odd.csv", "east", "--right-fields"]),
        ("join odd.ndjson plane.csv --within 5", &["at.east", "--left-fields"]),
        ("join plane.csv plane.csv --within 5 --fields id=serial", &["serial"]),
        ("join plane.csv plane.csv --within 5 --span 1s", &["time=NAME"]),
        ("join plane.ndjson plane.ndjson --within 5 --span 1s", &["time=NAME"]),
        ("join sky.csv sky.csv --within 5deg --span 1s", &["line 2", "time-format"]),
        ("join plane.csv --side kind=a,b --within 5", &["kind"]),
        ("join plane.csv twice.csv --within 5", &["two columns"]),
    ] {
        scratch.run(arguments).expect(2, texts);
    }
    assert_eq!(scratch.run("join both.csv sky.csv --within 1deg --space sky --count").ok(), ["1"]);
    assert_eq!(scratch.run("join both.csv plane.csv --within 0 --space plane --count").ok(), ["1"]);
}

#[test]
fn a_file_of_points_needs_no_distance_if_a_shape_comes_last() {
    let (scratch, points) = (scratch(), "{\"x\":0,\"y\":0}\n".repeat(40_000));
    scratch.write("points", &points);
    scratch.write("mixed", points + r#"{"xmin":-1,"ymin":-1,"xmax":1,"ymax":1}"#);
    // With little memory, the file cannot be looked through first.
    for (flags, is_early) in [("", true), ("--max-memory 2MB", false)] {
        let join = |input| scratch.run(&format!("join plane.csv {input} --emit ids {flags}"));
        assert_eq!(join("mixed").ok().len(), 40_001);
        assert_eq!(join("points").expect(2, &["--within"]).lines.is_empty(), is_early);
    }
}

#[test]
fn what_cannot_be_read_or_written_fails_the_run() {
    let scratch = scratch();
    scratch.write("binary", [0x50, 0x41, 0, 0x31, 0xff, b'\n'].repeat(100));
    scratch.write("book.xlsx", b"PK\x03\x04");
    scratch.write("cut.csv.gz", [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3, 0xab]);
    for (arguments, text) in [
        ("absent.csv", "absent.csv"),
        ("binary", "neither text"),
        ("book.xlsx", "save the sheet as CSV"),
        ("cut.csv.gz", "cut.csv.gz"),
        ("plane.csv -o absent/out.csv", "absent/out.csv"),
        ("plane.csv --stats absent/stats.json", "absent/stats.json"),
    ] {
        scratch.run(&format!("join plane.csv {arguments} --within 1")).expect(1, &[text]);
    }
}

#[test]
fn a_refused_run_spares_the_last_results() {
    let scratch = scratch();
    scratch.write("out.ndjson", "precious\n");
    scratch.write("bad", "precious\n");
    let (refused, old) = ("join plane.csv odd.csv --within 1", "-o out.ndjson --rejects bad");
    scratch.run(&format!("{refused} {old}")).expect(2, &[]);
    assert_eq!(["out.ndjson", "bad"].map(|name| scratch.read(name)), ["precious\n"; 2]);
    scratch.run(&format!("{refused} -o new.csv --stats new.json --rejects new")).expect(2, &[]);
    assert!(["new.csv", "new.json", "new"].iter().all(|name| !scratch.path(name).exists()));
    scratch.run(&format!("join shape.csv plane.csv --within 0 --limit 0 {old}")).ok();
    assert_eq!(["out.ndjson", "bad"].map(|name| scratch.read(name)), [""; 2]);
}

#[test]
fn doubtful_settings_draw_warnings() {
    let scratch = scratch();
    let row: String = (0..100).map(|x| format!("{x},0\n")).collect();
    scratch.write("row.csv", format!("x,y\n{row}"));
    scratch.write("far.csv", "x,y\n0,50\n0,51\n0,52\n");
    for (arguments, warning) in [
        ("match shape.csv --pattern shape.csv --tolerance 3", "clump"),
        ("join - plane.csv --within 1", "memory will grow"),
        (
            "join sky.csv sky.csv --within 1deg --span 1h --left-time-format s --right-time-format mjd",
            "misread",
        ),
        ("join row.csv row.csv --within 0.1 --region incremental", "over 90%"),
        ("join row.csv far.csv --within 1 --region sliding-window --window 4", "region is empty"),
        (
            "join row.csv row.csv --within 1 --region spatial2 --left-extent 0,0,9,9 --right-extent 0,0,99,9",
            "--left-extent",
        ),
        ("join row.csv --self --within 99 --window 9 --having distance<2", "before --having"),
        ("join plane.csv --side id=b,c --within 1", "no record had id=b"),
    ] {
        scratch.run(&format!("{arguments} --quiet")).expect(0, &["warning", warning]);
    }
    assert_eq!(scratch.run("join plane.csv plane.csv --within 1 --quiet").messages, "");
    let (join, late) =
        ("join - plane.csv --table right --within 1 --span 1s", "x,y,t\n0,0,9\n0,0,9\n0,0,1\n");
    assert_eq!(scratch.pipe(join, late).expect(3, &["missed nothing"]).lines.len(), 3);
}
