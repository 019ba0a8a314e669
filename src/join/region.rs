//! The common region: the part of space where both inputs have records.

use std::io::{self, Read};

use crate::error::SetupError;
use crate::record::{Counts, Side};
use crate::snapshot::{Loader, Saver};
use crate::space::{Reach, Shape, Space};

/// How a join finds the region that both inputs cover. Records outside it are pruned: neither
/// joined nor held, which leaves the window to those that can pair.
///
/// The strategies are those of Osborn, *Unbounded Spatial Data Stream Query Processing using
/// Spatial Semijoins* (2021). For the test, every extent is grown by the join's distance.
///
/// ```
/// use conjunct::{Join, Plane, Region};
///
/// let left = Plane.rect(0.0, 0.0, 10.0, 10.0)?;
/// let right = Plane.rect(5.0, 5.0, 15.0, 15.0)?;
/// let joiner = Join::new(Plane).region(Region::Spatial2 { left, right }).build::<()>()?;
/// assert_eq!(joiner.region(), Some(Plane.rect(5.0, 5.0, 10.0, 10.0)?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Region<S: Space> {
    /// Prune nothing.
    #[default]
    None,
    /// The intersection of two known extents. It loses no pair if they are true.
    Spatial2 {
        /// A rectangle around every left record.
        left: Shape<S>,
        /// A rectangle around every right record.
        right: Shape<S>,
    },
    /// The intersection of the extents of each side's first records, half a window of each.
    /// Nothing is pruned until both sides have sent that many.
    SlidingWindow,
    /// The rectangle around everything up to the first record of the slower side, which then
    /// grows around each record that touches it.
    Incremental,
}

/// Decides which records are admitted.
#[derive(Debug)]
pub struct Gate<S: Space> {
    strategy: Region<S>,
    reach: Reach,
    /// Each side's extent so far. The incremental strategy keeps its one region in both.
    extents: [Option<S::Form>; 2],
    /// How many more records each side must send before pruning starts.
    wanted: [usize; 2],
    /// The region with its margin, once pruning has started.
    test: Option<[Option<S::Form>; 2]>,
}

impl<S: Space> Gate<S> {
    pub fn new(
        strategy: Region<S>,
        reach: Reach,
        window: Option<usize>,
    ) -> Result<Self, SetupError> {
        let mut gate = Self { strategy, reach, extents: [None; 2], wanted: [0; 2], test: None };
        match strategy {
            Region::None => {}
            Region::Spatial2 { left, right } => {
                gate.extents = [Some(left.0), Some(right.0)];
                gate.update_test();
            }
            Region::SlidingWindow => {
                gate.wanted = [window.ok_or(SetupError::RegionNeedsWindow)? / 2; 2];
            }
            Region::Incremental => gate.wanted = [1; 2],
        }
        Ok(gate)
    }

    /// Whether the record is to be joined. One that is not is counted as pruned.
    #[inline]
    pub fn admits(&mut self, side: Side, form: &S::Form, radius: f64, counts: &mut Counts) -> bool {
        matches!(self.strategy, Region::None) || self.judge(side, form, radius, counts)
    }

    fn judge(&mut self, side: Side, form: &S::Form, radius: f64, counts: &mut Counts) -> bool {
        let form = &S::grow(form, &S::reach(radius));
        let admitted = self
            .test
            .as_ref()
            .is_none_or(|pieces| pieces.iter().flatten().any(|piece| S::overlaps(piece, form)));
        counts.pruned += u64::from(!admitted);

        let own = self.extents[side as usize];
        let enclosing = || own.map_or(*form, |extent| S::enclose(&extent, form));
        let wanted = &mut self.wanted[side as usize];
        match self.strategy {
            Region::Spatial2 { .. } => {
                counts.outside_extent += u64::from(Some(enclosing()) != own);
            }
            Region::SlidingWindow if *wanted > 0 => {
                *wanted -= 1;
                self.extents[side as usize] = Some(enclosing());
                self.update_test();
            }
            Region::Incremental if admitted => {
                let grown = Some(enclosing());
                if std::mem::take(wanted) > 0 || grown != own {
                    self.extents = [grown; 2];
                    self.update_test();
                }
            }
            _ => {}
        }
        admitted
    }

    fn update_test(&mut self) {
        if let ([0, 0], [Some(left), Some(right)]) = (self.wanted, &self.extents) {
            let grown = |extent| S::grow(extent, &self.reach);
            self.test = Some(S::intersect(&grown(left), &grown(right)));
        }
    }

    /// The region without its margin, if it is known and not empty.
    pub fn region(&self) -> Option<Shape<S>> {
        let (Some(_), [Some(left), Some(right)]) = (&self.test, &self.extents) else { return None };
        let pieces = S::intersect(left, right).into_iter().flatten();
        pieces.reduce(|a, b| S::enclose(&a, &b)).map(Shape)
    }

    pub fn save(&self, out: &mut Saver) -> io::Result<()> {
        out.put(&(self.extents.map(|extent| extent.map(Shape::<S>)), self.wanted))
    }

    pub fn restore(&mut self, from: &mut Loader<impl Read>) -> io::Result<()> {
        let (extents, wanted): ([Option<Shape<S>>; 2], _) = from.take()?;
        (self.extents, self.wanted) = (extents.map(|extent| extent.map(|it| it.0)), wanted);
        self.update_test();
        Ok(())
    }

    pub fn is_estimate(&self) -> bool {
        matches!(self.strategy, Region::SlidingWindow | Region::Incremental)
    }

    pub fn admits_nothing(&self) -> bool {
        matches!(self.test, Some([None, None]))
    }
}
