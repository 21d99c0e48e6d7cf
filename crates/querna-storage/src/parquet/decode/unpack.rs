//! Unpacks integers of up to 32 bits that lie side by side, lowest bit first.

/// Appends runs of values. Input must be padded as pages are.
pub(super) trait Unpack: Copy {
    /// Appends the `count` values of `width` bits that start at `bit`.
    fn unpack(self, padded: &[u8], bit: usize, width: usize, count: usize, values: &mut Vec<u32>);

    fn repeat(self, value: u32, count: usize, values: &mut Vec<u32>);
}

#[inline(always)]
pub(super) fn unpack_one(padded: &[u8], bit: usize, width: usize) -> u32 {
    let word = padded[bit / 8..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    (word >> (bit % 8) & !(u64::MAX << width)) as u32
}

#[derive(Clone, Copy)]
pub(super) struct Portable;

impl Unpack for Portable {
    fn unpack(self, padded: &[u8], bit: usize, width: usize, count: usize, values: &mut Vec<u32>) {
        values.extend((0..count).map(|index| unpack_one(padded, bit + index * width, width)));
    }

    fn repeat(self, value: u32, count: usize, values: &mut Vec<u32>) {
        values.resize(values.len() + count, value);
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) use x86::Avx2;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Unpack;

    /// Proof that the processor has AVX2.
    #[derive(Clone, Copy)]
    pub(in super::super) struct Avx2(());

    impl Avx2 {
        /// A value of this many bits lies within four bytes, at whichever bit it starts.
        const MAX_WIDTH: usize = 25;

        pub(in super::super) fn detect(width: usize) -> Option<Self> {
            (width <= Self::MAX_WIDTH && is_x86_feature_detected!("avx2")).then_some(Self(()))
        }

        /// Runs `body`, compiled for AVX2 as far as it is inlined.
        #[inline(always)]
        pub(in super::super) fn run<R>(self, body: impl FnOnce() -> R) -> R {
            #[target_feature(enable = "avx2")]
            fn widened<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            // SAFETY: `self` proves AVX2.
            unsafe { widened(body) }
        }

        /// Appends `count` values, of which `eight(n)` gives the `n`-th eight.
        #[inline(always)]
        fn extend(self, values: &mut Vec<u32>, count: usize, eight: impl Fn(usize) -> __m256i) {
            values.reserve(count + 8);
            // SAFETY: `self` proves AVX2. The stores initialise `count` slots and at most seven more, all reserved.
            unsafe {
                let end = values.as_mut_ptr().add(values.len());
                for group in 0..count.div_ceil(8) {
                    _mm256_storeu_si256(end.add(8 * group).cast(), eight(group));
                }
                values.set_len(values.len() + count);
            }
        }
    }

    impl Unpack for Avx2 {
        /// Eight values take `width` whole bytes, so one shuffle and one shift serve every group of a run.
        #[inline(always)]
        fn unpack(self, padded: &[u8], bit: usize, width: usize, count: usize, values: &mut Vec<u32>) {
            let input = &padded[bit / 8..][..count / 8 * width + 32];
            // Each half of a vector is loaded from the byte in which its first value starts.
            let (low_bit, high_bit, upper_half) = (bit % 8, (bit % 8 + 4 * width) % 8, (bit % 8 + 4 * width) / 8);
            assert!(upper_half <= 16);
            // SAFETY: `self` proves AVX2. A group starts at most `count / 8 * width` bytes into `input`, and its loads
            // end within 32 bytes of that.
            unsafe {
                let first_bits = _mm256_set_m128i(_mm_set1_epi32(high_bit as i32), _mm_set1_epi32(low_bit as i32));
                let steps =
                    _mm256_mullo_epi16(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3), _mm256_set1_epi32(width as i32));
                let bits = _mm256_add_epi32(first_bits, steps);
                let first_bytes = _mm256_mullo_epi32(_mm256_srli_epi32::<3>(bits), _mm256_set1_epi32(0x0101_0101));
                let shuffle = _mm256_add_epi32(first_bytes, _mm256_set1_epi32(0x0302_0100));
                let shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
                let mask = _mm256_set1_epi32(!(-1 << width));
                self.extend(
                    values,
                    count,
                    #[inline(always)]
                    |group| {
                        let start = input.as_ptr().add(group * width);
                        let bytes = _mm256_loadu2_m128i(start.add(upper_half).cast(), start.cast());
                        _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, shuffle), shifts), mask)
                    },
                );
            }
        }

        #[inline(always)]
        fn repeat(self, value: u32, count: usize, values: &mut Vec<u32>) {
            self.extend(values, count, |_| bytemuck::cast([value; 8]));
        }
    }
}
