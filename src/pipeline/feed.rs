//! The receiving end of one input, where every record is accounted for.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};

use super::input::Delivery;
use super::rejects::Rejects;
use super::stamps::Stamps;
use super::stop::Stop;
use super::workers::Promise;
use crate::clock::two_latest;
use crate::failure::{Failure, Notice, Notify, Outcome};
use crate::io::chunk::{Chunk, Complaint, Fate, MOST_COMPLAINTS, Tally};
use crate::io::fields::Need;
use crate::io::frame::Schema;
use crate::io::table::column_of;
use crate::io::transport::{Origin, Source};
use crate::job::Input;
use crate::record::Time;

/// A pipe or a Kafka topic fails the run after this many rejections and no good record, if a flag would mend them.
const ENOUGH_TO_GIVE_UP: u64 = 100;

/// How far an input has been read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    pub tally: Tally,
    pub has_ended: bool,
    partitions: BTreeMap<i32, Partition>,
}

impl Position {
    pub fn offsets(&self) -> BTreeMap<i32, Option<i64>> {
        self.partitions.iter().map(|(&number, it)| (number, it.offset)).collect()
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Partition {
    /// That of its next message.
    offset: Option<i64>,
    /// Its two latest times.
    latest: [Time; 2],
    #[serde(skip, default = "Instant::now")]
    heard: Instant,
}

impl Partition {
    fn note_times(&mut self, chunk: &Chunk) {
        self.heard = Instant::now();
        let times = (0..chunk.rows.len()).filter_map(|row| chunk.time(row));
        self.latest = times.fold(self.latest, two_latest);
    }
}

pub struct Feed<'a> {
    pub input: &'a Input,
    pub deliveries: Receiver<Delivery>,
    /// Those of a file that have been looked at, but not yet received.
    ahead: VecDeque<Delivery>,
    pub stamps: Option<Stamps>,
    pub schema: Option<Schema>,
    pub tally: Tally,
    pub has_ended: bool,
    complaints: usize,
    /// What to say if no record works: the first flaw that a flag would mend.
    advice: Option<Failure>,
    /// What stops the run once the records before it have been joined.
    pub halt: Outcome,
    partitions: BTreeMap<i32, Partition>,
    /// Whether an offset is yet to come: that of a partition's last records, or another's first.
    pub is_between_offsets: bool,
    /// How many of a file's rows an earlier run has complained of.
    rows_seen_before: u64,
}

impl<'a> Feed<'a> {
    pub fn new(
        input: &'a Input,
        (deliveries, stamps): (Receiver<Delivery>, Option<Stamps>),
    ) -> Self {
        Self {
            input,
            deliveries,
            ahead: VecDeque::new(),
            stamps,
            schema: None,
            tally: Tally::default(),
            has_ended: false,
            complaints: 0,
            advice: None,
            halt: Ok(()),
            partitions: BTreeMap::new(),
            is_between_offsets: false,
            rows_seen_before: 0,
        }
    }

    /// Where it is, unless that cannot be said just now.
    pub fn position(&self) -> Option<Position> {
        let Self { tally, has_ended, ref partitions, .. } = *self;
        let is_known = !self.is_between_offsets && tally.read(None) >= self.rows_seen_before;
        is_known.then(|| Position { tally, has_ended, partitions: partitions.clone() })
    }

    /// A feed goes on from where it was. A file is read again, and so counted again.
    pub fn resume(&mut self, Position { tally, has_ended, partitions }: Position) {
        if self.input.is_live {
            (self.tally, self.has_ended, self.partitions) = (tally, has_ended, partitions);
        } else {
            self.rows_seen_before = tally.read(None);
        }
    }

    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    /// The least of its partitions' clocks, not counting those that are idle. A lone one needs none,
    /// and without it the order of the results does not depend on where its chunks end.
    /// It is as it will be after the chunks that are `unpushed`.
    pub fn ceiling(&self, idle: Option<Duration>, unpushed: &[&Chunk]) -> Option<Time> {
        let clock = |(&number, partition): (&i32, &Partition)| {
            let mut partition = partition.clone();
            let own = unpushed.iter().filter(|it| it.origin == Origin::Partition(number));
            own.for_each(|chunk| partition.note_times(chunk));
            idle.is_none_or(|idle| partition.heard.elapsed() < idle).then_some(partition.latest[0])
        };
        let least = || self.partitions.iter().filter_map(clock).min().unwrap_or(Time::MAX);
        (self.partitions.len() > 1).then(least)
    }

    /// The fields that flags name and no record has had. A header is checked as it comes.
    pub fn unseen_fields(&self) -> Vec<(String, &'static str)> {
        let has_no_header = self.schema.as_ref().is_some_and(|it| it.table.is_none());
        let named = self.input.wanted.named_fields().zip(0..64);
        let unseen =
            named.filter(|(_, place)| has_no_header && self.tally.named_fields >> place & 1 == 0);
        unseen.map(|((name, flag), _)| (name.into(), flag)).collect()
    }

    /// Moves a partition's clock by rows that have been joined.
    pub fn note_times(&mut self, chunk: &Chunk) {
        if let Origin::Partition(number) = chunk.origin
            && let Some(partition) = self.partitions.get_mut(&number)
        {
            partition.note_times(chunk);
        }
    }

