use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::Error;
use crate::reduce::{self, ArgMax, ArgMin, Count, Groups, Max, Min, Ordered, Sum, by_group};
use crate::simd::at_every_level;

/// Sliced arrays with no NULLs, some, or long stretches of them, and real values under the NULLs.
fn arrays<T: ArrowPrimitiveType>(value: impl Strategy<Value = T::Native>) -> impl Strategy<Value = PrimitiveArray<T>> {
    (vec((value, any::<u8>()), 0..1200), select(vec![0, 60, 255]), 0..70usize).prop_map(
        |(rows, null_share, skipped)| {
            let nulls = rows.iter().map(|&(_, draw)| draw >= null_share).collect();
            let array = PrimitiveArray::<T>::new(rows.iter().map(|row| row.0).collect(), Some(nulls));
            let skipped = skipped.min(array.len());
            array.slice(skipped, array.len() - skipped)
        },
    )
}

fn segment_sizes() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![20 => 0..3usize, 4 => 0..70usize, 1 => 200..700usize], 1..90)
}

fn offsets(sizes: &[usize], length: usize) -> Vec<u32> {
    let ends = sizes.iter().scan(0, |end, size| {
        *end = length.min(*end + size);
        Some(*end as u32)
    });
    ends.collect()
}

/// The position and value of each segment's rows that are not NULL.
fn segments<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, offsets: &[u32]) -> Vec<Vec<(u64, T::Native)>> {
    let rows: Vec<_> = (0..).zip(array).map(|(row, value)| Some((row, value?))).collect();
    offsets
        .windows(2)
        .map(|ends| rows[ends[0] as usize..ends[1] as usize].iter().flatten().copied().collect())
        .collect()
}

fn check_extremes<T: ArrowPrimitiveType<Native: Ordered>>(array: &PrimitiveArray<T>, offsets: &[u32]) {
    let is_nan = |value: T::Native| value.partial_cmp(&value).is_none();
    let order = |left: T::Native, right| left.partial_cmp(&right).unwrap_or(is_nan(left).cmp(&is_nan(right)));
    let check = |wanted: Ordering, values: PrimitiveArray<T>, positions: UInt64Array| {
        assert_eq!((values.len(), positions.len()), (offsets.len() - 1, offsets.len() - 1));
        for ((rows, value), position) in segments(array, offsets).into_iter().zip(&values).zip(&positions) {
            let best = rows.into_iter().reduce(|best, row| if order(row.1, best.1) == wanted { row } else { best });
            assert_eq!((position, value.is_some()), (best.map(|best| best.0), best.is_some()));
            assert!(best.zip(value).is_none_or(|(best, value)| order(best.1, value).is_eq()));
        }
    };
    let values = array.values().iter().copied();
    let ends = values.clone().min_by(|&a, &b| order(a, b)).zip(values.max_by(|&a, &b| order(a, b)));
    match (reduce::min_and_max(array.values()), ends) {
        (Some(found), Some(ends)) => assert!(order(found.0, ends.0).is_eq() && order(found.1, ends.1).is_eq()),
        (found, ends) => assert!(found.is_none() && ends.is_none()),
    }
    let min = reduce::segmented(Min, array, offsets).unwrap();
    check(Ordering::Less, min, reduce::segmented(ArgMin, array, offsets).unwrap());
    let max = reduce::segmented(Max, array, offsets).unwrap();
    check(Ordering::Greater, max, reduce::segmented(ArgMax, array, offsets).unwrap());
}

