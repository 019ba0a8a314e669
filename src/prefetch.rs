//! Asking memory for what will be wanted soon.

use std::slice;

use prefetch_index::prefetch_index;

/// Starts loading the cache line in which a value begins.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_index(slice::from_ref(value), 0);
}

/// The same, and the line in which it ends.
#[inline(always)]
pub fn prefetch_ends<T>(value: &T) {
    [0, 1].into_iter().for_each(|end| prefetch_index(slice::from_ref(value), end));
}
