//! Tables whose formats declare the types of their columns. They all pass through packed values.

use super::builder::ChunkBuilder;
use super::{LONGEST_RECORD, TOO_LONG};
use crate::io::chunk::Flaw;
use crate::io::fields::value::Value;
use crate::io::kept::Kept;
use crate::io::spaces::Named;
use crate::io::table::Table;

pub trait TypedRows: Send {
    /// Packs these columns of each row.
    fn pack(&self, columns: &[usize], out: &mut Packed);
}

/// What is wrong with a row, and its text.
type Failed = (Flaw, Vec<u8>);

#[derive(Default)]
pub struct Packed {
    bytes: Vec<u8>,
    /// Where each value starts.
    starts: Vec<usize>,
    /// Where each row's values end among those, or why it has none.
    rows: Vec<Result<usize, Option<Box<Failed>>>>,
    row_start: usize,
}

impl Packed {
    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        self.starts.push(self.bytes.len());
        value.pack(&mut self.bytes);
    }

    /// Pushes the JSON that `write` makes.
    pub fn push_json(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut text = Vec::new();
        write(&mut text);
        self.push(Value::Json(&text));
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.row_start = self.starts.len();
        self.rows.push(Ok(self.row_start));
    }

    /// Ends a row that cannot be read.
    #[cold]
    pub fn fail_row(&mut self, flaw: Flaw, text: &[u8]) {
        self.bytes.truncate(self.starts.get(self.row_start).copied().unwrap_or(usize::MAX));
        self.starts.truncate(self.row_start);
        self.rows.push(Err(Some(Box::new((flaw, text.into())))));
    }

    /// Those of the rows that could be read, one row after another.
    pub fn values(&self) -> impl Iterator<Item = Value<'_>> {
        Value::unpack_all(&self.bytes)
    }

    /// Counts a line that is no row.
    pub fn skip_row(&mut self) {
        self.rows.push(Err(None));
    }
}

pub fn decode<S: Named>(rows: &dyn TypedRows, table: &Table, chunk: &mut ChunkBuilder<S>) {
    let mut packed = Packed::default();
    rows.pack(&table.reads, &mut packed);
    let Packed { bytes, mut starts, rows, .. } = packed;
    starts.push(bytes.len());
    chunk.expect(rows.len(), bytes.len());
    let (coordinates, mut known, mut cut) = (table.coordinate_cells(), [0.0; 4], Vec::new());
    for (row, offset) in rows.into_iter().zip(0..) {
        let starts = match row {
            Ok(end) => &starts[end - table.reads.len()..=end],
            Err(failed) => {
                failed.into_iter().for_each(|it| chunk.reject(offset, it.0, &it.1));
                continue;
            }
        };
        let whole = &bytes[starts[0]..starts[table.reads.len()]];
        if whole.len() > LONGEST_RECORD {
            chunk.reject(offset, TOO_LONG.into(), &[]);
            continue;
        }
        let value = |cell: usize| Value::unpack(&mut &bytes[starts[cell]..]);
        for (known, &cell) in known.iter_mut().zip(&coordinates) {
            *known = value(cell).and_then(Value::number).unwrap_or(f64::NAN);
        }
        let cell = |slot| value(table.cell_of(slot)?);
        let reading = table.roles.read::<S>(
            &known[..coordinates.len()],
            cell,
            chunk.arrival,
            &mut chunk.more,
        );
        let kept = Kept::Values(
            table.number,
            if table.keeps_all() {
                whole
            } else {
                cut.clear();
                for output in &table.outputs {
                    cut.extend_from_slice(&bytes[starts[output.cell]..starts[output.cell + 1]]);
                }
                &cut
            },
        );
        chunk.push(offset, reading, kept, |out| kept.write(out));
    }
}
