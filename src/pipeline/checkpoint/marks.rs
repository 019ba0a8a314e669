//! Telling whether the files that a job reads and writes are still those of its checkpoint.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome};
use crate::io::transport::{Source, files_in};
use crate::job::{Input, Job};

const TAIL_BYTES: u64 = 1 << 16;

/// Of all the bytes of an input's files; zero for a feed.
pub fn checksum(input: &Input) -> Outcome<u32> {
    let mut checksum = crc32fast::Hasher::new();
    let mut add = |path: &Path| -> io::Result<()> {
        let mut file = BufReader::with_capacity(1 << 17, File::open(path)?);
        while let bytes @ [_, ..] = file.fill_buf()? {
            checksum.update(bytes);
            let len = bytes.len();
            file.consume(len);
        }
        Ok(())
    };
    if let (Source::Path(path), false) = (&input.source, input.is_live) {
        for file in files_in(path)? {
            add(&file).map_err(Failure::in_file(&file))?;
        }
    }
    Ok(checksum.finalize())
}

/// How long an output was, and the checksum of its last bytes.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    len: u64,
    tail: u32,
}

impl Mark {
    /// The mark of a file's first `len` bytes, and the file, to be synced.
    pub fn at(path: &Path, len: u64) -> io::Result<(Self, File)> {
        let file = File::options().read(true).write(true).open(path)?;
        Ok((Self { len, tail: crc32fast::hash(&tail(&file, len)?) }, file))
    }

    /// Results since the checkpoint are cut off if they will come again, and otherwise stay.
    pub fn bytes_to_keep(self, path: &Path, job: &Job) -> io::Result<u64> {
        // The output of a live job may have been rotated away.
        if self.len == 0 && job.is_replayable() || job.is_live() && !path.exists() {
            return Ok(0);
        }
        let (mark, file) = Self::at(path, self.len)?;
        if job.is_replayable() {
            let changed = || io::Error::other("it no longer has the results that were saved");
            return (mark == self).then_some(self.len).ok_or_else(changed);
        }
        let mut end = file.metadata()?.len();
        while end > 0 {
            let (start, tail) = (end.saturating_sub(TAIL_BYTES), tail(&file, end)?);
            match memchr::memrchr(b'\n', &tail) {
                Some(last) => return Ok(start + last as u64 + 1),
                None => end = start,
            }
        }
        Ok(0)
    }
}

/// The last bytes before `end`.
fn tail(mut file: &File, end: u64) -> io::Result<Vec<u8>> {
    let (start, mut bytes) = (end.saturating_sub(TAIL_BYTES), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(end - start).read_to_end(&mut bytes).map(|_| bytes)
}
