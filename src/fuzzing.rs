//! The bodies of the targets in `fuzz/`. Whatever the bytes, none may panic, hang or hoard memory.

use std::collections::VecDeque;
use std::hint::black_box;
use std::io;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use clap::ValueEnum;

use crate::failure::Outcome;
use crate::io::chunk::Chunk;
use crate::io::fields::number::{self, Comma};
use crate::io::fields::preset::Preset;
use crate::io::fields::time::{self, Setting, TimeFormat, Zone};
use crate::io::fields::value::Value;
use crate::io::fields::{
    Evidence, Expression, FieldNames, Need, SideRule, Wanted, cell, digits, geometry,
};
use crate::io::frame::{Event, Format, Intake};
use crate::io::kept::Keep;
use crate::io::reader::Reader;
use crate::io::spaces::{Named, SpaceKind, in_space};
use crate::io::table::{Column, Header, Tables};
use crate::io::transport::{Packet, Packets, Sender, Source};
use crate::job::quantity::{self, Distance, Extent, Sizes, Stretches, Tolerance};
use crate::pipeline::checkpoint::{Progress, Saved};
use crate::snapshot::{Loader, Saver};
use crate::{
    Answer, Arena, Detailed, Evict, Flow, How, Join, Match, Matcher, Measure, Pattern, Question,
    Record, Region, Shape, Side, Space, Time,
};

/// The first line is a time, in every format and zone. Any more is a pattern for it, or a zone.
pub fn times(bytes: &[u8]) {
    static ZONES: LazyLock<Vec<Zone>> = LazyLock::new(|| {
        ["utc", "-11:30", "Europe/Paris"].iter().filter_map(|it| it.parse().ok()).collect()
    });
    let mut lines = bytes.splitn(2, |&byte| byte == b'\n');
    let (text, own) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let own = String::from_utf8_lossy(own);
    let named = ["s", "ms", "us", "ns", "jd", "mjd", "mjd-tai", "%d/%m/%Y %H:%M:%S%.f", &own];
    let guesses = [false, true].map(|is_sky| TimeFormat::Guess { is_sky });
    let zones = [own.parse().unwrap_or_default(), Zone::Sender(Default::default())];
    let zone = ZONES.iter().chain(&zones).nth(bytes.len() % (ZONES.len() + zones.len()));
    let arrival = Time::from_secs(1_767_323_040);
    let setting = Setting { zone: zone.unwrap_or(&Zone::Utc), arrival, flag_prefix: "--" };
    let mut values = vec![Value::Text(text), Value::Loose(text, Comma::Decimal)];
    if let Ok(word) = text.try_into() {
        values =
            vec![Value::Int(i64::from_le_bytes(word)), Value::Double(f64::from_le_bytes(word))];
        values.push(Value::Text(text));
    }
    for format in named.iter().filter_map(|it| it.parse().ok()).chain(guesses) {
        for time in values.iter().filter_map(|&value| format.parse(value, setting).ok()) {
            let written = time::iso(time).to_string();
            let again = TimeFormat::Guess { is_sky: false };
            assert_eq!(again.parse(Value::Text(written.as_bytes()), setting), Ok(time));
        }
    }
}

/// The value of any option.
pub fn units(bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    for distance in [text.parse::<Distance>(), quantity::parse_unit(text)].into_iter().flatten() {
        assert!(distance.value.is_finite() && distance.value.is_sign_positive());
        _ = black_box(distance.in_space(SpaceKind::Sky, "--within"));
    }
    _ = black_box((quantity::parse_interval(text), quantity::parse_size(text)));
    _ = black_box((quantity::parse_address(text), quantity::parse_points(text)));
    _ = black_box((text.parse::<Tolerance>(), text.parse::<Sizes>()));
    _ = black_box((text.parse::<Stretches>(), text.parse::<Extent>()));
    _ = black_box((text.parse::<SideRule>(), Source::parse(Path::new(text))));
    if let Ok(names) = text.parse::<FieldNames>() {
        _ = black_box(Wanted { names, ..Wanted::default() }.check());
    }
    if let Ok(expression) = text.parse::<Expression>() {
        let values =
            [Value::Null, Value::Int(i64::MIN), Value::Text(b"2026-01-02"), Value::Text(bytes)];
        for first in 0..values.len() {
            let field = |name: usize| values[(first + name) % values.len()];
            black_box((expression.holds(field), expression.value(field)));
        }
    }
}

