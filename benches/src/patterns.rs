//! The matcher beside the paper's buckets.

use std::collections::VecDeque;

use anyhow::Result;
use conjunct::{Flow, Match, Matcher, Pattern, Plane, Record};
use conjunct_sim::workload::{CROSS, Field};

use crate::Options;
use crate::contest::{Answer, contest, heading, timed};
use crate::peers::buckets;

const SIZES: [f64; 2] = [1.0, 15.0];
const TOLERANCE: f64 = 0.1;

/// Points in no spatial order, with about so many within the largest size of each.
pub fn field(points: usize, neighbours: f64, seed: u64) -> Vec<[f64; 2]> {
    let density = neighbours / (std::f64::consts::PI * (SIZES[1] / 3600.0).powi(2));
    let stars = Field { density, ..Field::sdss(points, points / 1000) }.generate(seed);
    stars.map(|star| [(star.ra - 180.0) * 3600.0, star.dec * 3600.0]).collect()
}

pub fn ours(points: &[[f64; 2]], threads: usize) -> Result<Answer> {
    let cross = CROSS.iter().map(|&[x, y]| Plane.point(x, y)).collect::<Result<Vec<_>, _>>()?;
    let matcher =
        Matcher::new(Pattern::new(&cross)?).size(SIZES[0]..=SIZES[1]).tolerance(TOLERANCE);
    let (mut finder, mut batch, mut answer) =
        (matcher.threads(threads).build()?, VecDeque::new(), Answer::default());
    for (number, &[x, y]) in points.iter().enumerate() {
        batch.push_back(Record::new(Plane.point(x, y)?, number));
        if batch.len() == 2048 * threads || number + 1 == points.len() {
            finder.push(&mut batch, &mut |found: Match<Plane, &usize>| {
                answer.add(found.members.iter().map(|member| *member.payload));
                Flow::Continue
            });
        }
    }
    Ok(answer)
}

pub fn beside_buckets(options: &Options) -> Result<()> {
    heading("An isotropic Einstein cross, on every core");
    for (neighbours, count) in [(5, 2_000_000), (50, 400_000), (500, 40_000)] {
        let points = field(count, neighbours.into(), options.seed);
        let theirs = || {
            let mut answer = Answer::default();
            buckets::search(&points, CROSS, SIZES, TOLERANCE)
                .into_iter()
                .for_each(|set| answer.add(set));
            Ok(answer)
        };
        let ours = || timed(|| ours(&points, rayon::current_num_threads()));
        let work = format!("{neighbours} neighbours a point");
        contest(options, &work, count, &ours, &[("buckets on rstar", &|| timed(theirs))])?;
    }
    Ok(())
}
