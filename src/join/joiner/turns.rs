//! What happens to each record in its turn.

use std::collections::VecDeque;

use super::Joiner;
use crate::join::pair::{Circumstances, Pair, Retirement};
use crate::join::partners;
use crate::join::witness::{Tag, Witness};
use crate::record::{Counts, Flow, Nanos, Side, Time};
use crate::sighting::{Detailed, Sighting};
use crate::space::Space;
use crate::window::{Address, Keys, Log, Met, Payloads};

/// A record that has left its batch, and awaits its turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn {
    side: Side,
    time: Time,
    is_pruned: bool,
    /// Whether the gauge has drawn it.
    is_drawn: bool,
}

impl<S: Space, P: Payloads> Joiner<S, P> {
    /// Moves a block of records into the logs, where they can be searched for together.
    #[inline]
    pub(super) fn stage<'a>(
        &mut self,
        batch: &mut VecDeque<(Side, impl Sighting<S, Payload = P::Input<'a>>)>,
    ) {
        // A table is searched only once it is whole, so its size is no reason for small blocks.
        let held = if self.table.is_some() { usize::MAX } else { self.window.held() };
        let block = self.crew.block(held).min(batch.len());
        self.turns.clear();
        self.turns_taken = 0;
        for (partners, store) in self.partners.iter_mut().zip(&self.window.stores) {
            partners.begin(store.log.end());
        }
        let (firsts, mut staged) = (self.window.stores.each_ref().map(|it| it.log.end()), 0);
        for (side, sighting) in batch.drain(..block) {
            let side = if self.terms.is_self { Side::Left } else { side };
            // Kept apart, a plain record stays in registers.
            let Detailed { mut record, details } = sighting.into_record();
            if self.table == Some(side) {
                record.time = Time::MIN;
            }
            let (own, form, time) = (side as usize, &record.shape.0, record.time);
            let radius = details.as_ref().map_or(0.0, |details| details.radius);
            self.counts[own].pushed += 1;
            let is_pruned = !self.gate.admits(side, form, radius, &mut self.counts[own]);
            let is_drawn = self.gauge.as_mut().is_some_and(|gauge| {
                (!is_pruned || self.gate.is_estimate()) && gauge.draws(&record, &details)
            });
            self.turns.push(Turn { side, time, is_pruned, is_drawn });
            // To be retired, a pruned record has to pass through the log.
            if !is_pruned || self.limits.is_prompt {
                let horizon = self.window.stores[self.terms.partner_of(side) as usize].log.end();
                self.partners[own].seek(form, radius, horizon);
                self.window.stage(own, record, details, staged);
                staged += 1;
            }
        }
        self.window.stores.iter_mut().zip(firsts).for_each(|(store, first)| store.note_keys(first));
        let [left, right] = &mut self.window.stores;
        partners::search_ahead(
            &mut self.partners,
            [left.searchable(), right.searchable()],
            &self.crew,
        );
    }

    #[inline]
    pub(super) fn take_turns(&mut self, sink: &mut impl Witness<S, P::Item>) -> Flow {
        while self.emit(sink) == Flow::Continue {
            if self.limits.is_prompt {
                self.end_turn(sink);
            }
            let Some(&turn) = self.turns.get(self.turns_taken) else { return Flow::Continue };
            self.turns_taken += 1;
            self.take_turn(turn, sink);
        }
        Flow::Pause
    }

    /// Expires, makes room, probes and stores, in that order.
    #[inline]
    fn take_turn(
        &mut self,
        Turn { side, time, is_pruned, is_drawn }: Turn,
        sink: &mut impl Witness<S, P::Item>,
    ) {
        let own = side as usize;
        if self.timed && self.table != Some(side) {
            if self.clocks.check(side, time, &mut self.counts[own]) {
                let to_come = self.turns[self.turns_taken..].iter().filter(|it| it.side == side);
                sink.late(side, self.counts[own].pushed - to_come.count() as u64);
            }
            self.clocks.tick(side, time);
        }
        let is_outdated = self.window.is_strict() && self.make_room(side, is_pruned, sink);
        let is_staged = !is_pruned || self.limits.is_prompt;
        if is_staged && self.partners[own].next_may_have_some() {
            self.list_partners(side, is_pruned);
        }
        if is_drawn {
            self.show_the_gauge(side, is_pruned, is_outdated);
        }
        if is_staged {
            self.newest = (side, self.window.stores[own].log.head());
            if !self.owed.is_empty() {
                self.screen_partners(side, sink);
            }
            self.window.admit(own, self.owed.len());
        }
    }

