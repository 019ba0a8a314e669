//! The `conjunct` program: arguments in; results, messages and an exit status out.

mod console;
mod summary;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, Parser};

use crate::failure::{Failure, Notify, Outcome};
use crate::job::options::{JoinOptions, MatchOptions};
use crate::job::{self, Job};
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
  conjunct run config/demo.toml

Exit status: 0 complete, 1 failed, 2 wrong usage, 3 complete but with records rejected or late.";

/// Streaming spatial joins and point-pattern search, on the plane, the earth and the sky
#[derive(Parser)]
#[command(name = "conjunct", version, after_help = EXAMPLES, args_override_self = true, max_term_width = 110)]
enum Command {
    /// Pair the records of two inputs that meet; with --pattern, find constellations of pairs
    Join(Box<JoinOptions>),
    /// Find every occurrence of a pattern in one input of points
    Match(Box<MatchOptions>),
    /// Run a join or a match from a TOML file, whose keys are the flags
    Run {
        /// The job; paths in it are relative to it
        file: PathBuf,
        /// Flags to add, or to use instead of the file's
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<OsString>,
    },
}

/// Runs the program on the arguments of this process.
pub fn main() -> ExitCode {
    let console = Arc::new(Console::default());
    let status = match prepare(Command::parse()).and_then(|job| execute(&job, &console)) {
        Ok(stats) if stats.is_flawed() => RECORDS_REJECTED_OR_LATE,
        Ok(_) | Err(Failure::OutputClosed) => 0,
        Err(failure) => {
            console.say(&format!("error: {failure}"));
            if matches!(failure, Failure::Usage(_)) { WRONG_USAGE } else { FAILED }
        }
    };
    ExitCode::from(status)
}

fn prepare(command: Command) -> Outcome<Job> {
    match command {
        Command::Join(options) => Job::join(*options),
        Command::Match(options) => Job::matching(*options),
        Command::Run { file, flags } => {
            prepare_file(&file, flags).map_err(|it| it.at(file.display()))
        }
    }
}

fn prepare_file(file: &Path, flags: Vec<OsString>) -> Outcome<Job> {
    let program = Command::command();
    let is_option = |command: &str, name: &str| {
        let options =
            program.find_subcommand(command).into_iter().flat_map(clap::Command::get_arguments);
        options.filter_map(clap::Arg::get_long).any(|long| long == name)
    };
    let arguments =
        ["conjunct".into()].into_iter().chain(job::arguments_from(file, is_option)?).chain(flags);
    let command = Command::try_parse_from(arguments).map_err(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default();
        Failure::Usage(cause.trim_start_matches("error: ").into())
    })?;
    let job = prepare(command)?;
    job.refuse_overwriting(Some(file))?;
    Ok(job)
}

fn execute(job: &Job, console: &Arc<Console>) -> Outcome<Stats> {
    // A path that cannot be written should fail now, not after hours.
    let stats_file = job.output.stats.as_deref();
    let failed = |path: &Path, error| Failure::from(error).at(path.display());
    if let Some(path) = stats_file.filter(|path| !path.exists() || path.is_dir()) {
        File::create(path)
            .and_then(|_| fs::remove_file(path))
            .map_err(|error| failed(path, error))?;
    }
    let is_quiet = job.is_quiet();
    let notify: Notify = {
        let console = Arc::clone(console);
        Arc::new(move |notice| console.notice(notice, is_quiet))
    };
    let progress = |stats: &Stats| {
        if !is_quiet {
            console.progress(
                &summary::progress(stats),
                job.output.path.is_none() && !job.only_counts(),
            );
        }
    };
    let ran = pipeline::run(job, &notify, &progress);
    console.end_progress();
    let (stats, outcome) = ran?;

    if !is_quiet && !matches!(outcome, Err(Failure::OutputClosed | Failure::Usage(_))) {
        console.say(&summary::summary(&stats));
    }
    if let Some(path) = stats_file.filter(|_| !matches!(outcome, Err(Failure::Usage(_)))) {
        let write = |mut file: File| writeln!(file, "{}", serde_json::to_string_pretty(&stats)?);
        File::create(path).and_then(write).map_err(|error| failed(path, error))?;
    }
    outcome.map(|()| stats)
}
