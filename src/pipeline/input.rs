//! The thread that reads one input.

use crossbeam_channel::{Receiver, bounded};

use super::stamps::Stamps;
use super::workers::{Promise, Workers};
use crate::failure::{Failure, Notice, Notify, Outcome};
use crate::io::chunk::Chunk;
use crate::io::format::LONGEST_RECORD;
use crate::io::frame::{Event, Intake, Schema};
use crate::io::reader::Reader;
use crate::io::table::Tables;
use crate::io::transport::{Network, Origin, Source};
use crate::job::Input;

pub enum Delivery {
    /// What the input holds. It comes once, before any record that has a position.
    Schema(Schema),
    Chunk(Promise<Box<Chunk>>),
    /// A partition has sent all that comes before this offset.
    Reached(Origin, Option<i64>),
    /// The end, with what to say if no record had the fields of a position.
    End(Option<Failure>),
    Failed(Failure),
}

/// Takes an open input to its end, as [`Reader::read`] does.
type Reading = Box<dyn FnOnce(Reader) -> Outcome<Option<Failure>> + Send>;

/// The stamps are for an input that is timed only by arrival.
pub fn start(
    input: &Input,
    workers: &Workers,
    tables: &Tables,
    network: &Network,
    notify: &Notify,
    memory_limit: usize,
) -> Outcome<(Receiver<Delivery>, Option<Stamps>)> {
    let read_with: Reading = match &input.source {
        #[cfg(feature = "parquet")]
        Source::Lent(lent) => {
            let batches = lent.take().ok_or_else(Failure::lost_thread)?;
            Box::new(|mut reader| {
                crate::io::batches::read(batches, &mut reader.intake).map(|()| None)
            })
        }
        source => {
            let packets = source.open(&input.dialling, network, notify)?;
            Box::new(|reader| reader.read(packets))
        }
    };
    let (deliveries, receiver) = bounded(workers.depth());
    let stamps = input.is_timed_by_arrival().then(Stamps::default);
    let stamper = stamps.clone();
    let (input, workers, tables, notify) =
        (input.clone(), workers.clone(), tables.clone(), notify.clone());
    let read = move || {
        let source = &input.source;
        let mut deliver = |event| {
            let delivery = match event {
                Event::Schema(schema) => Delivery::Schema(schema),
                Event::Reached(origin, offset) => Delivery::Reached(origin, offset),
                Event::Block(mut block, origin) => {
                    block.read_at.1 = stamper.as_ref().map_or(block.read_at.1, Stamps::stamp);
                    let weight = block.weight;
                    let decode = move || Box::new(Chunk { origin, ..block.decode() });
                    Delivery::Chunk(workers.run(weight, decode))
                }
                Event::Notice(mut notice) => {
                    if let Notice::Remark(message) | Notice::Warning(message) = &mut notice {
                        *message = format!("{source}: {message}");
                    }
                    notify(notice);
                    return Ok(());
                }
            };
            deliveries.send(delivery).map_err(|_| Failure::OutputClosed)
        };
        let reader = Reader {
            intake: Intake::new(input.wanted.clone(), tables, input.registry.clone(), &mut deliver),
            format: input.format,
            room_for_all: (matches!(source, Source::Listen(_)) && !input.dialling.once)
                .then_some((memory_limit / 8).max(2 * LONGEST_RECORD)),
        };
        _ = deliveries.send(read_with(reader).map_or_else(Delivery::Failed, Delivery::End));
    };
    std::thread::Builder::new().name("input".into()).spawn(read)?;
    Ok((receiver, stamps))
}