    /// Whether the rest of a file may have more than points. It looks as far as there is `room`.
    pub fn may_bring_shapes(&mut self, mut room: usize, stop: &Stop) -> Outcome<bool> {
        if self.input.is_live || self.has_ended || !self.has_fields_for_shapes() {
            return Ok(false);
        }
        loop {
            let (delivery, verdict) = match self.next_delivery()? {
                Delivery::Chunk(chunk) => {
                    let chunk = chunk.wait()?;
                    room = room.saturating_sub(chunk.bytes());
                    let may_have = chunk.tally.has_rectangles() || room == 0 || stop.is_requested();
                    (Delivery::Chunk(Promise::Kept(chunk)), may_have.then_some(true))
                }
                end @ Delivery::End(_) => (end, Some(false)),
                failed @ Delivery::Failed(_) => (failed, Some(true)),
                other => (other, None),
            };
            self.ahead.push_back(delivery);
            if let Some(verdict) = verdict {
                return Ok(verdict);
            }
        }
    }

    /// Only a lone header can rule them out. Its coordinates win over any geometry.
    fn has_fields_for_shapes(&self) -> bool {
        let (wanted, table) =
            (&self.input.wanted, self.schema.as_ref().and_then(|it| it.table.as_ref()));
        let table = table.filter(|_| !self.input.has_many_senders());
        let has =
            |name: &&str| table.is_none_or(|it| column_of(&it.header.columns, name).is_some());
        let sets: Vec<_> = wanted
            .shapes()
            .filter(|(_, names)| names.iter().all(has))
            .map(|it| it.1.len())
            .collect();
        sets.contains(&4) || !wanted.figures().is_empty() && (table.is_none() || sets.is_empty())
    }

    fn next_delivery(&self) -> Outcome<Delivery> {
        self.deliveries.recv().map_err(|_| Failure::lost_thread())
    }

    /// Waits for the next delivery, and returns its records if it has any.
    pub fn receive(&mut self, notify: &Notify, rejects: &Rejects) -> Outcome<Option<Chunk>> {
        self.halt.clone()?;
        let source = &self.input.source;
        match self.ahead.pop_front().map_or_else(|| self.next_delivery(), Ok)? {
            Delivery::Schema(schema) => self.schema = Some(schema),
            Delivery::Chunk(chunk) => {
                self.stamps.iter().for_each(Stamps::note_taken);
                return self.account(*chunk.wait()?, notify, rejects).map(Some);
            }
            Delivery::Reached(Origin::Partition(number), offset) => {
                let new = Partition { offset, latest: [Time::MIN; 2], heard: Instant::now() };
                self.is_between_offsets = !self.partitions.contains_key(&number);
                self.partitions.entry(number).or_insert(new).offset = offset;
            }
            Delivery::Reached(..) => {}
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

    fn account(&mut self, mut chunk: Chunk, notify: &Notify, rejects: &Rejects) -> Outcome<Chunk> {
        let first_new = self.rows_seen_before.saturating_sub(self.tally.read(None));
        let is_rejected = |chunk: &Chunk, it: &Complaint| {
            chunk.rows[it.row].fate == Fate::Rejected && it.row as u64 >= first_new
        };
        self.is_between_offsets = matches!(chunk.origin, Origin::Partition(_));
        if let Some(first) =
            chunk.complaints.iter().find(|it| rejects.is_strict && it.row as u64 >= first_new)
        {
            chunk.truncate(first.row + 1);
        }
        chunk.number_from(self.tally.read(None) + 1);
        if self.input.wanted.keys == Need::Yes {
            chunk.key_from(self.tally.read(None) + 1);
        }
        self.tally.add(&chunk.tally);
        let complaints: Vec<_> =
            chunk.complaints.iter().filter(|it| is_rejected(&chunk, it)).collect();
        if complaints.is_empty() {
            return Ok(chunk);
        }

        let sender = chunk.origin.within(&self.input.source);
        let place = |complaint: &Complaint| complaint.original.place.within(&sender);
        if let (None, Some(complaint)) =
            (&self.advice, complaints.iter().find(|it| it.flaw.needs_flag))
        {
            self.advice =
                Some(Failure::Usage(format!("{}: {}", place(complaint), complaint.flaw.cause)));
        }
        // A file's chunk is a fair sample; a live one may be a single bad record.
        let has_one_sender =
            matches!(self.input.source, Source::Stdin | Source::Path(_) | Source::Kafka(_));
        if !self.input.is_live
            || has_one_sender && self.tally.count(None, Fate::Rejected) >= ENOUGH_TO_GIVE_UP
        {
            self.give_up_if_nothing_works()?;
        }
        self.halt = rejects.add(
            "rejected",
            complaints.iter().map(|it| (sender.clone(), &*it.flaw.cause, &it.original)),
        );
        for complaint in
            complaints.iter().filter(|_| !rejects.is_strict).take(MOST_COMPLAINTS - self.complaints)
        {
            self.complaints += 1;
            notify(Notice::Warning(format!(
                "{}: rejected: {}",
                place(complaint),
                complaint.flaw.cause
            )));
        }
        Ok(chunk)
    }

    fn give_up_if_nothing_works(&self) -> Outcome {
        self.advice
            .clone()
            .filter(|_| self.tally.count(None, Fate::Accepted) == 0)
            .map_or(Ok(()), Err)
    }
}
