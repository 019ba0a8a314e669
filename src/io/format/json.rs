//! One JSON object a line. Only the fields that have a role are decoded.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::builder::ChunkBuilder;
use super::picker::Picker;
use super::{DEEPEST_RECORD, TOO_DEEP, lines};
use crate::io::fields::value::{Value, close, write_json};
use crate::io::fields::{Roles, Slot, Wanted, leads_into, number};
use crate::io::kept::Kept;
use crate::io::spaces::Named;

/// Objects deeper than this are not taken apart.
const DEEPEST_FIELD: usize = 8;

pub fn decode<S: Named>(text: &[u8], newline: u8, roles: &Roles, chunk: &mut ChunkBuilder<S>) {
    let mut picker = Picker::new(&roles.names);
    chunk.expect_lines(text, newline);
    for (bytes, offset) in lines(text, newline).zip(0..) {
        let record = strip(bytes);
        if record.is_empty() || record.starts_with(b"#") || !chunk.admits(offset, bytes) {
            continue;
        }
        if record.len() > 2 * DEEPEST_RECORD && is_too_deep(record) {
            chunk.reject(offset, TOO_DEEP.into(), record);
            continue;
        }
        let Err(flaw) = picker.pick(record) else {
            add(offset, record, &picker, roles, chunk);
            continue;
        };
        let (mended, mut picker) = (without_nan(record), Picker::new(&roles.names));
        match picker.pick(&mended) {
            Ok(()) => add(offset, &mended, &picker, roles, chunk),
            Err(_) => chunk.reject(offset, flaw, record),
        }
    }
}

fn is_too_deep(record: &[u8]) -> bool {
    let (mut depth, mut is_in_string, mut is_escaped) = (0usize, false, false);
    let goes_too_deep = |&byte: &u8| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > DEEPEST_RECORD
    };
    // Few records have that many brackets at all, and those are quick to count.
    memchr::memchr2_iter(b'[', b'{', record).nth(DEEPEST_RECORD).is_some()
        && record.iter().any(goes_too_deep)
}

#[inline]
fn add<S: Named>(
    offset: u64,
    record: &[u8],
    picker: &Picker,
    roles: &Roles,
    chunk: &mut ChunkBuilder<S>,
) {
    if picker.cell(roles.kind) == Some(b"FeatureCollection") {
        let cause =
            "it is a whole FeatureCollection, among single records; give it a file of its own";
        return chunk.reject(offset, cause.into(), record);
    }
    for (&slot, place) in roles.named.iter().zip(0..) {
        chunk.note_named_fields(u64::from(picker.cell(slot).is_some()) << place);
    }
    let (first, mut known) = (roles.position.first(), [0.0; 4]);
    for (known, &slot) in known.iter_mut().zip(first) {
        *known = picker.cell(slot).and_then(number::plain).unwrap_or(f64::NAN);
    }
    let reading = roles.read(
        &known[..first.len()],
        |slot| field(record, picker, roles, slot),
        chunk.arrival,
        &mut chunk.more,
    );
    chunk.push(offset, reading, Kept::Json(record), |out| {
        if roles.wanted.kept_fields.is_empty() {
            return Kept::Json(record).write(out);
        }
        Kept::Json(b"{").write(out);
        cut(record, "", &roles.wanted, out);
    });
}

/// The value of a field. A bare GeoJSON geometry is its own `geometry`.
#[inline(always)]
pub fn field<'a>(
    record: &'a [u8],
    picker: &'a Picker,
    roles: &Roles,
    slot: Slot,
) -> Option<Value<'a>> {
    const GEOMETRIES: [&str; 7] = [
        "Point",
        "LineString",
        "Polygon",
        "MultiPoint",
        "MultiLineString",
        "MultiPolygon",
        "GeometryCollection",
    ];
    let whole = || {
        let kind = picker.cell(roles.kind).filter(|_| roles.names[slot] == "geometry")?;
        GEOMETRIES.iter().any(|it| it.as_bytes() == kind).then_some(record)
    };
    picker.cell(slot).or_else(whole).map(Value::Text)
}

/// The same, by one of the roles' names.
pub fn named<'a>(
    record: &'a [u8],
    picker: &'a Picker,
    roles: &Roles,
    name: &str,
) -> Option<Value<'a>> {
    field(record, picker, roles, roles.names.iter().position(|it| it == name)?)
}

