//! Results as NDJSON.

use super::cell::{write_if_number, write_json, write_time};
use super::{Encoder, MatchLine, Member, PairLine};
use crate::io::kept::Kept;

impl Encoder<'_> {
    pub(super) fn json_pair(&mut self, pair: &PairLine) {
        self.out.extend_from_slice(b"{\"left\":");
        self.json_record(pair.records[0]);
        self.out.extend_from_slice(b",\"right\":");
        self.json_record(pair.records[1]);
        if let Some(meeting) = &pair.meeting {
            self.json_field("distance", meeting.distance);
            for (axis, coordinate) in self.style.space.axes().iter().zip(meeting.position) {
                self.json_field(axis, coordinate);
            }
            if self.style.has_time {
                self.out.extend_from_slice(b",\"time\":\"");
                write_time(&mut self.out, meeting.time);
                self.out.push(b'"');
            }
        }
        self.out.push(b'}');
    }

    pub(super) fn json_match(&mut self, found: &MatchLine) {
        self.out.extend_from_slice(b"{\"members\":[");
        for member in &found.members {
            match member {
                Member::Record(record) => self.json_record(*record),
                Member::Pair(PairLine { records: [left, right], meeting: None }) => {
                    self.out.push(b'[');
                    self.json_record(*left);
                    self.out.push(b',');
                    self.json_record(*right);
                    self.out.push(b']');
                }
                Member::Pair(pair) => self.json_pair(pair),
            }
            self.out.push(b',');
        }
        self.close(b']');
        self.json_field("size", found.size);
        self.json_field("size_range", found.size_range);
        self.json_field("residual", found.residual);
        self.json_field("mirrored", found.mirrored);
        self.out.push(b'}');
    }

    /// Writes a field after an earlier one. Its name needs no escapes.
    #[inline]
    fn json_field(&mut self, name: &str, value: impl serde::Serialize) {
        for part in [",\"", name, "\":"] {
            self.out.extend_from_slice(part.as_bytes());
        }
        write_json(&mut self.out, value);
    }

    #[inline]
    fn json_record(&mut self, record: Kept) {
        let out = &mut self.out;
        match record {
            Kept::Json(text) => out.extend_from_slice(text),
            Kept::Id(id) => write_string(out, id),
            Kept::Number(number) => {
                out.push(b'"');
                write_json(out, number);
                out.push(b'"');
            }
            Kept::Row(table, row) => {
                let (table, cells) = self.rows.read(table, row);
                out.push(b'{');
                for ((name, is_text), cell) in table.fields(cells) {
                    write_json(out, name);
                    out.push(b':');
                    if cell.is_empty() {
                        out.extend_from_slice(b"null");
                    } else if *is_text || !write_if_number(out, cell, table.comma()) {
                        write_string(out, cell);
                    }
                    out.push(b',');
                }
                self.close(b'}');
            }
        }
    }

    #[inline]
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

#[inline]
pub(super) fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    write_json(out, String::from_utf8_lossy(text));
}
