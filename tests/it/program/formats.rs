//! Each format, as the libraries that users have write it: see `tests/fixtures/make.py`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{Scratch, fixture};

const SKY: &str = "join in sky.csv --within 1mas";
const EARTH: &str = "join in earth.csv --within 1m";
const STARS: [&str; 10] = [
    "stars.ecsv",
    "stars_comma.ecsv",
    "stars.tbl",
    "stars.fits",
    "stars_tabledata.vot",
    "stars_binary.vot",
    "stars_binary2.vot",
    "stars.parquet",
    "stars_zstd1.parquet",
    "stars_zstd2.parquet",
];

fn scratch() -> Scratch {
    Scratch::with(&[
        ("sky.csv", "id,ra,dec,jd\np,10.5,-0.25,2461000.5\nq,359.25,89,2461000.5\n"),
        ("earth.csv", "id,lon,lat\np,1,2\nq,6,7\nseam,-179,0\n"),
    ])
}

/// The left records of the pairs, which must be the same from a file and from a pipe.
#[track_caller]
fn lefts(join: &str, bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let scratch = scratch();
    scratch.write("in", &bytes);
    let pairs = scratch.run(join).json();
    assert_eq!(scratch.pipe(&join.replace(" in ", " - "), &bytes).json(), pairs);
    pairs.iter().map(|pair| pair["left"].clone()).collect()
}

#[test]
fn every_kind_of_table_gives_the_same_records() {
    let expected = [
        json!({"source_id": "739260766315010006", "name": "a <b> & c", "mjd": 61000.5, "ra": 10.5, "dec": -0.25, "mag": 1.25, "seen": 7}),
        json!({"source_id": "739260766315010007", "name": "0454", "mjd": 61000.75, "ra": 359.25, "dec": 89.0, "mag": null, "seen": null}),
    ];
    for name in STARS {
        assert_eq!(lefts(SKY, fixture(name)), expected, "{name}");
        assert_eq!(
            lefts(&format!("{SKY} --span 13h --emit ids"), fixture(name)),
            ["739260766315010006"],
            "{name}"
        );
        assert_eq!(
            lefts(&format!("{SKY} --left-keep MAG,name"), fixture(name))[0],
            json!({"name": "a <b> & c", "mag": 1.25})
        );
    }
}

