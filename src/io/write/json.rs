//! Results as NDJSON and GeoJSON.

use super::{Encoder, Encoding, MatchLine, Member, PairLine, RowReader};
use crate::io::fields::value::{Value, close, write_json};
use crate::io::kept::Kept;

impl Encoder<'_> {
    pub(super) fn json_pair(&mut self, pair: &PairLine) {
        self.out.push(b'{');
        if let Some(event) = pair.event() {
            for part in [r#""event":""#, event, r#"","#] {
                self.out.extend_from_slice(part.as_bytes());
            }
        }
        self.out.extend_from_slice(b"\"left\":");
        self.json_record(pair.records[0]);
        self.out.extend_from_slice(b",\"right\":");
        self.json_record(pair.records[1]);
        if let Some(meeting) = pair.meeting.filter(|_| self.style.shows_meetings()) {
            self.json_field("distance", meeting.distance);
            for (axis, coordinate) in self.style.space.axes().iter().zip(meeting.position) {
                self.json_field(axis, coordinate);
            }
            if self.style.has_time {
                self.out.extend_from_slice(b",\"time\":");
                meeting.time().write_json(&mut self.out);
            }
        }
        if let Some(encounter) = pair.encounter {
            self.json_field("keys", encounter.keys.each_ref().map(|key| key.as_str()));
            self.out.extend_from_slice(b",\"first\":");
            Value::Time(encounter.first).write_json(&mut self.out);
            self.out.extend_from_slice(b",\"last\":");
            Value::Time(encounter.last).write_json(&mut self.out);
            self.json_field("pairs", encounter.pairs);
        }
        if pair.is_partial {
            self.json_field("partial", true);
        }
        self.out.push(b'}');
    }

    pub(super) fn json_match(&mut self, found: &MatchLine) {
        self.out.extend_from_slice(b"{\"members\":[");
        for member in &found.members {
            match member {
                Member::Record(record) => self.json_record(*record),
                Member::Pair(PairLine { records: [left, right], .. }) if self.style.ids_only => {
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
        close(&mut self.out, b']');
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

    /// A feature at one position or several. In a collection, its comma comes first, so that its
    /// line is whole at once.
    pub(super) fn feature(&mut self, positions: &[[f64; 3]], properties: impl FnOnce(&mut Self)) {
        if !std::mem::take(&mut self.is_first) && self.style.encoding == Encoding::Geojson {
            self.out.push(b',');
        }
        self.out.extend_from_slice(br#"{"type":"Feature","geometry":{"type":"#);
        let axes = self.style.space.axes().len();
        if let [position] = positions {
            self.out.extend_from_slice(br#""Point""#);
            self.json_field("coordinates", &position[..axes]);
        } else {
            self.out.extend_from_slice(br#""MultiPoint""#);
            self.json_field(
                "coordinates",
                positions.iter().map(|it| &it[..axes]).collect::<Vec<_>>(),
            );
        }
        self.out.extend_from_slice(br#"},"properties":"#);
        properties(self);
        self.out.push(b'}');
    }

    #[inline]
    fn json_record(&mut self, record: Kept) {
        write_record(record, &mut self.rows, &mut self.out);
    }
}

#[inline]
pub(super) fn write_record(record: Kept, rows: &mut RowReader, out: &mut Vec<u8>) {
    match record {
        Kept::Nothing => Value::Null.write_json(out),
        Kept::Json(text) => out.extend_from_slice(text),
        Kept::Id(id) => Value::Text(id).write_json(out),
        Kept::Number(number) => Value::Serial(number as i64).write_json(out),
        Kept::Row(..) | Kept::Values(..) => {
            out.push(b'{');
            rows.each_field(record, |output, value| {
                out.extend_from_slice(&output.key);
                value.write_json(out);
                out.push(b',');
            });
            close(out, b'}');
        }
    }
}
