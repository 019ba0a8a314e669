//! The tables of a VOTable document.

mod fields;

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::{memchr, memrchr};
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::{End, Framer, Intake};
use crate::failure::{Failure, Outcome, fail, quoted};
use crate::io::chunk::Place;
use crate::io::format::xml::{self, Stream, TableData};
use crate::io::format::{LONGEST_RECORD, Records};
use crate::io::table::{Header, Table};
use fields::Fields;

/// Stands in markup for a byte that is not UTF-8, which does no harm in text that is not needed.
const NOT_UTF8: char = '\x1a';

#[derive(Default)]
pub struct Votable {
    pending: Vec<u8>,
    has_begun: bool,
    has_ended: bool,
    fields: Fields,
    is_in_field: bool,
    has_flags: bool,
    /// The text of the service's error, if it reports one.
    error: Option<String>,
    /// The same as a cone search reports it. Beside rows, it is only something called "Error".
    search_error: Option<String>,
    data: Option<Data>,
    rows_done: u64,
    first: Option<Outcome<Arc<Table>>>,
}

/// The rows being read, which are passed over if they have no `table`.
struct Data {
    table: Option<Arc<Table>>,
    stream: Stream,
    /// The namespace's prefix, if the rows are elements; else they are in base 64.
    prefix: Option<String>,
    decoded: Vec<u8>,
}

impl Framer for Votable {
    fn push(&mut self, bytes: Vec<u8>, intake: &mut Intake) -> Outcome {
        super::append(&mut self.pending, bytes);
        while match self.data.take() {
            None => self.read_markup(intake)?,
            Some(data) => self.read_data(data, intake)?,
        } {}
        if self.pending.len().max(self.data.as_ref().map_or(0, |it| it.decoded.len()))
            > LONGEST_RECORD
        {
            fail!(
                "the VOTable has a row or an element of over 16 MiB, after row {}",
                self.rows_done
            );
        }
        Ok(())
    }

    fn end(&mut self, _: End, _: &mut Intake) -> Outcome {
        let search_error = self.search_error.as_ref().filter(|_| self.rows_done == 0);
        match (self.error.as_ref().or(search_error), self.first.take()) {
            _ if !self.has_begun => fail!("it is not a VOTable: it has no VOTABLE element"),
            (Some(error), _) => {
                fail!("the service that made it reports an error: {}", quoted(error.trim()))
            }
            _ if !self.has_ended => fail!("the VOTable is cut short after row {}", self.rows_done),
            (_, Some(first)) => first.map(drop),
            // A query that finds nothing may leave the data out.
            (_, None) => Ok(()),
        }
    }

    fn held(&self) -> usize {
        self.pending.len() + self.data.as_ref().map_or(0, |data| data.decoded.len())
    }
}

impl Votable {
    /// Reads what is outside the data, and returns whether it has come to some.
    fn read_markup(&mut self, intake: &mut Intake) -> Outcome<bool> {
        let pending = std::mem::take(&mut self.pending);
        let mut markup = String::new();
        for chunk in pending[..memrchr(b'>', &pending).map_or(0, |at| at + 1)].utf8_chunks() {
            markup.push_str(chunk.valid());
            markup.extend(chunk.invalid().iter().map(|_| NOT_UTF8));
        }
        let mut reader = quick_xml::Reader::from_str(&markup);
        let config = reader.config_mut();
        (config.check_end_names, config.allow_unmatched_ends, config.allow_dangling_amp) =
            (false, true, true);
        // The reader passes over a byte order mark without counting it.
        let start = if pending.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        let (mut done, mut is_in_error) = (0, false);
        while self.data.is_none() {
            match reader.read_event() {
                Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => break,
                Err(error) => fail!("it is not a sound VOTable: {error}"),
                Ok(Event::Start(tag)) => is_in_error = self.open(&tag, false, intake)?,
                Ok(Event::Empty(tag)) => _ = self.open(&tag, true, intake)?,
                Ok(Event::End(tag)) => {
                    (self.is_in_field, is_in_error) =
                        (self.is_in_field && tag.local_name().as_ref() != "FIELD", false);
                    self.has_ended |= tag.local_name().as_ref() == "VOTABLE";
                }
                Ok(text @ (Event::Text(_) | Event::CData(_))) if is_in_error => {
                    self.error.get_or_insert_default().push_str(&text);
                }
                Ok(Event::Comment(text)) => self.fields.note_comment(&text),
                Ok(_) => {}
            }
            done = start + reader.buffer_position() as usize;
        }
        self.pending = pending[done..].to_vec();
        Ok(self.data.is_some())
    }

