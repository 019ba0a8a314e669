//! What holds for every format, as users' libraries write it: see `tests/fixtures/make.py`.

mod avro;
mod json;
mod parquet;
mod tables;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{Scratch, fixture};

const SKY: &str = "join in sky.csv --within 1mas";
const EARTH: &str = "join in earth.csv --within 1m";
const STARS: [&str; 10] = [
    "stars.ecsv",
    "stars_comma.ecsv",
    "stars.tbl",
    "stars.fits",
    "stars_tabledata.vot",
    "stars_binary.vot",
    "stars_binary2.vot",
    "stars.parquet",
    "stars_zstd1.parquet",
    "stars_zstd2.parquet",
];

fn scratch() -> Scratch {
    Scratch::with(&[
        ("sky.csv", "id,ra,dec,jd\np,10.5,-0.25,2461000.5\nq,359.25,89,2461000.5\n"),
        ("earth.csv", "id,lon,lat\np,1,2\nq,6,7\nseam,-179,0\n"),
    ])
}

/// The left records of the pairs, which must be the same from a file and from a pipe.
#[track_caller]
fn lefts(join: &str, bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let scratch = scratch();
    scratch.write("in", &bytes);
    let pairs = scratch.run(join).json();
    assert_eq!(scratch.pipe(&join.replace(" in ", " - "), &bytes).json(), pairs);
    pairs.iter().map(|pair| pair["left"].clone()).collect()
}

#[test]
fn every_kind_of_table_gives_the_same_records() {
    let expected = [
        json!({"source_id": "739260766315010006", "name": "a <b> & c", "mjd": 61000.5, "ra": 10.5, "dec": -0.25, "mag": 1.25, "seen": 7}),
        json!({"source_id": "739260766315010007", "name": "0454", "mjd": 61000.75, "ra": 359.25, "dec": 89.0, "mag": null, "seen": null}),
    ];
    for name in STARS {
        assert_eq!(lefts(SKY, fixture(name)), expected, "{name}");
        assert_eq!(
            lefts(&format!("{SKY} --span 13h --emit ids"), fixture(name)),
            ["739260766315010006"],
            "{name}"
        );
        assert_eq!(
            lefts(&format!("{SKY} --left-keep MAG,name"), fixture(name))[0],
            json!({"name": "a <b> & c", "mag": 1.25})
        );
    }
}

