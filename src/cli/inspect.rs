//! `conjunct inspect`: what an input holds, in words.

use indicatif::HumanCount;

use crate::failure::{Failure, Notify, Outcome};
use crate::io::chunk::Fate;
use crate::io::fields::time::iso;
use crate::io::spaces::SpaceKind;
use crate::job::Inspection;
use crate::pipeline::{self, Survey};

/// The report, and whether any record was rejected.
pub fn report(inspection: &Inspection, notify: &Notify) -> Outcome<(String, bool)> {
    let Inspection { input, limit, threads } = inspection;
    let (lines, is_flawed) = match pipeline::survey(input, *limit, *threads, notify) {
        Ok(survey) => (describe(&survey), survey.tally.count(None, Fate::Rejected) > 0),
        // Learning the fields is what it is for.
        Err(Failure::NoPosition { advice, fields, .. }) => {
            (vec![("fields", list(&fields)), ("roles", format!("no position; {advice}"))], false)
        }
        Err(failure) => return Err(failure),
    };
    Ok((lines.iter().map(|(label, text)| format!("{label:<8} {text}\n")).collect(), is_flawed))
}

fn list(fields: &[String]) -> String {
    fields
        .iter()
        .map(|name| name.replace(char::is_control, "\u{fffd}"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn describe(survey: &Survey) -> Vec<(&'static str, String)> {
    let Survey { schema, tally, outlines, time_flaw, is_whole, .. } = survey;
    let mut records =
        format!("{}{}", if *is_whole { "" } else { "the first " }, HumanCount(tally.read(None)));
    let fates = [(Fate::Skipped, "with no position"), (Fate::Rejected, "rejected")];
    let counts = fates.map(|(fate, words)| (tally.count(None, fate), words));
    let shapes = [
        (tally.rectangles.saturating_sub(*outlines), "rectangles"),
        (*outlines, "polygons or lines"),
    ];
    for (count, words) in shapes.into_iter().chain(counts).filter(|it| it.0 > 0) {
        records += &format!(", {} {words}", HumanCount(count));
    }
    let Some(schema) = schema else { return vec![("records", records)] };
    let space = match schema.space {
        SpaceKind::Plane => "plane",
        SpaceKind::Volume => "plane, with depth",
        SpaceKind::Earth => "earth",
        SpaceKind::Sky => "sky",
    };
    let extent = survey.extent().map_or("none".into(), |[min, max]| {
        let range = |(axis, name)| format!("{name} {} to {}", min[axis], max[axis]);
        schema.space.axes().iter().enumerate().map(range).collect::<Vec<String>>().join(", ")
    });
    let times = match (tally.times, time_flaw) {
        (Some((first, last)), Some(flaw)) => {
            format!("{} to {}, but in some records {}", iso(first), iso(last), flaw.cause)
        }
        (Some((first, last)), None) => format!("{} to {}", iso(first), iso(last)),
        (None, Some(flaw)) if schema.has_time => {
            format!("unclear: {}", flaw.cause)
        }
        (None, _) => "none".into(),
    };
    vec![
        ("format", schema.format.into()),
        ("fields", list(&schema.fields)),
        ("roles", schema.description.clone()),
        ("space", space.into()),
        ("records", records),
        ("extent", extent),
        ("times", times),
    ]
}
