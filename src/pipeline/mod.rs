//! Runs a job on threads.
//!
//! Each input has a thread that reads and frames it. Workers decode its blocks, the calling
//! thread runs the operators, workers encode the results, and one more thread writes them. Every
//! channel is bounded and keeps order, so a slow reader slows the inputs, and the number of
//! threads changes nothing in the output.

mod backlog;
pub mod checkpoint;
mod driver;
mod engine;
mod feed;
mod input;
mod memory;
mod outlet;
mod rejects;
mod relay;
mod results;
mod runs;
mod schedule;
mod sink;
mod stamps;
mod stats;
mod stop;
mod survey;
mod warnings;
mod watch;
mod whole;
mod workers;
mod writer;

use std::time::Instant;

pub use stats::{Figures, Stats};
pub use stop::Stop;
pub use survey::{Survey, survey};

use crate::failure::{Failure, Notify, Outcome, fail};
use crate::io::table::Tables;
use crate::io::transport::Network;
use crate::job::{Destination, Input, Job};
use crate::record::Side;
use checkpoint::Checkpoints;
use driver::{Driver, Onlookers};
use feed::Feed;
use memory::Memory;
use rejects::Rejects;
use sink::Sink;
use watch::Board;
use workers::Workers;
use writer::Writer;

/// What the parts of a running job share.
pub struct Context<'a> {
    job: &'a Job,
    notify: &'a Notify,
    workers: Workers,
    tables: Tables,
    rejects: Rejects,
    stop: Stop,
}

/// A program that runs a job inside itself, and so has the signals and stdout.
pub struct Host {
    pub stop: Stop,
    /// It gets what stdout would.
    pub results: crossbeam_channel::Sender<Vec<u8>>,
}

/// Runs a job to its end, or until a signal. `progress` is shown the figures now and then.
///
/// The figures come back even with a failure, once the run has started.
pub fn run(
    job: &Job,
    notify: &Notify,
    progress: &dyn Fn(&Stats),
    host: Option<Host>,
) -> Outcome<(Stats, Outcome)> {
    let (started, memory, tables) = (Instant::now(), Memory::new(job), Tables::default());
    let opened = job.running().checkpoint.as_ref().map(|folder| Checkpoints::open(folder, job));
    let (checkpoints, resumption) = opened.transpose()?.unzip();
    let resumption = resumption.flatten();
    let earlier = resumption.as_ref().and_then(|it| it.progress.as_ref());
    for (input, header) in earlier.iter().flat_map(|it| &it.headers) {
        tables.add(header.clone(), &job.input_of(Side::BOTH[input % 2]).wanted)?;
    }

    let (network, workers) = (Network::start()?, Workers::start(job.threads())?);
    let (stop, results) = host.map(|host| (host.stop, host.results)).unzip();
    let stop = stop.map_or_else(|| Stop::on_signals(network.handle()), Ok)?;
    let open = |(number, input): (usize, _)| {
        let mut resumed = Input::clone(input);
        let position = earlier.and_then(|it| it.positions.get(number));
        resumed.dialling.offsets = position.map(|it| it.offsets()).unwrap_or_default();
        let started = input::start(&resumed, &workers, &tables, &network, notify, memory.limit)?;
        Ok(Feed::new(input, started))
    };
    let feeds = job.inputs.iter().enumerate().map(open).collect::<Outcome<Vec<_>>>()?;
    let [results_kept, rejects_kept] = resumption.as_ref().map_or([0; 2], |it| it.kept);
    let sink = match results.filter(|_| job.output.destination == Destination::Stdout) {
        Some(results) => Sink::passing_to(results),
        None => Sink::open(&job.output, results_kept)?,
    };
    let writer = Writer::start(sink, &stop)?;
    let serve = |address| Board::serve(address, &writer.latencies, &network, notify);
    let board = job.running().serve.as_deref().map(serve).transpose()?;
    let rejects = Rejects::open(&job.output, &tables, rejects_kept)?;
    let context = Context { job, notify, workers, tables, rejects, stop };
    warnings::at_the_start(job, notify);

    let mut driver =
        Driver::new(&context, feeds, &writer, memory, Onlookers { progress, board, started });
    checkpoints.map_or(Ok(()), |checkpoints| driver.keep(checkpoints, resumption))?;
    driver.post(driver.stats());
    let ran = schedule::run(&mut driver);
    let ran = ran.clone().and(driver.finish(ran.is_err()));
    let (mut stats, whole) = (driver.stats(), fail_if_interrupted(&context, driver.is_torn()));
    let (view, latencies) = (driver.into_view(&stats), writer.latencies.clone());
    let written = writer.finish();
    (stats.latency, stats.elapsed) = (latencies.summary(), started.elapsed());
    let is_misused = ran.as_ref().is_err_and(Failure::is_usage);
    let has_run = !is_misused && (ran.is_ok() || stats.read() > 0);
    let written = written.and(context.rejects.finish(has_run));
    let report = job.running().report.as_ref().zip(view).filter(|_| !is_misused);
    let reported = report.map_or(Ok(()), |(path, view)| {
        std::fs::write(path, view.page(&latencies)).map_err(Failure::in_file(path))
    });
    let reported = reported.and(
        job.output.stats.as_ref().filter(|_| !is_misused).map_or(Ok(()), |path| stats.write(path)),
    );
    Ok((stats, written.and(ran).and(whole).and(reported)))
}

/// A signal is how a live run ends, unless that `is_torn`.
fn fail_if_interrupted(Context { job, stop, .. }: &Context, is_torn: bool) -> Outcome {
    let [unsaved, remedy] = match job.running().checkpoint {
        Some(_) => [", and the run is not saved", "; the same command resumes"],
        None => [""; 2],
    };
    match job.is_live() {
        false if stop.was_signalled() => {
            fail!("interrupted, so the results are incomplete{remedy}")
        }
        true if is_torn => fail!(
            "interrupted in the middle of a batch, so the rest of its results are dropped{unsaved}{remedy}"
        ),
        _ => Ok(()),
    }
}
