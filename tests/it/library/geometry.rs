//! Distances and meeting points, against known values and independent formulas.

use conjunct::{Earth, Measure, Plane, Shape, ShapeError, Sky, Space};
use geo::{Distance, Geodesic, HaversineMeasure};
use rand::RngExt;

use crate::scatter::{Corners, seeded, shape};

fn apart<S: Space>(_: S, a: [f64; 2], b: [f64; 2]) -> f64 {
    let [a, b] = [a, b].map(|[x, y]| shape::<S>([[x, y, 0.0]; 2]));
    a.distance(&b).value()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, error: f64) {
    assert!((actual - expected).abs() <= error, "{actual} is not {expected} ± {error}");
}

#[test]
fn the_seam_and_the_poles_are_nothing_special() {
    assert_near(apart(Sky, [359.9999, 0.0], [0.0001, 0.0]), 0.72, 1e-8);
    assert_eq!(apart(Sky, [-10.0, 5.0], [350.0, 5.0]), 0.0);
    assert_eq!(apart(Sky, [-1e-20, 5.0], [720.0, 5.0]), 0.0);
    assert_near(apart(Sky, [10.0, 80.0], [10.001, 80.0]), 0.6251, 1e-4);
    assert_near(apart(Sky, [0.0, 89.9999], [180.0, 89.9999]), 0.72, 1e-8);
    assert_eq!(apart(Sky, [0.0, 90.0], [123.0, 90.0]), 0.0);
    assert_near(apart(Sky, [10.0, 20.0], [190.0, -20.0]), 648_000.0, 1e-6);

    assert_near(apart(Earth, [179.9999, 0.0], [-179.9999, 0.0]), 22.264, 1e-3);
    assert_eq!(apart(Earth, [180.0, 7.0], [-180.0, 7.0]), 0.0);
    assert_eq!(apart(Earth, [-94.0, -12.0], [-94.0, -12.0]), 0.0);
    assert_near(apart(Earth, [-94.0, -12.0], [86.0, 12.0]), 20_003_931.0, 1.0);
}

#[test]
fn a_box_from_west_to_east_may_cross_the_seam() {
    let holds = |[west, east]: [f64; 2], lon| {
        let rect = Earth.rect(west, -1.0, east, 1.0).unwrap();
        rect.distance(&Earth.point(lon, 0.0).unwrap()).metres == 0.0
    };
    assert!(holds([170.0, -60.0], -120.0) && !holds([170.0, -60.0], 0.0));
    assert!(holds([170.0, 180.0], -180.0) && !holds([170.0, 180.0], -179.0));
    assert!([-180.0, 0.0, 179.0, 180.0].into_iter().all(|lon| holds([-180.0, 180.0], lon)));
    assert!(holds([0.0, 360.0], -1.0) && holds([350.0, 370.0], 5.0));
}

#[test]
fn point_distances_and_midpoints_agree_with_geo_at_every_scale() {
    let rng = &mut seeded(1);
    let sphere = HaversineMeasure::new(180.0 * 3600.0 / std::f64::consts::PI);
    for _ in 0..5000 {
        let scale = 10f64.powf(rng.random_range(-6.0..2.3));
        let a = [rng.random_range(-180.0..180.0), rng.random_range(-90.0..90.0)];
        let [lon, lat] = a.map(|start: f64| start + scale * rng.random_range(-1.0..1.0));
        let b = [lon, lat.clamp(-90.0, 90.0)];
        let (from, to) = (geo::Point::from(a), geo::Point::from(b));

        let (metres, arcsec) = (Geodesic.distance(from, to), sphere.distance(from, to));
        assert_near(apart(Earth, a, b), metres, metres * 1e-7 + 1e-8);
        assert_near(apart(Sky, a, b), arcsec, arcsec * 1e-9 + 1e-9);

        let [from, to] = [from, to].map(|point| Shape::<Earth>::try_from(point).unwrap());
        let middle = from.meeting_point(&to);
        for end in [from, to] {
            assert_near(middle.distance(&end).metres, metres / 2.0, metres * 1e-6 + 1e-8);
        }
    }
}

