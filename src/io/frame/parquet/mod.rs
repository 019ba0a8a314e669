//! Parquet and GeoParquet. The index is at the end, so what is no plain file goes through one.

mod geo;
mod pages;

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, TimeUnit};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::{LogicalType, Type};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::ColumnDescPtr;

use super::{End, Framer, Intake, ecsv};
use crate::failure::{Failure, Outcome, unpanicking};
use crate::io::chunk::Place;
use crate::io::format::arrow::{self, Batch};
use crate::io::format::{LONGEST_RECORD, Records};
use crate::io::table::{Content, Header};
use geo::Geo;

const BATCH_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Parquet {
    spool: Option<File>,
    spooled: usize,
}

impl Framer for Parquet {
    fn read_file(
        &mut self,
        open: &mut dyn FnMut() -> Option<File>,
        intake: &mut Intake,
    ) -> Outcome<bool> {
        open().map_or(Ok(false), |file| read(file, intake).map(|()| true))
    }

    fn push(&mut self, bytes: Vec<u8>, _: &mut Intake) -> Outcome {
        let spool = match &mut self.spool {
            Some(spool) => spool,
            none => none.insert(tempfile::tempfile().map_err(Failure::in_temporary_file)?),
        };
        self.spooled = self.spooled.saturating_add(bytes.len());
        spool.write_all(&bytes).map_err(Failure::in_temporary_file)
    }

    fn end(&mut self, _: End, intake: &mut Intake) -> Outcome {
        self.spool.take().map_or(Ok(()), |file| read(file, intake))
    }

    fn held(&self) -> usize {
        // The spool counts as one record, however long: it may be on a disk.
        self.spooled.min(LONGEST_RECORD)
    }
}

/// The library panics on some damaged files.
fn guarded<T, E: ToString>(work: impl FnOnce() -> Result<T, E>) -> Outcome<T> {
    let done = unpanicking(work).and_then(|done| done.map_err(|error| error.to_string()));
    done.map_err(|cause| {
        Failure::Run(format!("it is not Parquet, or is cut short or damaged ({cause})"))
    })
}

fn read(file: File, intake: &mut Intake) -> Outcome {
    let metadata = guarded(|| ParquetMetaDataReader::new().parse_and_finish(&file))?;
    let (schema, geo) = (metadata.file_metadata().schema_descr(), Geo::of(&metadata));
    // Without the writer's own Arrow schema, each kind of value has one type.
    let fields = guarded(|| parquet_to_arrow_schema(schema, None))?.fields;
    let is_uuid = |it: &&ColumnDescPtr| it.logical_type_ref() == Some(&LogicalType::Uuid);
    let uuids: HashSet<_> =
        schema.columns().iter().filter(is_uuid).map(|it| it.path().string()).collect();
    let encoding = |name: &str| match geo.columns.get(name) {
        Some(column) => Some(column.encoding.as_str()),
        None => uuids.contains(name).then_some("uuid"),
    };
    let (mut columns, leaves): (Vec<_>, Vec<_>) =
        arrow::leaves(&fields, encoding).into_iter().unzip();
    columns
        .iter_mut()
        .filter(|it| it.name == geo.primary_column)
        .for_each(|it| it.content = Content::Geometry);
    said(&metadata, "table_meta_yaml")
        .map_or(Ok(()), |yaml| ecsv::set_units(yaml, &mut columns))?;
    intake.format = if geo.columns.is_empty() { "Parquet" } else { "GeoParquet" };
    let table = intake.table(Header::new(columns, None, &intake.wanted)?)?;

    // Whoever names a space has said what the numbers mean.
    let outline = table.outline().filter(|_| intake.wanted.space.is_none());
    let outline = outline.and_then(|it| geo.columns.get_key_value(&it.name));
    outline.map_or(Ok(()), |(_, it)| it.check_degrees())?;

    let is_read = |at: &usize| {
        let column = schema.column(*at);
        table.reads.iter().any(|&read| column.path().parts().starts_with(&leaves[read].path))
    };
    let read: Vec<usize> = (0..schema.num_columns()).filter(is_read).collect();
    let row_bytes = metadata.row_groups().iter().map(|group| {
        let bytes =
            read.iter().filter_map(|&at| group.columns().get(at)).map(|it| it.uncompressed_size());
        bytes.fold(0, i64::saturating_add) / group.num_rows().max(1)
    });
    let row_bytes = (row_bytes.max().unwrap_or(0).max(0) as usize).max(8 * read.len()).max(1);
    let mut stored = schema.columns().iter().map(|it| it.physical_type());
    let hint = Some(Fields::from(with_wide_times(&fields, &mut stored))).filter(|it| *it != fields);
    let mut batches = guarded(|| {
        let levels = parquet_to_arrow_field_levels(
            schema,
            ProjectionMask::leaves(schema, read),
            hint.as_ref(),
        )?;
        let groups = pages::Groups { file: Arc::new(file), metadata: &metadata };
        let rows = (BATCH_BYTES / row_bytes).clamp(16, 8192);
        ParquetRecordBatchReader::try_new_with_row_groups(&levels, &groups, rows, None)
    })?;
    let (leaves, mut done) = (Arc::from(leaves), 0);
    while let Some(rows) = guarded(|| batches.next().transpose())? {
        if let Some((name, column)) = outline {
            column.check_edges(rows.column_by_name(name))?;
        }
        let (count, batch) = (rows.num_rows(), Batch { rows, leaves: Arc::clone(&leaves) });
        let weight = count.saturating_mul(row_bytes).min(BATCH_BYTES);
        intake.add(
            Records::Typed(Arc::clone(&table), Box::new(batch)),
            Place::Row(done + 1),
            weight,
        )?;
        done += count as u64;
    }
    guarded(|| match metadata.file_metadata().num_rows() {
        rows if rows == done as i64 => Ok(()),
        rows => Err(format!("it has {done} rows, where it says {rows}")),
    })
}

fn said<'a>(metadata: &'a ParquetMetaData, key: &str) -> Option<&'a str> {
    let mut entries = metadata.file_metadata().key_value_metadata().into_iter().flatten();
    entries.find(|entry| entry.key == key)?.value.as_deref()
}

/// The fields, with the old INT96 times in microseconds: in nanoseconds they wrap after 2262.
/// `stored` has the type of each leaf in turn.
fn with_wide_times(fields: &[FieldRef], stored: &mut dyn Iterator<Item = Type>) -> Vec<FieldRef> {
    let widen = |field: &FieldRef| {
        let mut inner = |it: &FieldRef| with_wide_times(std::slice::from_ref(it), stored).remove(0);
        let kind = match field.data_type() {
            DataType::List(item) => DataType::List(inner(item)),
            DataType::Map(entry, is_sorted) => DataType::Map(inner(entry), *is_sorted),
            DataType::Struct(members) => DataType::Struct(members.iter().map(inner).collect()),
            _ if stored.next() == Some(Type::INT96) => {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
            other => other.clone(),
        };
        Arc::new(Field::clone(field).with_data_type(kind))
    };
    fields.iter().map(widen).collect()
}
