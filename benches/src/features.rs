//! What each feature costs through each interface.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use conjunct::{
    Answer, Detailed, Evict, Flow, How, Join, Match, Matcher, Pattern, Plane, Question, Record,
    Region, Side, Time,
};
use futures::executor::block_on;
use futures::{StreamExt, stream};
use rand::{RngExt, SeedableRng};

use crate::Options;
use crate::contest::conjunct;

const SIZES: [usize; 2] = [20_000, 1_000_000];
const HELD: usize = 100_000;
const SPAN: Duration = Duration::from_secs(100);
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/arrays.py");

type Sighting = Detailed<Plane, u32>;

/// The same in the library, where it has it.
#[derive(Clone, Copy)]
enum Library {
    Join(Join<Plane>, Question),
    /// Its records have keys.
    SelfJoin(Join<Plane>, Question),
    Matcher,
    Nothing,
}

/// Each one's name, its command with `{}` for the feed, and its settings.
fn features() -> Vec<(&'static str, String, Library)> {
    let sided = |flags: &str| format!("join {{}} --side side=left,right --within 1 {flags}");
    let own = |flags: &str| format!("join {{}} --self --fields key=key --within 1 {flags}");
    let (join, all) = (Join::new(Plane).within(1.0), Question::default());
    let (counted, timed) = (join.window(HELD).gauged(), join.span(SPAN));
    let nearest = Question::Nearest { side: Side::Left, keeps_unmatched: false };
    let encounters = Question::Encounters { gap: SPAN / 10, dwell: Duration::ZERO };
    let shape = "--pattern shape.csv --size 1..3 --tolerance 0.02 --window 100000";
    let plain = |join| Library::Join(join, all);
    vec![
        ("no window", sided(""), plain(join)),
        ("`--window`", sided("--window 100000"), plain(counted)),
        ("`--evict lru`", sided("--window 100000 --evict lru"), plain(counted.evict(Evict::Lru))),
        (
            "`--evict adaptive`",
            sided("--window 100000 --evict adaptive"),
            plain(counted.evict(Evict::Adaptive)),
        ),
        (
            "`--region`",
            sided("--window 100000 --region sliding-window"),
            plain(counted.region(Region::SlidingWindow)),
        ),
        ("`--span`", sided("--span 100s"), plain(timed)),
        ("`--nearest`", sided("--span 100s --nearest left"), Library::Join(timed, nearest)),
        (
            "`--how full`",
            sided("--span 100s --how full"),
            Library::Join(timed, Question::All(How::Full)),
        ),
        ("`--self`", own("--span 100s"), Library::SelfJoin(timed, all)),
        ("`--latest`", own("--latest"), Library::SelfJoin(join.latest(), all)),
        (
            "`--encounters`",
            own("--span 100s --encounters 10s"),
            Library::SelfJoin(timed, encounters),
        ),
        ("`match`", format!("match {{}} {shape}"), Library::Matcher),
        ("`join --pattern`", sided(shape), Library::Nothing),
        ("`--table`", "join {} table.csv --within 1 --table right".into(), Library::Nothing),
        ("`--having`", sided("--window 100000 --having left.r<right.r"), Library::Nothing),
        ("a radius", sided("--window 100000 --fields radius=r"), Library::Nothing),
    ]
}

/// A thousand records a second in a square, from 50,000 keys.
fn write_feed(path: &Path, count: usize, seed: u64) -> Result<Vec<(Side, Sighting, u32)>> {
    let rng = &mut rand_pcg::Pcg64::seed_from_u64(seed);
    let (mut text, mut records) = (String::from("id,side,key,x,y,t,r\n"), Vec::new());
    for id in 0..count as u32 {
        let [x, y, r] =
            [1_000_000, 1_000_000, 300].map(|most| f64::from(rng.random_range(0..most)) / 1e3);
        let (side, key, time) = (id as usize % 2, rng.random_range(0..50_000), f64::from(id) / 1e3);
        text += &format!("{id},{},{key},{x},{y},{time},{r}\n", ["left", "right"][side]);
        let record =
            Record::new(Plane.point(x, y)?, id).at(Time::from_nanos(i64::from(id) * 1_000_000));
        records.push((Side::BOTH[side], record.into(), key));
    }
    std::fs::write(path, text)?;
    Ok(records)
}

