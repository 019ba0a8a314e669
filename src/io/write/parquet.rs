//! Results as Parquet.
//!
//! A column of text input may hold whole numbers for a million rows and then a word. So the rows
//! wait in a temporary file, and each column's type is chosen when all are known.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};

use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::typing::Typing;

const GROUP_BYTES: usize = 64 << 20;
/// Rows are written in batches of about this size, however they came.
const BATCH_BYTES: usize = 1 << 20;

/// Takes the packed names of the columns, and then packed rows.
pub struct Spool {
    file: File,
    typing: Typing,
    /// Rows that are yet to go to the file, and the lengths of the batches that have.
    rows: Vec<u8>,
    batches: Vec<usize>,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        let file = tempfile::tempfile()?;
        Ok(Self { file, typing: Typing::default(), rows: Vec::new(), batches: Vec::new() })
    }

    pub fn add(&mut self, packed: &[u8]) -> io::Result<()> {
        if self.typing.see(packed) {
            self.rows.extend_from_slice(packed);
        }
        if self.rows.len() >= BATCH_BYTES { self.save() } else { Ok(()) }
    }

    fn save(&mut self) -> io::Result<()> {
        self.batches.push(self.rows.len());
        self.file.write_all(self.rows.drain(..).as_slice())
    }

    pub fn write(mut self, out: impl Write + Send) -> io::Result<()> {
        if !self.typing.has_names() {
            return Ok(());
        }
        self.save()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer = ArrowWriter::try_new(out, self.typing.schema(), Some(properties))?;
        self.file.rewind()?;
        let (mut file, (built, batches)) =
            (BufReader::new(&self.file), std::sync::mpsc::sync_channel(2));
        let (lengths, typing) = (&self.batches, &self.typing);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut packed = Vec::new();
                lengths.iter().try_for_each(|&len| {
                    packed.resize(len, 0);
                    let read = file.read_exact(&mut packed);
                    built
                        .send(read.and_then(|()| typing.batch(&packed).map_err(io::Error::other)))
                        .ok()
                })
            });
            for batch in batches {
                writer.write(&batch?)?;
                if writer.in_progress_size() >= GROUP_BYTES {
                    writer.flush()?;
                }
            }
            writer.close().map(drop).map_err(io::Error::from)
        })
    }
}
