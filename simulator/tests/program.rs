//! The simulator as a process, on small settings.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Output};

type Row = HashMap<String, String>;

const SMALL: &str = "
[join]
small-windows = [500, 1000]
large-windows = [5000, 6000]
small = { streams = [2000, 4000], seeds = 100, timed-seeds = 1 }
large = { streams = [10000, 20000], stream-for-windows = 10000, seeds = 2, timed-seeds = 1 }

[adaptive]
stream = 4000
window-shares = [0.05]
seeds = 1

[constellation]
objects = 8000
planted = 20
strips = 4
spans = [5.0, 15.0]
large-patterns = [15, 60]
dense-sets = [400, 1000]
workers = [1, 2, 512]
registration-sets = [100, 900]
brute-force-objects = 50
";

fn run(folder: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_conjunct-sim"));
    command.args(arguments.split(' ')).current_dir(folder).output().unwrap()
}

fn generated(arguments: &str) -> String {
    let output = run(Path::new("."), &format!("generate {arguments}"));
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn rows(text: &str) -> Vec<Row> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn both_papers_are_replayed() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("small.toml"), SMALL).unwrap();
    std::fs::write(folder.path().join("real.csv"), generated("sky -n 2000 --to csv")).unwrap();
    let track: String = (0..400).map(|step| format!("{},50\n", f64::from(step) / 1e4)).collect();
    std::fs::write(folder.path().join("track.csv"), format!("Lon,Lat\n{track}")).unwrap();
    let real = "--catalogue real.csv --feed track.csv:20";
    let output = run(folder.path(), &format!("all --settings small.toml {real} --out out"));
    assert!(output.status.success(), "{output:?}");
    let read = |name| std::fs::read_to_string(folder.path().join("out").join(name)).unwrap();

    let page = read("index.html");
    assert_eq!([page.matches("<figure").count(), page.matches("<svg").count()], [33; 2]);
    assert!(!page.contains("NaN") && !page.contains("src=") && !page.contains("href="));

    let adaptive = rows(&read("adaptive.csv"));
    let unequal = adaptive.iter().find(|row| row["workload"] == "unequal-rates").unwrap();
    assert!(adaptive.len() == 10 && number(unequal, "adaptive") > 3.0 * number(unequal, "fifo"));
    // Each step of the track meets only the last two, which the smallest FIFO window still holds.
    assert_eq!((&*adaptive[9]["workload"], number(&adaptive[9], "fifo")), ("track", 1.0));

    let join = rows(&read("join.csv"));
    assert!(join.iter().all(|row| row["same_pairs"] == "true"));
    // In the order spatial2, sliding window FIFO and LRU, incremental FIFO and LRU, no region.
    for (n, window, percents) in [
        (2000.0, 1000.0, [100.0, 86.0, 96.0, 52.0, 59.0, 43.0]),
        (4000.0, 1000.0, [73.0, 69.0, 72.0, 33.0, 37.0, 23.0]),
        (4000.0, 5000.0, [100.0, 96.0, 100.0, 70.0, 70.0, 86.0]),
    ] {
        let setting =
            join.iter().filter(|row| (number(row, "n"), number(row, "window")) == (n, window));
        assert_eq!(setting.clone().count(), percents.len());
        for (row, percent) in setting.zip(percents) {
            let standard_error = number(row, "accuracy_sd") / number(row, "seeds").sqrt();
            let error = (number(row, "accuracy") - percent / 100.0).abs();
            assert!(error <= 0.02 + 2.0 * standard_error, "{row:?}");
        }
    }

    let constellation = rows(&read("constellation.csv"));
    let of = |method| constellation.iter().filter(move |row| row["method"] == method);
    assert!(of("paper").chain(of("brute-force")).all(|row| row["same_sets"] == "true"));
    assert!(of("brute-force").any(|row| number(row, "matches") > 100.0));
    assert!(of("conjunct").all(|row| row["planted"] == row["planted_found"]));
    assert!(of("conjunct").any(|row| row["data"] == "real" && number(row, "matches") > 0.0));
    assert!(of("icp-restarted").chain(of("rpm-restarted")).any(|row| number(row, "recall") > 0.0));
    assert!(of("paper").filter(|row| row["workers"] == "512").all(|row| row["modelled"] == "true"));
}

#[test]
fn wrong_settings_are_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    for (settings, name) in
        [("[join]\nwidows = 1", "widows"), ("constellation.spans = []", "spans")]
    {
        std::fs::write(folder.path().join("wrong.toml"), settings).unwrap();
        let output = run(folder.path(), "all --settings wrong.toml --out out");
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(1)
                && message.contains("wrong.toml")
                && message.contains(name)
        );
    }
}

#[test]
fn workloads_follow_their_seeds() {
    let mut seen = HashSet::new();
    for workload in ["osborn", "hot-spots", "drift", "mixed-sizes", "unequal-rates", "sky", "dense"]
    {
        let with = |seed| generated(&format!("{workload} -n 100 --seed {seed} --to csv"));
        assert_eq!(with(1), with(1));
        assert!(seen.insert(with(1)) && seen.insert(with(2)), "{workload}");
    }
    assert_eq!(rows(&generated("unequal-rates -n 100 --side right --to csv")).len(), 180);
    let last_time = |side| {
        number(
            rows(&generated(&format!("unequal-rates -n 1000 --side {side} --to csv")))
                .last()
                .unwrap(),
            "time",
        )
    };
    assert!((last_time("left") - last_time("right")).abs() < 0.02);
    assert_eq!(generated("cross").lines().nth(1), Some(r#"{"x":-0.67,"y":1.7}"#));

    let right = rows(&generated("osborn -n 400 --side right --to csv"));
    assert!(
        right.len() == 400
            && right.iter().all(|row| number(row, "xmin") >= 100.0 && number(row, "ymax") <= 300.0)
    );
}

#[test]
fn a_workload_goes_over_tcp_at_a_rate() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let arguments = "sky -n 20 --rate 2000";
    generated(&format!("{arguments} -o tcp://{}", server.local_addr().unwrap()));
    let mut received = String::new();
    server.accept().unwrap().0.read_to_string(&mut received).unwrap();
    assert_eq!(received, generated(arguments));
    assert!(received.lines().last().unwrap().starts_with(r#"{"id":20,"time":1767225600.0095,"#));
}
