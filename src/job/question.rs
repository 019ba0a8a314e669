//! What a job asks about its pairs.

use super::options::{Asking, HowName};
use super::{Formula, Job};
use crate::question::{How, Question};
use crate::record::Side;

impl Job {
    pub(super) fn question(&self) -> Question {
        match self.asking {
            Asking { encounters: Some(gap), dwell, .. } => {
                Question::Encounters { gap, dwell: dwell.unwrap_or_default() }
            }
            Asking { nearest: Some(side), .. } => {
                Question::Nearest { side: side.into(), keeps_unmatched: self.writes_unmatched() }
            }
            Asking { how, .. } => Question::All(How::from(how)),
        }
    }

    /// Whether some results wait until they are final.
    pub fn has_question(&self) -> bool {
        self.question() != Question::default()
    }

    /// Whether the results are just the pairs of shapes that meet.
    pub(super) fn asks_for_every_pair(&self) -> bool {
        let pairing = &self.pairing;
        !self.has_question()
            && !pairing.latest
            && self.having.is_empty()
            && pairing.predicate.is_none()
            && pairing.table.is_none()
    }

    pub fn has_encounters(&self) -> bool {
        self.asking.encounters.is_some()
    }

    pub fn pairs_at_any_time_apart(&self) -> bool {
        self.span().is_none() && self.table().is_none()
    }

    pub fn writes_unmatched(&self) -> bool {
        self.asking.how != HowName::Inner
    }

    /// Whether a result can be made final by eviction, an estimated region, or a signal.
    pub fn may_be_partial(&self) -> bool {
        let can_lose = self.shared.window.window.is_some() || self.estimates_region();
        self.has_question() && self.pattern.is_none() && (can_lose || self.is_live())
    }

    pub fn is_self(&self) -> bool {
        self.pairing.is_self
    }

    pub fn table(&self) -> Option<Side> {
        self.pairing.table.map(Side::from)
    }

    pub fn holds_only_latest(&self) -> bool {
        self.pairing.latest
    }

    #[inline]
    pub fn having(&self) -> &[Formula] {
        &self.having
    }

    /// What the matcher compares, in the order of its values.
    pub fn likenesses(&self) -> &[Formula] {
        &self.likenesses
    }
}