proptest! {
    #![proptest_config(super::seeded(60))]

    #[test]
    fn integers_reduce_as_a_plain_loop_does(
        array in arrays::<Int64Type>(prop_oneof![-1i64 << 52..1 << 52, -2..2i64]),
        sizes in segment_sizes(),
    ) {
        let offsets = offsets(&sizes, array.len());
        let segments = segments(&array, &offsets);
        let sums: Int64Array = segments.iter().map(|rows| rows.iter().map(|row| row.1).reduce(|a, b| a + b)).collect();
        let counts = UInt64Array::from_iter_values(segments.iter().map(|rows| rows.len() as u64));
        let bytes: Int8Array = array.unary(|value| value as i8);
        at_every_level(|| {
            assert_eq!(reduce::segmented(Sum, &array, &offsets).unwrap(), sums);
            assert_eq!(reduce::segmented(Count, &array, &offsets).unwrap(), counts);
            assert_eq!(reduce::whole(Sum, &bytes).unwrap(), bytes.iter().flatten().map(i64::from).reduce(|a, b| a + b));
            assert_eq!(reduce::whole(Min, &array).unwrap(), array.iter().flatten().min());
            check_extremes(&array, &offsets);
            check_extremes(&bytes, &offsets);
        });
    }

    #[test]
    fn floats_put_nan_last_and_tie_zeros(
        array in (0..7usize, 1..8usize).prop_flat_map(|(first, count)| {
            let special = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, f64::INFINITY, f64::NAN, -f64::NAN];
            arrays::<Float64Type>(select(Vec::from_iter(special.into_iter().skip(first).take(count))))
        }),
        sizes in segment_sizes(),
    ) {
        let offsets = offsets(&sizes, array.len());
        at_every_level(|| {
            check_extremes(&array, &offsets);
            check_extremes::<Float32Type>(&array.unary(|value| value as f32), &offsets);
        });
    }

    #[test]
    fn float_sums_have_64_bits(array in arrays::<Float32Type>((0..1 << 24).prop_map(|whole: i32| whole as f32))) {
        let exact = array.iter().flatten().map(f64::from).reduce(|a, b| a + b);
        at_every_level(|| assert_eq!(reduce::whole(Sum, &array).unwrap(), exact));
    }

    #[test]
    fn runs_are_the_same_in_every_layout(keys in arrays::<Int32Type>(prop_oneof![9 => Just(0), 1 => 0..3])) {
        let rows: Vec<_> = keys.iter().collect();
        let run_keys: Int32Array = rows.chunk_by(PartialEq::eq).map(|run| run[0]).collect();
        let lengths = Int64Array::from_iter_values(rows.chunk_by(PartialEq::eq).map(|run| run.len() as i64));
        let ones = Int8Array::from_value(1, keys.len());
        let dictionary = DataType::Dictionary(DataType::Int8.into(), DataType::Int64.into());
        for layout in [DataType::Int32, DataType::UInt8, DataType::Float64, DataType::Utf8View, dictionary] {
            let keys = cast(&keys, &layout).unwrap();
            at_every_level(|| {
                let (keys, sums) = reduce::by_key(Sum, &keys, &ones).unwrap();
                assert_eq!((cast(&keys, &DataType::Int32).unwrap().as_primitive(), &sums), (&run_keys, &lengths));
            });
        }
    }
}

#[test]
fn only_the_total_can_overflow() {
    for repeats in [1, 100] {
        let swings = [[i64::MAX; 2].repeat(repeats), [-i64::MAX; 2].repeat(repeats), vec![i64::MIN]].concat();
        assert_eq!(reduce::whole(Sum, &Int64Array::from(swings.clone())).unwrap(), Some(i64::MIN));
        let beyond = Int64Array::from([swings, vec![-1]].concat());
        assert!(matches!(reduce::whole(Sum, &beyond), Err(Error::Overflow(_))));
        assert!(matches!(reduce::segmented(Sum, &beyond, &[0, beyond.len() as i32]), Err(Error::Overflow(_))));

        let unsigned = UInt64Array::from([vec![u64::MAX - repeats as u64], vec![1; repeats + 1]].concat());
        assert_eq!(reduce::whole(Sum, &unsigned.slice(0, repeats + 1)).unwrap(), Some(u64::MAX));
        assert!(reduce::whole(Sum, &unsigned).is_err());

        let top = 10i128.pow(38) - 1;
        let decimals = Decimal128Array::from([vec![top; 4 * repeats], vec![-top; 4 * repeats - 1], vec![1]].concat());
        assert_eq!(reduce::whole(Sum, &decimals.slice(0, decimals.len() - 1)).unwrap(), Some(top));
        assert!(reduce::whole(Sum, &decimals).is_err());
        assert!(reduce::whole(Sum, &decimals.slice(0, 3)).is_err());
    }
}

#[test]
fn decimals_keep_their_scale() {
    let prices = Decimal64Array::from(vec![150, 275]).with_precision_and_scale(9, 2).unwrap();
    let total = Decimal128Array::from(vec![425]).with_precision_and_scale(38, 2).unwrap();
    assert_eq!(reduce::segmented(Sum, &prices, &[0, 2]).unwrap(), total);
    assert_eq!(reduce::segmented(Max, &prices, &[0, 2]).unwrap(), prices.slice(1, 1));
}

