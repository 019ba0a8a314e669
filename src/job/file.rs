//! Job files. A file becomes the arguments that say the same, so there is one set of options.

use std::ffi::OsString;
use std::path::Path;

use toml::{Table, Value};

use crate::failure::{Failure, Outcome, quoted, refuse};
use crate::io::transport::scheme;

const PATHS: [&str; 6] = ["left", "right", "feed", "pattern", "output", "stats"];

/// The subcommand and arguments that a TOML file stands for. `is_option` knows the long flags of
/// each subcommand.
pub fn arguments_from(
    path: &Path,
    is_option: impl Fn(&str, &str) -> bool,
) -> Outcome<Vec<OsString>> {
    let text = std::fs::read_to_string(path)?;
    let table: Table =
        text.parse().map_err(|error: toml::de::Error| Failure::Usage(error.to_string()))?;
    let has = |key| table.contains_key(key);
    let (command, inputs): (_, &[_]) = match (has("left"), has("right"), has("feed")) {
        (true, true, false) => ("join", &["left", "right"]),
        (true, false, false) => ("join", &["left"]),
        (false, false, true) => (if has("side") { "join" } else { "match" }, &["feed"]),
        _ => refuse!("a job names its inputs as `left` and `right`, or as one `feed`"),
    };

    let folder = path.parent().unwrap_or(Path::new(""));
    let written = |key: &str, value: &Value| -> Outcome<OsString> {
        let text = text_of(value).ok_or_else(|| {
            Failure::Usage(format!("{} has a value that no flag takes", quoted(key)))
        })?;
        if !PATHS.contains(&key) || text == "-" || scheme(&text).is_some() {
            return Ok(text.into());
        }
        // A bare name that starts with a hyphen would be taken for a flag.
        let is_flaglike = text.starts_with('-') && folder.as_os_str().is_empty();
        Ok(if is_flaglike { Path::new(".") } else { folder }.join(text).into())
    };
    let mut arguments = vec![command.into()];
    for &key in inputs {
        arguments.push(written(key, &table[key])?);
    }
    for (key, value) in table.iter().filter(|(key, _)| !inputs.contains(&key.as_str())) {
        let name = key.replace('_', "-");
        if !is_option(command, &name) {
            refuse!(
                "{} is not an option of {command}; the keys are the flags of `conjunct {command} --help`",
                quoted(key)
            );
        }
        let mut flag = OsString::from(format!("--{name}"));
        match value {
            Value::Boolean(false) => continue,
            Value::Boolean(true) => {}
            _ => flag.extend(["=".into(), written(key, value)?]),
        }
        arguments.push(flag);
    }
    Ok(arguments)
}

/// A value as it would be typed: lists and tables are joined by commas.
fn text_of(value: &Value) -> Option<String> {
    let items: Option<Vec<String>> = match value {
        Value::String(text) => return Some(text.clone()),
        Value::Integer(number) => return Some(number.to_string()),
        Value::Float(number) => return Some(number.to_string()),
        Value::Boolean(_) | Value::Datetime(_) => None,
        Value::Array(items) => items.iter().map(text_of).collect(),
        Value::Table(table) => {
            table.iter().map(|(key, value)| Some(format!("{key}={}", text_of(value)?))).collect()
        }
    };
    Some(items?.join(","))
}
