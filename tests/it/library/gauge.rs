//! The estimate of recall, against the join that loses nothing.

use std::collections::VecDeque;
use std::time::Duration;

use conjunct::{
    Detailed, Earth, Evict, Flow, Join, Measure, Pair, Plane, Recall, Record, Region, Side, Sky,
    Space, Time, Volume,
};
use rand::RngExt;

use crate::scatter::{Field, Spread, seeded, shape, unruly_time};

type Arrivals<S> = Vec<(Side, Detailed<S, ()>)>;

fn arrivals<S: Field>(seed: u64, spread: Spread, count: usize, has_details: bool) -> Arrivals<S> {
    let rng = &mut seeded(seed);
    let arrival = |at| {
        let side = if rng.random_bool(0.4) { Side::Left } else { Side::Right };
        let size = if spread == Spread::MixedSizes { 0.5 } else { 0.0 };
        let record = Record::new(shape(spread.corners::<S>(rng, size)), ());
        let record = Detailed::from(record.at(Time::from_secs(unruly_time(rng, at))));
        if !has_details {
            return (side, record);
        }
        let radius = Measure::from_value(rng.random_range(0.0..2.0) * S::STRIDE);
        (side, record.key((at % 5).to_string()).radius(radius).unwrap())
    };
    (0..count).map(arrival).collect()
}

fn run<S: Space>(join: Join<S>, arrivals: &Arrivals<S>, batch: usize) -> (f64, Option<Recall>) {
    let (mut joiner, mut pairs) = (join.gauged().build().unwrap(), 0.0);
    for batch in arrivals.chunks(batch) {
        joiner.push(&mut VecDeque::from(batch.to_vec()), &mut |_: Pair<S, &()>| {
            pairs += 1.0;
            Flow::Continue
        });
    }
    (pairs, joiner.recall())
}

fn is_exact_on_a_short_run<S: Field>() {
    let mut lossy_runs = 0;
    for seed in 0..48 {
        let [has_details, has_span, is_self, is_lru] = [0, 1, 2, 3].map(|bit| seed >> bit & 1 == 1);
        let arrivals = arrivals::<S>(seed, Spread::ALL[seed as usize % 5], 400, has_details);
        let mut whole = Join::new(S::default()).within(Measure::from_value(8.0 * S::STRIDE));
        whole = if has_span { whole.span(Duration::from_secs(90)) } else { whole };
        whole = if is_self { whole.with_itself() } else { whole };
        let region = [Region::None, Region::SlidingWindow, Region::Incremental]
            [if is_self { 0 } else { seed as usize / 16 }];
        let lossy =
            whole.window(40).region(region).evict(if is_lru { Evict::Lru } else { Evict::Fifo });

        let ((all, no_recall), (found, recall)) =
            (run(whole, &arrivals, 64), run(lossy, &arrivals, 1 + seed as usize));
        let share = found / all;
        assert_eq!(
            (no_recall, recall),
            (None, Some(Recall { estimate: share, interval: [share; 2] })),
            "seed {seed}"
        );
        lossy_runs += usize::from(share < 0.9);
    }
    assert!(lossy_runs > 40);
}

#[test]
fn a_short_run_is_gauged_exactly() {
    is_exact_on_a_short_run::<Plane>();
    is_exact_on_a_short_run::<Volume>();
    is_exact_on_a_short_run::<Earth>();
    is_exact_on_a_short_run::<Sky>();
}

#[test]
fn only_the_latest_of_each_key_can_be_missed() {
    for seed in 0..12 {
        let rng = &mut seeded(seed);
        let mut keyed = |(side, it): (Side, Detailed<_, _>)| {
            (side, it.key(rng.random_range(0..60).to_string()))
        };
        let arrivals =
            arrivals::<Plane>(seed, Spread::Even, 400, false).into_iter().map(&mut keyed);
        // In time order, as a window that forgets a key's newest record takes an older one for it.
        let mut arrivals: Vec<_> = arrivals.collect();
        arrivals.sort_by_key(|(_, it)| it.record.time);
        let whole = Join::new(Plane).within(20.0).latest();
        let whole = if seed % 2 == 0 { whole } else { whole.span(Duration::from_secs(90)) };
        let whole = if seed % 3 == 0 { whole.with_itself() } else { whole };
        let (found, recall) = run(whole.window(15), &arrivals, 1 + seed as usize);
        let share = found / run(whole, &arrivals, 64).0;
        assert!(share < 0.9, "seed {seed}");
        assert_eq!(recall, Some(Recall { estimate: share, interval: [share; 2] }), "seed {seed}");
    }
}

#[test]
fn an_outdated_report_is_not_counted_as_lost() {
    let rng = &mut seeded(1);
    let mut report = |(at, (side, it)): (i64, (Side, Detailed<_, _>))| {
        let record = it.record.at(Time::from_secs(at / 100 + rng.random_range(0..100)));
        (side, Detailed::from(record).key(rng.random_range(0..1000).to_string()))
    };
    let arrivals = (0..).zip(arrivals::<Plane>(1, Spread::Even, 60_000, false)).map(&mut report);
    let arrivals = arrivals.collect();
    let whole = Join::new(Plane).within(2.0).with_itself().latest().span(Duration::from_secs(200));
    let (found, recall) = run(whole.window(995), &arrivals, 256);
    let truth = found / run(whole, &arrivals, 256).0;
    assert!((recall.unwrap().estimate - truth).abs() < 0.03, "{recall:?} against {truth}");
}

#[test]
fn a_long_run_is_gauged_within_five_points_whatever_its_batches() {
    let (mut near, mut covered) = (0, 0);
    for seed in 0..20 {
        let (spread, within) =
            [(Spread::Even, 0.1), (Spread::MixedSizes, 0.1), (Spread::Collinear, 0.001)][seed % 3];
        let arrivals = arrivals::<Plane>(seed as u64, spread, 140_000 + 1000 * seed, false);
        let whole = Join::new(Plane).within(within);
        let whole = if seed % 2 == 0 {
            whole
        } else {
            whole.within(2.0 * within).span(Duration::from_secs(60_000))
        };
        let lossy = whole.window(3000 * (1 + seed));
        let (found, recall) = run(lossy, &arrivals, 256);
        if seed < 4 {
            assert_eq!(run(lossy.threads(2), &arrivals, 5000), (found, recall));
        }
        let (truth, Recall { estimate, interval: [least, most] }) =
            (found / run(whole, &arrivals, 256).0, recall.unwrap());
        assert!(most - least < 0.15, "seed {seed}: {recall:?}");
        near += usize::from((estimate - truth).abs() <= 0.05);
        covered += usize::from((least..=most).contains(&truth));
    }
    assert!(near >= 19 && covered >= 18, "{near} are near, and {covered} covered");
}
