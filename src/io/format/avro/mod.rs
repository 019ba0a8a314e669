//! Avro data. It is read with its writer's schema, and what a job needs of it becomes JSON.

mod budget;
pub mod logical;

use std::fmt;
use std::io::{BufRead, Read};
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_avro_fast::de::read::SliceRead;
use serde_avro_fast::de::{DeserializerConfig, DeserializerState};

use super::builder::ChunkBuilder;
use super::{LONGEST_RECORD, TOO_LONG, json};
use crate::io::chunk::Flaw;
use crate::io::fields::number::Comma;
use crate::io::fields::value::{Value, close, hyphenated, write_json};
use crate::io::fields::{Roles, is_key, leads_into};
use crate::io::spaces::Named;
use crate::io::zstd;
pub use budget::Budget;
use logical::Logical;

/// No block is larger, packed or unpacked.
pub const LARGEST_BLOCK: usize = 256 << 20;
/// A list that says it is longer is refused unread.
const LONGEST_LIST: usize = 1 << 22;
/// Names take no bytes. A block's JSON is at most so many times its size, and a record or two.
const MOST_GROWTH: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstandard,
}

pub struct Data {
    pub schema: Arc<serde_avro_fast::Schema>,
    pub codec: Codec,
    pub bytes: Vec<u8>,
    pub count: u64,
}

/// Takes one datum off `rest`.
pub fn take<'de, T: DeserializeSeed<'de>>(
    schema: &serde_avro_fast::Schema,
    rest: &mut &'de [u8],
    seed: T,
) -> Result<T::Value, String> {
    let mut config = DeserializerConfig::new(schema);
    config.max_seq_size = LONGEST_LIST;
    let mut state = DeserializerState::with_config(SliceRead::new(rest), config);
    let value = seed.deserialize(state.deserializer()).map_err(|error| error.to_string())?;
    let left = state.into_reader().fill_buf().map_or(0, <[u8]>::len);
    *rest = &rest[rest.len() - left..];
    Ok(value)
}

impl Data {
    fn unpacked(&self) -> Result<Option<Vec<u8>>, Flaw> {
        let read = |reader: &mut dyn Read| {
            let mut bytes = Vec::new();
            reader.take(LARGEST_BLOCK as u64).read_to_end(&mut bytes).map(|_| bytes)
        };
        Ok(Some(match self.codec {
            Codec::Null => return Ok(None),
            Codec::Deflate => read(&mut flate2::bufread::DeflateDecoder::new(&self.bytes[..]))?,
            Codec::Zstandard => read(&mut zstd::Decoder::new(&self.bytes[..]))?,
            Codec::Snappy => {
                let (packed, checksum) = self.bytes.split_last_chunk().ok_or("it is empty")?;
                if snap::raw::decompress_len(packed)? > LARGEST_BLOCK {
                    return Err("it is over 256 MiB".into());
                }
                let (bytes, mut crc) =
                    (snap::raw::Decoder::new().decompress_vec(packed)?, flate2::Crc::new());
                crc.update(&bytes);
                (crc.sum().to_be_bytes() == *checksum)
                    .then_some(bytes)
                    .ok_or("its checksum is wrong")?
            }
        }))
    }

    /// Appends a line for each record, up to the first that cannot be read. With no `roles`, every
    /// field is written.
    pub fn to_json(&self, roles: Option<&Roles>, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let unpacked = self.unpacked()?;
        let (mut rest, mut root) = (unpacked.as_deref().unwrap_or(&self.bytes), Node::default());
        let most =
            rest.len().saturating_mul(MOST_GROWTH).saturating_add(out.len() + LONGEST_RECORD);
        let budget = &Budget::for_bytes(rest.len());
        for _ in 0..self.count {
            let start = out.len();
            if start > most {
                return Err(format!("its records are over {MOST_GROWTH} times its size").into());
            }
            let writer =
                Writer { node: &mut root, roles, budget, limit: start + LONGEST_RECORD, out };
            take(&self.schema, &mut rest, writer).inspect_err(|_| out.truncate(start))?;
            out.push(b'\n');
        }
        Ok(())
    }
}

pub fn decode<S: Named>(data: &Data, roles: &Roles, chunk: &mut ChunkBuilder<S>) {
    let mut text = Vec::new();
    let ended = data.to_json(Some(roles), &mut text);
    json::decode(&text, b'\n', roles, chunk);
    if let Err(Flaw { cause, .. }) = ended {
        // The count may be what is damaged, and each rejection takes memory.
        let read = memchr::memchr_iter(b'\n', &text).count() as u64;
        for offset in (read..data.count).take(data.bytes.len().max(1)) {
            chunk.reject(offset, format!("its Avro block is damaged: {cause}").into(), &[]);
        }
    }
}

