//! Avro containers, and Confluent's frames: a zero, the number of a schema, and one record.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

use serde_avro_fast::Schema;

use super::{End, Framer, Intake};
use crate::failure::{Outcome, fail, quoted};
use crate::io::chunk::Place;
use crate::io::format::avro::{Budget, Codec, Data, LARGEST_BLOCK, take};
use crate::io::format::{LONGEST_RECORD, Records};

const MAGIC: &[u8] = b"Obj\x01";
const SYNC: usize = 16;

/// A container's own parts are Avro too.
static PARTS: LazyLock<Option<[Schema; 2]>> = LazyLock::new(|| {
    Some([r#"{"type":"map","values":"bytes"}"#.parse().ok()?, r#""long""#.parse().ok()?])
});

#[derive(Default)]
pub struct Avro {
    pending: Vec<u8>,
    container: Option<(Arc<Schema>, Codec, [u8; SYNC])>,
    records: u64,
}

impl Framer for Avro {
    fn push(&mut self, bytes: Vec<u8>, intake: &mut Intake) -> Outcome {
        super::append(&mut self.pending, bytes);
        intake.format = "Avro";
        let pending = std::mem::take(&mut self.pending);
        let mut rest = &pending[..];
        while let Some(after) = match rest {
            [] => None,
            // As the count of a block, its first byte would be negative.
            [b'O', ..] => self.header(rest, intake)?,
            _ if self.container.is_some() => self.block(rest, intake)?,
            [0, ..] => self.frame(rest, intake)?,
            _ => fail!("it is not Avro: it starts neither as a container nor as a Confluent frame"),
        } {
            rest = after;
        }
        let done = pending.len() - rest.len();
        self.pending = pending;
        super::discard(&mut self.pending, done);
        if self.pending.len()
            > self.container.as_ref().map_or(LONGEST_RECORD, |_| LARGEST_BLOCK + 64)
        {
            return self.end(End::Broken, intake);
        }
        Ok(())
    }

    fn end(&mut self, _: End, _: &mut Intake) -> Outcome {
        match self.pending[..] {
            [] => Ok(()),
            [b'O', ..] => fail!("the Avro container is cut short or damaged in its header"),
            _ => fail!(
                "the Avro is cut short, or does not fit its schema, after record {}",
                self.records
            ),
        }
    }

    fn held(&self) -> usize {
        self.pending.len()
    }
}

/// Each of these reads one thing, and returns what follows, unless it is not all there.
impl Avro {
    fn header<'a>(&mut self, bytes: &'a [u8], intake: &mut Intake) -> Outcome<Option<&'a [u8]>> {
        let (Some(mut rest), Some([map, _])) = (bytes.strip_prefix(MAGIC), &*PARTS) else {
            return Ok(None);
        };
        let Ok(said) = take(map, &mut rest, PhantomData::<HashMap<&str, &[u8]>>) else {
            return Ok(None);
        };
        let Some((sync, rest)) = rest.split_first_chunk() else { return Ok(None) };
        let codec = match said.get("avro.codec").copied() {
            None | Some(b"null") => Codec::Null,
            Some(b"deflate") => Codec::Deflate,
            Some(b"snappy") => Codec::Snappy,
            Some(b"zstandard") => Codec::Zstandard,
            Some(other) => fail!(
                "its Avro codec is {}; conjunct reads null, deflate, snappy and zstandard",
                quoted(other)
            ),
        };
        let schema = intake.registry.parse(said.get("avro.schema").copied().unwrap_or_default())?;
        self.container = Some((schema, codec, *sync));
        Ok(Some(rest))
    }

    fn block<'a>(&mut self, mut rest: &'a [u8], intake: &mut Intake) -> Outcome<Option<&'a [u8]>> {
        let (Some((schema, codec, sync)), Some([_, long])) = (&self.container, &*PARTS) else {
            return Ok(None);
        };
        let [Ok(count), Ok(len)] = [(); 2].map(|()| take(long, &mut rest, PhantomData::<i64>))
        else {
            return Ok(None);
        };
        let damaged = |records| fail!("the Avro container is damaged after record {records}");
        if len > LARGEST_BLOCK as i64 {
            fail!(
                "the Avro container is damaged, or has a block of over 256 MiB, after record {}",
                self.records
            );
        }
        // No codec packs records that have a position a thousand to a byte.
        if len < 0 || !(0..=(1024 * len).min(1 << 26)).contains(&count) {
            return damaged(self.records);
        }
        let Some((bytes, (marker, rest))) = rest
            .split_at_checked(len as usize)
            .and_then(|it| Some((it.0, it.1.split_first_chunk()?)))
        else {
            return Ok(None);
        };
        if marker != sync {
            return damaged(self.records);
        }
        let data = Data {
            schema: Arc::clone(schema),
            codec: *codec,
            bytes: bytes.into(),
            count: count as u64,
        };
        self.add(data, intake).map(|()| Some(rest))
    }

    fn frame<'a>(&mut self, bytes: &'a [u8], intake: &mut Intake) -> Outcome<Option<&'a [u8]>> {
        let Some((&[_, a, b, c, d], datum)) = bytes.split_first_chunk() else { return Ok(None) };
        let (schema, lead_in) = intake.registry.fetch(u32::from_be_bytes([a, b, c, d]))?;
        let mut datum = std::borrow::Cow::from(datum);
        if !lead_in.is_empty() {
            datum = [&lead_in, &datum[..]].concat().into();
        }
        // Only the schema says where a frame ends.
        let mut rest = &datum[..];
        if take(&schema, &mut rest, &Budget::for_bytes(datum.len())).is_err() {
            return Ok(None);
        }
        let data = Data {
            schema,
            codec: Codec::Null,
            bytes: datum[..datum.len() - rest.len()].into(),
            count: 1,
        };
        self.add(data, intake).map(|()| Some(&bytes[bytes.len() - rest.len()..]))
    }

    fn add(&mut self, data: Data, intake: &mut Intake) -> Outcome {
        let (place, weight) = (Place::Record(self.records + 1), data.bytes.len());
        self.records += data.count;
        intake.add(Records::Avro(data), place, weight)
    }
}
