//! Two columns of degrees from a CSV file.

use std::path::Path;

use anyhow::{Context, Result};

/// `names` has the spellings of each column.
pub fn read_positions(path: &Path, names: [&[&str]; 2]) -> Result<Vec<[f64; 2]>> {
    let mut reader =
        csv::ReaderBuilder::new().trim(csv::Trim::All).comment(Some(b'#')).from_path(path)?;
    let header = reader.headers()?.clone();
    let column = |names: &[&str]| {
        header.iter().position(|it| names.iter().any(|name| it.eq_ignore_ascii_case(name)))
    };
    let (first, second) = column(names[0]).zip(column(names[1])).with_context(|| {
        format!("it needs the comma-separated columns {} and {}", names[0][0], names[1][0])
    })?;
    let position = |row: csv::Result<csv::StringRecord>| {
        let row = row?;
        let line = row.position().map_or(0, csv::Position::line);
        let degrees = |at: usize| {
            row[at]
                .parse()
                .with_context(|| format!("line {line}: {:?} is not in degrees", &row[at]))
        };
        Ok([degrees(first)?, degrees(second)?])
    };
    reader.records().map(position).collect()
}
