//! The receiving end of one input, where every record is accounted for.

use std::net::SocketAddr;

use crossbeam_channel::Receiver;

use super::input::Delivery;
use crate::failure::{Failure, Notice, Notify, Outcome};
use crate::io::chunk::{Chunk, Fate, MOST_COMPLAINTS, Tally};
use crate::io::reader::Schema;
use crate::job::Input;

/// A pipe fails the run after this many rejections and no good record, if a flag would mend them.
const ENOUGH_TO_GIVE_UP: u64 = 100;

pub struct Feed<'a> {
    pub input: &'a Input,
    pub deliveries: Receiver<Delivery>,
    pub schema: Option<Schema>,
    pub tally: Tally,
    pub has_ended: bool,
    complaints: usize,
    /// What to say if no record works: the first flaw that a flag would mend.
    advice: Option<Failure>,
}

impl<'a> Feed<'a> {
    pub fn new(input: &'a Input, deliveries: Receiver<Delivery>) -> Self {
        let (schema, tally, has_ended, complaints, advice) = Default::default();
        Self { input, deliveries, schema, tally, has_ended, complaints, advice }
    }

    /// Waits for the next delivery, and returns its records if it has any.
    pub fn receive(&mut self, notify: &Notify) -> Outcome<Option<Chunk>> {
        let source = &self.input.source;
        match self.deliveries.recv().map_err(|_| Failure::lost_thread())? {
            Delivery::Schema(schema) => self.schema = Some(schema),
            Delivery::Chunk(chunk, sender) => {
                return self.account(*chunk.wait()?, sender, notify).map(Some);
            }
            Delivery::Unreadable(failure, sender) => {
                self.tally.note(None, Fate::Rejected, false);
                self.complain(
                    format!("{}: all it sends is ignored: {failure}", self.place(sender)),
                    notify,
                );
            }
            // A live feed that only keeps time is of use, though it never has a position.
            Delivery::End(Some(failure)) if !(self.input.is_live && self.tally.times.is_some()) => {
                return Err(failure.at(source));
            }
            Delivery::End(_) => {
                self.has_ended = true;
                self.give_up_if_nothing_works()?;
            }
            Delivery::Failed(failure) => return Err(failure.at(source)),
        }
        Ok(None)
    }

    fn account(
        &mut self,
        mut chunk: Chunk,
        sender: Option<SocketAddr>,
        notify: &Notify,
    ) -> Outcome<Chunk> {
        chunk.number_from(self.tally.read(None) + 1);
        self.tally.add(&chunk.tally);

        if self.advice.is_none()
            && let Some((line, flaw)) = chunk.complaints.iter().find(|it| it.1.needs_flag)
        {
            self.advice = Some(Failure::Usage(format!(
                "{}, line {line}: {}",
                self.place(sender),
                flaw.cause
            )));
        }
        // A file's chunk is a fair sample; a live one may be a single bad record.
        if !self.input.is_live
            || !self.input.source.is_network()
                && self.tally.count(None, Fate::Rejected) >= ENOUGH_TO_GIVE_UP
        {
            self.give_up_if_nothing_works()?;
        }
        for (line, flaw) in &chunk.complaints {
            self.complain(
                format!("{}, line {line}: rejected: {}", self.place(sender), flaw.cause),
                notify,
            );
        }
        Ok(chunk)
    }

    fn give_up_if_nothing_works(&self) -> Outcome {
        self.advice
            .clone()
            .filter(|_| self.tally.count(None, Fate::Accepted) == 0)
            .map_or(Ok(()), Err)
    }

    fn place(&self, sender: Option<SocketAddr>) -> String {
        let source = &self.input.source;
        sender.map_or_else(|| source.to_string(), |address| format!("{source}, sender {address}"))
    }

    fn complain(&mut self, message: String, notify: &Notify) {
        self.complaints += 1;
        if self.complaints <= MOST_COMPLAINTS {
            notify(Notice::Warning(message));
        }
    }
}