/// What is to be done with a field, worked out once for each place in the schema.
#[derive(Default)]
struct Node {
    key: String,
    /// The key as JSON, with its colon.
    written: Vec<u8>,
    path: String,
    is_skipped: bool,
    is_text: bool,
    binary: Binary,
    logical: Option<Logical>,
    members: Vec<Node>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Binary {
    #[default]
    Dropped,
    Kept,
    Geometry,
}

impl Node {
    fn member(&self, key: &str, roles: Option<&Roles>) -> Self {
        if let logical @ Some(_) = Logical::of_field(key) {
            return Self { key: key.into(), is_text: self.is_text, logical, ..Self::default() };
        }
        let path =
            if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) };
        let mut node = Self { key: key.into(), is_text: is_key(key), ..Self::default() };
        write_json(&mut node.written, key);
        node.written.push(b':');
        if let Some(roles @ Roles { names, wanted, .. }) = roles {
            let slot = names.iter().position(|name| name.eq_ignore_ascii_case(&path));
            let is_kin = |name: &String| leads_into(&path, name) || leads_into(name, &path);
            node.is_skipped = slot.is_none()
                && path != "properties"
                && self.path != "properties"
                && !wanted.keeps(&path, false)
                && !names.iter().chain(&wanted.kept_fields).any(is_kin);
            node.is_text |= slot.is_some() && slot == roles.id_slot();
            node.binary = match slot {
                Some(slot) if roles.position.is_outline(slot) => Binary::Geometry,
                _ if slot.is_some() || wanted.keeps(&path, true) => Binary::Kept,
                _ => Binary::Dropped,
            };
        }
        Self { path, ..node }
    }
}

