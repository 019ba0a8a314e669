//! Every test that goes through a public interface, in one binary.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod library;
mod oracle;
#[cfg(feature = "cli")]
mod program;
mod scatter;
