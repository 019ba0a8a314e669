//! Picking named fields out of JSON objects.

use std::borrow::Cow;

use super::json::{read_object, text};
use crate::io::chunk::Flaw;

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

/// A member of the last object that was parsed in full.
struct Member<'a> {
    key: Cow<'a, str>,
    meaning: Meaning,
    /// The text from the end of the value before to the start of its own.
    lead_in: &'a [u8],
}

/// Reads one object after another. A feed's objects nearly always differ only in their values, so
/// each is first compared with the last; serde_json parses any that is not plainly alike.
pub struct Picker<'a, 'n> {
    names: &'n [String],
    cells: Vec<Option<Cow<'a, [u8]>>>,
    members: Vec<Member<'a>>,
    /// What followed the last value, if the last object was sound.
    ending: Option<&'a [u8]>,
}

impl<'a, 'n> Picker<'a, 'n> {
    pub fn new(names: &'n [String]) -> Self {
        Self { names, cells: vec![None; names.len()], members: Vec::new(), ending: None }
    }

    #[inline]
    pub fn cell(&self, slot: usize) -> Option<&[u8]> {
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
        for Member { meaning, lead_in, .. } in &self.members {
            rest = rest.strip_prefix(*lead_in)?;
            let value = rest.split_off(..scalar_len(rest)?)?;
            for &(slot, _) in &meaning.slots {
                self.cells[slot] = Some(text(value));
            }
        }
        (rest == ending).then_some(())
    }

    fn parse(&mut self, object: &'a [u8]) -> Result<(), Flaw> {
        self.cells.fill(None);
        self.ending = None;
        let (mut count, mut read, mut is_plain) = (0, 0, true);
        let parsed = read_object(str::from_utf8(object)?, |key, value| {
            if self.members.get(count).is_none_or(|member| member.key != key) {
                self.members.truncate(count);
                self.members.push(Member {
                    meaning: Meaning::of(&key, self.names),
                    key,
                    lead_in: &[],
                });
            }
            let (member, value) = (&mut self.members[count], value.get());
            let start = value.as_ptr().addr() - object.as_ptr().addr();
            member.lead_in = &object[read..start];
            (count, read) = (count + 1, start + value.len());
            // Nested values and keys that compete for a name need the full rules every time.
            is_plain &= !value.starts_with(['{', '['])
                && member.meaning.slots.iter().all(|&(slot, _)| self.cells[slot].is_none());
            store(&mut self.cells, self.names, &member.key, &member.meaning, value)
        });
        parsed.map_err(|error| {
            // The line that serde counts is always the first.
            let cause = error.to_string().replace("line 1 column", "column");
            format!(
                "the line is not a JSON object: {}",
                cause.chars().take(120).collect::<String>()
            )
        })?;
        self.members.truncate(count);
        self.ending = is_plain.then(|| &object[read..]);
        Ok(())
    }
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
            if text.get(whole) == Some(&b'.') { digits_from(whole + 1) } else { Some(whole) }
        }
        _ => ["null", "true", "false"]
            .iter()
            .find(|word| text.starts_with(word.as_bytes()))
            .map(|word| word.len()),
    }
}

#[inline]
fn store<'a>(
    cells: &mut [Option<Cow<'a, [u8]>>],
    names: &[String],
    path: &str,
    meaning: &Meaning,
    value: &'a str,
) -> serde_json::Result<()> {
    for &(slot, is_exact) in &meaning.slots {
        if is_exact || cells[slot].is_none() {
            cells[slot] = Some(text(value.as_bytes()));
        }
    }
    if meaning.is_parent && value.starts_with('{') {
        store_members(cells, names, path, value)
    } else {
        Ok(())
    }
}

fn store_members<'a>(
    cells: &mut [Option<Cow<'a, [u8]>>],
    names: &[String],
    parent: &str,
    object: &'a str,
) -> serde_json::Result<()> {
    read_object(object, |key, value| {
        let path = format!("{parent}.{key}");
        store(cells, names, &path, &Meaning::of(&path, names), value.get())
    })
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
        let sound = r#"{"X":-10.25, "id":"a b","ok":true,"at":null,"n":0}"#.as_bytes();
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
