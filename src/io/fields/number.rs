//! Numbers as people write them.

use super::digits::Digits;
use crate::failure::quoted;
use crate::io::chunk::Flaw;

/// What a comma inside a number can mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comma {
    /// Semicolons separate the cells, so it is the decimal mark.
    Decimal,
    /// It may also separate thousands.
    Unclear,
}

/// Whether a cell says that there is no value.
#[inline]
pub fn is_blank(text: &[u8]) -> bool {
    const BLANKS: [&str; 7] = ["", "null", "nan", "none", "na", "n/a", "--"];
    text.first().is_none_or(|first| !first.is_ascii_digit())
        && BLANKS.iter().any(|blank| blank.as_bytes().eq_ignore_ascii_case(text))
}

/// A number in plain or scientific notation, which may be NaN or infinite.
#[inline(always)]
pub fn plain(text: &[u8]) -> Option<f64> {
    #[inline(never)]
    fn in_general(text: &[u8]) -> Option<f64> {
        fast_float2::parse(text).ok()
    }
    Some(Digits::of(text).value()).filter(|it| !it.is_nan()).or_else(|| in_general(text))
}

/// A number with a decimal comma or a typographic minus, respelled for [`plain`].
pub fn respell(text: &[u8], comma: Comma) -> Result<String, Flaw> {
    let text = String::from_utf8_lossy(text).replace('\u{2212}', "-");
    if let Some((whole, fraction)) = text.trim_start_matches(['-', '+']).split_once(',')
        && comma == Comma::Unclear
        && (1..=3).contains(&whole.len())
        && fraction.len() == 3
        && !whole.starts_with('0')
    {
        let text = quoted(&text);
        return Err(format!("the comma in {text} may mark decimals or thousands; use a point for decimals, and no mark for thousands").into());
    }
    Ok(text.replacen(',', ".", 1))
}

/// Degrees or hours from `12 34 56.7`, `-00:01:30`, `12h34m56.7s` or `-0°01′30″`, and whether the
/// text says that it is in degrees.
pub fn sexagesimal(text: &str) -> Option<(f64, bool)> {
    let unsigned = text.trim_prefix(['-', '+']);
    let marks = [' ', ':', 'h', 'd', 'm', 's', '°', '\'', '"', '′', '″'];
    let parts: Vec<&str> = unsigned.split(marks).filter(|part| !part.is_empty()).collect();
    let (last, leading) =
        parts.split_last().filter(|(_, leading)| matches!(leading.len(), 1 | 2))?;
    let is_whole = |part: &str| part.len() <= 3 && part.bytes().all(|byte| byte.is_ascii_digit());
    if !leading.iter().all(|part| is_whole(part)) || !is_whole(last.split('.').next()?) {
        return None;
    }
    let mut seconds = 0.0;
    for (part, weight) in parts.iter().zip([3600.0, 60.0, 1.0]) {
        // Sixty seconds is what rounding sometimes prints.
        let value = plain(part.as_bytes()).filter(|&value| weight == 3600.0 || value <= 60.0)?;
        seconds += value * weight;
    }
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    Some((sign * seconds / 3600.0, text.contains(['d', '°'])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_rounds_as_the_standard_library_does() {
        for step in 0..100_000u64 {
            let digits = (step.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (step % 60)).to_string();
            let (whole, fraction) = digits.split_at(step as usize % digits.len());
            let text = format!("{}{whole}.{fraction}", ["", "-"][step as usize % 2]);
            assert_eq!(plain(text.as_bytes()), text.parse().ok(), "{text}");
        }
        for text in ["1234", "1234.", ".1234", "123456789012345", "12e+34", "+123"] {
            assert_eq!(plain(text.as_bytes()), text.parse().ok(), "{text}");
        }
        for wrong in ["", "-", ".", "1.2.3", "12-34", "--1234", "12:34", "12/34", "123é", "1 234"]
        {
            assert_eq!(plain(wrong.as_bytes()), None, "{wrong}");
        }
    }

    #[test]
    fn sexagesimal_keeps_the_sign_of_zero_degrees() {
        assert_eq!(sexagesimal("-00:01:30"), Some((-0.025, false)));
        assert_eq!(sexagesimal("-0°01′30″"), Some((-0.025, true)));
        assert_eq!(sexagesimal("+12h30m"), Some((12.5, false)));
        for wrong in ["12", "1 61 0", "1.5 30", "1 2 3 4", "1 -2", "1 234", "12:xx"] {
            assert_eq!(sexagesimal(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn a_comma_that_could_mark_thousands_is_not_guessed_at() {
        assert_eq!(respell(b"1,234", Comma::Decimal).unwrap(), "1.234");
        assert!(respell(b"-1,234", Comma::Unclear).is_err());
        for (clear, meant) in [("0,234", "0.234"), ("1,23", "1.23"), ("1234,567", "1234.567")] {
            assert_eq!(respell(clear.as_bytes(), Comma::Unclear).unwrap(), meant);
        }
    }
}
