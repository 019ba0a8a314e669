#![no_main]

use conjunct_fuzz::{lines, sow};

libfuzzer_sys::fuzz_target!(
    init: sow("units", lines(include_str!("../seeds/units.txt"))),
    |bytes: &[u8]| conjunct::fuzzing::units(bytes)
);
