//! The matcher against brute force, and on examples whose answers are known.

use std::assert_matches;
use std::collections::{BTreeMap, VecDeque};
use std::f64::consts::TAU;
use std::time::Duration;

use conjunct::{
    Detailed, Earth, Evict, Flow, Match, Matcher, Measure, Pattern, Plane, Record, SetupError,
    Shape, Sky, Space, Time, Volume, arcsec,
};
use rand::RngExt;
use rand_pcg::Pcg64;

use crate::oracle::{Kinship, Limits, Query};
use crate::scatter::{Field, Spread, seeded, shape, unruly_time};

/// Runs the core in batches of `batch` records, pausing after every match.
fn run<S: Space>(
    matcher: &Matcher<S>,
    records: &[(Shape<S>, i64)],
    batch: usize,
) -> Vec<Match<S, usize>> {
    run_with(matcher, records, batch, false)
}

fn run_with<S: Space>(
    matcher: &Matcher<S>,
    records: &[(Shape<S>, i64)],
    batch: usize,
    has_details: bool,
) -> Vec<Match<S, usize>> {
    let mut finder = matcher.build().unwrap();
    let mut records = records.iter().enumerate();
    let mut matches = Vec::new();
    while records.len() > 0 {
        let record = |(at, &(shape, time))| {
            let record = Detailed::from(Record::new(shape, at).at(Time::from_secs(time)));
            match Kinship::key(at) {
                _ if !has_details => record,
                Some(key) => record.values([Kinship::value(at)]).key(key),
                None => record.values([Kinship::value(at)]),
            }
        };
        let mut batch: VecDeque<_> = records.by_ref().take(batch).map(record).collect();
        let mut sink = |found: Match<S, &usize>| {
            matches.push(found.map(|&at| at));
            Flow::Pause
        };
        while finder.push(&mut batch, &mut sink) == Flow::Pause {}
    }
    matches
}

fn configure<S: Space>(query: &Query<S>, limits: &Limits) -> Matcher<S> {
    let distance = S::Distance::from_value;
    let mut matcher = Matcher::new(Pattern::new(&query.pattern).unwrap())
        .size(distance(query.sizes.0)..=distance(query.sizes.1))
        .mirror(query.mirror)
        .evict(limits.evict);
    matcher = match query.relative {
        0.0 => matcher.tolerance(distance(query.absolute)),
        share => matcher.relative_tolerance(share),
    };
    for (a, row) in query.stretch.iter().enumerate() {
        for (b, &factor) in row[..a].iter().enumerate() {
            matcher = if factor.is_nan() {
                matcher.free(a, b)
            } else {
                matcher.stretch_between(a, b, factor)
            };
        }
    }
    if let Some(Kinship { similar, like }) = &query.kinship {
        matcher = matcher.similar(0, *similar).like(0, like.0.clone(), like.1);
    }
    if let Some(window) = limits.window {
        matcher = matcher.window(window);
    }
    if let Some(span) = limits.span {
        matcher = matcher.span(Duration::from_secs(span as u64));
    }
    matcher
}

/// Checks the sets, their order and each one's description. Returns how many there were.
fn compare<S: Field>(
    query: &Query<S>,
    limits: &Limits,
    records: &[(Shape<S>, i64)],
    seed: u64,
) -> usize {
    let matcher = configure(query, limits);
    let matches = run_with(&matcher, records, 1 + seed as usize % 40, query.kinship.is_some());
    assert_eq!(
        matches,
        run_with(&matcher.clone().threads(3), records, usize::MAX, query.kinship.is_some()),
        "seed {seed}: batches or threads matter"
    );

    let (mut sets, mut newest) = (BTreeMap::new(), 0);
    for found in &matches {
        let shapes: Vec<_> = found.members.iter().map(|member| member.shape).collect();
        let (low, high) = query.sizes_of(&shapes);
        let range = &found.size_range;
        assert!(
            (range.start().value() - low).abs() + (range.end().value() - high).abs() <= 1e-7 * high
        );
        let tolerance = query.absolute + query.relative * found.size.value();
        assert!(found.residual.value() <= tolerance * (1.0 + 1e-6), "seed {seed}");
        assert_eq!(found.mirrored, query.is_mirrored(&shapes), "seed {seed}");

        let mut set: Vec<_> = found.members.iter().map(|member| member.payload).collect();
        set.sort_unstable();
        assert!(newest <= set[set.len() - 1], "seed {seed}: a match came late");
        newest = set[set.len() - 1];
        assert_eq!(sets.insert(set, found.mirrored), None, "seed {seed}: a set came twice");
    }
    assert_eq!(sets, query.matches(records, limits), "seed {seed}: {query:?} {limits:?}");
    sets.len()
}

