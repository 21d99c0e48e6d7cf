//! NEON, which is part of AArch64.
//!
//! It has no instruction that turns lanes into bits. Each lane is instead masked to its own bit, and the lanes are added.

use std::arch::aarch64::*;

use bytemuck::{Pod, cast, cast_slice_mut};

use super::{Isa, Portable, both_halves};

/// Needs no detection.
#[derive(Clone, Copy)]
pub struct Neon;

const OWN_BITS: [u8; 8] = [1, 2, 4, 8, 16, 32, 64, 128];

/// A bit for each 32-bit lane, whose bits are either all set or all clear.
#[inline(always)]
fn pack_words([a, b, c, d]: [uint32x4_t; 4]) -> u32 {
    // SAFETY: NEON is part of AArch64.
    unsafe {
        let eight = |low, high| {
            let halves = vuzp1q_u16(vreinterpretq_u16_u32(low), vreinterpretq_u16_u32(high));
            u32::from(vaddvq_u16(vandq_u16(halves, vmovl_u8(cast(OWN_BITS)))))
        };
        eight(a, b) | eight(c, d) << 8
    }
}

/// A bit for each 64-bit lane of `line` that equals the same lane of `wanted`.
#[inline(always)]
fn equal_doublewords(line: [uint64x2_t; 4], wanted: uint64x2_t) -> u32 {
    // SAFETY: NEON is part of AArch64.
    unsafe {
        let [a, b, c, d] = line.map(|part| vreinterpretq_u32_u64(vceqq_u64(part, wanted)));
        let halves = vuzp1q_u16(vreinterpretq_u16_u32(vuzp1q_u32(a, b)), vreinterpretq_u16_u32(vuzp1q_u32(c, d)));
        vaddvq_u16(vandq_u16(halves, vmovl_u8(cast(OWN_BITS)))).into()
    }
}

impl Isa for Neon {
    #[inline(always)]
    fn equal<T: Pod + Eq>(self, line: &[u8; 64], item: T) -> u64 {
        // SAFETY: NEON is part of AArch64.
        unsafe {
            match size_of::<T>() {
                1 => {
                    let parts: [uint8x16_t; 4] = cast(*line);
                    self.pack(cast(parts.map(|part| vceqq_u8(part, vdupq_n_u8(cast(item))))))
                }
                4 => {
                    let parts: [uint32x4_t; 4] = cast(*line);
                    pack_words(parts.map(|part| vceqq_u32(part, vdupq_n_u32(cast(item))))).into()
                }
                8 => equal_doublewords(cast(*line), vdupq_n_u64(cast(item))).into(),
                16 => both_halves(equal_doublewords(cast(*line), cast(item))),
                _ => Portable.equal(line, item),
            }
        }
    }

    #[inline(always)]
    fn blend<T: Pod, const W: usize>(self, items: &mut [T; W], kept: u64, other: T) {
        if !matches!(size_of::<T>(), 4 | 8) || !size_of_val(items).is_multiple_of(16) {
            return Portable.blend(items, kept, other);
        }
        for (index, part) in cast_slice_mut::<T, [u8; 16]>(items).iter_mut().enumerate() {
            let kept = kept >> (index * 16 / size_of::<T>());
            // SAFETY: NEON is part of AArch64.
            *part = unsafe {
                if size_of::<T>() == 4 {
                    let is_kept = vtstq_u32(vdupq_n_u32(kept as u32), cast([1_u32, 2, 4, 8]));
                    cast(vbslq_u32(is_kept, cast(*part), vdupq_n_u32(cast(other))))
                } else {
                    let is_kept = vtstq_u64(vdupq_n_u64(kept), cast([1_u64, 2]));
                    cast(vbslq_u64(is_kept, cast(*part), vdupq_n_u64(cast(other))))
                }
            };
        }
    }

    #[inline(always)]
    fn pack(self, bytes: [u8; 64]) -> u64 {
        let parts: [uint8x16_t; 4] = cast(bytes);
        // SAFETY: NEON is part of AArch64.
        unsafe {
            let [a, b, c, d] = parts.map(|part| vandq_u8(part, cast([OWN_BITS; 2])));
            let nibbles = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(nibbles, nibbles)))
        }
    }
}
