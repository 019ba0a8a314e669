//! A buffer that knows where its whole lines end.

use memchr::{memchr2, memrchr};

use crate::io::chunk::Place;
use crate::io::format::LONGEST_RECORD;

#[derive(Default)]
pub struct Lines {
    pending: Vec<u8>,
    /// How many of those bytes are whole lines.
    whole: usize,
    lines_done: u64,
    /// Old Macs end lines with a carriage return alone.
    newline: Option<u8>,
}

impl Lines {
    /// Returns whether there are more whole lines now.
    pub fn append(&mut self, mut bytes: Vec<u8>) -> bool {
        let searched = self.pending.len();
        // Of an overlong line, enough is kept for the decoder to see that it is.
        if searched - self.whole > LONGEST_RECORD {
            let end = memchr2(b'\n', self.newline(), &bytes);
            bytes.drain(..end.unwrap_or(bytes.len()));
        }
        super::append(&mut self.pending, bytes);
        let mut fresh = searched;
        if self.newline.is_none() {
            fresh = searched.saturating_sub(1);
            let end =
                memchr2(b'\n', b'\r', &self.pending[fresh..]).map(|at| &self.pending[fresh + at..]);
            self.newline = match end {
                Some([b'\n', ..] | [_, b'\n' | b'\r', ..]) => Some(b'\n'),
                Some([_, _, ..]) => Some(b'\r'),
                _ => None,
            };
        }
        let end = self.newline.and_then(|newline| memrchr(newline, &self.pending[fresh..]));
        end.inspect(|end| self.whole = fresh + end + 1).is_some()
    }

    /// Counts a last line that has no end as whole, and returns whether there is one.
    pub fn close(&mut self) -> bool {
        std::mem::replace(&mut self.whole, self.pending.len()) < self.pending.len()
    }

    pub fn held(&self) -> usize {
        self.pending.len()
    }

    pub fn whole(&self) -> &[u8] {
        &self.pending[..self.whole]
    }

    pub fn newline(&self) -> u8 {
        self.newline.unwrap_or(b'\n')
    }

    /// Takes out the first `len` bytes, and says where they were.
    pub fn take(&mut self, len: usize) -> (Vec<u8>, Place) {
        let (taken, place) =
            (super::take(&mut self.pending, len), Place::Line(self.lines_done + 1));
        self.whole = self.whole.saturating_sub(len);
        self.lines_done += memchr::memchr_iter(self.newline(), &taken).count() as u64;
        (taken, place)
    }

    pub fn skip(&mut self, lines: usize) {
        let skipped = crate::io::format::lines(self.whole(), self.newline()).take(lines);
        self.take(skipped.map(|line| line.len() + 1).sum::<usize>().min(self.whole));
    }
}
