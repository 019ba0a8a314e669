//! Runs that are killed or stopped, and then go on.
#![cfg(unix)]

use std::io::Write;
use std::ops::Range;
use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use rand::RngExt;
use serde_json::{Value, json};

use super::{Finished, Running, Scratch, connect, eventually, fixture};
use crate::scatter::seeded;

const CHECKPOINT: &str = "saved/conjunct.checkpoint";
const ROWS: usize = 10_000;
const TRIANGLE: (&str, &str) = ("triangle.csv", "x,y\n0,0\n3,0\n0,2\n");

/// Two files of many chunks each, whose times mostly rise. Some rows are skipped, and some rejected.
fn files() -> Scratch {
    let (mut rng, padding) = (seeded(1), "p".repeat(60));
    let (mut csv, mut ndjson) = (String::from("id,key,x,y,t,padding\n"), String::new());
    for number in 0..ROWS {
        let mut record = |shift: f64| {
            let [x, y] = [(); 2].map(|()| (rng.random::<f64>() * 1e4).round() / 100.0 + shift);
            let x = match rng.random_range(0..200) {
                0 => json!(null),
                1 => json!("nowhere"),
                _ => json!(x),
            };
            (rng.random_range(0..300), x, y, number / 2 + rng.random_range(0..20))
        };
        let (key, x, y, t) = record(0.0);
        csv += &format!("a{number},k{key},{x},{y},{t},{padding}\n");
        let (key, x, y, t) = record(20.0);
        let (id, key) = (format!("b{number}"), format!("k{key}"));
        ndjson +=
            &format!("{}\n", json!({"id": id, "key": key, "x": x, "y": y, "t": t, "p": padding}));
    }
    Scratch::with(&[("a.csv", &csv), ("b.ndjson", &ndjson), TRIANGLE])
}

/// All that a run leaves behind, but for how long it took.
fn traces(scratch: &Scratch, finished: &Finished) -> (i32, Value, [Vec<u8>; 2]) {
    let mut stats = scratch.stats();
    stats.as_object_mut().unwrap().retain(|name, _| name != "latency_us" && name != "cpu_seconds");
    let take = |name| {
        let bytes = std::fs::read(scratch.path(name)).unwrap_or_default();
        _ = std::fs::remove_file(scratch.path(name));
        bytes
    };
    (finished.status, stats, ["out", "bad"].map(take))
}

/// Interrupts each job until `CONJUNCT_KILLS` signals have met it running. Whenever it gets to its
/// end, it must have left just what an unbroken run does.
fn survive(scratch: &Scratch, signal: fn(&mut Running), jobs: &[&str]) {
    let wanted = std::env::var("CONJUNCT_KILLS").ok().map(|it| it.parse().unwrap());
    let (mut rng, saved) = (seeded(2), || std::fs::read(scratch.path(CHECKPOINT)).ok());
    for job in jobs {
        let (job, started) = (format!("{job} -o out --stats stats.json"), Instant::now());
        let unbroken = scratch.run(&job);
        assert!([0, 3].contains(&unbroken.status), "{job}: {}", unbroken.messages);
        let (expected, duration) = (traces(scratch, &unbroken), started.elapsed());
        assert!(!expected.2[0].is_empty(), "{job} has no results");

        let (mut hits, mut resumed) = (0, 0);
        _ = std::fs::remove_dir_all(scratch.path("saved"));
        // A machine that is too quick for every signal is no failure.
        for attempt in 0.. {
            let is_last = hits >= wanted.unwrap_or(3) || attempt > 20 * wanted.unwrap_or(3);
            // With no interval, two files may be joined by tile.
            let every =
                ["--checkpoint-every 0", "--checkpoint-every 1ms", ""][rng.random_range(0..5) / 2];
            let (threads, mut last) = (rng.random_range(1..=4), saved());
            let mut running =
                scratch.start(&format!("{job} --checkpoint saved {every} --threads {threads}"));
            if !is_last {
                // Most signals should come after some work has been saved.
                let saves = rng.random_range(0..4);
                for _ in 0..saves {
                    eventually(|| running.has_ended() || saved() != last);
                    last = saved();
                }
                let longest = if saves == 0 { duration } else { duration / 10 };
                std::thread::sleep(longest.mul_f64(rng.random()));
                if !running.has_ended() {
                    signal(&mut running);
                }
            }
            let messages = super::rest_of(&running.stderr).join("\n");
            let ended = running.child.wait().unwrap();
            assert!(!messages.contains("panicked"), "{job}: {messages}");
            resumed +=
                usize::from(messages.contains("held") && !messages.contains("with 0 records"));
            if ended.signal().is_some() || messages.contains("the same command resumes") {
                hits += 1;
                continue;
            }
            let finished = Finished { status: ended.code().unwrap(), lines: Vec::new(), messages };
            assert_eq!(finished.status, expected.0, "{job}: {}", finished.messages);
            let found = traces(scratch, &finished);
            assert_eq!(found.1, expected.1, "{job}: {}", finished.messages);
            assert!(found == expected, "{job} writes other bytes: {}", finished.messages);
            if is_last {
                break;
            }
        }
        if wanted.is_some() {
            _ = writeln!(std::io::stderr(), "{hits} hits, {resumed} resumed with records: {job}");
        }
    }
}