fn random_query<S: Field>(rng: &mut Pcg64, kind: u64) -> Query<S> {
    let steps: Vec<[f64; 3]> = match rng.random_range(0..6) {
        0 => vec![[0.0, 0.0, 0.0], [12.0, 0.0, 0.0], [12.0, 12.0, 0.0], [0.0, 12.0, 0.0]],
        1 => vec![[0.0, 0.0, 0.0], [7.0, 0.0, 0.0], [21.0, 0.0, 0.0]],
        _ => (0..rng.random_range(2..=5))
            .map(|_| [(); 3].map(|()| rng.random_range(0.0..25.0)))
            .collect(),
    };
    let roles = steps.len();
    let pattern: Vec<Shape<S>> =
        steps.into_iter().map(|at| shape([S::coordinates(at); 2])).collect();
    let own = Pattern::new(&pattern).unwrap().size().value();
    let mut stretch = vec![vec![if kind == 2 { 1.2 } else { 1.0 }; roles]; roles];
    if kind == 3 {
        (stretch[0][1], stretch[1][0]) = (1.4, 1.4);
    }
    if kind == 4 && roles > 2 {
        (stretch[0][1], stretch[1][0]) = (f64::NAN, f64::NAN);
    }
    let kinship = (kind == 5).then(|| Kinship {
        similar: 7.0,
        like: ((0..roles).map(|_| rng.random_range(3..8).into()).collect(), 5.0),
    });
    let ranges = [(0.0, 1.2 * own), (0.3 * own, 2.0 * own), (own, f64::INFINITY)];
    let error = rng.random_range(0.002..0.02) * roles as f64;
    let is_relative = rng.random();
    Query {
        pattern,
        sizes: if kind == 0 { (own, own) } else { ranges[rng.random_range(0..3)] },
        absolute: if is_relative { 0.0 } else { error * own },
        relative: if is_relative { error } else { 0.0 },
        stretch,
        mirror: rng.random_bool(0.7),
        kinship,
    }
}

fn equals_brute_force<S: Field>() {
    let (mut seed, mut matches) = (0, 0);
    for spread in Spread::ALL {
        for (window, evict) in
            [(None, Evict::Fifo), (Some(14), Evict::Fifo), (Some(14), Evict::Lru)]
        {
            for span in [None, Some(15)] {
                for kind in 0..6 {
                    seed += 1;
                    let rng = &mut seeded(seed);
                    let query = random_query::<S>(rng, kind);
                    let side = if spread == Spread::MixedSizes { 3.0 } else { 0.0 };
                    let record = |at| (shape(spread.corners::<S>(rng, side)), unruly_time(rng, at));
                    let count = if window.is_some() || span.is_some() { 70 } else { 28 };
                    let records: Vec<_> = (0..count).map(record).collect();
                    matches += compare(
                        &query,
                        &Limits { window, evict, span, lateness: None },
                        &records,
                        seed,
                    );
                }
            }
        }
    }
    assert!(matches > 3000, "only {matches} matches were compared");
}

#[test]
fn the_plane_equals_brute_force() {
    equals_brute_force::<Plane>();
}

