//! What section 5 of the paper says, put to the test. Claims about time are judged on the paper's
//! own method.

use super::line;
use super::query::Kind::{self, Isotropic, Pure};
use super::trial::Method::{self, BruteForce, Conjunct, Paper};
use super::trial::{Experiment, Row};
use crate::report::{Claim, between};
use crate::settings::ConstellationSettings;

/// Fewer matches than this are too noisy to show a trend.
const ENOUGH: f64 = 10.0;

pub fn checks(rows: &[Row]) -> Vec<Claim> {
    let measured = || rows.iter().filter(|row| !row.modelled);
    let agreement = |place, statement, method| {
        let rows: Vec<_> = measured().filter(|row| row.method == method).collect();
        let sets: usize = rows.iter().map(|row| row.matches).sum();
        let same = rows.iter().map(|row| row.same_sets == Some(true));
        Claim::new(place, statement, format!("{sets} sets in {} queries", rows.len()), same)
    };
    let ours: Vec<_> = measured().filter(|row| row.method == Conjunct && row.planted > 0).collect();
    let total = |count: fn(&Row) -> usize| ours.iter().map(|row| count(row)).sum::<usize>();
    let planted: Vec<_> = measured().filter(|row| row.data == "planted").collect();
    let describe = |row: &&Row| {
        format!("{} points: {} found in {:.2} s", row.pattern_points, row.matches, row.cpu_ms / 1e3)
    };
    vec![
        agreement("5.1.2", "conjunct finds the same sets as brute force", BruteForce),
        agreement("Figs. 6–12", "The paper's method finds the same sets as conjunct", Paper),
        Claim::new(
            "5.1.2",
            "Every planted copy within tolerance is found",
            format!(
                "{} of {}, in {} queries",
                total(|row| row.planted_found),
                total(|row| row.planted),
                ours.len()
            ),
            ours.iter().map(|row| row.planted_found == row.planted),
        ),
        Claim::new(
            "5.3",
            "A planted large pattern is found at the widest tolerance",
            planted.iter().map(describe).collect::<Vec<_>>().join("; "),
            planted.iter().map(|row| row.planted_found == row.planted),
        ),
    ]
}

pub fn claims(settings: &ConstellationSettings, rows: &[Row]) -> Vec<Claim> {
    [counts(settings, rows), pattern_sizes(settings, rows), times(rows), registration(rows)]
        .into_iter()
        .flatten()
        .collect()
}

fn values(
    rows: &[Row],
    experiment: Experiment,
    method: Method,
    kind: Kind,
    value: fn(&Row) -> f64,
) -> Vec<f64> {
    line(rows, experiment, method, kind).map(value).collect()
}

/// The slope of the least-squares line through some points, and the sum of squares left over.
fn regress(points: &[(f64, f64)]) -> (f64, f64) {
    let mean =
        |value: fn(&(f64, f64)) -> f64| points.iter().map(value).sum::<f64>() / points.len() as f64;
    let centred = || points.iter().map(|(x, y)| (x - mean(|it| it.0), y - mean(|it| it.1)));
    let slope =
        centred().map(|(x, y)| x * y).sum::<f64>() / centred().map(|(x, _)| x * x).sum::<f64>();
    (slope, centred().map(|(x, y)| (y - slope * x).powi(2)).sum())
}

/// Whether counts fit an exponential in the tolerance better than they fit a power of it.
fn exponential<'a>(
    place: &'static str,
    statement: &'static str,
    curves: impl Iterator<Item = &'a [&'a Row]>,
) -> Claim {
    let fits = curves.filter_map(|curve| {
        let sure = curve.iter().filter(|row| row.by_chance() >= ENOUGH);
        let linear: Vec<_> = sure
            .map(|row| (row.tolerance_arcsec + row.relative_tolerance, row.by_chance().ln()))
            .collect();
        let (power, misfit) =
            regress(&linear.iter().map(|&(x, y)| (x.ln(), y)).collect::<Vec<_>>());
        (linear.len() > 2).then(|| (power, power > 1.0 && regress(&linear).1 < misfit))
    });
    let (powers, cases): (Vec<f64>, Vec<bool>) = fits.unzip();
    let measured = format!(
        "they grow as a power of it: {} (to pass: a power over 1, and a better fit to an exponential)",
        between(&powers)
    );
    Claim::new(place, statement, measured, cases)
}

