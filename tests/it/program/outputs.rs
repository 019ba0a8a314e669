//! What results look like.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use super::Scratch;

#[test]
fn json_passes_through_untouched_and_cells_keep_their_meaning() {
    let record = r#"{"id": 739260766315010006, "x":0.10, "y":0, "tags":[1e2, "é"]}"#;
    let scratch = Scratch::with(&[
        ("a.ndjson", record),
        (
            "b.csv",
            "id,x,y,big,code,hex,mmsi,note,none\n739260766315010007,0.1,+2,9007199254740993,0454,4001e2,367,\"a \"\"b\"\"\",\n",
        ),
    ]);
    let row = r#"{"id":"739260766315010007","x":0.1,"y":2,"big":"9007199254740993","code":"0454","hex":"4001e2","mmsi":"367","note":"a \"b\"","none":null}"#;
    let line = format!(r#"{{"left":{record},"right":{row},"distance":2.0,"x":0.1,"y":1.0}}"#);
    assert_eq!(scratch.run("join a.ndjson b.csv --within 2").ok(), [line]);
    let ids = r#"{"left":"739260766315010006","right":"739260766315010007"}"#;
    assert_eq!(scratch.run("join a.ndjson b.csv --within 2 --emit ids").ok(), [ids]);
}

#[test]
fn touching_boxes_pair_whichever_comes_first() {
    let header = "xmin,ymin,xmax,ymax\n";
    let scratch = Scratch::with(&[
        ("a.csv", &format!("{header}0,0,1,1")),
        ("b.csv", &format!("{header}1,1,2,2")),
    ]);
    for inputs in ["a.csv b.csv", "b.csv a.csv"] {
        let pairs = scratch.run(&format!("join {inputs}")).json();
        assert_eq!(
            (pairs.len(), &pairs[0]["x"], &pairs[0]["distance"]),
            (1, &json!(1.0), &json!(0.0))
        );
    }
}

#[test]
fn distances_are_in_metres_or_arcseconds_across_the_seam() {
    let scratch = Scratch::with(&[]);
    for (fields, [a, b], within, distance) in [
        (["lon", "lat"], [179.9999, -179.9999], "0.1nmi", 22.264),
        (["ra", "dec"], [359.9999, 0.0001], "1arcmin", 0.72),
    ] {
        scratch.write("a.csv", format!("{}\n{a},0\n", fields.join(",")));
        scratch.write("b.csv", format!("{}\n{b},0\n", fields.join(",")));
        let pair = &scratch.run(&format!("join a.csv b.csv --within {within}")).json()[0];
        assert!((pair["distance"].as_f64().unwrap() - distance).abs() < 1e-3, "{pair}");
        assert!(pair[fields[0]].as_f64().unwrap().to_radians().sin().abs() < 1e-12, "{pair}");
    }
}

#[test]
fn csv_loses_no_field_and_runs_no_formula() {
    let scratch = Scratch::with(&[
        ("a.csv", "x;y;=note\n-1,5;0;=SUM(A1)\n"),
        (
            "b.ndjson",
            "{\"x\":-1.5,\"y\":0,\"who\":\"@a,\\\"b\\\"\"}\n{\"y\":0,\"x\":-1.5,\"new\":[1]}\n",
        ),
    ]);
    scratch.run("join a.csv b.ndjson --within 0 -o out.csv").ok();
    let expected = "\
left.x,left.y,left.=note,right.x,right.y,right.who,right.other_fields,distance,x,y
-1.5,0,'=SUM(A1),-1.5,0,\"'@a,\"\"b\"\"\",,0.0,-1.5,0.0
-1.5,0,'=SUM(A1),-1.5,0,,\"{\"\"new\"\":[1]}\",0.0,-1.5,0.0
";
    assert_eq!(scratch.read("out.csv"), expected);
}

#[test]
fn csv_output_reads_back_with_its_angles() {
    let scratch = Scratch::with(&[("a.csv", "ra,dec\n01:00:00,-00:01:30\n")]);
    scratch.run("join a.csv a.csv --within 1mas -o out.csv").ok();
    let again = "join out.csv a.csv --left-fields ra=left.ra,dec=left.dec --within 1mas --count";
    assert_eq!(scratch.run(again).ok(), ["1"]);
}

fn triangles() -> Scratch {
    Scratch::with(&[
        ("shape.csv", "x,y\n0,0\n4,0\n0,3\n"),
        ("a.csv", "id,x,y\nc,10,6\na,10,0\nb,2,0\n"),
        ("b.csv", "id,x,y\nA,10.5,0\nB,2.5,0\nC,10.5,6\nA2,9.5,0\n"),
    ])
}

#[test]
fn a_match_lists_its_members_in_the_patterns_order() {
    let (scratch, search) =
        (triangles(), "match a.csv --pattern shape.csv --size 5..20 --tolerance 0.5");
    let ids = r#"{"members":["a","b","c"],"size":10.0,"size_range":[9.5,10.5],"residual":0.0,"mirrored":true}"#;
    assert_eq!(scratch.run(&format!("{search} --emit ids")).ok(), [ids]);
    assert_eq!(scratch.run(search).json()[0]["members"][1], json!({"id": "b", "x": 2, "y": 0}));
    let table = [
        "member1,member2,member3,size,size_min,size_max,residual,mirrored",
        "a,b,c,10.0,9.5,10.5,0.0,true",
    ];
    assert_eq!(scratch.run(&format!("{search} --emit ids --to csv")).ok(), table);
    assert_eq!(scratch.run(&format!("{search} --no-mirror --count")).ok(), ["0"]);
}

#[test]
fn after_a_join_members_are_pairs() {
    let scratch = triangles();
    let join = "join a.csv b.csv --within 0.5 --pattern shape.csv --size 10 --tolerance 0.6";
    assert_eq!(scratch.run(&format!("{join} --count")).ok(), ["2"]);
    let at_left = scratch.run(&format!("{join} --at left --emit ids --stats stats.json")).json();
    assert_eq!(
        (at_left.len(), &at_left[0]["members"]),
        (1, &json!([["a", "A"], ["b", "B"], ["c", "C"]]))
    );
    assert_eq!([&scratch.stats()["pairs"], &scratch.stats()["matches"]], [4, 1]);

    let member = &scratch.run(join).json()[0]["members"][0];
    assert_eq!([&member["left"]["x"], &member["distance"], &member["x"]], [10.0, 0.5, 10.25]);
    let table = scratch.run(&format!("{join} --to csv")).ok();
    assert!(
        table[0].starts_with("member1.left.id,")
            && table[1].starts_with("a,10,0,A,10.5,0,0.5,10.25,0.0,b,")
    );
    assert_eq!(table[0].split(',').count(), table[1].split(',').count());
}

#[test]
fn a_drawing_is_sought_on_the_sky_with_x_east() {
    let scratch = triangles();
    scratch.write("sky.csv", "ra,dec\n359,0\n3,0\n359,3\n");
    for scale in ["--pattern-unit deg", "--size 5deg"] {
        let found = scratch
            .run(&format!("match sky.csv --pattern shape.csv --tolerance 1arcmin {scale}"))
            .json();
        assert_eq!((found.len(), &found[0]["mirrored"]), (1, &json!(false)));
    }
}

#[test]
fn the_space_of_the_records_settles_that_of_the_pattern() {
    let scratch = triangles();
    scratch.write("wkt.csv", "wkt\nPOINT(0 0)\nPOINT(400 0)\nPOINT(0 300)\n");
    scratch.write("both.csv", "ra,dec,lon,lat\n0,0,0,0\n4,0,0,0\n0,3,0,0\n");
    let sky = "both.csv --space sky --tolerance 1arcmin --pattern";
    for search in [
        "wkt.csv --space plane --pattern wkt.csv --tolerance .01".into(),
        format!("{sky} both.csv"),
        format!("{sky} shape.csv --size 5deg"),
        format!("{sky} shape.csv --size 5deg --pattern-fields x=x,y=y"),
        format!("{sky} wkt.csv --pattern-unit 0.01deg"),
        #[cfg(unix)]
        format!("{sky} /dev/stdin --size 5deg"),
    ] {
        let found = scratch.pipe(&format!("match {search} --count"), scratch.read("shape.csv"));
        assert_eq!(found.ok(), ["1"], "{search}");
    }
}

#[test]
fn the_stats_account_for_the_run() {
    let scratch = triangles();
    let region = "--region spatial2 --left-extent 2,0,10,6 --right-extent 2.5,0,10.5,0";
    scratch
        .run(&format!("join a.csv b.csv --within 0.5 --window 2 {region} --stats stats.json"))
        .ok();
    let stats = scratch.stats();
    let left = json!({"read": 3, "skipped": 0, "filtered": 0, "rejected": 0, "late": 0, "pruned": 1, "evicted": 1});
    assert_eq!((&stats["left"], &stats["pairs"]), (&left, &json!(2)));
    assert_eq!(stats["region"], json!([2.5, 0.0, 10.0, 0.0]));
    let latency = ["p50", "p99", "max"].map(|key| stats["latency_us"][key].as_u64().unwrap());
    assert!(latency.is_sorted() && latency[2] > 0 && stats["cpu_seconds"].as_f64().unwrap() > 0.0);
}

/// Ten thousand million pairs, if it ran to the end.
fn piles() -> Scratch {
    Scratch::with(&[("pile.csv", &format!("x,y\n{}", "1,1\n".repeat(100_000)))])
}

#[test]
fn a_limit_ends_the_run() {
    let scratch = piles();
    assert_eq!(scratch.run("join pile.csv pile.csv --within 0 --limit 70000").ok().len(), 70_000);
    assert_eq!(scratch.run("join pile.csv pile.csv --within 0 --limit 7 --count").ok(), ["7"]);
    let header = scratch.pipe("join - pile.csv --within 0 --limit 0 --to csv", "id,x,y\na,1,1\n");
    assert_eq!(header.ok(), ["left.id,left.x,left.y,right.x,right.y,distance,x,y"]);

    let mut running = scratch.start("join - pile.csv --within 0 --limit 2 --emit ids");
    running.send("x,y\n1,1\n");
    assert_eq!(running.wait().ok(), [r#"{"left":"1","right":"1"}"#, r#"{"left":"1","right":"2"}"#]);
}

#[test]
fn a_closed_stdout_ends_the_run_quietly() {
    let scratch = piles();
    for input in ["pile.csv", "- --window 200000"] {
        let mut child =
            super::command(&scratch.path(""), &format!("join pile.csv {input} --within 0"))
                .spawn()
                .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(b"x,y\n1,1\n").unwrap();
        assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().is_some());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
    }
}

#[test]
fn a_closed_stdout_draws_no_warning() {
    let scratch = Scratch::with(&[("pile.csv", &format!("x,y\n{}", "1,1\n".repeat(500)))]);
    let join = "join pile.csv --self --within 1 --window 10";
    scratch.run(join).expect(0, &["only about"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = super::command(&scratch.path(""), join).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_fails_the_run() {
    piles()
        .run("join pile.csv pile.csv --within 0 -o /dev/full")
        .expect(1, &["/dev/full", "No space"]);
}

#[cfg(unix)]
#[test]
fn a_signal_drops_nothing_for_a_slow_reader() {
    // Long records fill every buffer with little work.
    let rows = format!("0,0,{}\n", "p".repeat(10_000)).repeat(10);
    let scratch = Scratch::with(&[("pile.csv", &format!("x,y,p\n{rows}"))]);
    let join = "join - pile.csv --table right --how left --within 1 --checkpoint saved";
    let mut child = super::command(&scratch.path(""), join).spawn().unwrap();
    // A write as short as this is read whole, so it is one batch.
    let feed = format!("x,y\n{}", "0,0\n".repeat(120));
    child.stdin.as_mut().unwrap().write_all(feed.as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.next().is_some());
    super::terminate(&child);
    // The batch has half a second.
    std::thread::sleep(std::time::Duration::from_millis(700));
    assert_eq!(1 + lines.count(), 10 * 120);
    assert_eq!(child.wait().unwrap().code(), Some(0));
    scratch.run(join).expect(0, &["resuming", "1,200 pairs"]);
}

#[cfg(unix)]
#[test]
fn a_batch_that_a_signal_tears_fails_a_live_run() {
    let scratch = piles();
    scratch.write("line.csv", "x,y\n0,0\n1,0\n2,0\n");
    let flags = "--table right --within 0 --pattern line.csv --tolerance 3 --emit ids";
    let mut running = scratch.start(&format!("join - pile.csv {flags} -o /dev/null --serve :0"));
    let server = running.server();
    // Every three of its pairs match.
    running.send("x,y\n1,1\n");
    super::eventually(|| server.metric("latency_seconds_count") > Some(0.0));
    running.terminate();
    running.wait().expect(1, &["the rest of its results are dropped"]);
}
