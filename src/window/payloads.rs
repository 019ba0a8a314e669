//! Where a window keeps what its records carry.

use std::collections::VecDeque;

use crate::prefetch::prefetch;

/// A queue of payloads, oldest first: [`Owned`] values, or bytes in an [`Arena`].
pub trait Payloads: Default {
    /// A payload as it arrives.
    type Input<'a>;
    /// A payload as results lend it out.
    type Item: ?Sized;

    /// Appends a payload.
    fn push(&mut self, payload: Self::Input<'_>);
    /// The payload at `index`, which is in range.
    fn get(&self, index: usize) -> &Self::Item;
    /// Hints that the payload at `index` will be wanted soon.
    fn prefetch(&self, index: usize);
    /// Drops the oldest payload.
    fn pop_front(&mut self);
    /// Asks about each payload in order, and drops those refused.
    fn retain(&mut self, keep: impl FnMut() -> bool);
    /// The memory in use, not counting what the payloads point to.
    fn bytes(&self) -> usize;
}

/// Keeps payloads of any type by value.
#[derive(Debug)]
pub struct Owned<T>(VecDeque<T>);

impl<T> Default for Owned<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Payloads for Owned<T> {
    type Input<'a> = T;
    type Item = T;

    #[inline]
    fn push(&mut self, payload: T) {
        self.0.push_back(payload);
    }

    #[inline]
    fn get(&self, index: usize) -> &T {
        &self.0[index]
    }

    #[inline]
    fn prefetch(&self, index: usize) {
        prefetch(&self.0[index]);
    }

    #[inline]
    fn pop_front(&mut self) {
        self.0.pop_front();
    }

    fn retain(&mut self, mut keep: impl FnMut() -> bool) {
        self.0.retain(|_| keep());
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<T>()
    }
}

const BLOCK_BYTES: usize = 1 << 16;

/// Copies borrowed bytes into shared blocks, so that a record needs no allocation of its own
/// and never pins the buffer it was read into.
///
/// ```
/// use conjunct::{Arena, Payloads};
///
/// let mut arena = Arena::default();
/// arena.push(b"first");
/// arena.push(b"second");
/// arena.pop_front();
/// assert_eq!(arena.get(0), b"second");
/// ```
#[derive(Debug, Default)]
pub struct Arena {
    blocks: VecDeque<Vec<u8>>,
    /// The number of the oldest block.
    first_block: u32,
    /// Where each payload starts. It ends where the next one starts, or with its block.
    starts: VecDeque<Start>,
    block_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
struct Start {
    block: u32,
    offset: u32,
}

impl Payloads for Arena {
    type Input<'a> = &'a [u8];
    type Item = [u8];

    #[inline]
    fn push(&mut self, payload: &[u8]) {
        if self.blocks.back().is_none_or(|block| block.len() + payload.len() > BLOCK_BYTES) {
            let block = Vec::with_capacity(payload.len().max(BLOCK_BYTES));
            self.block_bytes += block.capacity();
            self.blocks.push_back(block);
        }
        let last = self.blocks.len() - 1;
        let block = &mut self.blocks[last];
        let number = self.first_block.wrapping_add(last as u32);
        self.starts.push_back(Start { block: number, offset: block.len() as u32 });
        block.extend_from_slice(payload);
    }

    #[inline]
    fn get(&self, index: usize) -> &[u8] {
        let start = self.starts[index];
        let block = &self.blocks[start.block.wrapping_sub(self.first_block) as usize];
        let next = self.starts.get(index + 1).filter(|next| next.block == start.block);
        &block[start.offset as usize..next.map_or(block.len(), |next| next.offset as usize)]
    }

    #[inline]
    fn prefetch(&self, index: usize) {
        let start = self.starts[index];
        let block = &self.blocks[start.block.wrapping_sub(self.first_block) as usize];
        prefetch_index::prefetch_index(block, start.offset as usize);
    }

    #[inline]
    fn pop_front(&mut self) {
        self.starts.pop_front();
        while self.starts.front().is_some_and(|oldest| oldest.block != self.first_block) {
            self.block_bytes -= self.blocks.pop_front().map_or(0, |block| block.capacity());
            self.first_block = self.first_block.wrapping_add(1);
        }
        // An emptied arena keeps one block, as the next payload is usually just behind.
        if self.starts.is_empty() {
            self.blocks.iter_mut().for_each(Vec::clear);
            while self.blocks.len() > 1 {
                self.block_bytes -= self.blocks.pop_back().map_or(0, |block| block.capacity());
            }
        }
    }

    fn retain(&mut self, mut keep: impl FnMut() -> bool) {
        let mut old = std::mem::take(self);
        while !old.starts.is_empty() {
            if keep() {
                self.push(old.get(0));
            }
            old.pop_front();
        }
    }

    fn bytes(&self) -> usize {
        self.block_bytes + self.starts.capacity() * size_of::<Start>()
    }
}
