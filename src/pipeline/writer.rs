//! The thread that writes results, and times them.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Sender, bounded};
use hdrhistogram::Histogram;

use super::stats::Latency;
use super::stop::Stop;
use super::workers::Promise;
use crate::failure::{Failure, Outcome};

const BACKLOG: usize = 16;

/// Whole lines.
pub struct Parcel {
    pub bytes: Promise<Vec<u8>>,
    pub results: u64,
    /// When the records that completed these results were read.
    pub read_at: Instant,
}

pub struct Writer {
    destination: Arc<Mutex<Destination>>,
    parcels: Sender<Parcel>,
    /// How many parcels the thread has been given and has not finished.
    backlog: Arc<AtomicUsize>,
    thread: JoinHandle<()>,
}

impl Writer {
    /// A file is opened at once, but emptied only by the first parcel, so that a run that fails
    /// at the start spares the results of the last one. If writing fails, the run is stopped.
    pub fn start(path: Option<&Path>, stop: &Stop) -> Outcome<Self> {
        let destination = Arc::new(Mutex::new(Destination::open(path, stop)?));
        let ((parcels, queue), backlog) = (bounded(BACKLOG), Arc::new(AtomicUsize::new(0)));
        let shared = (Arc::clone(&destination), Arc::clone(&backlog));
        let write = move || {
            for parcel in queue {
                lock(&shared.0).write(parcel);
                shared.1.fetch_sub(1, Ordering::Release);
            }
        };
        let thread = std::thread::Builder::new().name("writer".into()).spawn(write)?;
        Ok(Self { destination, parcels, backlog, thread })
    }

    /// Waits if the writer is behind. If it has failed, [`finish`](Self::finish) says why.
    pub fn send(&self, parcel: Parcel) {
        // Waking the thread for a few lines would take longer than writing them.
        if matches!(parcel.bytes, Promise::Kept(_)) && self.backlog.load(Ordering::Acquire) == 0 {
            return lock(&self.destination).write(parcel);
        }
        self.backlog.fetch_add(1, Ordering::Relaxed);
        _ = self.parcels.send(parcel);
    }

    pub fn finish(self) -> Outcome<Latency> {
        drop(self.parcels);
        self.thread.join().map_err(|_| Failure::lost_thread())?;
        lock(&self.destination).finish()
    }
}

fn lock(destination: &Mutex<Destination>) -> MutexGuard<'_, Destination> {
    destination.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Destination {
    /// `None` is stdout.
    file: Option<(PathBuf, File)>,
    is_new: bool,
    is_begun: bool,
    micros: Histogram<u64>,
    outcome: Outcome,
    stop: Stop,
}

impl Destination {
    fn open(path: Option<&Path>, stop: &Stop) -> Outcome<Self> {
        let open = |path: &Path| {
            let file = File::options().write(true).create(true).truncate(false).open(path);
            Ok::<_, Failure>((
                path.into(),
                file.map_err(|error| Failure::from(error).at(path.display()))?,
            ))
        };
        Ok(Self {
            is_new: path.is_some_and(|path| path.symlink_metadata().is_err()),
            file: path.map(open).transpose()?,
            is_begun: false,
            micros: Histogram::new(3).map_err(io::Error::other)?,
            outcome: Ok(()),
            stop: stop.clone(),
        })
    }

    fn write(&mut self, parcel: Parcel) {
        if self.outcome.is_ok() {
            self.outcome = self.try_write(parcel).inspect_err(|_| self.stop.request());
        }
    }

    fn try_write(&mut self, Parcel { bytes, results, read_at }: Parcel) -> Outcome {
        let (bytes, is_first) = (bytes.wait()?, !std::mem::replace(&mut self.is_begun, true));
        let written = match &mut self.file {
            Some((_, file)) if is_first && file.metadata()?.is_file() => {
                file.set_len(0).and_then(|()| file.write_all(&bytes))
            }
            Some((_, file)) => file.write_all(&bytes),
            None => io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                return Err(Failure::OutputClosed);
            }
            written => written?,
        }
        if results > 0 {
            self.micros
                .record_n(read_at.elapsed().as_micros() as u64, results)
                .map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn finish(&self) -> Outcome<Latency> {
        let path = self.file.as_ref().map(|(path, _)| path.as_path());
        if let Some(path) = path.filter(|_| self.is_new && !self.is_begun) {
            std::fs::remove_file(path)?;
        }
        self.outcome
            .clone()
            .map_err(|failure| failure.at(path.unwrap_or("stdout".as_ref()).display()))?;
        let [p50, p99] = [0.5, 0.99].map(|quantile| self.micros.value_at_quantile(quantile));
        Ok(Latency { p50, p99, max: self.micros.max() })
    }
}
