//! Expressions over fields. exmex parses and runs them; what the values mean is decided here.

use std::cmp::Ordering;
use std::str::FromStr;

use exmex::{BinOp, Express, FlatEx, MakeOperators, Operator};
use smol_str::SmolStr;

use super::number::{self, Comma};
use super::time::{Setting, TimeFormat, Zone};
use super::value::Value;
use super::{enrol, is_key};
use crate::failure::quoted;
use crate::record::Time;

const LONGEST: usize = 4096;

#[derive(Clone, Debug, Default)]
enum Term {
    /// It spreads through arithmetic and comparisons, as SQL's null does.
    #[default]
    Missing,
    /// The result of a comparison was used as a number.
    Misused,
    Truth(bool),
    Number(f64),
    /// Text, with its value if it is numeric.
    Text(SmolStr, Option<f64>, Origin),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Plain,
    Quotes,
    /// A field such as `hex`.
    Key,
    /// A cell such as `NA`, which is missing unless it is compared with quoted text.
    Placeholder,
}

/// Literals reach exmex as variables, so it never has to parse one.
impl FromStr for Term {
    type Err = ();

    fn from_str(_: &str) -> Result<Self, ()> {
        Err(())
    }
}

impl From<Value<'_>> for Term {
    #[inline]
    fn from(value: Value) -> Self {
        match value {
            Value::Bool(truth) => Self::Number(truth.into()),
            Value::Int(whole) | Value::Serial(whole) if whole.unsigned_abs() <= 1 << 53 => {
                Self::Number(whole as f64)
            }
            Value::Double(number) => Self::number(number),
            // By its digits, so that a float 0.1 equals the 0.1 that the user types.
            Value::Single(_) => number::plain(&value.text()).map_or(Self::Missing, Self::number),
            _ if value.as_text() == Some(b"") => Self::Missing,
            Value::Text(word) if value.is_blank() => Self::word(word, Origin::Plain),
            Value::Loose(word, _) if value.is_blank() => Self::word(word, Origin::Placeholder),
            _ if value.is_blank() => Self::Missing,
            _ => Self::text(&value.text(), value.comma(), Origin::Plain),
        }
    }
}

impl Term {
    fn number(value: f64) -> Self {
        if value.is_nan() { Self::Missing } else { Self::Number(value) }
    }

    fn word(text: &[u8], origin: Origin) -> Self {
        Self::Text(String::from_utf8_lossy(text).into(), None, origin)
    }

    #[inline]
    fn text(text: &[u8], comma: Comma, origin: Origin) -> Self {
        let otherwise = || match text {
            _ if text.eq_ignore_ascii_case(b"true") => Some(1.0),
            _ if text.eq_ignore_ascii_case(b"false") => Some(0.0),
            _ => number::plain(number::respell(text, comma).ok()?.as_bytes()),
        };
        Self::Text(
            String::from_utf8_lossy(text).into(),
            number::plain(text).or_else(otherwise),
            origin,
        )
    }

    #[inline]
    fn value(&self) -> Option<f64> {
        match *self {
            Self::Number(value) | Self::Text(_, Some(value), _) => Some(value),
            _ => None,
        }
    }

    fn truth(&self) -> Option<bool> {
        if let Self::Truth(truth) = self {
            Some(*truth)
        } else {
            self.value().map(|value| value != 0.0)
        }
    }

    #[inline]
    fn calculate(self, other: Self, apply: fn(f64, f64) -> f64) -> Self {
        match (&self, &other) {
            (Self::Misused | Self::Truth(_), _) | (_, Self::Misused | Self::Truth(_)) => {
                Self::Misused
            }
            _ => self
                .value()
                .zip(other.value())
                .map_or(Self::Missing, |(a, b)| Self::number(apply(a, b))),
        }
    }