    #[inline(never)]
    fn show_the_gauge(&mut self, side: Side, is_pruned: bool, is_outdated: bool) {
        let Some(gauge) = &mut self.gauge else { return };
        let [own, others] =
            [side, self.terms.partner_of(side)].map(|it| &self.window.stores[it as usize].log);
        let cutoffs = Side::BOTH
            .map(|side| self.clocks.watermark(self.terms.partner_of(side)).minus(self.terms.span));
        let has_met = |ticket: u64| {
            self.owed.binary_search_by(|&seq| ticket.cmp(&others.ticket(seq))).is_ok()
        };
        let ticket = (!is_pruned).then(|| own.ticket(own.head()));
        gauge.take_turn(side, ticket, is_outdated, cutoffs, has_met);
    }

    /// Returns whether the record is outdated: a later one with its key is held instead.
    fn make_room(
        &mut self,
        side: Side,
        is_pruned: bool,
        sink: &mut impl Witness<S, P::Item>,
    ) -> bool {
        let mut is_outdated = false;
        if self.table != Some(side) {
            self.expire(sink);
            is_outdated = self.limits.keys == Keys::Latest && self.supersede(side, sink);
        }
        if is_pruned {
            let is_estimate = self.gate.is_estimate();
            self.departure = self.limits.is_prompt.then_some(Retirement::Pruned { is_estimate });
        } else if is_outdated {
            self.departure = Some(Retirement::Superseded);
        } else {
            self.window.make_room(evict(&mut self.counts, self.unretired, sink));
        }
        is_outdated
    }

    /// Drops the held record with the next one's key, or returns true if that is the later. Even a
    /// pruned record does so, or a key that left the region would seem to stay at its edge.
    #[inline]
    fn supersede(&mut self, side: Side, sink: &mut impl Witness<S, P::Item>) -> bool {
        let store = &mut self.window.stores[side as usize];
        let next = store.log.head();
        if let Some(gauge) = &mut self.gauge
            && let Some(key) = store.log.slots().key(next)
        {
            gauge.supersede(side, key, store.log.slot(next).time);
        }
        let older = store.superseded();
        if let Some(older) = older.filter(|&older| older != next) {
            retire(side, self.unretired, Retirement::Superseded, sink)(&store.log, older);
            store.log.remove(older);
        }
        older == Some(next)
    }

    /// Lists the partners of a side's next record to be admitted.
    #[inline]
    fn list_partners(&mut self, side: Side, is_pruned: bool) {
        let cutoff = self.window.cutoff(self.clocks.watermark(side).minus(self.terms.span));
        let (ours, theirs) = match (&mut self.window.stores, side) {
            ([only, _], _) if self.terms.is_self => (None, only),
            ([ours, theirs], Side::Left) | ([theirs, ours], Side::Right) => {
                (Some(ours.log.slots()), theirs)
            }
        };
        self.partners[side as usize].list(ours, theirs, cutoff, &mut self.owed);
        if is_pruned {
            self.owed.clear();
        }
    }

    /// Keeps the partners that the sink accepts, which count as used.
    #[inline]
    fn screen_partners(&mut self, side: Side, sink: &mut impl Witness<S, P::Item>) {
        let mut owed = std::mem::take(&mut self.owed);
        self.gauge.iter_mut().for_each(|gauge| gauge.found += owed.len() as u64);
        owed.retain(|&partner| sink.accepts(&self.pair(self.places(partner), [false; 2])));
        if self.window.tracks_uses() {
            let other = self.terms.partner_of(side) as usize;
            owed.iter().rev().for_each(|&seq| self.window.touch(Address::new(other, seq)));
        }
        self.owed = owed;
    }

    /// The store and the sequence number of the left and the right record of a pair with the newest.
    #[inline(always)]
    fn places(&self, partner: u64) -> [(usize, u64); 2] {
        match self.newest {
            (_, newest) if self.terms.is_self => [(0, partner), (0, newest)],
            (Side::Left, newest) => [(0, newest), (1, partner)],
            (Side::Right, newest) => [(0, partner), (1, newest)],
        }
    }

