//! Real records on the earth, to try eviction on.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use conjunct::{Earth, Join, Record, Side, metres};

use crate::positions::read_positions;

/// `FILE:METRES` for a self-join, or `LEFT,RIGHT:METRES`.
#[derive(Clone)]
pub struct Feed {
    files: Vec<PathBuf>,
    metres: f64,
}

impl FromStr for Feed {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.rsplit_once(':').and_then(|(files, it)| Some((files, it.parse().ok()?)));
        let (files, metres) = parts.context("write FILE:METRES, or LEFT,RIGHT:METRES")?;
        Ok(Self { files: files.splitn(2, ',').map(PathBuf::from).collect(), metres })
    }
}

impl Feed {
    pub fn name(&self) -> String {
        let stems = self.files.iter().filter_map(|file| file.file_stem()?.to_str());
        stems.collect::<Vec<_>>().join(" × ")
    }

    pub fn join(&self) -> Join<Earth> {
        let join = Join::new(Earth).within(metres(self.metres));
        if self.files.len() == 1 { join.with_itself() } else { join }
    }

    /// A row from each file in turn, as the program takes them.
    pub fn arrivals(&self) -> Result<Vec<(Side, Record<Earth, ()>)>> {
        let mut numbered = Vec::new();
        for (file, side) in self.files.iter().zip(Side::BOTH) {
            numbered.extend(read(file)?.into_iter().map(|record| (side, record)).enumerate());
        }
        numbered.sort_by_key(|(row, _)| *row);
        Ok(numbered.into_iter().map(|(_, arrival)| arrival).collect())
    }
}

fn read(file: &Path) -> Result<Vec<Record<Earth, ()>>> {
    let record = |[lon, lat]: [f64; 2]| Ok(Record::new(Earth.point(lon, lat)?, ()));
    read_positions(file, [&["lon", "longitude"], &["lat", "latitude"]])
        .and_then(|positions| positions.into_iter().map(record).collect())
        .with_context(|| file.display().to_string())
}
