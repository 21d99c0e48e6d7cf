//! Chooses the vector width at run time.
//!
//! [`dispatch!`] compiles its body once per instruction set and runs the widest that the processor has. Only code
//! that is inlined into the body gains, so the loops beneath it are `#[inline(always)]`.

use crate::table::Key;

/// Proof that the processor has an instruction set, with the operations that compilers do not find by themselves.
pub(crate) trait Isa: Copy {
    /// Sets bit `i` where the `i`-th key-sized part of `line` equals `key`. The last part's bit is unspecified.
    fn equal_keys<K: Key>(self, line: &[u8; 64], key: K) -> u32;
}

/// What every processor of the target has.
#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Isa for Portable {
    #[inline(always)]
    fn equal_keys<K: Key>(self, line: &[u8; 64], key: K) -> u32 {
        let parts = line.chunks_exact(size_of::<K>()).enumerate();
        parts.fold(0, |mask, (slot, part)| mask | u32::from(bytemuck::pod_read_unaligned::<K>(part) == key) << slot)
    }
}

/// An instruction set that the processor has.
#[derive(Clone, Copy)]
pub(crate) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
}

impl Level {
    /// The processor's instruction sets, widest last.
    fn available() -> impl Iterator<Item = Self> {
        [
            Some(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect().map(Self::Avx512),
        ]
        .into_iter()
        .flatten()
    }

    #[inline]
    pub(crate) fn widest() -> Self {
        static WIDEST: std::sync::LazyLock<Level> =
            std::sync::LazyLock::new(|| Level::available().last().unwrap_or(Level::Portable));
        #[cfg(test)]
        if let Some(level) = FORCED.get() {
            return level;
        }
        *WIDEST
    }
}

#[cfg(test)]
thread_local!(static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) });

/// Runs `test` once under each instruction set that the processor has.
#[cfg(test)]
pub(crate) fn at_every_level(mut test: impl FnMut()) {
    for level in Level::available() {
        FORCED.set(Some(level));
        test();
    }
    FORCED.set(None);
}

/// Evaluates `dispatch!(body)` or `dispatch!(isa => body)` with the widest vectors that the processor has.
macro_rules! dispatch {
    ($isa:ident => $body:expr) => {
        match $crate::simd::Level::widest() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($isa) => $isa.run(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($isa) => $isa.run(
                #[inline(always)]
                || $body,
            ),
            $crate::simd::Level::Portable => {
                let $isa = $crate::simd::Portable;
                $body
            }
        }
    };
    ($body:expr) => {
        $crate::simd::dispatch!(_isa => $body)
    };
}
pub(crate) use dispatch;

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults and changes no state that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Isa, Key};

    macro_rules! instruction_set {
        ($name:ident: $($feature:tt),+) => {
            #[derive(Clone, Copy)]
            pub(crate) struct $name(());

            impl $name {
                pub(super) fn detect() -> Option<Self> {
                    ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
                }

                #[inline(always)]
                pub(crate) fn run<R>(self, body: impl FnOnce() -> R) -> R {
                    $(#[target_feature(enable = $feature)])+
                    fn widened<R>(body: impl FnOnce() -> R) -> R {
                        body()
                    }
                    // SAFETY: only `detect` makes a value of this type, and it found these features.
                    unsafe { widened(body) }
                }
            }
        };
    }

    instruction_set!(Avx2: "avx2", "bmi1", "bmi2", "popcnt");
    instruction_set!(Avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "bmi1", "bmi2", "popcnt");

    /// From a bit per 64-bit half to a bit per 128-bit key.
    #[inline(always)]
    fn both_halves(halves: u32) -> u32 {
        let both = halves & halves >> 1;
        both & 1 | both >> 1 & 2 | both >> 2 & 4
    }

    impl Isa for Avx2 {
        #[inline(always)]
        fn equal_keys<K: Key>(self, line: &[u8; 64], key: K) -> u32 {
            // SAFETY: `self` proves AVX2, and the two loads cover the 64 bytes of `line`.
            unsafe {
                let low = _mm256_loadu_si256(line.as_ptr().cast());
                let high = _mm256_loadu_si256(line.as_ptr().add(32).cast());
                if size_of::<K>() == 4 {
                    let key = _mm256_set1_epi32(cast(key));
                    let low = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(low, key)));
                    let high = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(high, key)));
                    return (low | high << 8) as u32;
                }
                let narrow = size_of::<K>() == 8;
                let key = if narrow { _mm256_set1_epi64x(cast(key)) } else { _mm256_broadcastsi128_si256(cast(key)) };
                let low = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(low, key)));
                let high = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(high, key)));
                let words = (low | high << 4) as u32;
                if narrow { words } else { both_halves(words) }
            }
        }
    }

    impl Isa for Avx512 {
        #[inline(always)]
        fn equal_keys<K: Key>(self, line: &[u8; 64], key: K) -> u32 {
            // SAFETY: `self` proves AVX-512, and the load covers the 64 bytes of `line`.
            unsafe {
                let line = _mm512_loadu_si512(line.as_ptr().cast());
                match size_of::<K>() {
                    4 => _mm512_cmpeq_epi32_mask(line, _mm512_set1_epi32(cast(key))).into(),
                    8 => _mm512_cmpeq_epi64_mask(line, _mm512_set1_epi64(cast(key))).into(),
                    _ => both_halves(_mm512_cmpeq_epi64_mask(line, _mm512_broadcast_i32x4(cast(key))).into()),
                }
            }
        }
    }
}
