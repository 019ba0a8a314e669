//! Progress on stderr: a line for each stage, and on a terminal, a bar under it.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish};

/// Announces a stage of so many steps.
pub fn stage(name: &str, steps: usize) -> ProgressBar {
    _ = writeln!(io::stderr(), "{name}");
    ProgressBar::new(steps as u64).with_finish(ProgressFinish::AndClear)
}