/// Writes the kept members of an object that has been opened, and closes it. A feature's
/// properties count as its own.
fn cut(object: &[u8], parent: &str, wanted: &Wanted, out: &mut Vec<u8>) {
    each_member(object, parent.is_empty(), &mut |key, value| {
        let path = if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") };
        let is_parent =
            value.starts_with(b"{") && wanted.kept_fields.iter().any(|it| leads_into(&path, it));
        let is_kept = wanted.keeps(&path, false);
        if is_kept || is_parent {
            write_json(out, key);
            out.push(b':');
            out.extend_from_slice(if is_kept { value } else { b"{" });
            if !is_kept {
                cut(value, &path, wanted, out);
            }
            out.push(b',');
        }
    });
    close(out, b'}');
}

/// Shows `visit` the members of a sound object. Those of a GeoJSON feature that `is_record` are
/// its id, its geometry and its properties.
fn each_member<'a>(object: &'a [u8], is_record: bool, visit: &mut dyn FnMut(&str, &'a [u8])) {
    let mut all = Vec::new();
    _ = members(object, |key, value| all.push((key, value.get().as_bytes())));
    let is_feature =
        is_record && all.iter().any(|(key, value)| key == "type" && *value == b"\"Feature\"");
    for (key, value) in &all {
        match &**key {
            "type" if is_feature => {}
            "properties" if is_feature => each_member(value, false, &mut |inner, value| {
                let is_taken = inner != "type" && all.iter().any(|(key, _)| key == inner);
                if is_taken {
                    visit(&format!("properties.{inner}"), value)
                } else {
                    visit(inner, value)
                }
            }),
            key => visit(key, value),
        }
    }
}

/// Shows `visit` the fields of a sound record, with dotted names for those of the objects in it.
pub fn each_field<'a>(record: &'a [u8], mut visit: impl FnMut(&str, &'a [u8])) {
    fn walk<'a>(
        object: &'a [u8],
        path: &mut String,
        depth: usize,
        visit: &mut dyn FnMut(&str, &'a [u8]),
    ) {
        let len = path.len();
        each_member(object, depth == 0, &mut |key, value| {
            path.push_str(key);
            if value.starts_with(b"{") && key != "geometry" && depth < DEEPEST_FIELD {
                path.push('.');
                walk(value, path, depth + 1, visit);
            } else {
                visit(path, value);
            }
            path.truncate(len);
        });
    }
    walk(record, &mut String::new(), 0, &mut visit);
}

/// Python writes numbers that JSON lacks as bare words. This makes each a `null`.
#[cold]
pub fn without_nan(mut text: &[u8]) -> Vec<u8> {
    let (mut mended, mut in_string) = (Vec::with_capacity(text.len()), false);
    while let Some(&first) = text.first() {
        let words = [&b"NaN"[..], b"Infinity", b"-Infinity"];
        if let Some(rest) =
            words.iter().filter(|_| !in_string).find_map(|word| text.strip_prefix(*word))
        {
            mended.extend_from_slice(b"null");
            text = rest;
            continue;
        }
        in_string ^= first == b'"';
        let (token, rest) = text.split_at(if first == b'\\' { text.len().min(2) } else { 1 });
        mended.extend_from_slice(token);
        text = rest;
    }
    mended
}

/// A line without its padding, the byte order mark of a file that was appended to another, or the
/// separator that starts each record of a sequence.
pub fn strip(line: &[u8]) -> &[u8] {
    match line {
        [0xef, 0xbb, 0xbf, rest @ ..] | [0x1e, rest @ ..] | rest => rest.trim_ascii(),
    }
}

/// Shows `visit` each member of an object, with its value untouched.
fn members<'a>(
    object: &'a [u8],
    mut visit: impl FnMut(Cow<'a, str>, &'a RawValue),
) -> serde_json::Result<()> {
    read_object(str::from_utf8(object).map_err(de::Error::custom)?, |key, value| {
        visit(key, value);
        Ok(())
    })
}

/// A value as the text of a cell: a string without its quotes, and `null` as nothing.
#[inline]
pub fn text(value: &[u8]) -> Cow<'_, [u8]> {
    match value {
        b"null" => Cow::Borrowed(&[]),
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Cow::Borrowed(inner),
        raw @ [b'"', inner @ .., b'"'] => serde_json::from_slice::<String>(raw)
            .map_or(Cow::Borrowed(inner), |unescaped| Cow::Owned(unescaped.into_bytes())),
        raw => Cow::Borrowed(raw),
    }
}

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<F>(F);

impl<'a, F: FnMut(Cow<'a, str>, &'a RawValue) -> serde_json::Result<()>> Visitor<'a>
    for Members<F>
{
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    #[inline]
    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<(), M::Error> {
        while let Some((Key(key), value)) = map.next_entry()? {
            (self.0)(key, value).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}

#[inline]
pub(super) fn read_object<'a>(
    object: &'a str,
    visit: impl FnMut(Cow<'a, str>, &'a RawValue) -> serde_json::Result<()>,
) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(object);
    reader.deserialize_map(Members(visit))?;
    reader.end()
}
