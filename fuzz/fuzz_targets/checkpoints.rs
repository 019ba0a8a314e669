#![no_main]

use conjunct_fuzz::sow;

libfuzzer_sys::fuzz_target!(
    init: sow("checkpoints", conjunct::fuzzing::snapshots()),
    |bytes: &[u8]| conjunct::fuzzing::checkpoints(bytes)
);