#[test]
fn any_format_may_come_over_a_socket_in_pieces() {
    let (scratch, rng) = (scratch(), &mut rand_pcg::Pcg64::seed_from_u64(1));
    let array = br#" [{"ra":10.5,"dec":-0.25,"note":"\"]}\\"} , {"ra":359.25,"dec":89}]"#.to_vec();
    for bytes in STARS.map(fixture).into_iter().chain([array]) {
        let running = scratch.start("join listen://:0 sky.csv --once --within 1mas --count");
        let (mut socket, mut rest) = (super::connect(&running.listener(), ""), &bytes[..]);
        while let Some(piece) = rest
            .split_off(..rng.random_range(1..=bytes.len() / 50).min(rest.len()))
            .filter(|it| !it.is_empty())
        {
            socket.write_all(piece).unwrap();
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
        drop(socket);
        assert_eq!(running.finish().ok(), ["2"]);
    }
}

#[test]
fn packing_that_is_not_read_is_named() {
    let scratch = scratch();
    for (bytes, said) in [
        (&b"\xfd7zXZ\0\0\x04"[..], "packed with xz"),
        (b"BZh91AY&SY", "packed with bzip2"),
        // An empty frame with a window of 1 GiB.
        (b"\x28\xb5\x2f\xfd\0\xa0\x01\0\0", "in: its zstd window is over 128 MiB"),
    ] {
        scratch.write("in", bytes);
        scratch.run(SKY).expect(1, &[said]);
    }
}

#[test]
fn a_misspelled_field_or_a_stray_secret_gets_a_safe_message() {
    let scratch = scratch();
    scratch.write("in", "{\"ra\":10.5,\"dec\":-0.25}\n");
    scratch
        .run(&format!("{SKY} --left-keep mga"))
        .expect(0, &["first record has no field \"mga\""]);
    scratch.run(&format!("{SKY} -o out.gpkg")).expect(2, &["does not write .gpkg"]);
    for arguments in [&format!("{SKY} sasl.password=hush"), "inspect mqtt:/me:hush@127.0.0.1/x"] {
        let said = scratch.run(arguments).messages;
        assert!(said.contains("error") && !said.contains("hush"), "{said}");
    }
}

/// Serves these answers by path, to requests that have this header.
pub fn registry(answers: Vec<(&'static str, Value)>, header: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (status, body) =
                match answers.iter().find(|it| request.starts_with(&format!("GET {} ", it.0))) {
                    _ if !request.contains(header) => (401, String::new()),
                    Some((_, answer)) => (200, answer.to_string()),
                    None => (404, String::new()),
                };
            write!(
                socket,
                "HTTP/1.1 {status} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    address
}

#[cfg(unix)]
#[test]
fn a_link_to_nowhere_fails_a_folder_unless_it_is_hidden() {
    let scratch = scratch();
    std::fs::create_dir(scratch.path("in")).unwrap();
    scratch.write("in/a.csv", "id,lon,lat\na,1,2\n");
    std::os::unix::fs::symlink("nowhere", scratch.path("in/.#a.csv")).unwrap();
    assert_eq!(scratch.run(EARTH).ok().len(), 1);
    std::os::unix::fs::symlink("nowhere", scratch.path("in/b.csv")).unwrap();
    scratch.run(EARTH).expect(1, &["b.csv: No such file"]);
}

#[test]
fn a_folder_is_its_files_in_name_order_whatever_their_formats() {
    let scratch = scratch();
    scratch.write("in/1.csv.zst", fixture("star.csv.zst"));
    scratch.write("in/2/part.parquet", fixture("stars.parquet"));
    scratch.write("in/3.txt", "# id   ra   dec\n  last  10.5  -0.25 \n");
    scratch.write("in/_SUCCESS", "no table");
    scratch.write("in/.hidden", "no table");
    let pairs = scratch.run(&format!("{SKY} --emit ids")).json();
    let (first, second) = ("739260766315010006", "739260766315010007");
    assert_eq!(
        pairs.iter().map(|pair| &pair["left"]).collect::<Vec<_>>(),
        [first, first, second, "last"]
    );
    scratch.run(&format!("{SKY} -o in/out.csv")).expect(2, &["into the folder"]);
    scratch.write("in/4.md", "Notes\n");
    scratch.run(SKY).expect(2, &["4.md", "no coordinates"]);
}

#[test]
fn a_file_that_is_cut_short_or_in_another_format_says_so() {
    let scratch = scratch();
    let array = br#"[{"ra":1,"dec":2},{"ra":1,"dec":2}]"#.to_vec();
    let fits = fixture("stars.fits");
    let others = [
        "stars_tabledata.vot",
        "stars_binary2.vot",
        "stars.parquet",
        "ztf_null.avro",
        "star.csv.zst",
    ];
    for whole in others.map(fixture).into_iter().chain([array, fits[..fits.len() - 2800].into()]) {
        for len in [whole.len() / 3, whole.len() - 9] {
            scratch.write("in", &whole[..len]);
            scratch.run(SKY).expect(1, &["error: in: ", "cut short"]);
        }
    }
    for (extension, name) in [
        ("fits", "FITS"),
        ("vot", "VOTable"),
        ("parquet", "Parquet"),
        ("avro", "Avro"),
        ("ecsv", "ECSV"),
        ("ipac", "IPAC"),
    ] {
        scratch.write(&format!("in.{extension}"), "Service unavailable\nTry later\n");
        scratch
            .run(&SKY.replace(" in ", &format!(" in.{extension} ")))
            .expect(1, &["is not", name]);
    }
    scratch.write(
        "in",
        r#"<VOTABLE><INFO name="QUERY_STATUS" value="ERROR">No such table</INFO></VOTABLE>"#,
    );
    scratch.run(SKY).expect(1, &["No such table"]);
}

#[test]
fn no_damage_makes_a_panic() {
    let (scratch, rng) = (scratch(), &mut rand_pcg::Pcg64::seed_from_u64(2));
    for name in STARS.into_iter().chain([
        "odd.fits",
        "ascii.fits",
        "nested.parquet",
        "ztf_null.avro",
        "star.csv.zst",
    ]) {
        for _ in 0..20 {
            let mut bytes = fixture(name);
            let busy: Vec<usize> =
                (0..bytes.len()).filter(|&at| !b" \0".contains(&bytes[at])).collect();
            for _ in 0..3 {
                bytes[busy[rng.random_range(0..busy.len())]] =
                    [rng.random(), b'9', 0xff][rng.random_range(0..3)];
            }
            scratch.write("in", bytes);
            let finished = scratch.run(SKY);
            assert!(
                finished.status <= 3 && !finished.messages.contains("thread died"),
                "{name}: {}",
                finished.messages
            );
        }
    }
}

#[test]
fn results_come_back_from_every_format_they_are_written_in() {
    let scratch = scratch();
    // The second column turns out to be text only after the first batch.
    let rows: String = (0..30_000)
        .map(|at| format!("{at},{at},10.5,-0.25,2461000.5,{}\n", ["7", "1.5", ""][at % 3]))
        .collect();
    scratch
        .write("in", format!("id,code,ra,dec,jd,mag\n{rows}last,0454,10.5,-0.25,2461000.5,NaN\n"));
    for (name, flags) in [
        ("out.parquet", ""),
        ("out.csv", ""),
        ("out.geojson", "--space sky"),
        ("out.geojsonl", "--space sky"),
    ] {
        scratch.run(&format!("{SKY} --span 1s -o {name}")).ok();
        let again = format!("join {name} sky.csv --within 1mas --span 0 {flags}");
        let ids = scratch.run(&format!("{again} --emit ids --left-fields id=left.code")).json();
        assert_eq!(
            (ids.len(), &ids[1]["left"], &ids[30_000]["left"]),
            (30_001, &json!("1"), &json!("0454")),
            "{name}"
        );
    }
    let typed = &scratch.run("join out.parquet sky.csv --within 1mas --limit 1").json()[0]["left"];
    assert_eq!(
        [&typed["left.id"], &typed["left.code"], &typed["left.mag"], &typed["time"]],
        [&json!("0"), &json!("0"), &json!(7.0), &json!("2025-11-21T00:00:00Z")]
    );

    let collection: Value = serde_json::from_str(&scratch.read("out.geojson")).unwrap();
    assert_eq!(
        collection["features"][7]["geometry"],
        json!({"type": "Point", "coordinates": [10.5, -0.25]})
    );
    scratch.write("in", "ra,dec\n");
    let empty = scratch.run(&format!("{SKY} --to geojson")).ok().concat();
    assert_eq!(empty, r#"{"type":"FeatureCollection","features":[]}"#);
    scratch.run(&format!("{SKY} -o out.parquet")).ok();
    assert_eq!(scratch.run("join out.parquet sky.csv --within 1mas --count").ok(), ["0"]);
}

#[test]
fn inspect_says_what_it_sees() {
    let scratch = scratch();
    scratch.write("in", fixture("stars.fits"));
    assert_eq!(
        scratch.run("inspect in").ok(),
        [
            "format   FITS",
            "fields   source_id, name, mjd, ra, dec, mag, seen",
            "roles    ra, dec; id: source_id; time: mjd",
            "space    sky",
            "records  3, 1 with no position",
            "extent   ra 359.25 to 10.5, dec -0.25 to 89",
            "times    2025-11-21T12:00:00Z to 2025-11-22T00:00:00Z",
        ]
    );
    let lost = scratch.pipe("inspect -", "east,up\n1,2\n").ok();
    assert!(lost[0].ends_with("east, up") && lost[1].contains("--fields"), "{lost:?}");
    let unclear = scratch.pipe("inspect -", "lon,lat,time\n-170,0,01/02/2026\n170,0,\n5,1,\n").ok();
    assert!(
        unclear[5].ends_with("lon -170 to 170, lat 0 to 1") && unclear[6].contains("--time-format"),
        "{unclear:?}"
    );
    assert!(scratch.run("completions bash").ok().concat().contains("--left-preset"));
}

#[test]
fn a_csv_file_may_start_like_another_format() {
    for first in ["PAR1", "\\id", "|id"] {
        let scratch = Scratch::with(&[("odd.csv", &format!("{first},x,y\n1,0,0\n"))]);
        assert_eq!(
            scratch.run("join odd.csv odd.csv --within 1 --count").expect(0, &[]).lines,
            ["1"]
        );
    }
}
