//! Each held record's nearest partner so far.

use std::collections::hash_map::Entry;
use std::io::{self, Read};

use foldhash::HashMap;

use crate::join::{Pair, Tag};
use crate::record::Side;
use crate::snapshot::{Loader, Saver, ensure};
use crate::space::{Measure, Space};

/// A pair with only the partner's payload, as that may be gone before the answer is final.
type Best<S, T> = (f64, Pair<S, Option<T>>);

pub struct Nearest<S: Space, T: ToOwned + ?Sized> {
    pub side: Side,
    is_self: bool,
    by_ticket: HashMap<u64, Best<S, T::Owned>>,
}

impl<S: Space, T: ToOwned + ?Sized> Nearest<S, T> {
    pub fn new(side: Side, is_self: bool) -> Self {
        Self { side, is_self, by_ticket: HashMap::default() }
    }

    pub fn add(&mut self, pair: &Pair<S, &T>, tags: [Tag; 2]) {
        let distance = pair.distance().value();
        for subject in Side::BOTH.into_iter().filter(|&it| self.is_self || it == self.side) {
            let best = || {
                let pair = if subject == self.side { pair.clone() } else { pair.clone().swapped() };
                let own = self.side;
                let keep =
                    |side: Side| move |payload: &T| (side != own).then(|| payload.to_owned());
                (distance, pair.map(keep(Side::Left), keep(Side::Right)))
            };
            match self.by_ticket.entry(tags[subject as usize].ticket) {
                Entry::Occupied(known) if known.get().0 <= distance => {}
                entry => _ = entry.insert_entry(best()),
            }
        }
    }

    /// How many pairs it keeps.
    pub fn len(&self) -> usize {
        self.by_ticket.len()
    }

    /// A retiring record's nearest pair, without its own payload.
    pub fn take(&mut self, ticket: u64) -> Option<Pair<S, Option<T::Owned>>> {
        self.by_ticket.remove(&ticket).map(|(_, pair)| pair)
    }
}

impl<S: Space> Nearest<S, [u8]> {
    pub fn save(&self, out: &mut Saver) -> io::Result<()> {
        out.put_all(self.by_ticket.iter())
    }

    pub fn restore(&mut self, from: &mut Loader<impl Read>) -> io::Result<()> {
        self.by_ticket = from.take_all::<(u64, _), _>()?;
        ensure(self.by_ticket.values().all(|(_, pair)| pair.is_sound()))
    }
}