#[test]
fn a_volume_equals_brute_force() {
    equals_brute_force::<Volume>();
}

#[test]
fn the_earth_equals_brute_force() {
    equals_brute_force::<Earth>();
}

#[test]
fn the_sky_equals_brute_force() {
    equals_brute_force::<Sky>();
}

/// A crowd on a thin circle puts hundreds of records in one ring round its centre, which makes
/// the matcher probe a map instead of scanning.
fn crowded_rings_equal_brute_force<S: Field>() {
    for (seed, third) in (0..).zip([[0.0, 20.0, 0.0], [-20.0, 0.0, 0.0], [19.9, 2.0, 0.0]]) {
        let rng = &mut seeded(seed);
        let point = |steps| shape::<S>([S::coordinates(steps); 2]);
        let pattern = [[0.0; 3], [20.0, 0.0, 0.0], third].map(point).to_vec();
        let (centre, radius) = (pattern[0], pattern[0].distance(&pattern[1]).value());
        let mut records: Vec<_> =
            std::iter::repeat_with(|| point([(); 3].map(|()| rng.random_range(-25.0..25.0))))
                .filter(|it| (it.distance(&centre).value() / radius - 1.0).abs() < 0.01)
                .map(|it| (it, 0))
                .take(230)
                .collect();
        records.push((centre, 0));
        let own = Pattern::new(&pattern).unwrap().size().value();
        let stretch = vec![vec![if S::RADIUS.is_some() { 1.2 } else { 1.0 }; 3]; 3];
        let sizes = (if S::RADIUS.is_some() { 0.8 * own } else { own }, own);
        let query = Query {
            pattern,
            sizes,
            absolute: 0.012 * radius,
            relative: 0.0,
            stretch,
            mirror: true,
            kinship: None,
        };
        assert!(compare(&query, &Limits::default(), &records, seed) > 20);
    }
}

#[test]
fn crowded_rings_equal_brute_force_in_every_space() {
    crowded_rings_equal_brute_force::<Plane>();
    crowded_rings_equal_brute_force::<Volume>();
    crowded_rings_equal_brute_force::<Earth>();
    crowded_rings_equal_brute_force::<Sky>();
}

#[test]
fn threads_change_nothing_in_a_large_field() {
    let rng = &mut seeded(9);
    let record = |at| (shape(Spread::Even.corners::<Plane>(rng, 0.0)), unruly_time(rng, at));
    let records: Vec<_> = (0..6000).map(record).collect();
    let matcher = seeking(&triangle(3.0, 4.0, 5.0)).size(1.0..=6.0).relative_tolerance(0.04);
    for matcher in [
        matcher.clone().window(2500),
        matcher.clone().span(Duration::from_secs(2000)).lateness(Duration::ZERO),
        matcher,
    ] {
        let one_by_one = run(&matcher, &records, 1);
        assert!(one_by_one.len() > 500);
        for threads in [1, 2, 7] {
            assert!(run(&matcher.clone().threads(threads), &records, usize::MAX) == one_by_one);
        }
    }
}

fn points(coordinates: &[[f64; 2]]) -> Vec<Shape<Plane>> {
    coordinates.iter().map(|&[x, y]| Plane.point(x, y).unwrap()).collect()
}

fn seeking(pattern: &[[f64; 2]]) -> Matcher<Plane> {
    Matcher::new(Pattern::new(&points(pattern)).unwrap())
}

fn found(matcher: &Matcher<Plane>, data: &[[f64; 2]]) -> Vec<Match<Plane, usize>> {
    run(matcher, &points(data).into_iter().map(|point| (point, 0)).collect::<Vec<_>>(), 64)
}

#[track_caller]
fn assert_one_match(matcher: &Matcher<Plane>, data: &[[f64; 2]], sizes: [f64; 2], error: f64) {
    let [only] = &found(matcher, data)[..] else { panic!("not exactly one match") };
    let range = &only.size_range;
    assert!(
        (range.start() - sizes[0]).abs().max((range.end() - sizes[1]).abs()) <= error,
        "{range:?}"
    );
}

