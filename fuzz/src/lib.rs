//! First inputs, which each target puts in its corpus as it starts.

use std::fs;
use std::path::Path;

const HOME: &str = env!("CARGO_MANIFEST_DIR");

pub fn sow(target: &str, seeds: impl Iterator<Item = Vec<u8>>) {
    let corpus = Path::new(HOME).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in seeds.enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// One input a line, in which `\n` stands for a line end.
pub fn lines(text: &str) -> impl Iterator<Item = Vec<u8>> {
    text.lines().map(|line| line.replace("\\n", "\n").into())
}

/// The start of each fixture and sample, and some small inputs, behind a few choices of settings.
pub fn files() -> impl Iterator<Item = Vec<u8>> {
    let folders = ["../tests/fixtures", "../config/data"].map(|it| Path::new(HOME).join(it));
    let mut paths: Vec<_> = folders
        .iter()
        .flat_map(|it| fs::read_dir(it).unwrap())
        .map(|it| it.unwrap().path())
        .collect();
    paths.sort();
    let starts = paths.into_iter().filter_map(|path| {
        let most = match path.extension()?.to_str()? {
            "md" | "py" | "parquet" | "zst" => return None,
            "csv" | "geojson" | "ndjson" => 1 << 10,
            _ => 1 << 15,
        };
        Some(fs::read(path).ok()?.into_iter().take(most).collect())
    });
    let settings = [[15, 15, 0, 7], [15, 15, 47, 9], [15, 4, 12, 11]];
    starts
        .chain(lines(include_str!("../seeds/framing.txt")))
        .flat_map(move |bytes: Vec<u8>| settings.map(|it| [&it[..], &bytes].concat()))
}

/// The bytes of each line that is hexadecimal.
pub fn unhexed(text: &str) -> impl Iterator<Item = Vec<u8>> {
    text.lines().filter_map(|line| {
        let byte = |at| u8::from_str_radix(line.get(at..at + 2)?, 16).ok();
        (0..line.len()).step_by(2).map(byte).collect()
    })
}