fn kill(running: &mut Running) {
    running.child.kill().unwrap();
}

#[test]
fn windows_and_regions_survive_kills() {
    survive(
        &files(),
        kill,
        &[
            "join a.csv b.ndjson --within 1 --window 500",
            "join a.csv b.ndjson --within 1 --window 500 --evict lru --to csv",
            "join a.csv b.ndjson --within 2 --window 500 --evict adaptive --emit ids",
            "join a.csv b.ndjson --within 1 --span 200s --to csv",
            "join a.csv b.ndjson --within 1 --span 200s --window 300 --evict lru",
            "join a.csv b.ndjson --within 1 --window 500 --region sliding-window",
            "join a.csv b.ndjson --within 3 --window 500 --region incremental --emit ids",
            "join a.csv b.ndjson --within 1 --window 500 --region spatial2 --left-extent 0,0,100,100 --right-extent 20,20,120,120",
        ],
    );
}

#[test]
fn questions_survive_kills() {
    survive(
        &files(),
        kill,
        &[
            "join a.csv b.ndjson --within 3 --span 100s --nearest left",
            "join a.csv b.ndjson --within 3 --window 700 --evict lru --nearest right --how right",
            "join a.csv b.ndjson --within 1 --span 100s --how full --to csv",
            "join a.csv b.ndjson --within 0.3 --how left-anti --emit ids",
            "join a.csv b.ndjson --within 5 --span 30s --encounters 500s",
            "join a.csv --self --within 1 --span 100s",
            "join b.ndjson --self --within 3 --latest --to csv",
            "join a.csv b.ndjson --within 0.5 --table right --nearest left",
            "join b.ndjson --side key=k1,k2 --within 20",
        ],
    );
}

#[test]
fn patterns_survive_kills() {
    survive(
        &files(),
        kill,
        &[
            "match a.csv --pattern triangle.csv --tolerance 0.2 --window 300 --emit ids",
            "match b.ndjson --pattern triangle.csv --tolerance 0.2 --window 200 --evict lru --to csv",
            "match a.csv --pattern triangle.csv --tolerance 0.2 --span 100s",
            "join a.csv b.ndjson --within 2 --span 100s --pattern triangle.csv --tolerance 0.2",
            "join a.csv b.ndjson --within 2 --window 500 --at left --pattern triangle.csv --tolerance 0.2 --emit ids",
        ],
    );
}

#[test]
fn every_output_survives_kills() {
    survive(
        &files(),
        kill,
        &[
            "join a.csv b.ndjson --within 0.3 --rejects bad",
            "join a.csv b.ndjson --within 1 --span 100s --rejects bad --to geojsonseq",
            "join a.csv b.ndjson --within 1 --count",
            "join a.csv b.ndjson --within 1 --limit 15000 --emit ids --to csv",
            "join a.csv b.ndjson --within 1 --span 50s --max-memory 3MB",
        ],
    );
}

#[test]
fn an_interrupted_run_on_files_resumes() {
    survive(
        &files(),
        |running| running.terminate(),
        &[
            "join a.csv b.ndjson --within 1 --window 500 --to csv --rejects bad",
            "join a.csv b.ndjson --within 3 --span 100s --nearest left --how left",
            "join a.csv b.ndjson --within 1 --count",
            "join a.csv b.ndjson --within 0.5 --to csv --rejects bad",
        ],
    );
}

