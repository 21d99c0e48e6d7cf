//! Turns values into unsigned words that order as they do.

use arrow::array::{Array, AsArray, BinaryViewArray};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use querna_expr::types::{is_stored_as_integer, values};
use querna_expr::with_integer_storage;

/// The bytes of a text that one word holds. The eighth counts how many of them there are.
pub(super) const TEXT_BYTES: usize = 7;

/// How many words hold a value of this type, if a fixed number do.
pub(super) fn count(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Null => Some(0),
        DataType::Decimal128(..) => Some(2),
        DataType::Boolean | DataType::Float32 | DataType::Float64 => Some(1),
        other => is_stored_as_integer(other).then_some(1),
    }
}

/// One of the words of each value, the most significant being number 0. That of a NULL is arbitrary.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub(super) fn of(array: &dyn Array, number: usize, descending: bool) -> Vec<u64> {
    const SIGN: u64 = 1 << 63;
    let (mut words, flip) = (vec![0; array.len()], if descending { u64::MAX } else { 0 });
    macro_rules! fill {
        ($values:expr, |$value:ident| $word:expr) => {
            for (word, &$value) in words.iter_mut().zip($values) {
                *word = $word ^ flip;
            }
        };
    }
    // Adding zero turns `-0.0` into `0.0`.
    macro_rules! floats {
        ($Float:ty, $Signed:ty) => {
            fill!(values::<$Float>(array), |value| {
                let bits = if value.is_nan() { <$Float>::NAN.abs() } else { value + 0.0 }.to_bits() as $Signed;
                (if bits < 0 { bits ^ <$Signed>::MAX } else { bits }) as u64 ^ SIGN
            })
        };
    }
    match array.data_type() {
        DataType::Boolean => fill!(&Vec::from_iter(array.as_boolean().values()), |value| u64::from(value)),
        DataType::Float32 => floats!(f32, i32),
        DataType::Float64 => floats!(f64, i64),
        DataType::UInt64 => fill!(values::<u64>(array), |value| value),
        // Half a word's offset keeps small values of either sign in one high word.
        DataType::Decimal128(..) => fill!(values::<i128>(array), |value| {
            ((value as u128).wrapping_add(1 << 127 | 1 << 63) >> (64 - 64 * number)) as u64
        }),
        other => {
            with_integer_storage!(other, T => fill!(values::<T>(array), |value| i128::from(value) as u64 ^ SIGN), _ => {})
        }
    }
    words
}

/// Text or binary as bytes.
pub(super) fn as_bytes(array: &dyn Array) -> Option<BinaryViewArray> {
    array.as_string_view_opt().map(|text| text.clone().to_binary_view()).or_else(|| array.as_binary_view_opt().cloned())
}

/// The word for the start of `bytes`. It ends in 8 if more of them follow, and else in their number.
#[inline]
pub(super) fn of_bytes(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&start) => u64::from_be_bytes(start) & !0xFF | 8,
        None => bytes
            .iter()
            .zip((8..=56).rev().step_by(8))
            .fold(bytes.len() as u64, |word, (&byte, shift)| word | u64::from(byte) << shift),
    }
}

/// A word for each value that never contradicts their order, though different values may share one. NULL has the
/// least or the greatest.
pub(super) fn leading(array: &dyn Array, options: SortOptions) -> Vec<u64> {
    let flip = if options.descending { u64::MAX } else { 0 };
    let mut words = match (as_bytes(array), array.data_type()) {
        (Some(texts), _) => (0..texts.len()).map(|row| of_bytes(texts.value(row)) ^ flip).collect(),
        (_, DataType::Decimal128(..)) => {
            let clamped = |&value: &i128| value.clamp(i64::MIN.into(), i64::MAX.into()) as u64 ^ 1 << 63 ^ flip;
            values(array).iter().map(clamped).collect()
        }
        _ => of(array, 0, options.descending),
    };
    if let Some(nulls) = array.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| words[row] = if options.nulls_first { 0 } else { u64::MAX });
    }
    words
}
