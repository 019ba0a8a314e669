//! One input, with everything that its options say about it.

use super::options::{InputOptions, InspectOptions, Reading};
use super::quantity::{Distance, parse_unit};
use crate::failure::{Outcome, refuse};
use crate::io::fields::preset::Preset;
use crate::io::fields::{FieldNames, Need, Wanted};
use crate::io::frame::Format;
use crate::io::transport::{Dialling, Source, scheme};

/// A live input is inspected for this many records, unless a limit is given.
const LIVE_SAMPLE: u64 = 1000;

#[derive(Clone, Debug)]
pub struct Input {
    pub source: Source,
    pub is_live: bool,
    pub dialling: Dialling,
    pub format: Option<Format>,
    pub registry: Option<String>,
    pub radius_unit: Option<Distance>,
    pub wanted: Wanted,
}

impl Input {
    /// `own` wins over `common`. `needs` has what the job wants of any input.
    pub(super) fn new(
        source: Source,
        common: &InputOptions,
        own: &Reading,
        needs: Wanted,
    ) -> Outcome<Self> {
        let both = &common.reading;
        let (is_live, preset) = (source.is_live(), own.preset.or(both.preset));
        let named = FieldNames::merged(both.fields.iter().chain(&own.fields));
        let usual_time = preset.filter(|_| named.get("time").is_none());
        let kept = if own.keep.is_empty() { &both.keep } else { &own.keep };
        let radius = named.get("radius").map(radius).transpose()?;
        let wanted = Wanted {
            radius: radius.map(|(name, unit)| (name.into(), unit.value)),
            filters: both.filters.iter().chain(&own.filters).cloned().collect(),
            names: named.clone().over(preset),
            preset,
            space: common.space,
            kept_fields: kept.iter().map(|name| name.trim().into()).collect(),
            time_format: own
                .time_format
                .clone()
                .or(both.time_format.clone())
                .or(usual_time.and_then(Preset::time_format)),
            zone: own
                .time_zone
                .clone()
                .or(both.time_zone.clone())
                .or(usual_time.and_then(|it| it.zone(is_live)))
                .unwrap_or_default(),
            is_live,
            ..needs
        };
        wanted.check()?;
        if own.send.is_some() && !matches!(source, Source::Connect(_)) {
            refuse!("{}send greets a server, so it needs a tcp:// input", wanted.flag_prefix);
        }
        let greeting =
            own.send.as_deref().or(both.send.as_deref()).or(preset.and_then(Preset::greeting));
        let dialling = Dialling {
            once: common.once,
            greeting: greeting.map(as_a_line),
            kafka: settings(&common.kafka)?,
            ..Dialling::default()
        };
        let (format, registry) = (own.format.or(both.format), registry(common)?);
        Ok(Self {
            source,
            is_live,
            dialling,
            format,
            registry,
            radius_unit: radius.map(|(_, unit)| unit),
            wanted,
        })
    }

    pub fn is_timed_by_arrival(&self) -> bool {
        let Wanted { is_live, times, names, .. } = &self.wanted;
        *is_live && *times == Need::Yes && names.get("time") == Some("@arrival")
    }

    /// Whether its records may have other fields than its first.
    pub fn has_many_senders(&self) -> bool {
        self.source.is_network() || self.source.is_folder()
    }
}

/// `NAME:UNIT`, or on the plane just `NAME`.
fn radius(written: &str) -> Outcome<(&str, Distance)> {
    let (name, unit) = written.rsplit_once(':').unwrap_or((written, "1"));
    match parse_unit(unit.trim()) {
        Ok(unit) => Ok((name.trim(), unit)),
        Err(cause) => refuse!("write radius=NAME:UNIT; {cause}"),
    }
}

fn as_a_line(text: &str) -> Vec<u8> {
    let parts: Vec<_> =
        text.split(r"\\").map(|part| part.replace(r"\r", "\r").replace(r"\n", "\n")).collect();
    let text = parts.join(r"\");
    if text.ends_with(['\n', '\r']) { text } else { text + "\n" }.into()
}

/// These are not parsed by clap, whose errors would show them.
fn settings(written: &[String]) -> Outcome<Vec<(String, String)>> {
    let split = |setting: &String| match setting.split_once('=') {
        Some((key, value)) => Ok((key.trim().into(), value.into())),
        None => refuse!("write --kafka KEY=VALUE, once for each setting"),
    };
    written.iter().map(split).collect()
}

fn registry(options: &InputOptions) -> Outcome<Option<String>> {
    if options.schema_registry.as_ref().is_some_and(|url| url.contains(char::is_whitespace)) {
        refuse!("--schema-registry has a space in it; write that as %20");
    }
    match options.schema_registry.as_deref().map(|url| scheme(url).map(|it| it.0)) {
        None | Some(Some("http")) => {}
        Some(Some("https")) if cfg!(feature = "https") => {}
        Some(Some("https")) => refuse!(
            "this conjunct cannot reach a registry at https://; build it with --features https"
        ),
        Some(_) => refuse!("--schema-registry takes a URL that starts with http:// or https://"),
    }
    Ok(options.schema_registry.clone())
}

pub struct Inspection {
    pub input: Input,
    pub limit: u64,
    pub threads: usize,
}

impl Inspection {
    pub fn new(InspectOptions { input, options, limit }: InspectOptions) -> Outcome<Self> {
        let needs = Wanted {
            times: Need::IfAny,
            keys: Need::IfAny,
            flag_prefix: "--",
            ..Wanted::default()
        };
        let input = Input::new(Source::parse(&input)?, &options, &Reading::default(), needs)?;
        let is_endless = input.source.is_network() && !options.once;
        let limit = limit.unwrap_or(if is_endless { LIVE_SAMPLE } else { u64::MAX });
        Ok(Self { input, limit, threads: super::cores() })
    }
}
