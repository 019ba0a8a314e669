#![no_main]

use conjunct_fuzz::{lines, sow};

libfuzzer_sys::fuzz_target!(
    init: sow("times", lines(include_str!("../seeds/times.txt"))),
    |bytes: &[u8]| conjunct::fuzzing::times(bytes)
);
