#![no_main]

use conjunct_fuzz::{files, sow};

libfuzzer_sys::fuzz_target!(
    init: sow("framing", files()),
    |bytes: &[u8]| conjunct::fuzzing::framing(bytes)
);
