//! Figures 6 to 12.

use super::line;
use super::query::Kind;
use super::trial::{Experiment, Method, Row};
use crate::report::{Axis, Figure, Panel, Series, Stroke};
use crate::settings::ConstellationSettings;

type Reading = fn(&Row) -> f64;

const MATCHES: Axis = Axis::Log("matches by chance");
const CPU: Axis = Axis::Log("CPU time (s)");

fn cpu_seconds(row: &Row) -> f64 {
    row.cpu_ms / 1e3
}

fn name(kind: Kind) -> &'static str {
    ["pure", "isotropic", "non-isotropic"][kind as usize]
}

fn series<'a>(
    name: String,
    colour: usize,
    is_dashed: bool,
    rows: impl Iterator<Item = &'a Row>,
    [x, y]: [Reading; 2],
) -> Series {
    let points = rows.map(|row| (x(row), y(row))).collect();
    Series { name, stroke: Stroke { colour, is_dashed }, points, spread: Vec::new() }
}

/// A line for each of these methods and kinds of query; the paper's are dashed.
fn lines(
    rows: &[Row],
    experiment: Experiment,
    methods: &[Method],
    kinds: &[Kind],
    readings: [Reading; 2],
) -> Vec<Series> {
    let one = |method: Method, kind: Kind| {
        let is_paper = method == Method::Paper;
        let label =
            format!("{}, {}", name(kind), if is_paper { "the paper's method" } else { "conjunct" });
        series(label, kind as usize, is_paper, line(rows, experiment, method, kind), readings)
    };
    methods.iter().flat_map(|&method| kinds.iter().map(move |&kind| one(method, kind))).collect()
}

/// Matches beside CPU time, against one setting.
fn matches_and_time(
    rows: &[Row],
    experiment: Experiment,
    kinds: &[Kind],
    x: Reading,
) -> Vec<Panel> {
    let matches = lines(rows, experiment, &[Method::Conjunct], kinds, [x, Row::by_chance]);
    let times =
        lines(rows, experiment, &[Method::Conjunct, Method::Paper], kinds, [x, cpu_seconds]);
    vec![
        Panel { title: "Matches, the same by both methods".into(), y: MATCHES, series: matches },
        Panel { title: "Time".into(), y: CPU, series: times },
    ]
}

pub fn figures(settings: &ConstellationSettings, rows: &[Row]) -> Vec<Figure> {
    let (span, [tight, loose]) = (settings.widest_span(), settings.tolerance_range());
    let figure = |number, caption: String, x, panels| Figure { number, caption, x, panels };
    vec![
        figure(
            6,
            "Matches by tolerance and span.".into(),
            Axis::Linear("tolerance ε (arcsec)"),
            by_span(settings, rows),
        ),
        figure(
            7,
            format!(
                "More pattern points, at ε = {loose}″ and a span of {span}″. The paper ran 15 and 200 points only as pure and isotropic queries."
            ),
            Axis::Log("pattern points"),
            by_pattern_size(rows, loose),
        ),
        figure(
            8,
            format!(
                "Dense sets of nothing but crosses in a 20″ square, at ε = {}″. Each set also has a quarter as many planted matches as stars.",
                settings.dense_tolerance
            ),
            Axis::Linear("stars"),
            matches_and_time(rows, Experiment::Density, &[Kind::Pure], |row| row.objects as f64),
        ),
        figure(
            9,
            format!("A tolerance that is a share of the size, at a span of {span}″."),
            Axis::Linear("relative tolerance (% of the size)"),
            matches_and_time(rows, Experiment::RelativeError, &[Kind::Isotropic], |row| {
                row.relative_tolerance * 100.0
            }),
        ),
        figure(
            10,
            "The phases of the paper's method, beside conjunct's whole time.".into(),
            Axis::Log("tolerance ε (arcsec)"),
            by_phase(rows),
        ),
        figure(
            11,
            format!(
                "Workers, at ε = {loose}″. Beyond this machine's cores, times are modelled: the strips' times on one worker are dealt out in order, with no cost for communication."
            ),
            Axis::Log("workers"),
            by_workers(rows),
        ),
        figure(
            12,
            format!(
                "Against point set registration, on one core at ε = {tight}″. ICP and RPM are run once from the middle of the field, and restarted round every star."
            ),
            Axis::Log("stars"),
            against_registration(rows),
        ),
    ]
}

