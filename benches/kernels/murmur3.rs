//! Murmur3 on a batch of values, against crates that hash one value at a time.

use std::hint::black_box;

use arrow::array::{Array, BinaryArray, BinaryViewArray, Int32Array, Int64Array};
use criterion::{BenchmarkId, Criterion, Throughput};
use querna_kernels::hash::{murmur3, spark_hash};

use crate::{Group, scatter};

/// More than a branch predictor can learn.
const ROWS: u64 = 1 << 16;

pub fn run(criterion: &mut Criterion) {
    let mut group = crate::group(criterion, "murmur3");
    group.throughput(Throughput::Elements(ROWS));

    // `black_box` on each value is what keeps the baselines' loops from being vectorised.
    let ints = Int32Array::from_iter_values((0..ROWS).map(|row| scatter(row) as i32));
    contend(&mut group, "32_bits", &ints, || ints.values().iter().map(|&value| black_box(value).to_le_bytes()));
    let longs = Int64Array::from_iter_values((0..ROWS).map(|row| scatter(row) as i64));
    contend(&mut group, "64_bits", &longs, || longs.values().iter().map(|&value| black_box(value).to_le_bytes()));

    for (shortest, longest) in [(1, 12), (10, 10), (8, 40), (100, 300)] {
        let string = |row| {
            let length = shortest + scatter(row) % (longest - shortest + 1);
            Vec::from_iter((0..length).map(|byte| scatter(row << 16 | byte) as u8))
        };
        let strings = BinaryArray::from_iter_values((0..ROWS).map(string));
        let views = BinaryViewArray::from(&strings);
        let case = format!("{shortest}_to_{longest}_bytes");
        contend(&mut group, &case, &strings, || (0..strings.len()).map(|row| strings.value(row)));
        contend(&mut group, &format!("{case}_views"), &views, || (0..views.len()).map(|row| views.value(row)));
    }
}

fn contend<I: Iterator<Item: AsRef<[u8]>>>(group: &mut Group, case: &str, array: &dyn Array, values: impl Fn() -> I) {
    let id = |contender| BenchmarkId::new(contender, case);
    group.bench_function(id("querna"), |bench| bench.iter(|| murmur3(array, 0).unwrap()));
    group.bench_function(id("querna_spark"), |bench| bench.iter(|| spark_hash(&[&array]).unwrap()));
    group.bench_function(id("mur3"), |bench| {
        bench.iter(|| Vec::from_iter(values().map(|value| mur3::murmurhash3_x86_32(value.as_ref(), 0))));
    });
    group.bench_function(id("murmurhash32"), |bench| {
        bench.iter(|| Vec::from_iter(values().map(|value| murmurhash32::murmurhash3(value.as_ref()))));
    });
}
