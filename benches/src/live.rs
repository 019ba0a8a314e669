//! The program on live inputs, over loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use conjunct::Side;
use conjunct_sim::workload::Rectangles;
use tempfile::TempDir;

use crate::Options;
use crate::contest::{Answer, Turn, conjunct, contest, cpu_seconds, heading, stats, timed};

/// Records on each side.
const N: usize = 1_000_000;
/// At 100,000 records a second, this many are sent this often.
const BURST: (usize, Duration) = (10, Duration::from_micros(100));
const BURSTS: usize = 30_000;

#[derive(serde::Deserialize)]
struct Typed {
    id: usize,
    xmin: f64,
    ymin: f64,
    xmax: f64,
    ymax: f64,
}

/// Starts a process, and connects to each address that it says it is listening on.
fn connect(command: &mut Command, listeners: usize) -> Result<(Child, Vec<TcpStream>)> {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let messages = BufReader::new(child.stderr.as_mut().context("no stderr")?).lines();
    let connect = |message: io::Result<String>| {
        let socket =
            TcpStream::connect(message?.strip_prefix("listening on ").context("not listening")?)?;
        socket.set_nodelay(true)?;
        Ok(socket)
    };
    let sockets = messages.take(listeners).map(connect).collect::<Result<_>>()?;
    Ok((child, sockets))
}

pub fn throughput(options: &Options) -> Result<()> {
    heading(
        "NDJSON over two loopback sockets with --window 100000, whole records out; results are records read, and the peer has one thread",
    );
    let (folder, mut feeds) = (TempDir::new()?, [Vec::new(), Vec::new()]);
    for (id, (side, [a, b, c, d])) in Rectangles::Osborn.generate(N, options.seed).enumerate() {
        writeln!(
            feeds[side as usize],
            r#"{{"id":{id},"xmin":{a:.4},"ymin":{b:.4},"xmax":{c:.4},"ymax":{d:.4}}}"#
        )?;
    }
    // The pairs depend on how the sockets interleave, so the answer is the number of records read.
    let answer = |records| {
        (0..records).fold(Answer::default(), |mut answer, _| {
            answer.add([]);
            answer
        })
    };
    let ours = || {
        let (mut child, sockets) = connect(
            &mut conjunct(folder.path(), "join listen://:0 listen://:0 --once --window 100000")?,
            2,
        )?;
        let start = Instant::now();
        thread::scope(|scope| {
            for (mut socket, feed) in sockets.into_iter().zip(&feeds) {
                scope.spawn(move || socket.write_all(feed));
            }
            child.stdout.as_mut().map(|results| io::copy(results, &mut io::sink()));
        });
        ensure!(child.wait()?.success(), "conjunct failed");
        let (wall, stats) = (start.elapsed().as_secs_f64(), stats(folder.path())?);
        ensure!(stats["pairs"].as_u64() > Some(0), "there were no pairs");
        let read = ["left", "right"].iter().filter_map(|side| stats[side]["read"].as_u64()).sum();
        Ok(Turn { wall, cpu: cpu_seconds(folder.path())?, answer: answer(read) })
    };
    let parse = || {
        let mut answer = Answer::default();
        for feed in &feeds {
            for line in str::from_utf8(feed)?.lines() {
                let Typed { id, xmin, ymin, xmax, ymax } = serde_json::from_str(line)?;
                std::hint::black_box((id, xmin, ymin, xmax, ymax));
                answer.add([]);
            }
        }
        Ok(answer)
    };
    contest(options, "squares", 2 * N, &ours, &[("serde_json, parsing alone", &|| timed(parse))])
}

/// Copies one connection to stdout.
pub fn relay() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    writeln!(io::stderr(), "listening on {}", listener.local_addr()?)?;
    let (mut socket, mut buffer) = (listener.accept()?.0, vec![0; 1 << 16]);
    while let len @ 1.. = socket.read(&mut buffer)? {
        io::stdout().write_all(&buffer[..len])?;
    }
    Ok(())
}

