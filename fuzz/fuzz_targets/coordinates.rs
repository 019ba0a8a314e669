#![no_main]

use conjunct_fuzz::{lines, sow, unhexed};

const SEEDS: &str = include_str!("../seeds/coordinates.txt");

libfuzzer_sys::fuzz_target!(
    init: sow("coordinates", lines(SEEDS).chain(unhexed(SEEDS))),
    |bytes: &[u8]| conjunct::fuzzing::coordinates(bytes)
);
