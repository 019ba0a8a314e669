//! What a checkpoint says besides the state of the operators.

use serde::{Deserialize, Serialize};

use super::marks::Mark;
use crate::io::spaces::SpaceKind;
use crate::io::table::Header;
use crate::io::write::Columns;
use crate::job::{Identity, agrees};
use crate::pipeline::engine::AnswerCounts;
use crate::pipeline::feed::Position;
use crate::record::Time;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub identity: Identity,
    pub at: Time,
    /// Of each input's files, once any has been read.
    pub checksums: Option<Vec<u32>>,
    /// The ends of the results and of the rejects, if those are files that this job has begun.
    pub marks: [Option<Mark>; 2],
    pub columns: Option<Columns>,
    /// `None` once the run is complete.
    pub progress: Option<Progress>,
}

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub positions: Vec<Position>,
    /// How many rows of files have been pushed. Their order is fixed, so this says which.
    pub file_rows: u64,
    /// The tables that held records name by number, each with its input.
    pub headers: Vec<(usize, Header)>,
    pub ended: [bool; 2],
    pub early_times: [[Time; 2]; 2],
    /// Once this is known, there are operators.
    pub space: Option<SpaceKind>,
    pub answers: AnswerCounts,
    pub results: u64,
}

impl Saved {
    /// A setting in which its job differs from another, in words.
    pub fn difference_from(&self, here: &Identity) -> Option<String> {
        let there = &self.identity;
        let name = there.keys().chain(here.keys()).find(|name| !agrees(name, [there, here]))?;
        let [there, here] =
            [there, here].map(|it| it.get(name).map_or("not given", String::as_str));
        Some(format!("{name} was {there}, and is now {here}"))
    }
}