/// Points all round the edge of a box.
fn outline<S: Space>([min, max]: Corners) -> Vec<Shape<S>> {
    let along = |axis: usize, step| min[axis] + (max[axis] - min[axis]) * f64::from(step) / 24.0;
    let edges = |step| {
        let (lon, lat) = (along(0, step), along(1, step).min(90.0));
        [[lon, min[1]], [lon, max[1]], [min[0], lat], [max[0], lat]]
    };
    (0..=24).flat_map(edges).map(|[lon, lat]| shape([[lon, lat, 0.0]; 2])).collect()
}

#[test]
fn boxes_are_as_far_apart_as_their_outlines() {
    let rng = &mut seeded(2);
    for _ in 0..400 {
        let corners = [(); 2].map(|()| {
            let (west, south) = (rng.random_range(0.0..360.0), rng.random_range(-90.0..80.0));
            let north = f64::min(south + rng.random_range(0.0..60.0), 90.0);
            [[west, south, 0.0], [west + rng.random_range(0.0..60.0), north, 0.0]]
        });
        let [a, b] = corners.map(shape::<Sky>);
        let (distance, middle) = (a.distance(&b).arcsec, a.meeting_point(&b));
        assert_near(middle.distance(&a).arcsec, distance / 2.0, 1e-4);
        assert_near(middle.distance(&b).arcsec, distance / 2.0, 1e-4);
        if distance > 0.0 {
            let [from, to] = corners.map(outline::<Sky>);
            let all = from.iter().flat_map(|a| to.iter().map(|b| a.distance(b).arcsec));
            let sampled = all.fold(f64::INFINITY, f64::min);
            assert!(distance <= sampled + 1e-6 && sampled < distance + 2.0 * 3600.0, "{corners:?}");
        }
    }
}

#[test]
fn rectangles_meet_in_the_middle_of_their_overlap_or_gap() {
    let square = Plane.rect(0.0, 0.0, 4.0, 4.0).unwrap();
    let meeting = |other: Result<_, _>| square.meeting_point(&other.unwrap()).min();
    assert_eq!(meeting(Plane.rect(2.0, 3.0, 9.0, 9.0)), [3.0, 3.5, 0.0]);
    assert_eq!(meeting(Plane.rect(6.0, 1.0, 9.0, 2.0)), [5.0, 1.5, 0.0]);

    let pacific = Earth.rect(170.0, 0.0, -170.0, 10.0).unwrap();
    let overlap = pacific.meeting_point(&Earth.rect(178.0, 4.0, -160.0, 20.0).unwrap());
    assert_eq!(overlap.min(), [-176.0, 7.0, 0.0]);
}

#[test]
fn the_extremes_of_the_plane_neither_overflow_nor_vanish() {
    assert_eq!(apart(Plane, [-1e100, 0.0], [1e100, 0.0]), 2e100);
    assert_near(apart(Plane, [0.0, 0.0], [3e-200, 4e-200]), 5e-200, 1e-214);
}

#[test]
fn impossible_coordinates_make_no_shape() {
    assert_eq!(Plane.point(2e100, 0.0), Err(ShapeError::Coordinate(2e100)));
    assert!(Plane.point(0.0, f64::NAN).is_err() && Sky.point(f64::INFINITY, 0.0).is_err());
    assert_eq!(Plane.rect(1.0, 0.0, 0.0, 1.0), Err(ShapeError::Inverted { min: 1.0, max: 0.0 }));
    assert_eq!(Earth.point(0.0, 90.5), Err(ShapeError::Latitude(90.5)));
    assert!(Sky.rect(0.0, 2.0, 1.0, 1.0).is_err());
}
