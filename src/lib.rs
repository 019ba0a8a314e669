//! Streaming spatial joins and point-pattern search, on the plane, the earth and the sky.
//!
//! A [`Join`] pairs the records of two unbounded streams whose shapes meet, inside a window. A
//! [`Matcher`] finds every set of records, or of those pairs, that forms a [`Pattern`]. Both are
//! exact, and neither needs an extent or a cell size.
//!
//! ```
//! use conjunct::{Join, Matcher, Pattern, Plane, Record};
//! use futures::{StreamExt, executor::block_on, stream};
//!
//! let corners = [Plane.point(0.0, 0.0)?, Plane.point(4.0, 0.0)?, Plane.point(0.0, 3.0)?];
//! let triangle = Pattern::new(&corners)?;
//!
//! // Two sensors see the same three things, ten times the pattern's size apart.
//! let seen = [Plane.point(50.0, 50.0)?, Plane.point(90.0, 50.0)?, Plane.point(50.0, 80.0)?];
//! let radar = stream::iter(seen.map(|shape| Record::new(shape, "radar")));
//! let sonar = stream::iter(seen.map(|shape| Record::new(shape, "sonar")));
//!
//! let pairs = Join::new(Plane).within(0.5).window(100_000).stream(radar, sonar)?;
//! let mut matches = Matcher::new(triangle).size(10.0..=100.0).tolerance(0.5).stream(pairs)?;
//!
//! let found = block_on(matches.next()).unwrap();
//! assert_eq!(found.size, 50.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A join can also be asked a [`Question`]: which partner is nearest, who has none, and who met for
//! how long. [`Detailed`] records have keys, radii or the outlines of polygons.
//!
//! The streams are thin drivers of two synchronous state machines, [`Joiner`] and [`Finder`],
//! which take batches and write to a sink that can pause them.
//!
//! The default features build the `conjunct` program. Without them, the crate depends on no
//! I/O or runtime.

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;

mod clock;
mod constellation;
mod crew;
mod error;
mod index;
mod join;
mod outline;
mod prefetch;
mod question;
mod record;
mod sighting;
mod snapshot;
mod space;
mod stream;
mod window;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "parquet")]
#[doc(hidden)]
pub mod embed;
#[cfg(feature = "cli")]
mod failure;
#[cfg(all(fuzzing, feature = "cli"))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "cli")]
mod io;
#[cfg(feature = "cli")]
mod job;
#[cfg(feature = "cli")]
mod partition;
#[cfg(feature = "cli")]
mod pipeline;

pub use constellation::{Finder, Match, MatchSink, Matcher, Pattern};
pub use error::SetupError;
pub use join::{Join, Joiner, Pair, PairSink, Predicate, Recall, Region, Retirement};
pub use question::{Answer, AnswerSink, Asker, Encounter, How, Question};
pub use record::{Counts, Flow, Record, Side, Time};
pub use sighting::{Detailed, Key, Sighting};
pub use space::{
    Angle, Earth, Flat, Length, Measure, Plane, Shape, ShapeError, Sky, Space, Volume, arcsec,
    degrees, kilometres, metres,
};
pub use stream::{Answers, Input, Matches, Pairs};
pub use window::{Arena, Evict, Owned, Payloads};
