//! Chooses vector instructions at run time, for every crate of the engine.
//!
//! [`dispatch!`] compiles its body once per instruction set and runs the widest that the processor has. Only code
//! that is inlined into the body gains, so the loops beneath it are `#[inline(always)]`.
//!
//! An instruction set is a type, and only detection makes a value of it. Code that calls intrinsics takes that value
//! as its proof.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::hint::select_unpredictable;
use std::sync::LazyLock;

use bytemuck::Pod;

#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
pub use self::Portable as Baseline;
#[cfg(target_arch = "aarch64")]
pub use self::neon::Neon as Baseline;
#[cfg(target_arch = "x86_64")]
pub use self::x86::{Avx2, Avx512, Avx512Vbmi, Sse2 as Baseline};
pub use crate::__dispatch as dispatch;

/// Proof that the processor has an instruction set, with the operations that compilers do not find by themselves.
pub trait Isa: Copy {
    /// Runs `body`, compiled for this instruction set as far as it is inlined.
    #[inline(always)]
    fn run<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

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

    /// Moves the first of `items` apart, to the lanes whose bits in `mask` are set. The others get `other`.
    #[inline(always)]
    fn expand<T: Pod>(self, items: &mut [T; 8], mask: u8, other: T) {
        let (first, sources) = (*items, &SET_BEFORE[usize::from(mask)]);
        for (lane, item) in items.iter_mut().enumerate() {
            *item = select_unpredictable(mask >> lane & 1 == 1, first[usize::from(sources[lane]) % 8], other);
        }
    }

    /// A bit for each byte, whose bits are either all set or all clear.
    #[inline(always)]
    fn pack(self, bytes: [u8; 64]) -> u64 {
        // The multiplication gathers eight top bits in one byte.
        let eight =
            |part: &[u8; 8]| (u64::from_le_bytes(*part) & 0x8080_8080_8080_8080).wrapping_mul(0x2_0408_1020_4081) >> 56;
        bytes.as_chunks().0.iter().rfold(0, |word, part| word << 8 | eight(part))
    }

    /// Likewise for sixteen bytes.
    #[inline(always)]
    fn pack_vector(self, bytes: [u8; 16]) -> u16 {
        self.pack(bytemuck::cast([bytes, [0; 16], [0; 16], [0; 16]])) as u16
    }
}

/// For each byte and each of its bits, how many lower ones are set.
static SET_BEFORE: [[u8; 8]; 256] = {
    let (mut table, mut place) = ([[0; 8]; 256], 0_usize);
    while place < 256 * 8 {
        let (byte, bit) = (place / 8, place % 8);
        table[byte][bit] = (byte & !(usize::MAX << bit)).count_ones() as u8;
        place += 1;
    }
    table
};

/// No intrinsics: what the others fall back on, and are tested against.
#[derive(Clone, Copy)]
pub struct Portable;

impl Isa for Portable {}

/// An instruction set that the processor has.
#[derive(Clone, Copy)]
pub enum Level {
    /// What every processor of the target has: SSE2 or NEON.
    Baseline,
    /// Vectors of 256 bits.
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    /// Vectors of 512 bits, and masks.
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

impl Level {
    /// The processor's instruction sets, widest last.
    fn available() -> impl Iterator<Item = Self> {
        [
            Some(Self::Baseline),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
        ]
        .into_iter()
        .flatten()
    }

    /// The one with the widest vectors.
    #[inline]
    pub fn widest() -> Self {
        static WIDEST: LazyLock<Level> = LazyLock::new(|| Level::available().last().unwrap_or(Level::Baseline));
        #[cfg(test)]
        if let Some(level) = FORCED.get() {
            return level;
        }
        *WIDEST
    }

    /// This level, or AVX2 in place of a wider one.
    #[inline]
    pub fn up_to_avx2(self) -> Self {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(isa) => Self::Avx2(isa.into()),
            level => level,
        }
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

/// Evaluates `dispatch!(body)` or `dispatch!(isa => body)` with the widest vectors that the processor has. After
/// `up_to_avx2:`, no AVX-512 copy is compiled.
///
/// The body is a `move` closure. What it took by reference would have to be loaded again after each store, which keeps
/// a loop from being vectorised.
#[doc(hidden)]
#[macro_export]
macro_rules! __dispatch {
    (@run $isa:ident = $proof:expr, $body:expr) => {{
        let $isa = $proof;
        $crate::simd::Isa::run(
            $isa,
            #[inline(always)]
            move || $body,
        )
    }};
    (up_to_avx2: $isa:ident => $body:expr) => {
        match $crate::simd::Level::widest().up_to_avx2() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(avx2) => $crate::simd::dispatch!(@run $isa = avx2, $body),
            _ => $crate::simd::dispatch!(@run $isa = $crate::simd::Baseline, $body),
        }
    };
    (up_to_avx2: $body:expr) => {
        $crate::simd::dispatch!(up_to_avx2: _isa => $body)
    };
    ($isa:ident => $body:expr) => {
        match $crate::simd::Level::widest() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(avx512) => $crate::simd::dispatch!(@run $isa = avx512, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(avx2) => $crate::simd::dispatch!(@run $isa = avx2, $body),
            $crate::simd::Level::Baseline => $crate::simd::dispatch!(@run $isa = $crate::simd::Baseline, $body),
        }
    };
    ($body:expr) => {
        $crate::simd::dispatch!(_isa => $body)
    };
}

/// A bit for each of 64 lanes. Compilers fold the packing into the comparisons that `test` makes.
#[inline(always)]
pub fn mask_of(test: impl Fn(usize) -> bool) -> u64 {
    let mut bytes = [0_u8; 64];
    for (lane, byte) in bytes.iter_mut().enumerate() {
        *byte = 0_u8.wrapping_sub(u8::from(test(lane)));
    }
    Baseline.pack(bytes)
}

/// A bit for each of sixteen bytes, which fill one vector of any processor.
#[inline(always)]
pub fn mask_of_bytes(block: &[u8; 16], test: impl Fn(u8) -> bool) -> u16 {
    let mut bytes = *block;
    for byte in &mut bytes {
        *byte = 0_u8.wrapping_sub(u8::from(test(*byte)));
    }
    Baseline.pack_vector(bytes)
}

/// Starts loading what a pass over memory will reach a little after the `count` items at `address`.
#[inline(always)]
pub fn prefetch_beyond<T>(address: *const T, count: usize) {
    /// Measured on a test of cold 32-bit values: 0.41 ns each, and 0.61 without.
    const DISTANCE: usize = 2048;
    for line in 0..(count * size_of::<T>()).div_ceil(64) {
        prefetch(address.wrapping_byte_add(DISTANCE + 64 * line));
    }
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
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

/// From a bit per 64-bit half of a line to a bit per 128-bit item.
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
#[inline(always)]
fn both_halves(halves: u32) -> u64 {
    let both = u64::from(halves & halves >> 1);
    both & 1 | both >> 1 & 2 | both >> 2 & 4 | both >> 3 & 8
}
