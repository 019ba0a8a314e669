//! State as bytes: a signature, a version, and pages of postcard values.
//!
//! Each page has its length and the CRC-32 of all the pages so far, so a snapshot of any size is
//! written and checked in little memory. The order and the types of the values *are* the format:
//! a change to either needs a new version, and a way to read the old one.

use std::io::{self, ErrorKind, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const SIGNATURE: &[u8; 8] = b"conjunct";
const VERSION: u32 = 1;
const PAGE_BYTES: usize = 1 << 16;

pub fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it is damaged or cut short")
}

/// Refuses a value that no run could have saved.
pub fn ensure(is_sound: bool) -> io::Result<()> {
    is_sound.ok_or_else(damaged)
}

/// Refuses to save or restore an operator that is in no state for it.
pub fn require(is_ready: bool, otherwise: &'static str) -> io::Result<()> {
    is_ready.ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, otherwise))
}

/// Bytes, written in one piece rather than one by one.
pub struct Bytes<'a>(pub &'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

pub struct Saver<'a> {
    out: &'a mut dyn Write,
    page: Vec<u8>,
    checksum: crc32fast::Hasher,
}

impl Saver<'_> {
    pub fn write(
        out: &mut dyn Write,
        fill: impl FnOnce(&mut Saver) -> io::Result<()>,
    ) -> io::Result<()> {
        out.write_all(&[&SIGNATURE[..], &VERSION.to_le_bytes()].concat())?;
        let mut saver = Saver { out, page: Vec::new(), checksum: crc32fast::Hasher::new() };
        fill(&mut saver)?;
        saver.end_page()
    }

    #[inline]
    pub fn put(&mut self, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
        if self.page.len() >= PAGE_BYTES {
            self.end_page()?;
        }
        postcard::to_extend(value, &mut self.page).map_err(io::Error::other)
    }

    pub fn put_all(
        &mut self,
        mut values: impl ExactSizeIterator<Item: Serialize>,
    ) -> io::Result<()> {
        self.put(&values.len())?;
        values.try_for_each(|value| self.put(&value))
    }

    fn end_page(&mut self) -> io::Result<()> {
        self.checksum.update(&self.page);
        let len = u32::try_from(self.page.len()).map_err(io::Error::other)?;
        self.out.write_all(
            [len, self.checksum.clone().finalize()].map(u32::to_le_bytes).as_flattened(),
        )?;
        self.out.write_all(self.page.drain(..).as_slice())
    }
}

pub struct Loader<R> {
    from: R,
    page: Vec<u8>,
    taken: usize,
    checksum: crc32fast::Hasher,
}

impl<R: Read> Loader<R> {
    /// It never reads past the end of the snapshot.
    pub fn open(mut from: R) -> io::Result<Self> {
        ensure(read_word(&mut from)? == *SIGNATURE)?;
        match u32::from_le_bytes(read_word(&mut from)?) {
            VERSION => Ok(Self { from, page: Vec::new(), taken: 0, checksum: Default::default() }),
            other => Err(io::Error::new(
                ErrorKind::InvalidData,
                format!(
                    "it is damaged, or from a later conjunct: its format is version {other}, not {VERSION}"
                ),
            )),
        }
    }

    #[inline]
    pub fn take<'a, T: Deserialize<'a>>(&'a mut self) -> io::Result<T> {
        if self.taken == self.page.len() {
            self.turn_page()?;
        }
        let (value, rest) =
            postcard::take_from_bytes(&self.page[self.taken..]).map_err(|_| damaged())?;
        self.taken = self.page.len() - rest.len();
        Ok(value)
    }

    pub fn take_all<T: DeserializeOwned, C: FromIterator<T>>(&mut self) -> io::Result<C> {
        (0..self.take::<usize>()?).map(|_| self.take()).collect()
    }

    fn turn_page(&mut self) -> io::Result<()> {
        let len = u32::from_le_bytes(read_word(&mut self.from)?);
        let checksum = u32::from_le_bytes(read_word(&mut self.from)?);
        self.page.clear();
        self.taken = 0;
        let read = self.from.by_ref().take(len.into()).read_to_end(&mut self.page)?;
        self.checksum.update(&self.page);
        // A fuzzer could never guess a checksum, and so would test nothing behind it.
        ensure(
            read == len as usize && (cfg!(fuzzing) || checksum == self.checksum.clone().finalize()),
        )
    }
}

fn read_word<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut word = [0; N];
    match from.read_exact(&mut word) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(damaged()),
        read => read.map(|()| word),
    }
}
