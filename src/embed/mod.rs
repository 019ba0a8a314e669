//! Jobs for a host program, such as Python: options as in a job file, and Arrow in and out.

#![allow(missing_docs)]

mod plan;
mod run;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, Command, FromArgMatches};
pub use plan::{Advance, Plan};
pub use run::Run;

use crate::failure::refuse;
pub use crate::failure::{Failure, Notice, Outcome, without_secrets};
pub use crate::io::transport::Lent;
use crate::io::transport::Source;
use crate::job::options::{JoinOptions, MatchOptions};
use crate::job::{self, Given, Job};

pub enum Input {
    /// A path or a URL.
    Named(PathBuf),
    Lent(Lent),
}

/// `options` is a JSON object. Unless they name an output, the results are packed for Arrow.
fn job(is_join: bool, inputs: Vec<Input>, options: &str) -> Outcome<Job> {
    let mut options: toml::Table = serde_json::from_str(options).map_err(|error| {
        Failure::Usage(format!("an option has a value that no flag takes: {error}"))
    })?;
    let is_for_host = !options.contains_key("output");
    if is_for_host {
        if let Some(key) = ["to", "checkpoint"].into_iter().find(|&key| options.contains_key(key)) {
            refuse!("--{key} is for results that go to a file, so it needs --output");
        }
        options.insert("to".into(), "parquet".into());
    }
    let (name, augment): (_, fn(Command) -> Command) = if is_join {
        ("join", JoinOptions::augment_args)
    } else {
        ("match", MatchOptions::augment_args)
    };
    let command = augment(Command::new(name).no_binary_name(true).args_override_self(true));
    let is_option =
        |_: &str, name: &str| command.get_arguments().any(|it| it.get_long() == Some(name));
    let mut arguments = job::flags_from(&options, name, Path::new(""), is_option)?;
    arguments.push("--".into());
    let mut sources = [None, None];
    for (input, source) in inputs.into_iter().zip(&mut sources) {
        arguments.push(match input {
            Input::Named(path) => path.into(),
            Input::Lent(_) if options.contains_key("checkpoint") => {
                refuse!("--checkpoint must know its inputs again, so they have to be paths or URLs")
            }
            Input::Lent(lent) => OsString::from(source.insert(Source::Lent(lent)).to_string()),
        });
    }
    let matches = command.try_get_matches_from(arguments)?;
    let given = Given { matches: &matches, sources };
    let mut job = match is_join {
        true => Job::join(JoinOptions::from_arg_matches(&matches)?, given),
        false => Job::matching(MatchOptions::from_arg_matches(&matches)?, given),
    }?;
    job.output.is_for_host = is_for_host;
    Ok(job)
}
