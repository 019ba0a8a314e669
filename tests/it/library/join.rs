//! The join against a nested loop.

use std::assert_matches;
use std::collections::VecDeque;
use std::time::Duration;

use conjunct::{
    Arena, Earth, Evict, Flow, Join, Joiner, Measure, Owned, Pair, PairSink, Plane, Record, Region,
    Retirement, SetupError, Shape, Side, Sky, Space, Time, Volume, arcsec,
};
use rand::RngExt;
use rand_pcg::Pcg64;

use crate::oracle::{self, Arrival, Joined, Limits, Strategy};
use crate::scatter::{Field, Spread, seeded, shape, unruly_time};

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count as u64)
}

fn configure<S: Field>(within: f64, limits: &Limits, strategy: Strategy) -> Join<S> {
    let mut join = Join::new(S::default()).within(Measure::from_value(within)).evict(limits.evict);
    join = limits.window.map_or(join, |window| join.window(window));
    join = limits.span.map_or(join, |span| join.span(seconds(span)));
    for side in Side::BOTH {
        join = limits.lateness.map_or(join, |lateness| join.lateness(side, seconds(lateness)));
    }
    join.region(match strategy {
        Strategy::None => Region::None,
        Strategy::Spatial2([left, right]) => {
            Region::Spatial2 { left: shape(left), right: shape(right) }
        }
        Strategy::SlidingWindow => Region::SlidingWindow,
        Strategy::Incremental => Region::Incremental,
    })
}

/// Runs the core in batches of random sizes, with a sink that pauses at random.
fn run<S: Field>(join: &Join<S>, arrivals: &[Arrival], rng: &mut Pcg64) -> Joined {
    let labels: Vec<String> =
        (0..arrivals.len()).map(|at| format!("{at:0>0$}", at % 900)).collect();
    let mut records = arrivals.iter().zip(&labels).map(|(arrival, label)| {
        let record = Record::new(shape(arrival.corners), label.as_bytes());
        (arrival.side, record.at(Time::from_secs(arrival.time)))
    });
    let mut joiner =
        join.threads([1, 1, 2, 5][rng.random_range(0..4)]).build_with::<Arena>().unwrap();
    let mut pairs = Vec::new();
    while records.len() > 0 {
        let mut batch: VecDeque<_> =
            records.by_ref().take(rng.random_range(1..=arrivals.len() / 4)).collect();
        let mut sink = |pair: Pair<S, &[u8]>| {
            let number = |label| str::from_utf8(label).unwrap().parse().unwrap();
            pairs.push([number(pair.left.payload), number(pair.right.payload)]);
            if rng.random_bool(0.2) { Flow::Pause } else { Flow::Continue }
        };
        while joiner.push(&mut batch, &mut sink) == Flow::Pause {}
    }
    let counts = Side::BOTH.map(|side| joiner.counts(side));
    Joined {
        pairs,
        late: counts.map(|it| it.late),
        pruned: counts.map(|it| it.pruned),
        evicted: counts.map(|it| it.evicted),
    }
}

fn every_limit() -> Vec<Limits> {
    let mut all = Vec::new();
    for (span, lateness) in [(None, None), (Some(60), None), (Some(25), Some(5))] {
        all.push(Limits { span, lateness, ..Limits::default() });
        for window in [Some(6), Some(45), Some(150)] {
            all.extend([Evict::Fifo, Evict::Lru].map(|evict| Limits {
                window,
                evict,
                span,
                lateness,
            }));
        }
    }
    all
}

fn equals_the_nested_loop<S: Field>() {
    let extents = [[[0.0; 3], [70.0; 3]], [[30.0; 3], [100.0; 3]]].map(|it| it.map(S::coordinates));
    let strategies = [
        Strategy::None,
        Strategy::Spatial2(extents),
        Strategy::SlidingWindow,
        Strategy::Incremental,
    ];
    let (mut seed, mut pairs) = (0, 0);
    for spread in Spread::ALL {
        for limits in every_limit() {
            for strategy in strategies {
                if matches!(strategy, Strategy::SlidingWindow) && limits.window.is_none() {
                    continue;
                }
                seed += 1;
                let rng = &mut seeded(seed);
                let (side, within) = [(9.0, 0.0), (0.0, 4.1), (5.0, 2.3)][rng.random_range(0..3)];
                let (within, left_share) = (within * S::STRIDE, rng.random_range(0.2..0.8));
                let arrival = |number| Arrival {
                    side: Side::BOTH[usize::from(rng.random_bool(left_share))],
                    corners: spread.corners::<S>(rng, side),
                    time: unruly_time(rng, number),
                };
                let arrivals: Vec<_> = (0..400).map(arrival).collect();

                let expected = oracle::join::<S>(&arrivals, within, &limits, strategy);
                let actual = run(&configure::<S>(within, &limits, strategy), &arrivals, rng);
                assert_eq!(actual, expected, "seed {seed}: {spread:?} {limits:?} {strategy:?}");
                pairs += actual.pairs.len();
            }
        }
    }
    assert!(pairs > 50_000, "only {pairs} pairs were compared");
}

