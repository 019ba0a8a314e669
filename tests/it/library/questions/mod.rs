//! Every question, with every setting that bears on it, against brute force.

mod model;

use std::collections::VecDeque;
use std::time::Duration;

use conjunct::{
    Answer, AnswerSink, Detailed, Earth, Evict, Flow, How, Join, Measure, Pair, Plane, Predicate,
    Question, Record, Region, Side, Sky, Space, Time, Volume,
};
use futures::{StreamExt, executor::block_on, stream};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::oracle::Limits;
use crate::scatter::{Field, Spread, seeded, shape};
use model::{Line, Report, Setup, ending, expected, is_chosen};

fn join<S: Space>(setup: &Setup) -> Join<S> {
    let (limits, seconds) = (setup.limits, |seconds: i64| Duration::from_secs(seconds as u64));
    let mut join = Join::new(S::default())
        .within(Measure::from_value(setup.within))
        .evict(limits.evict)
        .predicate(setup.predicate);
    join = limits.window.map_or(join, |records| join.window(records));
    join = limits.span.map_or(join, |span| join.span(seconds(span)));
    for side in Side::BOTH {
        join = limits.lateness.map_or(join, |lateness| join.lateness(side, seconds(lateness)));
    }
    join = setup.table.map_or(join, |side| join.table(side));
    join = if setup.is_self { join.with_itself() } else { join };
    if setup.is_latest { join.latest() } else { join }
}

fn record<S: Space>((at, report): (usize, &Report)) -> Detailed<S, usize> {
    let mut record =
        Detailed::from(Record::new(shape(report.corners), at).at(Time::from_secs(report.time)));
    if report.radius > 0.0 {
        record = record.radius(Measure::from_value(report.radius)).unwrap();
    }
    report.key.into_iter().fold(record, |record, key| record.key(key.to_string()))
}

fn line<S: Space>(answer: Answer<S, usize>) -> Line {
    let seconds = |time: Time| time.as_nanos() / 1_000_000_000;
    match answer {
        Answer::Pair { pair, is_partial } => {
            Line::Records([pair.left.payload, pair.right.payload].map(Some), is_partial)
        }
        Answer::Left { record, is_partial } => {
            Line::Records([Some(record.payload), None], is_partial)
        }
        Answer::Right { record, is_partial } => {
            Line::Records([None, Some(record.payload)], is_partial)
        }
        Answer::Encounter { pair, encounter: it, .. } => Line::Event(
            it.has_ended,
            [pair.left.payload, pair.right.payload],
            [it.first, it.last].map(seconds),
            it.pairs,
        ),
    }
}

struct Listener {
    is_choosy: bool,
    turn: usize,
    lines: Vec<(usize, Line)>,
}

impl<S: Space> AnswerSink<S, usize> for Listener {
    fn answer(&mut self, answer: Answer<S, &usize>) -> Flow {
        let line = line(answer.map(|&it| it, |&it| it));
        self.lines.push((if matches!(line, Line::Event(..)) { 0 } else { self.turn }, line));
        Flow::Pause
    }

    fn accepts(&mut self, pair: &Pair<S, &usize>) -> bool {
        !self.is_choosy || is_chosen(*pair.left.payload, *pair.right.payload)
    }
}

fn run<S: Space>(
    setup: &Setup,
    reports: &[Report],
    batch_size: usize,
    threads: usize,
) -> Vec<(usize, Line)> {
    let mut asker = join::<S>(setup).threads(threads).ask(setup.question).unwrap();
    let (mut batch, mut sink) =
        (VecDeque::new(), Listener { is_choosy: setup.is_choosy, turn: 0, lines: Vec::new() });
    for (at, report) in reports.iter().enumerate() {
        batch.push_back((report.side, record::<S>((at, report))));
        sink.turn = at + 1;
        let ending = ending(reports, at, setup);
        if batch.len() == batch_size || ending.is_some() || at + 1 == reports.len() {
            while asker.push(&mut batch, &mut sink) == Flow::Pause {}
            ending.inspect(|&side| asker.joiner.end(side));
            while asker.push(&mut batch, &mut sink) == Flow::Pause {}
        }
    }
    while asker.finish(&mut sink) == Flow::Pause {}
    sink.lines
}

