#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| loyalty_fuzz::checks::text(bytes));