#[test]
fn the_plane_equals_the_nested_loop() {
    equals_the_nested_loop::<Plane>();
}

#[test]
fn a_volume_equals_the_nested_loop() {
    equals_the_nested_loop::<Volume>();
}

#[test]
fn the_earth_equals_the_nested_loop() {
    equals_the_nested_loop::<Earth>();
}

#[test]
fn the_sky_equals_the_nested_loop() {
    equals_the_nested_loop::<Sky>();
}

/// Long enough for logs to be compacted and indexes retuned many times over.
#[test]
fn long_runs_equal_the_nested_loop() {
    for (seed, spread) in (0..).zip(Spread::ALL) {
        for (window, evict, span) in [
            (Some(300), Evict::Lru, None),
            (Some(300), Evict::Lru, Some(400)),
            (Some(2000), Evict::Fifo, None),
            (None, Evict::Fifo, Some(1500)),
        ] {
            let rng = &mut seeded(seed * 7 + window.unwrap_or(1) as u64);
            let limits = Limits { window, evict, span, lateness: None };
            let arrival = |number| Arrival {
                side: Side::BOTH[rng.random_range(0..2)],
                corners: spread.corners::<Plane>(rng, 3.0),
                time: unruly_time(rng, number),
            };
            let arrivals: Vec<_> = (0..4000).map(arrival).collect();
            let expected = oracle::join::<Plane>(&arrivals, 0.0, &limits, Strategy::None);
            assert_eq!(
                run(&configure::<Plane>(0.0, &limits, Strategy::None), &arrivals, rng),
                expected
            );
        }
    }
}

/// Boxes of every width, poles included, at distances up to half the globe.
fn the_whole_globe_equals_the_nested_loop<S: Field>() {
    for seed in 0..24 {
        let rng = &mut seeded(seed);
        let within = [0.0, 0.001, 0.1, 1.0, 3.0][seed as usize % 5] * S::RADIUS.unwrap();
        let arrival = |_| {
            let scale = [0.0, 1.0, 30.0, 400.0][rng.random_range(0..4)];
            let (west, south) = (rng.random_range(-360.0..360.0), rng.random_range(-100.0..100.0));
            let [east, north] = [west, south].map(|edge: f64| edge + scale * rng.random::<f64>());
            let corners =
                [[west, south], [east, north]].map(|[x, y]| [x, y.clamp(-90.0, 90.0), 0.0]);
            Arrival { side: Side::BOTH[rng.random_range(0..2)], corners, time: 0 }
        };
        let arrivals: Vec<_> = (0..150).map(arrival).collect();
        let expected = oracle::join::<S>(&arrivals, within, &Limits::default(), Strategy::None);
        let join = configure::<S>(within, &Limits::default(), Strategy::None);
        assert_eq!(run(&join, &arrivals, rng), expected, "seed {seed}");
    }
}

#[test]
fn the_whole_earth_and_sky_equal_the_nested_loop() {
    the_whole_globe_equals_the_nested_loop::<Earth>();
    the_whole_globe_equals_the_nested_loop::<Sky>();
}

#[test]
fn true_extents_lose_nothing_anywhere_on_the_sky() {
    let mut pairs = 0;
    for seed in 0..300 {
        let rng = &mut seeded(seed);
        let extents = [(); 2].map(|()| {
            let (west, south) = (rng.random_range(0.0..360.0), rng.random_range(-90.0..60.0));
            let north = f64::min(south + rng.random_range(0.0..120.0), 90.0);
            [[west, south, 0.0], [west + rng.random_range(0.0..360.0), north, 0.0]]
        });
        let arrival = |number: usize| {
            let [min, max] = extents[number % 2];
            let point = [0, 1, 2].map(|axis| rng.random_range(min[axis]..=max[axis]));
            Arrival { side: Side::BOTH[number % 2], corners: [point; 2], time: 0 }
        };
        let arrivals: Vec<_> = (0..200).map(arrival).collect();
        let [pruned, whole] = [Strategy::Spatial2(extents), Strategy::None].map(|strategy| {
            run(&configure::<Sky>(15.0 * 3600.0, &Limits::default(), strategy), &arrivals, rng)
                .pairs
        });
        assert_eq!(pruned, whole, "seed {seed}");
        pairs += whole.len();
    }
    assert!(pairs > 10_000);
}

fn push<S: Space>(
    joiner: &mut Joiner<S, Owned<()>>,
    side: Side,
    shape: Shape<S>,
    time: i64,
) -> usize {
    let mut pairs = 0;
    let mut batch = [(side, Record::new(shape, ()).at(Time::from_secs(time)))].into();
    joiner.push(&mut batch, &mut |_: Pair<S, &()>| {
        pairs += 1;
        Flow::Continue
    });
    pairs
}

fn at(x: f64) -> Shape<Plane> {
    Plane.point(x, 0.0).unwrap()
}

