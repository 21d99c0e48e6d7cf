//! SSE2, AVX2 and AVX-512.

use std::arch::x86_64::*;

use bytemuck::{Pod, cast, cast_slice_mut};

use super::{Isa, Portable, SET_BEFORE, both_halves};

macro_rules! instruction_set {
    ($name:ident: $($feature:tt),+) => {
        #[doc = concat!("Proof that the processor has these features:", $(" ", $feature),+)]
        #[derive(Clone, Copy)]
        pub struct $name(());

        impl $name {
            /// The proof, if there is one.
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
            }

            /// Runs `body`, compiled for these features as far as it is inlined.
            #[inline(always)]
            pub fn widen<R>(self, body: impl FnOnce() -> R) -> R {
                $(#[target_feature(enable = $feature)])+
                fn widened<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                // SAFETY: a value of this type comes only from finding these features.
                unsafe { widened(body) }
            }
        }
    };
}

instruction_set!(Avx2: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
instruction_set!(Avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
instruction_set!(Avx512Vbmi: "avx512f", "avx512bw", "avx512vbmi", "popcnt");

impl From<Avx512> for Avx2 {
    /// The features of the one include all those of the other.
    #[inline(always)]
    fn from(_: Avx512) -> Self {
        Self(())
    }
}

/// Part of x86-64, so it needs no detection.
#[derive(Clone, Copy)]
pub struct Sse2;

impl Isa for Sse2 {
    #[inline(always)]
    fn equal<T: Pod + Eq>(self, line: &[u8; 64], item: T) -> u64 {
        if size_of::<T>() != 1 {
            return Portable.equal(line, item);
        }
        let [a, b, c, d] = cast::<_, [__m128i; 4]>(*line);
        // SAFETY: SSE2 is part of x86-64.
        let equal = |part| unsafe { _mm_cmpeq_epi8(part, _mm_set1_epi8(cast(item))) };
        self.pack(cast([equal(a), equal(b), equal(c), equal(d)]))
    }

    #[inline(always)]
    fn pack(self, bytes: [u8; 64]) -> u64 {
        let [a, b, c, d] = cast::<_, [[u8; 16]; 4]>(bytes);
        let bits = |part| u64::from(self.pack_vector(part));
        bits(a) | bits(b) << 16 | bits(c) << 32 | bits(d) << 48
    }

    #[inline(always)]
    fn pack_vector(self, bytes: [u8; 16]) -> u16 {
        // SAFETY: SSE2 is part of x86-64.
        unsafe { _mm_movemask_epi8(cast(bytes)) as u16 }
    }
}

impl Isa for Avx2 {
    #[inline(always)]
    fn run<R>(self, body: impl FnOnce() -> R) -> R {
        self.widen(body)
    }

    #[inline(always)]
    fn equal<T: Pod + Eq>(self, line: &[u8; 64], item: T) -> u64 {
        // SAFETY: `self` proves AVX2, and the two loads cover the 64 bytes of `line`.
        unsafe {
            let low = _mm256_loadu_si256(line.as_ptr().cast());
            let high = _mm256_loadu_si256(line.as_ptr().add(32).cast());
            let wanted = match size_of::<T>() {
                4 => {
                    let wanted = _mm256_set1_epi32(cast(item));
                    let low = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(low, wanted)));
                    let high = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(high, wanted)));
                    return (low | high << 8) as u64;
                }
                8 => _mm256_set1_epi64x(cast(item)),
                16 => _mm256_broadcastsi128_si256(cast(item)),
                _ => return Portable.equal(line, item),
            };
            let low = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(low, wanted)));
            let high = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(high, wanted)));
            let words = (low | high << 4) as u32;
            if size_of::<T>() == 8 { words.into() } else { both_halves(words) }
        }
    }

    #[inline(always)]
    fn expand<T: Pod>(self, items: &mut [T; 8], mask: u8, other: T) {
        if !matches!(size_of::<T>(), 4 | 8) {
            return Portable.expand(items, mask, other);
        }
        // SAFETY: `self` proves AVX2.
        unsafe {
            let sources = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(cast(SET_BEFORE[usize::from(mask)])));
            match cast_slice_mut::<T, [u8; 32]>(items) {
                [all] => *all = cast(_mm256_permutevar8x32_epi32(cast(*all), sources)),
                [low, high] => {
                    // An item is two lanes, and those of the upper half may come from either.
                    let (firsts, one) = (_mm256_add_epi32(sources, sources), _mm256_set1_epi64x(1 << 32));
                    let lower = _mm256_permutevar8x32_epi32(firsts, _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3));
                    let upper = _mm256_permutevar8x32_epi32(firsts, _mm256_setr_epi32(4, 4, 5, 5, 6, 6, 7, 7));
                    let (lower, upper) = (_mm256_add_epi32(lower, one), _mm256_add_epi32(upper, one));
                    let from_low = _mm256_permutevar8x32_epi32(cast(*low), upper);
                    let from_high = _mm256_permutevar8x32_epi32(cast(*high), upper);
                    *high =
                        cast(_mm256_blendv_epi8(from_low, from_high, _mm256_cmpgt_epi32(upper, _mm256_set1_epi32(7))));
                    *low = cast(_mm256_permutevar8x32_epi32(cast(*low), lower));
                }
                _ => {}
            }
        }
        self.blend(items, mask.into(), other);
    }

    #[inline(always)]
    fn blend<T: Pod, const W: usize>(self, items: &mut [T; W], kept: u64, other: T) {
        if !matches!(size_of::<T>(), 4 | 8) || !size_of_val(items).is_multiple_of(32) {
            return Portable.blend(items, kept, other);
        }
        for (index, part) in cast_slice_mut::<T, [u8; 32]>(items).iter_mut().enumerate() {
            let kept = kept >> (index * 32 / size_of::<T>());
            // SAFETY: `self` proves AVX2. The shifts move each lane's bit to its sign, which the blends read.
            *part = unsafe {
                if size_of::<T>() == 4 {
                    let shifts = _mm256_set_epi32(24, 25, 26, 27, 28, 29, 30, 31);
                    let signs = _mm256_sllv_epi32(_mm256_set1_epi32(kept as i32), shifts);
                    cast(_mm256_blendv_ps(_mm256_set1_ps(cast(other)), cast(*part), cast(signs)))
                } else {
                    let signs = _mm256_sllv_epi64(_mm256_set1_epi64x(kept as i64), _mm256_set_epi64x(60, 61, 62, 63));
                    cast(_mm256_blendv_pd(_mm256_set1_pd(cast(other)), cast(*part), cast(signs)))
                }
            };
        }
    }
}

