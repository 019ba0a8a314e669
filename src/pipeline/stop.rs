//! Asking a run to stop.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use tokio::runtime::Handle;

/// The usual exit status of a program that is killed by Ctrl-C.
const KILLED: i32 = 130;
/// After a request, a batch has this long to finish, so that its records are not lost.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Stop {
    /// A message stays in this channel from the first request on.
    requests: (Sender<()>, Receiver<()>),
    requested_at: Arc<OnceLock<Instant>>,
    /// The nanoseconds since then that do not count against the grace.
    excused: Arc<AtomicU64>,
    signalled: Arc<AtomicBool>,
}

impl Default for Stop {
    fn default() -> Self {
        let (requested_at, excused, signalled) = Default::default();
        Self { requests: bounded(1), requested_at, excused, signalled }
    }
}

impl Stop {
    /// The first SIGINT or SIGTERM requests a stop. The second ends the process at once.
    pub fn on_signals(runtime: &Handle) -> io::Result<Self> {
        let stop = Self::default();
        let _inside = runtime.enter();
        #[cfg(unix)]
        let signals = {
            use tokio::signal::unix::{SignalKind, signal};
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
        };
        #[cfg(windows)]
        let signals = [tokio::signal::windows::ctrl_c()?];
        for mut signal in signals {
            let stop = stop.clone();
            runtime.spawn(async move {
                while signal.recv().await.is_some() {
                    if stop.signalled.swap(true, Ordering::Relaxed) {
                        std::process::exit(KILLED);
                    }
                    stop.request();
                }
            });
        }
        Ok(stop)
    }

    pub fn request(&self) {
        self.requested_at.get_or_init(Instant::now);
        _ = self.requests.0.try_send(());
    }

    #[inline]
    pub fn is_requested(&self) -> bool {
        self.requested_at.get().is_some()
    }

    /// Whether the work must stop even in the middle of a batch.
    #[inline]
    pub fn is_overdue(&self) -> bool {
        let excused = || Duration::from_nanos(self.excused.load(Ordering::Relaxed));
        self.requested_at.get().is_some_and(|at| at.elapsed() > GRACE + excused())
    }

    /// Waits for the results' reader, whose slowness is no reason to drop any.
    pub fn excusing<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (started, done) = (Instant::now(), wait());
        if let Some(&at) = self.requested_at.get() {
            self.excused.fetch_add(started.max(at).elapsed().as_nanos() as u64, Ordering::Relaxed);
        }
        done
    }

    pub fn was_signalled(&self) -> bool {
        self.signalled.load(Ordering::Relaxed)
    }

    /// Becomes ready on a request. It is to be waited on, never read.
    pub fn alarm(&self) -> &Receiver<()> {
        &self.requests.1
    }
}
