//! Stars in order of declination, cut into strips.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use conjunct::{Shape, Sky};
use rayon::prelude::*;

use crate::positions::read_positions;
use crate::workload::Star;

const RADIAN: f64 = 180.0 * 3600.0 / std::f64::consts::PI;

pub struct Catalogue {
    pub name: &'static str,
    pub shapes: Vec<Shape<Sky>>,
    /// On a sphere whose short chords are in arcseconds.
    pub positions: Vec<[f64; 3]>,
    /// The members of each planted copy, in the pattern's order.
    pub planted: Vec<Vec<u32>>,
}

/// One partition: some stars, and those within reach of them.
pub struct Strip {
    pub primary: Range<usize>,
    pub with_neighbours: Range<usize>,
}

/// Tells sets apart whatever the order of their members: a sum of well-mixed numbers.
pub fn fingerprint(members: impl IntoIterator<Item = u32>) -> u64 {
    let mix = |value: u64| (value ^ (value >> 31)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    members
        .into_iter()
        .map(|member| mix(mix(mix(u64::from(member) + 1))))
        .fold(0, u64::wrapping_add)
}

fn direction(ra: f64, dec: f64) -> [f64; 3] {
    let ((sin_ra, cos_ra), (sin_dec, cos_dec)) =
        (ra.to_radians().sin_cos(), dec.to_radians().sin_cos());
    [cos_dec * cos_ra, cos_dec * sin_ra, sin_dec]
}

impl Catalogue {
    pub fn new(name: &'static str, stars: impl Iterator<Item = Star>) -> Result<Self> {
        let mut stars: Vec<(Star, usize)> = stars.zip(0..).collect();
        ensure!(u32::try_from(stars.len()).is_ok(), "a catalogue has at most 4 billion objects");
        stars.par_sort_unstable_by(|a, b| a.0.dec.total_cmp(&b.0.dec).then(a.1.cmp(&b.1)));
        let members =
            stars.iter().zip(0..).filter_map(|((star, order), at)| Some((star.copy?, *order, at)));
        let mut members: Vec<(usize, usize, u32)> = members.collect();
        members.sort_unstable();
        let copies = members.chunk_by(|a, b| a.0 == b.0);
        Ok(Self {
            name,
            shapes: stars
                .iter()
                .map(|(star, _)| Sky.point(star.ra, star.dec))
                .collect::<Result<_, _>>()?,
            positions: stars
                .par_iter()
                .map(|(it, _)| direction(it.ra, it.dec).map(|x| x * RADIAN))
                .collect(),
            planted: copies.map(|copy| copy.iter().map(|member| member.2).collect()).collect(),
        })
    }

    pub fn len(&self) -> usize {
        self.shapes.len()
    }

    /// Equi-depth partitions on declination, each with a neighbourhood of `reach` arcseconds.
    pub fn strips(&self, count: usize, reach: f64) -> Vec<Strip> {
        let count = count.min(self.len());
        let dec = |shape: &Shape<Sky>| shape.min()[1] * 3600.0;
        let strip = |number: usize| {
            let primary = self.len() * number / count..self.len() * (number + 1) / count;
            let (south, north) =
                (dec(&self.shapes[primary.start]), dec(&self.shapes[primary.end - 1]));
            let start = self.shapes.partition_point(|shape| dec(shape) < south - reach * 1.001);
            let end = self.shapes.partition_point(|shape| dec(shape) <= north + reach * 1.001);
            Strip { primary, with_neighbours: start..end }
        };
        (0..count).map(strip).collect()
    }

    /// Some stars as seen from straight above the first, east and north in arcseconds. No distance
    /// grows, so a search on this map misses nothing.
    pub fn map(&self, stars: Range<usize>) -> impl Iterator<Item = [f64; 2]> {
        let [ra, dec, _] = self.shapes[stars.start].min();
        let axes = [direction(ra + 90.0, 0.0), direction(ra, dec + 90.0)];
        let project = move |at: &[f64; 3]| {
            axes.map(|axis| axis[0] * at[0] + axis[1] * at[1] + axis[2] * at[2])
        };
        self.positions[stars].iter().map(project)
    }
}

/// Reads a CSV file with the columns `ra` and `dec`.
pub fn read_catalogue(path: &Path) -> Result<Catalogue> {
    let star = |[ra, dec]: [f64; 2]| Star { ra, dec, copy: None };
    let read =
        || Catalogue::new("real", read_positions(path, [&["ra"], &["dec"]])?.into_iter().map(star));
    read().with_context(|| path.display().to_string())
}
