//! Lets a holistic aggregate order its rows by keys of their own type, with no call for each comparison.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{ArrowNativeType, DataType};
use querna_kernels::reduce::Ordered;

use crate::padded::PaddedTexts;
use crate::types::values;
use crate::{Result, comparator};

/// Work that needs a `key` for each row, which `compare` orders as SQL does the values.
pub(super) trait Keyed {
    type Output;
    /// Whether values that are equal and yet not alike, as both zeros or a month and 30 days are, get an order too.
    const SPLITS_TIES: bool;

    fn run<K: Copy>(self, key: impl Fn(u32) -> K, compare: impl Fn(&K, &K) -> Ordering) -> Self::Output;
}

pub(super) fn with_keys<W: Keyed>(array: &ArrayRef, work: W) -> Result<W::Output> {
    fn numbers<T: Ordered + ArrowNativeType, W: Keyed>(array: &ArrayRef, work: W) -> W::Output {
        let values = values::<T>(array);
        let rank = |value: T| if W::SPLITS_TIES { value.rank() } else { value.tied_rank() };
        work.run(|row| rank(values[row as usize]), Ord::cmp)
    }
    Ok(match array.data_type() {
        DataType::Float32 => numbers::<f32, W>(array, work),
        DataType::Float64 => numbers::<f64, W>(array, work),
        DataType::Int8 => numbers::<i8, W>(array, work),
        DataType::Int16 => numbers::<i16, W>(array, work),
        DataType::Int32 | DataType::Date32 => numbers::<i32, W>(array, work),
        DataType::Int64 | DataType::Decimal64(..) | DataType::Timestamp(..) => numbers::<i64, W>(array, work),
        DataType::Utf8View => {
            let texts = PaddedTexts::new(array.as_string_view());
            work.run(|row| texts.get(row as usize).bytes(), Ord::cmp)
        }
        _ => {
            let compare = comparator(array, array)?;
            work.run(
                |row| row as usize,
                |&a, &b| if W::SPLITS_TIES { compare(a, b).then(a.cmp(&b)) } else { compare(a, b) },
            )
        }
    })
}
