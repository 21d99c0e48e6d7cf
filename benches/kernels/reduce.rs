//! Reductions against a plain loop, Arrow's kernels, and just reading the values.

use std::cell::LazyCell;
use std::hint::black_box;
use std::ops::Range;

use arrow::array::{Array, Int32Array, PrimitiveArray, PrimitiveBuilder};
use arrow::datatypes::{ArrowPrimitiveType, Float64Type, Int64Type};
use criterion::{BenchmarkId, Criterion, Throughput};
use querna_kernels::reduce::{self, ArgMin, Count, Max, Min, Reduction, Sum};

use crate::scatter;

/// 128 MiB of values, which is well beyond the last cache.
const ROWS: usize = 1 << 24;

/// A name, and the length of a segment for a random draw.
type Shape = (&'static str, fn(u64) -> usize);

const SHAPES: [Shape; 5] = [
    ("1", |_| 1),
    ("10", |_| 10),
    ("1000", |_| 1000),
    ("1M", |_| 1_000_000),
    // Pareto: half the segments have one value, and one in a thousand has over a thousand.
    ("skewed", |draw| (1 << 20) / (1 + draw as usize % (1 << 20))),
];

type Native<T> = <T as ArrowPrimitiveType>::Native;
type ArrowKernel<T> = fn(&PrimitiveArray<T>) -> Option<Native<T>>;

pub fn run(criterion: &mut Criterion) {
    for has_nulls in [false, true] {
        let nulls = || has_nulls.then(|| (0..ROWS as u64).map(|row| !scatter(!row).is_multiple_of(10)).collect());
        let ints = LazyCell::new(|| {
            PrimitiveArray::<Int64Type>::new((0..ROWS as u64).map(|row| scatter(row) as i64 >> 30).collect(), nulls())
        });
        let floats = LazyCell::new(|| ints.unary::<_, Float64Type>(|value| value as f64));
        let (ints, floats) = (&|| &*ints, &|| &*floats);
        let name = |name| format!("{name}{}", if has_nulls { "_nulls" } else { "" });

        let sum = |rows: Rows<Int64Type>| rows.fold(0, |sum: i64, _, value| sum.checked_add(value).unwrap());
        contend(criterion, &name("sum_i64"), Sum, ints, sum, Some(arrow::compute::sum));
        let sum = |rows: Rows<Float64Type>| rows.fold(0.0, |sum, _, value| sum + value);
        contend(criterion, &name("sum_f64"), Sum, floats, sum, Some(arrow::compute::sum));
        let min = |rows: Rows<Int64Type>| rows.fold(i64::MAX, |min, _, value| min.min(value));
        contend(criterion, &name("min_i64"), Min, ints, min, Some(arrow::compute::min));
        let larger = |max: f64, _, value: f64| if value > max || value.is_nan() { value } else { max };
        let max = |rows: Rows<Float64Type>| rows.fold(f64::NEG_INFINITY, larger);
        contend(criterion, &name("max_f64"), Max, floats, max, Some(arrow::compute::max));
        let earlier = |best: (i64, u64), row, value| if value < best.0 { (value, row as u64) } else { best };
        let arg_min = |rows: Rows<Int64Type>| rows.fold((i64::MAX, 0), earlier).map(|best| best.1);
        contend(criterion, &name("arg_min_i64"), ArgMin, ints, arg_min, None);
        let count = |rows: Rows<Int64Type>| rows.fold(0, |count, _, _| count + 1).or(Some(0));
        contend(criterion, &name("count"), Count, ints, count, None);
    }
}

/// What a plain loop runs over.
struct Rows<'a, T: ArrowPrimitiveType>(&'a PrimitiveArray<T>, Range<usize>);

impl<T: ArrowPrimitiveType> Rows<'_, T> {
    #[inline(always)]
    fn fold<S: Copy>(self, mut state: S, step: impl Fn(S, usize, T::Native) -> S) -> Option<S> {
        let rows = self.1.clone().zip(&self.0.values()[self.1]);
        let mut any = false;
        match self.0.nulls() {
            None => rows.for_each(|(row, &value)| (state, any) = (step(state, row, value), true)),
            Some(nulls) => rows
                .filter(|&(row, _)| nulls.is_valid(row))
                .for_each(|(row, &value)| (state, any) = (step(state, row, value), true)),
        }
        any.then_some(state)
    }
}

fn contend<'a, T: ArrowPrimitiveType<Native: bytemuck::Pod>, R: Reduction<T> + Copy>(
    criterion: &mut Criterion,
    name: &str,
    reduction: R,
    values: &dyn Fn() -> &'a PrimitiveArray<T>,
    plain: impl Fn(Rows<T>) -> Option<Native<R::Output>>,
    arrow: Option<ArrowKernel<T>>,
) {
    let mut measure = |group: &str, contender: &str, case: &str, run: &dyn Fn(&PrimitiveArray<T>)| {
        let mut group = crate::group(criterion, group);
        group.throughput(Throughput::Elements(ROWS as u64));
        group.bench_function(BenchmarkId::new(contender, case), |bench| {
            run(values()); // Builds the lazy inputs.
            bench.iter(|| run(black_box(values())));
        });
    };
    measure("reduce_whole", "querna", name, &|values| keep(reduce::whole(reduction, values).unwrap()));
    measure("reduce_whole", "loop", name, &|values| keep(plain(Rows(values, 0..ROWS))));
    measure("reduce_whole", "read", name, &|values| {
        keep(bytemuck::cast_slice(values.values()).iter().fold(0u64, |bits, word: &u64| bits ^ word));
    });
    if let Some(arrow) = arrow {
        measure("reduce_whole", "arrow", name, &|values| keep(arrow(values)));
    }

    for (shape, length) in SHAPES {
        let case = format!("{name}_{shape}");
        let offsets = LazyCell::new(|| {
            let mut offsets = vec![0u32];
            while let Some(&end) = offsets.last().filter(|&&end| (end as usize) < ROWS) {
                offsets.push(ROWS.min(end as usize + length(scatter(end.into()))) as u32);
            }
            offsets
        });
        let ranges = || offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
        measure("reduce_segmented", "querna", &case, &|values| {
            keep(reduce::segmented(reduction, values, &offsets).unwrap());
        });
        measure("reduce_segmented", "loop", &case, &|values| {
            let mut results = PrimitiveBuilder::<R::Output>::with_capacity(offsets.len());
            ranges().for_each(|range| results.append_option(plain(Rows(values, range))));
            keep(results.finish());
        });
        if let Some(arrow) = arrow.filter(|_| length(u64::MAX) >= 1000) {
            measure("reduce_segmented", "arrow", &case, &|values| {
                let results = ranges().map(|range| arrow(&values.slice(range.start, range.len())));
                keep(results.collect::<PrimitiveArray<T>>());
            });
        }

        let keys = LazyCell::new(|| {
            Int32Array::from_iter_values((0..).zip(ranges()).flat_map(|(key, range)| range.map(move |_| key)))
        });
        measure("reduce_by_key", "querna", &case, &|values| keep(reduce::by_key(reduction, &*keys, values).unwrap()));
        measure("reduce_by_key", "loop", &case, &|values| {
            let (mut run_keys, mut results, mut start) = (Vec::new(), PrimitiveBuilder::<R::Output>::new(), 0);
            for run in keys.values().chunk_by(i32::eq) {
                run_keys.push(run[0]);
                results.append_option(plain(Rows(values, start..start + run.len())));
                start += run.len();
            }
            keep((run_keys, results.finish()));
        });
    }
}

fn keep<T>(result: T) {
    black_box(result);
}
