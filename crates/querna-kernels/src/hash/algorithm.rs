//! The hash functions, behind one interface.

use crate::murmur3::{self, LANES, Prefix, Variant};
use crate::simd::dispatch;

/// The longest string that an Arrow view holds in itself.
pub(super) const INLINE_BYTES: u32 = 12;

/// A hash whose result can seed the next.
pub(super) trait Algorithm: 'static {
    type State: Copy + Eq;

    fn bytes(bytes: &[u8], seed: Self::State) -> Self::State;

    #[inline(always)]
    fn int(value: u32, seed: Self::State) -> Self::State {
        Self::bytes(&value.to_le_bytes(), seed)
    }

    #[inline(always)]
    fn long(value: u64, seed: Self::State) -> Self::State {
        Self::bytes(&value.to_le_bytes(), seed)
    }

    /// Replaces each seed with the hash of its row's string.
    fn update_strings<'a>(string: impl Fn(usize) -> Prefix<'a>, seeds: &mut [Self::State]) {
        for (row, seed) in seeds.iter_mut().enumerate() {
            *seed = Self::bytes(string(row).bytes(), *seed);
        }
    }

    /// [`Self::update_strings`] where the strings have Arrow views.
    fn update_views<'a>(_views: &[u128], string: impl Fn(usize) -> Prefix<'a>, seeds: &mut [Self::State]) {
        Self::update_strings(string, seeds);
    }
}

pub(super) struct XxHash64;

impl Algorithm for XxHash64 {
    type State = u64;

    #[inline(always)]
    fn bytes(bytes: &[u8], seed: u64) -> u64 {
        twox_hash::XxHash64::oneshot(seed, bytes)
    }
}

pub(super) struct Murmur3<const SPARK: bool>;

impl<const SPARK: bool> Murmur3<SPARK> {
    const VARIANT: Variant = if SPARK { Variant::Spark } else { Variant::Standard };
}

impl<const SPARK: bool> Algorithm for Murmur3<SPARK> {
    type State = u32;

    #[inline(always)]
    fn bytes(bytes: &[u8], seed: u32) -> u32 {
        murmur3::hash_bytes(Self::VARIANT, bytes, seed)
    }

    #[inline(always)]
    fn int(value: u32, seed: u32) -> u32 {
        murmur3::hash_u32(value, seed)
    }

    #[inline(always)]
    fn long(value: u64, seed: u32) -> u32 {
        murmur3::hash_u64(value, seed)
    }

    fn update_strings<'a>(string: impl Fn(usize) -> Prefix<'a>, seeds: &mut [u32]) {
        let (groups, rest) = seeds.as_chunks_mut::<LANES>();
        let (grouped_rows, string) = (groups.len() * LANES, &string);
        dispatch!({
            let mut strings = [Prefix::default(); LANES];
            for (group, seeds) in groups.iter_mut().enumerate() {
                for (lane, place) in strings.iter_mut().enumerate() {
                    *place = string(group * LANES + lane);
                }
                murmur3::hash_together(Self::VARIANT, &strings, seeds);
            }
        });
        for (row, seed) in (grouped_rows..).zip(rest) {
            *seed = Self::bytes(string(row).bytes(), *seed);
        }
    }

    fn update_views<'a>(views: &[u128], string: impl Fn(usize) -> Prefix<'a>, seeds: &mut [u32]) {
        // Measured on strings of up to 12, 32 and 128 bytes: 64 is within 11%, and 1,024 within 3%.
        const BLOCK: usize = 256;
        let views: &[[u32; 4]] = bytemuck::cast_slice(views);
        let (mut long_rows, mut long_seeds) = ([0; BLOCK], [0; BLOCK]);
        for (block, (views, seeds)) in views.chunks(BLOCK).zip(seeds.chunks_mut(BLOCK)).enumerate() {
            let is_long = |view: &[u32; 4]| u32::from_le(view[0]) > INLINE_BYTES;
            let mut long = 0;
            if dispatch!(views.iter().fold(false, |any, view| any | is_long(view))) {
                for (row, (view, &seed)) in views.iter().zip(&*seeds).enumerate() {
                    (long_rows[long], long_seeds[long]) = (row, seed);
                    long += usize::from(is_long(view));
                }
            }
            if long < views.len() {
                let seeds = &mut *seeds;
                dispatch!(for (seed, &view) in seeds.iter_mut().zip(views) {
                    *seed = murmur3::hash_inline_view(Self::VARIANT, view, *seed);
                });
            }
            Self::update_strings(|index| string(block * BLOCK + long_rows[index]), &mut long_seeds[..long]);
            for (&row, &hash) in long_rows.iter().zip(&long_seeds[..long]) {
                seeds[row] = hash;
            }
        }
    }
}
