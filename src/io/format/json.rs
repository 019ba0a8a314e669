//! One JSON object a line. Only the fields that have a role are decoded.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Block, ChunkBuilder, lines};
use crate::io::chunk::Flaw;
use crate::io::fields::{Reading, Roles};
use crate::io::kept::Kept;
use crate::io::spaces::Named;

pub fn decode<S: Named>(block: &Block, roles: &Roles, chunk: &mut ChunkBuilder<S>) {
    let mut picker = Picker::new(&roles.names);
    for (bytes, line) in lines(&block.bytes, block.newline).zip(block.first_line..) {
        let record = strip(bytes);
        if record.is_empty() || record.starts_with(b"#") || !chunk.admits(line, bytes) {
            continue;
        }
        let Err(flaw) = picker.pick(record) else {
            chunk.push(line, picker.read(roles, block), Kept::Json(record));
            continue;
        };
        let (mended, mut picker) = (without_nan(record), Picker::new(&roles.names));
        match picker.pick(&mended) {
            Ok(()) => chunk.push(line, picker.read(roles, block), Kept::Json(&mended)),
            Err(_) => chunk.reject(line, flaw),
        }
    }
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

/// A line without its padding, or the byte order mark of a file that was appended to another.
pub fn strip(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// Shows `visit` each member of an object, with its value untouched.
pub fn members<'a>(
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
pub fn text(value: &RawValue) -> Cow<'_, [u8]> {
    match value.get().as_bytes() {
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
fn read_object<'a>(
    object: &'a str,
    visit: impl FnMut(Cow<'a, str>, &'a RawValue) -> serde_json::Result<()>,
) -> serde_json::Result<()> {
    let mut reader = serde_json::Deserializer::from_str(object);
    reader.deserialize_map(Members(visit))?;
    reader.end()
}

/// What a key means for the names that are sought.
#[derive(Clone, Debug, Default)]
struct Meaning {
    /// The names that it spells, and whether in the very same letter case.
    slots: Vec<(usize, bool)>,
    /// Whether some dotted name leads into its value.
    is_parent: bool,
}

impl Meaning {
    fn of(path: &str, names: &[String]) -> Self {
        let spelled = names.iter().enumerate().filter(|(_, name)| name.eq_ignore_ascii_case(path));
        let leads_in = |name: &String| {
            let parts = name.as_bytes().split_at_checked(path.len());
            parts.is_some_and(|(start, rest)| {
                rest.starts_with(b".") && start.eq_ignore_ascii_case(path.as_bytes())
            })
        };
        Self {
            slots: spelled.map(|(slot, name)| (slot, name == path)).collect(),
            is_parent: names.iter().any(leads_in),
        }
    }
}

/// Picks named fields out of one object after another.
pub struct Picker<'a, 'n> {
    names: &'n [String],
    cells: Vec<Option<Cow<'a, [u8]>>>,
    /// The keys of the previous object, which the next nearly always repeats.
    recent: Vec<(Cow<'a, str>, Meaning)>,
}

impl<'a, 'n> Picker<'a, 'n> {
    pub fn new(names: &'n [String]) -> Self {
        Self { names, cells: vec![None; names.len()], recent: Vec::new() }
    }

    #[inline]
    pub fn cell(&self, slot: usize) -> Option<&[u8]> {
        self.cells[slot].as_deref().map(<[u8]>::trim_ascii)
    }

    #[inline]
    fn read<S: Named>(&self, roles: &Roles, block: &Block) -> Reading<'_, S> {
        roles.read(|slot| self.cell(slot), block.read_at.1)
    }

    #[inline]
    pub fn pick(&mut self, object: &'a [u8]) -> Result<(), Flaw> {
        self.cells.fill(None);
        let mut place = 0;
        let picked = read_object(str::from_utf8(object)?, |key, value| {
            if self.recent.get(place).is_none_or(|(recent, _)| *recent != key) {
                self.recent.truncate(place);
                let meaning = Meaning::of(&key, self.names);
                self.recent.push((key, meaning));
            }
            let (key, meaning) = &self.recent[place];
            place += 1;
            store(&mut self.cells, self.names, key, meaning, value)
        });
        picked.map_err(|error| {
            // The line that serde counts is always the first.
            let cause = error.to_string().replace("line 1 column", "column");
            format!(
                "the line is not a JSON object: {}",
                cause.chars().take(120).collect::<String>()
            )
            .into()
        })
    }
}

#[inline]
fn store<'a>(
    cells: &mut [Option<Cow<'a, [u8]>>],
    names: &[String],
    path: &str,
    meaning: &Meaning,
    value: &'a RawValue,
) -> serde_json::Result<()> {
    for &(slot, is_exact) in &meaning.slots {
        if is_exact || cells[slot].is_none() {
            cells[slot] = Some(text(value));
        }
    }
    if meaning.is_parent { store_members(cells, names, path, value) } else { Ok(()) }
}

fn store_members<'a>(
    cells: &mut [Option<Cow<'a, [u8]>>],
    names: &[String],
    parent: &str,
    value: &'a RawValue,
) -> serde_json::Result<()> {
    if !value.get().starts_with('{') {
        return Ok(());
    }
    read_object(value.get(), |key, value| {
        let path = format!("{parent}.{key}");
        store(cells, names, &path, &Meaning::of(&path, names), value)
    })
}

/// The names of an object's fields, with those of the objects in it; `None` if it is no object.
pub fn field_names(object: &[u8]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    members(object, |key, value| {
        if members(value.get().as_bytes(), |inner, _| names.push(format!("{key}.{inner}"))).is_err()
        {
            names.push(key.into_owned());
        }
    })
    .ok()?;
    Some(names)
}
