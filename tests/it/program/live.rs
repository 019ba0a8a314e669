//! Feeds that stay open.

use std::io::Write;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{Scratch, connect};

fn at(id: &str, x: i32, time: i32) -> String {
    format!("{{\"id\":\"{id}\",\"x\":{x},\"y\":0,\"t\":{time}}}\n")
}

fn pair(left: &str, right: &str) -> String {
    format!(r#"{{"left":"{left}","right":"{right}"}}"#)
}

fn server() -> (TcpListener, String) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://{}", server.local_addr().unwrap());
    (server, url)
}

#[test]
fn a_match_is_printed_while_both_sockets_are_open() {
    let scratch = Scratch::with(&[("shape.csv", "x,y\n0,0\n4,0\n0,3\n")]);
    let (server, url) = server();
    let matcher = "--pattern shape.csv --size 10..100 --tolerance 1%";
    let running = scratch
        .start(&format!("join listen://:0 {url} --once --within 1 --span 1m {matcher} --emit ids"));
    let mut left = connect(&running.listener(), "id,x,y,t\n");
    let (mut right, _) = server.accept().unwrap();

    for (time, (name, x, y)) in [("c", 0, 30), ("a", 0, 0), ("b", 40, 0)].into_iter().enumerate() {
        writeln!(left, "{name},{x},{y},{time}").unwrap();
        writeln!(right, "{}", json!({"id": name.to_uppercase(), "x": x, "y": y, "time": time}))
            .unwrap();
    }
    let found: Value = serde_json::from_str(&running.next_line()).unwrap();
    assert_eq!(found["members"], json!([["a", "A"], ["b", "B"], ["c", "C"]]));
    drop((left, right));
    assert!(running.finish().expect(0, &["3 pairs, 1 match"]).lines.is_empty());
}

#[test]
fn a_server_may_close_and_come_back() {
    let (server, url) = server();
    let scratch = Scratch::with(&[]);
    let mut running = scratch.start(&format!("join - {url} --within 0 --emit ids --limit 3"));
    running.send(at("a", 1, 0));
    // The header may be sent again, in another order, or not at all.
    for (text, id) in [
        ("id,x,y\nfirst,1,0\n", "first"),
        ("y,x,id\n0,1,second\n", "second"),
        ("0,1,third\n", "third"),
    ] {
        server.accept().unwrap().0.write_all(text.as_bytes()).unwrap();
        assert_eq!(running.next_line(), pair("a", id));
    }
    running.wait().expect(0, &["trying again"]);
}

#[test]
fn a_row_that_a_dying_server_leaves_unended_is_rejected() {
    let (scratch, (server, url)) = (Scratch::with(&[("spot.csv", "x,y\n0,1\n")]), server());
    let running = scratch.start(&format!("join spot.csv {url} --within 0 --emit ids --limit 1"));
    for text in ["id,x,y\nfar,0,5\ncut,0,1", "whole,0,1\n"] {
        server.accept().unwrap().0.write_all(text.as_bytes()).unwrap();
    }
    assert_eq!(running.wait().expect(3, &["line 3", "broke off"]).lines, [pair("1", "whole")]);
}

#[test]
fn a_bad_first_record_or_a_stray_quote_does_not_stop_a_feed() {
    let scratch = Scratch::with(&[("spot.csv", "id,x,y,t\nspot,0,0,1\n")]);
    let mut running = scratch.start("join - spot.csv --within 0 --span 5s --emit ids");
    running.send("x,y,t,id\n0,0,noon,bad\n");
    running.await_message("--left-time-format");
    running.send("0,0,1,\"stray\n0,0,1,good\n");
    assert_eq!(running.next_line(), pair("good", "spot"));
    running.finish().expect(3, &["2 rejected"]);

    scratch
        .pipe("join - spot.csv --within 0 --span 5s", at("a", 0, 0).replace("\"t", "\"u"))
        .expect(2, &["time=NAME"]);
}

