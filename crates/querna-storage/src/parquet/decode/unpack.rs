//! Unpacks integers of up to 32 bits that lie side by side, lowest bit first.

use querna_kernels::simd::{Isa, Portable};

/// A value of this many bits lies within four bytes, at whichever bit it starts.
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
const WIDEST_IN_LANES: usize = 25;

/// Appends runs of values. Input must be padded as pages are.
pub(super) trait Unpack: Isa {
    /// Appends the `count` values of `width` bits that start at `bit`.
    fn unpack(self, padded: &[u8], bit: usize, width: usize, count: usize, values: &mut Vec<u32>) {
        values.extend((0..count).map(|index| unpack_one(padded, bit + index * width, width)));
    }

    fn repeat(self, value: u32, count: usize, values: &mut Vec<u32>) {
        values.resize(values.len() + count, value);
    }
}

#[inline(always)]
pub(super) fn unpack_one(padded: &[u8], bit: usize, width: usize) -> u32 {
    (bits_from(padded, bit) & !(u64::MAX << width)) as u32
}

/// At least 57 bits.
#[inline(always)]
pub(super) fn bits_from(padded: &[u8], bit: usize) -> u64 {
    padded[bit / 8..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes)) >> (bit % 8)
}

impl Unpack for Portable {}

#[cfg(target_arch = "aarch64")]
mod neon {
    use std::arch::aarch64::*;

    use bytemuck::cast;
    use querna_kernels::simd::{Baseline, Portable};

    use super::{Unpack, WIDEST_IN_LANES};

    /// Takes four values out of sixteen bytes.
    struct Quartet {
        first_byte: usize,
        /// The four bytes in which each value lies.
        shuffle: uint8x16_t,
        /// Negative, since NEON shifts only to the left.
        shifts: int32x4_t,
    }

    impl Quartet {
        fn new(bit: usize, width: usize) -> Self {
            let bits: [u32; 4] = std::array::from_fn(|lane| (bit % 8 + lane * width) as u32);
            Self {
                first_byte: bit / 8,
                shuffle: cast(bits.map(|bit| bit / 8 * 0x0101_0101 + 0x0302_0100)),
                shifts: cast(bits.map(|bit| -(bit as i32 % 8))),
            }
        }

        #[inline(always)]
        fn unpack(&self, group: &[u8], mask: u32) -> [u32; 4] {
            let bytes: uint8x16_t = bytemuck::pod_read_unaligned(&group[self.first_byte..][..16]);
            // SAFETY: NEON is part of AArch64.
            cast(unsafe {
                let words = vreinterpretq_u32_u8(vqtbl1q_u8(bytes, self.shuffle));
                vandq_u32(vshlq_u32(words, self.shifts), vdupq_n_u32(mask))
            })
        }
    }

    impl Unpack for Baseline {
        /// Eight values take `width` whole bytes, so two shuffles and two shifts serve every group of a run.
        fn unpack(self, padded: &[u8], bit: usize, width: usize, count: usize, values: &mut Vec<u32>) {
            if width > WIDEST_IN_LANES {
                return Portable.unpack(padded, bit, width, count, values);
            }
            let (low, high) = (Quartet::new(bit, width), Quartet::new(bit + 4 * width, width));
            let (mask, end) = (!(u32::MAX << width), values.len() + count);
            for index in 0..count.div_ceil(8) {
                let group = &padded[index * width..];
                values.extend_from_slice([low.unpack(group, mask), high.unpack(group, mask)].as_flattened());
            }
            values.truncate(end);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use querna_kernels::simd::{Avx2, Baseline, Portable};

    use super::{Unpack, WIDEST_IN_LANES};

    impl Unpack for Baseline {}

    /// Appends `count` values, of which `eight(n)` gives the `n`-th eight.
    #[inline(always)]
    fn extend(_: Avx2, values: &mut Vec<u32>, count: usize, eight: impl Fn(usize) -> __m256i) {
        values.reserve(count + 8);
        // SAFETY: the first argument proves AVX2. The stores initialise `count` slots and at most seven more, all reserved.
        unsafe {
            let end = values.as_mut_ptr().add(values.len());
            for group in 0..count.div_ceil(8) {
                _mm256_storeu_si256(end.add(8 * group).cast(), eight(group));
            }
            values.set_len(values.len() + count);
        }
    }

    impl Unpack for Avx2 {
        /// Eight values take `width` whole bytes, so one shuffle and one shift serve every group of a run.
        #[inline(always)]
        fn unpack(self, padded: &[u8], bit: usize, width: usize, count: usize, values: &mut Vec<u32>) {
            if width > WIDEST_IN_LANES {
                return Portable.unpack(padded, bit, width, count, values);
            }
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
                extend(
                    self,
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
            extend(self, values, count, |_| bytemuck::cast([value; 8]));
        }
    }
}
