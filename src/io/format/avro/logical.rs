//! The logical types whose stored values would mislead: dates, decimals and UUIDs.
//!
//! The library hides which values those are, and fails on long decimals. So each such type becomes
//! a record with one field, whose name says what it holds. That changes nothing in the encoding.

use serde_json::{Value as Json, json};

/// No true name starts so.
const MARK: char = '\0';
/// The most bytes in a decimal, and the most digits after its point.
const LONGEST_DECIMAL: usize = 512;

#[derive(Clone, Copy)]
pub enum Logical {
    Date,
    Uuid,
    Decimal { scale: usize },
}

/// A schema with those types marked.
pub fn marked(schema: &str) -> String {
    let Ok(mut parsed) = serde_json::from_str(schema) else { return schema.into() };
    mark(&mut parsed, &mut 0);
    parsed.to_string()
}

fn mark(schema: &mut Json, count: &mut usize) {
    let object = match schema {
        Json::Array(branches) => return branches.iter_mut().for_each(|it| mark(it, count)),
        Json::Object(object) => object,
        _ => return,
    };
    for (key, inner) in object.iter_mut() {
        match (key.as_str(), inner) {
            ("type" | "items" | "values", inner) => mark(inner, count),
            ("fields", Json::Array(fields)) => {
                fields
                    .iter_mut()
                    .filter_map(|it| it.get_mut("type"))
                    .for_each(|it| mark(it, count));
            }
            _ => {}
        }
    }
    let kind = match [&schema["logicalType"], &schema["type"]].map(Json::as_str) {
        [Some("date"), Some("int")] => "date".into(),
        [Some("uuid"), Some("fixed")] => "uuid".into(),
        [Some("decimal"), Some("bytes" | "fixed")] => {
            schema["scale"].as_u64().unwrap_or(0).to_string()
        }
        _ => return,
    };
    *count += 1;
    let fresh = json!(format!("conjunct.logical{count}"));
    // A fixed type may be used again by its name, so the record takes that.
    let (name, stored) = match &schema["type"] {
        fixed if fixed == "fixed" => {
            (&schema["name"], json!({"type": fixed, "name": fresh, "size": schema["size"]}))
        }
        other => (&fresh, other.clone()),
    };
    let fields = json!([{"name": format!("{MARK}{kind}"), "type": stored}]);
    *schema =
        json!({"type": "record", "name": name, "namespace": schema["namespace"], "fields": fields});
}

impl Logical {
    pub fn of_field(name: &str) -> Option<Self> {
        Some(match name.strip_prefix(MARK)? {
            "date" => Self::Date,
            "uuid" => Self::Uuid,
            scale => Self::Decimal { scale: scale.parse().ok()? },
        })
    }
}

pub fn date(days: i64) -> Option<String> {
    let days = jiff::Span::new().try_days(days).ok()?;
    Some(jiff::civil::date(1970, 1, 1).checked_add(days).ok()?.to_string())
}

/// The digits of a big-endian number in two's complement, with `scale` of them after a point.
pub fn decimal(bytes: &[u8], scale: usize) -> Option<Vec<u8>> {
    if bytes.len().max(scale) > LONGEST_DECIMAL {
        return None;
    }
    let is_negative = bytes.first().is_some_and(|&first| first >= 0x80);
    // The least digit comes first.
    let mut digits = vec![0; scale + 1];
    let mut multiply_and_add = |factor: u32, mut carry: u32| {
        for digit in &mut digits {
            carry += u32::from(*digit) * factor;
            (*digit, carry) = ((carry % 10) as u8, carry / 10);
        }
        while carry > 0 {
            digits.push((carry % 10) as u8);
            carry /= 10;
        }
    };
    for &byte in bytes {
        multiply_and_add(256, if is_negative { !byte } else { byte }.into());
    }
    multiply_and_add(1, is_negative.into());
    let mut text: Vec<u8> = digits.iter().map(|digit| b'0' + digit).collect();
    text.splice(scale..scale, (scale > 0).then_some(b'.'));
    text.extend(is_negative.then_some(b'-'));
    text.reverse();
    Some(text)
}