    #[inline(always)]
    fn pair(&self, places: [(usize, u64); 2], first: [bool; 2]) -> Pair<S, &P::Item> {
        let both @ [(left, left_seq), (right, right_seq)] =
            places.map(|(store, seq)| (&self.window.stores[store].log, seq));
        let outlines = (left.slots().has_outlines() || right.slots().has_outlines()).then(|| {
            let figures = both.map(|(log, seq)| log.slots().figure(seq));
            let limit = self.terms.limit(both.map(|(log, seq)| log.slots().radius(seq)));
            // A point within an outline is where they meet, as it is within the bounds.
            let are_needed = figures.iter().any(|it| it.outline.is_some())
                && (limit > 0.0 || figures.iter().all(|it| it.as_point().is_none()));
            are_needed.then(|| (figures.map(|it| it.outline.cloned()), limit))
        });
        let circumstances = Circumstances {
            first,
            watermark: self.watermark(),
            span: if self.table.is_some() { Nanos(0) } else { self.terms.span },
            anchor: None,
            outlines: outlines.flatten(),
        };
        Pair { left: left.record(left_seq), right: right.record(right_seq), circumstances }
    }

    #[inline]
    fn emit(&mut self, sink: &mut impl Witness<S, P::Item>) -> Flow {
        while let Some(partner) = self.owed.pop() {
            let places = self.places(partner);
            let how = [
                Met::OnItsSide,
                if self.terms.is_self { Met::OnlyOnArrival } else { Met::OnItsSide },
            ];
            let first = [0, 1].map(|side| {
                let (store, seq) = places[side];
                self.window.stores[store].log.slot_mut(seq).meet(how[side])
            });
            let tags = places.map(|(store, seq)| tag(&self.window.stores[store].log, seq));
            if sink.pair(self.pair(places, first), tags) == Flow::Pause {
                return Flow::Pause;
            }
        }
        Flow::Continue
    }

    /// Once the newest record's pairs are out, retires whatever that has made final.
    #[inline(never)]
    fn end_turn(&mut self, sink: &mut impl Witness<S, P::Item>) {
        if let Some(why) = self.departure.take() {
            let (side, seq) = self.newest;
            let log = &mut self.window.stores[side as usize].log;
            retire(side, self.unretired, why, sink)(log, seq);
            log.remove(seq);
        }
        if self.table != Some(self.newest.0) {
            self.expire(sink);
        }
    }

    #[inline]
    pub(super) fn expire(&mut self, sink: &mut impl Witness<S, P::Item>) {
        for side in Side::BOTH {
            let partner = self.terms.partner_of(side);
            let mut retire = retire(side, self.unretired, Retirement::Expired, sink);
            // In a count window, even records that can no longer pair decide who is evicted.
            if !self.window.is_counted() && self.clocks.has_ended(partner) {
                self.window.clear(side as usize, retire);
                continue;
            }
            if self.timed {
                let cutoff = self.clocks.watermark(partner).minus(self.terms.span);
                self.window.expire(side as usize, cutoff, &mut retire);
            }
            if self.limits.is_prompt && self.clocks.has_ended(partner) {
                let (log, unretired) =
                    (&self.window.stores[side as usize].log, &mut self.unretired[side as usize]);
                let fresh = (log.tail()..log.head())
                    .rev()
                    .take_while(|&seq| log.ticket(seq) >= *unretired)
                    .count();
                for seq in log.head() - fresh as u64..log.head() {
                    log.held(seq).inspect(|_| retire(log, seq));
                    *unretired = log.ticket(seq) + 1;
                }
            }
        }
    }
}

#[inline(always)]
fn tag<S: Space, P: Payloads>(log: &Log<S, P>, seq: u64) -> Tag<'_> {
    Tag {
        ticket: log.ticket(seq),
        key: log.slots().key(seq),
        has_met: log.slot(seq).met() != Met::Never,
    }
}

#[inline(always)]
pub(super) fn retire<S: Space, P: Payloads>(
    side: Side,
    unretired: [u64; 2],
    why: Retirement,
    sink: &mut impl Witness<S, P::Item>,
) -> impl FnMut(&Log<S, P>, u64) {
    move |log, seq| {
        if sink.wants_retirements(side) && log.ticket(seq) >= unretired[side as usize] {
            sink.retire(side, log.record(seq), tag(log, seq), why);
        }
    }
}

#[inline(always)]
pub(super) fn evict<S: Space, P: Payloads>(
    counts: &mut [Counts; 2],
    unretired: [u64; 2],
    sink: &mut impl Witness<S, P::Item>,
) -> impl FnMut(usize, &Log<S, P>, u64) {
    move |input, log, seq| {
        counts[input].evicted += 1;
        retire(Side::BOTH[input], unretired, Retirement::Evicted, sink)(log, seq);
    }
}
