//! The fill check against `memcmp` with a chunk of fill.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion};
use querna_kernels::fill::{is_fill, is_nan};

pub fn run(criterion: &mut Criterion) {
    let fill = f32::NAN.to_ne_bytes();
    for (name, differs_at) in [("fill_uniform", None), ("fill_differs_early", Some(400))] {
        let mut group = crate::group(criterion, name);
        for kibibytes in [16, 1024, 65_536] {
            let reference = fill.repeat(kibibytes * 256);
            let mut chunk = reference.clone();
            if let Some(place) = differs_at {
                chunk[place..place + 4].fill(0);
            }
            let id = |contender| BenchmarkId::new(contender, format!("{kibibytes}KiB"));
            group.bench_function(id("querna"), |bench| bench.iter(|| is_fill(black_box(&chunk), black_box(&fill))));
            group.bench_function(id("querna_any_nan"), |bench| bench.iter(|| is_nan(black_box(&chunk), 4)));
            group.bench_function(id("memcmp"), |bench| bench.iter(|| black_box(&chunk) == black_box(&reference)));
        }
    }
}
