//! Cutting each sender's bytes into blocks of whole records, and learning what they hold.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use memchr::{memchr2, memrchr};

use super::fields::number::Comma;
use super::fields::{Roles, Wanted, no_position};
use super::format::header::{HeaderSearch, Opening};
use super::format::json;
use super::format::picker::Picker;
use super::format::rows::Splitter;
use super::format::table::{Table, Tables};
use super::format::{Block, Codec, Format, LONGEST_RECORD, lines};
use super::spaces::SpaceKind;
use super::transport::{Packet, Sender};
use crate::failure::{Failure, Outcome, refuse};

/// What an input has turned out to hold.
#[derive(Clone, Debug)]
pub struct Schema {
    pub space: SpaceKind,
    /// The fields chosen, for the summary.
    pub description: String,
    pub table: Option<Arc<Table>>,
}

/// One sender's bytes that are not yet in a block.
#[derive(Default)]
struct Stream {
    pending: Vec<u8>,
    /// How many of them are whole lines.
    whole: usize,
    lines_done: u64,
    /// Old Macs end lines with a carriage return alone.
    newline: Option<u8>,
    kind: Option<Kind>,
}

enum Kind {
    Json,
    Delimited(Arc<Table>, Splitter),
}

impl Stream {
    fn append(&mut self, mut bytes: Vec<u8>) {
        let searched = self.pending.len();
        // Of an overlong line, enough is kept for the decoder to see that it is.
        if searched - self.whole > LONGEST_RECORD {
            let end = memchr2(b'\n', self.newline.unwrap_or(b'\n'), &bytes);
            bytes.drain(..end.unwrap_or(bytes.len()));
        }
        if self.pending.is_empty() {
            self.pending = bytes;
        } else {
            self.pending.extend_from_slice(&bytes);
        }
        let mut fresh = searched;
        if self.newline.is_none() {
            fresh = searched.saturating_sub(1);
            let end =
                memchr2(b'\n', b'\r', &self.pending[fresh..]).map(|at| &self.pending[fresh + at..]);
            self.newline = match end {
                Some([b'\n', ..] | [_, b'\n' | b'\r', ..]) => Some(b'\n'),
                Some([_, _, ..]) => Some(b'\r'),
                _ => None,
            };
        }
        if let Some(end) = self.newline.and_then(|newline| memrchr(newline, &self.pending[fresh..]))
        {
            self.whole = fresh + end + 1;
        }
    }

    fn newline(&self) -> u8 {
        self.newline.unwrap_or(b'\n')
    }

    /// Takes out the first `len` bytes, and returns them with their first line's number.
    fn take(&mut self, len: usize) -> (Vec<u8>, u64) {
        let rest = self.pending.split_off(len);
        let taken = std::mem::replace(&mut self.pending, rest);
        self.whole = self.whole.saturating_sub(len);
        let first_line = self.lines_done + 1;
        self.lines_done += memchr::memchr_iter(self.newline(), &taken).count() as u64;
        (taken, first_line)
    }
}

/// Reads one input, which may have many senders.
pub struct Reader {
    wanted: Wanted,
    format: Option<Format>,
    all_tables: Tables,
    /// This input's tables, the latest used last.
    tables: Vec<Arc<Table>>,
    json: Arc<Roles>,
    schema: Option<Schema>,
    /// The fields of the first JSON record, while none has had a position.
    fields_seen: Option<Vec<String>>,
    /// `None` for a sender that could not be understood.
    streams: HashMap<Sender, Option<Stream>>,
}

impl Reader {
    pub fn new(wanted: Wanted, format: Option<Format>, all_tables: Tables) -> Self {
        let json = Arc::new(Roles::new(&wanted, None, Comma::Unclear));
        let (tables, schema, fields_seen, streams) = Default::default();
        Self { wanted, format, all_tables, tables, json, schema, fields_seen, streams }
    }

    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// What to say if there have been records, but none with the fields of a position.
    pub fn lacks_position(&self) -> Option<Failure> {
        let seen = self.fields_seen.as_ref().filter(|_| self.schema.is_none())?;
        Some(no_position(&self.wanted, seen))
    }

    /// Takes a packet, and returns the records that it completes. After a failure, the rest of
    /// that sender's bytes are ignored.
    pub fn read(&mut self, sender: Sender, packet: Packet) -> Outcome<Option<Block>> {
        let stream = self.streams.remove(&sender).unwrap_or_else(|| Some(Stream::default()));
        let is_all = !matches!(packet, Packet::Bytes(_));
        let mut block = Ok(None);
        let stream = stream.and_then(|mut stream| {
            let whole_before = stream.whole;
            let is_torn = matches!(packet, Packet::Broken) && stream.whole < stream.pending.len();
            match packet {
                Packet::Bytes(bytes) => stream.append(bytes),
                _ => stream.whole = stream.pending.len(),
            }
            if is_all || stream.whole > whole_before {
                block = self.cut(&mut stream, is_all, is_torn);
            }
            block.is_ok().then_some(stream)
        });
        if !is_all {
            self.streams.insert(sender, stream);
        }
        block
    }

