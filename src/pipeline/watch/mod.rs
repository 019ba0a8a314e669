//! What `--serve` and `--report` show: the figures, and a picture made of samples.

mod album;
mod metrics;
mod sample;
mod server;
mod view;

pub use album::{Album, MOST_RECORDS};
pub use server::Board;
pub use view::{Frame, View, frame};
