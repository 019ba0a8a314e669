//! The thread that writes results, and times them.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};
use hdrhistogram::Histogram;

use super::sink::Sink;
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

/// How long results took, in microseconds. It has a lock of its own, as a write may wait for long.
#[derive(Clone, Debug)]
pub struct Latencies(Arc<Mutex<Histogram<u64>>>);

impl Latencies {
    pub fn histogram(&self) -> MutexGuard<'_, Histogram<u64>> {
        lock(&self.0)
    }

    pub fn summary(&self) -> Latency {
        let micros = self.histogram();
        let [p50, p99] = [0.5, 0.99].map(|quantile| micros.value_at_quantile(quantile));
        Latency { p50, p99, max: micros.max() }
    }
}

pub struct Writer {
    target: Arc<Mutex<Target>>,
    parcels: Sender<Parcel>,
    /// How many parcels the thread has been given and has not finished.
    backlog: Arc<AtomicUsize>,
    thread: JoinHandle<()>,
    stop: Stop,
    pub latencies: Latencies,
}

impl Writer {
    /// If writing fails, the run is stopped.
    pub fn start(sink: Sink, stop: &Stop) -> Outcome<Self> {
        let latencies = Latencies(Arc::new(Histogram::new(3).map_err(io::Error::other)?.into()));
        let target =
            Target { sink, latencies: latencies.clone(), outcome: Ok(()), stop: stop.clone() };
        let target = Arc::new(Mutex::new(target));
        let ((parcels, queue), backlog) = (bounded(BACKLOG), Arc::new(AtomicUsize::new(0)));
        let shared = (Arc::clone(&target), Arc::clone(&backlog));
        let write = move || {
            for parcel in queue {
                lock(&shared.0).write(parcel);
                shared.1.fetch_sub(1, Ordering::Release);
            }
        };
        let thread = std::thread::Builder::new().name("writer".into()).spawn(write)?;
        Ok(Self { target, parcels, backlog, thread, stop: stop.clone(), latencies })
    }

    /// Waits if the writer is behind. If it has failed, [`finish`](Self::finish) says why.
    pub fn send(&self, parcel: Parcel) {
        // Waking the thread for a few lines would take longer than writing them.
        if matches!(parcel.bytes, Promise::Kept(_)) && self.backlog.load(Ordering::Acquire) == 0 {
            return self.stop.excusing(|| lock(&self.target).write(parcel));
        }
        self.backlog.fetch_add(1, Ordering::Relaxed);
        self.stop.excusing(|| _ = self.parcels.send(parcel));
    }

    /// Waits until all that was sent is written, and returns the [length](Sink::len) of the output.
    pub fn drain(&self) -> Outcome<Option<u64>> {
        while self.backlog.load(Ordering::Acquire) > 0 {
            if self.thread.is_finished() {
                return Err(Failure::lost_thread());
            }
            self.stop.excusing(|| std::thread::sleep(Duration::from_micros(200)));
        }
        let target = lock(&self.target);
        target.outcome.clone().map(|()| target.sink.len())
    }

    pub fn finish(self) -> Outcome {
        drop(self.parcels);
        self.thread.join().map_err(|_| Failure::lost_thread())?;
        let target = &mut *lock(&self.target);
        target.outcome.clone().and_then(|()| target.sink.finish())
    }
}

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Target {
    sink: Sink,
    latencies: Latencies,
    outcome: Outcome,
    stop: Stop,
}

impl Target {
    fn write(&mut self, parcel: Parcel) {
        if self.outcome.is_ok() {
            self.outcome = self.try_write(parcel).inspect_err(|_| self.stop.request());
        }
    }

    fn try_write(&mut self, Parcel { bytes, results, read_at }: Parcel) -> Outcome {
        self.sink.write(&bytes.wait()?)?;
        if results > 0 {
            let micros = read_at.elapsed().as_micros() as u64;
            self.latencies.histogram().record_n(micros, results).map_err(io::Error::other)?;
        }
        Ok(())
    }
}
