//! The thread that reads one input.

use std::net::SocketAddr;

use crossbeam_channel::{Receiver, bounded};

use super::Context;
use super::workers::{Promise, Workers};
use crate::failure::{Failure, Notice, Notify, Outcome};
use crate::io::chunk::Chunk;
use crate::io::reader::{Reader, Schema};
use crate::io::transport::{Network, Packets, Source};
use crate::job::Input;

pub enum Delivery {
    /// What the input holds. It comes once, before any record that has a position.
    Schema(Schema),
    Chunk(Promise<Box<Chunk>>, Option<SocketAddr>),
    /// A sender whose text could not be understood, while others may be.
    Unreadable(Failure, Option<SocketAddr>),
    /// The end, with what to say if no record had the fields of a position.
    End(Option<Failure>),
    Failed(Failure),
}

pub fn start(input: &Input, context: &Context, network: &Network) -> Outcome<Receiver<Delivery>> {
    let once = context.job.ends_at_first_close();
    let packets = input.source.open(once, network, context.notify)?;
    let (deliveries, receiver) = bounded(context.workers.depth());
    let thread = InputThread {
        reader: Reader::new(input.wanted.clone(), input.format, context.tables.clone()),
        input: input.clone(),
        once,
        workers: context.workers.clone(),
        notify: context.notify.clone(),
        deliveries,
    };
    std::thread::Builder::new().name("input".into()).spawn(move || thread.run(packets))?;
    Ok(receiver)
}

struct InputThread {
    reader: Reader,
    input: Input,
    once: bool,
    workers: Workers,
    notify: Notify,
    deliveries: crossbeam_channel::Sender<Delivery>,
}

impl InputThread {
    fn run(mut self, packets: Packets) {
        let last = match self.relay(packets) {
            Ok(()) => Delivery::End(self.reader.lacks_position()),
            Err(failure) => Delivery::Failed(failure),
        };
        _ = self.deliveries.send(last);
    }

    fn relay(&mut self, packets: Packets) -> Outcome {
        let (mut has_schema, mut has_warned) = (false, !self.input.is_live);
        for packet in packets {
            let (sender, packet) = packet?;
            let block = match self.reader.read(sender, packet) {
                Ok(block) => block,
                // A stray connection must not bring down a listener, or a feed that has worked.
                Err(failure)
                    if has_schema
                        || matches!(self.input.source, Source::Listen(_)) && !self.once =>
                {
                    self.deliver(Delivery::Unreadable(failure, sender.address))?;
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            if let Some(schema) = self.reader.schema().filter(|_| !has_schema) {
                has_schema = true;
                self.deliver(Delivery::Schema(schema.clone()))?;
            }
            if !has_warned && let Some(failure) = self.reader.lacks_position() {
                has_warned = true;
                (self.notify)(Notice::Remark(format!("{}: so far, {failure}", self.input.source)));
            }
            if let Some(block) = block {
                let chunk = self.workers.run(block.bytes.len(), move || Box::new(block.decode()));
                self.deliver(Delivery::Chunk(chunk, sender.address))?;
            }
        }
        Ok(())
    }

    fn deliver(&self, delivery: Delivery) -> Outcome {
        self.deliveries.send(delivery).map_err(|_| Failure::OutputClosed)
    }
}