fn ten_second_join() -> Joiner<Plane, Owned<()>> {
    Join::new(Plane).within(0.5).span(seconds(10)).build().unwrap()
}

#[test]
fn one_stray_date_neither_moves_the_clock_nor_pins_memory() {
    let mut joiner = ten_second_join();
    push(&mut joiner, Side::Left, at(0.0), 100);
    push(&mut joiner, Side::Right, at(9.0), 86_500);
    assert_eq!(push(&mut joiner, Side::Right, at(0.0), 101), 1);

    let mut most_bytes = [0; 2];
    for second in 102..80_000 {
        for side in Side::BOTH {
            push(&mut joiner, side, at(second as f64 * 7.0), second);
        }
        let half = &mut most_bytes[usize::from(second > 2_000)];
        *half = joiner.bytes().max(*half);
    }
    assert!(most_bytes[1] < most_bytes[0] * 3 / 2, "{most_bytes:?}");
    assert_eq!(joiner.counts(Side::Right).late, 0);
}

#[test]
fn a_side_that_has_no_positions_or_is_idle_or_ended_holds_nothing_up() {
    type Hint = fn(&mut Joiner<Plane, Owned<()>>, Time);
    let hints: [Hint; 4] = [
        |joiner, time| joiner.tick(Side::Right, time),
        |joiner, time| joiner.advance(Side::Right, time),
        |joiner, _| joiner.idle(Side::Right),
        |joiner, _| joiner.end(Side::Right),
    ];
    for hint in hints {
        let (mut hinted, mut waiting) = (ten_second_join(), ten_second_join());
        for second in 0..500 {
            hint(&mut hinted, Time::from_secs(second));
            push(&mut hinted, Side::Left, at(0.0), second);
            push(&mut waiting, Side::Left, at(0.0), second);
        }
        assert!(hinted.counts(Side::Left).held <= 22);
        assert_eq!(waiting.counts(Side::Left).held, 500);
    }
}

#[test]
fn a_late_record_is_joined_and_names_the_lateness_it_needed() {
    let mut joiner = ten_second_join();
    push(&mut joiner, Side::Left, at(0.0), 75);
    for time in [99, 100, 101] {
        push(&mut joiner, Side::Left, at(5.0), time);
    }
    push(&mut joiner, Side::Right, at(0.0), 70);
    assert_eq!(push(&mut joiner, Side::Left, at(0.0), 65), 0, "its partner could not wait");
    let counts = joiner.counts(Side::Left);
    assert_eq!((counts.late, counts.lateness_needed), (1, seconds(35)));
}

#[test]
fn a_pile_on_one_side_pairs_once_with_each() {
    let mut joiner = Join::new(Sky).within(arcsec(1.0)).build().unwrap();
    let (pile, near_miss) = (Sky.point(10.0, 0.0).unwrap(), Sky.point(10.00025, 0.00025).unwrap());
    for _ in 0..100_000 {
        assert_eq!(push(&mut joiner, Side::Left, pile, 0), 0);
        assert_eq!(push(&mut joiner, Side::Right, near_miss, 0), 0);
    }
    assert_eq!(push(&mut joiner, Side::Right, pile, 0), 100_000);
}

#[test]
fn every_record_retires_once_after_its_last_pair() {
    #[derive(Default)]
    struct Diary(Vec<(u32, Retirement)>);

    impl PairSink<Plane, u32> for Diary {
        fn pair(&mut self, pair: Pair<Plane, &u32>) -> Flow {
            let members = [*pair.left.payload, *pair.right.payload];
            assert!(self.0.iter().all(|(retired, _)| !members.contains(retired)));
            Flow::Continue
        }

        fn retire(&mut self, _: Side, record: Record<Plane, &u32>, why: Retirement) {
            self.0.push((*record.payload, why));
        }
    }

    let mut joiner = Join::new(Plane).window(3).build().unwrap();
    let mut batch =
        (0..5).map(|id| (Side::BOTH[id as usize % 2], Record::new(at(0.0), id))).collect();
    let mut diary = Diary::default();
    joiner.push(&mut batch, &mut diary);
    joiner.finish(&mut diary);
    use Retirement::{Evicted, Expired};
    diary.0.sort_by_key(|(id, _)| *id);
    assert_eq!(diary.0, [(0, Evicted), (1, Evicted), (2, Expired), (3, Expired), (4, Expired)]);
}

#[test]
fn senseless_settings_are_refused() {
    let error = |join: Join<Plane>| join.build::<()>().unwrap_err();
    let join = Join::new(Plane);
    assert_eq!(error(join.within(-1.0)), SetupError::Distance(-1.0));
    assert_matches!(error(join.within(f64::NAN)), SetupError::Distance(_));
    assert_eq!(error(join.window(1)), SetupError::WindowTooSmall { window: 1, needed: 2 });
    assert_eq!(error(join.region(Region::SlidingWindow)), SetupError::RegionNeedsWindow);
}
