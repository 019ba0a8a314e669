//! conjunct beside its peers. `benches/run` installs them and starts this.
#![allow(clippy::print_stdout, reason = "the figures are this program's output")]

mod contest;
mod features;
mod files;
mod formats;
mod library;
mod live;
mod patterns;
mod peers;
mod questions;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(
    about = "Runs conjunct and its peers in turns, checks that they agree, and prints ratios"
)]
struct Options {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// How many turns each gets; its best counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The workloads' seed
    #[arg(long, default_value_t = 2027)]
    seed: u64,
    /// A Python that has the packages in benches/requirements.txt
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// A folder with stars/gaia_allsky.csv.gz and stars/tycho_allsky.csv.gz
    #[arg(long, env = "CONJUNCT_DATA", default_value = "data")]
    data: PathBuf,
    /// Be the bare relay that the latency is compared with
    #[arg(long, hide = true)]
    relay: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The library's join beside an rstar loop
    Library,
    /// The Stream adapter and threads, beside the core
    Drivers,
    /// The program with a window, beside csv and rstar
    Window,
    /// Whole files, beside geo-index, DuckDB, SedonaDB and shapely
    Files,
    /// Gaia and Tycho, beside pyarrow and scipy
    Stars,
    /// Points in polygons, the nearest in a table, and a self-join of moored ships
    Questions,
    /// The matcher beside the paper's buckets
    Patterns,
    /// Each format, in and out, beside a library that does only that
    Formats,
    /// Throughput and latency over loopback TCP
    Live,
    /// Memory, stalls, and the cost of ten times the input
    Limits,
    /// Each feature through each interface
    Features,
    /// Python on arrays, beside scipy and astropy
    Arrays,
    /// Spark beside a grid join in SQL, and the halos and balance of tiles; it needs Java
    Cluster,
    /// A billion records from senders that drop and return, with and without checkpoints and metrics
    Soak,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if options.relay {
        return live::relay();
    }
    let all = Part::value_variants();
    for part in if options.parts.is_empty() { all } else { &options.parts } {
        match part {
            Part::Library => library::beside_rstar(&options),
            Part::Drivers => library::drivers(&options),
            Part::Window => files::with_a_window(&options),
            Part::Files => files::whole(&options),
            Part::Stars => files::stars(&options),
            Part::Questions => questions::all(&options),
            Part::Patterns => patterns::beside_buckets(&options),
            Part::Formats => formats::both_ways(&options),
            Part::Live => live::throughput(&options).and_then(|()| live::latency(&options)),
            Part::Limits => live::memory(&options).and_then(|()| library::limits(&options)),
            Part::Features => features::all(&options),
            Part::Arrays => script(&options, "arrays.py", &options.data),
            Part::Cluster => script(&options, "cluster.py", &options.data),
            Part::Soak => {
                script(&options, "soak.py", &std::env::current_exe()?.with_file_name("conjunct"))
            }
        }?;
    }
    Ok(())
}

/// Runs a part that is written in Python, and prints its own figures.
fn script(options: &Options, name: &str, argument: &Path) -> Result<()> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    ensure!(
        Command::new(&options.python).arg(script).arg(argument).status()?.success(),
        "{name} failed"
    );
    Ok(())
}
