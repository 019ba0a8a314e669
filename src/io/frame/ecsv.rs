//! The header of an ECSV table: YAML in comments, and then a row of names.

use super::header::{MOST_BYTES, Opening};
use crate::failure::{Failure, Outcome, fail};
use crate::io::fields::Wanted;
use crate::io::format::lines;
use crate::io::format::rows::Splitter;
use crate::io::table::{Column, Content, Dialect, Header};

#[derive(serde::Deserialize)]
struct Declared {
    delimiter: Option<String>,
    datatype: Vec<DeclaredColumn>,
}

#[derive(serde::Deserialize)]
struct DeclaredColumn {
    #[cfg(feature = "parquet")]
    #[serde(default)]
    name: String,
    datatype: Option<String>,
    unit: Option<String>,
}

pub fn header(text: &[u8], newline: u8, is_all: bool, wanted: &Wanted) -> Outcome<Opening> {
    if !text.trim_ascii_start().starts_with(b"# %ECSV") {
        fail!(
            "it is not ECSV, which starts with \"# %ECSV\"; if it is plain CSV, use --format csv"
        );
    }
    let mut yaml = String::new();
    for (line, number) in lines(text, newline).zip(1..).filter(|it| !it.0.trim_ascii().is_empty()) {
        let Some(comment) = line.strip_prefix(b"#") else {
            return table(&yaml, line, newline, wanted)
                .map(|header| Opening::Table(header, number));
        };
        let comment = String::from_utf8_lossy(comment.trim_prefix(b" "));
        yaml.extend([comment.trim_end(), "\n"]);
    }
    if is_all || text.len() > MOST_BYTES {
        fail!("the ECSV header is cut short: no row of names follows it");
    }
    Ok(Opening::Unknown)
}

fn declared(yaml: &str) -> Outcome<Declared> {
    // Only two keys matter, and the others are full of astropy's own types.
    let mut is_needed = false;
    let needed = yaml.split_inclusive('\n').filter(|line| {
        if line.starts_with(char::is_alphabetic) {
            is_needed = line.starts_with("datatype") || line.starts_with("delimiter");
        }
        is_needed
    });
    serde_saphyr::from_str(&needed.collect::<String>()).map_err(|error| {
        let cause = error.without_snippet().to_string();
        Failure::Run(format!("the ECSV header's \"datatype\" cannot be read: {cause}"))
    })
}

/// Gives columns their units from the same YAML, which astropy puts in Parquet files too.
#[cfg(feature = "parquet")]
pub fn set_units(yaml: &str, columns: &mut [Column]) -> Outcome {
    for declared in declared(yaml)?.datatype {
        if let Some(column) = columns.iter_mut().find(|it| it.name == declared.name) {
            column.unit = declared.unit.unwrap_or_default();
        }
    }
    Ok(())
}

fn table(yaml: &str, names: &[u8], newline: u8, wanted: &Wanted) -> Outcome<Header> {
    let declared = declared(yaml)?;
    let delimiter = declared.delimiter.and_then(|it| it.bytes().next()).unwrap_or(b' ');
    let dialect = Dialect { delimiter, newline };
    let mut splitter = Splitter::new(dialect, 0);
    let names = splitter.split(names.trim_ascii());
    if names.len() != declared.datatype.len() {
        fail!(
            "the ECSV header declares {} columns, but its row of names has {}",
            declared.datatype.len(),
            names.len()
        );
    }
    let column = |(name, declared): (&[u8], DeclaredColumn)| Column {
        name: String::from_utf8_lossy(name).into(),
        content: if declared.datatype.as_deref() == Some("string") {
            Content::Text
        } else {
            Content::Any
        },
        unit: declared.unit.unwrap_or_default(),
    };
    Header::new(names.iter().zip(declared.datatype).map(column).collect(), Some(dialect), wanted)
}
