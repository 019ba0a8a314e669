//! The metrics and the picture.

use std::io::ErrorKind;
use std::process::Command;

use serde_json::{Value, json};

use super::{Running, Scratch, Server, connect, eventually, skip};

/// If it ever became markup, the page would have an image.
const MARKUP: &str = "</script><img src=data:, id=planted><!--";
const JOIN: &str = "--within 0.1 --window 100 --pattern triangle.csv --tolerance 0.01 --region spatial2 \
    --left-extent 0,0,9,9 --right-extent 0,0,5,5";

fn scratch() -> Scratch {
    let triangle = "x,y\n0,0\n3,0\n0,2\n";
    let scratch = Scratch::with(&[("triangle.csv", triangle)]);
    scratch.write("left", records());
    scratch
}

/// Three that form the triangle, one outside the region, and one that is rejected.
fn records() -> String {
    let places = [json!([0, 0]), json!([3, 0]), json!([0, 2]), json!([8, 8]), json!(["far", 0])];
    places.map(|at| format!("{}\n", json!({"id": MARKUP, "x": at[0], "y": at[1]}))).concat()
}

fn serve(scratch: &Scratch) -> (Running, Server) {
    let mut running = scratch.start(&format!("join - triangle.csv {JOIN} --serve :0"));
    let server = running.server();
    running.send(records());
    server.await_read("left", 5);
    (running, server)
}

/// The page once its script has run, less its scripts. It is `None` if there is no browser.
fn rendered(scratch: &Scratch, url: &str, more_flags: &[&str]) -> Option<String> {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --dump-dom";
    let (mut chromium, profile) = (Command::new("chromium"), scratch.path("profile"));
    chromium
        .args(flags.split(' '))
        .args(more_flags)
        .arg(format!("--user-data-dir={}", profile.display()));
    // Chromium has no sandbox for root, who owns the scratch folder if the tests are root's.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&scratch.0.path().metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = match chromium.arg(url).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            skip("chromium is not installed");
            return None;
        }
        output => output.unwrap(),
    };
    let page = String::from_utf8(output.stdout).unwrap();
    assert!(page.contains("<script"), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(!page.contains("<img id") && !page.contains("<img src=\""), "{page}");
    page.split("<script").next().map(Into::into)
}

