//! A window as its held records, in order. The index is built again from them.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Address, Arena, Met, Owned, Payloads, Store, Window};
use crate::outline::Outline;
use crate::record::{Record, Time};
use crate::sighting::{Details, check_radius};
use crate::snapshot::{Bytes, Loader, Saver, damaged, ensure};
use crate::space::{Shape, Space};

const STAMPS: u64 = 1 << 62;

/// Payloads that can be saved.
pub(crate) trait Savable: Payloads {
    fn save(payload: &Self::Item, out: &mut Saver) -> io::Result<()>;
    fn load(from: &mut Loader<impl Read>) -> io::Result<Self::Input<'_>>;
}

impl Savable for Arena {
    fn save(payload: &[u8], out: &mut Saver) -> io::Result<()> {
        out.put(&Bytes(payload))
    }

    fn load(from: &mut Loader<impl Read>) -> io::Result<&[u8]> {
        from.take()
    }
}

impl<T: Serialize + DeserializeOwned> Savable for Owned<T> {
    fn save(payload: &T, out: &mut Saver) -> io::Result<()> {
        out.put(payload)
    }

    fn load(from: &mut Loader<impl Read>) -> io::Result<T> {
        from.take()
    }
}

/// A record, which its payload follows.
#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "D: Serialize", deserialize = "D: Deserialize<'de>"))]
struct Held<S: Space, D> {
    shape: Shape<S>,
    time: Time,
    stamp: u64,
    ticket: u64,
    met: Met,
    details: Option<D>,
}

impl<S: Space, P: Payloads, const INPUTS: usize> Window<S, P, INPUTS> {
    /// Nothing may be staged.
    pub fn save(&self, out: &mut Saver) -> io::Result<()>
    where
        P: Savable,
    {
        out.put(&self.next_stamp)?;
        self.stores.iter().try_for_each(|store| save(store, out))?;
        self.adaptive.iter().try_for_each(|adaptive| adaptive.save(&self.stores, out))
    }

    /// The window must be new.
    pub fn restore(&mut self, from: &mut Loader<impl Read>) -> io::Result<()>
    where
        P: Savable,
    {
        self.next_stamp = from.take()?;
        self.stores.iter_mut().try_for_each(|store| restore(store, from))?;
        ensure(self.next_stamp < STAMPS && self.held() <= self.capacity)?;
        if self.uses.is_some() {
            self.replay_uses();
        }
        self.adaptive.iter_mut().try_for_each(|adaptive| adaptive.restore(&self.stores, from))
    }

    /// Uses each record once, in the order of their stamps.
    fn replay_uses(&mut self) {
        let mut uses = Vec::with_capacity(self.held());
        for (input, store) in self.stores.iter().enumerate() {
            uses.extend(store.log.iter().map(|(seq, it)| (it.stamp(), Address::new(input, seq))));
        }
        uses.sort_unstable_by_key(|(stamp, _)| *stamp);
        uses.into_iter().for_each(|(_, address)| self.touch(address));
    }
}

/// Whether a shape is an outline's bounds. A map that overshoots a pole by a rounding error is read
/// with its outline as it is, and its shape ending at the pole.
pub(crate) fn is_bounded_by<S: Space>(outline: &Outline, shape: Shape<S>) -> bool {
    let corner = |geo::Coord { x, y }: geo::Coord| {
        [x, if S::IS_GLOBE && y.abs() < 90.000_001 { y.clamp(-90.0, 90.0) } else { y }, 0.0]
    };
    Shape::from_corners(corner(outline.bounds().min()), corner(outline.bounds().max())) == Ok(shape)
}

fn save<S: Space, P: Savable>(Store { log, .. }: &Store<S, P>, out: &mut Saver) -> io::Result<()> {
    out.put(&(log.live(), log.ticket(log.head())))?;
    log.iter().try_for_each(|(seq, slot)| {
        let Record { shape, time, payload } = log.record(seq);
        let (stamp, ticket, met) = (slot.stamp(), log.ticket(seq), slot.met());
        let details = log.slots().extra(seq).map(|extra| &extra.details);
        out.put(&Held { shape, time, stamp, ticket, met, details })?;
        P::save(payload, out)
    })
}

fn restore<S: Space, P: Savable>(
    store: &mut Store<S, P>,
    from: &mut Loader<impl Read>,
) -> io::Result<()> {
    let ((count, next_ticket), mut tickets): ((usize, u64), _) = (from.take()?, Vec::new());
    for _ in 0..count {
        let Held::<S, Details> { shape, time, stamp, ticket, met, details } = from.take()?;
        ensure(stamp < STAMPS)?;
        if let Some(Details { radius, outline, .. }) = &details {
            check_radius(*radius).map_err(|_| damaged())?;
            ensure(outline.as_ref().is_none_or(|it| is_bounded_by(it, shape)))?;
        }
        let record = Record { shape, time, payload: P::load(from)? };
        store.stage(record, details, stamp);
        let seq = store.admit();
        store.log.slot_mut(seq).meet(met);
        tickets.push(ticket);
    }
    store.log.set_tickets(tickets, next_ticket);
    store.recall_keys();
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::Earth;
    use crate::window::Limits;

    #[test]
    fn an_outline_may_overshoot_a_pole_only_by_a_rounding_error() {
        let is_restored = |south: f64| {
            let ring = vec![(0.0, -80.0), (10.0, -80.0), (5.0, south)];
            let outline = Outline::new(geo::Polygon::new(ring.into(), Vec::new()).into());
            let record = Record::new(Earth.rect(0.0, -90.0, 10.0, -80.0).unwrap(), 0);
            let details = Some(Details { outline, ..Details::default() });
            let new = || Window::<Earth, Owned<u8>, 1>::new(&Limits::default(), 1).unwrap();
            let (mut window, mut saved) = (new(), Vec::new());
            window.stage(0, record, details, 0);
            window.admit(0, 0);
            Saver::write(&mut saved, |out| window.save(out)).unwrap();
            new().restore(&mut Loader::open(&saved[..]).unwrap()).is_ok()
        };
        assert_eq!([-90.0, -90.000_000_000_1, -91.0].map(is_restored), [true, true, false]);
    }
}
