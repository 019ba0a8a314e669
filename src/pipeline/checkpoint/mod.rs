//! The folder of `--checkpoint`: its lock, and its one file, which is replaced whole.
//!
//! The file is a [snapshot](crate::snapshot) of [`Saved`], and then one of each operator.

mod marks;
mod saved;

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use marks::Mark;
pub use saved::{Progress, Saved};

use super::Context;
use super::engine::Engine;
use super::outlet::Outlet;
use crate::failure::{Failure, Outcome, fail};
use crate::io::write::{Columns, Encoding};
use crate::job::Job;
use crate::record::Time;
use crate::snapshot::{Loader, Saver};

const FILE: &str = "conjunct.checkpoint";
const DRAFT: &str = "conjunct.checkpoint.new";
const LOCK: &str = "conjunct.lock";
const USUAL_INTERVAL: Duration = Duration::from_secs(10);
/// Unless an interval is given, saving takes at most one part in so many of the time.
const PATIENCE: u32 = 20;

/// What a run goes on from.
pub struct Resumption {
    pub saved_at: Time,
    /// `None` if the last run was complete.
    pub progress: Option<Progress>,
    pub columns: Option<Columns>,
    /// How many bytes stay of the results, and of the rejects.
    pub kept: [u64; 2],
    pub operators: BufReader<File>,
}

/// What must be saved as soon as it changes, as a later run could not work it out again.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Milestones {
    /// Whether any old output has been replaced by results that cannot be had again.
    pub has_begun: bool,
    /// Whether the columns of those are settled.
    pub has_columns: bool,
    /// How many have a first offset. A group's offsets move on, and so does the end.
    pub partitions: usize,
}