/// A field that holds a number, an angle or a geometry.
pub fn coordinates(bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    let [plain, standard] =
        [number::plain(bytes), text.parse().ok()].map(|it| it.filter(|it: &f64| !it.is_nan()));
    assert_eq!(plain.map(f64::to_bits), standard.map(f64::to_bits));
    let mut at_once = Vec::new();
    digits::values(&[digits::Digits::of(bytes)], &mut at_once);
    assert!(at_once[0].is_nan() || Some(at_once[0]) == plain);
    for comma in [Comma::Decimal, Comma::Unclear] {
        let respelled = number::respell(bytes, comma).unwrap_or_default();
        black_box(number::sexagesimal(&respelled));
        let mut json = Vec::new();
        if cell::write_if_number(&mut json, bytes, comma) {
            assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&json).is_ok());
            assert_eq!(number::plain(&json), number::plain(respelled.as_bytes()));
        }
    }
    for value in [Value::Text(bytes), Value::Wkb(bytes)] {
        _ = black_box((geometry::parse(value), geometry::parse_bbox(value)));
    }
    black_box(geometry::wkb_as_wkt(bytes));
}

/// Four bytes choose the format, the fields, the other settings and the cuts. The rest is sent.
pub fn framing(bytes: &[u8]) {
    let Some((&[format, fields, flags, cuts], bytes)) = bytes.split_first_chunk() else { return };
    let format = Format::value_variants().get(usize::from(format % 16)).copied();
    let (wanted, is_whole) = (wanted(fields, flags), flags & 128 == 0);
    let (mut rest, mut pieces, mut luck) = (bytes, Vec::new(), u32::from(cuts));
    // Tiny pieces of a long input would take most of the time.
    let longest = (1 << (cuts % 12)).max(bytes.len() / 16);
    while !rest.is_empty() {
        luck = luck.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let len = 1 + (luck >> 16) as usize % longest;
        pieces.extend(rest.split_off(..len.min(rest.len())).map(<[u8]>::to_vec));
    }
    let send = |pieces: Vec<Vec<u8>>| {
        let packets = pieces.into_iter().map(Packet::Bytes).chain([Packet::End(is_whole)]);
        read(packets.collect(), format, &wanted)
    };
    if flags & 64 != 0 {
        _ = read(vec![Packet::Messages(pieces)], format, &wanted);
    // How much comes out before a failure does depend on the cuts.
    } else if let (Ok(whole), Ok(cut)) = (send(vec![bytes.into()]), send(pieces)) {
        assert_eq!(whole, cut);
    }
}

fn wanted(fields: u8, flags: u8) -> Wanted {
    const NAMES: [&str; 4] = ["x=1,y=2", "x=x,y=y,z=z", "ra=a.b,dec=a.c,id=d", "geometry=g"];
    let choice = usize::from(fields % 16);
    let preset = choice.checked_sub(NAMES.len()).and_then(|it| Preset::value_variants().get(it));
    let names: FieldNames = NAMES.get(choice).and_then(|it| it.parse().ok()).unwrap_or_default();
    let need = |bit: u8| if flags & bit == 0 { Need::No } else { Need::IfAny };
    Wanted {
        names: names.over(preset.copied()),
        preset: preset.copied(),
        keep: if flags & 1 == 0 { Keep::Whole } else { Keep::Id },
        evidence: if flags & 2 == 0 { Evidence::None } else { Evidence::All },
        times: need(4),
        keys: need(8),
        is_live: flags & 16 != 0,
        noted: (flags & 32 != 0).then(|| vec!["mag".into()]),
        kept_fields: Vec::from_iter((fields & 16 != 0).then(|| "id".into())),
        side: "side=a,b".parse().ok().filter(|_| fields & 32 != 0),
        radius: (fields & 64 != 0).then(|| ("mag".into(), 1.0)),
        ..Wanted::default()
    }
}