#[test]
fn equal_keys_with_other_bits_share_a_run() {
    let floats = Float32Array::from(vec![0.0, -0.0, f32::NAN, -f32::NAN]);
    assert_eq!(reduce::by_key(Count, &floats, &floats).unwrap().1.values(), &[2, 2]);
    let entries = Arc::new(StringArray::from(vec![Some("a"), Some("a"), None]));
    let coded = DictionaryArray::new(Int8Array::from(vec![Some(0), Some(1), Some(2), None]), entries);
    assert_eq!(reduce::by_key(Count, &coded, &floats).unwrap().1.values(), &[2, 2]);
    assert_eq!(reduce::by_key(ArgMax, &Int8Array::from(vec![1, 2, 1, 2]), &floats).unwrap().1.values(), &[0, 1, 2, 3]);
}

#[test]
fn bad_offsets_are_errors() {
    let values = Int32Array::from(vec![1, 2, 3]);
    for offsets in [[2, 1], [0, 4], [-1, 2]] {
        assert!(matches!(reduce::segmented(Sum, &values, &offsets), Err(Error::InvalidArgument(_))));
    }
    assert!(reduce::segmented(Sum, &values, &[0; 0]).unwrap().is_empty());
}

proptest! {
    #![proptest_config(super::seeded(40))]

    #[test]
    fn groups_reduce_as_a_plain_loop_does(
        runs in vec((0..4u32, prop_oneof![0..3usize, 10..300usize]), 0..12),
        pattern in vec(prop_oneof![any::<i64>(), -9..9i64], 1..40),
    ) {
        let numbers: Vec<_> = runs.iter().flat_map(|&(group, length)| vec![group; length]).collect();
        let integers: Vec<_> = pattern.iter().copied().cycle().take(numbers.len()).collect();
        let floats: Vec<_> = integers.iter().map(|&value| f32::from(value as i16)).collect();
        let with_nans: Vec<_> = floats.iter().map(|&value| if value == 3.0 { f32::NAN } else { value }).collect();
        assert_eq!(Groups::new(numbers.clone()).numbers(), numbers);
        assert_eq!(Groups::of_lengths(runs.clone()).numbers(), numbers);
        let overlapping = |length| Vec::from_iter((0..numbers.len().saturating_sub(length)).step_by(7).map(|row| (row as u32 % 2, row..row + length)));
        at_every_level(|| {
            for groups in [Groups::new(numbers.clone()), Groups::Each(numbers.clone()), Groups::Runs(overlapping(9)), Groups::Strips(overlapping(3))] {
                let mut rows_of = vec![Vec::new(); 4];
                groups.for_each(|group, row| rows_of[group].push(row));
                let (mut counts, mut sums, mut carried, mut float_sums) = ([0; 4], [0; 4], [0; 4], [0.0; 4]);
                let (mut least, mut greatest) = ([i64::MAX; 4], [f32::NEG_INFINITY; 4]);
                by_group::count(&mut counts, &groups);
                by_group::sum_integers(&mut sums, &groups, &integers, |group, amount| carried[group] += amount);
                by_group::sum_floats(&mut float_sums, &groups, &floats);
                by_group::min(&mut least, &groups, &integers);
                by_group::max(&mut greatest, &groups, &with_nans);
                for group in 0..4 {
                    let rows = rows_of[group].iter().copied();
                    assert_eq!(counts[group], rows.len() as i64);
                    assert_eq!(carried[group] + i128::from(sums[group]), rows.clone().map(|row| i128::from(integers[row])).sum::<i128>());
                    assert_eq!(float_sums[group], rows.clone().map(|row| f64::from(floats[row])).sum::<f64>());
                    assert_eq!(least[group], rows.clone().map(|row| integers[row]).min().unwrap_or(i64::MAX));
                    let expected = rows.map(|row| with_nans[row]).max_by(f32::total_cmp).unwrap_or(f32::NEG_INFINITY);
                    assert!(greatest[group] == expected || greatest[group].is_nan() && expected.is_nan());
                }
            }
        });
    }
}
