//! The options as they are typed. The doc comments here are the text of `--help`.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, ValueEnum, value_parser};

use super::formula::Likeness;
use super::quantity::{
    Distance, Extent, Sizes, Stretches, Tolerance, parse_address, parse_interval, parse_points,
    parse_size, parse_unit,
};
use super::sided::Sided;
use crate::io::fields::preset::Preset;
use crate::io::fields::time::{TimeFormat, Zone};
use crate::io::fields::{Expression, FieldNames, SideRule};
use crate::io::frame::Format;
use crate::io::spaces::SpaceKind;
use crate::io::write::Encoding;
use crate::question::How;
use crate::record::Side;
use crate::window::Evict;

#[derive(Args, Clone, Debug)]
pub struct JoinOptions {
    /// A file, a folder, - for stdin, or a URL: tcp://, listen://, udp://, mqtt:// or kafka://
    pub left: PathBuf,
    /// The same; leave it out with --side or --self
    pub right: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Joining")]
    pub pairing: Pairing,
    #[command(flatten, next_help_heading = "Questions")]
    pub asking: Asking,
    #[command(flatten)]
    pub shared: Shared,
    #[command(flatten, next_help_heading = "One side only")]
    pub sides: Sides,
    #[command(flatten, next_help_heading = "Patterns among the pairs")]
    pub downstream: Downstream,
}

#[derive(Args, Clone, Debug)]
pub struct MatchOptions {
    /// A file, a folder, - for stdin, or a URL: tcp://, listen://, udp://, mqtt:// or kafka://
    pub feed: PathBuf,

    #[command(flatten)]
    pub shared: Shared,
}

#[derive(Args, Clone, Debug)]
pub struct InspectOptions {
    /// A file, a folder, - for stdin, or a URL: tcp://, listen://, udp://, mqtt:// or kafka://
    pub input: PathBuf,
    /// Read only this many records [default: all, or 1000 from the network]
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,

    #[command(flatten, next_help_heading = "Input")]
    pub options: InputOptions,
}

#[derive(Args, Clone, Debug)]
pub struct Shared {
    #[command(flatten, next_help_heading = "Window")]
    pub window: WindowOptions,
    #[command(flatten, next_help_heading = "Pattern")]
    pub pattern: PatternOptions,
    #[command(flatten, next_help_heading = "Input")]
    pub input: InputOptions,
    #[command(flatten, next_help_heading = "Output")]
    pub output: OutputOptions,
    #[command(flatten, next_help_heading = "Long runs")]
    pub running: Running,
}