    /// `unlike` is the answer for a word and a number.
    #[inline]
    fn compare(self, other: Self, accepts: fn(Ordering) -> bool, unlike: Option<bool>) -> Self {
        let by_value = self.value().zip(other.value()).and_then(|(a, b)| a.partial_cmp(&b));
        let order = match (&self, &other) {
            (Self::Misused | Self::Truth(_), _) | (_, Self::Misused | Self::Truth(_)) => {
                return Self::Misused;
            }
            (Self::Missing, _) | (_, Self::Missing) => return Self::Missing,
            (Self::Text(.., Origin::Placeholder), other)
            | (other, Self::Text(.., Origin::Placeholder))
                if !matches!(other, Self::Text(.., Origin::Quotes)) =>
            {
                return Self::Missing;
            }
            (Self::Text(a, None, _), Self::Text(b, None, _)) => {
                let instants = instant(a).and_then(|a| Some((a, instant(b)?)));
                Some(instants.map_or_else(|| a.cmp(b), |(a, b)| a.cmp(&b)))
            }
            // A code such as "4001e2" is not the number that it looks like.
            (Self::Text(a, _, Origin::Quotes), Self::Text(b, ..))
            | (Self::Text(a, ..), Self::Text(b, _, Origin::Quotes))
            | (Self::Text(a, _, Origin::Key), Self::Text(b, _, Origin::Key))
                if unlike.is_some() || by_value.is_none() =>
            {
                Some(a.cmp(b))
            }
            // Long ids can differ and yet round to one float.
            (Self::Text(a, ..), Self::Text(b, ..)) if by_value == Some(Ordering::Equal) => {
                a.parse::<i128>().ok().zip(b.parse().ok()).map(|(a, b)| a.cmp(&b)).or(by_value)
            }
            _ => by_value,
        };
        order.map(accepts).or(unlike).map_or(Self::Missing, Self::Truth)
    }

    /// `decisive` is the value that settles it by itself: false for "and", true for "or".
    fn combine(self, other: Self, decisive: bool) -> Self {
        match [self.truth(), other.truth()] {
            _ if matches!((&self, &other), (Self::Misused, _) | (_, Self::Misused)) => {
                Self::Misused
            }
            both if both.contains(&Some(decisive)) => Self::Truth(decisive),
            [Some(_), Some(_)] => Self::Truth(!decisive),
            _ => Self::Missing,
        }
    }

    fn not(self) -> Self {
        if let Self::Misused = self {
            self
        } else {
            self.truth().map_or(Self::Missing, |it| Self::Truth(!it))
        }
    }
}

/// The time that some text is, if it starts with a year.
fn instant(text: &str) -> Option<Time> {
    let [b'1' | b'2', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-' | b'/', ..] = text.as_bytes()
    else {
        return None;
    };
    let setting = Setting { zone: &Zone::Utc, arrival: Time::MIN, flag_prefix: "" };
    TimeFormat::Guess { is_sky: false }.parse(Value::Text(text.as_bytes()), setting).ok()
}

#[derive(Clone, Debug)]
struct Operators;

impl MakeOperators<Term> for Operators {
    fn make<'a>() -> Vec<Operator<'a, Term>> {
        let binary = |prio, apply| BinOp { apply, prio, is_commutative: false };
        let between = |sign, prio, apply| Operator::make_bin(sign, binary(prio, apply));
        vec![
            between("||", 0, |a: Term, b| a.combine(b, true)),
            between("&&", 1, |a, b| a.combine(b, false)),
            between("==", 2, |a, b| a.compare(b, Ordering::is_eq, Some(false))),
            between("!=", 2, |a, b| a.compare(b, Ordering::is_ne, Some(true))),
            between("<", 2, |a, b| a.compare(b, Ordering::is_lt, None)),
            between("<=", 2, |a, b| a.compare(b, Ordering::is_le, None)),
            between(">", 2, |a, b| a.compare(b, Ordering::is_gt, None)),
            between(">=", 2, |a, b| a.compare(b, Ordering::is_ge, None)),
            Operator::make_bin_unary("+", binary(3, |a, b| a.calculate(b, |a, b| a + b)), |a| a),
            Operator::make_bin_unary("-", binary(3, |a, b| a.calculate(b, |a, b| a - b)), |a| {
                Term::Number(0.0).calculate(a, |_, a| -a)
            }),
            between("*", 4, |a, b| a.calculate(b, |a, b| a * b)),
            between("/", 4, |a, b| a.calculate(b, |a, b| a / b)),
            between("%", 4, |a, b| a.calculate(b, |a, b| a % b)),
            Operator::make_unary("!", Term::not),
            Operator::make_unary("abs", |a| Term::Number(0.0).calculate(a, |_, a| a.abs())),
        ]
    }
}

#[derive(Clone, Debug)]
enum Operand {
    Literal(Term),
    /// Its place among the names.
    Field(usize, Origin),
}

#[derive(Clone, Debug)]
pub struct Expression {
    /// The fields that it reads.
    pub names: Vec<String>,
    operands: Vec<Operand>,
    compiled: FlatEx<Term, Operators>,
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!("an expression has at most {LONGEST} bytes"));
        }
        let (mut names, mut operands, mut plain, mut rest) =
            (Vec::<String>::new(), Vec::new(), String::new(), text.trim());
        while !rest.is_empty() {
            let operand = match Token::take(&mut rest)? {
                Token::Sign(sign) => {
                    plain.extend([sign, " "]);
                    continue;
                }
                Token::Literal(term) => Operand::Literal(term),
                Token::Name(name) => Operand::Field(
                    enrol(&mut names, name),
                    if name.rsplit('.').next().is_some_and(is_key) {
                        Origin::Key
                    } else {
                        Origin::Plain
                    },
                ),
            };
            // exmex takes its variables in alphabetical order.
            plain += &format!("v{:04} ", operands.len());
            operands.push(operand);
        }
        let compiled = FlatEx::parse(&plain).map_err(|_| "it lacks an operator, a value or a bracket; put text in quotes, and a name with spaces in backticks")?;
        let expression = Self { names, operands, compiled };
        match expression.run(|_| Value::Int(1)) {
            Term::Misused => Err(
                "it compares or adds the result of a comparison; write 1 < a && a < 5, or !(a < 5)"
                    .into(),
            ),
            _ => Ok(expression),
        }
    }
}