impl Isa for Avx512 {
    #[inline(always)]
    fn run<R>(self, body: impl FnOnce() -> R) -> R {
        self.widen(body)
    }

    #[inline(always)]
    fn equal<T: Pod + Eq>(self, line: &[u8; 64], item: T) -> u64 {
        // SAFETY: `self` proves AVX-512, and the load covers the 64 bytes of `line`.
        unsafe {
            let items = _mm512_loadu_si512(line.as_ptr().cast());
            match size_of::<T>() {
                4 => _mm512_cmpeq_epi32_mask(items, _mm512_set1_epi32(cast(item))).into(),
                8 => _mm512_cmpeq_epi64_mask(items, _mm512_set1_epi64(cast(item))).into(),
                16 => both_halves(_mm512_cmpeq_epi64_mask(items, _mm512_broadcast_i32x4(cast(item))).into()),
                _ => Portable.equal(line, item),
            }
        }
    }

    #[inline(always)]
    fn blend<T: Pod, const W: usize>(self, items: &mut [T; W], kept: u64, other: T) {
        if !matches!(size_of::<T>(), 4 | 8) || !size_of_val(items).is_multiple_of(64) {
            return Portable.blend(items, kept, other);
        }
        for (index, part) in cast_slice_mut::<T, [u8; 64]>(items).iter_mut().enumerate() {
            let kept = kept >> (index * 64 / size_of::<T>());
            // SAFETY: `self` proves AVX-512, and the load and the store cover the 64 bytes of `part`.
            unsafe {
                let items = _mm512_loadu_si512(part.as_ptr().cast());
                let blended = match size_of::<T>() {
                    4 => _mm512_mask_blend_epi32(kept as u16, _mm512_set1_epi32(cast(other)), items),
                    _ => _mm512_mask_blend_epi64(kept as u8, _mm512_set1_epi64(cast(other)), items),
                };
                _mm512_storeu_si512(part.as_mut_ptr().cast(), blended);
            }
        }
    }
}
