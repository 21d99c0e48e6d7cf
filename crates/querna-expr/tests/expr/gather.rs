//! Picking rows, against Arrow's kernels.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, take};
use proptest::prelude::*;
use querna_expr::gather::{self, Selection};
use querna_expr::{Scalar, integers_within};

fn arrays(rows: usize) -> Vec<ArrayRef> {
    let values = || (0..rows as i64 + 5).map(|row| (row % 7 != 3).then_some(row * 31 % 101));
    let arrays: [ArrayRef; 6] = [
        Arc::new(Int16Array::from_iter(values().map(|value| Some(value? as i16)))),
        Arc::new(Int32Array::from_iter(values().map(|value| Some(value? as i32)))),
        Arc::new(Int64Array::from_iter(values())),
        Arc::new(Decimal128Array::from_iter(values().map(|value| Some(i128::from(value?) << 62)))),
        Arc::new(BooleanArray::from_iter(values().map(|value| Some(value? % 3 == 0)))),
        Arc::new(StringViewArray::from_iter(values().map(|value| Some("ab".repeat(value? as usize % 11))))),
    ];
    arrays.iter().map(|array| array.slice(5, rows)).collect()
}

fn masks() -> impl Strategy<Value = BooleanBuffer> {
    let bits = |density| prop::collection::vec(prop::bool::weighted(density), 3..1500);
    prop::sample::select(vec![0.0, 0.002, 0.03, 0.5, 0.98, 1.0])
        .prop_flat_map(bits)
        .prop_map(|bits| BooleanBuffer::from(&bits[..]).slice(3, bits.len() - 3))
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn a_selection_keeps_the_rows_of_its_mask(mask in masks()) {
        prop_assert_eq!(gather::set_rows(&mask), Vec::from_iter(mask.set_indices_u32()));
        let selection = Selection::new(&mask);
        for array in arrays(mask.len()) {
            prop_assert_eq!(&selection.array(&array)?, &filter(&array, &mask.clone().into())?);
        }
    }

    #[test]
    fn integers_are_found_within_any_range(rows in 0..200_usize, ends in prop::array::uniform2(prop_oneof![8 => -5..110_i128, 1 => any::<i128>()])) {
        let range = ends[0]..=ends[1];
        for array in &arrays(rows)[..4] {
            let expected = (0..rows).map(|row| Scalar::at(array, row).stored_integer().is_some_and(|value| range.contains(&value)));
            prop_assert_eq!(integers_within(array, range.clone()), Some(expected.collect()));
        }
    }

    #[test]
    fn rows_are_gathered_in_any_order(length in prop_oneof![1..70_u32, 1000..1100_u32], picks in prop::collection::vec(any::<u32>(), 0..200)) {
        let rows: Vec<_> = picks.iter().map(|pick| pick % length).collect();
        for array in arrays(length as usize) {
            prop_assert_eq!(&gather::array(&array, &rows)?, &take(&array, &UInt32Array::from(rows.clone()), None)?);
        }
    }
}

#[test]
fn rows_are_gathered_from_an_array_larger_than_the_cache() {
    let values: Vec<u64> = (0..1 << 19).collect();
    let rows: Vec<u32> = (0..1000).map(|row| row * 7919 % (1 << 19)).collect();
    assert!(gather::values(&values, &rows).into_iter().eq(rows.into_iter().map(u64::from)));
}

#[test]
#[should_panic(expected = "row 2 of 2")]
fn a_row_out_of_range_is_never_read() {
    gather::values(&[1, 2], &[0, 2]);
}
