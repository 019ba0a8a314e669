//! Runs of pairs between the same two keys.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::io::{self, Read};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::answer::{Answer, Encounter};
use crate::join::{Pair, Tag};
use crate::record::{Nanos, Time};
use crate::sighting::Key;
use crate::snapshot::{Loader, Saver, ensure};
use crate::space::{Measure, Space};

/// A time, and a number that keeps equal times in their order of arrival.
type Turn = (Time, u64);
type Keyed<S, T> = ([Key; 2], Pair<S, T>);

#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "T: Serialize", deserialize = "T: Deserialize<'de>"))]
struct Open<S: Space, T> {
    encounter: Encounter,
    has_started: bool,
    closest: (f64, Pair<S, T>),
}

impl<S: Space, O> Open<S, O> {
    /// One that has yet to be given its first pair.
    fn new<T: ToOwned<Owned = O> + ?Sized>(keys: &[Key; 2], pair: &Pair<S, &T>) -> Self {
        let (first, last) = (pair.time(), pair.time());
        let encounter = Encounter { keys: keys.clone(), first, last, pairs: 0, has_ended: false };
        Self { encounter, has_started: false, closest: (pair.distance().value(), own(pair)) }
    }

    fn add<T: ToOwned<Owned = O> + ?Sized>(
        &mut self,
        pair: Pair<S, &T>,
        dwell: Nanos,
        out: &mut impl FnMut(Answer<S, &T>),
    ) {
        let (time, distance) = (pair.time(), pair.distance().value());
        if distance < self.closest.0 {
            self.closest = (distance, own(&pair));
        }
        let encounter = &mut self.encounter;
        (encounter.first, encounter.last) = (encounter.first.min(time), encounter.last.max(time));
        encounter.pairs += 1;
        if !self.has_started && encounter.last.apart_from(encounter.first) >= dwell {
            self.has_started = true;
            out(Answer::Encounter {
                pair,
                encounter: Box::new(encounter.clone()),
                is_partial: false,
            });
        }
    }

    fn end<T: ToOwned<Owned = O> + ?Sized>(
        self,
        is_partial: bool,
        out: &mut impl FnMut(Answer<S, &T>),
    ) where
        O: Borrow<T>,
    {
        if self.has_started {
            let encounter = Box::new(Encounter { has_ended: true, ..self.encounter });
            out(Answer::Encounter { pair: lend(&self.closest.1), encounter, is_partial });
        }
    }
}

pub struct Encounters<S: Space, T: ToOwned + ?Sized> {
    gap: Nanos,
    dwell: Nanos,
    is_self: bool,
    /// Pairs that an earlier one may yet come after.
    waiting: BTreeMap<Turn, Keyed<S, T::Owned>>,
    open: HashMap<[Key; 2], Box<Open<S, T::Owned>>>,
    /// Each open encounter, under a time that its last is not earlier than.
    ends: BTreeMap<Turn, [Key; 2]>,
    arrivals: u64,
}

impl<S: Space, T: ToOwned + ?Sized> Encounters<S, T> {
    pub fn new(gap: Nanos, dwell: Nanos, is_self: bool) -> Self {
        let (waiting, open, ends, arrivals) = Default::default();
        Self { gap, dwell, is_self, waiting, open, ends, arrivals }
    }

    pub fn add(&mut self, pair: Pair<S, &T>, tags: [Tag; 2], out: &mut impl FnMut(Answer<S, &T>)) {
        let [Some(left), Some(right)] = tags.map(|tag| tag.key) else { return };
        let keys = if self.is_self && right < left { [right, left] } else { [left, right] }
            .map(Key::clone);
        self.arrivals += 1;
        self.advance(pair.watermark(), out);
        if pair.time() <= pair.watermark() {
            self.take(keys, self.arrivals, pair, out);
        } else {
            self.waiting.insert((pair.time(), self.arrivals), (keys, own(&pair)));
        }
    }