#[test]
fn any_format_may_come_over_a_socket_in_pieces() {
    let (scratch, rng) = (scratch(), &mut rand_pcg::Pcg64::seed_from_u64(1));
    let array = br#" [{"ra":10.5,"dec":-0.25,"note":"\"]}\\"} , {"ra":359.25,"dec":89}]"#.to_vec();
    for bytes in STARS.map(fixture).into_iter().chain([array]) {
        let running = scratch.start("join listen://:0 sky.csv --once --within 1mas --count");
        let (mut socket, mut rest) = (super::connect(&running.listener(), ""), &bytes[..]);
        while let Some(piece) = rest
            .split_off(..rng.random_range(1..=bytes.len() / 50).min(rest.len()))
            .filter(|it| !it.is_empty())
        {
            socket.write_all(piece).unwrap();
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
        drop(socket);
        assert_eq!(running.finish().ok(), ["2"]);
    }
}

#[test]
fn fits_columns_are_scaled_and_in_their_own_units() {
    let ids = ["739260766315010006", "739260766315010007"];
    assert_eq!(lefts(&format!("{SKY} --emit ids"), fixture("ascii.fits")), ids);
    assert_eq!(
        lefts(SKY, fixture("odd.fits")),
        [
            json!({"source_id": ids[0], "ra": 0.7, "dec": -0.25, "seen": 7, "is_new": true, "flux": [1.5, null]}),
            json!({"source_id": ids[1], "ra": 23.95, "dec": 89.0, "seen": 40000, "is_new": false, "flux": [2.0, 3.0]}),
        ]
    );
}

#[test]
fn masks_and_units_are_applied_as_astropy_saves_them() {
    for name in ["masked.parquet", "masked.ecsv"] {
        let ids: Vec<_> = lefts(SKY, fixture(name)).iter().map(|it| it["id"].clone()).collect();
        assert_eq!(ids, ["seen"], "{name}");
    }
    let votable = r#"<VOTABLE><TABLE><FIELD name="ra" datatype="double" unit="15deg"/>
        <FIELD name="dec" datatype="double" unit="deg"/>
        <DATA><TABLEDATA><TR><TD>0.7</TD><TD>-0.25</TD></TR></TABLEDATA></DATA></TABLE></VOTABLE>"#;
    assert_eq!(lefts(SKY, votable).len(), 1);
}

const RA_DEC: &str = r#"<FIELD name="ra" datatype="double"/><FIELD name="dec" datatype="double"/>"#;

fn votable(fields: &str, data: &str) -> String {
    format!("<VOTABLE><TABLE>{fields}<DATA>{data}</DATA></TABLE></VOTABLE>")
}

fn one_row(cells: &[&str]) -> String {
    format!("<TABLEDATA><TR><TD>{}</TD></TR></TABLEDATA>", cells.join("</TD><TD>"))
}

/// The bytes of the star `p`, and of another cell.
fn star_and(cell: &[u8]) -> Vec<u8> {
    [&10.5f64.to_be_bytes(), &(-0.25f64).to_be_bytes(), cell].concat()
}

fn stream(cell: &[u8]) -> String {
    format!("<BINARY><STREAM>{}</STREAM></BINARY>", BASE64_STANDARD.encode(star_and(cell)))
}

/// A table of that one row, whose third column the `cards` describe.
fn fits(cards: &str, cell: &[u8]) -> Vec<u8> {
    let header = |cards: &str| {
        let card = |(key, value)| format!("{key:8}= {value:70}");
        let cards: String =
            cards.split(';').filter_map(|it| it.split_once('=')).map(card).collect();
        format!("{:2880}", cards + "END").into_bytes()
    };
    let row = star_and(cell);
    let table = format!(
        "XTENSION='BINTABLE';NAXIS=2;NAXIS1={};NAXIS2=1;TFIELDS=3;TTYPE1='ra';TFORM1='D';TTYPE2='dec';TFORM2='D';{cards}",
        row.len()
    );
    [header("SIMPLE=T;NAXIS=0"), header(&table), row].concat()
}

#[test]
fn times_count_from_the_origin_that_a_table_declares() {
    let join = format!("{SKY} --span 0");
    for (cards, numbers) in [
        ("TUNIT3='d';MJDREF=60999.5", &[0.5f64][..]),
        ("MJDREFI=60999;MJDREFF=0.5;TIMEZERO=21600", &[21_600.0]),
        ("TIMEUNIT='d';DATEREF='2025-11-20'", &[1.0]),
        ("TUNIT3='BJD - 2457000, days';BJDREFI=2457000", &[4000.5]),
        ("TUNIT3='d';TCTYP3='UTC';JDREF=0.0", &[2_461_001.0, -0.5]),
    ] {
        let cell: Vec<u8> = numbers.iter().flat_map(|it| it.to_be_bytes()).collect();
        let table = fits(&format!("TTYPE3='TIME';TFORM3='{}D';{cards}", numbers.len()), &cell);
        assert_eq!(lefts(&join, table).len(), 1, "{cards}");
    }
    let days = |more: &str, cell| {
        let fields =
            format!(r#"{more}{RA_DEC}<FIELD name="time" datatype="double" unit="d" ref="ts"/>"#);
        votable(&fields, &one_row(&["10.5", "-0.25", cell]))
    };
    assert_eq!(lefts(&join, days(r#"<TIMESYS ID="ts" timeorigin="2461000"/>"#, "0.5")).len(), 1);
    assert_eq!(lefts(&format!("{join} --left-time-format mjd"), days("", "61000")).len(), 1);
    let scratch = scratch();
    scratch.write("in", days("", "0.5"));
    scratch.run(&join).expect(2, &["origin", "--left-time-format"]);
}

#[test]
fn numbers_that_may_be_dates_or_times_of_day_need_a_flag() {
    let scratch = scratch();
    let join = "join in --self --within 1m --span 1h --count";
    let typed = votable(
        r#"<FIELD name="lon" datatype="int"/><FIELD name="lat" datatype="int"/><FIELD name="t" datatype="int"/>"#,
        &one_row(&["1", "2", "20260102"]),
    );
    for (text, flag, pairs) in [
        ("lon,lat,time\n1,2,20260102\n1,2,20260105\n", "--time-format %Y%m%d", "0"),
        (r#"{"lon":1,"lat":2,"t":202601020304}"#, "--time-format %Y%m%d%H%M", "0"),
        (&typed, "--time-format %Y%m%d", "0"),
        (
            "lon,lat,date,time\n1,2,2026-01-02,1430\n1,2,2026-01-03,1430\n",
            "--fields time=date+time",
            "0",
        ),
    ] {
        scratch.write("in", text);
        let said = scratch.run(join).expect(2, &[]).messages;
        assert!(said.replace('\'', "").contains(flag), "{said}");
        assert_eq!(scratch.run(&format!("{join} {flag}")).ok(), [pairs]);
    }
    for counter in [
        "lon,lat,time\n1,2,20260099\n1,2,20260100\n1,2,20260101\n",
        "x,y,time\n1,2,20260101\n1,2,20260102\n1,2,20260103\n",
        "lon,lat,date,time\n1,2,,1767323040\n1,2,,1767323041\n1,2,,1767323042\n",
    ] {
        scratch.write("in", counter);
        let join = if counter.starts_with('x') { &join.replace("1m", "1") } else { join };
        assert_eq!(scratch.run(join).ok(), ["3"]);
    }
}

#[test]
fn a_votable_is_read_as_xml_is() {
    let row = "<TR><TD>10.5</TD><TD>-0.25</TD></TR";
    let rows = format!(
        "<TABLEDATA>{row}\n><!--{row}>{row}></TABLEDATA>-->{row} ><TR><TD><![CDATA[10.5]]></TD><TD>-0.25</TD></TR></TABLEDATA>"
    );
    let star = json!({"ra": 10.5, "dec": -0.25});
    assert_eq!(lefts(SKY, votable(RA_DEC, &rows)), vec![star.clone(); 3]);

    let swapped = r#"<FIELD name="dec" datatype="double"/><FIELD name="ra" datatype="double"/>"#;
    let referring = format!(
        r#"<VOTABLE><TABLE ID="a">{RA_DEC}</TABLE><TABLE>{swapped}</TABLE><TABLE ref="a"><DATA><TABLEDATA>{row}></TABLEDATA></DATA></TABLE></VOTABLE>"#
    );
    assert_eq!(lefts(SKY, referring), [star]);

    let latin1 = |text: String| text.chars().map(|it| it as u8).collect::<Vec<_>>();
    let described = votable(&format!("<DESCRIPTION>Ångström</DESCRIPTION>{RA_DEC}"), &rows);
    assert_eq!(lefts(SKY, latin1(described)).len(), 3);
    let scratch = scratch();
    scratch.write("in", latin1(votable(r#"<FIELD name="Å" datatype="int"/>"#, "")));
    scratch.run(SKY).expect(1, &["field 1", "save it as UTF-8"]);
}

#[test]
fn a_cone_search_that_failed_is_no_empty_catalogue() {
    let scratch = scratch();
    for element in ["INFO", r#"PARAM datatype="char""#] {
        let error = format!(r#"<{element} name="Error" value="Invalid SR"/>"#);
        scratch.write("in", format!("<VOTABLE>{error}</VOTABLE>"));
        scratch.run(SKY).expect(1, &["Invalid SR"]);
        assert_eq!(lefts(SKY, votable(&(error + RA_DEC), &one_row(&["10.5", "-0.25"]))).len(), 1);
    }
}

#[test]
fn cells_are_read_as_their_fields_declare() {
    let with = |field: &str, data: &str| {
        votable(&format!(r#"{RA_DEC}<FIELD name="c" {field}</FIELD>"#), data)
    };
    let cell = |table: &[u8]| lefts(SKY, table)[0]["c"].clone();
    let text = |cell| one_row(&["10.5", "-0.25", cell]);
    for data in [text("-999.90"), stream(&(-999.9f32).to_be_bytes())] {
        let table = with(r#"datatype="float"><VALUES null="-999.9"/>"#, &data);
        assert_eq!(cell(table.as_bytes()), Value::Null);
    }
    for table in [
        with(r#"datatype="char" arraysize="3x2">"#, &text("ab cde")).into(),
        with(r#"datatype="char" arraysize="3x2">"#, &stream(b"ab\0cde")).into(),
        fits("TTYPE3='c';TFORM3='6A';TDIM3='(3,2)'", b"ab\0cde"),
    ] {
        assert_eq!(cell(&table), json!(["ab", "cde"]));
    }

    let pairs = |length| {
        with(r#"datatype="short" arraysize="2x*">"#, &stream(&[0, 0, 0, length, 0, 7, 0, 8]))
    };
    for (writer, length) in [("VOTable written by STIL", 2), ("Produced with astropy", 1)] {
        assert_eq!(cell(format!("<!-- {writer} -->{}", pairs(length)).as_bytes()), json!([7, 8]));
    }
    let scratch = scratch();
    scratch.write("in", pairs(2));
    scratch.run(SKY).expect(1, &["\"c\"", "TABLEDATA"]);

    let in_degrees = RA_DEC.replace(r#""double""#, r#""char" arraysize="*" unit='"d:m:s"'"#);
    assert_eq!(lefts(SKY, votable(&in_degrees, &one_row(&["10:30:00", "-00:15:00"]))).len(), 1);
}

#[test]
fn an_ipac_row_may_lack_its_blank_cells_but_not_its_end() {
    let table = "|  ra  | dec  | name |\n|double|double| char |\n  10.5  -0.25";
    assert_eq!(lefts(SKY, format!("{table}\n")), [json!({"ra": 10.5, "dec": -0.25, "name": null})]);
    scratch().pipe("join - sky.csv --within 1mas", table).expect(3, &["cut short"]);
}

#[test]
fn packing_that_is_not_read_is_named() {
    let scratch = scratch();
    for (bytes, said) in [
        (&b"\xfd7zXZ\0\0\x04"[..], "packed with xz"),
        (b"BZh91AY&SY", "packed with bzip2"),
        // An empty frame with a window of 1 GiB.
        (b"\x28\xb5\x2f\xfd\0\xa0\x01\0\0", "in: its zstd window is over 128 MiB"),
    ] {
        scratch.write("in", bytes);
        scratch.run(SKY).expect(1, &[said]);
    }
}

#[test]
fn a_misspelled_field_or_a_stray_secret_gets_a_safe_message() {
    let scratch = scratch();
    scratch.write("in", "{\"ra\":10.5,\"dec\":-0.25}\n");
    scratch
        .run(&format!("{SKY} --left-keep mga"))
        .expect(0, &["first record has no field \"mga\""]);
    scratch.run(&format!("{SKY} -o out.gpkg")).expect(2, &["does not write .gpkg"]);
    for arguments in [&format!("{SKY} sasl.password=hush"), "inspect mqtt:/me:hush@127.0.0.1/x"] {
        let said = scratch.run(arguments).messages;
        assert!(said.contains("error") && !said.contains("hush"), "{said}");
    }
}

#[test]
fn parquet_has_structs_lists_times_and_geometries() {
    let nested = format!("{SKY} --left-fields ra=at.ra,dec=at.dec --span 100d");
    assert_eq!(
        lefts(&nested, fixture("nested.parquet")),
        [
            json!({"at.ra": 10.5, "at.dec": -0.25, "time": "2026-01-02T03:04:00Z", "bands": [{"name": "g", "mag": 1.5}]})
        ]
    );
    assert_eq!(
        lefts(&format!("{nested} --left-keep cutout"), fixture("nested.parquet")),
        [json!({"cutout": "AAE="})]
    );

    assert_eq!(lefts(&format!("{EARTH} --emit ids"), fixture("places.parquet")), ["p", "b"]);
    assert_eq!(lefts(EARTH, fixture("places.parquet"))[0]["shape"], "POINT(1 2)");
    assert_eq!(lefts(&format!("{EARTH} --emit ids"), fixture("places_native.parquet")), ["b"]);
    let scratch = scratch();
    scratch.write("in", fixture("places_projected.parquet"));
    scratch.run(EARTH).expect(2, &["projected", "Pseudo-Mercator", "--space plane"]);
    assert_eq!(scratch.run("join in in --space plane --count").ok(), ["2"]);
}

#[test]
fn parquet_has_uuids_and_far_times() {
    let (uuid, never) = ("f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff", "9999-12-31T00:00:00Z");
    assert_eq!(
        lefts(EARTH, fixture("int96.parquet")),
        [
            json!({"id": uuid, "lon": 1.0, "lat": 2.0, "batch": uuid, "time": "2026-01-02T03:04:00Z", "ends": [never], "valid.to": never})
        ]
    );
}

#[cfg(feature = "parquet")]
mod geometries {
    use parquet::basic::{LogicalType, Repetition};
    use parquet::data_type::ByteArrayType;
    use parquet::file::metadata::KeyValue;
    use parquet::file::writer::SerializedFileWriter;
    use parquet::schema::types::Type;

    use super::*;

    /// One geometry, in a column that has a type of Parquet's own, or else GeoParquet's metadata.
    fn parquet_of(wkb: &[u8], declared: Result<LogicalType, Value>) -> Vec<u8> {
        let column = Type::primitive_type_builder("shape", parquet::basic::Type::BYTE_ARRAY)
            .with_repetition(Repetition::REQUIRED)
            .with_logical_type(declared.clone().ok());
        let schema =
            Type::group_type_builder("row").with_fields(vec![column.build().unwrap().into()]);
        let mut file = SerializedFileWriter::new(
            Vec::new(),
            schema.build().unwrap().into(),
            Default::default(),
        )
        .unwrap();
        if let Err(mut shape) = declared {
            shape["encoding"] = "WKB".into();
            let geo = json!({"primary_column": "shape", "columns": {"shape": shape}});
            file.append_key_value_metadata(KeyValue::new("geo".into(), geo.to_string()));
        }
        let mut group = file.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&[wkb.to_vec().into()], None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        file.into_inner().unwrap()
    }

    #[test]
    fn parquet_geometries_must_be_in_degrees_with_straight_edges() {
        let place = [1f64, 2.0].map(f64::to_le_bytes).concat();
        let point = [&[1, 1, 0, 0, 0][..], &place].concat();
        let line = [&[1, 2, 0, 0, 0, 2, 0, 0, 0][..], &place, &[0; 16]].concat();
        let geometry = |crs: &str| Ok(LogicalType::geometry(Some(crs.into())));
        let geography = Ok(LogicalType::geography(None, None));
        let spherical = Err(json!({"edges": "spherical"}));
        let grads = json!({"coordinate_system": {"axis": [{"unit": {"name": "grad"}}]}});
        let ferro = json!({"datum": {"prime_meridian": {"longitude": -17.67}}});
        for (wkb, declared) in [
            (&line, geometry("EPSG:4326")),
            (&point, geography.clone()),
            (&point, spherical.clone()),
        ] {
            assert_eq!(lefts(EARTH, parquet_of(wkb, declared)).len(), 1);
        }
        let scratch = scratch();
        for (wkb, declared, said) in [
            (&point, geometry(r#"{"type":"ProjectedCRS"}"#), "projected"),
            (&point, geometry("EPSG:3857"), "EPSG:3857"),
            (&point, Err(json!({"crs": grads})), "not in degrees"),
            (&point, Err(json!({"crs": ferro})), "from Greenwich"),
            (&line, geography, "great circles"),
            (&line, spherical, "great circles"),
        ] {
            scratch.write("in", parquet_of(wkb, declared));
            scratch.run(EARTH).expect(2, &[said, "--space"]);
            assert_eq!(scratch.run(&format!("{EARTH} --space earth")).ok().len(), 1);
        }
    }
}

#[test]
fn ztf_alerts_lose_their_cutouts_unless_those_are_named() {
    let join = format!("{SKY} --left-preset ztf --span 0");
    let sighting = |ra: f64| json!({"jd": 2461000.5, "ra": ra, "dec": -0.25, "mag": 19.1});
    let alert = json!({"candid": "739260766315010006", "candidate": sighting(10.5), "prv_candidates": [sighting(200.0)], "cutoutScience": {"fileName": "a.fits"}});
    let containers = ["null", "deflate", "snappy", "zstandard"]
        .map(|codec| fixture(&format!("ztf_{codec}.avro")));
    assert_eq!(lefts(&join, containers.concat()), vec![alert; 4]);
    assert_eq!(
        lefts(&format!("{join} --left-keep candidate.mag,cutoutScience"), &containers[0]),
        [
            json!({"candidate": {"mag": 19.1}, "cutoutScience": {"fileName": "a.fits", "stampData": "AAE="}})
        ]
    );
    scratch()
        .pipe("join - sky.csv --within 1mas", &containers[0])
        .expect(2, &["--left-preset ztf"]);
}

/// Serves these answers by path, to requests that have this header.
pub fn registry(answers: Vec<(&'static str, Value)>, header: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map(Result::unwrap);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (status, body) =
                match answers.iter().find(|it| request.starts_with(&format!("GET {} ", it.0))) {
                    _ if !request.contains(header) => (401, String::new()),
                    Some((_, answer)) => (200, answer.to_string()),
                    None => (404, String::new()),
                };
            write!(
                socket,
                "HTTP/1.1 {status} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    address
}

#[test]
fn rubin_frames_are_read_with_the_schema_from_the_registry() {
    let schema: Value = serde_json::from_slice(&fixture("rubin.avsc")).unwrap();
    let (mut referring, source) = (schema.clone(), &schema["fields"][0]["type"]);
    referring["fields"][0]["type"] = "diaSource".into();
    let answers = vec![
        ("/whole/schemas/ids/900", json!({"schema": schema.to_string()})),
        (
            "/parts/schemas/ids/900",
            json!({"schema": referring.to_string(), "references": [{"name": "diaSource", "subject": "source", "version": 2}, {"name": "diaSource", "subject": "source", "version": -1}]}),
        ),
        ("/parts/subjects/source/versions/-1", json!({"schema": source.to_string()})),
        ("/parts/subjects/source/versions/2", json!({"schema": source.to_string()})),
    ];
    // That is "me:hunter2".
    let address = registry(answers, "Basic bWU6aHVudGVyMg==");
    let join = |login: &str, path: &str, span: u32| {
        format!(
            "{SKY} --left-preset rubin --emit ids --span {span}s --schema-registry http://{login}@{address}/{path}"
        )
    };
    let frames = fixture("rubin.bin").repeat(2);
    // The alert's MJD is in TAI, and the star's JD in UTC.
    assert_eq!(lefts(&join("me:hunter2", "whole/", 37), &frames), ["5", "5"]);
    assert!(lefts(&join("me:hunter2", "whole", 36), &frames).is_empty());
    assert_eq!(lefts(&join("me:hunter2", "parts", 37), &frames), ["5", "5"]);

    let scratch = scratch();
    scratch.write("in", &frames);
    scratch.run(SKY).expect(2, &["--schema-registry"]);
    for (login, path, status, text) in
        [("me:hunter3", "whole", 1, "401"), ("me:hunter2", "absent", 2, "schemas/ids/900")]
    {
        assert!(
            !scratch.run(&join(login, path, 1)).expect(status, &[text]).messages.contains("hunter")
        );
    }
}

#[test]
fn json_comes_as_arrays_collections_and_sequences() {
    let point = r#"{"type":"Feature","id":"a","geometry":{"type":"Point","coordinates":[1,2,30]},"properties":{"n":"]\"{"}}"#;
    let area = r#"{"properties":{"ID":"b"},"geometry":null,"bbox":[5,5,0,7,8,9],"type":"Feature"}"#;
    let pretty = |text: &str| {
        serde_json::to_string_pretty(&serde_json::from_str::<Value>(text).unwrap()).unwrap()
    };
    let collection = format!(
        r#"{{"type":"FeatureCollection","bbox":[-180,-90,180,90],"features":[{point},{area}],"more":[{{}}]}}"#
    );
    for text in [
        format!("[{point},{area}]"),
        format!("\u{feff}[\r\n{point},\r\n{area}\r\n]\r\n"),
        format!("[{point}]\n[]\n[{area}]\n"),
        format!("{point}{area}"),
        format!("{}\n{}", pretty(point), pretty(area)),
        format!("\x1e{point}\n\x1e{area}\n"),
        format!("\x1e{}\n\x1e{}\n", pretty(point), pretty(area)),
        format!("\x1e{point}\n\x1e{}\n", pretty(area)),
        format!(r#"{{"bbox":[0,0,9,9],"features":[{point},{area}],"type":"FeatureCollection"}}"#),
        format!(r#"{{"features":[],"type":"FeatureCollection"}}{point}{area}"#),
        pretty(&collection),
        collection,
    ] {
        assert_eq!(lefts(&format!("{EARTH} --emit ids"), &text), ["a", "b"], "{text}");
        assert_eq!(lefts(EARTH, &text)[0], serde_json::from_str::<Value>(point).unwrap(), "{text}");
    }
    assert_eq!(
        lefts(&format!("{EARTH} --left-keep id,n"), point),
        [json!({"id": "a", "n": "]\"{"})]
    );

    let scratch = scratch();
    scratch.write("in", format!("[{point}, 7, {{\"lon\":}}, {area}]"));
    let finished =
        scratch.run(EARTH).expect(3, &["in, record 2: rejected", "in, record 3: rejected"]);
    assert_eq!(finished.lines.len(), 2);
    scratch.write("in", format!("{{\"lon\":1,\n{point}\n"));
    assert_eq!(scratch.run(EARTH).expect(3, &["in, line 1: rejected"]).lines.len(), 1);
}

#[test]
fn a_record_may_have_features_of_its_own() {
    let long = "0,".repeat(10_000);
    for text in [
        &format!(r#"{{"features":[{{"weights":[{long}0]}}],"id":"a","lon":1,"lat":2}}"#),
        r#"{"features":[{"name":"coordinates"}],"id":"a","lon":1,"lat":2}"#,
        r#"{"features":[{"size":NaN}],"id":"a","lon":1,"lat":2}"#,
        r#"{"id":"a","lon":1,"lat":2,"features":[{"lon":6,"lat":7}]}"#,
        r#"{"features":[{"size":1}],"id":"a","lon":1,"lat":2}"#,
        r#"{"features":[],"id":"a","lon":1,"lat":2}"#,
        r#"{"type":"Feature","id":"a","geometry":{"type":"Point","coordinates":[1,2]},"features":[{}]}"#,
    ] {
        assert_eq!(lefts(&format!("{EARTH} --emit ids"), format!("{text}\n{text}\n")), ["a", "a"]);
    }
}

#[test]
fn a_collection_whose_type_comes_last_may_start_with_a_long_feature() {
    let points = vec!["[1,2]"; 5000].join(",");
    let geometry = format!(r#"{{"coordinates":[{points}],"type":"MultiPoint"}}"#);
    for feature in [
        format!(r#"{{"geometry":{geometry},"id":"a","type":"Feature"}}"#),
        format!(
            r#"{{"properties":{{"p":"{points}"}},"id":"a","type":"Feature","geometry":{geometry}}}"#
        ),
        format!(r#"{{"p":"{points}","v":NaN,"id":"a","lon":1,"lat":2}}"#),
    ] {
        let text = format!(r#"{{"features":[{feature},{feature}],"type":"FeatureCollection"}}"#);
        assert_eq!(lefts(&format!("{EARTH} --emit ids"), text), ["a", "a"]);
    }
}

#[test]
fn a_broken_record_of_a_sequence_harms_no_other() {
    let sound = "\x1e{\"lon\":1,\n\"lat\":2}\n";
    let text = format!("\x1e{{\"id\":\n\"cut{sound}\x1e{{\"id\n{sound}\x1e{{\"lon\":1,");
    let places = ["record 1: rejected", "record 3: rejected", "record 5: rejected"];
    let finished = scratch().pipe("join - earth.csv --within 1m --count", text);
    assert_eq!(finished.expect(3, &places).lines, ["2"]);
    for broken in ["{\n \"features\": [\n  {\"n\": 1\n", "{\n \"features\": [],\n"] {
        let text = format!("{sound}\x1e{broken}{sound}{sound}");
        let finished = scratch().pipe("join - earth.csv --within 1m --count", text);
        assert_eq!(finished.expect(3, &["record 2: rejected"]).lines, ["3"]);
    }
}

#[cfg(unix)]
#[test]
fn a_link_to_nowhere_fails_a_folder_unless_it_is_hidden() {
    let scratch = scratch();
    std::fs::create_dir(scratch.path("in")).unwrap();
    scratch.write("in/a.csv", "id,lon,lat\na,1,2\n");
    std::os::unix::fs::symlink("nowhere", scratch.path("in/.#a.csv")).unwrap();
    assert_eq!(scratch.run(EARTH).ok().len(), 1);
    std::os::unix::fs::symlink("nowhere", scratch.path("in/b.csv")).unwrap();
    scratch.run(EARTH).expect(1, &["b.csv: No such file"]);
}

#[test]
fn a_polygon_that_gives_way_to_coordinates_draws_a_warning() {
    let scratch = scratch();
    let square =
        json!({"type": "Polygon", "coordinates": [[[0, 0], [3, 0], [3, 3], [0, 3], [0, 0]]]});
    let zone =
        json!({"type": "Feature", "geometry": square, "properties": {"LON": 1.5, "LAT": 1.5}});
    scratch.write("in", zone.to_string());
    assert!(scratch.run(EARTH).expect(0, &["--fields geometry=geometry"]).lines.is_empty());
    assert_eq!(scratch.run(&format!("{EARTH} --left-fields geometry=geometry")).ok().len(), 1);
}

#[test]
fn a_geometry_may_be_in_any_of_its_spellings() {
    let spellings = [
        "WKT\nPOINT (1 2)",
        "geometry\npoint z (1 2 3)",
        "geom\n\"SRID=4326;POINT(1 2)\"",
        "wkb\n0101000000000000000000F03F0000000000000040",
        "the_geom\n\\x00a0000001000010e63ff000000000000040000000000000004008000000000000",
        "id,geometry\na,\"POLYGON((0 0,3 0,3 3,0 3,0 0))\"\nb,POINT EMPTY\nc,",
        "bbox,id\n\"[0, 0, 3, 3]\",a",
        r#"{"type":"Point","coordinates":[1,2]}"#,
        r#"{"bbox":[178,-1,-178,1]}"#,
        r#"{"lon":1,"lat":2,"geometry":"POINT(50 50)"}"#,
    ];
    for text in spellings {
        assert_eq!(lefts(EARTH, text).len(), 1, "{text}");
    }
    assert_eq!(lefts(&format!("{EARTH} --left-fields geometry=2"), "a;POINT(1 2)\n").len(), 1);
    let scratch = scratch();
    let deep = ["GEOMETRYCOLLECTION(".repeat(100_000), "010700000001000000".repeat(100_000)];
    for wrong in ["POINT(1)", "0103000000ffffffff", "nowhere", &deep[0], &deep[1]] {
        scratch.write("in", format!("wkt\nPOINT(1 2)\n{wrong}\n"));
        assert_eq!(
            scratch.run(EARTH).expect(3, &["line 3: rejected: the geometry"]).lines.len(),
            1
        );
    }
}

#[test]
fn a_folder_is_its_files_in_name_order_whatever_their_formats() {
    let scratch = scratch();
    scratch.write("in/1.csv.zst", fixture("star.csv.zst"));
    scratch.write("in/2/part.parquet", fixture("stars.parquet"));
    scratch.write("in/3.txt", "# id   ra   dec\n  last  10.5  -0.25 \n");
    scratch.write("in/_SUCCESS", "no table");
    scratch.write("in/.hidden", "no table");
    let pairs = scratch.run(&format!("{SKY} --emit ids")).json();
    let (first, second) = ("739260766315010006", "739260766315010007");
    assert_eq!(
        pairs.iter().map(|pair| &pair["left"]).collect::<Vec<_>>(),
        [first, first, second, "last"]
    );
    scratch.run(&format!("{SKY} -o in/out.csv")).expect(2, &["into the folder"]);
    scratch.write("in/4.md", "Notes\n");
    scratch.run(SKY).expect(2, &["4.md", "no coordinates"]);
}

#[test]
fn a_file_that_is_cut_short_or_in_another_format_says_so() {
    let scratch = scratch();
    let array = br#"[{"ra":1,"dec":2},{"ra":1,"dec":2}]"#.to_vec();
    let fits = fixture("stars.fits");
    let others = [
        "stars_tabledata.vot",
        "stars_binary2.vot",
        "stars.parquet",
        "ztf_null.avro",
        "star.csv.zst",
    ];
    for whole in others.map(fixture).into_iter().chain([array, fits[..fits.len() - 2800].into()]) {
        for len in [whole.len() / 3, whole.len() - 9] {
            scratch.write("in", &whole[..len]);
            scratch.run(SKY).expect(1, &["error: in: ", "cut short"]);
        }
    }
    for (extension, name) in [
        ("fits", "FITS"),
        ("vot", "VOTable"),
        ("parquet", "Parquet"),
        ("avro", "Avro"),
        ("ecsv", "ECSV"),
        ("ipac", "IPAC"),
    ] {
        scratch.write(&format!("in.{extension}"), "Service unavailable\nTry later\n");
        scratch
            .run(&SKY.replace(" in ", &format!(" in.{extension} ")))
            .expect(1, &["is not", name]);
    }
    scratch.write(
        "in",
        r#"<VOTABLE><INFO name="QUERY_STATUS" value="ERROR">No such table</INFO></VOTABLE>"#,
    );
    scratch.run(SKY).expect(1, &["No such table"]);
}

#[test]
fn no_damage_makes_a_panic() {
    let (scratch, rng) = (scratch(), &mut rand_pcg::Pcg64::seed_from_u64(2));
    for name in STARS.into_iter().chain([
        "odd.fits",
        "ascii.fits",
        "nested.parquet",
        "ztf_null.avro",
        "star.csv.zst",
    ]) {
        for _ in 0..20 {
            let mut bytes = fixture(name);
            let busy: Vec<usize> =
                (0..bytes.len()).filter(|&at| !b" \0".contains(&bytes[at])).collect();
            for _ in 0..3 {
                bytes[busy[rng.random_range(0..busy.len())]] =
                    [rng.random(), b'9', 0xff][rng.random_range(0..3)];
            }
            scratch.write("in", bytes);
            let finished = scratch.run(SKY);
            assert!(
                finished.status <= 3 && !finished.messages.contains("thread died"),
                "{name}: {}",
                finished.messages
            );
        }
    }
}

#[test]
fn results_come_back_from_every_format_they_are_written_in() {
    let scratch = scratch();
    // The second column turns out to be text only after the first batch.
    let rows: String = (0..30_000)
        .map(|at| format!("{at},{at},10.5,-0.25,2461000.5,{}\n", ["7", "1.5", ""][at % 3]))
        .collect();
    scratch
        .write("in", format!("id,code,ra,dec,jd,mag\n{rows}last,0454,10.5,-0.25,2461000.5,NaN\n"));
    for (name, flags) in [
        ("out.parquet", ""),
        ("out.csv", ""),
        ("out.geojson", "--space sky"),
        ("out.geojsonl", "--space sky"),
    ] {
        scratch.run(&format!("{SKY} --span 1s -o {name}")).ok();
        let again = format!("join {name} sky.csv --within 1mas --span 0 {flags}");
        let ids = scratch.run(&format!("{again} --emit ids --left-fields id=left.code")).json();
        assert_eq!(
            (ids.len(), &ids[1]["left"], &ids[30_000]["left"]),
            (30_001, &json!("1"), &json!("0454")),
            "{name}"
        );
    }
    let typed = &scratch.run("join out.parquet sky.csv --within 1mas --limit 1").json()[0]["left"];
    assert_eq!(
        [&typed["left.id"], &typed["left.code"], &typed["left.mag"], &typed["time"]],
        [&json!("0"), &json!("0"), &json!(7.0), &json!("2025-11-21T00:00:00Z")]
    );

    let collection: Value = serde_json::from_str(&scratch.read("out.geojson")).unwrap();
    assert_eq!(
        collection["features"][7]["geometry"],
        json!({"type": "Point", "coordinates": [10.5, -0.25]})
    );
    scratch.write("in", "ra,dec\n");
    let empty = scratch.run(&format!("{SKY} --to geojson")).ok().concat();
    assert_eq!(empty, r#"{"type":"FeatureCollection","features":[]}"#);
    scratch.run(&format!("{SKY} -o out.parquet")).ok();
    assert_eq!(scratch.run("join out.parquet sky.csv --within 1mas --count").ok(), ["0"]);
}

#[test]
fn inspect_says_what_it_sees() {
    let scratch = scratch();
    scratch.write("in", fixture("stars.fits"));
    assert_eq!(
        scratch.run("inspect in").ok(),
        [
            "format   FITS",
            "fields   source_id, name, mjd, ra, dec, mag, seen",
            "roles    ra, dec; id: source_id; time: mjd",
            "space    sky",
            "records  3, 1 with no position",
            "extent   ra 359.25 to 10.5, dec -0.25 to 89",
            "times    2025-11-21T12:00:00Z to 2025-11-22T00:00:00Z",
        ]
    );
    let lost = scratch.pipe("inspect -", "east,up\n1,2\n").ok();
    assert!(lost[0].ends_with("east, up") && lost[1].contains("--fields"), "{lost:?}");
    let unclear = scratch.pipe("inspect -", "lon,lat,time\n-170,0,01/02/2026\n170,0,\n5,1,\n").ok();
    assert!(
        unclear[5].ends_with("lon -170 to 170, lat 0 to 1") && unclear[6].contains("--time-format"),
        "{unclear:?}"
    );
    assert!(scratch.run("completions bash").ok().concat().contains("--left-preset"));
}

#[test]
fn a_csv_file_may_start_like_another_format() {
    for first in ["PAR1", "\\id", "|id"] {
        let scratch = Scratch::with(&[("odd.csv", &format!("{first},x,y\n1,0,0\n"))]);
        assert_eq!(
            scratch.run("join odd.csv odd.csv --within 1 --count").expect(0, &[]).lines,
            ["1"]
        );
    }
}
