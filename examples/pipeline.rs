//! The whole pipeline inside a tokio program: two telescopes report over channels, the join keeps
//! what both saw, and the matcher finds a cross among those.
//!
//! Run it with `cargo run --example pipeline`.
#![allow(clippy::print_stdout, reason = "the matches are this program's output")]

use std::error::Error;
use std::time::{Duration, SystemTime};

use conjunct::{Join, Matcher, Pattern, Plane, Record, Sky, arcsec};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};

const CROSS: [[f64; 2]; 4] = [[0.0, 0.0], [-0.7, 1.7], [0.6, 1.2], [-0.9, 0.5]];

/// Any type can ride along.
#[derive(Clone, Debug)]
struct Detection {
    telescope: &'static str,
    serial: u32,
}

/// Where the sky's nth source is, in arcseconds: a long row, with the cross three times its size.
fn source(serial: u32) -> [f64; 2] {
    match CROSS.get(serial.wrapping_sub(200) as usize) {
        Some([x, y]) => [3.0 * x, 500.0 + 3.0 * y],
        None => [f64::from(serial) * 20.0, 0.0],
    }
}

/// A feed that never ends, and points a little off. The bounded channel passes back-pressure on.
fn telescope(telescope: &'static str, error: f64) -> impl Stream<Item = Record<Sky, Detection>> {
    let (sender, receiver) = mpsc::channel(64);
    tokio::spawn(async move {
        for serial in 0.. {
            let [east, north] = source(serial).map(|offset| (offset + error) / 3600.0);
            let Ok(shape) = Sky.point(340.0 + east, north) else { continue };
            let record = Record::new(shape, Detection { telescope, serial });
            if sender.send(record.at(SystemTime::now().into())).await.is_err() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    });
    ReceiverStream::new(receiver)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let drawing: Result<Vec<_>, _> = CROSS.iter().map(|&[x, y]| Plane.point(x, y)).collect();
    let pattern = Pattern::new(&drawing?)?.in_units(arcsec(1.0))?;
    let span = Duration::from_mins(30);

    let (alerts, detections) = (telescope("north", 0.1), telescope("south", -0.1));
    let pairs = Join::new(Sky).within(arcsec(1.0)).span(span).stream(alerts, detections)?;
    let mut crosses = Matcher::new(pattern)
        .size(arcsec(1.0)..=arcsec(15.0))
        .tolerance(arcsec(0.1))
        .span(span)
        .stream(pairs)?;

    // Dropping the stream after the first cross closes the channels, which ends the feeds.
    if let Some(cross) = crosses.next().await {
        println!("a cross {:.2}″ wide:", cross.size.arcsec);
        for member in cross.members {
            let [ra, dec, _] = member.shape.min();
            let (left, right) = (member.payload.left.payload, member.payload.right.payload);
            let seen_by = [left, right].map(|it| format!("{} #{}", it.telescope, it.serial));
            println!("  {ra:.5} {dec:+.5}, seen as {}", seen_by.join(" and "));
        }
    }
    Ok(())
}