fn triangle(a: f64, b: f64, c: f64) -> [[f64; 2]; 3] {
    let x = (a * a + b * b - c * c) / (2.0 * a);
    [[0.0, 0.0], [a, 0.0], [x, (b * b - x * x).sqrt()]]
}

const SQUARE: [[f64; 2]; 4] = [[0.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, 0.0]];

#[test]
fn portos_isotropic_examples() {
    let equilateral = seeking(&triangle(1.0, 1.0, 1.0)).size(..);
    let absolute = equilateral.clone().tolerance(2.0);
    assert_one_match(&absolute, &triangle(8.0, 12.0, 12.0), [10.0; 2], 1e-12);
    assert!(found(&absolute, &triangle(6.0, 10.0, 14.0)).is_empty());
    let relative = equilateral.relative_tolerance(0.2);
    assert_one_match(&relative, &triangle(8.0, 12.0, 12.0), [10.0; 2], 1e-12);
    assert!(found(&relative, &triangle(7.9999, 12.0, 12.0)).is_empty());
}

#[test]
fn portos_non_isotropic_examples() {
    let square = seeking(&SQUARE).size(..).tolerance(0.2).stretch(1.1);
    let data = [[0.0, 0.0], [0.0, 11.2], [10.0, 10.0], [11.01, 0.0]];
    assert_one_match(&square, &data, [14.14, 14.34], 0.005);

    let oblong = seeking(&[[0.0, 0.0], [0.0, 2.0], [1.0, 0.0], [1.0, 2.0]]).size(..).tolerance(0.2);
    let oblong = oblong.stretch(1.3).stretch_between(0, 1, 1.1).stretch_between(2, 3, 1.1);
    let data = [[0.0, 0.0], [0.0, 20.0], [10.0, 0.0], [10.0, 21.5]];
    assert_one_match(&oblong, &data, [21.649, 22.561], 0.0005);
}

#[test]
fn a_mirror_image_is_marked_or_left_out() {
    let matcher = seeking(&[[0.0, 0.0], [4.0, 0.0], [0.0, 3.0]]).tolerance(0.01);
    let data = [[10.0, 0.0], [6.0, 0.0], [10.0, 3.0]];
    assert_matches!(&found(&matcher, &data)[..], [Match { mirrored: true, .. }]);
    assert!(found(&matcher.mirror(false), &data).is_empty());
}

#[test]
fn a_symmetric_pattern_matches_once_and_unmirrored() {
    for corners in [4, 7, 256] {
        let angles = (0..corners).map(|at| TAU * f64::from(at) / f64::from(corners));
        let polygon: Vec<_> = angles.map(|angle| [angle.cos(), angle.sin()]).collect();
        let backwards: Vec<_> = polygon.iter().rev().copied().collect();
        let matches = found(&seeking(&polygon).tolerance(0.0), &backwards);
        assert_matches!(&matches[..], [Match { mirrored: false, .. }], "{corners} corners");
    }
}

#[test]
fn the_tolerance_bounds_distances_and_not_positions() {
    let row = seeking(&[[0.0, 0.0], [10.0, 0.0], [20.0, 0.0]]).tolerance(0.1);
    assert_eq!(found(&row, &[[0.0, 0.0], [10.0, 1.4], [20.0, 0.0]]).len(), 1);
    assert_eq!(found(&row, &[[0.0, 0.0], [10.0, 1.5], [20.0, 0.0]]).len(), 0);
}

