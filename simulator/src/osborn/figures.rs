//! Figures 3 to 18.

use super::{METHODS, Policy, Row, Strategy, Sweep};
use crate::report::{Axis, Figure, Panel, Series, Stroke};

/// Each four sweeps are shown by accuracy, and then by time.
pub fn figures(sweeps: &[Sweep]) -> Vec<Figure> {
    let views = sweeps.chunks(4).flat_map(|four| [false, true].map(|is_time| (four, is_time)));
    let each = views.flat_map(|(four, is_time)| four.iter().map(move |sweep| (sweep, is_time)));
    each.zip(3..).map(|((sweep, is_time), number)| figure(number, sweep, is_time)).collect()
}

fn figure(number: u32, sweep: &Sweep, is_time: bool) -> Figure {
    let ((n, window), (last_n, last_window)) = (sweep.steps[0], sweep.steps[sweep.steps.len() - 1]);
    let (x, fixed) = if sweep.varies_window {
        (
            "window (records)",
            format!("with windows of {window} to {last_window}, on two streams of {n}"),
        )
    } else {
        (
            "records in each stream",
            format!("on streams of {n} to {last_n}, with a window of {window}"),
        )
    };
    let panel = |title: &str, y, value: fn(&Row) -> f64| Panel {
        title: title.into(),
        y,
        series: METHODS.map(|method| series(sweep, method, value, !is_time)).into(),
    };
    let time = Axis::Log("CPU time (ms)");
    let (what, panels) = if is_time {
        let nested = panel("The paper's nested loop", time, |row| row.nested_loop_cpu_ms);
        ("CPU time", vec![nested, panel("conjunct's index", time, |row| row.cpu_ms)])
    } else {
        ("Accuracy", vec![panel("", Axis::Percent("accuracy (%)"), |row| row.accuracy * 100.0)])
    };
    Figure { number, caption: format!("{what} {fixed}."), x: Axis::Linear(x), panels }
}

fn series(
    sweep: &Sweep,
    method: super::Method,
    value: fn(&Row) -> f64,
    has_spread: bool,
) -> Series {
    let (name, colour) = match method.0 {
        Strategy::Spatial2 => ("Spatial2", 0),
        Strategy::SlidingWindow => ("Sliding Window", 1),
        Strategy::Incremental => ("Incremental", 2),
        Strategy::None => ("No region", 6),
    };
    let (rows, is_lru) = (sweep.line(method), method.1 == Policy::Lru);
    let x = |row: &Row| if sweep.varies_window { row.window } else { row.n } as f64;
    let spread = rows.iter().map(|row| (row.accuracy_p10 * 100.0, row.accuracy_p90 * 100.0));
    Series {
        name: format!("{name}, {}", if is_lru { "LRU" } else { "FIFO" }),
        stroke: Stroke { colour, is_dashed: is_lru },
        points: rows.iter().map(|row| (x(row), value(row))).collect(),
        spread: spread.filter(|_| has_spread).collect(),
    }
}
