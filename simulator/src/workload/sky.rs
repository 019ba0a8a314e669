//! Fields of stars, with copies of a pattern planted among them.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use num_complex::Complex64;
use rand::RngExt;

use super::seeded;

/// The four images of the Einstein Cross, Q2237+0305: arcseconds east and north of the first.
pub const CROSS: [[f64; 2]; 4] = [[0.0, 0.0], [-0.67, 1.7], [0.64, 1.21], [-0.87, 0.53]];

/// Objects per square degree: SDSS has 1.3 billion over about 14,500.
pub const SDSS_DENSITY: f64 = 1.3e9 / 14_500.0;

/// The cross with random points added, to make `points` in all: on its circle, or inside it.
///
/// ```
/// use conjunct_sim::workload::{CROSS, cross_with};
///
/// assert_eq!(cross_with(7, false)[..4], CROSS);
/// ```
pub fn cross_with(points: usize, inside: bool) -> Vec<[f64; 2]> {
    let mut rng = seeded(0);
    let images = CROSS.map(|[x, y]| Complex64::new(x, y));
    let centre = images.iter().sum::<Complex64>() / 4.0;
    let radius = images.iter().map(|image| (image - centre).norm()).sum::<f64>() / 4.0;
    let added = std::iter::repeat_with(|| {
        let share = if inside { rng.random::<f64>().sqrt() } else { 1.0 };
        let point = centre + Complex64::from_polar(radius * share, rng.random_range(0.0..TAU));
        [point.re, point.im]
    });
    CROSS.into_iter().chain(added).take(points).collect()
}

/// One object of a [`Field`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Star {
    /// Right ascension in degrees.
    pub ra: f64,
    /// Declination in degrees.
    pub dec: f64,
    /// The number of the planted copy that it is a member of.
    pub copy: Option<usize>,
}

/// A square of sky on the equator, evenly filled.
///
/// ```
/// use conjunct_sim::workload::Field;
///
/// let stars: Vec<_> = Field::sdss(1000, 10).generate(1).collect();
/// assert_eq!((stars.len(), stars.iter().filter(|star| star.copy.is_some()).count()), (1000, 40));
/// ```
#[derive(Clone, Debug)]
pub struct Field {
    /// How many objects there are, the planted ones included.
    pub objects: usize,
    /// Objects per square degree.
    pub density: f64,
    /// What is planted, in arcseconds.
    pub pattern: Vec<[f64; 2]>,
    /// How many copies are planted, each turned at random.
    pub planted: usize,
    /// The factors by which copies are enlarged: the even ones by the first, the odd by any.
    pub scales: RangeInclusive<f64>,
    /// How far each planted member may be from its true place, in arcseconds.
    pub jitter: f64,
}

impl Field {
    /// A sky as dense as SDSS, with crosses from their own size up to nearly 15″.
    pub fn sdss(objects: usize, planted: usize) -> Self {
        let pattern = CROSS.into();
        Self { objects, density: SDSS_DENSITY, pattern, planted, scales: 1.0..=8.0, jitter: 0.04 }
    }

    /// Porto's dense set: nothing but crosses of very nearly their own size, in a 20″ square.
    pub fn dense(objects: usize) -> Self {
        Self {
            density: objects as f64 * (3600.0f64 / 20.0).powi(2),
            scales: 1.000_000_01..=1.000_000_9,
            jitter: 0.0,
            ..Self::sdss(objects, objects / 4)
        }
    }

    /// The objects in no spatial order, with each copy's members together and in order.
    pub fn generate(&self, seed: u64) -> impl Iterator<Item = Star> + use<> {
        let Self { objects, density, pattern, planted, scales, jitter } = self.clone();
        let mut rng = seeded(seed);
        let width = (objects as f64 / density).sqrt();
        // Even in the sine of the declination is even in area.
        let sine = (width.to_radians() / 2.0).min(1.0);
        let planted = planted.min(objects / pattern.len().max(1));
        let draws = objects - planted * pattern.len() + planted;
        let copy_at = move |draw: usize| {
            let copies_before = |draw| (draw as u128 * planted as u128 / draws as u128) as usize;
            (copies_before(draw + 1) > copies_before(draw)).then(|| copies_before(draw))
        };
        (0..draws).flat_map(move |draw| {
            let ra = 180.0 + width * (rng.random::<f64>() - 0.5);
            let dec = (sine * rng.random_range(-1.0..1.0)).asin().to_degrees();
            let copy = copy_at(draw);
            let mut members = Vec::new();
            if let Some(number) = copy {
                let scale = if number % 2 == 0 {
                    *scales.start()
                } else {
                    rng.random_range(scales.clone())
                };
                let turn = Complex64::from_polar(scale, rng.random_range(0.0..TAU));
                members.extend(pattern.iter().map(|&[x, y]| {
                    let slip = Complex64::from_polar(
                        jitter * rng.random::<f64>(),
                        rng.random_range(0.0..TAU),
                    );
                    let offset = (Complex64::new(x, y) * turn + slip) / 3600.0;
                    Star { ra: ra + offset.re / dec.to_radians().cos(), dec: dec + offset.im, copy }
                }));
            }
            members.into_iter().chain(copy.is_none().then_some(Star { ra, dec, copy }))
        })
    }
}
