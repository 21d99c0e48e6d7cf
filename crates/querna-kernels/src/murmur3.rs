//! MurmurHash3 x86_32, in its textbook form and as Spark computes it.
//!
//! The two share every step but one: what becomes of the last one to three bytes. So they agree on any input whose
//! length is a multiple of four, which covers every fixed-width key. [`crate::hash`] applies them to arrays.

use std::hint::select_unpredictable;

/// How the bytes after the last whole block are hashed.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Variant {
    /// The textbook: the bytes form one short block, which gets half a round.
    #[default]
    Standard,
    /// Spark: each byte is sign-extended to a block of its own, and gets a full round.
    Spark,
}

/// Hashes `bytes`, which may start at any address.
///
/// ```
/// use querna_kernels::murmur3::{Variant, hash_bytes};
/// assert_eq!(hash_bytes(Variant::Standard, b"hello", 0), 0x248b_fa47);
/// ```
#[inline]
pub fn hash_bytes(variant: Variant, bytes: &[u8], seed: u32) -> u32 {
    resume(variant, bytes, 0, seed)
}

/// Finishes the hash of `bytes`, given the `state` after its first `done` blocks.
#[inline(always)]
fn resume(variant: Variant, bytes: &[u8], done: usize, state: u32) -> u32 {
    let (blocks, tail) = bytes.as_chunks::<4>();
    let state = blocks[done..].iter().fold(state, |state, block| round(state, u32::from_le_bytes(*block)));
    finish(mix_tail(variant, state, short_block(bytes, tail.len()), tail.len() as u32), bytes.len() as u32)
}

/// Mixes in the last `count` (at most three) bytes, which `tail` holds with zeros above them.
#[inline(always)]
fn mix_tail(variant: Variant, state: u32, tail: u32, count: u32) -> u32 {
    match variant {
        // Zero scrambles to zero, so an empty tail changes nothing.
        Variant::Standard => state ^ scramble(tail),
        Variant::Spark => (0..3).fold(state, |state, byte| {
            select_unpredictable(byte < count, round(state, (tail >> (8 * byte)) as i8 as u32), state)
        }),
    }
}

/// Hashes a string of at most twelve bytes from the Arrow view that holds it, with no branch, so that a loop over
/// views runs in vector lanes. The hash of a longer string's view means nothing.
#[inline(always)]
pub(crate) fn hash_inline_view(variant: Variant, view: [u32; 4], seed: u32) -> u32 {
    let [length, blocks @ ..] = view.map(u32::from_le);
    let (mut state, mut tail) = (seed, 0);
    for (index, block) in (0..).zip(blocks) {
        state = select_unpredictable(index < length / 4, round(state, block), state);
        tail = select_unpredictable(index == length / 4, block, tail);
    }
    finish(mix_tail(variant, state, tail, length % 4), length)
}

/// Strings that [`hash_together`] takes.
pub(crate) const LANES: usize = 4;

/// Replaces each seed with the hash of its string. Each round waits for the one before it, so long strings go faster
/// in step.
#[inline(always)]
pub(crate) fn hash_together(variant: Variant, strings: [&[u8]; LANES], seeds: &mut [u32; LANES]) {
    let shared = strings.iter().fold(usize::MAX, |shared, string| shared.min(string.len())) / 4;
    let blocks = strings.map(|string| &string.as_chunks::<4>().0[..shared]);
    let mut states = *seeds;
    for index in 0..shared {
        for (state, blocks) in states.iter_mut().zip(blocks) {
            *state = round(*state, u32::from_le_bytes(blocks[index]));
        }
    }
    for lane in 0..LANES {
        seeds[lane] = resume(variant, strings[lane], shared, states[lane]);
    }
}

/// The last `count` (at most three) of `bytes` as a little-endian number, with no branch on `count`.
#[inline(always)]
fn short_block(bytes: &[u8], count: usize) -> u32 {
    match bytes.last_chunk::<4>() {
        Some(last) => (u64::from(u32::from_le_bytes(*last)) >> (32 - 8 * count)) as u32,
        None => bytes.iter().rfold(0, |block, &byte| block << 8 | u32::from(byte)),
    }
}

/// Hashes the little-endian bytes of `value`.
#[inline(always)]
pub(crate) fn hash_u32(value: u32, seed: u32) -> u32 {
    finish(round(seed, value), 4)
}

/// Hashes the little-endian bytes of `value`.
#[inline(always)]
pub(crate) fn hash_u64(value: u64, seed: u32) -> u32 {
    finish(round(round(seed, value as u32), (value >> 32) as u32), 8)
}

/// Hashes the little-endian bytes of `value`.
#[inline(always)]
pub(crate) fn hash_u128(value: u128, seed: u32) -> u32 {
    let blocks: [u32; 4] = bytemuck::cast(value.to_le());
    finish(blocks.into_iter().map(u32::from_le).fold(seed, round), 16)
}

#[inline(always)]
fn scramble(block: u32) -> u32 {
    block.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593)
}

#[inline(always)]
fn round(state: u32, block: u32) -> u32 {
    (state ^ scramble(block)).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
}

#[inline(always)]
fn finish(state: u32, length: u32) -> u32 {
    let state = state ^ length;
    let state = (state ^ state >> 16).wrapping_mul(0x85eb_ca6b);
    let state = (state ^ state >> 13).wrapping_mul(0xc2b2_ae35);
    state ^ state >> 16
}