#[test]
fn a_file_keeps_pace_with_a_live_inputs_times() {
    let rows: String = (0..50_000).map(|second| format!("0,0,{second}\n")).collect();
    let station = format!("x,y,t\n{rows}");
    let scratch = Scratch::with(&[("station.csv", &station)]);
    let join = "join station.csv - --within 0 --span 1s --window 20 --count";
    assert_eq!(scratch.pipe(join, &station).ok(), ["149998"]);

    // While the file has a gap, the live records expire, and so never fill the window.
    scratch.write("gap.csv", "x,y,t\n0,0,0\n0,0,999999\n");
    let gap = "join gap.csv - --within 0 --span 1s --window 30000 --count --stats stats.json";
    assert_eq!(scratch.pipe(gap, &station).ok(), ["2"]);
    assert_eq!(scratch.stats()["right"]["evicted"], 0);

    scratch.pipe(&join.replace("--span 1s", ""), &station).expect(0, &["does not fit"]);
}

#[cfg(unix)]
#[test]
fn senders_are_kept_apart_and_a_signal_ends_the_run_in_good_order() {
    let scratch = Scratch::with(&[("spot.csv", "id,x,y\nspot,1,0\n")]);
    let running = scratch.start("join listen://:0 spot.csv --within 0 --stats stats.json");
    let address = running.listener();
    let mut slow = connect(&address, "id,x,y\nslow,");
    drop(connect(&address, "GET / HTTP/1.1\r\n\r\n"));
    running.await_message("is ignored");

    let _other = connect(&address, "y;x;name\n0;1;other\n");
    assert!(running.next_line().starts_with(r#"{"left":{"y":0,"x":1,"name":"other"}"#));
    slow.write_all(b"1,0\n").unwrap();
    assert!(running.next_line().starts_with(r#"{"left":{"id":"slow","x":1,"y":0}"#));
    running.terminate();
    running.finish().expect(3, &["2 pairs"]);
    assert_eq!(scratch.stats()["pairs"], 2);
}

#[test]
fn a_row_torn_by_a_reset_is_rejected() {
    let scratch = Scratch::with(&[("spot.csv", "id,x,y\nspot,0,1\n")]);
    let running = scratch.start("join listen://:0 spot.csv --once --within 0 --emit ids");
    let socket = connect(&running.listener(), "id,x,y\nwhole,0,1\ntorn,0,1");
    assert_eq!(running.next_line(), pair("whole", "spot"));
    socket2::SockRef::from(&socket).set_linger(Some(std::time::Duration::ZERO)).unwrap();
    drop(socket);
    assert!(running.finish().expect(3, &["line 3", "connection broke"]).lines.is_empty());
}

#[cfg(unix)]
#[test]
fn a_fifo_with_no_writer_does_not_block_the_other_input() {
    let scratch = Scratch::with(&[]);
    assert!(
        std::process::Command::new("mkfifo").arg(scratch.path("fifo")).status().unwrap().success()
    );
    let mut running = scratch.start("join fifo - --within 0 --emit ids");
    running.send(at("b", 1, 0) + "broken\n");
    running.await_message("stdin, line 2: rejected");
    std::fs::write(scratch.path("fifo"), at("a", 1, 0)).unwrap();
    assert_eq!(running.next_line(), pair("a", "b"));
}

/// One feed of both sides makes the order of arrival certain.
fn both_sides(flags: &str, records: &[(&str, &str, i32)]) -> (super::Finished, Value) {
    let rows: String =
        records.iter().map(|(side, x, time)| format!("{side},{x},0,{time}\n")).collect();
    let scratch = Scratch::with(&[]);
    let command =
        format!("join - --side s=l,r --within 0 --span 10s --count --stats stats.json {flags}");
    (scratch.pipe(&command, format!("s,x,y,t\n{rows}")), scratch.stats())
}

#[test]
fn one_stray_date_does_not_move_a_clock() {
    let (finished, _) = both_sides("", &[("l", "1", 100), ("r", "2", 86_500), ("r", "1", 101)]);
    assert_eq!(finished.ok(), ["1"]);
}

#[test]
fn records_with_no_position_move_a_clock_and_late_ones_are_told_what_would_serve() {
    let records = [("l", "1", 0), ("r", "", 50), ("r", "", 51), ("r", "1", 5)];
    let (finished, stats) = both_sides("", &records);
    assert_eq!(finished.expect(3, &["--lateness 45s"]).lines, ["0"]);
    assert_eq!([&stats["right"]["late"], &stats["right"]["skipped"]], [1, 2]);
    assert_eq!(both_sides("--right-lateness 45s", &records).0.ok(), ["1"]);
}

#[test]
fn an_idle_input_is_not_waited_for() {
    for (flags, pairs) in [("--idle 0s", 1), ("", 2)] {
        let scratch = Scratch::with(&[]);
        let join = "join - listen://:0 --once --within 0 --span 10s --emit ids";
        let mut running = scratch.start(&format!("{join} {flags}"));
        let address = running.listener();
        running.send(at("old", 1, 0) + &at("b", 2, 100) + &at("new", 3, 101));
        // The second complaint shows that those records were taken, and the silence noticed.
        for _ in 0..2 {
            running.send("broken\n");
            running.await_message("rejected");
        }
        drop(connect(&address, &(at("slow", 1, 1) + &at("prompt", 3, 101))));
        let mut lines = vec![running.next_line()];
        lines.extend(running.finish().lines);
        assert_eq!(lines, [pair("old", "slow"), pair("new", "prompt")][2 - pairs..]);
    }
}

#[test]
fn a_first_line_that_breaks_off_in_a_string_is_rejected_at_once() {
    let scratch = Scratch::with(&[("spot.csv", "id,x,y\nspot,0,0\n")]);
    let mut running = scratch.start("join - spot.csv --within 0 --emit ids");
    running.send("{\"id\":\"cut\n");
    running.await_message("line 1: rejected");
    running.send(at("good", 0, 0));
    assert_eq!(running.finish().expect(3, &[]).lines, [pair("good", "spot")]);
}

#[test]
fn time_passes_for_a_silent_input_that_is_timed_by_arrival() {
    let scratch = Scratch::with(&[("spot.csv", "id,x,y,t\nspot,0,0,1\n")]);
    let join = "join - spot.csv --within 1 --left-fields time=@arrival,key=id --emit ids";
    for (flags, answers) in [
        ("--table right --encounters 20ms", [r#"{"event":"start""#, r#"{"event":"end""#]),
        (
            "--span 20ms --how full",
            [r#"{"left":null,"right":"spot""#, r#"{"left":"a","right":null"#],
        ),
    ] {
        let mut running = scratch.start(&format!("{join} {flags}"));
        running.send(at("a", 0, 0));
        answers.iter().for_each(|it| assert!(running.next_line().starts_with(it), "{flags}"));
        // None of these may be late, however many are under way.
        (0..2000).for_each(|_| running.send(at("b", 9, 0)));
        running.finish().ok();
    }
}

/// No other test runs a job in this process, so the threads are its own.
#[cfg(all(feature = "parquet", target_os = "linux"))]
#[test]
fn an_embedded_run_leaves_no_port_or_reader_behind() {
    use conjunct::embed::{Input, Notice, Run};
    let has_reader = || {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        threads.flat_map(|it| std::fs::read(it.path().join("comm"))).any(|name| name == b"input\n")
    };
    #[cfg(feature = "kafka")]
    let cluster = rdkafka::mocking::MockCluster::new(1).unwrap();
    #[cfg(feature = "kafka")]
    cluster.create_topic("silent", 1, 1).unwrap();
    for url in [
        "udp://:0".to_owned(),
        "listen://:0".to_owned(),
        #[cfg(feature = "kafka")]
        format!("kafka://{}/silent", cluster.bootstrap_servers()),
    ] {
        let input = vec![Input::Named(url.as_str().into())];
        let mut run = Run::start(true, input, r#"{"self":true,"within":1}"#).unwrap();
        super::eventually(has_reader);
        run.stop();
        _ = run.finish();
        match run.notices()[..] {
            [Notice::Listening(at), ..] if url.starts_with("udp") => {
                drop(std::net::UdpSocket::bind(at).unwrap())
            }
            [Notice::Listening(at), ..] => drop(TcpListener::bind(at).unwrap()),
            _ => assert!(url.starts_with("kafka")),
        }
        super::eventually(|| !has_reader());
    }
}
