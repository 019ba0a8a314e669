//! The thread that writes results, and times them.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, bounded};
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
    parcels: Sender<Parcel>,
    thread: JoinHandle<Outcome<Latency>>,
}

impl Writer {
    /// A file is opened at once, but emptied only by the first parcel, so that a run that fails
    /// at the start spares the results of the last one. If writing fails, the run is stopped.
    pub fn start(path: Option<&Path>, stop: &Stop) -> Outcome<Self> {
        let name = path.map_or("stdout".into(), |path| path.display().to_string());
        let open = |path| File::options().write(true).create(true).truncate(false).open(path);
        let file = path.map(open).transpose().map_err(|error| Failure::from(error).at(&name))?;
        let (parcels, queue) = bounded(BACKLOG);
        let stop = stop.clone();
        let write = move || {
            write_all(file, &queue).inspect_err(|_| stop.request()).map_err(|it| it.at(name))
        };
        Ok(Self {
            parcels,
            thread: std::thread::Builder::new().name("writer".into()).spawn(write)?,
        })
    }

    /// Waits if the writer is behind. If it has failed, [`finish`](Self::finish) says why.
    pub fn send(&self, parcel: Parcel) {
        _ = self.parcels.send(parcel);
    }

    pub fn finish(self) -> Outcome<Latency> {
        drop(self.parcels);
        self.thread.join().map_err(|_| Failure::lost_thread())?
    }
}

fn write_all(file: Option<File>, parcels: &Receiver<Parcel>) -> Outcome<Latency> {
    let mut micros = Histogram::<u64>::new(3).map_err(io::Error::other)?;
    let mut stale = file.as_ref().filter(|file| file.metadata().is_ok_and(|it| it.is_file()));
    let mut out: Box<dyn Write> = file
        .as_ref()
        .map_or_else(|| Box::new(io::stdout().lock()) as _, |file| Box::new(file) as _);
    for Parcel { bytes, results, read_at } in parcels {
        stale.take().map_or(Ok(()), |file| file.set_len(0))?;
        match out.write_all(&bytes.wait()?).and_then(|()| out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                return Err(Failure::OutputClosed);
            }
            written => written?,
        }
        if results > 0 {
            micros
                .record_n(read_at.elapsed().as_micros() as u64, results)
                .map_err(io::Error::other)?;
        }
    }
    Ok(Latency {
        p50: micros.value_at_quantile(0.5),
        p99: micros.value_at_quantile(0.99),
        max: micros.max(),
    })
}