fn counts(settings: &ConstellationSettings, rows: &[Row]) -> Vec<Claim> {
    let by_kind =
        Kind::ALL.map(|kind| line(rows, Experiment::Tolerance, Conjunct, kind).collect::<Vec<_>>());
    let steps = settings.tolerances.len();
    let totals = |at: usize| by_kind.each_ref().map(|rows| rows[at].matches);
    let [pure, isotropic, stretched] = totals(by_kind[0].len() - 1);
    let by_span =
        by_kind[1..].iter().flat_map(|rows| rows[..steps].iter().zip(&rows[rows.len() - steps..]));
    let by_span = by_span.filter(|(_, wide)| wide.by_chance() >= ENOUGH);
    let relative: Vec<_> = line(rows, Experiment::RelativeError, Conjunct, Isotropic).collect();
    vec![
        Claim::new(
            "Fig. 6",
            "Pure has fewer matches than isotropic, and isotropic than non-isotropic",
            format!("{pure}, {isotropic} and {stretched} at the widest tolerance and span"),
            (0..by_kind[0].len()).map(|at| totals(at).is_sorted_by(|a, b| a < b)),
        ),
        Claim::about(
            "Fig. 6",
            "A wider span has more matches",
            by_span.map(|(narrow, wide)| wide.by_chance() / narrow.by_chance().max(1.0)),
            |ratio| ratio > 1.0,
            |range| format!("the widest has {range} times those of the narrowest"),
        ),
        exponential(
            "Fig. 6",
            "Matches grow exponentially with the tolerance",
            by_kind[1..].iter().flat_map(|rows| rows.chunks(steps)),
        ),
        exponential(
            "Fig. 9",
            "Matches grow exponentially with a relative tolerance",
            [&relative[..]].into_iter(),
        ),
    ]
}

fn pattern_sizes(settings: &ConstellationSettings, rows: &[Row]) -> Vec<Claim> {
    let [pure, isotropic, stretched] =
        Kind::ALL.map(|kind| values(rows, Experiment::PatternSize, Conjunct, kind, Row::by_chance));
    let list = |counts: &[f64]| counts.iter().map(f64::to_string).collect::<Vec<_>>().join(", ");
    let steps =
        |counts: &[f64]| counts.windows(2).map(|step| [step[0], step[1]]).collect::<Vec<_>>();
    let large = |tolerance: f64| {
        let is_large = move |row: &&Row| {
            (row.experiment, row.method, row.tolerance_arcsec)
                == (Experiment::LargePattern, Paper, tolerance)
        };
        rows.iter().filter(is_large)
    };
    let [tight, loose] = settings.tolerance_range();
    let cost = |kind| large(tight).filter(move |row| row.query == kind).map(|row| row.cpu_ms);
    let of_four = |kind| {
        line(rows, Experiment::PatternSize, Paper, kind).next().map_or(f64::NAN, |row| row.cpu_ms)
    };
    vec![
        Claim::new(
            "Fig. 7",
            "More pattern points mean fewer pure and isotropic matches",
            format!("pure: {}; isotropic: {}", list(&pure), list(&isotropic)),
            [steps(&pure), steps(&isotropic)]
                .concat()
                .into_iter()
                .filter(|step| *step != [0.0; 2])
                .map(|[a, b]| b < a),
        ),
        Claim::new(
            "Fig. 7",
            "More pattern points mean more non-isotropic matches",
            list(&stretched),
            steps(&stretched).into_iter().map(|[a, b]| b > a),
        ),
        Claim::about(
            "5.3",
            "Large patterns have no match at the tightest tolerance",
            large(tight).map(Row::by_chance),
            |matches| matches == 0.0,
            |range| format!("{range} matches"),
        ),
        Claim::about(
            "5.3",
            "Large patterns take about as long as small ones",
            [Pure, Isotropic]
                .into_iter()
                .flat_map(|kind| cost(kind).map(move |time| time / of_four(kind))),
            |ratio| (0.5..=2.0).contains(&ratio),
            |range| format!("{range} times as long as four points (to pass: within a factor of 2)"),
        ),
        Claim::about(
            "5.3",
            "Large patterns cannot finish at a tolerance over 0.2″",
            large(loose).filter(|_| loose > 0.2).map(|row| row.cpu_ms / 1e3),
            f64::is_nan,
            |range| format!("each finished at {loose}″, in {range} CPU seconds"),
        ),
    ]
}

