//! Counts results, and sends them off in batches to be encoded and written.

use std::sync::Arc;
use std::time::Instant;

use super::Context;
use super::results::{Batch, RECORD_BYTES, Results};
use super::stop::Stop;
use super::watch::Album;
use super::workers::Promise;
use super::writer::{Parcel, Writer};
use crate::io::frame::Schema;
use crate::io::kept::{Keep, Kept};
use crate::io::spaces::{Named, SpaceKind};
use crate::io::write::{Columns, Encoder, Style};
use crate::record::{Flow, Side};

/// A batch is sent off at this weight, even in the middle of one record's results.
const BATCH_BYTES: usize = 256 << 10;

/// How many of some pairs make a batch, given the bytes of each one's payloads.
pub fn pairs_in_a_batch(payload_bytes: impl Iterator<Item = usize>) -> usize {
    let mut weight = 0;
    let fits = |bytes: &usize| {
        let has_room = weight < 2 * BATCH_BYTES;
        weight += bytes + 2 * RECORD_BYTES;
        has_room
    };
    payload_bytes.take_while(fits).count()
}

pub struct Outlet<'a> {
    context: &'a Context<'a>,
    writer: &'a Writer,
    results: u64,
    sent: u64,
    /// When the records now being pushed were read.
    read_at: Instant,
    schemas: [Option<Schema>; 2],
    /// Settled by the first result.
    style: Option<Arc<Style>>,
    /// The columns that an earlier run settled on, and whether the output still has its header.
    resumed: Option<(Columns, bool)>,
    /// Only if somebody is to see it.
    pub album: Option<Album>,
}

impl<'a> Outlet<'a> {
    pub fn new(context: &'a Context<'a>, writer: &'a Writer) -> Self {
        Self {
            context,
            writer,
            results: 0,
            sent: 0,
            read_at: Instant::now(),
            schemas: [None, None],
            style: None,
            resumed: None,
            album: Album::wanted_by(context.job, &context.tables),
        }
    }

    /// Goes on after so many results.
    pub fn resume(&mut self, results: u64, columns: Option<Columns>, has_header: bool) {
        (self.results, self.sent) = (results, results);
        self.resumed = columns.map(|columns| (columns, has_header));
    }

    /// Once they are settled.
    pub fn columns(&self) -> Option<&Columns> {
        self.style.as_ref().map(|it| &it.columns).or(self.resumed.as_ref().map(|it| &it.0))
    }

