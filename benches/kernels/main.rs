//! Each kernel beside its baselines. A benchmark's name is `group/contender/case`, and `docs/kernels.md` says how to
//! run them and what the cases mean.

mod fill;
mod map;
mod murmur3;
mod reduce;
mod table;

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn group<'a>(criterion: &'a mut Criterion, name: &str) -> Group<'a> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group
}

/// A random-looking number for each index (SplitMix64's output function). No two are equal.
fn scatter(index: u64) -> u64 {
    let bits = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(30))
        .measurement_time(Duration::from_millis(150))
        .sample_size(10)
        .nresamples(1001)
        .configure_from_args();
    table::run(&mut criterion);
    map::run(&mut criterion);
    murmur3::run(&mut criterion);
    reduce::run(&mut criterion);
    fill::run(&mut criterion);
    criterion.final_summary();
}