#[test]
fn a_feed_gets_its_window_back_and_adds_to_its_results() {
    let scratch = Scratch::with(&[("out.csv", "another run's results\n")]);
    let join = "join listen://:0 listen://:0 --within 1 --window 100 --emit ids -o out.csv \
        --checkpoint saved --checkpoint-every 0 --stats stats.json";
    let start = || {
        let running = scratch.start(join);
        let addresses = [running.listener(), running.listener()];
        (running, addresses)
    };
    let await_saved = |id: &str| {
        let saved = || std::fs::read(scratch.path(CHECKPOINT)).unwrap_or_default();
        eventually(|| String::from_utf8_lossy(&saved()).contains(id));
    };

    // It is stopped before its first result, and so before its header.
    let (running, [left, _]) = start();
    connect(&left, "id,x,y\nalpha,0,0\n");
    await_saved("alpha");
    running.terminate();
    running.wait().ok();

    let (running, [_, right]) = start();
    running.await_message("with 1 record held");
    connect(&right, "id,x,y\nbravo,0,1\n");
    await_saved("bravo");
    drop(running);
    let before = scratch.read("out.csv");
    assert_eq!(before, "left,right\nalpha,bravo\n");
    scratch.write("out.csv", before.clone() + "half a li");

    // A sender need not repeat its header.
    let (running, [left, _]) = start();
    running.await_message("there is a gap of");
    connect(&left, "charlie,0,2\n");
    await_saved("charlie");
    running.terminate();
    running.wait().ok();
    assert_eq!(scratch.read("out.csv"), before + "charlie,bravo\n");
    let stats = scratch.stats();
    assert_eq!((&stats["pairs"], &stats["left"]["read"]), (&json!(2), &json!(2)));
    assert!(stats["gap_seconds"].is_f64());
}