impl Expression {
    #[inline]
    fn run<'a>(&self, field: impl Fn(usize) -> Value<'a>) -> Term {
        let terms = self.operands.iter().map(|operand| match operand {
            Operand::Literal(term) => term.clone(),
            Operand::Field(name, origin) => match field(*name).into() {
                Term::Text(text, value, Origin::Plain) => Term::Text(text, value, *origin),
                other => other,
            },
        });
        self.compiled.eval_iter(terms).unwrap_or_default()
    }

    /// Whether it is true, given the value of each of its names.
    pub fn holds<'a>(&self, field: impl Fn(usize) -> Value<'a>) -> bool {
        self.run(field).truth() == Some(true)
    }

    /// Its value, or NaN if it has none.
    pub fn value<'a>(&self, field: impl Fn(usize) -> Value<'a>) -> f64 {
        let term = self.run(field);
        term.value().or(term.truth().map(f64::from)).unwrap_or(f64::NAN)
    }
}

enum Token<'a> {
    Sign(&'static str),
    Literal(Term),
    Name(&'a str),
}

impl<'a> Token<'a> {
    fn take(rest: &mut &'a str) -> Result<Self, String> {
        const SIGNS: [&str; 16] =
            ["||", "&&", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "!", "(", ")"];
        let text = *rest;
        let word = text
            .split(|it: char| !it.is_alphanumeric() && it != '_' && it != '.')
            .next()
            .unwrap_or_default();
        let is_call = text[word.len()..].trim_start().starts_with('(');
        let digits = fast_float2::parse_partial::<f64, _>(text)
            .ok()
            .filter(|_| text.starts_with(|it: char| it.is_ascii_digit() || it == '.'));
        let (token, len) = match (text.chars().next(), digits) {
            _ if let Some(sign) = SIGNS.into_iter().find(|sign| text.starts_with(sign)) => {
                (Self::Sign(sign), sign.len())
            }
            (Some('='), _) => (Self::Sign("=="), 1),
            (Some(quote @ ('"' | '\'' | '`')), _) => {
                let (inner, _) = text[1..]
                    .split_once(quote)
                    .ok_or_else(|| format!("a {quote} is opened and not closed"))?;
                let literal =
                    || Self::Literal(Term::text(inner.as_bytes(), Comma::Unclear, Origin::Quotes));
                (if quote == '`' { Self::Name(inner) } else { literal() }, inner.len() + 2)
            }
            (_, Some((_, len))) if len >= word.len() => (
                Self::Literal(Term::text(&text.as_bytes()[..len], Comma::Unclear, Origin::Plain)),
                len,
            ),
            (_, Some(_)) => {
                return Err(format!(
                    "{} is no number; leave its unit out, or put a name in backticks",
                    quoted(word)
                ));
            }
            _ => (
                match word.to_ascii_lowercase().as_str() {
                    "" => {
                        return Err(format!(
                            "nothing can start with {}; put text in quotes, and an odd name in backticks",
                            quoted(text)
                        ));
                    }
                    "and" => Self::Sign("&&"),
                    "not" => Self::Sign("!"),
                    "or" => Self::Sign("||"),
                    "abs" if is_call => Self::Sign("abs"),
                    _ if is_call => {
                        return Err(format!(
                            "{} is no function; the only one is abs",
                            quoted(word)
                        ));
                    }
                    truth @ ("true" | "false") => {
                        Self::Literal(Term::Number((truth == "true").into()))
                    }
                    _ => Self::Name(word),
                },
                word.len(),
            ),
        };
        *rest = text[len..].trim_start();
        Ok(token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str) -> bool {
        let expression: Expression = text.parse().unwrap();
        expression.holds(|at| {
            let cell = match expression.names[at].as_str() {
                "g" => "9",
                "r" => "10,5",
                "odd name" | "a.b" => "-2",
                "id" => "739260766315010006",
                "hex" => "4001e2",
                "other.hex" => "400100",
                "time" => "2027-01-01T08:20:00Z",
                "kind" => "tug",
                "is_new" => "True",
                "single" => return Value::Single(0.1),
                "country" => "NA",
                "alert" => return Value::Text(b"none"),
                _ => "",
            };
            Value::Loose(cell.as_bytes(), Comma::Decimal)
        })
    }

    #[test]
    fn numeric_text_is_a_number() {
        for text in [
            "g < r",
            "g - r + 1 == -0.5",
            "8 / 4 / 2 = 1",
            "1 + 2 * 3 == 7",
            "2 - 3 - 4 == -5",
            "g % 2 == 1e0",
            "g*-1<.5e-3",
            "abs(`odd name`) == -a.b",
            "!(g > r) && (g > 10 || r > 10)",
            "g > 1 or g > 20 and r > 20",
            "is_new && is_new == true",
            "id == 739260766315010006",
            "id < 739260766315010007",
            "hex == '4001e2' && hex != '400100'",
            "kind == \"tug\"",
            "hex != other.hex && other.hex == 400100",
            "time < '2027-01-01 08:30' and not (time < '2027-01-01T09:00+01:00')",
            "kind != 3",
            "kind < 'tux'",
            "g < '10'",
            "country == 'NA' && country != 'ZA'",
            "alert == 'none' && alert == alert && alert != kind",
            "single <= 0.1 && single >= 0.1",
        ] {
            assert!(holds(text) && !holds(&format!("!({text})")), "{text}");
        }
    }

    #[test]
    fn a_missing_value_fails_the_test_either_way() {
        for text in [
            "none < 1",
            "none != 1",
            "none == none",
            "abs(none - g) < 100",
            "kind < 1",
            "country != 1",
            "country == country",
            "none < 1 && g > 1",
            "0 / 0 == 0",
        ] {
            assert!(!holds(text) && !holds(&format!("!({text})")), "{text}");
        }
        assert!(holds("none < 1 || g > 1"));
    }

    #[test]
    fn nonsense_is_refused() {
        let deep = "(".repeat(2000) + "g";
        for text in [
            "",
            "g <",
            "g r",
            "(g",
            "g)",
            "()",
            "1 < g < 5",
            "!g < 5",
            "sqrt(g)",
            "g < 3km",
            "'open",
            "g & r",
            "g, r",
            "* g",
            &deep,
        ] {
            assert!(text.parse::<Expression>().is_err(), "{text}");
        }
    }
}
