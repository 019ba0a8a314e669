//! Threads that share one step of an operator's work.

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::error::SetupError;

/// The calling thread, and any helpers. They end when this is dropped.
#[derive(Debug)]
pub struct Crew {
    helpers: Option<ThreadPool>,
}

impl Crew {
    pub fn new(threads: usize) -> Result<Self, SetupError> {
        if !(1..=1024).contains(&threads) {
            return Err(SetupError::Threads(threads));
        }
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(threads - 1)
                .thread_name(|_| "search".into())
                .build()
        };
        let helpers =
            (threads > 1).then(start).transpose().map_err(|_| SetupError::Threads(threads))?;
        Ok(Self { helpers })
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.helpers.as_ref().map_or(1, |helpers| helpers.current_num_threads() + 1)
    }

    /// Does the work for each task, and returns when all are done. The caller takes the first, or
    /// all of them unless they are `worth_waking` the helpers for.
    #[inline]
    pub fn share<T: Send>(
        &self,
        worth_waking: bool,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) + Sync,
    ) {
        let mut tasks = tasks.into_iter().peekable();
        let (first, work) = (tasks.next(), &work);
        match &self.helpers {
            Some(helpers) if worth_waking && tasks.peek().is_some() => {
                helpers.in_place_scope(|scope| {
                    tasks.for_each(|task| scope.spawn(move |_| work(task)));
                    first.into_iter().for_each(work);
                })
            }
            _ => first.into_iter().chain(tasks).for_each(work),
        }
    }

    /// How many records to take on at once, given how many are held.
    ///
    /// A block is searched as a whole, so it is kept small beside the window: otherwise most of
    /// what a search found would be gone, or yet to come, when its turn arrived.
    #[inline]
    pub fn block(&self, held: usize) -> usize {
        (held / 4).clamp(8, if self.helpers.is_some() { 2048 * self.size() } else { 256 })
    }

    /// Cuts so many records into a range for each thread, unless they are too few to be worth it.
    #[inline]
    pub fn split(&self, records: usize) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let (size, each) = (self.size(), records.div_ceil(self.size()).max(32));
        (0..size)
            .map(move |number| (number * each).min(records)..((number + 1) * each).min(records))
    }
}
