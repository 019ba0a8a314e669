//! Reads an input that is Arrow batches already, and so needs no framing.

use std::sync::Arc;

use arrow_array::RecordBatchReader;

use super::chunk::Place;
use super::format::Records;
use super::format::arrow::{self, Batch};
use super::frame::Intake;
use super::table::Header;
use crate::failure::{Failure, Outcome};

/// As many as a block of 128 kB would have, were they short lines of text.
const ROWS_AT_ONCE: usize = 8192;
const ROW_BYTES: usize = 16;

pub fn read(batches: impl RecordBatchReader, intake: &mut Intake) -> Outcome {
    let schema = batches.schema();
    let said = |name: &str, key| schema.field_with_name(name).ok()?.metadata().get(key);
    let encoding = |name: &str| {
        let extension = said(name, "ARROW:extension:name")?;
        extension.strip_prefix("geoarrow.").or(extension.strip_prefix("arrow."))
    };
    let (mut columns, leaves): (Vec<_>, Vec<_>) =
        arrow::leaves(&schema.fields, encoding).into_iter().unzip();
    for column in &mut columns {
        column.unit = said(&column.name, "unit").cloned().unwrap_or_default();
    }
    intake.format = "Arrow";
    let table = intake.table(Header::new(columns, None, &intake.wanted)?)?;
    let (leaves, mut done) = (Arc::from(leaves), 0);
    for batch in batches {
        let batch = batch.map_err(|error| Failure::Run(error.to_string()))?;
        for start in (0..batch.num_rows()).step_by(ROWS_AT_ONCE) {
            let count = ROWS_AT_ONCE.min(batch.num_rows() - start);
            let rows = Batch { rows: batch.slice(start, count), leaves: Arc::clone(&leaves) };
            let records = Records::Typed(Arc::clone(&table), Box::new(rows));
            intake.add(records, Place::Row(done + 1), count * ROW_BYTES)?;
            done += count as u64;
        }
        if intake.wanted.is_live {
            intake.flush()?;
        }
    }
    intake.flush()
}
