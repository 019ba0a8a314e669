//! Saving and restoring after every record changes nothing, and damage is always noticed.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io::{self, ErrorKind};
use std::time::Duration;

use conjunct::{
    Answer, Arena, Asker, Counts, Detailed, Earth, Evict, Finder, Flow, How, Join, Match, Matcher,
    Measure, Pattern, Plane, Predicate, Question, Recall, Record, Region, Shape, Side, Sky, Space,
    Time, Volume,
};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;

use crate::scatter::{Field, Spread, seeded, shape, unruly_time};

const EVICTIONS: [Evict; 3] = [Evict::Fifo, Evict::Lru, Evict::Adaptive];
const QUESTIONS: [Question; 7] = [
    Question::All(How::Inner),
    Question::All(How::Outer(Side::Left)),
    Question::All(How::Full),
    Question::All(How::Anti(Side::Right)),
    Question::Nearest { side: Side::Left, keeps_unmatched: true },
    Question::Nearest { side: Side::Right, keeps_unmatched: false },
    Question::Encounters { gap: Duration::from_secs(20), dwell: Duration::from_secs(3) },
];

/// How records are pushed: so many at a time, and whether a restored operator takes each batch.
type Pace = (usize, bool);
const AT_ONCE: Pace = (usize::MAX, false);
const SINGLY: Pace = (1, false);
const RESTORING: Pace = (1, true);

type Arrival<S> = (Side, Detailed<S, Vec<u8>>);

fn strides<S: Field>(count: f64) -> S::Distance {
    Measure::from_value(count * S::STRIDE)
}

fn seconds(rng: &mut Pcg64, most: u64) -> Duration {
    Duration::from_secs(rng.random_range(0..=most))
}

/// With `has_details`, most have a key and a value, and some a radius or an outline.
fn arrivals<S: Field>(rng: &mut Pcg64, count: usize, has_details: bool) -> Vec<Arrival<S>> {
    let (spread, side) = (*Spread::ALL.choose(rng).unwrap(), *[0.0, 6.0].choose(rng).unwrap());
    let arrival = |at: usize| {
        let (corners, payload) = (spread.corners::<S>(rng, side), at.to_string().into_bytes());
        let mut record = Detailed::from(Record::new(shape(corners), payload.clone()));
        let [[x, y, _], _] = corners;
        let (east, north) = (x + 5.0 * S::STEP, y + 5.0 * S::STEP);
        if has_details && rng.random_bool(0.15) && S::AXES == 2 {
            let triangle = geo::Polygon::new(vec![(x, y), (east, y), (x, north)].into(), vec![]);
            record = Detailed::outlined(triangle, payload).unwrap();
        }
        if has_details && rng.random_bool(0.2) {
            record = record.radius(strides::<S>(rng.random_range(0.0..5.0))).unwrap();
        }
        if has_details && rng.random_bool(0.9) {
            record = record.key(rng.random_range(0..9).to_string()).values([rng.random::<f64>()]);
        }
        (*Side::BOTH.choose(rng).unwrap(), record.at(Time::from_secs(unruly_time(rng, at))))
    };
    (0..count).map(arrival).collect()
}

fn lend<S: Space>((side, record): &Arrival<S>) -> (Side, Detailed<S, &[u8]>) {
    (*side, record.clone().map(|_| &record.record.payload[..]))
}

fn saved(save: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    save(&mut bytes).unwrap();
    bytes
}

/// Names only the first difference, as the lists are long.
#[track_caller]
fn assert_same<T: Debug + PartialEq>(found: &[T], expected: &[T], setup: impl Debug) {
    for at in 0..found.len().max(expected.len()) {
        assert_eq!(found.get(at), expected.get(at), "at {at} of {setup:?}");
    }
}

