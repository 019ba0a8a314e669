//! Picking named fields out of JSON objects.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::json::{read_object, text};
use crate::io::chunk::Flaw;
use crate::io::fields::{Slot, leads_into};

/// A GeoJSON feature keeps its fields in this member.
const PROPERTIES: &str = "properties";

/// How well a key spells a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_no_property: bool,
    has_same_case: bool,
}

/// A member of the last object that was parsed in full, at any depth.
struct Member<'a> {
    key: Cow<'a, str>,
    parent: Option<usize>,
    path: String,
    /// The names that it spells.
    slots: Vec<(Slot, Rank)>,
    /// Whether some name leads into its value.
    is_parent: bool,
    /// The text from the end of the value before to the start of its own, unless it was opened.
    lead_in: Option<&'a [u8]>,
}

impl<'a> Member<'a> {
    fn new(key: Cow<'a, str>, parent: Option<(usize, &str)>, names: &[String]) -> Self {
        let path = parent.map_or_else(|| key.to_string(), |(_, path)| format!("{path}.{key}"));
        let property = path.strip_prefix(PROPERTIES).and_then(|rest| rest.strip_prefix('.'));
        let spellings = || [(&*path, true)].into_iter().chain(property.map(|it| (it, false)));
        let rank = |name: &String| {
            let (spelling, is_no_property) =
                spellings().find(|it| name.eq_ignore_ascii_case(it.0))?;
            Some(Rank { is_no_property, has_same_case: name == spelling })
        };
        let slots =
            names.iter().enumerate().filter_map(|(slot, name)| Some((slot, rank(name)?))).collect();
        let is_parent = path == PROPERTIES
            || spellings().any(|(spelling, _)| names.iter().any(|name| leads_into(spelling, name)));
        Self { key, parent: parent.map(|it| it.0), path, slots, is_parent, lead_in: None }
    }
}

/// Reads one object after another. A feed's objects nearly always differ only in their values, so
/// each is first compared with the last; serde_json parses any that is not plainly alike.
pub struct Picker<'a, 'n> {
    names: &'n [String],
    cells: Vec<Option<Cow<'a, [u8]>>>,
    /// For each name, the member that spells it best.
    winners: Vec<(Option<Rank>, usize)>,
    members: Vec<Member<'a>>,
    /// What followed the last value, if the last object was sound.
    ending: Option<&'a [u8]>,
}

/// How far the parsing of an object has got.
struct Walk<'a> {
    object: &'a [u8],
    members: usize,
    read: usize,
    is_repeatable: bool,
}

impl<'a, 'n> Picker<'a, 'n> {
    pub fn new(names: &'n [String]) -> Self {
        let (cells, winners) = (vec![None; names.len()], vec![(None, 0); names.len()]);
        Self { names, cells, winners, members: Vec::new(), ending: None }
    }

    #[inline]
    pub fn cell(&self, slot: Slot) -> Option<&[u8]> {
        self.cells[slot].as_deref().map(<[u8]>::trim_ascii)
    }

    /// Reads an object, which must be UTF-8.
    #[inline]
    pub fn pick(&mut self, object: &'a [u8]) -> Result<(), Flaw> {
        self.pick_alike(object).map_or_else(|| self.parse(object), Ok)
    }

    #[inline]
    fn pick_alike(&mut self, mut rest: &'a [u8]) -> Option<()> {
        let ending = self.ending?;
        for (at, member) in self.members.iter().enumerate() {
            let Some(lead_in) = member.lead_in else { continue };
            rest = rest.strip_prefix(lead_in)?;
            let len = scalar_len(rest).or_else(|| value_len(rest).filter(|_| !member.is_parent))?;
            let value = rest.split_off(..len)?;
            for &(slot, _) in member.slots.iter().filter(|it| self.winners[it.0].1 == at) {
                self.cells[slot] = Some(text(value));
            }
        }
        (rest == ending).then_some(())
    }

