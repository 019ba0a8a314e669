//! Reads one input, which may have many senders, each in a format of its own.

use std::collections::HashMap;

use super::chunk::{Flaw, Place};
use super::frame::{End, Event, Format, Framer, Hint, Intake};
use super::transport::{Origin, Packet, Packets};
use crate::failure::{Failure, Notice, Outcome};

/// How far one sender's bytes have been understood.
enum Stream {
    /// They are too few to tell their format.
    Starting(Vec<u8>),
    Framed(Box<dyn Framer>),
    Ignored,
}

struct Sending {
    stream: Stream,
    origin: Origin,
}

impl Sending {
    /// How much is held of the record that it is in the middle of.
    fn unfinished(&self) -> usize {
        match &self.stream {
            Stream::Starting(start) => start.len(),
            Stream::Framed(framer) => framer.held(),
            Stream::Ignored => 0,
        }
    }
}

pub struct Reader<'a> {
    pub intake: Intake<'a>,
    pub format: Option<Format>,
    /// If anyone may send, the most bytes that all their unfinished records may take. A sender who
    /// makes no sense is then no reason to stop.
    pub room_for_all: Option<usize>,
}

impl Reader<'_> {
    /// Reads to the end, and returns what to say if no record had the fields of a position.
    pub fn read(mut self, mut packets: Box<dyn Packets>) -> Outcome<Option<Failure>> {
        let (mut streams, mut messages) = (HashMap::new(), 0);
        let mut unfinished = 0;
        let mut has_remarked = !self.intake.wanted.is_live;
        while let Some((sender, packet)) = packets.next()? {
            self.intake.origin = sender.origin;
            match packet {
                Packet::Reached(offset) => {
                    self.intake.tell(Event::Reached(self.intake.origin.clone(), offset))?
                }
                Packet::Messages(all) => {
                    for message in all {
                        messages += 1;
                        self.read_message(message, messages, &mut *packets)?;
                    }
                }
                Packet::Bytes(bytes) => {
                    let sending = streams.entry(sender.number).or_insert_with(|| Sending {
                        stream: Stream::Starting(Vec::new()),
                        origin: self.intake.origin.clone(),
                    });
                    unfinished -= sending.unfinished();
                    self.read_bytes(sending, bytes, &mut *packets)?;
                    unfinished += sending.unfinished();
                    // One alone is bounded by its format, whose blocks may be larger than the room.
                    let is_alone = unfinished == sending.unfinished();
                    if !is_alone && self.room_for_all.is_some_and(|room| unfinished > room) {
                        unfinished -= self.drop_the_largest(streams.values_mut())?;
                    }
                }
                Packet::End(is_whole) => {
                    let end = if is_whole { End::Whole } else { End::Broken };
                    let Some(mut sending) = streams.remove(&sender.number) else { continue };
                    unfinished -= sending.unfinished();
                    self.push(&mut sending.stream, Vec::new(), Some(end), &mut *packets)
                        .or_else(|it| self.give_up_on_sender(it))?;
                }
            }
            self.intake.flush()?;
            if !has_remarked && let Some(failure) = self.intake.lacks_position() {
                has_remarked = true;
                self.intake.tell(Event::Notice(Notice::Remark(format!("so far, {failure}"))))?;
            }
        }
        Ok(self.intake.lacks_position())
    }

    fn read_bytes(
        &mut self,
        sending: &mut Sending,
        bytes: Vec<u8>,
        packets: &mut dyn Packets,
    ) -> Outcome {
        self.push(&mut sending.stream, bytes, None, packets).or_else(|failure| {
            sending.stream = Stream::Ignored;
            self.give_up_on_sender(failure)
        })
    }

    /// Returns how much that frees.
    fn drop_the_largest<'s>(
        &mut self,
        all: impl Iterator<Item = &'s mut Sending>,
    ) -> Outcome<usize> {
        let Some(largest) = all.max_by_key(|it| it.unfinished()) else { return Ok(0) };
        let freed = largest.unfinished();
        self.intake.flush()?;
        (largest.stream, self.intake.origin) = (Stream::Ignored, largest.origin.clone());
        let cause = "the senders' unfinished records take too much of --max-memory, and its own is the largest";
        self.give_up_on_sender(Failure::Run(cause.into()))?;
        Ok(freed)
    }

    /// A message is whole by itself, like a file.
    fn read_message(
        &mut self,
        message: Vec<u8>,
        number: u64,
        packets: &mut dyn Packets,
    ) -> Outcome {
        self.intake.message = Some(number);
        let mut stream = Stream::Starting(Vec::new());
        match self.push(&mut stream, message.clone(), Some(End::Whole), packets) {
            Err(failure @ (Failure::Service(_) | Failure::OutputClosed)) => Err(failure),
            Err(failure) => {
                let flaw = Flaw { needs_flag: failure.is_usage(), cause: failure.to_string() };
                self.intake.reject(flaw, Place::Unknown, &message)
            }
            Ok(()) => Ok(()),
        }
    }

    fn push(
        &mut self,
        stream: &mut Stream,
        mut bytes: Vec<u8>,
        end: Option<End>,
        packets: &mut dyn Packets,
    ) -> Outcome {
        if let Stream::Starting(start) = stream {
            start.append(&mut bytes);
            let by_extension = packets.path().and_then(Format::by_extension);
            let hint = Hint { named: self.format, by_extension };
            let Some(mut framer) = hint.framer(start, end.is_some())?.filter(|_| !start.is_empty())
            else {
                return Ok(());
            };
            bytes = std::mem::take(start);
            let is_read = framer.read_file(&mut || packets.take_file(), &mut self.intake)?;
            *stream = if is_read { Stream::Ignored } else { Stream::Framed(framer) };
        }
        let Stream::Framed(framer) = stream else { return Ok(()) };
        if !bytes.is_empty() {
            framer.push(bytes, &mut self.intake)?;
        }
        end.map_or(Ok(()), |end| framer.end(end, &mut self.intake))
    }

    /// A stray connection must not bring down a listener, nor a broken one a feed that has worked.
    fn give_up_on_sender(&mut self, failure: Failure) -> Outcome {
        self.intake.flush()?;
        let may_go_on = match self.intake.origin {
            _ if matches!(failure, Failure::Service(_) | Failure::OutputClosed) => false,
            Origin::Server => self.intake.has_schema(),
            _ => self.room_for_all.is_some(),
        };
        match &self.intake.origin {
            _ if may_go_on => self.intake.reject(
                format!("the rest of what it sends is ignored: {failure}").into(),
                Place::Unknown,
                &[],
            ),
            Origin::File(name) => Err(failure.at(name.display())),
            _ => Err(failure),
        }
    }
}
