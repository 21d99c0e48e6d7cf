//! Each kernel against a plain model or stored answers, under every instruction set that the processor has.
//!
//! These use only the public interface. They live in the crate so that they can force an instruction set.

mod fill;
mod hash;
mod reduce;
mod simd;
mod table;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
