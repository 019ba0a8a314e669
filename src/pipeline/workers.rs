//! A pool of threads whose results are collected in the order they were asked for.

use std::io;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::failure::{Failure, Outcome};

/// Work on fewer bytes than this takes less time than waking a worker.
const WORTH_A_WORKER: usize = 16 << 10;

type Task = Box<dyn FnOnce() + Send>;

/// The threads end when the last clone is dropped.
#[derive(Clone)]
pub struct Workers {
    tasks: Sender<Task>,
    count: usize,
}

/// A result that may still be in the making.
pub enum Promise<T> {
    Kept(T),
    Awaited(Receiver<T>),
}

impl<T> Promise<T> {
    pub fn wait(self) -> Outcome<T> {
        match self {
            Self::Kept(value) => Ok(value),
            Self::Awaited(receiver) => receiver.recv().map_err(|_| Failure::lost_thread()),
        }
    }
}

impl Workers {
    pub fn start(count: usize) -> io::Result<Self> {
        // The bounded queues that promises wait in are what limits the tasks.
        let (tasks, queue) = unbounded::<Task>();
        for _ in 0..count {
            let queue = queue.clone();
            std::thread::Builder::new()
                .name("worker".into())
                .spawn(move || queue.iter().for_each(|task| task()))?;
        }
        Ok(Self { tasks, count })
    }

    /// How many promises should be outstanding to keep every worker busy.
    pub fn depth(&self) -> usize {
        2 * self.count + 2
    }

    /// Does some work on about `bytes` of data: on a worker, or at once if it is little.
    pub fn run<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Promise<T> {
        if bytes < WORTH_A_WORKER {
            return Promise::Kept(work());
        }
        let (result, receiver) = bounded(1);
        // If either send fails, the promise is broken, and whoever waits for it is told.
        _ = self.tasks.send(Box::new(move || _ = result.send(work())));
        Promise::Awaited(receiver)
    }
}