#[derive(Clone, Copy, Debug)]
struct Setup<S: Space> {
    join: Join<S>,
    question: Question,
    /// What the join is told after a third of the records.
    news: Option<(News, Side)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum News {
    Ended,
    Idle,
    HeldBack,
}

/// What can be seen of a join between batches.
type State<S> = ([Counts; 2], Option<Shape<S>>, Option<Recall>, Time);
type Run<S> = (Vec<Answer<S, Vec<u8>>>, Vec<State<S>>);

impl<S: Field> Setup<S> {
    /// The seed goes through every question with every eviction, and the rest is left to chance.
    fn random(seed: usize) -> (Self, Vec<Arrival<S>>) {
        let rng = &mut seeded((seed + S::STRIDE as usize * 1000 + S::AXES * 100) as u64);
        let (question, side) =
            (QUESTIONS[seed % QUESTIONS.len()], *Side::BOTH.choose(rng).unwrap());
        let has_details = matches!(question, Question::Encounters { .. }) || rng.random_bool(0.6);
        let mut arrivals = arrivals::<S>(rng, 180, has_details);
        let mut join = Join::new(S::default()).within(strides::<S>(rng.random_range(0.0..15.0)));
        let mut regions = vec![Region::None, Region::Incremental];
        if let Some(&evict) = EVICTIONS.get(seed % 4) {
            join = join.window(rng.random_range(2..50)).evict(evict);
            regions.push(Region::SlidingWindow);
        }
        let extent = |from: f64| shape([from, from + 80.0].map(|it| S::coordinates([it; 3])));
        regions.push(Region::Spatial2 { left: extent(0.0), right: extent(20.0) });
        join = if rng.random_bool(0.6) { join.span(seconds(rng, 60)) } else { join };
        join = if rng.random_bool(0.3) { join.lateness(side, seconds(rng, 30)) } else { join };
        join = if rng.random_bool(0.2) { join.latest() } else { join };
        join = if rng.random_bool(0.6) { join.gauged() } else { join };
        if rng.random_bool(0.15) {
            join = join.in_time_order();
            arrivals.sort_by_key(|it| it.1.record.time);
        }
        let mut news = [News::Ended, News::Idle, News::HeldBack].get(rng.random_range(0..6));
        match rng.random_range(0..8) {
            0 | 1 => (join, news) = (join.with_itself(), None),
            2 => {
                (join, news) = (join.table(side), Some(&News::Ended));
                arrivals[..60].iter_mut().for_each(|it| it.0 = side);
            }
            3 => join = join.predicate(Predicate::Contains),
            _ => join = join.region(*regions.choose(rng).unwrap()),
        }
        if news == Some(&News::Ended) {
            arrivals[60..].iter_mut().for_each(|it| it.0 = side.other());
        }
        (Self { join, question, news: news.map(|&it| (it, side)) }, arrivals)
    }

    fn asker(&self) -> Asker<S, Arena> {
        self.join.ask_with(self.question).unwrap()
    }

