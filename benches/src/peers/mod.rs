//! The Rust peers, each written to be as fast as its library allows.

pub mod buckets;
pub mod packed;
pub mod rstar_loop;

use std::path::Path;

use anyhow::Result;
use conjunct_sim::workload::Rectangle;

/// The rows of a file with the columns `id,xmin,ymin,xmax,ymax`.
pub fn rows(path: &Path) -> Result<impl Iterator<Item = Result<(usize, Rectangle)>> + use<>> {
    let mut reader = csv::ReaderBuilder::new().buffer_capacity(1 << 18).from_path(path)?;
    let mut row = csv::ByteRecord::new();
    let mut next = move || -> Result<_> {
        if !reader.read_byte_record(&mut row)? {
            return Ok(None);
        }
        let edge = |column: usize| fast_float2::parse(&row[column]);
        Ok(Some((str::from_utf8(&row[0])?.parse()?, [edge(1)?, edge(2)?, edge(3)?, edge(4)?])))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}