/// Writes one value, or nothing if it is dropped.
struct Writer<'a> {
    node: &'a mut Node,
    roles: Option<&'a Roles>,
    budget: &'a Budget,
    limit: usize,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    #[inline]
    fn write<E>(self, value: Value) -> Result<(), E> {
        if self.node.is_text { value.as_name() } else { value }.write_json(self.out);
        Ok(())
    }

    /// Ends a member or an item that began at `start`, with its value at `value`.
    #[inline]
    fn end_item<E: de::Error>(&mut self, start: usize, value: usize) -> Result<(), E> {
        match self.out.len() {
            len if len > self.limit => return Err(E::custom(TOO_LONG)),
            len if len == value => self.out.truncate(start),
            _ => self.out.push(b','),
        }
        Ok(())
    }

    fn close<E>(self, bracket: u8) -> Result<(), E> {
        close(self.out, bracket);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    #[inline]
    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.budget.spend()?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Writer<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.write(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.write(Value::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        match self.node.logical {
            None => self.write(Value::Int(value)),
            // As a number, a date too far off to spell would pass for seconds.
            Some(_) => self.write(
                logical::date(value).as_ref().map_or(Value::Null, |it| Value::Text(it.as_bytes())),
            ),
        }
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.write(Value::Int(value as i64))
    }

    fn visit_f32<E>(self, value: f32) -> Result<(), E> {
        self.write(Value::Single(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.write(Value::Double(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.write(Value::Text(value.as_bytes()))
    }

    fn visit_bytes<E: de::Error>(self, value: &[u8]) -> Result<(), E> {
        match self.node.binary {
            _ if let Some(Logical::Decimal { scale }) = self.node.logical => {
                let digits = logical::decimal(value, scale)
                    .ok_or_else(|| E::custom("a decimal is too long"))?;
                self.write(Value::Loose(&digits, Comma::Unclear))
            }
            _ if self.node.logical.is_some() => self.write(Value::Text(&hyphenated(value))),
            Binary::Dropped if self.roles.is_some() => Ok(()),
            Binary::Dropped => self.write(Value::Null),
            Binary::Kept => self.write(Value::Bytes(value)),
            Binary::Geometry => self.write(Value::Wkb(value)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.out.push(b'[');
        loop {
            let start = self.out.len();
            let item = Writer { node: self.node, out: self.out, ..self };
            if items.next_element_seed(item)?.is_none() {
                return self.close(b']');
            }
            self.end_item(start, start)?;
        }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        self.out.push(b'{');
        for at in 0.. {
            if map.next_key_seed(Key { parent: self.node, at, roles: self.roles })?.is_none() {
                break;
            }
            let (node, start) = (&mut self.node.members[at], self.out.len());
            if node.is_skipped {
                map.next_value_seed(self.budget)?;
                continue;
            }
            // The record around it is only a mark.
            if node.logical.is_some() && at == 0 {
                self.out.pop();
                map.next_value_seed(Writer { node, out: self.out, ..self })?;
                let more = map.next_key::<de::IgnoredAny>()?;
                return more
                    .map_or(Ok(()), |_| Err(de::Error::custom("a name starts with a zero")));
            }
            self.out.extend_from_slice(&node.written);
            let value = self.out.len();
            map.next_value_seed(Writer { node, out: self.out, ..self })?;
            self.end_item(start, value)?;
        }
        self.close(b'}')
    }
}

/// Makes sure that the parent's member `at` is the one for the next key.
struct Key<'a> {
    parent: &'a mut Node,
    at: usize,
    roles: Option<&'a Roles>,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    #[inline]
    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a name")
    }

    #[inline]
    fn visit_str<E>(self, key: &str) -> Result<(), E> {
        if self.parent.members.get(self.at).is_none_or(|known| known.key != key) {
            let member = self.parent.member(key, self.roles);
            self.parent.members.truncate(self.at);
            self.parent.members.push(member);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The JSON of one record, whose fields `a`, `b` and so on have these types.
    fn read(
        types: &[serde_json::Value],
        bytes: &[u8],
        roles: Option<&Roles>,
    ) -> Result<String, Flaw> {
        let field = |(kind, name)| json!({"name": name, "type": kind});
        let fields: Vec<_> = types.iter().zip('a'..).map(field).collect();
        let schema = json!({"type": "record", "name": "r", "namespace": "n", "fields": fields});
        let schema = Arc::new(logical::marked(&schema.to_string()).parse().unwrap());
        let (data, mut text) =
            (Data { schema, codec: Codec::Null, bytes: bytes.into(), count: 1 }, Vec::new());
        data.to_json(roles, &mut text).map(|()| String::from_utf8(text).unwrap().trim().into())
    }

    #[test]
    fn dates_decimals_and_uuids_are_spelled_out() {
        let types = [
            json!(["null", {"type": "int", "logicalType": "date"}]),
            json!({"type": "bytes", "logicalType": "decimal", "precision": 9}),
            json!({"type": "bytes", "logicalType": "decimal", "precision": 65, "scale": 30}),
            json!({"type": "fixed", "name": "f", "size": 1, "logicalType": "decimal", "precision": 2, "scale": 2}),
            json!({"type": "array", "items": "n.f"}),
            json!({"type": "fixed", "name": "u", "size": 16, "logicalType": "uuid"}),
        ];
        let two_to_the_128 = [&[34, 1][..], &[0; 16]].concat();
        let bytes =
            [&[2, 62, 4, 0xff, 0][..], &two_to_the_128, &[0xfb, 2, 7, 0], &[0xab; 16]].concat();
        assert_eq!(
            read(&types, &bytes, None).unwrap(),
            r#"{"a":"1970-02-01","b":-256,"c":340282366.920938463463374607431768211456,"d":-0.05,"e":[0.07],"f":"abababab-abab-abab-abab-abababababab"}"#
        );
    }

    #[test]
    fn billions_of_nulls_are_rejected_even_where_they_are_not_needed() {
        let lists = [json!({"type": "array", "items": {"type": "array", "items": "null"}})];
        // 8,192 lists of a million each.
        let bytes = [&[0x80, 0x80, 1][..], &[0x80, 0x80, 0x80, 1, 0].repeat(8192), &[0]].concat();
        for roles in [None, Some(&Roles::new(&Default::default(), None))] {
            assert!(
                read(&lists, &bytes, roles).unwrap_err().cause.contains("more values than bytes")
            );
            assert!(read(&lists, &[2, 6, 0, 0], roles).is_ok());
        }
    }

    #[test]
    fn records_that_take_no_bytes_cannot_fill_memory() {
        let field = serde_json::json!({"name": "a".repeat(1 << 16), "type": "null"});
        let schema = serde_json::json!({"type": "record", "name": "r", "fields": [field]});
        let schema = Arc::new(schema.to_string().parse().unwrap());
        let (data, mut text) =
            (Data { schema, codec: Codec::Null, bytes: vec![0], count: 1024 }, Vec::new());
        assert!(data.to_json(None, &mut text).is_err());
        assert!(text.len() < 2 * LONGEST_RECORD && text.ends_with(b"null}\n"));
    }
}
