//! Files, pipes and standard input.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::{Packet, Packets, Sender};
use crate::failure::{Failure, Outcome};

const PACKET_BYTES: usize = 128 << 10;
/// No text starts with the first byte of gzip's signature.
const GZIP: u8 = 0x1f;

type Bytes = Box<dyn Read + Send>;

pub fn stdin() -> Packets {
    packets(false, || Ok(Box::new(io::stdin())))
}

pub fn open(path: &Path) -> Outcome<Packets> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return Err(Failure::Run("it is a folder; name a file".into()));
    }
    if metadata.is_file() {
        let file = File::open(path)?;
        return Ok(packets(true, || Ok(Box::new(file))));
    }
    // Opening a FIFO waits for its writer, so that is left to the first read.
    let path = path.to_owned();
    Ok(packets(false, || Ok(Box::new(File::open(path)?))))
}

/// A file's packets are full, so its chunks are the same on every run. A pipe's never wait to fill.
fn packets(is_file: bool, open: impl FnOnce() -> io::Result<Bytes> + Send + 'static) -> Packets {
    let (mut open, mut text) = (Some(open), None);
    let mut scratch = vec![0; if is_file { 0 } else { PACKET_BYTES }];
    let mut next = move || -> io::Result<Option<Packet>> {
        if let Some(open) = open.take() {
            text = Some(as_text(open()?)?);
        }
        let Some(mut reader) = text.take() else { return Ok(None) };
        let mut bytes = Vec::new();
        if is_file {
            bytes.reserve_exact(PACKET_BYTES);
            reader.by_ref().take(PACKET_BYTES as u64).read_to_end(&mut bytes)?;
        } else {
            let len = reader.read(&mut scratch)?;
            bytes.extend_from_slice(&scratch[..len]);
        }
        if bytes.is_empty() {
            return Ok(Some(Packet::Closed));
        }
        text = Some(reader);
        Ok(Some(Packet::Bytes(bytes)))
    };
    Box::new(
        std::iter::from_fn(move || next().transpose())
            .map(|packet| Ok((Sender::default(), packet?))),
    )
}

fn as_text(raw: Bytes) -> io::Result<Bytes> {
    let mut raw = BufReader::with_capacity(PACKET_BYTES / 2, raw);
    let plain: Bytes = if raw.fill_buf()?.first() == Some(&GZIP) {
        Box::new(MultiGzDecoder::new(raw))
    } else {
        Box::new(raw)
    };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain)))
}
