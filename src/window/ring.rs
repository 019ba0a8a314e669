//! A queue that is addressed by sequence number.

use std::ops::{Index, IndexMut};

const PAGE: u64 = 512;

/// Grows and shrinks by pages, so that it wastes little and never stops to move its items.
#[derive(Debug)]
pub struct Ring<T> {
    /// A power of two of them; those that hold nothing own no memory.
    pages: Vec<Vec<T>>,
    spare: Vec<T>,
    start: u64,
    end: u64,
}

impl<T: Copy> Ring<T> {
    pub fn new() -> Self {
        Self { pages: vec![Vec::new()], spare: Vec::new(), start: 0, end: 0 }
    }

    /// The number of the oldest item.
    #[inline]
    pub fn start(&self) -> u64 {
        self.start
    }

    /// The number that the next item will get.
    #[inline]
    pub fn end(&self) -> u64 {
        self.end
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.end.is_multiple_of(PAGE) {
            self.add_page();
        }
        let page = self.page(self.end);
        self.pages[page].push(item);
        self.end += 1;
    }

    /// Drops the oldest item, which must exist.
    #[inline]
    pub fn pop_front(&mut self) {
        self.start += 1;
        if self.start.is_multiple_of(PAGE) {
            let page = self.page(self.start - 1);
            self.spare = std::mem::take(&mut self.pages[page]);
        }
    }

    /// Drops the items refused. The rest keep their order, and get new, higher numbers.
    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        for seq in self.start..self.end {
            let item = self[seq];
            self.pop_front();
            if keep(&item) {
                self.push(item);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let pages = self.end.div_ceil(PAGE) - self.start / PAGE + 1;
        (pages * PAGE) as usize * size_of::<T>() + size_of_val(&self.pages[..])
    }

    #[inline]
    fn page(&self, seq: u64) -> usize {
        (seq / PAGE) as usize & (self.pages.len() - 1)
    }

    #[cold]
    fn add_page(&mut self) {
        let in_use = self.start / PAGE..self.end / PAGE;
        if in_use.end - in_use.start == self.pages.len() as u64 {
            let mut wider = vec![Vec::new(); 2 * self.pages.len()];
            for number in in_use {
                let (old, new) = (self.page(number * PAGE), number as usize & (wider.len() - 1));
                wider[new] = std::mem::take(&mut self.pages[old]);
            }
            self.pages = wider;
        }
        self.spare.clear();
        self.spare.reserve_exact(PAGE as usize);
        let page = self.page(self.end);
        self.pages[page] = std::mem::take(&mut self.spare);
    }
}

impl<T: Copy> Index<u64> for Ring<T> {
    type Output = T;

    #[inline]
    fn index(&self, seq: u64) -> &T {
        &self.pages[self.page(seq)][(seq % PAGE) as usize]
    }
}

impl<T: Copy> IndexMut<u64> for Ring<T> {
    #[inline]
    fn index_mut(&mut self, seq: u64) -> &mut T {
        let page = self.page(seq);
        &mut self.pages[page][(seq % PAGE) as usize]
    }
}
