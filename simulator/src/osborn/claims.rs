//! What section 5.2 of the paper says, put to the test.

use std::collections::BTreeMap;

use super::Policy::{Fifo, Lru};
use super::Strategy::{Incremental, SlidingWindow, Spatial2};
use super::{METHODS, Method, Row, Strategy, Sweep};
use crate::report::{Claim, between};

/// Accuracies this many points apart count as about the same.
const ALIKE: f64 = 5.0;
const PAPERS_METHODS: &[Method] = METHODS.split_at(5).0;

pub fn checks(rows: &[Row]) -> Vec<Claim> {
    let ratios: Vec<f64> = rows.iter().map(|row| row.nested_loop_cpu_ms / row.cpu_ms).collect();
    let measured = format!(
        "{} settings; the nested loop takes {} times as long",
        rows.len(),
        between(&ratios)
    );
    let same = rows.iter().map(|row| row.same_pairs);
    vec![Claim::new(
        "Figs. 3–18",
        "The index finds the same pairs as the nested loop",
        measured,
        same,
    )]
}

fn percent(row: &Row) -> f64 {
    row.accuracy * 100.0
}

/// How far one method's accuracy is above another's, once for each setting in the sweeps.
fn leads(sweeps: &[Sweep], ahead: Method, behind: Method) -> Vec<f64> {
    let rows =
        sweeps.iter().flat_map(|sweep| sweep.line(ahead).into_iter().zip(sweep.line(behind)));
    let by_setting = rows.map(|(a, b)| ((a.n, a.window), percent(a) - percent(b)));
    BTreeMap::from_iter(by_setting).into_values().collect()
}

/// For each of the paper's methods in each sweep, the last value over the first.
fn growth(sweeps: &[Sweep], value: fn(&Row) -> f64) -> Vec<f64> {
    let lines =
        sweeps.iter().flat_map(|sweep| PAPERS_METHODS.iter().map(|&method| sweep.line(method)));
    lines.map(|line| value(line[line.len() - 1]) / value(line[0])).collect()
}

fn either_policy<'a>(sweep: &Sweep<'a>, strategy: Strategy) -> [Vec<&'a Row>; 2] {
    [Fifo, Lru].map(|policy| sweep.line((strategy, policy)))
}

pub fn claims(sweeps: &[Sweep]) -> Vec<Claim> {
    let (by_stream, by_window) = sweeps.split_at(4);
    let mut claims = comparisons(sweeps);
    claims.extend(levels(by_stream, by_window));
    claims.extend(times(by_stream, by_window));
    claims
}

fn comparisons(sweeps: &[Sweep]) -> Vec<Claim> {
    let under_both =
        |ahead, behind| [Fifo, Lru].map(|it| leads(sweeps, (ahead, it), (behind, it))).concat();
    let from_spatial2 =
        [Fifo, Lru].map(|it| leads(sweeps, (Spatial2, Fifo), (SlidingWindow, it))).concat();
    let from_fifo =
        [SlidingWindow, Incremental].map(|it| leads(sweeps, (it, Lru), (it, Fifo))).concat();
    vec![
        Claim::about(
            "Figs. 3–6, 11–14",
            "Sliding Window is clearly more accurate than Incremental",
            under_both(SlidingWindow, Incremental),
            |lead| lead > ALIKE,
            |range| format!("it leads by {range} points (to pass: over {ALIKE})"),
        ),
        Claim::about(
            "Figs. 3–6, 11–14",
            "Sliding Window is nearly as accurate as Spatial2",
            from_spatial2,
            |lead| lead <= ALIKE,
            |range| format!("it trails by {range} points (to pass: up to {ALIKE})"),
        ),
        Claim::about(
            "Figs. 3–6, 11–14",
            "FIFO and LRU hardly differ",
            from_fifo,
            |lead| lead.abs() <= ALIKE,
            |range| format!("LRU leads by {range} points (to pass: up to {ALIKE})"),
        ),
    ]
}

