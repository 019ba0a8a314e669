//! Files, folders, pipes and standard input.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::{Origin, Packet, Packets, Sender};
use crate::failure::{Failure, Outcome, fail};
use crate::io::zstd;

const PACKET_BYTES: usize = 128 << 10;
/// No text starts with the first byte of gzip's signature.
const GZIP: u8 = 0x1f;

type Bytes = Box<dyn Read + Send>;

#[derive(Default)]
struct Files {
    /// The next one last; `None` is stdin.
    waiting: Vec<Option<PathBuf>>,
    folder: Option<PathBuf>,
    sender: Sender,
    path: Option<PathBuf>,
    bytes: Option<Bytes>,
    is_packed: bool,
    /// What a pipe is read into. A file's packets are full, so its chunks are the same on every
    /// run, where a pipe's never wait to fill.
    scratch: Vec<u8>,
}

pub fn stdin() -> Box<dyn Packets> {
    Box::new(Files { waiting: vec![None], scratch: vec![0; PACKET_BYTES], ..Files::default() })
}

pub fn open(path: &Path) -> Outcome<Box<dyn Packets>> {
    let (metadata, mut files) = (path.metadata()?, Files::default());
    if metadata.is_dir() {
        files.waiting = files_in(path)?.into_iter().rev().map(Some).collect();
        files.folder = Some(path.into());
    } else {
        // Opening a FIFO waits for its writer, so that is left to the first read.
        if metadata.is_file() {
            _ = File::open(path)?
        } else {
            files.scratch = vec![0; PACKET_BYTES]
        }
        files.waiting.push(Some(path.into()));
    }
    Ok(Box::new(files))
}

/// The files of a folder in the order that they are read, or a file by itself.
pub fn files_in(path: &Path) -> Outcome<Vec<PathBuf>> {
    // Names that start so belong to editors, to the system, or to Spark.
    let is_hidden = |entry: &Path| {
        entry != path
            && entry.file_name().is_some_and(|it| it.to_string_lossy().starts_with(['.', '_']))
    };
    let walk = walkdir::WalkDir::new(path).follow_links(true).max_open(8).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|it| !is_hidden(it.path())) {
        match entry {
            Ok(entry) => files.extend(entry.file_type().is_file().then(|| entry.into_path())),
            Err(error) => match (error.path(), error.io_error()) {
                // Emacs locks a file with a link to nowhere.
                (Some(entry), _) if is_hidden(entry) => {}
                (Some(entry), Some(cause)) => fail!("{}: {cause}", entry.display()),
                _ => fail!("{error}"),
            },
        }
    }
    if files.is_empty() {
        fail!("the folder has no files");
    }
    Ok(files)
}

impl Packets for Files {
    fn next(&mut self) -> Outcome<Option<(Sender, Packet)>> {
        let packet = self.read().map_err(|error| {
            let failure = match self.is_packed && error.kind() != io::ErrorKind::Unsupported {
                true => {
                    Failure::Run(format!("the compressed data is cut short or damaged ({error})"))
                }
                false => error.into(),
            };
            if let Origin::File(name) = &self.sender.origin {
                failure.at(name.display())
            } else {
                failure
            }
        })?;
        Ok(packet.map(|packet| (self.sender.clone(), packet)))
    }

    fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn take_file(&mut self) -> Option<File> {
        let file =
            File::open(self.path().filter(|_| !self.is_packed && self.scratch.is_empty())?).ok()?;
        self.bytes = Some(Box::new(io::empty()));
        Some(file)
    }
}

impl Files {
    fn read(&mut self) -> io::Result<Option<Packet>> {
        let mut reader = match (self.bytes.take(), self.waiting.last()) {
            (Some(reader), _) => reader,
            (None, Some(_)) => self.open_next()?,
            (None, None) => return Ok(None),
        };
        let mut bytes = Vec::new();
        if self.scratch.is_empty() {
            bytes.reserve_exact(PACKET_BYTES);
            reader.by_ref().take(PACKET_BYTES as u64).read_to_end(&mut bytes)?;
        } else {
            let len = reader.read(&mut self.scratch)?;
            bytes.extend_from_slice(&self.scratch[..len]);
        }
        if bytes.is_empty() {
            return Ok(Some(Packet::End(true)));
        }
        self.bytes = Some(reader);
        Ok(Some(Packet::Bytes(bytes)))
    }

    fn open_next(&mut self) -> io::Result<Bytes> {
        (self.path, self.is_packed) = (self.waiting.pop().flatten(), false);
        let name = self
            .path
            .as_ref()
            .zip(self.folder.as_ref())
            .and_then(|it| it.0.strip_prefix(it.1).ok());
        self.sender.origin = name.map_or(Origin::Sole, |name| Origin::File(name.into()));
        let raw: Bytes = match &self.path {
            Some(path) => Box::new(File::open(path)?),
            None => Box::new(io::stdin()),
        };
        let mut raw = BufReader::with_capacity(PACKET_BYTES / 2, raw);
        let start = raw.fill_buf()?;
        let (is_gzip, is_zstd) = (start.first() == Some(&GZIP), zstd::starts(start));
        self.is_packed = is_gzip || is_zstd;
        let plain: Bytes = match raw {
            _ if is_gzip => Box::new(MultiGzDecoder::new(raw)),
            _ if is_zstd => Box::new(zstd::Decoder::new(raw)),
            _ => Box::new(raw),
        };
        Ok(Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain),
        ))
    }
}