    fn run(&self, arrivals: &[Arrival<S>], (batch, restores): Pace) -> Run<S> {
        let (mut asker, mut answers, mut states) = (self.asker(), Vec::new(), Vec::new());
        let mut sink = |answer: Answer<S, &[u8]>| {
            answers.push(answer.map(<[u8]>::to_vec, <[u8]>::to_vec));
            Flow::Continue
        };
        for (number, third) in arrivals.chunks(arrivals.len() / 3).enumerate() {
            match self.news.filter(|_| number == 1) {
                Some((News::Ended, side)) => asker.joiner.end(side),
                Some((News::Idle, side)) => asker.joiner.idle(side),
                Some((News::HeldBack, side)) => asker.joiner.hold_back(side, Time::from_secs(90)),
                None => {}
            }
            for batch in [&[][..]].into_iter().chain(third.chunks(batch)) {
                asker.push(&mut batch.iter().map(lend).collect(), &mut sink);
                if restores {
                    asker = self.asker().restore(&saved(|out| asker.save(out))[..]).unwrap();
                }
            }
            let joiner = &asker.joiner;
            let counts = Side::BOTH.map(|side| joiner.counts(side));
            states.push((counts, joiner.region(), joiner.recall(), joiner.watermark()));
        }
        asker.finish(&mut sink);
        (answers, states)
    }
}

/// An answer without its watermark, which a larger batch may leave further behind.
fn gist<S: Space>(answer: &Answer<S, Vec<u8>>) -> impl Debug + PartialEq {
    let (pair, encounter) = match answer {
        Answer::Pair { pair, .. } => (pair, None),
        Answer::Encounter { pair, encounter, .. } => (pair, Some(encounter)),
        Answer::Left { .. } | Answer::Right { .. } => return Err(answer),
    };
    Ok((&pair.left, &pair.right, pair.distance().value(), encounter, answer.is_partial()))
}

fn joins_go_on_unchanged<S: Field>() {
    let mut fruitful = 0;
    for seed in 0..56 {
        let (setup, arrivals) = Setup::<S>::random(seed);
        let [restored, singly, at_once] =
            [RESTORING, SINGLY, AT_ONCE].map(|pace| setup.run(&arrivals, pace));
        assert_same(&restored.0, &singly.0, (seed, setup));
        let [ours, theirs] = [&restored, &at_once].map(|it| Vec::from_iter(it.0.iter().map(gist)));
        assert_same(&ours, &theirs, (seed, setup));
        assert_same(&restored.1, &at_once.1, (seed, setup));
        fruitful += usize::from(ours.len() >= 10);
    }
    assert!(fruitful >= 35, "{fruitful}");
}

fn matches<S: Space>(
    matcher: &Matcher<S>,
    arrivals: &[Arrival<S>],
    (batch, restores): Pace,
) -> (Vec<Match<S, Vec<u8>>>, Counts) {
    let new = || matcher.build_with::<Arena>().unwrap();
    let (mut finder, mut matches) = (new(), Vec::new());
    for batch in arrivals.chunks(batch) {
        let mut batch = batch.iter().map(|it| lend(it).1).collect();
        finder.push(&mut batch, &mut |found: Match<S, &[u8]>| {
            matches.push(found.map(<[u8]>::to_vec));
            Flow::Continue
        });
        if restores {
            finder = new().restore(&saved(|out| finder.save(out))[..]).unwrap();
        }
    }
    (matches, finder.counts())
}

fn triangles<S: Field>() -> Matcher<S> {
    let corners = [[0.0, 0.0, 0.0], [20.0, 0.0, 0.0], [8.0, 4.0, 0.0]];
    let pattern = Pattern::new(&corners.map(|at| shape::<S>([S::coordinates(at); 2]))).unwrap();
    Matcher::new(pattern).size(strides::<S>(2.0)..=strides::<S>(60.0)).relative_tolerance(0.06)
}

fn matchers_go_on_unchanged<S: Field>() {
    let mut fruitful = 0;
    for seed in 0..16 {
        let rng = &mut seeded(seed as u64 + S::STRIDE as u64 * 1000);
        let [has_span, has_details] = [2, 3].map(|bit| seed >> bit & 1 == 1);
        let (arrivals, mut matcher) = (arrivals::<S>(rng, 120, has_details), triangles::<S>());
        matcher = match EVICTIONS.get(seed % 4) {
            Some(&evict) => matcher.window(rng.random_range(10..30)).evict(evict),
            None => matcher.size(strides::<S>(2.0)..=strides::<S>(15.0)),
        };
        if has_span {
            matcher = matcher.span(Duration::from_secs(30)).lateness(seconds(rng, 30));
        }
        if has_details {
            matcher = matcher.similar(0, 0.7).like(0, [0.3, 0.5, 0.7], 0.5);
        }
        let [restored, at_once] = [RESTORING, AT_ONCE].map(|it| matches(&matcher, &arrivals, it));
        assert_same(&restored.0, &at_once.0, (seed, &matcher));
        assert_eq!(restored.1, at_once.1, "{seed}");
        fruitful += usize::from(restored.0.len() >= 10);
    }
    assert!(fruitful >= 10, "{fruitful}");
}

#[test]
fn restoring_a_join_after_every_record_changes_nothing() {
    joins_go_on_unchanged::<Plane>();
    joins_go_on_unchanged::<Volume>();
    joins_go_on_unchanged::<Earth>();
    joins_go_on_unchanged::<Sky>();
}

#[test]
fn restoring_a_matcher_after_every_record_changes_nothing() {
    matchers_go_on_unchanged::<Plane>();
    matchers_go_on_unchanged::<Volume>();
    matchers_go_on_unchanged::<Earth>();
    matchers_go_on_unchanged::<Sky>();
}

/// Only after thousands of records does the gauge thin its sample, or a snapshot have many pages.
#[test]
fn restoring_now_and_then_in_a_long_run_changes_nothing() {
    for (seed, evict) in (0..).zip(EVICTIONS) {
        let arrivals = arrivals::<Earth>(&mut seeded(seed), 6000, true);
        let join = Join::new(Earth).window(300).evict(evict).gauged();
        let join = join.span(Duration::from_secs(900));
        let setup = Setup { join, question: Question::All(How::Full), news: None };
        let [restored, unbroken] = [(211, true), AT_ONCE].map(|pace| setup.run(&arrivals, pace));
        assert_same(&restored.0, &unbroken.0, evict);
        assert_same(&restored.1, &unbroken.1, evict);
        assert!(restored.1[2].2.is_some_and(|it| it.interval[0] < it.interval[1]), "{evict:?}");
    }
}

/// A join and a matcher that have taken the records, or as many as their sinks let them.
fn operators(
    arrivals: &[Arrival<Plane>],
    flow: Flow,
) -> (Asker<Plane, Arena>, Finder<Plane, Arena>) {
    let join = Join::new(Plane).within(30.0).window(2000).gauged();
    let mut asker = join.ask_with(Question::All(How::Full)).unwrap();
    let mut finder = triangles::<Plane>().build_with().unwrap();
    asker.push(&mut arrivals.iter().map(lend).collect(), &mut |_: Answer<_, &[u8]>| flow);
    finder
        .push(&mut arrivals.iter().map(|it| lend(it).1).collect(), &mut |_: Match<_, &[u8]>| flow);
    (asker, finder)
}

#[test]
fn any_flipped_byte_or_lost_end_is_refused() {
    let small = arrivals::<Plane>(&mut seeded(1), 6, true);
    let large = small.iter().map(|(side, it)| (*side, it.clone().map(|_| vec![7; 40_000])));
    // Of one with many pages, only some places are tried.
    for (arrivals, step) in [(small.clone(), 1), (large.collect(), 997)] {
        let (asker, finder) = operators(&arrivals, Flow::Continue);
        let snapshots = [saved(|out| asker.save(out)), saved(|out| finder.save(out))];
        for (which, mut bytes) in snapshots.into_iter().enumerate() {
            let refusal = |bytes: &[u8]| {
                let (asker, finder) = operators(&[], Flow::Continue);
                let error = if which == 0 {
                    asker.restore(bytes).err()
                } else {
                    finder.restore(bytes).err()
                };
                error.map(|it| it.kind())
            };
            assert_eq!(refusal(&bytes), None);
            for at in (0..bytes.len()).rev().step_by(step) {
                assert_eq!(refusal(&bytes[..at]), Some(ErrorKind::InvalidData), "cut at {at}");
                for flip in [1 << (at % 8), 0xff] {
                    bytes[at] ^= flip;
                    assert_eq!(refusal(&bytes), Some(ErrorKind::InvalidData), "flipped at {at}");
                    bytes[at] ^= flip;
                }
            }
        }
    }
}

#[test]
fn a_paused_operator_refuses_to_save_and_a_used_one_to_restore() {
    let arrivals = arrivals::<Plane>(&mut seeded(2), 60, false);
    let (mut asker, mut finder) = operators(&arrivals, Flow::Pause);
    for refusal in [asker.save(io::sink()), finder.save(io::sink())] {
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    let mut none = VecDeque::<(Side, Record<Plane, &[u8]>)>::new();
    asker.push(&mut none, &mut |_: Answer<_, &[u8]>| Flow::Continue);
    let mut none = VecDeque::<Record<Plane, &[u8]>>::new();
    finder.push(&mut none, &mut |_: Match<_, &[u8]>| Flow::Continue);
    let [join, matcher] = [saved(|out| asker.save(out)), saved(|out| finder.save(out))];
    for refusal in [asker.restore(&join[..]).err(), finder.restore(&matcher[..]).err()] {
        assert_eq!(refusal.unwrap().kind(), ErrorKind::InvalidInput);
    }
}
