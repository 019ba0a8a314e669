//! A job that a cluster splits by tile: what each worker gets, keeps and may forget.

use arrow_array::{RecordBatch, RecordBatchIterator};
use serde::Serialize;

use super::{Input, Lent};
use crate::clock::Clock;
use crate::failure::{Failure, Outcome, fail, refuse};
use crate::io::batches;
use crate::io::chunk::{Chunk, Fate};
use crate::io::frame::{Intake, Schema};
use crate::io::kept::Keep;
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::job::{Job, decoded};
use crate::partition::{self, Atlas, Place};
use crate::record::{Counts, Nanos, Side, Time};

pub struct Plan {
    job: Job,
    schemas: Vec<Schema>,
    halo: f64,
}

/// What the host needs to know of a job.
#[derive(Serialize)]
struct Layout {
    /// For each input, the fields that are read, and those that the results have.
    read: Vec<Vec<String>>,
    written: Vec<Vec<String>>,
    is_ids: bool,
    nearest: Option<usize>,
    has_unmatched: bool,
    /// No distance at all, if none is given: a tile of mere points must not ask for one.
    within: Option<&'static str>,
}

/// What some more records mean for a tile of a stream.
pub struct Advance {
    pub clocks: Vec<u8>,
    /// The latest of their times, in nanoseconds.
    pub latest: i64,
    pub late: u64,
    /// For each input, its records that are earlier than this can be in no more results.
    pub cutoffs: [i64; 2],
}

impl Plan {
    /// Each input comes with its name, as a batch that need have no rows.
    pub fn new(
        is_join: bool,
        inputs: Vec<(String, RecordBatch)>,
        options: &str,
        is_endless: bool,
    ) -> Outcome<Self> {
        let lend = |(name, rows): &(String, RecordBatch)| {
            Input::Lent(Lent::new(
                name.clone(),
                Box::new(RecordBatchIterator::new([], rows.schema())),
                false,
            ))
        };
        let job = super::job(is_join, inputs.iter().map(lend).collect(), options)?;
        job.refuse_splitting(is_endless)?;
        let schema =
            |(input, (_, rows)): (usize, &(_, RecordBatch))| Ok(decode(&job, input, rows)?.0);
        let schemas = inputs.iter().enumerate().map(schema).collect::<Outcome<Vec<Schema>>>()?;
        let halo = in_space!(schemas[0].space, halo(&job))?;
        Ok(Self { job, schemas, halo })
    }

    /// As JSON.
    pub fn layout(&self) -> Outcome<String> {
        let (job, is_ids) = (&self.job, self.job.output.keep == Keep::Id);
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for (input, table) in
            job.inputs.iter().zip(self.schemas.iter().filter_map(|it| it.table.as_ref()))
        {
            let name = |cell: usize| table.header.columns[table.reads[cell]].name.clone();
            read.push((0..table.reads.len()).map(name).collect());
            written.push(match table.roles.id_slot().and_then(|slot| table.cell_of(slot)) {
                Some(id) if is_ids => vec![name(id)],
                None if is_ids => refuse!(
                    "{} has no ids, and its rows have no numbers; name a field with {}fields id=NAME",
                    input.source,
                    input.wanted.flag_prefix
                ),
                _ => table.outputs.iter().map(|it| name(it.cell)).collect(),
            });
        }
        let within = job.lacks_distance().then_some(match self.schemas[0].space {
            SpaceKind::Earth => "0m",
            SpaceKind::Sky => "0arcsec",
            SpaceKind::Plane | SpaceKind::Volume => "0",
        });
        let (nearest, has_unmatched) =
            (job.nearest().map(|it| it as usize), job.writes_unmatched());
        let layout = Layout { read, written, is_ids, nearest, has_unmatched, within };
        serde_json::to_string(&layout).map_err(|error| Failure::Run(error.to_string()))
    }

