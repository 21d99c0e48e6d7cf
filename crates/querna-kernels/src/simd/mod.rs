//! Chooses the vector width at run time.
//!
//! [`dispatch!`] compiles its body once per instruction set and runs the widest that the processor has. Only code
//! that is inlined into the body gains, so the loops beneath it are `#[inline(always)]`.

#[cfg(target_arch = "x86_64")]
mod x86;

use std::hint::select_unpredictable;

use bytemuck::Pod;

/// Proof that the processor has an instruction set, with the operations that compilers do not find by themselves.
pub trait Isa: Copy {
    /// Sets bit `i` where the `i`-th `T` in `line` has the bits of `item`.
    #[inline(always)]
    fn equal<T: Pod + Eq>(self, line: &[u8; 64], item: T) -> u64 {
        let parts = line.chunks_exact(size_of::<T>()).enumerate();
        parts.fold(0, |mask, (lane, part)| mask | u64::from(bytemuck::pod_read_unaligned::<T>(part) == item) << lane)
    }

    /// Replaces with `other` each of `items` whose bit in `kept` is not set.
    #[inline(always)]
    fn blend<T: Pod, const W: usize>(self, items: &mut [T; W], kept: u64, other: T) {
        for (lane, item) in items.iter_mut().enumerate() {
            *item = select_unpredictable(kept & 1 << lane != 0, *item, other);
        }
    }
}

/// What every processor of the target has.
#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Isa for Portable {}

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
