//! `conjunct-sim generate`: a workload as a file or a live feed.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use conjunct::Side;

use crate::workload::{CROSS, Field, Rectangles};

/// The first record's time: the start of 2026.
const EPOCH: f64 = 1_767_225_600.0;
/// Records a second, for the times of a feed that is written as fast as possible.
const NOMINAL_RATE: f64 = 1000.0;

#[derive(Args)]
pub struct Options {
    /// What to write
    workload: Workload,
    /// Records on each side (on average, for unequal-rates), or objects on the sky
    #[arg(short, long, default_value_t = 10_000)]
    n: usize,
    /// The same seed gives the same records
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Write one side of a workload of rectangles [default: both, told apart by a `side` field]
    #[arg(long)]
    side: Option<SideName>,
    /// How many crosses to plant in `sky` [default: one for each 1,000 objects]
    #[arg(long)]
    planted: Option<usize>,
    /// A file, tcp://HOST:PORT to connect to, or listen://[HOST]:PORT to serve one client [default: stdout]
    #[arg(short, long, value_name = "WHERE")]
    output: Option<String>,
    /// The format [default: csv for a .csv file, else ndjson]
    #[arg(long)]
    to: Option<Format>,
    /// Write this many records a second [default: as fast as possible]
    #[arg(long)]
    rate: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Workload {
    /// Squares of side 10, over two extents that share a quarter of their area
    Osborn,
    /// The same, with half of them in twenty shared spots
    HotSpots,
    /// The same, with both extents on the move
    Drift,
    /// The same, with sides from 0.001 to 100
    MixedSizes,
    /// The same, with nine right records for each left one
    UnequalRates,
    /// A sky as dense as SDSS, with Einstein crosses planted in it
    Sky,
    /// Nothing but crosses, in a 20-arcsecond square
    Dense,
    /// The cross itself, in arcseconds, as a pattern file
    Cross,
}

#[derive(Clone, Copy, ValueEnum)]
enum SideName {
    Left,
    Right,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Ndjson,
    Csv,
}

#[derive(Clone, Copy)]
enum Value {
    Number(f64),
    /// Needs no escaping.
    Word(&'static str),
}

type Records = Box<dyn Iterator<Item = Vec<(&'static str, Value)>>>;

pub fn run(options: &Options) -> Result<()> {
    ensure!(
        options.rate.is_none_or(|rate| (1e-3..=1e12).contains(&rate)),
        "--rate is from 0.001 to 1e12"
    );
    // On its own, the slower of two unequal streams keeps its pace beside the other.
    let is_slow =
        options.workload == Workload::UnequalRates && matches!(options.side, Some(SideName::Left));
    let pace = |rate: f64| if is_slow { rate / 9.0 } else { rate };
    let records = records(options, pace(options.rate.unwrap_or(NOMINAL_RATE)))?;
    let target = options.output.as_deref().unwrap_or("-");
    let mut other_formats = [".gz", ".zst", ".tsv", ".parquet", ".geojson"].into_iter();
    if let Some(ending) = other_formats.find(|it| target.to_lowercase().ends_with(it)) {
        bail!("generate writes NDJSON and CSV, not {ending} files");
    }
    let is_csv = options.to.map_or(target.to_lowercase().ends_with(".csv"), |to| to == Format::Csv);
    let written = open(target)
        .and_then(|out| write(records, BufWriter::new(out), is_csv, options.rate.map(pace)));
    match written {
        // The reader has had enough.
        Err(error)
            if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) =>
        {
            Ok(())
        }
        written => written.with_context(|| target.to_owned()),
    }
}

fn records(options: &Options, rate: f64) -> Result<Records> {
    use Value::{Number, Word};
    let &Options { workload, n, seed, side, planted, .. } = options;
    ensure!(
        planted.is_none() || workload == Workload::Sky,
        "--planted is only for the workload sky"
    );
    ensure!(
        planted.is_none_or(|planted| planted <= n / 4),
        "{n} objects have room for only {} crosses",
        n / 4
    );
    let stamp = move |number: usize| {
        let seconds = (number as f64 / rate * 1e6).round() / 1e6;
        [("id", Number(number as f64 + 1.0)), ("time", Number(EPOCH + seconds))]
    };
    let stars = |field: Field| -> Records {
        Box::new(field.generate(seed).enumerate().map(move |(number, star)| {
            let copy = Number(star.copy.map_or(0.0, |copy| copy as f64 + 1.0));
            [
                &stamp(number)[..],
                &[("ra", Number(star.ra)), ("dec", Number(star.dec)), ("planted", copy)],
            ]
            .concat()
        }))
    };
    let rectangles = match workload {
        Workload::Osborn => Rectangles::Osborn,
        Workload::HotSpots => Rectangles::HotSpots,
        Workload::Drift => Rectangles::Drift,
        Workload::MixedSizes => Rectangles::MixedSizes,
        Workload::UnequalRates => Rectangles::UnequalRates,
        _ if side.is_some() => bail!("--side is only for the workloads of rectangles"),
        Workload::Sky => return Ok(stars(Field::sdss(n, planted.unwrap_or(n.div_ceil(1000))))),
        Workload::Dense => return Ok(stars(Field::dense(n))),
        Workload::Cross => {
            return Ok(Box::new(
                CROSS.into_iter().map(|[x, y]| vec![("x", Number(x)), ("y", Number(y))]),
            ));
        }
    };
    let is_wanted =
        move |(its, _): &(Side, _)| side.is_none_or(|side| Side::BOTH[side as usize] == *its);
    Ok(Box::new(rectangles.generate(n, seed).filter(is_wanted).enumerate().map(
        move |(number, (its, corners))| {
            let corners = ["xmin", "ymin", "xmax", "ymax"].into_iter().zip(corners.map(Number));
            let label = side.is_none().then_some(("side", Word(["left", "right"][its as usize])));
            stamp(number).into_iter().chain(label).chain(corners).collect()
        },
    )))
}

fn open(target: &str) -> io::Result<Box<dyn Write>> {
    let socket = match target.split_once("://") {
        None if target == "-" => return Ok(Box::new(io::stdout())),
        None => return Ok(Box::new(File::create(target)?)),
        Some(("tcp", address)) => TcpStream::connect(address)?,
        Some(("listen", address)) => {
            let host = if address.starts_with(':') { "127.0.0.1" } else { "" };
            let listener = TcpListener::bind(format!("{host}{address}"))?;
            writeln!(io::stderr(), "listening on {}", listener.local_addr()?)?;
            listener.accept()?.0
        }
        Some(_) => return Err(io::Error::other("write a path, tcp://HOST:PORT or listen://:PORT")),
    };
    socket.set_nodelay(true)?;
    Ok(Box::new(socket))
}

fn write(records: Records, mut out: impl Write, is_csv: bool, rate: Option<f64>) -> io::Result<()> {
    let (start, mut line) = (Instant::now(), String::new());
    for (number, record) in records.enumerate() {
        if is_csv && number == 0 {
            writeln!(
                out,
                "{}",
                record.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(",")
            )?;
        }
        let due = rate.map(|rate| start + Duration::from_secs_f64(number as f64 / rate));
        if let Some(wait) = due.and_then(|due| due.checked_duration_since(Instant::now())) {
            out.flush()?;
            std::thread::sleep(wait);
        }
        line.clear();
        for (name, value) in record {
            _ = match (value, is_csv) {
                (Value::Number(number), true) => write!(line, ",{number}"),
                (Value::Word(word), true) => write!(line, ",{word}"),
                (Value::Number(number), false) => write!(line, ",\"{name}\":{number}"),
                (Value::Word(word), false) => write!(line, ",\"{name}\":\"{word}\""),
            };
        }
        let [open, close] = if is_csv { ["", ""] } else { ["{", "}"] };
        writeln!(out, "{open}{}{close}", &line[1..])?;
    }
    out.flush()
}
