//! Reading an input only to describe it.

use std::time::Duration;

use super::feed::Feed;
use super::rejects::Rejects;
use super::stop::Stop;
use super::workers::Workers;
use super::{input, memory};
use crate::failure::{Notify, Outcome};
use crate::io::chunk::{Chunk, Fate, Flaw, Tally};
use crate::io::frame::Schema;
use crate::io::spaces::{Named, in_space};
use crate::io::table::Tables;
use crate::io::transport::Network;
use crate::job::{Input, Output};
use crate::record::Record;
use crate::space::Shape;

type Corners = [[f64; 3]; 2];

#[derive(Default)]
pub struct Survey {
    pub schema: Option<Schema>,
    pub tally: Tally,
    pub outlines: u64,
    /// The narrowest rectangle found round the records, and the one that does not cross the seam.
    extents: Option<[Corners; 2]>,
    /// Why the first record that has no time has none.
    pub time_flaw: Option<Flaw>,
    pub is_whole: bool,
}

impl Survey {
    /// A rectangle round every record, which crosses the seam only if it is then under half a turn.
    pub fn extent(&self) -> Option<Corners> {
        let [narrowest, plain] = self.extents?;
        Some(if narrowest[0][0] - narrowest[1][0] > 180.0 { narrowest } else { plain })
    }
}

/// Reads until the input ends, has sent `limit` records, or a signal comes.
pub fn survey(input: &Input, limit: u64, threads: usize, notify: &Notify) -> Outcome<Survey> {
    let (network, tables) = (Network::start()?, Tables::default());
    let (stop, rejects) =
        (Stop::on_signals(network.handle())?, Rejects::open(&Output::default(), &tables, 0)?);
    let mut feed = Feed::new(
        input,
        input::start(
            input,
            &Workers::start(threads)?,
            &tables,
            &network,
            notify,
            memory::default_limit(),
        )?,
    );
    let (mut survey, mut read) = (Survey::default(), 0);
    while !feed.has_ended && read < limit && !stop.is_requested() {
        let mut select = crossbeam_channel::Select::new();
        select.recv(&feed.deliveries);
        if select.ready_timeout(Duration::from_millis(50)).is_err() {
            continue;
        }
        let Some(mut chunk) = feed.receive(notify, &rejects)? else { continue };
        chunk.truncate(chunk.rows.len().min((limit - read).try_into().unwrap_or(usize::MAX)));
        read += chunk.rows.len() as u64;
        survey.tally.add(&chunk.tally);
        survey.outlines +=
            chunk.details.iter().flatten().filter(|it| it.outline.is_some()).count() as u64;
        let untimed = chunk.complaints.iter().find(|it| chunk.rows[it.row].fate == Fate::Accepted);
        survey.time_flaw = survey.time_flaw.or(untimed.map(|it| it.flaw.clone()));
        if let Some(schema) = &feed.schema {
            in_space!(schema.space, enclose(&mut survey.extents, &chunk));
        }
    }
    Ok(Survey { schema: feed.schema, is_whole: feed.has_ended, ..survey })
}

fn enclose<S: Named>(extents: &mut Option<[Corners; 2]>, chunk: &Chunk) {
    for Record { shape, .. } in chunk.records::<S>() {
        let [narrowest, plain] = extents.get_or_insert([[shape.min(), shape.max()]; 2]);
        let both = Shape::<S>::from_corners(narrowest[0], narrowest[1])
            .map(|it| S::enclose(&it.0, &shape.0));
        *narrowest = both.map_or(*narrowest, |both| S::corners(&both));
        for (axis, value) in [shape.min(), shape.max()].iter().flat_map(|it| it.iter().enumerate())
        {
            (plain[0][axis], plain[1][axis]) =
                (value.min(plain[0][axis]), value.max(plain[1][axis]));
        }
    }
}