/// Sends records of which every second one completes a pair, and times those from the socket to
/// the process's stdout. Returns the median and the 99th percentile, in microseconds.
fn delays(command: &mut Command) -> Result<[f64; 2]> {
    let (mut child, mut sockets) = connect(command, 1)?;
    let results = BufReader::new(child.stdout.take().context("no stdout")?);
    let receiver = thread::spawn(move || {
        let is_result = |line: &String| line.contains(r#""side":"r""#);
        results
            .lines()
            .map_while(Result::ok)
            .filter(is_result)
            .map(|_| Instant::now())
            .collect::<Vec<_>>()
    });
    let (start, mut sent, mut burst) = (Instant::now(), Vec::new(), Vec::new());
    for number in 0..BURSTS {
        burst.clear();
        for id in number * BURST.0..(number + 1) * BURST.0 {
            let (side, x) = (["l", "r"][id % 2], id / 2 * 20);
            writeln!(
                burst,
                r#"{{"id":{id},"side":"{side}","xmin":{x},"ymin":0,"xmax":{},"ymax":10}}"#,
                x + 10
            )?;
        }
        thread::sleep((start + BURST.1 * number as u32).saturating_duration_since(Instant::now()));
        sent.extend([Instant::now(); BURST.0 / 2]);
        sockets[0].write_all(&burst)?;
    }
    drop(sockets);
    ensure!(child.wait()?.success(), "the process failed");
    let received =
        receiver.join().ok().filter(|it| it.len() == sent.len()).context("results are missing")?;
    let mut delays: Vec<_> = received.iter().zip(sent).map(|(at, sent)| *at - sent).collect();
    delays.sort_unstable();
    Ok([50, 99].map(|percent| delays[delays.len() * percent / 100].as_secs_f64() * 1e6))
}

pub fn latency(options: &Options) -> Result<()> {
    println!("\n### Latency at 100,000 records a second, from a socket to stdout\n");
    let (folder, mut best) = (TempDir::new()?, [[f64::INFINITY; 2]; 2]);
    for _ in 0..options.rounds {
        let ours = delays(&mut conjunct(
            folder.path(),
            "join listen://:0 --once --side side=l,r --window 100000",
        )?)?;
        let theirs = delays(Command::new(std::env::current_exe()?).arg("--relay"))?;
        best = [0, 1]
            .map(|at| std::cmp::min_by(best[at], [ours, theirs][at], |a, b| a[1].total_cmp(&b[1])));
    }
    println!("| Percentile | conjunct, µs | A bare relay, µs | Ratio |\n|---|---:|---:|---:|");
    for (at, name) in ["50th", "99th"].into_iter().enumerate() {
        println!(
            "| {name} | {:.0} | {:.0} | {:.1} |",
            best[0][at],
            best[1][at],
            best[0][at] / best[1][at]
        );
    }
    Ok(())
}

/// The program's peak memory after four million records, on Linux.
fn peak_bytes(window: usize, seed: u64) -> Result<f64> {
    let folder = TempDir::new()?;
    let mut command =
        conjunct(folder.path(), &format!("join - --side side=l,r --emit ids --window {window}"))?;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let mut feed = io::BufWriter::new(child.stdin.take().context("no stdin")?);
    writeln!(feed, "side,id,xmin,ymin,xmax,ymax")?;
    for (id, (side, [a, b, c, d])) in Rectangles::Osborn.generate(2 * N, seed).enumerate() {
        writeln!(
            feed,
            "{},{id},{a:.4},{b:.4},{c:.4},{d:.4}",
            if side == Side::Left { "l" } else { "r" }
        )?;
    }
    feed.flush()?;
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
    drop(feed);
    ensure!(child.wait()?.success(), "conjunct failed");
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    Ok(peak.context("no peak in the status")?.parse::<f64>()? * 1024.0)
}

pub fn memory(options: &Options) -> Result<()> {
    println!("\n### The program's peak memory, with --emit ids and ids of seven digits\n");
    println!("| Window | MB | Bytes for each held rectangle |\n|---:|---:|---:|");
    let empty = peak_bytes(2, options.seed)?;
    println!("| 2 | {:.0} | |", empty / 1e6);
    for window in [600_000, 1_000_000, 1_500_000] {
        let peak = peak_bytes(window, options.seed)?;
        println!("| {window} | {:.0} | {:.0} |", peak / 1e6, (peak - empty) / window as f64);
    }
    Ok(())
}