    /// Returns whether the element holds the service's error.
    fn open(&mut self, tag: &BytesStart, is_empty: bool, intake: &mut Intake) -> Outcome<bool> {
        let get = |name: &str| {
            let attribute = tag.try_get_attribute(name).ok().flatten();
            attribute
                .and_then(|it| {
                    Some(it.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
                })
                .unwrap_or_default()
        };
        match tag.local_name().as_ref() {
            "VOTABLE" => self.has_begun = true,
            _ if !self.has_begun => fail!(
                "it is not a VOTable: it starts with the element {}",
                quoted(tag.name().as_ref())
            ),
            "TIMESYS" => self.fields.add_time_system(get("ID"), &get("timeorigin")),
            "TABLE" => self.fields.start_table(get("ID"), &get("ref"))?,
            "FIELD" => {
                self.fields.add(get)?;
                self.is_in_field = !is_empty;
            }
            "VALUES" if self.is_in_field => self.fields.set_null(&get("null")),
            "INFO" | "PARAM"
                if get("name") == "Error" && matches!(&*get("datatype"), "" | "char") =>
            {
                self.search_error.get_or_insert(get("value"));
            }
            "INFO" if get("name") == "QUERY_STATUS" => match get("value").as_str() {
                "OVERFLOW" => intake.warn("the service that made it says that it left rows out")?,
                "ERROR" => {
                    self.error.get_or_insert_default();
                    return Ok(true);
                }
                _ => {}
            },
            kind @ ("BINARY" | "BINARY2") => self.has_flags = kind == "BINARY2",
            "FITS" | "PARQUET" => fail!(
                "its rows are in another format inside it; save it as TABLEDATA, BINARY or BINARY2"
            ),
            "STREAM" if !get("href").is_empty() => {
                fail!("its rows are at another address, which conjunct does not follow")
            }
            kind @ ("TABLEDATA" | "STREAM") => {
                let (columns, fields) =
                    (self.fields.columns(), self.fields.layout(kind == "STREAM")?);
                intake.format = "VOTable";
                let table = intake
                    .one_of_many(Header::new(columns, None, &intake.wanted), &mut self.first)?;
                let prefix = tag
                    .name()
                    .as_ref()
                    .strip_suffix(kind)
                    .filter(|_| kind == "TABLEDATA")
                    .map(String::from);
                let stream = Stream { fields, has_flags: self.has_flags };
                self.data =
                    (!is_empty).then_some(Data { table, stream, prefix, decoded: Vec::new() });
            }
            _ => {}
        }
        Ok(false)
    }

    /// Reads whole rows, and returns whether they were the last.
    fn read_data(&mut self, mut data: Data, intake: &mut Intake) -> Outcome<bool> {
        let (records, rows, weight, is_last): (
            Box<dyn crate::io::format::typed::TypedRows>,
            _,
            _,
            _,
        );
        if let Some(prefix) = &data.prefix {
            let (found, end) = xml::find_rows(&self.pending, prefix);
            let whole = end.or(found.last().map(|row| row.end));
            let text = super::take(&mut self.pending, whole.unwrap_or(0));
            (rows, weight, is_last) = (found.len(), text.len(), end.is_some());
            records =
                Box::new(TableData { text, rows: found, fields: Arc::clone(&data.stream.fields) });
        } else {
            let end = memchr(b'<', &self.pending);
            self.decode(end, &mut data.decoded)?;
            let mut rest = &data.decoded[..];
            rows = std::iter::from_fn(|| data.stream.take_row(&mut rest, |_| {})).count();
            (weight, is_last) = (data.decoded.len() - rest.len(), end.is_some());
            records = Box::new((data.stream.clone(), super::take(&mut data.decoded, weight)));
        }
        if let Some(table) = data.table.clone().filter(|_| rows > 0) {
            intake.add(Records::Typed(table, records), Place::Row(self.rows_done + 1), weight)?;
            self.rows_done += rows as u64;
        }
        if is_last && !data.decoded.is_empty() {
            fail!(
                "the VOTable's stream does not fit its fields: it ends inside row {}",
                self.rows_done + 1
            );
        }
        self.data = (!is_last).then_some(data);
        Ok(is_last)
    }

    /// Decodes the base 64 up to its `end`, or else its whole groups of four.
    fn decode(&mut self, end: Option<usize>, decoded: &mut Vec<u8>) -> Outcome {
        let len = end.unwrap_or(self.pending.len());
        let (spaced, mut text) = (super::take(&mut self.pending, len), Vec::with_capacity(len));
        for line in crate::io::format::lines(&spaced, b'\n') {
            text.extend_from_slice(line.trim_ascii());
        }
        if end.is_none() {
            self.pending = text.split_off(text.len() / 4 * 4);
        }
        // Some writers pad each piece that they encode.
        let (mut start, groups) = (0, memchr::memchr_iter(b'=', &text).map(|at| (at | 3) + 1));
        for end in groups.chain([text.len()]).map(|end| end.min(text.len())) {
            STANDARD.decode_vec(&text[std::mem::replace(&mut start, end)..end], decoded).map_err(
                |_| {
                    Failure::Run(format!(
                        "the VOTable's stream is not base 64, after row {}",
                        self.rows_done
                    ))
                },
            )?;
        }
        Ok(())
    }
}
