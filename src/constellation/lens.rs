//! Finding the points where two rings cross, on a flat map of a crowded scene.

use std::ops::Range;

use super::query::Interval;
use crate::index::{Entries, Index, Searcher, Verdict};
use crate::space::{Bounds, Chart, Vector};

/// Points on a map whose origin is the anchor.
#[derive(Debug, Default)]
struct Map(Vec<[f64; 2]>);

impl Entries<[f64; 2]> for Map {
    fn range(&self) -> Range<u64> {
        0..self.0.len() as u64
    }

    fn bounds(&self, seq: u64) -> Option<Bounds<[f64; 2]>> {
        Some(Bounds::at(self.0[seq as usize]))
    }

    fn are_twins(&self, a: u64, b: u64) -> bool {
        self.0[a as usize] == self.0[b as usize]
    }
}

#[derive(Debug, Default)]
pub struct LensFinder {
    map: Map,
    shrink: f64,
    index: Index,
    searcher: Searcher,
}

impl LensFinder {
    #[inline]
    pub fn forget(&mut self) {
        self.map.0.clear();
    }

    #[inline]
    pub fn is_mapped(&self) -> bool {
        !self.map.0.is_empty()
    }

    pub fn map<V: Vector>(&mut self, chart: &Chart<V>, origin: &V, positions: &[V]) {
        let project = |position: &V| chart.axes.map(|axis| position.minus(origin).dot(&axis));
        self.map.0.extend(positions.iter().map(project));
        self.shrink = chart.shrink;
        self.index = Index::default();
    }

    /// Lists, in order, at least the points whose chords to the origin and to `partner` are in
    /// these intervals. Returns false if the rings are too nearly concentric for a map to help.
    ///
    /// The tolerance bounds distances, not positions: where the rings graze, the lens they share
    /// is far longer than they are wide.
    pub fn find(
        &mut self,
        from_origin: Interval,
        partner: u32,
        from_partner: Interval,
        found: &mut Vec<u32>,
    ) -> bool {
        let towards = self.map.0[partner as usize];
        let base = towards.dot(&towards).sqrt();
        if base <= from_origin.high * 1e-3 {
            return false;
        }
        let squared = |ring: Interval| Interval {
            low: (ring.low * self.shrink).powi(2),
            high: ring.high.powi(2),
        };
        let (near, far) = (squared(from_origin), squared(from_partner));

        // In the frame whose x axis runs to the partner, x follows from the law of cosines.
        let x = Interval {
            low: ((near.low - far.high) / base + base) / 2.0,
            high: ((near.high - far.low) / base + base) / 2.0,
        };
        let x = x.meet(Interval { low: -from_origin.high, high: from_origin.high });
        if x.is_empty() {
            return true;
        }
        let heights_squared = |ring: Interval, centre: f64| Interval {
            low: ring.low - (x.low - centre).powi(2).max((x.high - centre).powi(2)),
            high: ring.high - (centre.clamp(x.low, x.high) - centre).powi(2),
        };
        let y = heights_squared(near, 0.0).meet(heights_squared(far, base));
        let y = Interval { low: y.low.max(0.0).sqrt(), high: y.high.max(0.0).sqrt() };

        // The square root magnifies rounding near the axis.
        let half = |side: Interval| (side.high - side.low).abs() / 2.0 + from_origin.high * 1e-6;
        let [cos, sin] = towards.map(|coordinate| coordinate / base);
        let (along, across) = (x.low.midpoint(x.high), y.low.midpoint(y.high));
        let reach = [[cos, sin], [sin, cos]].map(|[a, b]| a.abs() * half(x) + b.abs() * half(y));
        for across in [across, -across] {
            let centre = [along * cos - across * sin, along * sin + across * cos];
            let lens = Bounds {
                min: centre.minus(&reach),
                max: [centre[0] + reach[0], centre[1] + reach[1]],
            };
            self.index.search(&mut self.searcher, &self.map, &[lens], |_, point| {
                let offset = self.map.0[point as usize].minus(&centre);
                if offset[0].abs() > reach[0] || offset[1].abs() > reach[1] {
                    return Verdict::WrongPlace;
                }
                found.push(point as u32);
                Verdict::Hit
            });
        }
        found.sort_unstable();
        found.dedup();
        true
    }
}
