//! The `Stream` adapters: order, back-pressure, fairness and dropping.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use conjunct::{Join, Matcher, Pattern, Plane, Record, Side, Time};
use futures::channel::mpsc;
use futures::executor::block_on;
use futures::{FutureExt, StreamExt, stream};

use crate::oracle::{self, Arrival, Limits, Strategy};
use crate::scatter::{Spread, seeded, shape};

fn at<T>(x: f64, y: f64, payload: T) -> Record<Plane, T> {
    Record::new(Plane.point(x, y).unwrap(), payload)
}

fn right_triangle() -> Matcher<Plane> {
    let corners = [at(0.0, 0.0, ()), at(4.0, 0.0, ()), at(0.0, 3.0, ())].map(|it| it.shape);
    Matcher::new(Pattern::new(&corners).unwrap()).tolerance(0.01)
}

#[test]
fn ready_inputs_are_joined_in_turns() {
    let rng = &mut seeded(1);
    let side = |number: usize| Side::BOTH[if number < 2000 { number % 2 } else { 1 }];
    let arrival = |number| Arrival {
        side: side(number),
        corners: Spread::Clustered.corners::<Plane>(rng, 2.0),
        time: 0,
    };
    let arrivals: Vec<_> = (0..3000).map(arrival).collect();
    let feed = |side| {
        let own = arrivals.iter().enumerate().filter(move |(_, it)| it.side == side);
        stream::iter(own.map(|(number, it)| Record::new(shape(it.corners), number)))
    };
    for window in [None, Some(500)] {
        let join = window.map_or(Join::new(Plane), |window| Join::new(Plane).window(window));
        let pairs = join.stream(feed(Side::Left), feed(Side::Right)).unwrap();
        let pairs: Vec<_> = block_on(pairs.map(|it| [it.left.payload, it.right.payload]).collect());
        let limits = Limits { window, ..Limits::default() };
        assert_eq!(pairs, oracle::join::<Plane>(&arrivals, 0.0, &limits, Strategy::None).pairs);
    }
}

#[test]
fn a_silent_input_does_not_block_the_other() {
    let (left, left_feed) = mpsc::unbounded();
    let (right, right_feed) = mpsc::unbounded();
    let mut pairs = Join::new(Plane).stream(left_feed, right_feed).unwrap();
    left.unbounded_send(at(0.0, 0.0, "early")).unwrap();
    assert_eq!(pairs.next().now_or_never(), None);
    for number in 0..3 {
        right.unbounded_send(at(0.0, 0.0, number)).unwrap();
        assert_eq!(pairs.next().now_or_never().unwrap().unwrap().right.payload, number);
    }
    drop((left, right));
    assert_eq!(block_on(pairs.next()), None);
}

#[test]
fn endless_fruitless_inputs_let_other_tasks_run() {
    let far_apart = [0.0, 9.0].map(|x| stream::repeat(at(x, 0.0, ())));
    let [left, right] = far_apart.clone();
    assert_eq!(
        Join::new(Plane).window(10).stream(left, right).unwrap().next().now_or_never(),
        None
    );
    let [alone, _] = far_apart;
    assert_eq!(right_triangle().window(10).stream(alone).unwrap().next().now_or_never(), None);
}

#[test]
fn a_million_matches_are_not_buffered_and_dropping_frees_everything() {
    let (token, read) = (Rc::new(()), Cell::new(0));
    let piles = (0..2000).map(|number| if number < 1000 { (4.0, 0.0) } else { (0.0, 3.0) });
    let records = piles.chain([(0.0, 0.0); 1000]).map(|(x, y)| at(x, y, Rc::clone(&token)));
    let input = stream::iter(records).inspect(|_| read.set(read.get() + 1));
    let mut matches = right_triangle().stream(input).unwrap();

    assert_eq!(block_on(matches.by_ref().take(5000).count()), 5000);
    assert!(read.get() <= 2001 + 256);
    assert!(Rc::strong_count(&token) < 3100);
    drop(matches);
    assert_eq!(Rc::strong_count(&token), 1);
}

#[test]
fn a_slow_consumer_holds_back_the_joins_inputs() {
    let (token, read) = (Rc::new(()), Cell::new(0));
    let endless =
        || stream::repeat(at(0.0, 0.0, Rc::clone(&token))).inspect(|_| read.set(read.get() + 1));
    let mut pairs = Join::new(Plane).stream(endless(), endless()).unwrap();
    assert_eq!(block_on(pairs.by_ref().take(1000).count()), 1000);
    assert!(read.get() <= 256 && Rc::strong_count(&token) < 1000);
    drop(pairs);
    assert_eq!(Rc::strong_count(&token), 1);
}

#[test]
fn a_matcher_after_a_join_keeps_the_joins_time() {
    let span = Duration::from_secs(10);
    let seen = |x, y, second| at(x, y, ()).at(Time::from_secs(second));
    // A clock of the matcher's own would run on to 500, and drop the first two corners.
    let spots = [
        seen(0.0, 0.0, 0),
        seen(4.0, 0.0, 1),
        seen(50.0, 0.0, 500),
        seen(60.0, 0.0, 501),
        seen(0.0, 3.0, 2),
    ];
    let join = Side::BOTH
        .into_iter()
        .fold(Join::new(Plane).span(span), |join, side| join.lateness(side, span * 100));
    let pairs = join.stream(stream::iter(spots), stream::iter(spots)).unwrap();
    assert_eq!(block_on(right_triangle().span(span).stream(pairs).unwrap().count()), 1);

    let moving = || stream::iter((0..5000).map(|second| seen(second as f64 * 9.0, 0.0, second)));
    let pairs = Join::new(Plane).span(span).stream(moving(), moving()).unwrap();
    let mut matches = right_triangle().span(span).stream(pairs).unwrap();
    assert_eq!(block_on(matches.next()), None);
    assert!(matches.counts().pushed == 5000 && matches.counts().held < 30);
}

#[test]
fn at_one_side_each_record_is_one_point() {
    let corners = [at(0.0, 0.0, 'a'), at(4.0, 0.0, 'b'), at(0.0, 3.0, 'c')];
    let echoes = |it: Record<Plane, char>| {
        [0.2, -0.3].map(|off| at(it.shape.min()[0] + off, it.shape.min()[1], off))
    };
    let pairs = Join::new(Plane)
        .within(0.5)
        .stream(stream::iter(corners), stream::iter(corners.map(echoes).concat()));
    let matches: Vec<_> =
        block_on(right_triangle().stream(pairs.unwrap().at(Side::Left)).unwrap().collect());
    let [only] = &matches[..] else { panic!("{matches:?}") };
    let members = only.members.iter().map(|it| (it.payload.left.payload, it.payload.right.payload));
    assert!(members.eq([('a', 0.2), ('b', 0.2), ('c', 0.2)]));
}
