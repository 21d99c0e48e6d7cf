//! Folds the equal values of each group into one weighted row, where values are few enough to be counted in an array.

use arrow::array::ArrayRef;
use arrow::datatypes::ArrowNativeType;
use querna_expr::types::storage;
use querna_expr::{Column, integer_bounds, lanes, with_integer_storage};

/// It pays if there are this many rows for each counter.
const ROWS_PER_COUNTER: usize = 2;

/// The row in which each value first comes in each group. They are in the order of the input.
pub(super) struct Firsts {
    pub rows: Vec<u32>,
    /// How many rows each stands for.
    pub weights: Vec<u64>,
}

impl Firsts {
    /// `groups` has each row's number, which is below `group_count`.
    pub fn of(values: &Column, groups: &[u32], group_count: usize) -> Option<Self> {
        let most_codes = groups.len() / ROWS_PER_COUNTER / group_count.max(1);
        match values {
            Column::Dictionary { codes, entries } if entries.len() <= most_codes => {
                Some(Self::count(codes, entries.len(), groups, group_count))
            }
            Column::Flat(array) if most_codes > 0 && array.null_count() == 0 => {
                let (min, max) = integer_bounds(array).filter(|(min, max)| max.abs_diff(*min) < most_codes as u128)?;
                let codes = with_integer_storage!(array.data_type(), T => distances::<T>(array, min), _ => return None);
                Some(Self::count(&codes, (max - min) as usize + 1, groups, group_count))
            }
            _ => None,
        }
    }

    fn count(codes: &[u32], code_count: usize, groups: &[u32], group_count: usize) -> Self {
        let counter = |group: u32, code: u32| group as usize * code_count + code as usize;
        let (mut counts, mut rows) = (vec![0_u32; group_count * code_count], Vec::new());
        for ((&group, &code), row) in groups.iter().zip(codes).zip(0..) {
            let count = &mut counts[counter(group, code)];
            if *count == 0 {
                rows.push(row);
            }
            *count += 1;
        }
        let weight = |&row: &u32| counts[counter(groups[row as usize], codes[row as usize])].into();
        Self { weights: rows.iter().map(weight).collect(), rows }
    }
}

/// How far each value lies above `min`.
fn distances<T: ArrowNativeType + Into<i128>>(array: &ArrayRef, min: i128) -> Vec<u32> {
    lanes::map(&storage::<T>(array), |value| (value.into() - min) as u32)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int64Array;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_first_row_weighs_as_much_as_its_equals(
            base in prop::sample::select(vec![i64::MIN, -2, (1 << 32) - 2, i64::MAX - 4]),
            pairs in prop::collection::vec((0..3_u32, 0..5_u32), 30..90),
        ) {
            let (groups, codes): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let is_first = |&row: &usize| !pairs[..row].contains(&pairs[row]);
            let with_count = |row: usize| (row as u32, pairs.iter().filter(|pair| **pair == pairs[row]).count() as u64);
            let expected: (Vec<_>, Vec<_>) = (0..pairs.len()).filter(is_first).map(with_count).unzip();

            let entries = Arc::new(Int64Array::from_iter_values(base..=base + 4));
            let coded = Column::Dictionary { codes: codes.into(), entries };
            for column in [Column::Flat(coded.to_array()?), coded] {
                let Firsts { rows, weights } = Firsts::of(&column, &groups, 3).unwrap();
                prop_assert_eq!(&(rows, weights), &expected);
            }
        }
    }
}