pub struct Checkpoints {
    folder: PathBuf,
    _lock: File,
    every: Option<Duration>,
    /// When the last save ended, and how long it took.
    last: (Instant, Duration),
    /// What the driver had done by then.
    steps: u64,
    milestones: Milestones,
    /// Of the files that are read. They are worked out once, when first needed.
    checksums: Option<Vec<u32>>,
    /// The thread that waits for the disk, and then puts the draft in place.
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl Checkpoints {
    /// Locks the folder, and checks that any checkpoint in it is this job's.
    pub fn open(folder: &Path, job: &Job) -> Outcome<(Self, Option<Resumption>)> {
        let failed =
            |error| Failure::from(error).at(format_args!("--checkpoint {}", folder.display()));
        let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(LOCK)));
        let lock = lock.map_err(failed)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => fail!(
                "the checkpoint folder {} is in use by another conjunct; stop that, or name another folder",
                folder.display()
            ),
            locked => locked.map_err(|error| failed(error.into()))?,
        }
        let mut checkpoints = Self {
            folder: folder.into(),
            _lock: lock,
            every: job.running().checkpoint_every,
            last: (Instant::now(), Duration::ZERO),
            steps: 0,
            milestones: Milestones::default(),
            checksums: None,
            syncing: None,
        };
        let resumption = match File::open(folder.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            file => Some(checkpoints.read(BufReader::new(file.map_err(failed)?), job)?),
        };
        Ok((checkpoints, resumption))
    }

    fn read(&mut self, mut file: BufReader<File>, job: &Job) -> Outcome<Resumption> {
        let saved = Loader::open(&mut file).and_then(|mut from| from.take::<Saved>());
        let saved = saved.map_err(|error| self.refusal(error))?;
        if let Some(difference) = saved.difference_from(&job.identity()) {
            return Err(self.refusal(format_args!("it is another job's: {difference}")));
        }
        if let Some(before) = &saved.checksums {
            let now = self.checksums(job)?;
            if let Some((input, _)) =
                job.inputs.iter().zip(now.iter().zip(before)).find(|(_, (a, b))| a != b)
            {
                return Err(self.refusal(format_args!(
                    "it is another job's: {} is not the file that it read",
                    input.source
                )));
            }
        }
        let mut kept = [0; 2];
        for ((path, mark), kept) in outputs(job).into_iter().zip(saved.marks).zip(&mut kept) {
            if let Some((path, mark)) = path.zip(mark) {
                let failed = |error| self.refusal(format_args!("{}: {error}", path.display()));
                *kept = mark.bytes_to_keep(path, job).map_err(failed)?;
            }
        }
        let Saved { at: saved_at, progress, mut columns, .. } = saved;
        // The run may have died between writing a header and saving its columns.
        if let (None, Encoding::Csv, 1.., Some(path)) =
            (&columns, job.output.encoding, kept[0], job.output.destination.path())
        {
            let read = File::open(path).and_then(|csv| {
                Columns::in_header(BufReader::new(csv), job.has_pattern(), job.is_join)
            });
            let failed = |error| self.refusal(format_args!("{}: {error}", path.display()));
            columns = Some(read.map_err(failed)?);
        }
        Ok(Resumption { saved_at, progress, columns, kept, operators: file })
    }

    /// Why the checkpoint cannot be resumed, and what to do.
    pub fn refusal(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::Run(format!(
            "cannot resume from the checkpoint {}: {cause}; to start over, delete it or name another --checkpoint folder",
            self.folder.join(FILE).display()
        ))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn knows(&self, milestones: Milestones) -> bool {
        self.milestones == milestones
    }

    pub fn is_due(&self, steps: u64) -> bool {
        let interval = self.every.unwrap_or(USUAL_INTERVAL.max(self.last.1 * PATIENCE));
        steps != self.steps
            && self.last.0.elapsed() >= interval
            && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Remembers what the last save covers.
    pub fn note(&mut self, steps: u64, milestones: Milestones) {
        (self.steps, self.milestones) = (steps, milestones);
    }

    fn checksums(&mut self, job: &Job) -> Outcome<Vec<u32>> {
        let known = self
            .checksums
            .take()
            .map_or_else(|| job.inputs.iter().map(marks::checksum).collect(), Ok);
        Ok(self.checksums.insert(known?).clone())
    }

    /// With no progress, it says that the run is complete.
    pub fn save(
        &mut self,
        context: &Context,
        outlet: &Outlet,
        progress: Option<Progress>,
        engine: Option<&dyn Engine>,
    ) -> Outcome {
        let job = context.job;
        let has_read = progress
            .as_ref()
            .is_some_and(|it| it.positions.iter().any(|it| it.tally.read(None) > 0));
        let checksums = has_read.then(|| self.checksums(job)).transpose()?;
        self.settle()?;
        let (written, started) = (outlet.writer().drain()?, Instant::now());
        // What can be read again is written again from its start, and so is a count.
        let goes_on = progress.is_some() || !job.is_replayable();
        let [results, rejects] = outputs(job).map(|path| path.filter(|it| goes_on && it.is_file()));
        let results = results.zip(written).filter(|_| !job.only_counts());
        let columns = outlet.columns().filter(|_| goes_on).cloned();

        let write = || -> io::Result<Vec<File>> {
            let rejects = rejects.zip(context.rejects.len()?);
            let [results, rejects] =
                [results, rejects].map(|it| it.map(|(path, len)| Mark::at(path, len)).transpose());
            let marked = [results?, rejects?];
            let marks = marked.each_ref().map(|it| it.as_ref().map(|(mark, _)| *mark));
            let (identity, at) = (job.identity(), SystemTime::now().into());
            let mut draft = File::create(self.folder.join(DRAFT))?;
            let saved = Saved { identity, at, checksums, marks, columns, progress };
            Saver::write(&mut draft, |out| out.put(&saved))?;
            engine.map_or(Ok(()), |engine| engine.save(&mut draft))?;
            Ok(marked.into_iter().flatten().map(|(_, file)| file).chain([draft]).collect())
        };
        let (files, folder) = (write().map_err(|error| self.failure(error))?, self.folder.clone());
        let sync = move || {
            files.iter().try_for_each(File::sync_all)?;
            fs::rename(folder.join(DRAFT), folder.join(FILE))?;
            if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
        };
        self.syncing = Some(std::thread::Builder::new().name("checkpoint".into()).spawn(sync)?);
        self.last = (Instant::now(), started.elapsed());
        Ok(())
    }

    /// Waits until the last checkpoint is in its place.
    pub fn settle(&mut self) -> Outcome {
        let Some(thread) = self.syncing.take() else { return Ok(()) };
        thread.join().map_err(|_| Failure::lost_thread())?.map_err(|error| self.failure(error))
    }

    fn failure(&self, error: io::Error) -> Failure {
        _ = fs::remove_file(self.folder.join(DRAFT));
        Failure::Run(format!("cannot save a checkpoint in {}: {error}", self.folder.display()))
    }
}

fn outputs(job: &Job) -> [Option<&Path>; 2] {
    [job.output.destination.path(), job.output.rejects.as_deref()]
}