#[test]
fn a_header_that_no_checkpoint_knows_of_is_kept_to() {
    let scratch = Scratch::with(&[("spot.csv", "x,y\n0,0\n")]);
    let join = "join - spot.csv --within 1 -o out.csv --checkpoint saved";
    let mut running = scratch.start(&format!("{join} --serve :0"));
    running.send("{\"x\":9,\"y\":9}\n");
    running.server().await_read("left", 1);
    running.terminate();
    running.wait().ok();

    // Putting that checkpoint back is as good as a kill before the next.
    let before = std::fs::read(scratch.path(CHECKPOINT)).unwrap();
    scratch.pipe(join, r#"{"a,\"b":1,"x":0,"y":0}"#).ok();
    scratch.write(CHECKPOINT, before);
    scratch.pipe(join, r#"{"y":0,"x":0,"a,\"b":2,"c":3}"#).expect(0, &["resuming"]);
    let expected = r#""left.a,""b",left.x,left.y,left.other_fields,right.x,right.y,distance,x,y
1,0,0,,0,0,0.0,0.0,0.0
2,0,0,"{""c"":3}",0,0,0.0,0.0,0.0
"#;
    assert_eq!(scratch.read("out.csv"), expected);
}

#[test]
fn after_a_complete_run_files_start_anew_and_feeds_add_to_the_results() {
    let spot = "id,x,y\na,0,0\n";
    let scratch = Scratch::with(&[("spot.csv", spot)]);
    for (input, results) in [("spot.csv", "a,a\n"), ("-", "a,a\na,a\n")] {
        let join =
            format!("join {input} spot.csv --within 1 --emit ids -o out.csv --checkpoint saved");
        scratch.pipe(&join, spot).ok();
        scratch.pipe(&join, spot).expect(0, &["was complete"]);
        assert_eq!(scratch.read("out.csv"), format!("left,right\n{results}"));
        std::fs::remove_dir_all(scratch.path("saved")).unwrap();
    }
}

#[test]
fn a_checkpoint_that_does_not_fit_is_refused_by_name() {
    let scratch = files();
    let plain = "join a.csv b.ndjson --within 1 -o out";
    scratch.run(plain).expect(3, &[]);
    let (expected, join) = (scratch.read("out"), format!("{plain} --checkpoint saved"));
    // A run that is out of memory saves first, which leaves it half way without any race.
    scratch.run(&format!("{join} --max-memory 1MB")).expect(1, &["--max-memory"]);
    let [saved, results, input] =
        [CHECKPOINT, "out", "a.csv"].map(|name| std::fs::read(scratch.path(name)).unwrap());
    let refused = |arguments: &str, cause: &str| {
        let before = [CHECKPOINT, "out"].map(|name| std::fs::read(scratch.path(name)).ok());
        scratch.run(arguments).expect(1, &[CHECKPOINT, cause, "to start over"]);
        assert!(before == [CHECKPOINT, "out"].map(|name| std::fs::read(scratch.path(name)).ok()));
    };
    let flipped =
        |bytes: &[u8], at: usize| [&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat();

    for at in [0, 8, 13, 17, 40, saved.len() / 2, saved.len() - 1] {
        for damaged in [flipped(&saved, at), saved[..at].into()] {
            scratch.write(CHECKPOINT, damaged);
            refused(&join, "damaged");
        }
    }
    scratch.write(CHECKPOINT, &saved);

    refused(&format!("{join} --within 2"), "another job's: --within was 1, and is now 2");
    refused(&format!("{join} --window 9"), "--window was not given, and is now 9");
    refused(&format!("{join} --to csv"), "--to was ndjson");
    refused(&join.replace("a.csv", "-"), "the first input was a file, and is now a feed");
    scratch.write("a.csv", flipped(&input, input.len() - 2));
    refused(&join, "a.csv is not the file that it read");
    scratch.write("a.csv", &input);
    for changed in [flipped(&results, results.len() - 2), results[1..].into()] {
        scratch.write("out", changed);
        refused(&join, "out: it no longer has the results");
    }
    std::fs::remove_file(scratch.path("out")).unwrap();
    refused(&join, "out: No such file");
    scratch.write("out", &results);

    // A file may move, though.
    std::fs::rename(scratch.path("a.csv"), scratch.path("moved.csv")).unwrap();
    scratch.run(&join.replace("a.csv", "moved.csv")).expect(3, &["resuming from saved"]);
    assert!(scratch.read("out") == expected);
}

#[test]
fn a_job_is_known_by_its_values_however_they_are_spelled() {
    let scratch = Scratch::with(&[("a.csv", "lon,lat,t\n0,0,1\n")]);
    let join = |flags: &str| scratch.run(&format!("join a.csv a.csv --checkpoint saved {flags}"));
    let first = "--within 1km --span 60s --left-where t<3";
    join(first).ok();
    join("--within 1000m --span 1m --left-where t<3 --how INNER").expect(0, &["was complete"]);
    for (was, is) in [("60s", "61s"), ("1km", "1000arcsec"), ("t<3", "t>3"), ("t<3", "t<4")] {
        join(&first.replace(was, is)).expect(1, &["another job's"]);
    }
}

#[test]
fn a_folder_serves_one_run_at_a_time() {
    let scratch = Scratch::with(&[("file", "")]);
    let join = "join listen://:0 --self --within 1 --window 9";
    let first = scratch.start(&format!("{join} --checkpoint saved"));
    first.listener();
    scratch.run(&format!("{join} --checkpoint saved")).expect(1, &["folder saved is in use"]);
    scratch.run(&format!("{join} --checkpoint file")).expect(1, &["--checkpoint file"]);
    scratch.run(&format!("{join} --checkpoint-every 1s")).expect(2, &["needs --checkpoint"]);
    scratch.run(&format!("{join} --checkpoint other --to geojson")).expect(2, &["--to ndjson"]);
}

/// Records of both sides, made without a library whose numbers might change.
fn feed(numbers: Range<u64>, has_outlines: bool) -> String {
    let line = |number: u64| {
        let bits = (number + 1).pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let [x, y, key] = [(50, 120), (40, 120), (30, 4)].map(|(at, most)| (bits >> at) % most);
        let ([x, y], side) = ([x, y].map(|it| it as f64 / 10.0), ["a", "b"][number as usize % 2]);
        let place = match has_outlines && side == "a" {
            true => {
                format!(r#""wkt":"POLYGON(({x} {y},{} {y},{x} {},{x} {y}))""#, x + 5.0, y + 5.0)
            }
            false if has_outlines => format!(r#""wkt":"POINT({x} {y})""#),
            false => format!(r#""x":{x},"y":{y}"#),
        };
        format!(
            "{{\"id\":{number},\"side\":\"{side}\",\"key\":\"{side}{key}\",\"t\":{number},{place}}}\n"
        )
    };
    numbers.map(line).collect()
}

/// The fixtures were saved half way through these feeds, with `CONJUNCT_SAVE_FIXTURES` set. They
/// must stay as they are: a new format gets new ones beside them.
#[test]
fn version_1_checkpoints_resume() {
    let jobs = [
        (
            "nearest_v1.checkpoint",
            "--within 2 --window 40 --evict adaptive --nearest left --pattern triangle.csv --tolerance 0.4",
            false,
        ),
        ("encounters_v1.checkpoint", "--space plane --span 20s --encounters 15s", true),
    ];
    for (name, flags, has_outlines) in jobs {
        let scratch = Scratch::with(&[TRIANGLE]);
        let join = format!("join - --side side=a,b --emit ids --stats stats.json {flags}");
        let unbroken = scratch.pipe(&join, feed(0..600, has_outlines)).ok();
        let (expected, join) = (scratch.stats(), format!("{join} --checkpoint saved"));

        let mut running = scratch.start(&format!("{join} --serve :0"));
        running.send(feed(0..300, has_outlines));
        running.server().await_read("input", 300);
        running.terminate();
        let before = running.wait().ok();
        assert!(!before.is_empty() && before.len() < unbroken.len());
        let fresh = std::fs::read(scratch.path(CHECKPOINT)).unwrap();
        if std::env::var_os("CONJUNCT_SAVE_FIXTURES").is_some() {
            std::fs::write(format!("{}/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR")), &fresh)
                .unwrap();
        }

        assert_eq!(fixture(name)[8..12], [1, 0, 0, 0]);
        for checkpoint in [fresh, fixture(name)] {
            scratch.write(CHECKPOINT, checkpoint);
            let after = scratch.pipe(&join, feed(300..600, has_outlines)).expect(0, &["resuming"]);
            assert_eq!([&before[..], &after.lines].concat(), unbroken, "{name}");
            for figure in ["left", "right", "pairs", "matches", "recall_estimate"] {
                assert_eq!(scratch.stats()[figure], expected[figure], "{name}: {figure}");
            }
        }
    }
}

#[cfg(feature = "kafka")]
mod kafka {
    use rdkafka::mocking::MockCluster;

    use super::super::feeds::kafka::produce;
    use super::*;

    fn messages(partition: i32, numbers: Range<u64>) -> Vec<(i32, Vec<u8>)> {
        feed(numbers, false).lines().map(|line| (partition, line.into())).collect()
    }

    #[test]
    fn a_topic_survives_kills_and_signals() {
        let (cluster, scratch) = (MockCluster::new(1).unwrap(), Scratch::with(&[]));
        let brokers = cluster.bootstrap_servers();
        cluster.create_topic("feed", 1, 1).unwrap();
        produce(&brokers, "feed", messages(0, 0..10_000));
        let join =
            format!("join kafka://{brokers}/feed --side side=a,b --within 1 --span 50s --once");
        survive(&scratch, kill, &[&format!("{join} --how full --to csv")]);

        // A signal saves wherever it comes, so not even stdout gets a result twice.
        let (unbroken, mut lines) = (scratch.run(&join).ok(), Vec::new());
        let running = scratch.start(&format!("{join} --checkpoint other"));
        lines.push(running.next_line());
        running.terminate();
        lines.extend(running.wait().ok());
        let rest = scratch.run(&format!("{join} --checkpoint other")).expect(0, &[]);
        if rest.messages.contains("resuming") {
            lines.extend(rest.lines);
        }
        assert!(lines == unbroken, "{} lines, not {}", lines.len(), unbroken.len());
    }

    /// Nothing but the first checkpoint can say where "the latest" was.
    #[test]
    fn each_partition_goes_on_from_its_offset() {
        let (cluster, scratch) =
            (MockCluster::new(1).unwrap(), Scratch::with(&[("spot.csv", "x,y\n0,0\n")]));
        let brokers = cluster.bootstrap_servers();
        cluster.create_topic("feed", 3, 1).unwrap();
        let send = |first: u64| {
            let part = |it: u64| messages(it as i32, first + 10 * it..first + 10 * it + 10);
            produce(&brokers, "feed", (0..3).flat_map(part));
        };
        let join = format!(
            "join kafka://{brokers}/feed spot.csv --table right --within 99 --emit ids -o out.csv \
            --kafka auto.offset.reset=latest --checkpoint saved --checkpoint-every 1h --serve :0"
        );
        send(0);
        let running = scratch.start(&join);
        let server = running.server();
        eventually(|| server.metric("checkpoints_total") == Some(2.0));
        send(30);
        server.await_read("left", 30);
        drop(running);

        send(60);
        let running = scratch.start(&join);
        running.server().await_read("left", 60);
        running.terminate();
        running.wait().ok();

        send(90);
        scratch.run(&format!("{join} --once")).expect(0, &["resuming", "90 read"]);
        let id = |line: &str| line.split(',').next().unwrap().parse().unwrap();
        let mut ids: Vec<u64> = scratch.read("out.csv").lines().skip(1).map(id).collect();
        ids.sort_unstable();
        assert_eq!(ids, (30..120).collect::<Vec<_>>());
    }
}
