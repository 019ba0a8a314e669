//! A tokio runtime with a thread of its own, and the queue from it to an input's thread.

use std::cell::RefCell;
use std::io;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::runtime::{self, Handle, Runtime};
use tokio::sync::{mpsc, watch};

use super::{Packet, Packets, Sender};
use crate::failure::{Notice, Notify, Outcome};

pub const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Messages that are waiting go on together, up to this many bytes.
pub const BATCH_BYTES: usize = 128 << 10;

type Item = Outcome<(Sender, Packet)>;
pub type Outbox = mpsc::Sender<Item>;

/// The runtime. Dropping this stops it, and waits until its ports are free.
pub struct Network {
    handle: Handle,
    stopping: watch::Sender<bool>,
    threads: RefCell<Vec<JoinHandle<()>>>,
}

impl Network {
    pub fn start() -> io::Result<Self> {
        let (runtime, stopping) = (new_runtime()?, watch::Sender::new(false));
        let network =
            Self { handle: runtime.handle().clone(), stopping, threads: RefCell::default() };
        network.run("network", runtime).map(|()| network)
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// A further runtime, for a task that no other may hold up. It stops with the first.
    pub fn apart(&self, name: &str) -> io::Result<Handle> {
        let runtime = new_runtime()?;
        let handle = runtime.handle().clone();
        self.run(name, runtime).map(|()| handle)
    }

    /// Turns true when it stops.
    pub fn stopped(&self) -> watch::Receiver<bool> {
        self.stopping.subscribe()
    }

    fn run(&self, name: &str, runtime: Runtime) -> io::Result<()> {
        let mut stopped = self.stopped();
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            _ = runtime.block_on(stopped.changed());
            runtime.shutdown_background();
        })?;
        self.threads.borrow_mut().push(thread);
        Ok(())
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.stopping.send_replace(true);
        self.threads.take().into_iter().for_each(|thread| _ = thread.join());
    }
}

fn new_runtime() -> io::Result<Runtime> {
    runtime::Builder::new_current_thread().enable_all().build()
}

/// When `backlog` packets are waiting, sockets go unread, which slows their senders.
pub fn channel(backlog: usize) -> (Outbox, Box<dyn Packets>) {
    let (outbox, queue) = mpsc::channel(backlog);
    (outbox, Box::new(Inbox { queue, ahead: None }))
}

struct Inbox {
    queue: mpsc::Receiver<Item>,
    ahead: Option<Item>,
}

impl Packets for Inbox {
    fn next(&mut self) -> Outcome<Option<(Sender, Packet)>> {
        let mut next = self.ahead.take().or_else(|| self.queue.blocking_recv()).transpose()?;
        let mut bytes = 0;
        while let Some((sender, Packet::Messages(messages))) = &mut next
            && bytes < BATCH_BYTES
            && self.ahead.is_none()
        {
            match self.queue.try_recv() {
                Ok(Ok((same, Packet::Messages(more)))) if same == *sender => {
                    bytes += more.iter().map(|it| it.len() + 1).sum::<usize>();
                    messages.extend(more);
                }
                Ok(other) => self.ahead = Some(other),
                Err(_) => break,
            }
        }
        Ok(next)
    }
}

/// Pauses that grow between tries to reach a server, with one warning for each outage.
pub struct Backoff {
    name: String,
    notify: Notify,
    pause: Duration,
}

impl Backoff {
    pub fn new(name: String, notify: &Notify) -> Self {
        Self { name, notify: notify.clone(), pause: FIRST_PAUSE }
    }

    pub fn reset(&mut self) {
        self.pause = FIRST_PAUSE;
    }

    pub async fn wait(&mut self, trouble: &str) {
        if self.pause == FIRST_PAUSE {
            (self.notify)(Notice::retrying(&self.name, trouble));
        }
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
    }
}