    fn parse(&mut self, object: &'a [u8]) -> Result<(), Flaw> {
        self.cells.fill(None);
        self.winners.fill((None, 0));
        self.ending = None;
        let mut walk = Walk { object, members: 0, read: 0, is_repeatable: true };
        self.parse_members(str::from_utf8(object)?, None, &mut walk).map_err(|error| {
            // The line that serde counts is always the first.
            let cause = error.to_string().replace("line 1 column", "column");
            format!("it is not a JSON object: {}", cause.chars().take(120).collect::<String>())
        })?;
        self.members.truncate(walk.members);
        self.ending = walk.is_repeatable.then(|| &object[walk.read..]);
        Ok(())
    }

    fn parse_members(
        &mut self,
        object: &'a str,
        parent: Option<usize>,
        walk: &mut Walk<'a>,
    ) -> serde_json::Result<()> {
        read_object(object, |key, value| {
            let (at, value) = (walk.members, value.get());
            walk.members += 1;
            if self.members.get(at).is_none_or(|known| known.key != key || known.parent != parent) {
                self.members.truncate(at);
                let parent = parent.map(|parent| (parent, self.members[parent].path.as_str()));
                self.members.push(Member::new(key, parent, self.names));
            }
            let member = &mut self.members[at];
            for &(slot, rank) in &member.slots {
                // A feature's own "type" says nothing, where a property of that name may.
                let rank = (value != "\"Feature\"").then_some(rank);
                if rank >= self.winners[slot].0 {
                    (self.winners[slot], self.cells[slot]) =
                        ((rank, at), Some(text(value.as_bytes())));
                }
            }
            if member.is_parent && value.starts_with('{') {
                member.lead_in = None;
                walk.is_repeatable &= member.slots.is_empty();
                return self.parse_members(value, Some(at), walk);
            }
            let start = value.as_ptr().addr() - walk.object.as_ptr().addr();
            member.lead_in = Some(&walk.object[walk.read..start]);
            walk.read = start + value.len();
            Ok(())
        })
    }
}

#[inline(never)]
fn value_len(text: &[u8]) -> Option<usize> {
    let value: &RawValue =
        serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_slice(text)).ok()?;
    (value.get().as_ptr() == text.as_ptr()).then_some(value.get().len())
}

/// The length of the value that `text` starts with, if that is a word, a string with no escapes,
/// or a number with no exponent.
#[inline]
fn scalar_len(text: &[u8]) -> Option<usize> {
    let digits_from = |start: usize| {
        let count = text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(start + count)
    };
    match *text.first()? {
        b'"' => {
            let end =
                1 + text[1..].iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
            (text[end] == b'"').then_some(end + 1)
        }
        first @ (b'-' | b'0'..=b'9') => {
            let start = usize::from(first == b'-');
            let whole =
                digits_from(start).filter(|&end| text[start] != b'0' || end == start + 1)?;
            let end = if text.get(whole) == Some(&b'.') { digits_from(whole + 1)? } else { whole };
            (!matches!(text.get(end), Some(b'e' | b'E'))).then_some(end)
        }
        _ => ["null", "true", "false"]
            .iter()
            .find(|word| text.starts_with(word.as_bytes()))
            .map(|word| word.len()),
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// A picker that has seen a sound line must treat any change to it as a fresh one does.
    #[test]
    fn the_short_cut_agrees_with_the_parser() {
        let names = ["x", "id", "at.y"].map(String::from);
        let sound = r#"{"X":-10.25, "id":"a b","ok":[true],"at":{"y":null},"properties":{"x":0}}"#
            .as_bytes();
        let (rng, mut accepted) = (&mut rand_pcg::Pcg64::seed_from_u64(1), 0);
        for _ in 0..20_000 {
            let mut line = sound.to_vec();
            for _ in 0..rng.random_range(1..3) {
                let (at, new) =
                    (rng.random_range(0..line.len()), *b"01.-e\"\\,:{}[ \txn".choose(rng).unwrap());
                line.splice(at..at + rng.random_range(0..2), rng.random_bool(0.7).then_some(new));
            }
            let read = |earlier: &[u8]| {
                let mut picker = Picker::new(&names);
                _ = picker.pick(earlier);
                picker
                    .pick(&line)
                    .map(|()| [0, 1, 2].map(|slot| picker.cell(slot).map(<[u8]>::to_vec)))
            };
            assert_eq!(read(sound), read(b""), "{}", String::from_utf8_lossy(&line));
            accepted += usize::from(read(b"").is_ok());
        }
        assert!(accepted > 2000);
    }
}
