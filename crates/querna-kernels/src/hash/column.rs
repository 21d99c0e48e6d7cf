//! Sees through an array's layout to its values: NULLs, encodings, and the ways to store a string.

use arrow::array::{Array, AsArray, ByteView, GenericByteArray, GenericByteViewArray, downcast_run_array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType, DataType};

use super::algorithm::{Algorithm, INLINE_BYTES};
use crate::Error;
use crate::bits::reinterpret;
use crate::murmur3::Prefix;
use crate::simd::dispatch;

/// An array, ready to be hashed by `A`.
pub(super) trait Column<A: Algorithm> {
    /// The hash of one row.
    fn hash(&self, row: usize, seed: A::State) -> A::State;

    /// Replaces the seed of every row with its hash.
    fn update(&self, seeds: &mut [A::State]) {
        for (row, seed) in seeds.iter_mut().enumerate() {
            *seed = self.hash(row, *seed);
        }
    }
}

pub(super) type Boxed<'a, A> = Box<dyn Column<A> + 'a>;

/// Prepares a flat array that holds neither text nor binary, ignoring its NULLs.
pub(super) type Leaf<A> = fn(&dyn Array) -> Result<Boxed<'_, A>, Error>;

/// Prepares `array`. A NULL's hash is its seed.
pub(super) fn of<A: Algorithm>(array: &dyn Array, leaf: Leaf<A>) -> Result<Boxed<'_, A>, Error> {
    let column: Boxed<A> = match array.data_type() {
        DataType::Null => by_row(|_, seed| seed),
        DataType::Utf8 => Box::new(array.as_string::<i32>()),
        DataType::LargeUtf8 => Box::new(array.as_string::<i64>()),
        DataType::Utf8View => Box::new(array.as_string_view()),
        DataType::Binary => Box::new(array.as_binary::<i32>()),
        DataType::LargeBinary => Box::new(array.as_binary::<i64>()),
        DataType::BinaryView => Box::new(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => {
            let array = array.as_fixed_size_binary();
            by_row(|row, seed| A::bytes(array.value(row), seed))
        }
        DataType::Dictionary(..) => {
            let array = array.as_any_dictionary();
            encoded(array.values(), || array.normalized_keys(), leaf)?
        }
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => {
                let runs = || (0..array.len()).map(|row| array.get_physical_index(row)).collect();
                encoded(array.values(), runs, leaf)?
            },
            _ => leaf(array)?,
        ),
        _ => leaf(array)?,
    };
    Ok(match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => Box::new(Nullable { column, nulls }),
        None => column,
    })
}

/// A column that `hash(row, seed)` describes.
pub(super) fn by_row<'a, A: Algorithm>(hash: impl Fn(usize, A::State) -> A::State + 'a) -> Boxed<'a, A> {
    struct ByRow<F>(F);

    impl<A: Algorithm, F: Fn(usize, A::State) -> A::State> Column<A> for ByRow<F> {
        fn hash(&self, row: usize, seed: A::State) -> A::State {
            self.0(row, seed)
        }
    }

    Box::new(ByRow(hash))
}

/// A primitive array, read as `T` and hashed in vector lanes by `hash(value, seed)`.
pub(super) fn by_value<A: Algorithm, T: ArrowNativeType>(
    array: &dyn Array,
    hash: impl Fn(T, A::State) -> A::State + 'static,
) -> Boxed<'static, A> {
    struct ByValue<T: ArrowNativeType, F>(ScalarBuffer<T>, F);

    impl<A: Algorithm, T: ArrowNativeType, F: Fn(T, A::State) -> A::State> Column<A> for ByValue<T, F> {
        fn hash(&self, row: usize, seed: A::State) -> A::State {
            self.1(self.0[row], seed)
        }

        fn update(&self, seeds: &mut [A::State]) {
            dispatch!(for (seed, &value) in seeds.iter_mut().zip(&self.0) {
                *seed = self.1(value, *seed);
            })
        }
    }

    Box::new(ByValue(reinterpret(array), hash))
}

/// A decimal array of any storage width and a precision up to 38, hashed by `hash(unscaled, seed)`.
pub(super) fn by_decimal<A: Algorithm>(
    array: &dyn Array,
    hash: impl Fn(i128, A::State) -> A::State + 'static,
) -> Boxed<'static, A> {
    match array.data_type() {
        DataType::Decimal32(..) => by_value(array, move |value: i32, seed| hash(value.into(), seed)),
        DataType::Decimal64(..) => by_value(array, move |value: i64, seed| hash(value.into(), seed)),
        DataType::Decimal128(..) => by_value(array, hash),
        _ => by_value(array, move |value: arrow::datatypes::i256, seed| hash(value.as_i128(), seed)),
    }
}

