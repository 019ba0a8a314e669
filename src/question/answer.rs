//! What comes out when a join is asked a question.

use serde::{Deserialize, Serialize};

use crate::join::Pair;
use crate::record::{Flow, Record, Side, Time};
use crate::sighting::Key;
use crate::space::Space;

/// One result. It `is_partial` if it became final only because its record was evicted, was pruned
/// by an estimated region, or the run was cut short: a later partner could have changed it.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer<S: Space, L, R = L> {
    /// Two records that meet.
    Pair {
        /// The records.
        pair: Pair<S, L, R>,
        /// Only a nearest pair can be.
        is_partial: bool,
    },
    /// A left record that has no partner.
    Left {
        /// The record.
        record: Record<S, L>,
        /// Whether it might have had one.
        is_partial: bool,
    },
    /// A right record that has no partner.
    Right {
        /// The record.
        record: Record<S, R>,
        /// Whether it might have had one.
        is_partial: bool,
    },
    /// The start or the end of an encounter.
    Encounter {
        /// At the start, the pair with which it has lasted long enough. At the end, its closest.
        pair: Pair<S, L, R>,
        /// The encounter so far.
        encounter: Box<Encounter>,
        /// Whether it might have gone on.
        is_partial: bool,
    },
}

/// A run of pairs between two keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Encounter {
    /// The left and the right key. In a self-join, they are in alphabetical order.
    pub keys: [Key; 2],
    /// The time of its first pair.
    pub first: Time,
    /// The time of its latest pair.
    pub last: Time,
    /// How many pairs it has had.
    pub pairs: u64,
    /// False at its start.
    pub has_ended: bool,
}

impl<S: Space, L, R> Answer<S, L, R> {
    /// Whether it became final early.
    pub fn is_partial(&self) -> bool {
        let (Self::Pair { is_partial, .. }
        | Self::Left { is_partial, .. }
        | Self::Right { is_partial, .. }
        | Self::Encounter { is_partial, .. }) = self;
        *is_partial
    }

    /// The same answer with other payloads.
    #[inline]
    pub fn map<A, B>(
        self,
        left: impl FnOnce(L) -> A,
        right: impl FnOnce(R) -> B,
    ) -> Answer<S, A, B> {
        match self {
            Self::Pair { pair, is_partial } => {
                Answer::Pair { pair: pair.map(left, right), is_partial }
            }
            Self::Left { record, is_partial } => {
                Answer::Left { record: record.map(left), is_partial }
            }
            Self::Right { record, is_partial } => {
                Answer::Right { record: record.map(right), is_partial }
            }
            Self::Encounter { pair, encounter, is_partial } => {
                Answer::Encounter { pair: pair.map(left, right), encounter, is_partial }
            }
        }
    }
}

/// Takes the answers. Any `FnMut(Answer<S, &T>) -> Flow` is one.
pub trait AnswerSink<S: Space, T: ?Sized> {
    /// Takes an answer, and says whether to go on. Answers that become final together, as at the
    /// end of an input, still come together.
    fn answer(&mut self, answer: Answer<S, &T>) -> Flow;

    /// As [`PairSink::accepts`](crate::PairSink::accepts).
    #[inline]
    fn accepts(&mut self, _pair: &Pair<S, &T>) -> bool {
        true
    }

    /// As [`PairSink::late`](crate::PairSink::late).
    fn late(&mut self, _side: Side, _number: u64) {}
}

impl<S: Space, T: ?Sized, F: FnMut(Answer<S, &T>) -> Flow> AnswerSink<S, T> for F {
    #[inline]
    fn answer(&mut self, answer: Answer<S, &T>) -> Flow {
        self(answer)
    }
}
