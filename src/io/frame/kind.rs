//! Telling formats apart.

use std::path::Path;

use super::Framer;
use super::documents::Documents;
use super::fits::Fits;
use super::ipac::{self, Ipac};
use super::text::Text;
use crate::failure::{Outcome, fail};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "jsonl")]
    Ndjson,
    // Arrays, feature collections and objects, on any number of lines.
    #[value(alias = "geojson", alias = "geojsonseq")]
    Json,
    #[value(alias = "tsv")]
    Csv,
    Ecsv,
    Ipac,
    Fits,
    #[value(alias = "vot")]
    Votable,
    #[value(alias = "geoparquet")]
    Parquet,
    #[value(alias = "confluent")]
    Avro,
}

const SIGNATURES: [(&[u8], Format); 9] = [
    (b"SIMPLE  =", Format::Fits),
    // A column may be called PAR1, but Thrift's first field does not follow it.
    (b"PAR1\x15", Format::Parquet),
    (b"Obj\x01", Format::Avro),
    (b"\0\0", Format::Avro),
    (b"# %ECSV", Format::Ecsv),
    (b"<?xml", Format::Votable),
    (b"<VOTABLE", Format::Votable),
    (b"<!", Format::Votable),
    (b"\\", Format::Ipac),
];

/// What is known of a sender's format before it sends anything.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hint {
    pub named: Option<Format>,
    pub by_extension: Option<Format>,
}

impl Format {
    pub fn by_extension(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" | "zst" => return Self::by_extension(path.file_stem()?.as_ref()),
            "ndjson" | "jsonl" | "json" | "geojson" | "geojsons" | "geojsonl" => Self::Json,
            "csv" | "tsv" | "tab" | "psv" => Self::Csv,
            "ecsv" => Self::Ecsv,
            "ipac" => Self::Ipac,
            "fits" | "fit" | "fts" => Self::Fits,
            "vot" | "votable" | "xml" => Self::Votable,
            "parquet" | "geoparquet" | "pq" => Self::Parquet,
            "avro" => Self::Avro,
            _ => return None,
        })
    }
}

impl Hint {
    /// The framer for bytes that start so, unless more are needed to tell. A signature counts for
    /// less than a flag, and more than an extension, but for IPAC's, which any text may have.
    pub fn framer(self, start: &[u8], is_all: bool) -> Outcome<Option<Box<dyn Framer>>> {
        let text = start.trim_prefix("\u{feff}".as_bytes()).trim_ascii_start();
        let signed = SIGNATURES.iter().find(|(signature, _)| text.starts_with(signature));
        let is_short = "\u{feff}".as_bytes().starts_with(start)
            || SIGNATURES.iter().any(|(signature, _)| signature.starts_with(text));
        if start.starts_with(b"PK\x03\x04") {
            fail!("it is a zip archive or a workbook; unpack it, or save the sheet as CSV");
        }
        if start.get(257..262) == Some(b"ustar") {
            fail!("it is a tar archive; unpack it, and name the folder");
        }
        let packing = match start {
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some("xz"),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Some("bzip2"),
            [0x04, 0x22, 0x4d, 0x18, ..] => Some("lz4"),
            _ => None,
        };
        if let Some(packing) = packing {
            fail!("it is packed with {packing}; unpack it, or pack it with gzip or zstd");
        }
        // A title may start with a bracket too, and any table with a bar.
        let is_json = match text.split_first() {
            Some((b'[', rest)) => rest.trim_ascii_start().first().map(|next| b"{[]".contains(next)),
            Some((first, _)) => Some(b"{\x1e".contains(first)),
            None => None,
        };
        let is_ipac = if text.starts_with(b"|") { ipac::has_types(text) } else { Some(false) };
        let is_unclear = signed.is_none() && (is_short || is_json.is_none() || is_ipac.is_none());
        if is_unclear && !is_all && start.len() < 1 << 20 {
            return Ok(None);
        }
        let seen = signed
            .map(|it| it.1)
            .or((is_json == Some(true)).then_some(Format::Json))
            .or((is_ipac == Some(true)).then_some(Format::Ipac))
            .filter(|&seen| seen != Format::Ipac || self.by_extension != Some(Format::Csv));
        Ok(Some(match self.named.or(seen).or(self.by_extension) {
            Some(Format::Json) if is_json == Some(true) => Box::new(Documents::default()),
            Some(Format::Ndjson) if text.starts_with(b"[") => Box::new(Documents::default()),
            Some(Format::Ipac) => Box::new(Ipac::default()),
            Some(Format::Fits) => Box::new(Fits::default()),
            #[cfg(feature = "votable")]
            Some(Format::Votable) => Box::new(super::votable::Votable::default()),
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) => Box::new(super::parquet::Parquet::default()),
            #[cfg(feature = "avro")]
            Some(Format::Avro) => Box::new(super::avro::Avro::default()),
            format @ (None | Some(Format::Ndjson | Format::Json | Format::Csv | Format::Ecsv)) => {
                Box::new(Text::new(format))
            }
            #[cfg(not(all(feature = "votable", feature = "parquet", feature = "avro")))]
            Some(other) => {
                fail!(
                    "this conjunct was built without the feature {}",
                    format!("{other:?}").to_lowercase()
                )
            }
        }))
    }
}
