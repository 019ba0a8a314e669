//! Astronomers' tables: FITS, VOTable and IPAC.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{SKY, lefts, scratch};
use crate::program::fixture;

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
