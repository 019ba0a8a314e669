//! Where the results go, and what they look like.

use std::fmt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::options::{Emit, OutputOptions};
use crate::failure::{Outcome, refuse};
use crate::io::kept::Keep;
use crate::io::transport::{Source, scheme};
use crate::io::write::Encoding;

/// Extensions that promise a format which conjunct does not write.
const UNWRITTEN: &str = "tsv tab psv parquet geoparquet pq fits fit fts vot votable xml ecsv ipac tbl avro xls xlsx gpkg shp kml fgb feather arrow";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Destination {
    #[default]
    Stdout,
    File(PathBuf),
    /// A server's host and port.
    Server(String),
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub destination: Destination,
    pub encoding: Encoding,
    pub keep: Keep,
    pub limit: u64,
    pub stats: Option<PathBuf>,
    pub rejects: Option<PathBuf>,
    pub is_strict: bool,
    /// Whether a host program takes the columns, to nest them again.
    pub is_for_host: bool,
}

impl Output {
    pub(super) fn new(options: &OutputOptions) -> Outcome<Self> {
        let written = options.output.as_deref().unwrap_or("-".as_ref());
        let destination = match (written.to_str().and_then(scheme), Source::parse(written)) {
            (_, Ok(Source::Stdin)) => Destination::Stdout,
            (_, Ok(Source::Path(path))) => Destination::File(path),
            (_, Ok(Source::Connect(address))) => Destination::Server(address),
            (Some(("tcp", _)), Err(failure)) => return Err(failure.at("--output")),
            _ => refuse!(
                "--output takes a file or tcp://HOST:PORT; to send the results elsewhere, pipe stdout"
            ),
        };
        let extension = destination
            .path()
            .and_then(Path::extension)
            .map(|it| it.to_string_lossy().to_lowercase());
        let encoding = match (options.to, extension.as_deref()) {
            (_, Some(packed @ ("gz" | "zst"))) => {
                refuse!("conjunct does not write .{packed} files; pipe stdout through a compressor")
            }
            (Some(encoding), _) => encoding,
            (None, Some("geojsons" | "geojsonl")) => Encoding::Geojsonseq,
            #[cfg(feature = "parquet")]
            (None, Some("geoparquet" | "pq")) => Encoding::Parquet,
            (None, Some(other)) => match Encoding::from_str(other, true) {
                Ok(encoding) => encoding,
                Err(_) if UNWRITTEN.split(' ').any(|it| it == other) => {
                    refuse!(
                        "conjunct does not write .{other} files; name a .ndjson, .csv, .geojson or .parquet file, or choose with --to"
                    )
                }
                Err(_) => Encoding::Ndjson,
            },
            (None, None) => Encoding::Ndjson,
        };
        let holds_a_number = matches!(encoding, Encoding::Ndjson | Encoding::Csv);
        if options.count && !holds_a_number && destination.path().is_some() {
            refuse!(
                "--count writes only a number, which {destination} cannot hold; name a text file"
            );
        }
        let keep = match options.emit {
            _ if options.count => Keep::Nothing,
            Emit::Ids => Keep::Id,
            Emit::Records => Keep::Whole,
        };
        Ok(Self {
            destination,
            encoding: if options.count { Encoding::Ndjson } else { encoding },
            keep,
            limit: options.limit.unwrap_or(u64::MAX),
            stats: options.stats.clone(),
            rejects: options.rejects.clone(),
            is_strict: options.strict,
            is_for_host: false,
        })
    }
}

impl Destination {
    pub fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdout => out.write_str("stdout"),
            Self::File(path) => path.display().fmt(out),
            Self::Server(address) => write!(out, "tcp://{address}"),
        }
    }
}
