//! Too much of something: records to hold, rows to sort, bytes in a line, brackets or senders.

use std::io::Write;

use rand::RngExt;
use serde_json::json;

use super::{Scratch, connect, eventually, skip};
use crate::scatter::seeded;

const OVERLONG: usize = 17 << 20;

fn scratch() -> Scratch {
    Scratch::with(&[("spot.csv", "id,x,y\nspot,0,0\n")])
}

fn good(id: &str) -> String {
    format!(r#"{{"id":"{id}","x":0,"y":0}}"#)
}

/// Each is at a place of its own, a second after the last.
fn track(records: usize) -> String {
    let padding = "p".repeat(200);
    (0..records)
        .map(|at| format!("{}\n", json!({"x": at, "y": 0, "t": at, "p": padding})))
        .collect()
}

#[test]
fn the_input_that_is_ahead_waits_and_nothing_is_lost() {
    let (scratch, records) = (scratch(), 40_000);
    let running = scratch.start(
        "join listen://:0 listen://:0 --within 0 --span 5s --max-memory 2MB --once -o out --serve :0 --stats stats.json",
    );
    let [left, right] = [running.listener(), running.listener()];
    let server = running.server();
    std::thread::scope(|scope| {
        scope.spawn(|| connect(&left, &track(records)).shutdown(std::net::Shutdown::Write));
        running.await_message(&format!("so listen://{left} waits for listen://{right}"));
        eventually(|| server.metric("waiting") == Some(1.0));
        assert!(server.metric("held_bytes").unwrap() < 3e6);
        assert!(server.metric(r#"read_total{input="left"}"#).unwrap() < records as f64);
        connect(&right, &track(records));
    });
    running.wait().ok();
    assert_eq!(scratch.stats()["pairs"], records);
    assert_eq!(scratch.read("out").lines().count(), records);
}

#[test]
fn a_long_history_expires_as_it_passes_a_live_input() {
    let scratch = scratch();
    let rows: String = (0..100_000).map(|second| format!("0,0,{second}\n")).collect();
    scratch.write("history.csv", format!("x,y,t\n{rows}"));
    let join = "join - history.csv --within 1 --span 10s --max-memory 4MB --count";
    let (first, second) = ("x,y,t\n0,0,100005\n", "0,0,100000\n");
    assert_eq!(scratch.pipe(join, [first, second].concat()).ok(), ["15"]);
    assert_eq!(scratch.pipe(join, first).ok(), ["5"]);

    // One time does not move a clock, so the next may be earlier.
    let mut running = scratch.start(join);
    running.send(first);
    running.await_message("history.csv waits for stdin");
    running.send(second);
    assert_eq!(running.finish().ok(), ["15"]);

    #[cfg(feature = "kafka")]
    {
        let cluster = rdkafka::mocking::MockCluster::new(1).unwrap();
        let brokers = cluster.bootstrap_servers();
        cluster.create_topic("feed", 2, 1).unwrap();
        let message =
            |at: i32| (at % 2, json!({"x": 0, "y": 0, "t": 100_003 - at}).to_string().into());
        super::feeds::kafka::produce(&brokers, "feed", (0..4).map(message));
        let running =
            scratch.start(&join.replace(" - ", &format!(" kafka://{brokers}/feed --limit 34 ")));
        assert_eq!(running.wait().ok(), ["34"]);
    }

    let failed = scratch.pipe(&format!("{join} --lateness 9d"), [first, second].concat());
    assert_eq!(failed.expect(1, &["need more than --max-memory", "\n0 pairs"]).lines, [""; 0]);
}

#[test]
fn a_run_that_waiting_cannot_help_names_the_flags_that_would() {
    let (scratch, track) = (scratch(), track(20_000));
    scratch.write("track", &track);
    let fails = |arguments: &str, flags: &[&str]| {
        let finished = scratch.pipe(&format!("{arguments} --within 0 --max-memory 1MB"), &track);
        finished
            .expect(1, &["need more than --max-memory (1.0 MB)", "a larger --max-memory"])
            .expect(1, flags)
    };
    fails("join - --self", &["--span TIME", "--window N", "--emit ids"]);
    fails("join - --self --span 1d --window 99999", &["a shorter --span", "a smaller --window"]);
    fails("join track track", &["--table"]);
    assert!(!fails("join - track --table right", &["--keep"]).messages.contains("--window"));
    scratch.pipe("join - --self --within 0 --max-memory 1MB --span 100s", &track).ok();
    scratch.run("join track track --max-memory 1").expect(2, &["at least 1MB"]);
}

#[test]
fn sorting_on_disk_changes_nothing() {
    let (scratch, mut rng, padding) = (scratch(), seeded(3), "p".repeat(100));
    // It starts with whole chunks that have times, but nothing to tell their space.
    let mut file = format!("{}\n", json!({"t": 7, "p": padding})).repeat(3000);
    let mut rows = String::from("key,wkt,t\n");
    for number in 0..15_000 {
        let [lon, lat, t] = [30, 30, 2000].map(|most| rng.random_range(0..most));
        let lat = if number % 100 == 0 { json!(null) } else { json!(lat) };
        file += &format!(
            "{}\n",
            json!({"key": number % 50, "lon": lon, "lat": lat, "t": t, "p": padding})
        );
        let ([x, y], t) = ([30, 30].map(|most| rng.random_range(0..most)), number / 8);
        rows +=
            &format!("z{},\"POLYGON(({x} {y},{x}.5 {y},{x} {y}.5,{x} {y}))\",{t}\n", number % 7);
    }
    scratch.write("points", file);
    scratch.write("zones.csv", &rows);
    for join in [
        "join points zones.csv --span 10s --how full",
        "join zones.csv points --span 10s --encounters 1m --to csv",
        "join points --self --within 1km --span 20s",
        "join - points --span 10s",
    ] {
        let in_memory = scratch.pipe(join, &rows).ok();
        assert!(in_memory.len() > 500, "{join}");
        assert!(
            scratch.pipe(&format!("{join} --max-memory 3MB"), &rows).ok() == in_memory,
            "{join}"
        );
    }

    // That it was on disk shows when there is none.
    let mut command = super::command(
        scratch.0.path(),
        "join points --self --within 1km --span 20s --max-memory 3MB",
    );
    let failed = command.env("TMPDIR", "nowhere").output().unwrap();
    assert!(
        cfg!(windows) || String::from_utf8_lossy(&failed.stderr).contains("TMPDIR names another")
    );
}

/// Checks that the text has one bad record, and that these are joined, whether it is packed or not.
#[track_caller]
fn rejects_one(text: &str, cause: &str, ids: &[&str]) {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(text.as_bytes()).unwrap();
    let (scratch, flags) = (scratch(), "spot.csv --within 1 --emit ids --to csv");
    scratch.write("in.gz", packed.finish().unwrap());
    let pairs: Vec<_> = ids.iter().map(|id| format!("{id},spot")).collect();
    for finished in [
        scratch.pipe(&format!("join - {flags}"), text),
        scratch.run(&format!("join in.gz {flags}")),
    ] {
        assert_eq!(finished.expect(3, &[cause, " 1 rejected"]).lines[1..], pairs);
    }
}

#[test]
fn an_overlong_record_is_rejected_and_the_next_is_joined() {
    let (filler, [a, b], cause) = ("x".repeat(OVERLONG), ["a", "b"].map(good), "over 16 MiB");
    let long = format!(r#"{{"x":0,"y":0,"p":"{filler}"}}"#);
    rejects_one(&format!("{long}\n{b}\n"), cause, &["b"]);
    rejects_one(&format!("{a}\n{long}\n{b}\n"), cause, &["a", "b"]);
    rejects_one(&format!("{a}\n{filler}"), cause, &["a"]);
    rejects_one(&format!("[{long},{b}]"), cause, &["b"]);
    rejects_one(&format!("[\n {a},\n {long},\n {b}\n]\n"), cause, &["a", "b"]);
    rejects_one(&format!("id,x,y\n{filler},0,0\nb,0,0\n"), cause, &["b"]);
    rejects_one(&format!("id,x,y\na,0,0\n\"{filler}\",0,0\nb,0,0\n"), cause, &["a", "b"]);
    rejects_one(&format!("{filler}\n{b}\n"), cause, &["b"]);
    rejects_one(&format!("{filler}\nid,x,y\nb,0,0\n"), cause, &["b"]);
}

#[test]
fn a_million_open_brackets_are_rejected_and_the_next_record_is_joined() {
    let ([a, b, c], cause) = (["a", "b", "c"].map(good), "nested over 128 deep");
    let [lists, objects] = ["[", r#"{"a":"#].map(|it| it.repeat(1_000_000));
    for deep in [&lists, &objects, &format!(r#"{{"x":0,"y":0,"a":{lists}"#)] {
        rejects_one(&format!("{deep}\n{b}\n{c}\n"), cause, &["b", "c"]);
        rejects_one(&format!("{a}\n{deep}\n{b}\n"), cause, &["a", "b"]);
        rejects_one(&format!("[\n{a},\n{deep}\n{b},\n{c}\n]\n"), cause, &["a", "b", "c"]);
        rejects_one(&format!("[\n  {deep}\n  {b},\n  {c}\n]\n"), cause, &["b", "c"]);
    }
    rejects_one(&format!("[{a},{lists}{},{b}]", "]".repeat(lists.len())), cause, &["a", "b"]);
    rejects_one(&format!("[{a},{lists}"), cause, &["a"]);
    rejects_one(&format!("id,x,y\n{lists}\nb,0,0\n"), "line 2", &["b"]);
    for opening in ["(", "GEOMETRYCOLLECTION("] {
        let deep = format!("GEOMETRYCOLLECTION({}", opening.repeat(500_000));
        let rows = format!("id,wkt\na,{deep}\nb,POINT(0 0)\n");
        let join = "join - spot.csv --space plane --within 1 --count";
        assert_eq!(scratch().pipe(join, rows).expect(3, &["line 2: rejected"]).lines, ["1"]);
    }
}

#[test]
fn a_record_may_be_nested_128_deep_and_no_more() {
    let nested = |id: &str, depth: usize| {
        let [open, close] = ["[", "]"].map(|it| it.repeat(depth - 2));
        format!("{{\"id\":\"{id}\",\"x\":0,\"y\":0,\"s\":\"\\\"{open}\",\"a\":{open}{{}}{close}}}")
    };
    let (fine, deep) = (nested("a", 128), nested("b", 129));
    let array = format!("[{fine},{deep}]");
    for text in [
        format!("{fine}\n{deep}\n"),
        format!("{deep}\n{fine}\n"),
        array.replace("[{}", "[\n{}"),
        array,
    ] {
        rejects_one(&text, "nested over 128 deep", &["a"]);
    }
    for format in ["ndjson", "csv", "geojson"] {
        let join = format!("join - spot.csv --within 1 --to {format}");
        assert!(scratch().pipe(&join, &fine).ok().concat().contains(&"[".repeat(126)));
    }
}

#[test]
fn a_full_disk_is_named() {
    if !std::path::Path::new("/dev/full").exists() {
        return skip("there is no /dev/full");
    }
    let scratch = scratch();
    for input in ["-", "spot.csv"] {
        let join = format!("join {input} spot.csv --within 1 -o /dev/full");
        scratch.pipe(&join, good("a")).expect(1, &["/dev/full: the disk is full"]);
        scratch
            .pipe(&format!("{join} --checkpoint saved{input}"), good("a"))
            .expect(1, &["the disk is full"]);
    }
    for flag in ["--rejects", "--report", "--stats"] {
        let join = format!("join - spot.csv --within 1 {flag} /dev/full");
        scratch.pipe(&join, good("a") + "\n{\n").expect(1, &["/dev/full: No space left"]);
    }
}

#[test]
fn a_stalled_sender_holds_up_no_other() {
    let scratch = scratch();
    let running = scratch.start("join listen://:0 spot.csv --within 1 --emit ids --limit 3");
    let (address, pair) = (running.listener(), |id| format!(r#"{{"left":"{id}","right":"spot"}}"#));
    let (_silent, mut stalled) = (connect(&address, ""), connect(&address, r#"{"id":"b","x":0,"#));
    connect(&address, &(good("a") + "\n"));
    assert_eq!(running.next_line(), pair("a"));
    stalled.write_all(b"\"y\":0}\n").unwrap();
    assert_eq!(running.next_line(), pair("b"));
    connect(&address, &(good("c") + "\n"));
    assert_eq!(running.finish().ok(), [pair("c")]);
}

#[test]
fn an_overlong_first_feature_harms_no_other_though_the_type_comes_last() {
    let (scratch, long) = (scratch(), "0,".repeat(OVERLONG / 2));
    let text =
        format!(r#"{{"features":[{{"p":[{long}0]}},{}],"type":"FeatureCollection"}}"#, good("a"));
    scratch.write("in", text);
    let finished = scratch.run("join in spot.csv --within 1 --count");
    assert_eq!(finished.expect(3, &["record 1: rejected"]).lines, ["1"]);
}

#[test]
fn senders_that_never_end_their_records_share_one_allowance() {
    let scratch = scratch();
    let job = "join listen://:0 spot.csv --within 1 --count --limit 1 --max-memory 10MB";
    for start in [r#"{"p":""#, r#"[{"p":""#, "x,y,p\n9,9,whole\n9,9,\"open\n", "PAR1"] {
        let running = scratch.start(job);
        let (address, endless) = (running.listener(), start.to_owned() + &"x".repeat(12 << 20));
        let _senders = [(); 3].map(|()| connect(&address, &endless));
        running.await_message("unfinished records take too much");
        connect(&address, &(good("a") + "\n"));
        assert_eq!(running.finish().expect(3, &[" 1 rejected"]).lines, ["1"], "{start}");
    }
}

#[test]
fn a_listener_takes_more_senders_than_the_usual_limit_on_open_files() {
    const SENDERS: usize = 1200;
    assert!(rlimit::increase_nofile_limit(4096).unwrap() > 2 * SENDERS as u64);
    let scratch = scratch();
    let running =
        scratch.start(&format!("join listen://:0 spot.csv --within 1 --count --limit {SENDERS}"));
    let (address, line) = (running.listener(), good("a") + "\n");
    let _senders: Vec<_> = (0..SENDERS).map(|_| connect(&address, &line)).collect();
    assert_eq!(running.finish().expect(0, &[]).lines, [SENDERS.to_string()]);
}

#[cfg(unix)]
#[test]
fn two_listeners_together_leave_files_for_a_checkpoint() {
    let scratch = scratch();
    let job = "join listen://:0 listen://:0 --within 1 --window 9 --checkpoint saved";
    let running = super::Running::limited("-n 164", &scratch.path("."), job);
    let addresses = [(); 2].map(|()| running.listener());
    let _senders: Vec<_> = (0..170).map(|at| connect(&addresses[at % 2], "")).collect();
    running.await_message("senders beyond 100 at once are turned away");
    running.terminate();
    running.finish().expect(0, &[]);
}
