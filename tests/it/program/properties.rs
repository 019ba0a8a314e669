//! The whole program against brute force, and against itself.

use conjunct::{Evict, Plane, Side};
use rand::RngExt;

use super::Scratch;
use crate::oracle::{self, Arrival, Limits, Strategy};
use crate::scatter::{Spread, seeded};

/// Enough rows, with this padding, for many blocks; a CSV file and an NDJSON file, cut differently.
fn write_inputs(scratch: &Scratch, rows: &[Vec<Option<Arrival>>; 2]) {
    let padding = "-".repeat(200);
    let mut csv = String::from("note,xmin,ymin,xmax,ymax,t\n");
    for row in &rows[0] {
        csv +=
            &row.map_or("none,,,,,\n".into(), |Arrival { corners: [min, max], time, .. }| {
                format!("\"{padding}\n\",{},{},{},{},{time}\n", min[0], min[1], max[0], max[1])
            });
    }
    let object = |row: &Option<Arrival>| {
        row.map_or("{}\n".into(), |Arrival { corners: [min, max], time, .. }| {
            let rect = serde_json::json!({"xmin": min[0], "ymin": min[1], "xmax": max[0], "ymax": max[1], "t": time, "note": padding});
            format!("{rect}\n")
        })
    };
    scratch.write("left.csv", csv);
    scratch.write("right.ndjson", rows[1].iter().map(object).collect::<String>());
}

#[test]
fn files_join_as_brute_force_does_on_any_number_of_threads() {
    let scratch = Scratch::with(&[]);
    let cases = [
        ("", Limits::default(), Strategy::None),
        (
            "--window 300 --region incremental",
            Limits { window: Some(300), ..Limits::default() },
            Strategy::Incremental,
        ),
        (
            "--window 200 --evict lru --region sliding-window",
            Limits { window: Some(200), evict: Evict::Lru, ..Limits::default() },
            Strategy::SlidingWindow,
        ),
        ("--span 40s", Limits { span: Some(40), ..Limits::default() }, Strategy::None),
    ];
    for (seed, (flags, limits, strategy)) in (0..).zip(cases) {
        let rng = &mut seeded(seed);
        let rows = [(Side::Left, 1500), (Side::Right, 2200)].map(|(side, count)| {
            let row = |_| {
                let (corners, time) =
                    (Spread::Clustered.corners::<Plane>(rng, 0.2), rng.random_range(0..900));
                rng.random_bool(0.95).then_some(Arrival { side, corners, time })
            };
            (0..count).map(row).collect()
        });
        write_inputs(&scratch, &rows);

        let numbered = rows.iter().flat_map(|rows| rows.iter().zip(1..));
        let mut order: Vec<(Arrival, u32)> =
            numbered.filter_map(|(row, number)| Some(((*row)?, number))).collect();
        order
            .sort_by_key(|&(it, number)| (limits.span.map_or(number.into(), |_| it.time), it.side));
        let arrivals: Vec<_> = order.iter().map(|(arrival, _)| *arrival).collect();
        let pairs = oracle::join::<Plane>(&arrivals, 0.1, &limits, strategy).pairs;
        let expected: Vec<_> = pairs
            .iter()
            .map(|&[left, right]| format!("{},{}", order[left].1, order[right].1))
            .collect();
        assert!(expected.len() > 1000);

        let join = format!("join left.csv right.ndjson --within 0.1 {flags}");
        let whole = scratch.run(&format!("{join} --threads 2")).ok();
        for threads in [1, 7] {
            assert_eq!(
                scratch.run(&format!("{join} --emit ids --to csv --threads {threads}")).ok()[1..],
                expected
            );
            assert!(scratch.run(&format!("{join} --threads {threads}")).ok() == whole);
        }
    }
}

#[test]
fn a_pattern_after_a_join_finds_what_a_pipe_to_match_does() {
    let scratch = Scratch::with(&[("shape.csv", "x,y\n0,0\n4,0\n0,3\n")]);
    let rng = &mut seeded(1);
    for name in ["a.csv", "b.csv"] {
        let mut row = |_| {
            format!(
                "{},{},{}\n",
                rng.random_range(-0.02..0.02),
                rng.random_range(60.0..60.02),
                rng.random_range(0..2000)
            )
        };
        scratch.write(name, format!("ra,dec,t\n{}", (0..1500).map(&mut row).collect::<String>()));
    }
    let matcher = "--pattern shape.csv --size 5arcsec..20arcsec --tolerance 2%";
    let join = "join a.csv b.csv --within 1arcsec --span 300s --time-format s";
    for (alone, downstream) in [
        ("--span 300s", ""),
        ("--span 100s", "--match-span 100s"),
        ("--span 300s --window 30 --evict lru", "--match-window 30 --match-evict lru"),
    ] {
        let pairs = scratch.run(join).ok().join("\n");
        let piped = scratch.pipe(&format!("match - {matcher} {alone}"), pairs).ok();
        assert!(piped.len() > 10, "{}", piped.len());
        assert!(scratch.run(&format!("{join} {matcher} {downstream}")).ok() == piped);
    }
}

/// Large files with no window are joined by tile. A window that never fills takes the plain path.
#[test]
fn tiles_give_the_same_bytes_as_taking_turns() {
    let (scratch, rng) = (Scratch::with(&[]), &mut seeded(2));
    for (name, rows) in [("a.csv", 80_000), ("b.csv", 60_000)] {
        let mut row = |_| match rng.random_range(0..50) {
            0 => "none,,\n".to_owned(),
            _ => format!(
                "-,{:.2},{:.2}\n",
                rng.random_range(-180.0..180.0),
                rng.random_range(-90.0..90.0)
            ),
        };
        scratch
            .write(name, format!("note,lon,lat\n{}", (0..rows).map(&mut row).collect::<String>()));
    }
    for output in ["--emit ids", "--to csv", "--count"] {
        let join = format!("join a.csv b.csv --within 5km {output}");
        let in_turns = scratch.run(&format!("{join} --window 999999")).ok();
        assert!(output == "--count" || in_turns.len() > 1000);
        for threads in [1, 4] {
            assert!(scratch.run(&format!("{join} --threads {threads}")).ok() == in_turns);
        }
    }
}
