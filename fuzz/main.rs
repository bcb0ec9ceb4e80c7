//! Hands libFuzzer's inputs to the target that `FUZZ_TARGET` names.

#![no_main]

mod targets;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    targets::ALL.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target").check
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
