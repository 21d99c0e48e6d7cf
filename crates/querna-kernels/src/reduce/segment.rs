//! A stretch of values with its NULLs, which a reduction sees as values that change nothing.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::array::Array;
use bytemuck::Pod;

use crate::simd::Isa;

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

/// Some adjacent rows of an array.
#[derive(Clone, Copy)]
pub struct Segment<'a, N, V, I> {
    /// The array's values from the segment's first row on, of which `length` are the segment's.
    values: &'a [N],
    length: usize,
    start: usize,
    validity: V,
    isa: I,
}

impl<'a, N: Copy, V: Validity, I: Isa> Segment<'a, N, V, I> {
    /// The `rows` of an array, if they lie within its `values`.
    #[inline(always)]
    pub(super) fn new(values: &'a [N], rows: Range<usize>, validity: V, isa: I) -> Option<Self> {
        let length = values.get(rows.clone())?.len();
        Some(Self { values: &values[rows.start..], length, start: rows.start, validity, isa })
    }

    #[inline(always)]
    pub(super) fn whole(values: &'a [N], validity: V, isa: I) -> Self {
        Self { values, length: values.len(), start: 0, validity, isa }
    }

    /// The first row and the values, if there are few and none can be NULL.
    #[inline(always)]
    pub(super) fn as_short(self) -> Option<(usize, &'a [N])> {
        (V::ALL && self.length <= SHORT).then(|| (self.start, &self.values[..self.length]))
    }

    /// The validity of the rows from `index`, as far as the segment and a word reach.
    #[inline(always)]
    fn word(self, index: usize) -> u64 {
        let rows = (self.length - index).min(64) as u32;
        self.validity.word(self.start + index) & !u64::MAX.unbounded_shl(rows)
    }

    #[inline(always)]
    pub(super) fn count(self) -> usize {
        if V::ALL {
            return self.length;
        }
        let mut count = 0;
        for index in (0..self.length).step_by(64) {
            count += self.word(index).count_ones() as usize;
        }
        count
    }
}

impl<N: Pod, V: Validity, I: Isa> Segment<'_, N, V, I> {
    /// Calls `visit(index, values)` on consecutive blocks of at most [`BLOCK`] values, with `neutral` for each NULL
    /// and as padding. Tells whether any value was not NULL.
    ///
    /// Each call has a constant length, so an inlined `visit` becomes straight vector code with no loop to mispredict.
    /// Prefetching here was measured to cost a third: the processor follows one stream well by itself.
    #[inline(always)]
    pub(super) fn for_each_block(self, neutral: N, visit: impl FnMut(usize, &[N])) -> bool {
        self.walk(V::ALL, neutral, visit)
    }

    /// [`Self::for_each_block`] with at most 64 values at a time if they are wide. A search of 64-bit values was
    /// measured at 95% of the speed of reading this way, and at 75% in whole blocks.
    #[inline(always)]
    pub(super) fn for_each_window(self, neutral: N, visit: impl FnMut(usize, &[N])) -> bool {
        self.walk(V::ALL && size_of::<N>() < 8, neutral, visit)
    }

    #[inline(always)]
    fn walk(self, in_whole_blocks: bool, neutral: N, mut visit: impl FnMut(usize, &[N])) -> bool {
        if self.length == 1 {
            let is_valid = self.validity.word(self.start) & 1 != 0;
            visit(0, &[select_unpredictable(is_valid, self.values[0], neutral)]);
            return is_valid;
        }
        if self.length <= SHORT {
            let word = self.word(0);
            visit(0, &self.masked::<SHORT>(0, word, neutral));
            return word != 0;
        }
        let (mut index, mut seen) = (0, 0);
        while in_whole_blocks && index + BLOCK <= self.length {
            visit(index, &self.values[index..][..BLOCK]);
            (index, seen) = (index + BLOCK, 1);
        }
        while index < self.length {
            let word = self.word(index);
            visit(index, &self.masked::<64>(index, word, neutral));
            (index, seen) = (index + 64, seen | word);
        }
        seen != 0
    }

    /// The array position of the first row from `index` that is not NULL and whose `key` is `wanted`.
    #[inline(always)]
    pub(super) fn position<K: Pod + Eq>(self, mut index: usize, key: impl Fn(N) -> K, wanted: K) -> Option<usize> {
        if self.length == 1 {
            return (self.word(0) != 0 && key(self.values[0]) == wanted).then_some(self.start);
        }
        while index < self.length {
            let mut keys = [wanted; SHORT];
            for (place, value) in keys.iter_mut().zip(self.window::<SHORT>(index, N::zeroed())) {
                *place = key(value);
            }
            let mut passed = 0;
            if size_of_val(&keys) >= 64 {
                for (part, line) in bytemuck::cast_slice(&keys).iter().enumerate() {
                    passed |= self.isa.equal(line, wanted) << (part * 64 / size_of::<K>());
                }
            } else {
                passed = (0..SHORT).fold(0, |passed, lane| passed | u64::from(keys[lane] == wanted) << lane);
            }
            passed &= self.word(index);
            if passed != 0 {
                return Some(self.start + index + passed.trailing_zeros() as usize);
            }
            index += SHORT;
        }
        None
    }

    /// The array's `W` values from `index`, with `padding` past its end.
    #[inline(always)]
    fn window<const W: usize>(self, index: usize, padding: N) -> [N; W] {
        #[cold]
        fn padded<N: Copy, const W: usize>(values: &[N], padding: N) -> [N; W] {
            std::array::from_fn(|index| values.get(index).copied().unwrap_or(padding))
        }
        let (values, near_end);
        match self.values[index..].first_chunk() {
            Some(window) => values = window,
            None => {
                near_end = padded(&self.values[index..], padding);
                values = &near_end;
            }
        }
        *values
    }

    /// [`Self::window`] with `neutral` where `word` has no bit.
    #[inline(always)]
    fn masked<const W: usize>(self, index: usize, word: u64, neutral: N) -> [N; W] {
        let mut values = self.window(index, neutral);
        self.isa.blend(&mut values, word, neutral);
        values
    }
}

/// The most values that a reduction sees at once. Measured on 32-bit values: 64 and 256 are within 8% on whole arrays,
/// and on segments of up to 400 take 0.9 and 1.2 times as long.
const BLOCK: usize = 128;

/// The longest segment that is reduced in one small window. Measured on sums of up to 7, 16 and 32 values: 9, 9 and
/// 22 ns each. With 8 these are 7, 21 and 24 ns, and with 32 all are 13 ns.
const SHORT: usize = 16;