/// The precision of a decimal type.
pub(super) fn precision(data_type: &DataType) -> Option<u8> {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256};
    match data_type {
        Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) | Decimal256(digits, _) => Some(*digits),
        _ => None,
    }
}

impl<A: Algorithm, T: ByteArrayType> Column<A> for &GenericByteArray<T> {
    fn hash(&self, row: usize, seed: A::State) -> A::State {
        A::bytes(self.value(row).as_ref(), seed)
    }

    fn update(&self, seeds: &mut [A::State]) {
        let offsets = self.value_offsets();
        update_by_offsets::<A>(self.value_data(), |row| offsets[row].as_usize(), seeds);
    }
}

/// Replaces each seed with the hash of the string between its offset and the next.
pub(super) fn update_by_offsets<A: Algorithm>(bytes: &[u8], offset: impl Fn(usize) -> usize, seeds: &mut [A::State]) {
    let string = |row: usize| {
        let (start, end) = (offset(row), offset(row + 1));
        Prefix { buffer: &bytes[start..], length: end - start }
    };
    A::update_strings(string, seeds);
}

impl<A: Algorithm, T: ByteViewType> Column<A> for &GenericByteViewArray<T> {
    fn hash(&self, row: usize, seed: A::State) -> A::State {
        A::bytes(self.value(row).as_ref(), seed)
    }

    fn update(&self, seeds: &mut [A::State]) {
        let (views, buffers): (&[u128], &[Buffer]) = (self.views(), self.data_buffers());
        let string = |row: usize| {
            let view = ByteView::from(views[row]);
            let buffer = match view.length {
                ..=INLINE_BYTES => &bytemuck::bytes_of(&views[row])[4..],
                _ => &buffers[view.buffer_index as usize][view.offset as usize..],
            };
            Prefix { buffer, length: view.length as usize }
        };
        A::update_views(views, string, seeds);
    }
}

struct Nullable<'a, A> {
    column: Boxed<'a, A>,
    nulls: &'a NullBuffer,
}

impl<A: Algorithm> Column<A> for Nullable<'_, A> {
    fn hash(&self, row: usize, seed: A::State) -> A::State {
        if self.nulls.is_null(row) { seed } else { self.column.hash(row, seed) }
    }

    /// Hashes what lies under the NULLs too, to stay in vector lanes, and then puts their seeds back.
    fn update(&self, seeds: &mut [A::State]) {
        let is_null = !self.nulls.inner();
        let kept: Vec<_> = is_null.set_indices().map(|row| seeds[row]).collect();
        self.column.update(seeds);
        for (row, seed) in is_null.set_indices().zip(kept) {
            seeds[row] = seed;
        }
    }
}

/// A column whose rows are `entries[codes[row]]`.
fn encoded<'a, A: Algorithm>(
    entries: &'a dyn Array,
    codes: impl FnOnce() -> Vec<usize>,
    leaf: Leaf<A>,
) -> Result<Boxed<'a, A>, Error> {
    struct Encoded<'a, A> {
        entries: Boxed<'a, A>,
        entry_count: usize,
        codes: Vec<usize>,
    }

    impl<A: Algorithm> Column<A> for Encoded<'_, A> {
        fn hash(&self, row: usize, seed: A::State) -> A::State {
            self.entries.hash(self.codes[row], seed)
        }

        fn update(&self, seeds: &mut [A::State]) {
            // An entry has one hash only while all rows have one seed, as they do in the first column.
            if self.entry_count < seeds.len() && seeds.iter().all(|&seed| seed == seeds[0]) {
                let mut hashes = vec![seeds[0]; self.entry_count];
                self.entries.update(&mut hashes);
                seeds.iter_mut().zip(&self.codes).for_each(|(seed, &code)| *seed = hashes[code]);
            } else {
                seeds.iter_mut().zip(&self.codes).for_each(|(seed, &code)| *seed = self.entries.hash(code, *seed));
            }
        }
    }

    let (entry_count, entries) = (entries.len(), of(entries, leaf)?);
    Ok(match entry_count {
        0 => by_row(|_, seed| seed),
        _ => Box::new(Encoded { entries, entry_count, codes: codes() }),
    })
}