pub fn all(options: &Options) -> Result<()> {
    println!("\n### Nanoseconds a record, among 20,000 and among a million\n");
    println!(
        "| Feature | File | stdin | TCP | Core | Stream | Python |\n|---|{}",
        "---:|".repeat(6)
    );
    let folders = [tempfile::tempdir()?, tempfile::tempdir()?];
    let mut feeds = Vec::new();
    for (folder, size) in folders.iter().map(|it| it.path()).zip(SIZES) {
        std::fs::write(folder.join("shape.csv"), "x,y\n0,0\n4,0\n0,3\n")?;
        write_feed(&folder.join("table.csv"), size / 10, options.seed + 1)?;
        feeds.push((folder, write_feed(&folder.join("feed.csv"), size, options.seed)?));
    }
    for (name, command, library) in features() {
        let mut cells = vec![Vec::new(); 6];
        for (folder, feed) in &feeds {
            let ways: [&dyn Fn() -> Result<Option<f64>>; 6] = [
                &|| program(folder, &command, "feed.csv"),
                &|| program(folder, &command, "-"),
                &|| program(folder, &command, "listen://:0"),
                &|| in_the_library(library, feed, false),
                &|| in_the_library(library, feed, true),
                &|| python(options, folder, &command),
            ];
            for (way, cell) in ways.into_iter().zip(&mut cells) {
                let turns = (0..options.rounds).map(|_| way()).collect::<Result<Vec<_>>>()?;
                let best = turns.into_iter().flatten().reduce(f64::min);
                cell.extend(
                    best.map(|seconds| format!("{:.0}", seconds * 1e9 / feed.len() as f64)),
                );
            }
        }
        println!(
            "| {name} | {} |",
            cells.iter().map(|it| it.join(" / ")).collect::<Vec<_>>().join(" | ")
        );
    }
    Ok(())
}

fn program(folder: &Path, command: &str, source: &str) -> Result<Option<f64>> {
    let arguments = format!("{} --emit ids --once", command.trim_end().replace("{}", source));
    let (mut feed, start) = (File::open(folder.join("feed.csv"))?, Instant::now());
    let mut command = conjunct(folder, &arguments)?;
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let mut messages =
        BufReader::new(child.stderr.take().context("no stderr")?).lines().map_while(io::Result::ok);
    match source {
        "feed.csv" => 0,
        "-" => io::copy(&mut feed, &mut child.stdin.take().context("no stdin")?)?,
        _ => {
            let address =
                messages.find_map(|it| Some(it.strip_prefix("listening on ")?.to_owned()));
            io::copy(&mut feed, &mut TcpStream::connect(address.context("no listener")?)?)?
        }
    };
    let messages: Vec<_> = messages.collect();
    ensure!(child.wait()?.success(), "{arguments}: {messages:?}");
    Ok(Some(start.elapsed().as_secs_f64()))
}

fn python(options: &Options, folder: &Path, command: &str) -> Result<Option<f64>> {
    let (mut python, command) =
        (Command::new(std::path::absolute(&options.python)?), command.replace("{}", "feed.csv"));
    let output =
        python.current_dir(folder).arg(SCRIPT).args(command.split_whitespace()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(Some(String::from_utf8(output.stdout)?.trim().parse()?))
}

fn in_the_library(
    library: Library,
    feed: &[(Side, Sighting, u32)],
    as_stream: bool,
) -> Result<Option<f64>> {
    let has_keys = matches!(library, Library::SelfJoin(..));
    let sighted = |(side, it, key): &(Side, Sighting, u32)| {
        (*side, if has_keys { it.clone().key(key.to_string()) } else { it.clone() })
    };
    let (records, start): (Vec<_>, _) = (feed.iter().map(sighted).collect(), Instant::now());
    let of = |side: Option<Side>| {
        stream::iter(
            records
                .iter()
                .filter(move |it| side.is_none_or(|side| it.0 == side))
                .map(|it| it.1.clone()),
        )
    };
    let mut results = 0;
    let mut count = || {
        results += 1;
        Flow::Continue
    };
    match library {
        Library::Nothing => return Ok(None),
        Library::Matcher => {
            let corners = [Plane.point(0.0, 0.0)?, Plane.point(4.0, 0.0)?, Plane.point(0.0, 3.0)?];
            let matcher =
                Matcher::new(Pattern::new(&corners)?).size(1.0..=3.0).tolerance(0.02).window(HELD);
            if as_stream {
                results = block_on(matcher.stream(of(None))?.count());
            } else {
                let mut finder = matcher.build()?;
                for batch in records.chunks(256) {
                    finder.push(
                        &mut batch.iter().map(|it| it.1.clone()).collect(),
                        &mut |_: Match<_, &u32>| count(),
                    );
                }
            }
        }
        Library::Join(join, question) if as_stream => {
            results = block_on(
                join.answers(question, of(Some(Side::Left)), of(Some(Side::Right)))?.count(),
            );
        }
        Library::SelfJoin(join, question) if as_stream => {
            results = block_on(join.answers_itself(question, of(None))?.count());
        }
        Library::Join(join, question) | Library::SelfJoin(join, question) => {
            let mut asker = if has_keys { join.with_itself() } else { join }.ask(question)?;
            let sink = &mut |_: Answer<_, &u32>| count();
            records
                .chunks(256)
                .for_each(|batch| _ = asker.push(&mut VecDeque::from(batch.to_vec()), sink));
            asker.finish(sink);
        }
    }
    std::hint::black_box(results);
    Ok(Some(start.elapsed().as_secs_f64()))
}