    /// Takes note that no pair earlier than `watermark` is to come.
    pub fn advance(&mut self, watermark: Time, out: &mut impl FnMut(Answer<S, &T>)) {
        self.take_waiting(watermark, out);
        self.end_before(Some(watermark.minus(self.gap)), false, out);
    }

    /// How many pairs it keeps.
    pub fn len(&self) -> usize {
        self.waiting.len() + self.open.len()
    }

    pub fn finish(&mut self, is_cut_short: bool, out: &mut impl FnMut(Answer<S, &T>)) {
        self.take_waiting(Time::MAX, out);
        self.end_before(None, is_cut_short, out);
    }

    fn take_waiting(&mut self, watermark: Time, out: &mut impl FnMut(Answer<S, &T>)) {
        while let Some(first) =
            self.waiting.first_entry().filter(|first| first.key().0 <= watermark)
        {
            let ((time, arrival), (keys, pair)) = first.remove_entry();
            self.end_before(Some(time.minus(self.gap)), false, out);
            self.take(keys, arrival, lend(&pair), out);
        }
    }

    fn take(
        &mut self,
        keys: [Key; 2],
        arrival: u64,
        pair: Pair<S, &T>,
        out: &mut impl FnMut(Answer<S, &T>),
    ) {
        let time = pair.time();
        let entry = match self.open.entry(keys) {
            // A late pair from too long before the open encounter is one of its own.
            Entry::Occupied(known) if time < known.get().encounter.first.minus(self.gap) => {
                let mut alone = Open::new(known.key(), &pair);
                alone.add(pair, self.dwell, out);
                return alone.end(false, out);
            }
            entry => entry,
        };
        let open = entry.or_insert_with_key(|keys| {
            self.ends.insert((time, arrival), keys.clone());
            Box::new(Open::new(keys, &pair))
        });
        open.add(pair, self.dwell, out);
    }

    /// Ends the encounters whose last pair is earlier than `cutoff`, or all, earliest first.
    fn end_before(
        &mut self,
        cutoff: Option<Time>,
        is_partial: bool,
        out: &mut impl FnMut(Answer<S, &T>),
    ) {
        while let Some(first) =
            self.ends.first_entry().filter(|first| cutoff.is_none_or(|it| first.key().0 < it))
        {
            let ((filed, arrival), keys) = first.remove_entry();
            let Entry::Occupied(open) = self.open.entry(keys) else { continue };
            match open.get().encounter.last {
                last if last > filed => _ = self.ends.insert((last, arrival), open.key().clone()),
                _ => open.remove().end(is_partial, out),
            }
        }
    }
}

impl<S: Space> Encounters<S, [u8]> {
    pub fn save(&self, out: &mut Saver) -> io::Result<()> {
        out.put(&self.arrivals)?;
        out.put_all(self.waiting.iter())?;
        out.put_all(self.open.iter())?;
        out.put_all(self.ends.iter())
    }

    pub fn restore(&mut self, from: &mut Loader<impl Read>) -> io::Result<()> {
        self.arrivals = from.take()?;
        self.waiting = from.take_all::<(Turn, _), _>()?;
        self.open = from.take_all::<([Key; 2], _), _>()?;
        self.ends = from.take_all::<(Turn, _), _>()?;
        ensure(self.waiting.values().all(|(_, pair)| pair.is_sound()))?;
        ensure(self.open.values().all(|open| open.closest.1.is_sound()))
    }
}

fn own<S: Space, T: ToOwned + ?Sized>(pair: &Pair<S, &T>) -> Pair<S, T::Owned> {
    pair.clone().map(T::to_owned, T::to_owned)
}

fn lend<S: Space, T: ToOwned + ?Sized>(pair: &Pair<S, T::Owned>) -> Pair<S, &T> {
    pair.as_ref().map(Borrow::borrow, Borrow::borrow)
}