fn by_span(settings: &ConstellationSettings, rows: &[Row]) -> Vec<Panel> {
    let steps = settings.tolerances.len();
    let panel = |(at, span): (usize, &f64)| {
        let mut series = lines(
            rows,
            Experiment::Tolerance,
            &[Method::Conjunct],
            &Kind::ALL,
            [|it| it.tolerance_arcsec, Row::by_chance],
        );
        series.iter_mut().for_each(|it| it.points = it.points[at * steps..][..steps].into());
        Panel { title: format!("Span {span}″"), y: MATCHES, series }
    };
    settings.spans.iter().enumerate().map(panel).collect()
}

fn by_pattern_size(rows: &[Row], tolerance: f64) -> Vec<Panel> {
    let belongs = |row: &&Row| {
        matches!(row.experiment, Experiment::PatternSize | Experiment::LargePattern)
            && (row.data, row.tolerance_arcsec) == ("generated", tolerance)
    };
    let rows: Vec<Row> = rows
        .iter()
        .filter(belongs)
        .map(|row| Row { experiment: Experiment::PatternSize, ..row.clone() })
        .collect();
    matches_and_time(&rows, Experiment::PatternSize, &Kind::ALL, |row| row.pattern_points as f64)
}

fn by_phase(rows: &[Row]) -> Vec<Panel> {
    let parts: [(&str, usize, Method, Reading); 4] = [
        ("building the tree", 5, Method::Paper, |row| row.tree_ms.unwrap_or(0.0) / 1e3),
        ("filling the buckets", 4, Method::Paper, |row| row.buckets_ms.unwrap_or(0.0) / 1e3),
        ("the bucket join and the final check", 3, Method::Paper, |row| {
            row.bucket_join_ms.unwrap_or(0.0) / 1e3
        }),
        ("conjunct, in all", 6, Method::Conjunct, cpu_seconds),
    ];
    let panel = |kind| {
        let part = |(label, colour, method, y): (&str, _, _, _)| {
            let rows = line(rows, Experiment::Phases, method, kind);
            series(
                label.into(),
                colour,
                method == Method::Paper,
                rows,
                [|row| row.tolerance_arcsec, y],
            )
        };
        Panel { title: name(kind).into(), y: CPU, series: parts.map(part).into() }
    };
    Kind::ALL.map(panel).into()
}

fn by_workers(rows: &[Row]) -> Vec<Panel> {
    let panel = |(title, method): (&str, Method)| {
        let one = |kind: Kind, is_modelled: bool| {
            let label =
                format!("{}, {}", name(kind), if is_modelled { "modelled" } else { "measured" });
            let rows = line(rows, Experiment::Workers, method, kind)
                .filter(|row| row.modelled == is_modelled);
            series(
                label,
                kind as usize,
                is_modelled,
                rows,
                [|row| row.workers as f64, |row| row.wall_ms / 1e3],
            )
        };
        let series = [false, true].map(|is_modelled| Kind::ALL.map(|kind| one(kind, is_modelled)));
        Panel {
            title: title.into(),
            y: Axis::Log("elapsed time (s)"),
            series: series.into_iter().flatten().collect(),
        }
    };
    [("The paper's method", Method::Paper), ("conjunct", Method::Conjunct)].map(panel).into()
}

fn against_registration(rows: &[Row]) -> Vec<Panel> {
    let rivals = [
        ("ICP, once", 3, Method::Icp),
        ("RPM, once", 4, Method::Rpm),
        ("ICP, restarted", 5, Method::IcpRestarted),
        ("RPM, restarted", 6, Method::RpmRestarted),
    ];
    let panel = |title: &str, y, kinds: &[Kind], reading: Reading| {
        let readings = [|row: &Row| row.objects as f64, reading];
        let mut all = lines(
            rows,
            Experiment::Registration,
            &[Method::Conjunct, Method::Paper],
            kinds,
            readings,
        );
        all.extend(rivals.map(|(label, colour, method)| {
            series(
                label.into(),
                colour,
                false,
                line(rows, Experiment::Registration, method, Kind::Isotropic),
                readings,
            )
        }));
        Panel { title: title.into(), y, series: all }
    };
    vec![
        panel("Time", CPU, &Kind::ALL, cpu_seconds),
        panel("Planted crosses found", Axis::Percent("recall (%)"), &[Kind::Isotropic], |row| {
            row.recall.unwrap_or(0.0) * 100.0
        }),
    ]
}