#[test]
fn a_pattern_turned_onto_the_pole_still_matches() {
    let drawing = Pattern::new(&points(&[[0.0, 0.0], [4.0, 0.0], [0.0, 3.0]])).unwrap();
    let matcher =
        Matcher::new(drawing.in_units::<Sky>(arcsec(1.0)).unwrap()).tolerance(arcsec(1e-4));
    // From the north pole, right ascension runs counter-clockwise as seen from outside.
    for (pole, mirrored) in [(1.0, false), (-1.0, true)] {
        let near = |ra, away: f64| (Sky.point(ra, pole * (90.0 - away / 3600.0)).unwrap(), 0);
        let matches = run(&matcher, &[near(77.0, 0.0), near(300.0, 4.0), near(30.0, 3.0)], 1);
        assert!(matches.iter().map(|found| found.mirrored).eq([mirrored]));
    }
}

/// With hundreds of points and a loose tolerance, many can swap roles: one set has more
/// assignments than could ever be listed.
#[test]
fn a_large_loose_pattern_is_found_once() {
    for (roles, tolerance) in [(15, 0.4), (200, 0.1), (256, 0.03)] {
        let rng = &mut seeded(roles);
        let pattern: Vec<_> =
            (0..roles).map(|_| [(); 2].map(|()| rng.random_range(0.0..10.0))).collect();
        let mut data: Vec<_> = pattern.iter().rev().map(|&[x, y]| [100.0 - y, x]).collect();
        // A stranger in the thick of it can stand in for several points, which makes more sets.
        data.insert(0, [data[0][0] + tolerance / 4.0, data[0][1]]);
        let matches = found(&seeking(&pattern).size(5.0..=20.0).tolerance(tolerance), &data);

        let left_out = |found: &Match<Plane, usize>| {
            (0..data.len()).sum::<usize>()
                - found.members.iter().map(|it| it.payload).sum::<usize>()
        };
        let mut sets: Vec<_> = matches.iter().map(left_out).collect();
        sets.sort_unstable();
        assert!(sets.starts_with(&[0, 1]) && sets.is_sorted_by(|a, b| a < b), "{roles}: {sets:?}");
    }
}

#[test]
fn a_clump_gives_each_subset_once() {
    let rng = &mut seeded(3);
    let mut scatter = |count, width| -> Vec<_> {
        (0..count).map(|_| [(); 2].map(|()| rng.random_range(0.0..width))).collect()
    };
    let matcher = seeking(&scatter(12, 1.0)).size(..=5.0).tolerance(0.1);
    assert!(matcher.matches_any_clump());
    assert_eq!(found(&matcher, &scatter(15, 0.01)).len(), 455, "15 choose 12");
}

#[test]
fn a_pile_at_one_place_is_passed_over() {
    let matcher = seeking(&SQUARE).size(1.0..=5.0).tolerance(0.01);
    assert!(found(&matcher, &vec![[3.0, 3.0]; 100_000]).is_empty());
}

#[test]
fn senseless_settings_are_refused() {
    assert_eq!(Pattern::new(&points(&[[0.0, 0.0]])).unwrap_err(), SetupError::PatternLength(1));
    assert_eq!(
        Pattern::new(&points(&[[0.0, 0.0]; 257])).unwrap_err(),
        SetupError::PatternLength(257)
    );
    assert_eq!(Pattern::new(&points(&[[1.0, 1.0]; 3])).unwrap_err(), SetupError::PatternAtOnePlace);

    let error = |matcher: Matcher<Plane>| matcher.build::<()>().unwrap_err();
    let square = || seeking(&SQUARE).tolerance(0.1);
    assert_eq!(error(seeking(&SQUARE)), SetupError::NoTolerance);
    assert_eq!(error(square().relative_tolerance(1.0)), SetupError::RelativeTolerance(1.0));
    assert_eq!(error(square().size(2.0..=1.0)), SetupError::SizeRange { min: 2.0, max: 1.0 });
    assert_eq!(error(square().stretch(0.9)), SetupError::Stretch(0.9));
    assert_eq!(error(square().stretch_between(1, 4, 1.1)), SetupError::StretchPoints(4));
    assert_eq!(error(square().window(3)), SetupError::WindowTooSmall { window: 3, needed: 4 });
}