fn times(rows: &[Row]) -> Vec<Claim> {
    let dense: Vec<_> = line(rows, Experiment::Density, Paper, Pure).collect();
    let per_match: Vec<f64> =
        dense.iter().map(|row| row.cpu_ms * 1e3 / row.matches as f64).collect();
    let phased =
        || rows.iter().filter(|row| (row.experiment, row.method) == (Experiment::Phases, Paper));
    let scaling: Vec<_> = line(rows, Experiment::Workers, Paper, Pure).collect();
    let doublings = |range: std::ops::Range<usize>| {
        let steps = scaling.windows(2).filter(move |step| {
            range.contains(&step[0].workers) && step[1].workers <= step[1].strip_ms.len()
        });
        steps.map(|step| {
            step[0].wall_ms / step[1].wall_ms / (step[1].workers as f64 / step[0].workers as f64)
        })
    };
    let is_modelled = scaling.iter().any(|row| row.modelled);
    let efficiency =
        |range| format!("each step gains {range} of the ideal (linear means 0.8 or more)");
    let [pure, isotropic, stretched] =
        Kind::ALL.map(|kind| values(rows, Experiment::Workers, Paper, kind, |row| row.cpu_ms)[0]);
    vec![
        Claim::new(
            "Fig. 8",
            "On dense sets, time rises with the number of matches",
            format!("{} µs for each match", between(&per_match)),
            dense.windows(2).map(|step| {
                (step[1].cpu_ms > step[0].cpu_ms) == (step[1].matches > step[0].matches)
            }),
        ),
        Claim::about(
            "Fig. 10",
            "Filling the buckets costs more than building the tree",
            phased().filter_map(|row| Some(row.buckets_ms? / row.tree_ms?)),
            |ratio| ratio > 1.0,
            |range| format!("{range} times as much"),
        ),
        Claim::about(
            "Fig. 10",
            "The bucket join costs almost nothing",
            phased().filter_map(|row| Some(100.0 * row.bucket_join_ms? / row.cpu_ms)),
            |percent| percent < 10.0,
            |range| format!("{range}% of the time (to pass: under 10%)"),
        ),
        Claim::about(
            "Fig. 11",
            "From 16 to 64 workers, the gain is linear",
            doublings(16..64),
            |it| it >= 0.8,
            efficiency,
        )
        .modelled(is_modelled),
        Claim::about(
            "Fig. 11",
            "At 128 workers, the gain flattens",
            doublings(64..128),
            |it| it < 0.8,
            efficiency,
        )
        .modelled(is_modelled),
        Claim::new(
            "Fig. 11",
            "Isotropic and non-isotropic queries take about as long as each other",
            format!(
                "{:.1} and {:.1} times a pure query (to pass: within 25%)",
                isotropic / pure,
                stretched / pure
            ),
            [(0.8..=1.25).contains(&(stretched / isotropic))],
        ),
    ]
}

fn registration(rows: &[Row]) -> Vec<Claim> {
    let of = |method| line(rows, Experiment::Registration, method, Isotropic).collect::<Vec<_>>();
    let paper = of(Paper);
    let ratios = |methods: [Method; 2]| {
        methods.map(|method| {
            of(method)
                .iter()
                .zip(&paper)
                .map(|(it, paper)| it.cpu_ms / paper.cpu_ms)
                .collect::<Vec<_>>()
        })
    };
    let recall = |methods: [Method; 2]| {
        between(
            &methods
                .map(of)
                .concat()
                .iter()
                .filter_map(|row| Some(row.recall? * 100.0))
                .collect::<Vec<_>>(),
        )
    };
    let (once, restarted) =
        ([Method::Icp, Method::Rpm], [Method::IcpRestarted, Method::RpmRestarted]);
    let faster = |statement, methods| {
        let describe = |range| {
            format!(
                "they take {range} times as long, and find {}% of the planted crosses",
                recall(methods)
            )
        };
        Claim::about("Fig. 12", statement, ratios(methods).concat(), |ratio| ratio > 1.0, describe)
    };
    vec![
        faster("Constellation queries are faster than ICP and RPM, run once", once),
        faster("Constellation queries are faster than ICP and RPM, restarted", restarted),
        Claim::about(
            "Fig. 12",
            "On the largest set they are some nine times faster, or more",
            ratios(restarted).iter().filter_map(|ratios| ratios.last().copied()),
            |ratio| ratio >= 8.0,
            |range| format!("{range} times, against restarts (to pass: from 8)"),
        ),
    ]
}
