//! A job on threads of its own, whose results the host collects.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use crossbeam_channel::{Receiver, RecvTimeoutError, bounded, unbounded};

use super::Input;
use crate::failure::{Failure, Notice, Notify, Outcome, fail};
use crate::io::write::typing::Typing;
use crate::pipeline::{self, Host, Stats, Stop};

const BACKLOG: usize = 16;

/// Dropping it stops the job.
pub struct Run {
    stop: Stop,
    parcels: Receiver<Vec<u8>>,
    notices: Receiver<Notice>,
    thread: Option<JoinHandle<Outcome<Stats>>>,
    only_counts: bool,
    typing: Typing,
    packed: Vec<Vec<u8>>,
}

impl Run {
    pub fn start(is_join: bool, inputs: Vec<Input>, options: &str) -> Outcome<Self> {
        let job = super::job(is_join, inputs, options)?;
        let ((results, parcels), (tell, notices)) = (bounded(BACKLOG), unbounded());
        let (stop, only_counts) = (Stop::default(), job.only_counts());
        let host = Host { stop: stop.clone(), results };
        let work = move || {
            let notify: Notify = Arc::new(move |notice| _ = tell.send(notice));
            let (stats, outcome) = pipeline::run(&job, &notify, &|_| {}, Some(host))?;
            for input in stats.totals().iter().filter(|it| it.rejected + it.late > 0) {
                let (origin, rejected, late) = (&input.origin, input.rejected, input.late);
                notify(Notice::Warning(format!(
                    "{origin}: {rejected} rejected and {late} late in all"
                )));
            }
            outcome.map(|()| stats)
        };
        let thread = Some(std::thread::Builder::new().name("conjunct".into()).spawn(work)?);
        Ok(Self {
            stop,
            parcels,
            notices,
            thread,
            only_counts,
            typing: Typing::default(),
            packed: Vec::new(),
        })
    }

    /// Collects results for a while, or if it `is_eager`, until there are some. Returns whether
    /// there may be more.
    pub fn collect(&mut self, patience: Duration, is_eager: bool) -> bool {
        let deadline = Instant::now() + patience;
        while Instant::now() < deadline && (!is_eager || self.packed.is_empty()) {
            match self.parcels.recv_deadline(deadline) {
                Ok(parcel) if !self.only_counts && self.typing.see(&parcel) => {
                    self.packed.push(parcel)
                }
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
                // A job that writes a file sends nothing, and so has hung up from the start.
                Err(RecvTimeoutError::Disconnected) => match &self.thread {
                    Some(thread) if !thread.is_finished() => {
                        std::thread::sleep(Duration::from_micros(100))
                    }
                    _ => return false,
                },
            }
        }
        true
    }

    /// The results collected since the last call, in the columns of `--to parquet`: at least one
    /// batch, once those are known.
    pub fn take(&mut self) -> Outcome<Vec<RecordBatch>> {
        self.typing.align_members();
        let mut packed = std::mem::take(&mut self.packed);
        packed.extend((packed.is_empty() && self.typing.has_names()).then(Vec::new));
        let batches = packed.into_iter().map(|rows| self.typing.batch(&rows));
        batches.collect::<Result<_, _>>().map_err(|error| Failure::Run(error.to_string()))
    }

    /// Ends the job soon, and lets go of any results. [`collect`](Self::collect) waits for that.
    pub fn stop(&mut self) {
        self.stop.request();
        self.parcels = bounded(0).1;
    }

    pub fn notices(&self) -> Vec<Notice> {
        self.notices.try_iter().collect()
    }

    /// Once there are no more results: the JSON of `--stats`, and how many there were.
    pub fn finish(&mut self) -> Outcome<(String, u64)> {
        let Some(thread) = self.thread.take() else { fail!("the run is already finished") };
        let stats = thread.join().map_err(|_| Failure::lost_thread())??;
        Ok((serde_json::to_string(&stats).unwrap_or_default(), stats.results))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop();
    }
}