impl Packets for std::vec::IntoIter<Packet> {
    fn next(&mut self) -> Outcome<Option<(Sender, Packet)>> {
        Ok(Iterator::next(self).map(|packet| (Sender::default(), packet)))
    }
}

/// The corners and the payload of each record that is accepted.
fn read(packets: Vec<Packet>, format: Option<Format>, wanted: &Wanted) -> Outcome<Vec<Vec<u8>>> {
    fn accepted<S: Named>(chunk: &Chunk) -> Vec<Vec<u8>> {
        let pack = |it: Record<S, &[u8]>| postcard::to_vec(&(it.shape, it.payload)).ok();
        chunk.records().filter_map(pack).collect()
    }
    let mut records = Vec::new();
    let mut deliver = |event| {
        if let Event::Block(block, _) = event {
            let space = block.space.unwrap_or(SpaceKind::Plane);
            records.extend(in_space!(space, accepted(&block.decode())));
        }
        Ok(())
    };
    let intake = Intake::new(wanted.clone(), Tables::default(), None, &mut deliver);
    Reader { intake, format, room_for_all: None }.read(Box::new(packets.into_iter()))?;
    Ok(records)
}

const JOINS: u8 = 8;
/// The joins, and then a matcher with each eviction.
const OPERATORS: u8 = JOINS + 3;
const SPACES: [SpaceKind; 4] =
    [SpaceKind::Plane, SpaceKind::Volume, SpaceKind::Earth, SpaceKind::Sky];

/// The first byte chooses an operator, and the rest is what its pages hold, so that a value can
/// change its length. If there is no such operator, the rest is the start of a checkpoint's file.
pub fn checkpoints(bytes: &[u8]) {
    let Some((&choice, bytes)) = bytes.split_first() else { return };
    if let Some(&space) = SPACES.get(usize::from(choice / OPERATORS)) {
        let mut saved = Vec::new();
        _ = Saver::write(&mut saved, |out| bytes.iter().try_for_each(|byte| out.put(byte)));
        _ = in_space!(space, resume(choice % OPERATORS, Some(&saved)));
    } else if let Ok(saved) = Loader::open(bytes).and_then(|mut from| from.take::<Saved>()) {
        black_box(saved.difference_from(&Default::default()));
        for (_, header) in saved.progress.into_iter().flat_map(|it| it.headers) {
            _ = Tables::default().add(header, &wanted(15, 0));
        }
    }
}

/// Inputs of [`checkpoints`]: each operator, saved after some records, and the start of a file.
pub fn snapshots() -> impl Iterator<Item = Vec<u8>> {
    /// The signature, the version, and the length and checksum of the only page.
    const HEAD: usize = 20;
    let operators = (0..OPERATORS * SPACES.len() as u8).map(|choice| {
        let space = SPACES[usize::from(choice / OPERATORS)];
        let saved = in_space!(space, resume(choice % OPERATORS, None)).expect("it can be saved");
        [&[choice], &saved[HEAD..]].concat()
    });
    let columns = ["id", "lon", "lat", "time"].map(Column::named).into();
    let progress = Progress {
        positions: vec![Default::default()],
        file_rows: 1,
        headers: vec![(0, Header { columns, dialect: None, space: SpaceKind::Earth })],
        ended: [false; 2],
        early_times: Default::default(),
        space: Some(SpaceKind::Earth),
        answers: Default::default(),
        results: 1,
    };
    let saved = Saved {
        identity: [("--within".into(), "1km".into())].into(),
        at: Time::default(),
        checksums: Some(vec![1]),
        marks: [None, None],
        columns: None,
        progress: Some(progress),
    };
    let mut start = vec![u8::MAX];
    Saver::write(&mut start, |out| out.put(&saved)).expect("it can be saved");
    operators.chain([start])
}