    pub fn writer(&self) -> &'a Writer {
        self.writer
    }

    pub fn results(&self) -> u64 {
        self.results
    }

    pub fn stop(&self) -> &'a Stop {
        &self.context.stop
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.results >= self.context.job.output.limit
    }

    /// Whether to start on no further batch.
    pub fn is_done(&self) -> bool {
        self.is_full() || self.context.stop.is_requested()
    }

    /// Whether to leave even this one.
    #[inline]
    pub fn must_stop(&self) -> bool {
        self.is_full() || self.context.stop.is_overdue()
    }

    pub fn learn(&mut self, input: usize, schema: &Schema) {
        let sides = if self.context.job.inputs.len() == 1 { 0..2 } else { input..input + 1 };
        self.schemas[sides].fill(Some(schema.clone()));
        if self.context.job.is_live() {
            self.replace_old_output();
        }
    }

    pub fn note_read_time(&mut self, read_at: Option<Instant>) {
        self.read_at = read_at.unwrap_or(self.read_at);
    }

    /// Counts a result, which `add` puts in the batch if it is to be written.
    #[inline]
    pub fn take<S: Named>(
        &mut self,
        batch: &mut Results<S>,
        add: impl FnOnce(&mut Results<S>),
    ) -> Flow {
        self.results += 1;
        if !self.context.job.only_counts() {
            add(batch);
        }
        if batch.weight >= BATCH_BYTES {
            self.send(batch);
        }
        if self.must_stop() { Flow::Pause } else { Flow::Continue }
    }

    /// Sends off whatever the batch holds. This waits if the writer is behind.
    pub fn send<S: Named>(&mut self, batch: &mut Results<S>) {
        if self.results > self.sent {
            let batch = batch.take();
            self.dispatch(S::KIND, batch.weight, batch);
        }
    }

    /// Counts so many pairs, and sends them off.
    pub fn send_pairs(&mut self, space: SpaceKind, pairs: usize, batch: impl Batch) {
        self.results += pairs as u64;
        self.dispatch(space, BATCH_BYTES, batch);
    }

    fn dispatch(&mut self, space: SpaceKind, weight: usize, batch: impl Batch) {
        let bytes = if self.context.job.only_counts() {
            Promise::Kept(Vec::new())
        } else {
            let style = self
                .style
                .clone()
                .unwrap_or_else(|| self.begin(space, &batch.examples(self.context.job.is_join)));
            let (tables, is_first) = (self.context.tables.clone(), self.sent == 0);
            self.context.workers.run(weight, move || {
                let mut encoder = Encoder::new(&style, &tables, weight, is_first);
                batch.encode(&mut encoder);
                encoder.finish()
            })
        };
        let results = self.results - std::mem::replace(&mut self.sent, self.results);
        self.writer.send(Parcel { bytes, results, read_at: self.read_at });
    }

    /// The columns of the inputs' tables, or else of the first result's records.
    fn choose_columns(&self, examples: &[Kept]) -> Columns {
        let (job, mut columns) = (self.context.job, Columns::default());
        for (side, schema) in
            self.schemas.iter().enumerate().filter(|_| job.output.encoding.is_flat())
        {
            let (input, table) =
                (job.input_of(Side::BOTH[side]), schema.as_ref().and_then(|it| it.table.as_ref()));
            let names = match (table, examples.get(side)) {
                (Some(table), _) => {
                    table.outputs.iter().map(|output| output.name.clone()).collect()
                }
                (None, None | Some(Kept::Nothing)) => schema
                    .iter()
                    .flat_map(|it| &it.fields)
                    .filter(|it| input.wanted.keeps(it, false))
                    .cloned()
                    .collect(),
                (None, Some(&example)) => Columns::names_in(example, &self.context.tables),
            };
            let may_come_back = input.is_live && job.running().checkpoint.is_some();
            columns.set(side, names, table.is_none() || input.has_many_senders() || may_come_back);
        }
        columns
    }

    /// Settles what results look like, and writes the header if the format has one.
    fn begin(&mut self, space: SpaceKind, examples: &[Kept]) -> Arc<Style> {
        let job = self.context.job;
        let (columns, has_header) =
            self.resumed.take().unwrap_or_else(|| (self.choose_columns(examples), false));
        let style = Style {
            encoding: job.output.encoding,
            ids_only: job.output.keep == Keep::Id,
            space,
            has_time: job.needs_time(),
            has_pairs: job.is_join,
            has_events: job.has_encounters(),
            may_be_partial: job.may_be_partial(),
            names_lone_side: job.output.is_for_host && job.writes_unmatched(),
            members: job.pattern_len(),
            columns,
        };
        self.write(if has_header { Vec::new() } else { style.opening() });
        Arc::clone(self.style.insert(Arc::new(style)))
    }

    /// Writes the count, or whatever the format has before and after its results.
    pub fn finish(&mut self, space: Option<SpaceKind>, has_failed: bool) {
        let style = match self.style.clone() {
            Some(style) => style,
            None if has_failed => return,
            None if self.context.job.only_counts() => {
                return self.write(format!("{}\n", self.results).into());
            }
            None => self.begin(space.unwrap_or(SpaceKind::Plane), &[]),
        };
        self.write(style.ending().into());
    }

    /// The first parcel cuts the output file, even if it brings nothing.
    fn replace_old_output(&self) {
        self.write(Vec::new());
    }

    fn write(&self, bytes: Vec<u8>) {
        self.writer.send(Parcel { bytes: Promise::Kept(bytes), results: 0, read_at: self.read_at });
    }
}
