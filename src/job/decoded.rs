//! A small input, decoded whole on the calling thread.

use crate::failure::Outcome;
use crate::io::chunk::Chunk;
use crate::io::fields::Wanted;
use crate::io::frame::{Event, Intake, Schema};
use crate::io::table::Tables;

/// `read` puts the input into the intake, unless `check` fails for the chunks so far.
pub fn decoded(
    wanted: Wanted,
    read: impl FnOnce(Intake) -> Outcome,
    check: impl Fn(&[Chunk]) -> Outcome,
) -> Outcome<(Option<Schema>, Vec<Chunk>)> {
    let (mut schema, mut chunks) = (None, Vec::new());
    let mut take = |event| {
        match event {
            Event::Schema(known) => schema = Some(known),
            Event::Block(block, _) => chunks.push(block.decode()),
            Event::Reached(..) | Event::Notice(_) => {}
        }
        check(&chunks)
    };
    read(Intake::new(wanted, Tables::default(), None, &mut take))?;
    Ok((schema, chunks))
}