/// Restores an operator, gives it some records, saves it and finishes.
fn resume<S: Space>(operator: u8, from: Option<&[u8]>) -> io::Result<Vec<u8>> {
    let (mut saved, first) = (Vec::new(), if from.is_some() { 24 } else { 0 });
    let records = (first..first + 24).map(record::<S>);
    let step = point::<S>(0, 0).distance(&point(1, 0));
    let span = Duration::from_secs(12);
    if let Some(evict) = operator.checked_sub(JOINS) {
        let pattern = Pattern::new(&[point::<S>(0, 0), point(1, 0), point(0, 2)]);
        let matcher = Matcher::new(pattern.map_err(io::Error::other)?).relative_tolerance(0.1);
        let matcher = match evict {
            0 => matcher.window(8),
            1 => matcher.window(8).evict(Evict::Lru).span(span),
            _ => matcher.window(8).evict(Evict::Adaptive).similar(0, 1.0),
        };
        let mut finder = matcher.build_with::<Arena>().map_err(io::Error::other)?;
        if let Some(from) = from {
            finder = finder.restore(from)?;
        }
        finder.push(&mut records.collect(), &mut |_: Match<S, &[u8]>| Flow::Continue);
        return finder.save(&mut saved).map(|()| saved);
    }
    let join = Join::new(S::default()).within(step);
    let nearest = Question::Nearest { side: Side::Left, keeps_unmatched: true };
    let encounters = Question::Encounters { gap: span / 2, dwell: span / 12 };
    let (join, question) = match operator {
        0 => (join.window(8).region(Region::SlidingWindow).gauged(), Question::default()),
        1 => (join.window(8).evict(Evict::Lru), Question::All(How::Full)),
        2 => (join.window(8).evict(Evict::Adaptive).span(span), nearest),
        3 => (join.span(span).region(Region::Incremental).gauged(), nearest),
        4 => (join.span(span).with_itself(), encounters),
        5 => (join.window(8).latest(), encounters),
        6 => (join.table(Side::Right), Question::All(How::Anti(Side::Left))),
        _ => (join.window(8).with_itself(), nearest),
    };
    let mut asker = join.ask_with::<Arena>(question).map_err(io::Error::other)?;
    if let Some(from) = from {
        asker = asker.restore(from)?;
    }
    let mut sink = |answer: Answer<S, &[u8]>| {
        if let Answer::Pair { pair, .. } | Answer::Encounter { pair, .. } = answer {
            black_box((pair.point(), pair.distance().value()));
        }
        Flow::Continue
    };
    let mut batch: VecDeque<_> = Side::BOTH.into_iter().cycle().zip(records).collect();
    asker.push(&mut batch, &mut sink);
    asker.save(&mut saved)?;
    black_box((asker.bytes(), asker.joiner.region(), asker.joiner.recall()));
    asker.finish(&mut sink);
    Ok(saved)
}

fn point<S: Space>(x: u8, y: u8) -> Shape<S> {
    let at = [x.into(), y.into(), 0.0];
    Shape::from_corners(at, at).expect("it is in every space")
}

fn record<S: Space>(number: u8) -> Detailed<S, &'static [u8]> {
    let (x, y, payload) = (number % 3, number / 3 % 3, &b"ab"[..]);
    let plain = Detailed::from(Record::new(point(x, y), payload));
    let triangle = geo::wkt!(POLYGON((0.0 0.0, 2.5 0.5, 1.0 2.0)));
    let record = match number % 7 {
        0 => Detailed::outlined(triangle, payload),
        1 => plain.radius(Measure::from_value(0.5)),
        _ => Ok(plain.key(["a", "b", "c", "d", "e"][usize::from(number % 5)]).values([x.into()])),
    };
    record.expect("it is in range").at(Time::from_secs((number ^ 1).into()))
}
