//! What makes two commands the same job, so that one may resume the other's checkpoint.

use std::collections::BTreeMap;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueEnum};

use super::options::JoinOptions;
use super::{Destination, Job};
use crate::io::transport::Source;

/// Flags that change no result, or that [`Job::identity`] describes in its own way. Those that may
/// hold a secret are among them.
const INCIDENTAL: &str = "checkpoint checkpoint-every idle kafka left-send max-memory once output pattern \
    quiet rejects report right-send schema-registry send serve stats strict threads to";

/// Each setting's name, and its value as it was written.
pub type Identity = BTreeMap<String, String>;

/// The flags that were given other values than their defaults.
pub(super) fn spelling(matches: &ArgMatches) -> Identity {
    let given = |flag: &Arg| {
        let (id, name) = (flag.get_id().as_str(), flag.get_long()?);
        let values = matches.try_get_raw(id).ok()??;
        let is_of_note = matches.value_source(id) == Some(ValueSource::CommandLine)
            && !INCIDENTAL.split(' ').any(|it| it == name)
            && !values.clone().eq(flag.get_default_values().iter().map(|it| it.as_os_str()));
        let values: Vec<_> = values.map(|it| it.to_string_lossy()).collect();
        is_of_note.then(|| (format!("--{name}"), values.join(", ")))
    };
    JoinOptions::augment_args(Command::new("")).get_arguments().filter_map(given).collect()
}

/// Whether a setting means the same in two identities, as `60s` and `1m` do.
pub fn agrees(name: &str, identities: [&Identity; 2]) -> bool {
    let meaning = |value: Option<&String>| {
        let arguments = ["conjunct".into(), "-".into()]
            .into_iter()
            .chain(value.map(|it| format!("{name}={it}")));
        let matches = JoinOptions::augment_args(Command::new("")).try_get_matches_from(arguments);
        // Compiled expressions cannot be compared, but all options can be shown.
        Some(format!("{:?}", JoinOptions::from_arg_matches(&matches.ok()?).ok()?))
    };
    let [ours, theirs] = identities.map(|it| it.get(name));
    ours == theirs || meaning(ours).is_some_and(|it| Some(it) == meaning(theirs))
}

impl Job {
    /// Files may move and feeds may change their addresses, so neither is named.
    pub fn identity(&self) -> Identity {
        let mut identity = self.spelling.clone().unwrap_or_default();
        let mut set = |name: &str, value: &str| _ = identity.insert(name.into(), value.into());
        set("the command", if self.is_join { "join" } else { "match" });
        for (input, name) in self.inputs.iter().zip(["the first input", "the second input"]) {
            match &input.source {
                Source::Kafka(subscription) => {
                    set(name, &format!("the topic {}", subscription.topic))
                }
                _ => set(name, if input.is_live { "a feed" } else { "a file" }),
            }
        }
        let is_file = matches!(self.output.destination, Destination::File(_));
        set("--output", if is_file { "a file" } else { "a stream" });
        self.output.encoding.to_possible_value().inspect(|it| set("--to", it.get_name()));
        self.output.rejects.as_ref().inspect(|_| set("--rejects", "a file"));
        if let Some(pattern) = &self.pattern {
            set("--pattern", &format!("points with the checksum {:08x}", pattern.checksum()));
        }
        identity
    }
}
