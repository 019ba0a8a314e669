//! A few of very many things, at little cost for each of the rest.

use std::collections::VecDeque;

/// Things from the whole of a stream, evenly spaced.
pub struct Spread<T> {
    pub items: Vec<T>,
    most: usize,
    offered: u64,
    /// A power of two.
    stride: u64,
}

impl<T> Spread<T> {
    pub fn new(most: usize) -> Self {
        Self { items: Vec::new(), most, offered: 0, stride: 1 }
    }

    #[inline]
    pub fn offer(&mut self, make: impl FnOnce() -> T) {
        if self.offered & (self.stride - 1) == 0 {
            self.add(make());
        }
        self.offered += 1;
    }

    #[cold]
    fn add(&mut self, item: T) {
        self.items.push(item);
        if self.items.len() > self.most {
            self.items = std::mem::take(&mut self.items).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
    }
}

/// The latest things, but only so many between two [`refill`](Self::refill)s.
pub struct Recent<T> {
    pub items: VecDeque<T>,
    most: usize,
    allowance: usize,
}

impl<T> Recent<T> {
    pub fn new(most: usize) -> Self {
        Self { items: VecDeque::new(), most, allowance: most }
    }

    #[inline]
    pub fn offer(&mut self, make: impl FnOnce() -> T) {
        if self.allowance > 0 {
            self.allowance -= 1;
            self.items.drain(..(self.items.len() + 1).saturating_sub(self.most));
            self.items.push_back(make());
        }
    }

    pub fn refill(&mut self) {
        self.allowance = (self.allowance + self.most.div_ceil(10)).min(self.most);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_is_even_and_the_recent_are_rationed() {
        let (mut spread, mut recent) = (Spread::new(10), Recent::new(10));
        for number in 0..100 {
            spread.offer(|| number);
            recent.offer(|| number);
        }
        assert_eq!(spread.items, [0, 16, 32, 48, 64, 80, 96]);
        recent.refill();
        (100..200).for_each(|number| recent.offer(|| number));
        assert_eq!(recent.items, [1, 2, 3, 4, 5, 6, 7, 8, 9, 100]);
    }
}