    fn cut(&mut self, stream: &mut Stream, is_all: bool, is_torn: bool) -> Outcome<Option<Block>> {
        if stream.kind.is_none() {
            stream.kind = self.open(stream, is_all)?;
        }
        let (newline, text) = (stream.newline(), &stream.pending[..stream.whole]);
        let (len, codec) = match &mut stream.kind {
            None => return Ok(None),
            Some(Kind::Json) => {
                self.learn_json(text, newline)?;
                (text.len(), Codec::Json(Arc::clone(&self.json)))
            }
            Some(Kind::Delimited(table, splitter)) => {
                let len = if is_all { text.len() } else { splitter.whole_rows(text) };
                (len, Codec::Delimited(Arc::clone(table)))
            }
        };
        // JSON shows by itself whether it is whole; a row may have lost the end of a number.
        let is_torn = is_torn && matches!(codec, Codec::Delimited(_));
        let (bytes, first_line) = stream.take(len);
        let (space, read_at) =
            (self.schema.as_ref().map(|it| it.space), (Instant::now(), SystemTime::now()));
        Ok((len > 0).then_some(Block {
            bytes,
            first_line,
            newline,
            codec,
            space,
            is_torn,
            read_at,
        }))
    }

    /// Works out a sender's format, and takes out its header.
    fn open(&mut self, stream: &mut Stream, is_all: bool) -> Outcome<Option<Kind>> {
        if stream.pending.starts_with("\u{feff}".as_bytes()) {
            stream.take("\u{feff}".len());
        }
        let (newline, text) = (stream.newline(), &stream.pending[..stream.whole]);
        let start = text.trim_ascii_start();
        if self.format == Some(Format::Ndjson) && !start.starts_with(b"[") {
            return Ok(Some(Kind::Json).filter(|_| !start.is_empty()));
        }
        let search = HeaderSearch {
            wanted: &self.wanted,
            newline,
            may_be_json: self.format != Some(Format::Csv) && !start.starts_with(b"["),
            previous: self.tables.last().map(|table| &table.header),
        };
        let (header, skipped) = match search.search(text, is_all)? {
            Opening::Unknown => return Ok(None),
            Opening::Json => return Ok(Some(Kind::Json)),
            Opening::Table(header, skipped) => (header, skipped),
        };
        let preamble: usize = lines(text, newline).take(skipped).map(|line| line.len() + 1).sum();
        stream.take(preamble.min(text.len()));

        if let Some(Schema { space, .. }) =
            self.schema.as_ref().filter(|it| it.space != header.space)
        {
            refuse!("its records are {}, but the earlier ones were {space}", header.space);
        }
        let table = match self.tables.iter().position(|table| table.header == header) {
            Some(known) => self.tables.remove(known),
            None => self.all_tables.add(header, &self.wanted)?,
        };
        self.tables.push(Arc::clone(&table));
        self.learn(table.header.space, table.describe(), Some(Arc::clone(&table)));
        Ok(Some(Kind::Delimited(Arc::clone(&table), table.splitter())))
    }

    /// The first record with the fields of a position settles the space.
    fn learn_json(&mut self, text: &[u8], newline: u8) -> Outcome {
        if self.schema.is_some() {
            return Ok(());
        }
        let roles = Arc::clone(&self.json);
        for record in lines(text, newline).map(json::strip).map(json::without_nan) {
            let mut picker = Picker::new(&roles.names);
            if picker.pick(&record).is_err() {
                continue;
            }
            let has = |name: &str| {
                roles
                    .names
                    .iter()
                    .position(|it| it == name)
                    .and_then(|slot| picker.cell(slot))
                    .is_some()
            };
            if let Some(space) = self.wanted.space_of(has)? {
                let mut chosen = Roles::new(&self.wanted, Some(space), Comma::Unclear);
                let names = chosen.names.clone();
                chosen.settle(|slot| has(&names[slot]));
                self.learn(space, chosen.describe(|slot| names[slot].clone()), None);
                break;
            }
            self.fields_seen = self.fields_seen.take().or_else(|| json::field_names(&record));
        }
        Ok(())
    }

    fn learn(&mut self, space: SpaceKind, description: String, table: Option<Arc<Table>>) {
        if self.schema.is_none() {
            self.json = Arc::new(Roles::new(&self.wanted, Some(space), Comma::Unclear));
            self.schema = Some(Schema { space, description, table });
        }
    }
}
