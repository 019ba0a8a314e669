//! The operators as [`futures::Stream`] adapters.
//!
//! An adapter does its work inside `poll_next`, and spawns no task. It reads at most one batch
//! ahead and holds at most one batch of results, so a slow consumer slows the inputs, and
//! dropping it drops everything. Answers that become final together, as the unmatched do at the
//! end of an input, count as one batch.

mod answers;
mod matches;
mod pairs;

pub use answers::{Answers, Input};
pub use matches::Matches;
pub use pairs::Pairs;

use std::collections::VecDeque;

use crate::record::Flow;

/// The most results held at once.
const BATCH: usize = 256;
/// After this many fruitless batches in one poll, other tasks get a turn.
const BATCHES_PER_POLL: usize = 16;

/// The most records read at once, by an operator on so many threads.
fn batch_size(threads: usize) -> usize {
    if threads == 1 { BATCH } else { 8 * BATCH * threads }
}

/// Queues a result, and pauses the operator once a batch of them is waiting.
#[inline]
fn hold<T>(results: &mut VecDeque<T>, result: T) -> Flow {
    results.push_back(result);
    if results.len() < BATCH { Flow::Continue } else { Flow::Pause }
}
