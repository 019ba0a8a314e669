//! The `--left-…` and `--right-…` forms of the input options, made from the plain ones.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};

use super::options::Reading;

const PREFIXES: [&str; 2] = ["left", "right"];

#[derive(Clone, Debug, Default)]
pub struct Sided {
    pub sides: [Reading; 2],
    /// One of the flags that were given, if any was.
    pub example: Option<String>,
}

/// Each flag for one side, with the name of its plain form.
fn flags(side: &str) -> impl Iterator<Item = (Arg, String)> {
    let plain: Vec<Arg> =
        Reading::augment_args(Command::new("")).get_arguments().cloned().collect();
    plain.into_iter().map(move |flag| {
        let plain = flag.get_long().unwrap_or_default().to_owned();
        let (own, help) = (format!("{side}-{plain}"), format!("--{plain} for the {side} input"));
        (flag.id(&own).long(own).help(help).hide_possible_values(true), plain)
    })
}

impl Args for Sided {
    fn augment_args(command: Command) -> Command {
        let heading = command.get_next_help_heading().unwrap_or_default().to_owned();
        command
            .args(PREFIXES.into_iter().flat_map(flags).map(|(flag, _)| flag.help_heading(&heading)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Sided {
    /// A side's values are parsed again, as if they had been given in the plain form.
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut sided = Self::default();
        for (side, reading) in PREFIXES.into_iter().zip(&mut sided.sides) {
            let mut arguments = Vec::new();
            for (flag, plain) in flags(side) {
                for value in matches.get_raw(flag.get_id().as_str()).into_iter().flatten() {
                    arguments.push(format!("--{plain}={}", value.display()));
                    sided.example = Some(format!("--{}", flag.get_id()));
                }
            }
            let plain = Reading::augment_args(Command::new("").no_binary_name(true));
            *reading = Reading::from_arg_matches(&plain.try_get_matches_from(arguments)?)?;
        }
        Ok(sided)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|sided| *self = sided)
    }
}
