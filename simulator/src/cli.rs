//! The `conjunct-sim` program.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use serde::Serialize;

use crate::feed::Feed;
use crate::settings::Settings;
use crate::{adaptive, generate, osborn, porto, report};

const EXAMPLES: &str = "\
Examples:
  conjunct-sim all --quick --out report
  conjunct-sim generate osborn --side left --rate 1000 -o tcp://localhost:7001";

/// Replays the two papers behind conjunct, and generates workloads for it
#[derive(Parser)]
#[command(name = "conjunct-sim", version, after_help = EXAMPLES, max_term_width = 110)]
enum Command {
    /// Replay Osborn's experiments on the common region of a stream join
    Join(Replay),
    /// Replay Porto et al.'s experiments on constellation queries
    Constellation(Replay),
    /// Replay both papers
    All(Replay),
    /// Write a seeded workload to a file, stdout or TCP
    Generate(generate::Options),
}

#[derive(Args)]
struct Replay {
    /// The folder for index.html and the CSV files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Use fewer seeds and a smaller sky: every figure, in under a minute
    #[arg(long)]
    quick: bool,
    /// A TOML file of settings to change; config/simulator/full.toml has them all
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Also calibrate on a real catalogue: a CSV file with the columns ra and dec, in degrees
    #[arg(long, value_name = "FILE")]
    catalogue: Option<PathBuf>,
    /// Also try eviction on real CSV files with the columns lon and lat, within so many metres
    #[arg(long, value_name = "FILE[,FILE]:METRES")]
    feed: Vec<Feed>,
}

/// Runs the program on the arguments of this process.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Join(replay) => replay.run(true, false),
        Command::Constellation(replay) => replay.run(false, true),
        Command::All(replay) => replay.run(true, true),
        Command::Generate(options) => generate::run(&options),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}

impl Replay {
    fn run(&self, has_join: bool, has_constellation: bool) -> Result<()> {
        let settings = Settings::load(self.quick, self.settings.as_deref())?;
        ensure!(has_constellation || self.catalogue.is_none(), "--catalogue is not for the join");
        ensure!(has_join || self.feed.is_empty(), "--feed is for the join");
        let catalogue = self.catalogue.as_deref().map(porto::read_catalogue).transpose()?;
        fs::create_dir_all(&self.out).with_context(|| self.out.display().to_string())?;

        let mut sections = Vec::new();
        if has_join {
            // These go first, as they read the feeds.
            let adaptive_rows = adaptive::run(&settings, &self.feed)?;
            let rows = osborn::run(&settings)?;
            write_csv(&self.out.join("join.csv"), &rows)?;
            sections.push(osborn::section(&settings.join, &rows));
            write_csv(&self.out.join("adaptive.csv"), &adaptive_rows)?;
            sections.push(adaptive::section(&settings.adaptive, &adaptive_rows));
        }
        if has_constellation {
            let rows = porto::run(&settings, catalogue)?;
            write_csv(&self.out.join("constellation.csv"), &rows)?;
            sections.push(porto::section(&settings.constellation, &rows));
        }
        let page = self.out.join("index.html");
        fs::write(&page, report::page(&sections)?).with_context(|| page.display().to_string())?;
        _ = writeln!(
            io::stdout(),
            "{}The report is in {}",
            report::table(&sections),
            page.display()
        );

        let broken = sections.iter().flat_map(|section| &section.checks).find(|it| !it.holds());
        broken.map_or(Ok(()), |check| anyhow::bail!("a check failed: {}", check.statement))
    }
}

fn write_csv(path: &Path, rows: &[impl Serialize]) -> Result<()> {
    let write = || -> Result<()> {
        let mut writer = csv::Writer::from_path(path)?;
        rows.iter().try_for_each(|row| writer.serialize(row))?;
        Ok(writer.flush()?)
    };
    write().with_context(|| path.display().to_string())
}