    /// An atlas of about so many tiles: from a sample of each input, or with none, for a stream.
    pub fn atlas(&self, samples: &[RecordBatch], tiles: usize) -> Outcome<Vec<u8>> {
        if !(1..=1 << 20).contains(&tiles) {
            refuse!("there can be from 1 to 1,048,576 partitions, not {tiles}");
        }
        let sample: Vec<Place> = self.places_in(samples)?.into_iter().flatten().flatten().collect();
        let atlas = match samples {
            [] => Atlas::hashed(self.halo, tiles),
            _ => Atlas::sampled(&sample, tiles),
        };
        postcard::to_vec(&atlas).map_err(unreadable)
    }

    /// The copies of an input's rows, by tile: each one's tile, its row, and how many that row has.
    pub fn deal(&self, atlas: &[u8], input: usize, rows: &RecordBatch) -> Outcome<[Vec<u32>; 3]> {
        let atlas: Atlas = postcard::from_bytes(atlas).map_err(unreadable)?;
        let placed = self.places(input, rows)?.into_iter().zip(0..);
        let (places, numbers): (Vec<_>, Vec<u32>) =
            placed.filter_map(|(it, row)| Some((it?, row))).unzip();
        let (mut dealt, mut copies) = (Vec::<Vec<u32>>::new(), vec![0; rows.num_rows()]);
        atlas.each_touching(&places, |at, tile| {
            dealt.resize(dealt.len().max(tile + 1), Vec::new());
            dealt[tile].push(numbers[at]);
            copies[numbers[at] as usize] += 1;
        });
        let tiles =
            dealt.iter().zip(0..).flat_map(|(rows, tile)| std::iter::repeat_n(tile, rows.len()));
        let (tiles, rows) = (tiles.collect(), dealt.concat());
        let copies = rows.iter().map(|&row| copies[row as usize]).collect();
        Ok([tiles, rows, copies])
    }

    /// The tile that owns each result. `members` has a column for each of a result's records, with
    /// its input and its row there, which is negative where it has none.
    pub fn owners(
        &self,
        atlas: &[u8],
        inputs: &[RecordBatch],
        members: &[(usize, &[i64])],
    ) -> Outcome<Vec<u32>> {
        let atlas: Atlas = postcard::from_bytes(atlas).map_err(unreadable)?;
        let places = &self.places_in(inputs)?;
        let records = |result: usize| {
            members.iter().filter_map(move |(input, rows)| {
                *places.get(*input)?.get(*rows.get(result)? as usize)?
            })
        };
        let results = members.first().map_or(0, |(_, rows)| rows.len());
        Ok(atlas.owners((0..results).map(records)).into_iter().map(|tile| tile as u32).collect())
    }

    /// The rows with the two latest times of each side, which move a clock as far as all would.
    pub fn pacers(&self, input: usize, rows: &RecordBatch) -> Outcome<Vec<u32>> {
        let (chunks, mut latest) = (decode(&self.job, input, rows)?.1, [[None; 2]; 2]);
        let rows = chunks.iter().flat_map(|it| (0..it.rows.len()).map(move |row| (it, row)));
        for ((chunk, row), number) in rows.zip(0..) {
            let two = &mut latest[chunk.rows[row].side.map_or(0, |side| side as usize)];
            two[0] = two[0].max(chunk.time(row).map(|time| (time, number)));
            two.sort_unstable();
        }
        Ok(latest.into_iter().flatten().flatten().map(|(_, number)| number).collect())
    }