fn scenario<S: Field>(seed: u64) -> (Setup, Vec<Report>) {
    let rng = &mut seeded(seed);
    let (side, seconds) = (*Side::BOTH.choose(rng).unwrap(), Duration::from_secs);
    let question = match seed % 7 {
        0 => Question::All(How::Inner),
        1 => Question::All(*[How::Outer(side), How::Full].choose(rng).unwrap()),
        2 => Question::All(How::Anti(side)),
        3 | 4 => Question::Nearest { side, keeps_unmatched: seed % 7 == 4 },
        _ => Question::Encounters {
            gap: seconds(rng.random_range(0..30)),
            dwell: seconds(seed % 7 % 5 * 8),
        },
    };
    let is_self = rng.random_bool(0.35);
    let table = Side::BOTH.choose(rng).copied().filter(|_| !is_self && rng.random_bool(0.3));
    let limits = Limits {
        window: (table.is_none() && rng.random_bool(0.4)).then(|| rng.random_range(2..150)),
        evict: *[Evict::Fifo, Evict::Lru].choose(rng).unwrap(),
        span: rng.random_bool(0.6).then(|| rng.random_range(0..60)),
        lateness: Some(12),
    };
    let predicates = [
        Predicate::Meets,
        Predicate::Meets,
        Predicate::Meets,
        Predicate::Contains,
        Predicate::Contained,
    ];
    let setup = Setup {
        question,
        within: rng.random_range(0.1..5.0) * S::STRIDE,
        limits,
        is_self,
        table,
        is_latest: table.is_none() && rng.random_bool(0.3),
        is_choosy: rng.random_bool(0.3),
        predicate: if is_self { Predicate::Meets } else { *predicates.choose(rng).unwrap() },
    };
    // Keys stay near a berth, exactly or not, and now and then move to another.
    let (has_radii, size) =
        (rng.random_bool(0.3), if setup.predicate == Predicate::Meets { 0.0 } else { 4.0 });
    let mut berths: Vec<_> =
        (0..12).map(|_| [(); 3].map(|()| rng.random_range(40.0..60.0))).collect();
    let report = |at: i64| {
        let key = rng.random_range(0..12);
        if rng.random_bool(0.05) {
            berths[key] = berths[key].map(|it: f64| it + rng.random_range(-4.0..4.0));
        }
        let jitter = [0.0, 0.3, 2.0][key % 3];
        let min = berths[key].map(|it| it + jitter * rng.random_range(-1.0..1.0));
        let half = size * f64::from(rng.random_range(0..3));
        let is_stray = rng.random_bool(0.2);
        Report {
            side: if is_self || at < 330 && rng.random() { Side::Left } else { Side::Right },
            corners: if is_stray {
                Spread::Clustered.corners::<S>(rng, 0.2)
            } else {
                [-half, half].map(|by| S::coordinates(min.map(|it| it + by)))
            },
            time: at / 2 + rng.random_range(0..12),
            key: (!is_stray && at > 20).then_some(key as u8),
            radius: if has_radii && at > 40 {
                [0.0, 1.0, rng.random_range(0.0..4.0)][key / 4] * S::STRIDE
            } else {
                0.0
            },
        }
    };
    let mut reports: Vec<_> = (0..400).map(report).collect();
    reports.sort_by_key(|it| Some(it.side) != table);
    (setup, reports)
}

fn without_turns(lines: Vec<(usize, Line)>) -> Vec<Line> {
    lines.into_iter().map(|(_, line)| line).collect()
}

