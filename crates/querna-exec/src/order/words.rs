//! Turns values into unsigned words that order as they do.

use arrow::array::{Array, AsArray, BinaryViewArray, ByteView, MAX_INLINE_VIEW_LEN};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use querna_expr::search::are_equal;
use querna_expr::types::{DECIMAL_DIGITS, is_stored_as_integer, values};
use querna_expr::{gather, with_integer_storage};
use querna_kernels::simd::{dispatch, prefetch};

/// The bytes of a text that one word holds. The eighth counts how many of them there are.
pub(super) const TEXT_BYTES: usize = 7;

/// The bytes of so many texts are requested before any is read, so that their cache misses overlap.
const FETCHED_TOGETHER: usize = 64;

/// How many words hold a value of this type, if a fixed number do.
pub(super) fn count(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Null => Some(0),
        // Also the form of a HUGEINT.
        DataType::Decimal128(DECIMAL_DIGITS, 0) => Some(3),
        DataType::Decimal128(..) => Some(2),
        DataType::Boolean | DataType::Float32 | DataType::Float64 => Some(1),
        other => is_stored_as_integer(other).then_some(1),
    }
}

/// One of the words of each value, the most significant being number 0. That of a NULL is arbitrary.
pub(super) fn of(array: &dyn Array, number: usize, descending: bool) -> Vec<u64> {
    dispatch!({
        const SIGN: u64 = 1 << 63;
        const OFFSET: i128 = 1 << 63;
        fn signed(value: impl Into<i128>) -> u64 {
            value.into() as u64 ^ SIGN
        }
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
            // Half a word's offset keeps small values of either sign in one high word. A third word tells apart the
            // greatest HUGEINTs, which have no room for it.
            DataType::Decimal128(..) if number == 2 => {
                fill!(values::<i128>(array), |value| (value.max(i128::MAX - OFFSET) - (i128::MAX - OFFSET)) as u64)
            }
            DataType::Decimal128(..) => fill!(values::<i128>(array), |value| {
                ((value.saturating_add(OFFSET) ^ i128::MIN) as u128 >> (64 - 64 * number)) as u64
            }),
            other => {
                with_integer_storage!(other, T => fill!(values::<T>(array), |value| signed(value)), _ => {})
            }
        }
        words
    })
}

/// A word for each value that compares just as it does, if one is enough.
pub(crate) fn exact(array: &dyn Array) -> Option<Vec<u64>> {
    (count(array.data_type()) == Some(1)).then(|| of(array, 0, false))
}

/// Text or binary as bytes.
pub(super) fn as_bytes(array: &dyn Array) -> Option<BinaryViewArray> {
    array.as_string_view_opt().map(|text| text.clone().to_binary_view()).or_else(|| array.as_binary_view_opt().cloned())
}

/// The word of each of these texts, from byte `start` on, which each that is not NULL must reach. A word ends in 8
/// if more bytes follow, and else in the number that it holds. Its bits are then flipped by `flip`.
pub(super) fn of_texts(texts: &BinaryViewArray, rows: &[u32], start: usize, flip: u64) -> Vec<u64> {
    let word = |(&view, &row): (&u128, &u32)| {
        let ByteView { length, buffer_index, offset, .. } = view.into();
        if texts.is_null(row as usize) {
            return flip;
        }
        let bytes = if length <= MAX_INLINE_VIEW_LEN {
            ((view >> 32 >> (8 * start)) as u64).swap_bytes()
        } else {
            // The last eight bytes are always there to read.
            let from = start.min(length as usize - 8);
            let bytes = texts.data_buffers()[buffer_index as usize][offset as usize + from..].first_chunk();
            bytes.map_or(0, |&bytes| u64::from_be_bytes(bytes)).unbounded_shl(8 * (start - from) as u32)
        };
        (bytes & !0xFF | (length as usize - start).min(8) as u64) ^ flip
    };
    let (views, mut words) = (gather::values(texts.views(), rows), Vec::with_capacity(rows.len()));
    for (views, rows) in views.chunks(FETCHED_TOGETHER).zip(rows.chunks(FETCHED_TOGETHER)) {
        for ByteView { buffer_index, offset, .. } in views.iter().map(|&view| view.into()) {
            let buffer = texts.data_buffers().get(buffer_index as usize);
            buffer.inspect(|buffer| prefetch(buffer.as_ptr().wrapping_add(offset as usize + start)));
        }
        words.extend(views.iter().zip(rows).map(word));
    }
    words
}

/// How many first bytes all of these texts share.
pub(super) fn shared_bytes(texts: &BinaryViewArray, rows: &[u32]) -> usize {
    let mut values = rows.iter().map(|&row| if texts.is_null(row as usize) { &[] } else { texts.value(row as usize) });
    let mut shared = values.next().unwrap_or_default();
    for value in values {
        if !value.get(..shared.len()).is_some_and(|head| are_equal(head, shared)) {
            shared = &shared[..shared.iter().zip(value).take_while(|(a, b)| a == b).count()];
        }
        if shared.is_empty() {
            break;
        }
    }
    shared.len()
}

/// A word for each value that never contradicts their order, though different values may share one. NULL has the
/// least or the greatest.
pub(crate) fn leading(array: &dyn Array, options: SortOptions) -> Vec<u64> {
    let flip = if options.descending { u64::MAX } else { 0 };
    let mut words = match (as_bytes(array), array.data_type()) {
        (Some(texts), _) => of_texts(&texts, &Vec::from_iter(0..texts.len() as u32), 0, flip),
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
