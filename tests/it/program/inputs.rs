//! Files as people save them, and records that are skipped or rejected.

use std::io::Write;

use serde_json::json;

use super::Scratch;

const JOIN: &str = "join in spots.csv --within 0.01 --emit ids --to csv --stats stats.json";

fn scratch() -> Scratch {
    Scratch::with(&[("spots.csv", "id,x,y\np,1.5,-2\nq,3,4.25\n")])
}

fn variants() -> Vec<Vec<u8>> {
    let texts = [
        "id,x,y\na,1.5,-2\né,3,4.25\n",
        "id,x,y\r\na,1.5,-2\r\né,3,4.25",
        "id,x,y\ra,1.5,-2\ré,3,4.25\r",
        "\u{feff}ID, X , Y\n a , +1.50 , −2\né,3e0,425e-2\n",
        "id\tx\ty\na\t1,5\t-2\né\t3\t4,25\n",
        "sep=;\nid;x;y\na;1,500;-2\né;3;4,25\n",
        "id|x|y|\na|1.5|-2|\né|3|4.25\n",
        "\"id\",\"x\",\"y\",\"note\"\n\"a\",\"1.5\",\"-2\",\"two,\n\"\"lines\"\"\"\né,3,4.25,5'11\"\n",
        "Survey of 2026,,\n,,\n# columns: id, x, y\n\nid,x,y\n\n,,\na,1.5,-2\n# checked\né,3,4.25\n\n",
        "id, x, y, note,\na, 1.5, -2, \"b, c\",unnamed\n# off,3,4.25,,\né,3,4.25,\n",
        "# id,x,y\na,1.5,-2\né,3,4.25\n",
        "id;x;y\n ;m;m\n--;---;---\na;1.5;-2\nid;x;y\né;3;4.25\n",
        "# from Python\n{\"id\":\"a\",\"x\":1.5,\"y\":-2,\"mag\":NaN}\n{\"id\":\"é\",\"x\":3,\"y\":4.25,\"low\":-Infinity}\n",
        "id,minx,miny,maxx,maxy\na,1,-3,2,-1\né,3,4.25,3,4.25\n",
        "{\"id\":\"a\",\"x\":1.5,\"y\":-2}\n\n {\"Y\":\"4.25\",\"X\":3,\"id\":\"\\u00e9\",\"more\":{\"x\":9}}",
        "\u{feff}{\"id\":\"a\",\"X\":7,\"x\":1.5,\"y\":-2}\r\n{\"id\":\"é\",\"xmin\":2,\"ymin\":4,\"xmax\":3,\"ymax\":5}\r\n",
    ];
    texts.map(|text| text.as_bytes().to_vec()).into()
}

