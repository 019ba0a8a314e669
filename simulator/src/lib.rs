//! Seeded workloads for conjunct, and a replay of the two papers behind it.
//!
//! The program `conjunct-sim` is the way to use it. The benchmarks share its [`workload`]s.

mod adaptive;
#[doc(hidden)]
pub mod cli;
mod feed;
mod generate;
mod osborn;
mod porto;
mod positions;
mod progress;
mod report;
mod settings;
pub mod workload;