fn equals_brute_force<S: Field>(seeds: std::ops::Range<u64>) {
    let mut lines = 0;
    for seed in seeds.clone() {
        let (setup, reports) = scenario::<S>(seed);
        let mut found = run::<S>(&setup, &reports, 1, 1);
        let in_batches = run::<S>(&setup, &reports, 2 + seed as usize % 300, 1 + seed as usize % 3);
        let difference = found.iter().zip(&in_batches).find(|(a, b)| a.1 != b.1);
        assert!(
            without_turns(found.clone()) == without_turns(in_batches.clone()),
            "seed {seed}: batches matter, at {difference:?} in {setup:?}"
        );
        found.sort();
        let expected = expected::<S>(setup, &reports);
        let difference = found.iter().zip(&expected).find(|(a, b)| a != b);
        assert!(found == expected, "seed {seed}: {difference:?} in {setup:?}");
        lines += found.len();
    }
    assert!(lines > 100 * seeds.count());
}

#[test]
fn each_answer_is_right_and_comes_as_soon_as_it_is_final() {
    equals_brute_force::<Plane>(0..280);
    equals_brute_force::<Volume>(300..335);
    equals_brute_force::<Sky>(400..435);
    equals_brute_force::<Earth>(500..514);
}

#[test]
fn streams_give_the_answers_of_the_core() {
    for seed in 0..70 {
        let (setup, mut reports) = scenario::<Plane>(seed);
        // Streams that are both ready take turns.
        let mut seen = [0; 2];
        let mut turns: Vec<_> = reports
            .drain(..)
            .map(|it| {
                seen[it.side as usize] += 1;
                ((Some(it.side) != setup.table, seen[it.side as usize], it.side), it)
            })
            .collect();
        turns.sort_by_key(|(turn, _)| *turn);
        reports.extend(turns.into_iter().map(|(_, report)| report));

        let of = |side| {
            stream::iter(
                reports.iter().enumerate().filter(move |it| it.1.side == side).map(record::<Plane>),
            )
        };
        let test = move |pair: &Pair<Plane, &usize, &usize>| {
            !setup.is_choosy || is_chosen(*pair.left.payload, *pair.right.payload)
        };
        let mut found: Vec<_> = block_on(
            match setup.is_self {
                true => join(&setup)
                    .answers_itself(setup.question, of(Side::Left))
                    .unwrap()
                    .having(test)
                    .boxed_local(),
                false => join(&setup)
                    .answers(setup.question, of(Side::Left), of(Side::Right))
                    .unwrap()
                    .having(test)
                    .boxed_local(),
            }
            .map(line)
            .collect(),
        );
        let mut expected = without_turns(expected::<Plane>(setup, &reports));
        // A stream shows that it has ended only when it is next read, a turn after its last record.
        for lines in [&mut found, &mut expected] {
            lines.iter_mut().for_each(|line| {
                if let Line::Records(_, is_partial) = line {
                    *is_partial = false
                }
            });
            lines.sort();
        }
        assert!(found == expected, "seed {seed}: {setup:?}");
    }
}

#[test]
fn a_pruned_record_is_unmatched_and_partial_only_if_the_region_is_a_guess() {
    let at = |x: f64| Plane.point(x, 0.0).unwrap();
    let extents = Region::Spatial2 {
        left: Plane.rect(0.0, 0.0, 99.0, 0.0).unwrap(),
        right: Plane.rect(0.0, 0.0, 1.0, 0.0).unwrap(),
    };
    for (region, is_partial) in [(extents, false), (Region::Incremental, true)] {
        let left = [(0.0, 0.0), (50.0, 0.0), (20.0, 19.5)].map(|(x, radius)| {
            Detailed::from(Record::new(at(x), x as usize)).radius(radius).unwrap()
        });
        let right = stream::iter([
            Record::new(at(0.5), 7),
            Record::new(at(0.5), 8),
            Record::new(at(0.5), 9),
        ]);
        let answers = Join::new(Plane).within(1.0).region(region).answers(
            Question::All(How::Anti(Side::Left)),
            stream::iter(left),
            right,
        );
        assert_eq!(
            block_on(answers.unwrap().map(line).collect::<Vec<_>>()),
            [Line::Records([Some(50), None], is_partial)]
        );
    }
}

