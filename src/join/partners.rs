//! The partners of one side's staged records, sought for many at once.

use std::cmp::Reverse;
use std::ops::Range;

use super::terms::{Predicate, Terms};
use crate::crew::Crew;
use crate::index::{Index, Searcher, Verdict};
use crate::outline::Approach;
use crate::record::Side;
use crate::space::{Bounds, Space};
use crate::window::{Cutoff, Payloads, Slots, Store};

/// How many partners are asked of memory at a time.
const AHEAD: usize = 64;

/// The staged records of one side, numbered from the start of their block.
#[derive(Debug)]
struct Seekers<S: Space> {
    first_seq: u64,
    probes: Vec<Bounds<S::Vector>>,
    /// For each, where the other side's log ended when it arrived.
    horizons: Vec<u64>,
    side: Side,
    terms: Terms,
}

/// One thread's share of them.
#[derive(Debug, Default)]
struct Share {
    searcher: Searcher,
    unsearched: Range<usize>,
    /// Who meets whom, among the searched records whose turn has not come; the next one last.
    found: Vec<(usize, u64)>,
    /// How many of those have not been asked of memory.
    unfetched: usize,
}

impl Share {
    /// Searches for some of the records. It stops short if they have very many partners.
    #[inline(never)]
    fn search<S: Space>(
        &mut self,
        seekers: &Seekers<S>,
        own: &Slots<S>,
        index: &Index,
        others: &Slots<S>,
    ) {
        let (first, probes) = (self.unsearched.start, &seekers.probes[self.unsearched.clone()]);
        let (side, terms) = (seekers.side, &seekers.terms);
        let is_plain =
            !own.has_extras() && !others.has_extras() && terms.predicate == Predicate::Meets;
        self.unsearched.start += self.searcher.search(index, others, probes, |number, seq| {
            let own_seq = seekers.first_seq + (first + number) as u64;
            let (seeker, other) = (&own[own_seq], &others[seq]);
            let verdict = match is_plain {
                true if S::meets(&seeker.form, &other.form, &terms.reach) => Verdict::Hit,
                true => Verdict::WrongPlace,
                false if others.outline(seq).is_some() => {
                    terms.screen(&probes[number], (own, own_seq), (others, seq))
                }
                false => terms.judge(side, &probes[number], (own, own_seq), (others, seq)),
            };
            if verdict != Verdict::Hit {
                verdict
            } else if seq < seekers.horizons[first + number]
                && other.is_live()
                && seeker.time.apart_from(other.time) <= terms.span
            {
                self.found.push((first + number, seq));
                Verdict::Hit
            } else {
                Verdict::Miss
            }
        });
        if others.has_outlines() {
            self.test_outlines(seekers, own, others);
        }
        self.found.reverse();
        self.unfetched = self.found.len();
    }

    /// Partners with outlines have only been screened. An outline lies several pointers deep, so
    /// each step towards it is taken for many at once.
    #[inline(never)]
    fn test_outlines<S: Space>(&mut self, seekers: &Seekers<S>, own: &Slots<S>, others: &Slots<S>) {
        let own_seq = |seeker: usize| seekers.first_seq + seeker as u64;
        let (screened, mut approaches) = (std::mem::take(&mut self.found), Vec::new());
        for group in screened.chunks(AHEAD) {
            approaches.extend(group.iter().filter_map(|&(seeker, seq)| {
                others.outline(seq)?.approach(own.figure(own_seq(seeker)))
            }));
            while !approaches.is_empty() {
                approaches.retain_mut(Approach::step);
            }
            self.found.extend(group.iter().filter(|&&(seeker, seq)| {
                others.outline(seq).is_none()
                    || seekers.terms.shapes_pair(
                        seekers.side,
                        (own, own_seq(seeker)),
                        (others, seq),
                    )
            }));
        }
    }
}

#[derive(Debug)]
pub struct Partners<S: Space> {
    seekers: Seekers<S>,
    shares: Vec<Share>,
    /// The share of the record whose turn it is, and how many have had their turn.
    current: usize,
    turns: usize,
    /// No record before this one has a partner.
    next_of_note: usize,
}

