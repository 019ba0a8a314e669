//! A set of small numbers that knows each one's place among them.

/// Each word of a bit set, and how many bits are set before it. It is small enough for the cache,
/// where a table of the ranks would not be.
pub struct Ranks(Vec<(u64, u64)>);

impl Ranks {
    /// The members are below `limit`, in any order.
    pub fn new(limit: u64, members: impl Iterator<Item = u64>) -> Self {
        let mut words = vec![(0u64, 0); limit.div_ceil(64) as usize];
        members.for_each(|member| words[(member / 64) as usize].0 |= 1 << (member % 64));
        let mut count = 0;
        for (bits, before) in &mut words {
            *before = count;
            count += u64::from(bits.count_ones());
        }
        Self(words)
    }

    /// How many members are below a number, if that is one.
    #[inline]
    pub fn of(&self, number: u64) -> Option<u64> {
        let (&(bits, before), bit) = (self.0.get((number / 64) as usize)?, 1 << (number % 64));
        (bits & bit != 0).then(|| before + u64::from((bits & (bit - 1)).count_ones()))
    }
}
