//! Job files. A file becomes the arguments that say the same, so there is one set of options.

use std::ffi::OsString;
use std::path::Path;

use toml::{Table, Value};

use crate::failure::{Failure, Outcome, quoted, refuse};
use crate::io::transport::scheme;

const PATHS: [&str; 9] =
    ["left", "right", "feed", "pattern", "output", "stats", "rejects", "checkpoint", "report"];
/// These flags are repeated, as their values may have commas.
const REPEATED: [&str; 8] =
    ["kafka", "similar", "like", "having", "where", "left-where", "right-where", "pattern-where"];

/// The subcommand and arguments that a TOML file stands for. `is_option` knows the long flags of
/// each subcommand.
pub fn arguments_from(
    path: &Path,
    is_option: impl Fn(&str, &str) -> bool,
) -> Outcome<Vec<OsString>> {
    let text = std::fs::read_to_string(path)?;
    // The parser's own report quotes the line, which may hold a password.
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Failure::Usage(format!("line {}: {}", before.split('\n').count(), error.message()))
    })?;
    let has = |key| table.contains_key(key);
    let (command, inputs): (_, &[_]) = match (has("left"), has("right"), has("feed")) {
        (true, true, false) => ("join", &["left", "right"]),
        (true, false, false) => ("join", &["left"]),
        (false, false, true) => (
            if has("side") || table.get("self") == Some(&Value::Boolean(true)) {
                "join"
            } else {
                "match"
            },
            &["feed"],
        ),
        _ => refuse!("a job names its inputs as `left` and `right`, or as one `feed`"),
    };

    let (folder, mut table) = (path.parent().unwrap_or(Path::new("")), table);
    let mut arguments = vec![command.into()];
    for (key, value) in inputs.iter().filter_map(|&key| table.remove_entry(key)) {
        arguments.push(written(&key, &value, folder)?);
    }
    arguments.extend(flags_from(&table, command, folder, is_option)?);
    Ok(arguments)
}

/// The flags of a subcommand that these keys stand for, with paths relative to `folder`.
pub fn flags_from(
    table: &Table,
    command: &str,
    folder: &Path,
    is_option: impl Fn(&str, &str) -> bool,
) -> Outcome<Vec<OsString>> {
    let mut flags = Vec::new();
    for (key, value) in table {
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
            Value::Array(_) | Value::Table(_) if REPEATED.contains(&name.as_str()) => {
                let items = items_of(value).ok_or_else(|| no_flag_takes(key))?;
                flags.extend(items.iter().map(|item| format!("--{name}={item}").into()));
                continue;
            }
            _ => flag.extend(["=".into(), written(key, value, folder)?]),
        }
        flags.push(flag);
    }
    Ok(flags)
}

fn written(key: &str, value: &Value, folder: &Path) -> Outcome<OsString> {
    let text = text_of(value).ok_or_else(|| no_flag_takes(key))?;
    if !PATHS.contains(&key) || text == "-" || scheme(&text).is_some() {
        return Ok(text.into());
    }
    // A bare name that starts with a hyphen would be taken for a flag.
    let is_flaglike = text.starts_with('-') && folder.as_os_str().is_empty();
    Ok(if is_flaglike { Path::new(".") } else { folder }.join(text).into())
}

fn no_flag_takes(key: &str) -> Failure {
    Failure::Usage(format!("{} has a value that no flag takes", quoted(key)))
}

/// A value as it would be typed: lists and tables are joined by commas.
fn text_of(value: &Value) -> Option<String> {
    Some(items_of(value)?.join(","))
}

/// The keys of a table within a table are joined by dots, as they were probably written.
fn items_of(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::String(text) => Some(vec![text.clone()]),
        Value::Integer(number) => Some(vec![number.to_string()]),
        Value::Float(number) => Some(vec![number.to_string()]),
        Value::Boolean(value) => Some(vec![value.to_string()]),
        Value::Datetime(_) => None,
        Value::Array(items) => items.iter().map(text_of).collect(),
        Value::Table(table) => {
            let mut items = Vec::new();
            for (key, value) in table {
                if value.is_table() {
                    items.extend(items_of(value)?.iter().map(|item| format!("{key}.{item}")));
                } else {
                    items.push(format!("{key}={}", text_of(value)?));
                }
            }
            Some(items)
        }
    }
}