impl<S: Space> Partners<S> {
    pub fn new(side: Side, terms: Terms, crew: &Crew) -> Self {
        let seekers =
            Seekers { first_seq: 0, probes: Vec::new(), horizons: Vec::new(), side, terms };
        let shares = std::iter::repeat_with(Share::default).take(crew.size()).collect();
        Self { seekers, shares, current: 0, turns: 0, next_of_note: 0 }
    }

    /// Starts a block, whose first record of this side will have this sequence number.
    #[inline]
    pub fn begin(&mut self, first_seq: u64) {
        self.seekers.first_seq = first_seq;
        self.seekers.probes.clear();
        self.seekers.horizons.clear();
        (self.current, self.turns, self.next_of_note) = (0, 0, 0);
    }

    #[inline]
    pub fn seek(&mut self, form: &S::Form, radius: f64, horizon: u64) {
        self.seekers.probes.push(self.seekers.terms.probe::<S>(form, radius));
        self.seekers.horizons.push(horizon);
    }

    /// Moves on to the next staged record. If this returns true, [`list`](Self::list) must follow.
    #[inline]
    pub fn next_may_have_some(&mut self) -> bool {
        self.turns += 1;
        self.turns > self.next_of_note
    }

    /// Lists that record's held partners, newest first. In a self-join, there are no `own` slots.
    #[inline]
    pub fn list<P: Payloads>(
        &mut self,
        own: Option<&Slots<S>>,
        other: &mut Store<S, P>,
        cutoff: Cutoff,
        partners: &mut Vec<u64>,
    ) {
        let record = self.turns - 1;
        let is_new_share = record == 0 || record == self.shares[self.current].unsearched.end;
        self.current += usize::from(is_new_share && record > 0);
        let share = &mut self.shares[self.current];
        if record == share.unsearched.start {
            let (index, others) = other.searchable();
            share.search(&self.seekers, own.unwrap_or(others), index, others);
            index.settle(&mut share.searcher, others);
        }
        if share.unfetched + AHEAD / 4 > share.found.len() {
            let next = share.unfetched.min(share.found.len());
            share.unfetched = next.saturating_sub(AHEAD);
            share.found[share.unfetched..next]
                .iter()
                .rev()
                .for_each(|&(_, seq)| other.log.prefetch(seq));
        }
        while let Some((_, seq)) = share.found.pop_if(|(seeker, _)| *seeker == record) {
            // It may have gone since the search.
            if other.log.held(seq).is_some_and(|slot| cutoff.spares(slot)) {
                partners.push(seq);
            }
        }
        if partners.len() > 1 {
            partners.sort_unstable_by_key(|&seq| Reverse(seq));
            partners.dedup();
        }
        self.next_of_note =
            share.found.last().map_or(share.unsearched.start, |&(seeker, _)| seeker);
    }
}

/// Files a block's records, and searches for as many of them as can be held in hand.
pub fn search_ahead<S: Space>(
    sides: &mut [Partners<S>; 2],
    mut stores: [(&mut Index, &Slots<S>); 2],
    crew: &Crew,
) {
    for side in sides.iter_mut() {
        let ranges = crew.split(side.seekers.probes.len());
        side.shares.iter_mut().zip(ranges).for_each(|(share, range)| share.unsearched = range);
    }
    let is_worth_sharing = sides.iter().any(|side| side.seekers.probes.len() >= 128);
    // By a store's side, the side that searches it, and the other way round.
    let partner = Side::BOTH.map(|side| sides[0].seekers.terms.partner_of(side) as usize);
    let probed = stores
        .iter_mut()
        .zip(partner)
        .filter_map(|(store, side)| Some((store, sides[side].seekers.probes.first()?)));
    crew.share(is_worth_sharing, probed, |((index, slots), probe)| index.prepare(*slots, probe));

    let [left, right] = sides
        .each_mut()
        .map(|Partners { seekers, shares, .. }| std::iter::repeat(&*seekers).zip(shares));
    crew.share(is_worth_sharing, left.zip(right), |(left, right)| {
        for (side, (seekers, share)) in [left, right].into_iter().enumerate() {
            let (index, others) = &stores[partner[side]];
            share.search(seekers, stores[side].1, index, others);
        }
    });
    for ((index, slots), side) in stores.into_iter().zip(partner) {
        sides[side].shares.iter_mut().for_each(|share| index.settle(&mut share.searcher, slots));
    }
}
