//! A stretch of values with its NULLs, which a reduction sees as values that change nothing.

use std::hint::select_unpredictable;

use arrow::array::Array;

/// The result for one segment. Flags in place of an enum keep unpredictable branches out of loops over segments.
pub struct Reduced<N> {
    pub(super) value: N,
    pub(super) is_valid: bool,
    pub(super) overflows: bool,
}

impl<N> Reduced<N> {
    #[inline(always)]
    pub(super) fn new(value: N, is_valid: bool) -> Self {
        Self { value, is_valid, overflows: false }
    }
}

/// Which rows of an array are not NULL.
pub trait Validity: Copy {
    /// Whether that is every row.
    const ALL: bool;

    /// A bit for each of the 64 rows from `row`. Bits past the array's end are unspecified.
    fn word(self, row: usize) -> u64;
}

#[derive(Clone, Copy)]
pub(super) struct AllValid;

impl Validity for AllValid {
    const ALL: bool = true;

    #[inline(always)]
    fn word(self, _: usize) -> u64 {
        u64::MAX
    }
}

#[derive(Clone, Copy)]
pub(super) struct Bitmap<'a> {
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Bitmap<'a> {
    /// The validity of `array`, if it has a NULL.
    pub(super) fn of(array: &'a dyn Array) -> Option<Self> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(Self { bytes: nulls.validity(), offset: nulls.offset() })
    }
}

impl Validity for Bitmap<'_> {
    const ALL: bool = false;

    #[inline(always)]
    fn word(self, row: usize) -> u64 {
        #[cold]
        fn padded(bytes: &[u8]) -> u128 {
            bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte))
        }
        let bit = self.offset + row;
        let bytes = self.bytes.get(bit / 8..).unwrap_or_default();
        let bits = bytes.first_chunk().map_or_else(|| padded(bytes), |bytes| u128::from_le_bytes(*bytes));
        (bits >> (bit % 8)) as u64
    }
}

/// Below this length, a scalar loop beats setting up vectors and reducing across their lanes.
const SHORT: usize = 32;

/// The rows of an array from `start`, whose values are `values`.
#[derive(Clone, Copy)]
pub struct Segment<'a, N, V> {
    pub(super) values: &'a [N],
    pub(super) start: usize,
    validity: V,
}

impl<'a, N: Copy, V: Validity> Segment<'a, N, V> {
    #[inline(always)]
    pub(super) fn new(values: &'a [N], start: usize, validity: V) -> Self {
        Self { values, start, validity }
    }

    /// The validity of the rows from `index`, as far as the segment and a word reach.
    #[inline(always)]
    pub(super) fn word(self, index: usize) -> u64 {
        let rows = (self.values.len() - index).min(64) as u32;
        self.validity.word(self.start + index) & !u64::MAX.unbounded_shl(rows)
    }

    #[inline(always)]
    pub(super) fn count(self) -> usize {
        if V::ALL {
            return self.values.len();
        }
        let mut count = 0;
        for index in (0..self.values.len()).step_by(64) {
            count += self.word(index).count_ones() as usize;
        }
        count
    }

    #[inline(always)]
    pub(super) fn is_short(self) -> bool {
        self.values.len() < SHORT
    }

    /// Folds a short segment with `neutral` for each NULL, and tells whether any value was not NULL.
    #[inline(always)]
    pub(super) fn fold_short<S>(self, neutral: N, mut state: S, step: impl Fn(S, N) -> S) -> (S, bool) {
        let word = self.validity.word(self.start);
        if let [value] = *self.values {
            return (step(state, select_unpredictable(word & 1 != 0, value, neutral)), word & 1 != 0);
        }
        for (index, &value) in self.values.iter().enumerate() {
            state = step(state, select_unpredictable(V::ALL || word >> index & 1 != 0, value, neutral));
        }
        (state, word & ((1 << self.values.len()) - 1) != 0)
    }

    /// Calls `visit(index, values)` on consecutive blocks of at most `limit` values, with `neutral` for each NULL.
    /// Skips blocks of NULLs alone, and tells whether any block was visited.
    #[inline(always)]
    pub(super) fn for_each_block(self, neutral: N, limit: usize, mut visit: impl FnMut(usize, &[N])) -> bool {
        const MASKED_BLOCK: usize = 256;
        if V::ALL {
            for (block, values) in self.values.chunks(limit).enumerate() {
                visit(block * limit, values);
            }
            return !self.values.is_empty();
        }
        let mut masked = [neutral; MASKED_BLOCK];
        let mut visited = false;
        for (block, values) in self.values.chunks(MASKED_BLOCK).enumerate() {
            let mut any_valid = 0;
            for (part, (masked, values)) in masked.chunks_mut(64).zip(values.chunks(64)).enumerate() {
                let word = self.word(block * MASKED_BLOCK + part * 64);
                any_valid |= word;
                match (masked.first_chunk_mut::<64>(), values.first_chunk::<64>()) {
                    (Some(masked), Some(values)) => mask(values, word, neutral, masked),
                    _ => mask(values, word, neutral, masked),
                }
            }
            if any_valid != 0 {
                visit(block * MASKED_BLOCK, &masked[..values.len()]);
                visited = true;
            }
        }
        visited
    }
}

#[inline(always)]
fn mask<N: Copy>(values: &[N], word: u64, neutral: N, masked: &mut [N]) {
    for (index, (masked, &value)) in masked.iter_mut().zip(values).enumerate() {
        *masked = select_unpredictable(word & 1 << index != 0, value, neutral);
    }
}