    /// Moves a tile's clocks, which are no bytes at first, by an input's next rows.
    pub fn advance(&self, clocks: &[u8], input: usize, rows: &RecordBatch) -> Outcome<Advance> {
        let job = &self.job;
        let mut clocks = match clocks {
            [] => Side::BOTH.map(|side| Clock::new(Nanos::or_forever(job.lateness(side)))),
            saved => postcard::from_bytes(saved).map_err(unreadable)?,
        };
        // A micro-batch is in no order, so its rows are late only by the clocks before it.
        let (before, mut counts, mut latest) = (clocks, Counts::default(), Time::MIN);
        for chunk in decode(job, input, rows)?.1 {
            for (row, time) in (0..chunk.rows.len()).filter_map(|row| Some((row, chunk.time(row)?)))
            {
                let side = chunk.rows[row].side.map_or(input, |side| side as usize);
                before[side].check(time, &mut counts);
                clocks[side].tick(time);
                latest = latest.max(time);
            }
        }
        let [left, right] =
            clocks.map(|it| it.watermark().minus(Nanos::or_forever(job.span())).as_nanos());
        let cutoffs = match job.inputs.len() {
            2 => [right, left],
            _ if job.is_join && !job.is_self() => [left.min(right); 2],
            _ => [left; 2],
        };
        let clocks = postcard::to_vec(&clocks).map_err(unreadable)?;
        Ok(Advance { clocks, latest: latest.as_nanos(), late: counts.late, cutoffs })
    }

    /// For each row, what orders it before its place in the input does: with a span, its time.
    pub fn turns(&self, input: usize, rows: &RecordBatch) -> Outcome<Vec<i64>> {
        let (chunks, is_timed) =
            (decode(&self.job, input, rows)?.1, self.job.time_order().is_some());
        let times = chunks.iter().flat_map(|it| (0..it.rows.len()).map(|row| it.time(row)));
        Ok(times.map(|time| time.filter(|_| is_timed).map_or(0, Time::as_nanos)).collect())
    }

    fn places_in(&self, inputs: &[RecordBatch]) -> Outcome<Vec<Vec<Option<Place>>>> {
        inputs.iter().enumerate().map(|(input, rows)| self.places(input, rows)).collect()
    }

    /// One for each row that is a record.
    fn places(&self, input: usize, rows: &RecordBatch) -> Outcome<Vec<Option<Place>>> {
        fn extend<S: Named>(places: &mut Vec<Option<Place>>, chunk: &Chunk, halo: f64) {
            places.extend(chunk.rows.iter().enumerate().map(|(at, row)| {
                let radius =
                    chunk.details.get(at).and_then(Option::as_ref).map_or(0.0, |it| it.radius);
                (row.fate == Fate::Accepted)
                    .then(|| partition::place(&chunk.record::<S>(at).shape, radius, halo))
            }));
        }
        let ((schema, chunks), mut places) = (decode(&self.job, input, rows)?, Vec::new());
        chunks
            .iter()
            .for_each(|chunk| in_space!(schema.space, extend(&mut places, chunk, self.halo)));
        Ok(places)
    }
}

fn halo<S: Named>(job: &Job) -> Outcome<f64> {
    job.halo::<S>()
}

fn unreadable(error: impl std::fmt::Display) -> Failure {
    Failure::Run(format!("a partition's state cannot be read: {error}"))
}

/// Nobody would see a worker's warning, so a record that is rejected fails the job.
fn decode(job: &Job, input: usize, rows: &RecordBatch) -> Outcome<(Schema, Vec<Chunk>)> {
    let input = job.input_of(Side::BOTH[input % 2]);
    // Of rows, only the fields with roles are needed here.
    let mut wanted = input.wanted.clone();
    wanted.keep = if rows.num_rows() > 0 { Keep::Nothing } else { wanted.keep };
    let batches = RecordBatchIterator::new([Ok(rows.clone())], rows.schema());
    let read = |mut intake: Intake| batches::read(batches, &mut intake);
    let (schema, chunks) = decoded(wanted, read, |_| Ok(())).map_err(|it| it.at(&input.source))?;
    for chunk in &chunks {
        if let Some(complaint) =
            chunk.complaints.iter().find(|it| chunk.rows[it.row].fate == Fate::Rejected)
        {
            fail!(
                "{}: a row is rejected: {}; mend it, or filter it out first",
                input.source,
                complaint.flaw.cause
            );
        }
    }
    let Some(schema) = schema else { refuse!("{}: its columns hold no position", input.source) };
    Ok((schema, chunks))
}
