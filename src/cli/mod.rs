//! The `conjunct` program: arguments in; results, messages and an exit status out.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod console;
mod inspect;
mod summary;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::failure::{Failure, Notify, Outcome};
use crate::job::options::{InspectOptions, JoinOptions, MatchOptions};
use crate::job::{self, Destination, Given, Inspection, Job};
use crate::pipeline::{self, Stats};
use console::Console;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const RECORDS_REJECTED_OR_LATE: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  conjunct join alerts.ndjson stars.csv.gz --within 2arcsec
  conjunct join tcp://radar:4001 listen://:4002 --within 500m --span 30s
  conjunct match field.csv --pattern cross.csv --size 1arcsec..15arcsec --tolerance 2%
  conjunct inspect catalogue.fits
  conjunct run config/demo.toml

Exit status: 0 complete, 1 failed, 2 wrong usage, 3 complete but with records rejected or late.";

const JOIN_EXAMPLES: &str = "\
Examples:
  conjunct join gaia.fits 2mass.ecsv --within 1arcsec --nearest left -o pairs.parquet
  conjunct join ships.csv zones.geojson --table right --encounters 10m
  conjunct join udp://:10110 --preset ais-catcher --self --within 200m --span 1m --serve :8080";

const MATCH_EXAMPLES: &str = "\
Examples:
  conjunct match stars.csv --pattern orion.csv --size 10deg..30deg --tolerance 1%
  conjunct match - --pattern cross.csv --size 1arcsec..15arcsec --tolerance 0.1arcsec --span 30m";

/// Streaming spatial joins and point-pattern search, on the plane, the earth and the sky
#[derive(Parser)]
#[command(name = "conjunct", version, after_help = EXAMPLES, args_override_self = true, max_term_width = 110)]
enum Command {
    /// Pair the records of two inputs that meet; with --pattern, find constellations of pairs
    #[command(after_help = JOIN_EXAMPLES)]
    Join(Box<JoinOptions>),
    /// Find every occurrence of a pattern in one input of points
    #[command(after_help = MATCH_EXAMPLES)]
    Match(Box<MatchOptions>),
    /// Run a join or a match from a TOML file, whose keys are the flags
    Run {
        /// The job; paths in it are relative to it
        file: PathBuf,
        /// Flags to add, or to use instead of the file's
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<OsString>,
    },
    /// Show the format, fields, roles, space, extent and times of an input
    Inspect(Box<InspectOptions>),
    /// Print a script that completes conjunct's commands and flags in a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// Runs the program on the arguments of this process.
pub fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::tune();
    let console = Arc::new(Console::default());
    let command = match parse(std::env::args_os()) {
        Ok(command) => command,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            console.say(error.to_string().trim_end());
            return ExitCode::from(WRONG_USAGE);
        }
    };
    ExitCode::from(match obey(command, None, &console) {
        Ok(true) => RECORDS_REJECTED_OR_LATE,
        Ok(false) | Err(Failure::OutputClosed) => 0,
        Err(failure) => {
            console.say(&format!("error: {failure}"));
            if failure.is_usage() { WRONG_USAGE } else { FAILED }
        }
    })
}

/// A command, and what its options were parsed from.
type Parsed = (Command, ArgMatches);

fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Parsed, clap::Error> {
    let mut matches = Command::command().try_get_matches_from(arguments)?;
    let command = Command::from_arg_matches(&matches)?;
    Ok((command, matches.remove_subcommand().unwrap_or_default().1))
}

/// Returns whether records were rejected or late. `file` is the job file that the command is from.
fn obey((command, matches): Parsed, file: Option<&Path>, console: &Arc<Console>) -> Outcome<bool> {
    let job = match command {
        Command::Join(options) => Job::join(*options, Given::by(&matches)),
        Command::Match(options) => Job::matching(*options, Given::by(&matches)),
        Command::Run { file, flags } => {
            let command = command_in(&file, flags).map_err(|it| it.at(file.display()))?;
            return obey(command, Some(&file), console);
        }
        Command::Inspect(options) => {
            let (report, is_flawed) =
                inspect::report(&Inspection::new(*options)?, &notifier(console, false))?;
            return print(report.as_bytes()).map(|()| is_flawed);
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "conjunct", &mut script);
            return print(&script).map(|()| false);
        }
    };
    let job = job.and_then(|job| job.refuse_overwriting(file).map(|()| job));
    let job =
        job.map_err(|failure| file.into_iter().fold(failure, |it, file| it.at(file.display())))?;
    execute(&job, console).map(|stats| stats.is_flawed())
}

fn print(text: &[u8]) -> Outcome {
    match std::io::stdout().write_all(text) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn notifier(console: &Arc<Console>, is_quiet: bool) -> Notify {
    let console = Arc::clone(console);
    Arc::new(move |notice| console.notice(notice, is_quiet))
}

fn command_in(file: &Path, flags: Vec<OsString>) -> Outcome<Parsed> {
    let program = Command::command();
    let is_option = |command: &str, name: &str| {
        let options =
            program.find_subcommand(command).into_iter().flat_map(clap::Command::get_arguments);
        options.filter_map(clap::Arg::get_long).any(|long| long == name)
    };
    let arguments =
        ["conjunct".into()].into_iter().chain(job::arguments_from(file, is_option)?).chain(flags);
    parse(arguments).map_err(|error| if error.use_stderr() { error.into() } else { error.exit() })
}

fn execute(job: &Job, console: &Arc<Console>) -> Outcome<Stats> {
    // A path that cannot be written should fail now, not after hours.
    let stats_file = job.output.stats.as_deref();
    let at_the_end = [stats_file, job.running().report.as_deref()].into_iter().flatten();
    for path in at_the_end.filter(|path| !path.exists() || path.is_dir()) {
        File::create(path).and_then(|_| fs::remove_file(path)).map_err(Failure::in_file(path))?;
    }
    let is_quiet = job.is_quiet();
    let notify = notifier(console, is_quiet);
    let progress = |stats: &Stats| {
        if !is_quiet {
            console.progress(
                &summary::progress(stats),
                job.output.destination == Destination::Stdout && !job.only_counts(),
            );
        }
    };
    let ran = pipeline::run(job, &notify, &progress, None);
    console.end_progress();
    let (stats, outcome) = ran?;

    let is_misused = outcome.as_ref().is_err_and(Failure::is_usage);
    if !is_quiet && !is_misused && outcome != Err(Failure::OutputClosed) {
        console.say(&summary::summary(&stats));
    }
    outcome.map(|()| stats)
}