#[derive(Args, Clone, Debug)]
pub struct Running {
    /// Hold at most this much, such as 500MB or 8GiB [default: two thirds of what the process may use]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_memory: Option<ByteSize>,
    /// Save the run in this folder now and then; after a crash, the same command resumes
    #[arg(long, value_name = "DIR")]
    pub checkpoint: Option<PathBuf>,
    /// How often to save [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    pub checkpoint_every: Option<Duration>,
    /// Serve /metrics, /healthz and a live picture; with no HOST, only to this machine
    #[arg(long, value_name = "[HOST]:PORT", value_parser = parse_address)]
    pub serve: Option<String>,
    /// Write a picture of the finished run to this HTML file
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Pairing {
    /// Pair shapes at most this far apart, such as 2arcsec, 100m or 0.5 [default: overlap]
    #[arg(long, value_name = "DISTANCE", allow_hyphen_values = true)]
    pub within: Option<Distance>,
    /// Split one feed in two: records whose FIELD is A are left, and B right
    #[arg(long, value_name = "FIELD=A,B")]
    pub side: Option<SideRule>,
    /// Join one feed with itself: each pair once, and never two records with one key
    #[arg(long = "self")]
    pub is_self: bool,
    /// Read this input whole first, as a catalogue or a set of zones, and hold nothing of the other
    #[arg(long, value_name = "SIDE", ignore_case = true)]
    pub table: Option<SideName>,
    /// Pair only where left holds right (contains), or right holds left (contained)
    #[arg(long, ignore_case = true)]
    pub predicate: Option<Containment>,
    /// Keep only the pairs for which this is true; it sees left.NAME, right.NAME, distance and dt
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub having: Vec<Expression>,
    /// Hold only the newest record of each key
    #[arg(long)]
    pub latest: bool,
    /// Prune records outside the region that both sides cover
    #[arg(long, value_name = "STRATEGY", default_value = "none", ignore_case = true)]
    pub region: Strategy,
    /// A rectangle round every left record, for --region spatial2
    #[arg(long, value_name = "XMIN,YMIN,XMAX,YMAX", allow_hyphen_values = true)]
    pub left_extent: Option<Extent>,
    /// A rectangle round every right record
    #[arg(long, value_name = "XMIN,YMIN,XMAX,YMAX", allow_hyphen_values = true)]
    pub right_extent: Option<Extent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Containment {
    Contains,
    Contained,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Asking {
    /// For each record of this side, write only its nearest partner
    #[arg(long, value_name = "SIDE", ignore_case = true)]
    pub nearest: Option<SideName>,
    /// Also write, or write only, the records that have no partner, as in SQL
    #[arg(long, default_value = "inner", ignore_case = true)]
    pub how: HowName,
    /// Write when two keys start and stop meeting; a longer pause than this ends an encounter
    #[arg(long, value_name = "GAP", value_parser = parse_interval)]
    pub encounters: Option<Duration>,
    /// Count an encounter only once it has lasted this long [default: 0]
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    pub dwell: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum HowName {
    #[default]
    Inner,
    Left,
    Right,
    Full,
    LeftAnti,
    RightAnti,
}

impl From<HowName> for How {
    fn from(name: HowName) -> Self {
        match name {
            HowName::Inner => Self::Inner,
            HowName::Left => Self::Outer(Side::Left),
            HowName::Right => Self::Outer(Side::Right),
            HowName::Full => Self::Full,
            HowName::LeftAnti => Self::Anti(Side::Left),
            HowName::RightAnti => Self::Anti(Side::Right),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Strategy {
    #[default]
    None,
    Spatial2,
    SlidingWindow,
    Incremental,
}

#[derive(Args, Clone, Debug)]
pub struct WindowOptions {
    /// Combine records only if their times differ by at most this, such as 90s, 5m, 2h or 1d
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    pub span: Option<Duration>,
    /// How far behind its input's clock a live record may be [default: the span]
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    pub lateness: Option<Duration>,
    /// Hold at most this many records
    #[arg(long, value_name = "N")]
    pub window: Option<usize>,
    /// Which record a full window drops [default: fifo]
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    pub evict: Option<Policy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Policy {
    Fifo,
    Lru,
    Adaptive,
}

impl From<Policy> for Evict {
    fn from(policy: Policy) -> Self {
        match policy {
            Policy::Fifo => Self::Fifo,
            Policy::Lru => Self::Lru,
            Policy::Adaptive => Self::Adaptive,
        }
    }
}

#[derive(Args, Clone, Debug)]
pub struct PatternOptions {
    /// Find every set of records that forms the 2 to 256 points in this file
    #[arg(long, value_name = "FILE")]
    pub pattern: Option<PathBuf>,
    /// How far each distance may be off: a distance, or a share of the size such as 2%
    #[arg(long, value_name = "DISTANCE|N%", allow_hyphen_values = true)]
    pub tolerance: Option<Tolerance>,
    /// The longest distance in a match: one size, or a range [default: the pattern's own]
    #[arg(long, value_name = "SIZE|MIN..MAX", allow_hyphen_values = true)]
    pub size: Option<Sizes>,
    /// Let distances be up to this many times as long: 1.3, or by pair: 1-2=1.2,1-4=1.1
    #[arg(long, value_name = "FACTORS")]
    pub stretch: Option<Stretches>,
    /// Leave these distances unconstrained: 1-3,2-4
    #[arg(long, value_name = "PAIRS", value_delimiter = ',', value_parser = parse_points)]
    pub free: Vec<(usize, usize)>,
    /// Any two members must differ by at most MAX in this: 'g - r:0.2'
    #[arg(long, value_name = "EXPR:MAX", allow_hyphen_values = true)]
    pub similar: Vec<Likeness>,
    /// Each member must differ from its point in the pattern file by at most MAX in this
    #[arg(long, value_name = "EXPR:MAX", allow_hyphen_values = true)]
    pub like: Vec<Likeness>,
    /// Leave out sets that fit only as mirror images
    #[arg(long)]
    pub no_mirror: bool,
    /// The unit of an x,y pattern that is sought on the earth or the sky
    #[arg(long, value_name = "UNIT", value_parser = parse_unit)]
    pub pattern_unit: Option<Distance>,
    /// --fields for the pattern file
    #[arg(long, value_name = "ROLE=NAME,…")]
    pub pattern_fields: Vec<FieldNames>,
    /// --format for the pattern file
    #[arg(long, value_name = "FORMAT", ignore_case = true, hide_possible_values = true)]
    pub pattern_format: Option<Format>,
    /// --preset for the pattern file
    #[arg(long, value_name = "FEED", ignore_case = true, hide_possible_values = true)]
    pub pattern_preset: Option<Preset>,
    /// --where for the pattern file
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub pattern_where: Vec<Expression>,
}

#[derive(Args, Clone, Debug)]
pub struct InputOptions {
    #[command(flatten)]
    pub reading: Reading,
    /// The space, if the fields fit more than one
    #[arg(long, ignore_case = true)]
    pub space: Option<SpaceKind>,
    /// End a network input at its first close, or a Kafka topic at its present end
    #[arg(long)]
    pub once: bool,
    /// Where the schemas of Confluent-framed Avro are
    #[arg(long, value_name = "URL")]
    pub schema_registry: Option<String>,
    /// A setting for Kafka's client, such as group.id=mine; repeat it for more
    #[arg(long, value_name = "KEY=VALUE")]
    pub kafka: Vec<String>,
}

/// The options that also have a form for each side.
#[derive(Args, Clone, Debug, Default)]
#[group(skip)]
pub struct Reading {
    /// Name the fields, where the usual names do not serve: ra=alpha,dec=delta,id=name
    #[arg(long, value_name = "ROLE=NAME,…")]
    pub fields: Vec<FieldNames>,
    /// The format [default: by the first bytes, else by the extension]
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,
    /// The fields and times of a known feed
    #[arg(long, value_name = "FEED", ignore_case = true)]
    pub preset: Option<Preset>,
    /// How times are written: s, ms, us, ns, jd, mjd, mjd-tai or a strftime pattern
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<TimeFormat>,
    /// The zone of dates that name none: Europe/Paris, +02:00 or local [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    pub time_zone: Option<Zone>,
    /// Keep only the records for which this is true: 'vmag < 3.5'
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    pub filters: Vec<Expression>,
    /// Write only these fields of each record; binary fields are written only if named here
    #[arg(long, value_name = "FIELD,…", value_delimiter = ',')]
    pub keep: Vec<String>,
    /// Send this line to a tcp:// server on connecting; \r and \n are understood
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub send: Option<String>,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Sides {
    /// Stop waiting for a side that has been silent this long
    #[arg(long, value_name = "TIME", value_parser = parse_interval, help_heading = "Window")]
    pub idle: Option<Duration>,
    #[command(flatten)]
    pub reading: Sided,
    /// --lateness for the left side
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    pub left_lateness: Option<Duration>,
    /// --lateness for the right side
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    pub right_lateness: Option<Duration>,
}

#[derive(Args, Clone, Debug, Default)]
pub struct Downstream {
    /// Take this side's record as the point, once, instead of each pair's meeting point
    #[arg(long, value_name = "SIDE", ignore_case = true)]
    pub at: Option<SideName>,
    /// The matcher's own window [default: --window]
    #[arg(long, value_name = "N")]
    pub match_window: Option<usize>,
    /// The matcher's own span [default: --span]
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    pub match_span: Option<Duration>,
    /// The matcher's own eviction [default: --evict]
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    pub match_evict: Option<Policy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum SideName {
    Left,
    Right,
}

impl From<SideName> for Side {
    fn from(name: SideName) -> Self {
        Self::BOTH[name as usize]
    }
}

#[derive(Args, Clone, Debug)]
pub struct OutputOptions {
    /// Write the results to this file, or to tcp://HOST:PORT, instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The format of the results [default: by the extension, else ndjson]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub to: Option<Encoding>,
    /// What to write of each record
    #[arg(long, value_name = "WHAT", default_value = "records", ignore_case = true)]
    pub emit: Emit,
    /// Print only the number of results
    #[arg(long)]
    pub count: bool,
    /// Stop after this many results
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Write the summary to this file as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Write every rejected or late record to this file, with its cause
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Stop at the first rejected or late record
    #[arg(long)]
    pub strict: bool,
    /// Print only warnings and errors on stderr
    #[arg(short, long)]
    pub quiet: bool,
    /// Threads to work on [default: one a core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    Records,
    Ids,
}