#[test]
fn every_ordinary_variant_gives_the_same_pairs() {
    let (scratch, mut variants) = (scratch(), variants());
    let clean = String::from_utf8(variants[0].clone()).unwrap();
    variants.push(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    let gzip = |part: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    variants.push([gzip(&clean[..9]), gzip(&clean[9..])].concat());

    for variant in variants {
        let shown = String::from_utf8_lossy(&variant);
        scratch.write("in", &variant);
        assert_eq!(scratch.run(JOIN).ok(), ["left,right", "a,p", "é,q"], "{shown}");
        assert_eq!(scratch.stats()["left"]["read"], 2, "{shown}");
        let piped = scratch.pipe(&JOIN.replace(" in ", " - "), &variant);
        assert_eq!(piped.ok(), ["left,right", "a,p", "é,q"], "{shown}");
    }
}

#[test]
fn every_variant_may_arrive_a_byte_at_a_time() {
    let scratch = scratch();
    for variant in variants() {
        let running = scratch.start(&JOIN.replace(" in ", " listen://:0 --once "));
        let mut socket = super::connect(&running.listener(), "");
        for byte in &variant {
            socket.write_all(&[*byte]).unwrap();
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
        drop(socket);
        assert_eq!(
            running.finish().ok(),
            ["left,right", "a,p", "é,q"],
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn fields_are_named_by_path_or_by_column_number() {
    let scratch = scratch();
    scratch.write("in", "{\"n\":7,\"at\":{\"spot\":{\"E\":3,\"n\":4.25}}}\n");
    let by_path = scratch.run(&format!("{JOIN} --left-fields x=at.spot.e,y=at.spot.n,id=n"));
    assert_eq!(by_path.expect(0, &["at.spot.e"]).lines[1..], ["7,q"]);
    scratch.write("in", "-2;a;1,5\n4,25;b;3\n");
    assert_eq!(
        scratch.run(&format!("{JOIN} --left-fields x=3,y=1,id=2")).ok()[1..],
        ["a,p", "b,q"]
    );
}

#[test]
fn depth_counts_only_when_it_is_named() {
    let scratch = Scratch::with(&[("a.csv", "x,y,z\n0,0,0\n"), ("b.csv", "x,y,z\n0,3,4\n")]);
    assert_eq!(scratch.run("join a.csv b.csv --within 5").json()[0]["distance"], 3.0);
    let pair = &scratch.run("join a.csv b.csv --within 5 --fields z=z").json()[0];
    assert_eq!((&pair["distance"], &pair["z"]), (&json!(5.0), &json!(2.0)));

    scratch.write("corner.csv", "x,y,z\n0,0,0\n1,0,0\n0,2,0\n0,0,3\n");
    scratch.write("turned.csv", "x,y,z\n0,0,0\n1,0,0\n0,2,0\n0,0,-3\n");
    let found =
        scratch.run("match turned.csv --pattern corner.csv --fields z=z --tolerance 0.01").json();
    assert_eq!((found.len(), &found[0]["mirrored"]), (1, &json!(true)));
}

#[test]
fn sexagesimal_right_ascension_is_in_hours() {
    let scratch = Scratch::with(&[
        ("a.csv", "RAJ2000,DEJ2000\n12 34 56.7,-00:01:30\n"),
        ("b.csv", "ra,dec,x,y\n188.73625,-0.025,1,1\n"),
        ("degrees.csv", "ra,dec\n188 44 10.5,-00:01:30\n"),
    ]);
    assert_eq!(scratch.run("join a.csv b.csv --within 0.001mas --count").ok(), ["1"]);
    let said = scratch.run("join degrees.csv b.csv --within 1mas").messages;
    assert!(said.contains("over 24 hours; if it is in degrees"), "{said}");
}

#[test]
fn records_with_no_position_are_skipped_and_never_pair() {
    let scratch = Scratch::with(&[
        ("a.csv", "mmsi,lon,lat\n1,181,91\n2,,\n3,NaN,NaN\n4,null,0\n5,0,\n"),
        (
            "b.ndjson",
            "{\"lon\":181,\"lat\":91}\n{\"lon\":1,\"lat\":89}\n{\"lon\":null,\"lat\":null}\n{\"lon\":NaN}\n{\"lon\":0,\"lat\":0}\n",
        ),
    ]);
    assert_eq!(
        scratch.run("join a.csv b.ndjson --within 500km --count --stats stats.json").ok(),
        ["0"]
    );
    let stats = scratch.stats();
    assert_eq!(
        [&stats["left"]["skipped"], &stats["right"]["skipped"], &stats["right"]["read"]],
        [5, 3, 5]
    );
}

#[test]
fn a_bad_record_is_rejected_with_its_line_and_harms_no_other() {
    let scratch = scratch();
    let long = format!("z,{},0", "1".repeat(17 << 20));
    let rows: [(&[u8], &str); 8] = [
        (b"z,one,2", "x is \"one\", which is not a number"),
        (b"z,1e101,2", "1e100"),
        (b"z,1,2,3", "4 cells"),
        (b"z,1", "2 cells"),
        (b"\"z,1,2", "quote"),
        (b"z,\"1,500\",2", "thousands"),
        (b"\xe9,1,2", "UTF-8"),
        (long.as_bytes(), "16 MiB"),
    ];
    let deep = "[".repeat(1_000_000);
    let objects: [(&[u8], &str); 5] = [
        (b"{\"x\":1,\"y\":", "not a JSON object"),
        (b"[1,2]", "not a JSON object"),
        (deep.as_bytes(), "nested over 128 deep"),
        (b"{\"x\":true,\"y\":1}", "not a number"),
        (b"{\"xmin\":2,\"ymin\":0,\"xmax\":1,\"ymax\":1}", "greater than"),
    ];
    let csv = ("id,x,y\n\"a\",1.5,-2\n", "\n\"b\",3,4.25\n", &rows[..]);
    let json = (
        "{\"id\":\"a\",\"x\":1.5,\"y\":-2}\n\n",
        "\n{\"id\":\"b\",\"x\":3,\"y\":4.25}\n",
        &objects[..],
    );
    for (before, after, bad) in [csv, json] {
        for (record, cause) in bad {
            scratch.write("in", [before.as_bytes(), record, after.as_bytes()].concat());
            let finished = scratch.run(JOIN).expect(3, &["in, line 3: rejected", cause]);
            assert_eq!(finished.lines, ["left,right", "a,p", "b,q"], "{cause}");
            assert_eq!(
                [&scratch.stats()["left"]["read"], &scratch.stats()["left"]["rejected"]],
                [3, 1]
            );
        }
    }
}

#[test]
fn a_spreadsheets_error_is_no_comment() {
    let scratch = scratch();
    scratch.write("in", "x,y\n#N/A,1\n#DIV/0!,2\n#3,4.25\n1.5,-2\n");
    scratch.run(JOIN).expect(3, &["3 read, 2 rejected"]);
}

#[test]
fn only_the_first_few_rejections_are_shown_and_rows_keep_their_numbers() {
    let scratch = scratch();
    scratch.write("in", format!("x,y\n{}3,4.25\n", "no,no\n,7\n".repeat(50_000)));
    let finished = scratch.run(JOIN).expect(3, &["50,000 rejected"]);
    assert_eq!(finished.lines[1..], ["100001,q"]);
    assert_eq!(finished.messages.matches("rejected:").count(), 5);
}

#[test]
fn empty_inputs_give_no_pairs() {
    let scratch = scratch();
    for empty in ["", "\n\n", "id,x,y", "# nothing yet\n"] {
        scratch.write("in", empty);
        assert_eq!(scratch.run(JOIN).ok(), ["left,right"], "{empty:?}");
        assert_eq!(scratch.run("join in in --within 1 --count").ok(), ["0"], "{empty:?}");
    }
}

#[test]
fn one_feed_can_carry_both_sides() {
    let feed = "kind,id,x,y,xmin,ymin,xmax,ymax\nzone,z,,,0,0,2,2\nbird,c,1,1,,,,\nSHIP,s,2,2,,,,\nzone,y,,,1,1,3,3\n";
    let scratch = Scratch::with(&[("feed.csv", feed)]);
    let lines = scratch
        .run("join feed.csv --side kind=ship,zone --emit ids --to csv --stats stats.json")
        .ok();
    assert_eq!(lines, ["left,right", "s,z", "s,y"]);
    let stats = scratch.stats();
    assert_eq!(
        [&stats["left"]["read"], &stats["right"]["read"], &stats["input"]["filtered"]],
        [1, 2, 1]
    );
}

#[test]
fn a_span_takes_files_in_time_order_whatever_their_own() {
    let scratch = Scratch::with(&[
        ("a.csv", "id,x,y,t\nearly,0,0,100\nstray,0,0,86500\nlate,0,0,101\n"),
        ("b.csv", "id,x,y,day,hour\nlast,0,0,01/01/1970,00:01:51\nfirst,0,0,01/01/1970,00:01:30\n"),
    ]);
    let join = "join a.csv b.csv --within 0 --span 10s --right-fields time=day+hour";
    scratch.run(join).expect(2, &["day or the month", "--right-time-format"]);
    let pairs = scratch.run(&format!("{join} --right-time-format %d/%m/%Y~%H:%M:%S")).json();
    let seen: Vec<_> =
        pairs.iter().map(|it| [&it["left"]["id"], &it["right"]["id"], &it["time"]]).collect();
    assert_eq!(
        seen,
        [["early", "first", "1970-01-01T00:01:40Z"], ["late", "last", "1970-01-01T00:01:51Z"]]
    );
    assert_eq!(
        scratch.run("join a.csv b.csv --within 0 --span 1h --fields time=@arrival --count").ok(),
        ["6"]
    );
}