#[test]
fn a_true_region_changes_no_pair_of_the_latest_records() {
    let [left, right] = [0.0, 50.0].map(|x| Plane.rect(x, 0.0, x + 100.0, 100.0).unwrap());
    let rng = &mut seeded(0);
    let [ours, theirs] = [0.0, 50.0].map(|x| {
        let report = |at| {
            let place = Plane.point(x + rng.random_range(0.0..100.0), rng.random_range(0.0..100.0));
            Detailed::from(Record::new(place.unwrap(), at)).key(rng.random_range(0..50).to_string())
        };
        (0..1000).map(report).collect::<Vec<_>>()
    });
    let [all, found] = [Region::None, Region::Spatial2 { left, right }].map(|region| {
        let join = Join::new(Plane).within(5.0).latest().region(region);
        let (ours, theirs) = (stream::iter(ours.clone()), stream::iter(theirs.clone()));
        let answers = join.answers(Question::All(How::Inner), ours, theirs).unwrap();
        block_on(answers.map(line).collect::<Vec<_>>())
    });
    assert!(all.len() > 100 && found == all);
}

#[test]
fn the_window_stays_flat_with_ever_new_keys() {
    let join = Join::new(Plane).within(1.0).with_itself().span(Duration::from_secs(100));
    for join in [join, join.latest(), join.window(50).evict(Evict::Lru)] {
        let mut asker =
            join.ask::<()>(Question::Nearest { side: Side::Left, keeps_unmatched: true }).unwrap();
        let mut sizes = [0; 2];
        for second in 0..40_000 {
            let record = Record::new(Plane.point(f64::from(second / 4), 0.0).unwrap(), ())
                .at(Time::from_secs(second.into()));
            let mut batch = VecDeque::from([(
                Side::Left,
                Detailed::from(record).key((second / 2).to_string()),
            )]);
            asker.push(&mut batch, &mut |_: Answer<_, &()>| Flow::Continue);
            let largest = &mut sizes[usize::from(second > 4000)];
            *largest = asker.joiner.bytes().max(*largest);
        }
        assert!(sizes[1] <= sizes[0] * 3 / 2, "{sizes:?}");
    }
}

#[test]
fn a_late_pair_from_long_before_does_not_lengthen_an_encounter() {
    let (here, seconds) = (Plane.point(0.0, 0.0).unwrap(), Duration::from_secs);
    let report =
        |(at, time)| Detailed::from(Record::new(here, at).at(Time::from_secs(time))).key("a");
    let events = |dwell| {
        let join = Join::new(Plane).table(Side::Right).lateness(Side::Left, seconds(0));
        let question = Question::Encounters { gap: seconds(60), dwell: seconds(dwell) };
        let (ship, zone) = ([9000, 9001, 9002, 10].into_iter().enumerate(), [(9, 0)]);
        let answers =
            join.answers(question, stream::iter(ship.map(report)), stream::iter(zone.map(report)));
        block_on(answers.unwrap().map(line).collect::<Vec<_>>())
    };
    assert_eq!(events(3600), []);
    let ends: Vec<_> =
        events(0).into_iter().filter(|it| matches!(it, Line::Event(true, ..))).collect();
    assert_eq!(
        ends,
        [Line::Event(true, [3, 9], [10, 10], 1), Line::Event(true, [0, 9], [9000, 9002], 3)]
    );
}

#[test]
fn in_a_self_join_a_record_stands_once_on_either_side() {
    let feed = [0.0, 0.4, 0.8, 0.8].into_iter().zip(0..);
    let feed = feed.map(|(x, at)| Record::new(Plane.point(x, 0.0).unwrap(), at));
    for (side, expected) in
        [(Side::Left, [[0, 1], [1, 2], [2, 3]]), (Side::Right, [[0, 1], [1, 2], [1, 3]])]
    {
        let pairs = Join::new(Plane).within(0.5).stream_itself(stream::iter(feed.clone())).unwrap();
        let standing = pairs.at(side).map(|it| [it.left.payload, it.right.payload]);
        assert_eq!(block_on(standing.collect::<Vec<_>>()), expected);
    }
}
