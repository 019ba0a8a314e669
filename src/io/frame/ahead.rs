//! Finding where a JSON object ends, before it is known what it is part of.

use crate::io::format::LONGEST_RECORD;

/// What starts each record of a sequence (RFC 7464). It is never part of one.
pub const SEPARATOR: u8 = 0x1e;

/// Keeps its place, so that each byte is looked at once however the text is cut.
#[derive(Default)]
pub struct Ahead {
    seen: usize,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Ahead {
    /// The object that `text` starts with or, if that is overlong or broken off, its start.
    /// After `None`, ask again with more of the same text.
    pub fn object<'a>(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            let byte = *text.get(self.seen)?;
            let is_broken_off = byte == SEPARATOR
                || self.is_in_string && byte == b'\n'
                || text[..=self.seen].ends_with(b"\n{");
            match (byte, self.is_in_string) {
                _ if self.is_escaped => self.is_escaped = false,
                (b'\\', true) => self.is_escaped = true,
                (b'"', _) => self.is_in_string = !self.is_in_string,
                (b'{' | b'[', false) => self.depth += 1,
                (b'}' | b']', false) => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.seen += 1;
            if self.depth == 0 || is_broken_off || self.seen > LONGEST_RECORD {
                return Some(&text[..std::mem::take(self).seen]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_is_the_same_however_the_text_is_cut() {
        for object in
            [r#"{"a":[NaN,{"b":"}\"\\"}],"c":-Infinity}"#, "{\"a\":[1,\n{", "{\"a\n", "{\"a\\\x1e"]
        {
            let text = format!("{object}, {{}}]}}").into_bytes();
            let mut ahead = Ahead::default();
            let by_bytes = (0..text.len()).find_map(|len| ahead.object(&text[..len]));
            assert_eq!([by_bytes, ahead.object(&text)], [Some(object.as_bytes()); 2]);
        }
    }
}
