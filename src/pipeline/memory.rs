//! The limit on what a run holds: an input that is ahead waits, and otherwise the run fails.

use std::time::{Duration, Instant};

use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::failure::{Notice, Notify, Outcome, fail};
use crate::job::Job;

const PATIENCE: Duration = Duration::from_secs(60);
const WARN_EVERY: Duration = Duration::from_hours(1);
/// While one input waits, the other's next chunks must fit, however small the limit.
const LEAST_HEADROOM: usize = 4 << 20;

/// Two thirds of the least of the machine's memory, its container's, and the process's own limits.
pub fn default_limit() -> usize {
    let of_system = System::new().ok().and_then(|mut system| {
        let own = sysinfo::get_current_pid().ok()?;
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let little = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, little);
        let container =
            system.process(own).and_then(|it| it.cgroup_limits()).map(|it| it.total_memory);
        container.into_iter().chain([system.total_memory()]).filter(|&bytes| bytes > 0).min()
    });
    #[cfg(unix)]
    let of_process = [rlimit::Resource::AS, rlimit::Resource::DATA].map(|it| it.get_soft().ok());
    #[cfg(not(unix))]
    let of_process = [];
    let least = of_process.into_iter().chain([of_system]).flatten().min();
    least.and_then(|bytes| usize::try_from(bytes / 3 * 2).ok()).unwrap_or(usize::MAX / 2)
}

struct Wait {
    input: usize,
    /// The least that has been held during it, and since when.
    least: (usize, Instant),
    /// If more than this is held, waiting does not help.
    ceiling: usize,
}

pub struct Memory<'a> {
    job: &'a Job,
    pub limit: usize,
    /// What sorted files take, beside the operators.
    pub sorted: usize,
    wait: Option<Wait>,
    warned: Option<Instant>,
}

impl<'a> Memory<'a> {
    pub fn new(job: &'a Job) -> Self {
        let given = job.running().max_memory.map(|it| it.0.try_into().unwrap_or(usize::MAX));
        Self {
            job,
            limit: given.unwrap_or_else(default_limit),
            sorted: 0,
            wait: None,
            warned: None,
        }
    }

    /// The input that is not to be read just now.
    pub fn waiting(&self) -> Option<usize> {
        self.wait.as_ref().map(|wait| wait.input)
    }

    /// Judges what the operators hold. `ahead` is the input whose records the other's could free.
    pub fn review(&mut self, operators: usize, ahead: Option<usize>, notify: &Notify) -> Outcome {
        let held = operators + self.sorted;
        if held <= self.limit {
            self.wait = None;
            return Ok(());
        }
        let Some(input) = ahead else { return self.give_up("") };
        let [source, other] = [input, 1 - input].map(|it| &self.job.inputs[it].source);
        if self.warned.is_none_or(|then| then.elapsed() > WARN_EVERY) {
            self.warned = Some(Instant::now());
            notify(Notice::Warning(format!(
                "--max-memory ({}) is reached, so {source} waits for {other} to catch up",
                self.shown()
            )));
        }
        let ceiling = held + (self.limit / 8).max(LEAST_HEADROOM);
        let wait = self.wait.get_or_insert(Wait { input, least: (held, Instant::now()), ceiling });
        wait.input = input;
        if held < wait.least.0 {
            wait.least = (held, Instant::now());
        }
        match wait {
            _ if held > wait.ceiling => self.give_up(", though the input that is ahead has waited"),
            _ if wait.least.1.elapsed() > PATIENCE => {
                self.give_up(&format!(", and {source} has waited 60 s for {other} in vain"))
            }
            _ => Ok(()),
        }
    }

    fn shown(&self) -> impl std::fmt::Display {
        ByteSize(self.limit as u64).display().si()
    }

    fn give_up(&self, circumstances: &str) -> Outcome {
        fail!(
            "the records that are held need more than --max-memory ({}){circumstances}; any of these would help: {}",
            self.shown(),
            self.job.ways_to_hold_less().join("; ")
        )
    }
}