#[track_caller]
fn assert_shows_the_job(page: &str, state: &str) {
    let text = "&lt;/script&gt;&lt;img src=data:, id=planted&gt;&lt;!--";
    let drawn = ["left", "right", "pair", "match", "region"]
        .map(|it| format!(r#"<path class="{it}" d="M"#));
    let words = [state, text, "3 in all, and 1 match", "100.0%", "size 3.61", "0 apart"];
    for part in words.into_iter().chain(drawn.iter().map(String::as_str)) {
        assert!(page.contains(part), "no {part:?} in: {page}");
    }
    assert!(!page.contains("NaN") && !page.contains("undefined"), "{page}");
}

#[test]
fn the_metrics_have_every_counter_and_the_latency() {
    let scratch = scratch();
    let (running, server) = serve(&scratch);
    eventually(|| server.metric("latency_seconds_count") == Some(1.0));
    for (name, value) in [
        (r#"read_total{input="right"}"#, 3.0),
        (r#"rejected_total{input="left"}"#, 1.0),
        (r#"pruned_total{input="left"}"#, 1.0),
        (r#"evicted_total{input="left"}"#, 0.0),
        (r#"held{by="right"}"#, 3.0),
        (r#"held{by="matcher"}"#, 3.0),
        ("pairs_total", 3.0),
        ("matches_total", 1.0),
        ("recall_estimate", 1.0),
        ("waiting", 0.0),
        (r#"latency_seconds_bucket{le="+Inf"}"#, 1.0),
    ] {
        assert_eq!(server.metric(name), Some(value), "{name} in {}", server.get("/metrics").1);
    }
    assert!(server.metric("held_bytes").unwrap() < server.metric("max_memory_bytes").unwrap());
    let metrics = server.get("/metrics").1;
    assert!(metrics.contains("application/openmetrics-text") && metrics.ends_with("# EOF\n"));

    let manual = include_str!("../../../docs/running.md");
    for name in metrics.lines().filter_map(|line| line.strip_prefix("# TYPE conjunct_")) {
        let name = name.split(' ').next().unwrap();
        let is_listed = ["", "_total"].iter().any(|end| manual.contains(&format!("`{name}{end}`")));
        assert!(is_listed, "the manual lacks {name}");
    }
    running.finish().expect(3, &[]);
}

#[test]
fn the_server_answers_only_what_it_should() {
    let scratch = scratch();
    let (_running, server) = serve(&scratch);
    let _idle = [connect(&server.0, ""), connect(&server.0, "GET / HT")];
    assert!(server.get("/healthz").1.ends_with("\r\n\r\nok\n"));
    assert_eq!(server.get("/other").0, 404);
    assert_eq!(server.ask("POST /metrics", &server.0).0, 405);
    assert!(server.ask("HEAD /", &server.0).1.ends_with("\r\n\r\n"));
    // Only the picture has records, and a scraper may come by any name.
    for (path, status) in [("/", 403), ("/view.json", 403), ("/metrics", 200), ("/healthz", 200)] {
        for host in ["example.test", "localhost.example.test:80"] {
            assert_eq!(server.ask(&format!("GET {path}"), host).0, status, "{path}");
        }
        for host in ["localhost:80", "127.0.0.1", "[::1]:80"] {
            assert_eq!(server.ask(&format!("GET {path}"), host).0, 200, "{path}");
        }
    }
    let again = format!("join left triangle.csv --within 1 --serve {}", server.0);
    scratch.run(&again).expect(1, &["--serve 127.0.0.1:"]);
    scratch.run("join left triangle.csv --serve here").expect(2, &[":PORT"]);
}

#[test]
fn the_live_page_draws_the_run() {
    let scratch = scratch();
    let (_running, server) = serve(&scratch);
    // That is long enough for the page to fetch a newer view.
    let page =
        rendered(&scratch, &format!("http://{}/", server.0), &["--virtual-time-budget=2500"]);
    page.inspect(|page| assert_shows_the_job(page, "running for"));
}

#[test]
fn the_report_is_one_file_that_draws_the_run() {
    let scratch = scratch();
    scratch.run(&format!("join left triangle.csv {JOIN} --report report.html")).expect(3, &[]);
    let report = scratch.read("report.html");
    assert!(report.contains("default-src 'none'") && !report.contains("<img"));
    let page =
        rendered(&scratch, &format!("file://{}", scratch.path("report.html").display()), &[]);
    page.inspect(|page| assert_shows_the_job(page, "ended after"));
}

#[test]
fn a_large_run_is_sampled() {
    let rows: String = (0..50_000).map(|x| format!("{x},0\n")).collect();
    let scratch = Scratch::with(&[("rows.csv", &format!("x,y\n{rows}"))]);
    let assert_is_sampled = |page: &str, side: usize| {
        let view = page.split(r#"type="application/json">"#).nth(1).unwrap();
        let view: Value = serde_json::from_str(view.split('<').next().unwrap()).unwrap();
        let (records, pairs) =
            (view["records"][side].as_array().unwrap(), view["pairs"].as_array().unwrap());
        assert!((1500..=3000).contains(&records.len()), "{}", records.len());
        assert!((200..=400).contains(&pairs.len()), "{}", pairs.len());
        assert!(records.iter().any(|it| it[0].as_f64() > Some(49_000.0)) && page.len() < 300_000);
    };
    scratch.run("join rows.csv rows.csv --within 0 -o out --report report.html").ok();
    assert_is_sampled(&scratch.read("report.html"), 0);

    let mut running = scratch.start("join - rows.csv --within 0 --count --serve :0");
    let server = running.server();
    running.send(scratch.read("rows.csv"));
    server.await_read("left", 50_000);
    assert_is_sampled(&server.get("/").1, 1);
}