fn levels(by_stream: &[Sweep], by_window: &[Sweep]) -> Vec<Claim> {
    let best = |line: Vec<&Row>| line.into_iter().map(percent).fold(0.0, f64::max);
    let longest =
        [SlidingWindow, Incremental].map(|it| either_policy(&by_stream[1], it).concat()).concat();
    let whole_sweeps = by_stream.chunks(2).flat_map(|halves| {
        let ratio = |&method| {
            Some(percent(halves[1].line(method).last()?) / percent(halves[0].line(method)[0]))
        };
        PAPERS_METHODS.iter().filter_map(ratio)
    });
    let long_streams =
        [&by_window[1], &by_window[3]].map(|sweep| growth(std::slice::from_ref(sweep), percent));
    vec![
        Claim::about(
            "Figs. 3–6",
            "Accuracy falls steeply as the streams grow",
            whole_sweeps,
            |ratio| ratio < 0.75,
            |range| {
                format!(
                    "the longest streams keep {range} of the shortest's accuracy (to pass: under 0.75)"
                )
            },
        ),
        Claim::about(
            "Fig. 3",
            "Sliding Window reaches 80% on short streams",
            either_policy(&by_stream[0], SlidingWindow).map(best),
            |best| best >= 80.0,
            |range| format!("at best {range}%"),
        ),
        Claim::about(
            "Fig. 3",
            "Incremental reaches no more than 60% there",
            either_policy(&by_stream[0], Incremental).map(best),
            |best| best <= 60.0 + ALIKE,
            |range| format!("at best {range}% (to pass: up to {})", 60.0 + ALIKE),
        ),
        Claim::about(
            "Fig. 4",
            "Both fall under 20% on long streams",
            longest.into_iter().map(percent),
            |accuracy| accuracy < 20.0,
            |range| format!("{range}%"),
        ),
        Claim::about(
            "Figs. 12, 14",
            "On long streams, a larger window is more accurate",
            long_streams.concat(),
            |ratio| ratio > 1.0,
            |range| format!("the largest window finds {range} times the pairs of the smallest"),
        ),
        Claim::about(
            "Fig. 13",
            "Incremental reaches 80% with large windows on short streams",
            either_policy(&by_window[2], Incremental).map(best),
            |best| best >= 80.0 - ALIKE,
            |range| format!("at best {range}% (to pass: from {})", 80.0 - ALIKE),
        ),
    ]
}

fn times(by_stream: &[Sweep], by_window: &[Sweep]) -> Vec<Claim> {
    let grows = |place, statement, sweeps| {
        let ours = between(&growth(sweeps, |row| row.cpu_ms));
        let describe = |range| {
            format!("by {range} times over a figure (to pass: over 1.1). With the index, {ours}")
        };
        Claim::about(
            place,
            statement,
            growth(sweeps, |row| row.nested_loop_cpu_ms),
            |it| it > 1.1,
            describe,
        )
    };
    // Incremental's time over Sliding Window's, at the first or the last step of a sweep.
    let relative = |sweep: &Sweep, is_last: bool| {
        let step = if is_last { sweep.steps.len() - 1 } else { 0 };
        [Fifo, Lru].map(|policy| {
            let time = |strategy| sweep.line((strategy, policy))[step].nested_loop_cpu_ms;
            time(Incremental) / time(SlidingWindow)
        })
    };
    let describe = |range| format!("it takes {range} times as long as Sliding Window");
    let shortest =
        [&by_stream[0], &by_stream[2], &by_window[0]].map(|sweep| relative(sweep, false));
    let longest = [&by_stream[1], &by_stream[3], &by_window[3]].map(|sweep| relative(sweep, true));
    vec![
        grows("Figs. 7–10", "CPU time grows with the streams", by_stream),
        grows("Figs. 15–18", "CPU time grows with the window", by_window),
        Claim::about(
            "Figs. 7, 9, 15",
            "Incremental starts as the cheaper",
            shortest.concat(),
            |it| it < 1.0,
            describe,
        ),
        Claim::about(
            "Figs. 8, 10, 18",
            "Incremental ends as the dearer",
            longest.concat(),
            |it| it > 1.0,
            describe,
        ),
    ]
}
