//! MurmurHash3 x86_32, in its textbook form and as Spark computes it.
//!
//! The two share every step but one: what becomes of the last one to three bytes. So they agree on any input whose
//! length is a multiple of four, which covers every fixed-width key. [`crate::hash`] applies them to arrays.

use std::hint::select_unpredictable;

/// How the bytes after the last whole block are hashed.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
    let (blocks, tail) = bytes.as_chunks::<4>();
    let state = blocks.iter().fold(seed, |state, block| round(state, u32::from_le_bytes(*block)));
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
    let [length, blocks @ ..] = view;
    let length = u32::from_le(length);
    let (state, tail) = advance(0, blocks, length, seed, 0);
    finish(mix_tail(variant, state, tail, length % 4), length)
}

/// The first `length` bytes of `buffer`. The rest may be loaded along with them, and has no effect.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prefix<'a> {
    pub(crate) buffer: &'a [u8],
    pub(crate) length: usize,
}

impl<'a> Prefix<'a> {
    #[inline(always)]
    pub(crate) fn bytes(self) -> &'a [u8] {
        &self.buffer[..self.length]
    }

    /// Copies the sixteen bytes from `start`. Those past the prefix are arbitrary.
    #[inline(always)]
    fn copy_piece(self, start: usize, piece: &mut [u8]) {
        #[cold]
        fn copy_rest(buffer: &[u8], start: usize, piece: &mut [u8]) {
            let rest = buffer.get(start..).unwrap_or_default();
            piece[..rest.len()].copy_from_slice(rest);
        }
        match self.buffer.get(start..start + 16) {
            Some(bytes) => piece.copy_from_slice(bytes),
            None => copy_rest(self.buffer, start, piece),
        }
    }
}

/// Strings that [`hash_together`] takes. Measured with AVX2 on up to 12, 32 and 128 bytes: 16 and 64 are within 7%.
pub(crate) const LANES: usize = 32;

/// Replaces each seed with the hash of its string. The strings advance in step, sixteen bytes at a time, each in a
/// vector lane that idles once its string has ended.
#[inline(always)]
pub(crate) fn hash_together(variant: Variant, strings: &[Prefix; LANES], seeds: &mut [u32; LANES]) {
    let (mut longest, mut total) = (0, 0);
    let mut lengths = [0; LANES];
    for (length, string) in lengths.iter_mut().zip(strings) {
        *length = string.length as u32;
        (longest, total) = (longest.max(string.length), total + string.length);
    }
    let mostly_idle = longest > 64 + 3 * (total / LANES);
    if mostly_idle || u32::try_from(longest).is_err() {
        for (seed, string) in seeds.iter_mut().zip(strings) {
            *seed = hash_bytes(variant, string.bytes(), *seed);
        }
        return;
    }
    let (mut states, mut tails, mut pieces) = (*seeds, [0; LANES], [[0u32; 4]; LANES]);
    for step in 0..longest.div_ceil(16) {
        for (piece, string) in pieces.iter_mut().zip(strings) {
            string.copy_piece(step * 16, bytemuck::bytes_of_mut(piece));
        }
        advance_lanes(step as u32 * 4, &pieces, &lengths, &mut states, &mut tails);
    }
    for lane in 0..LANES {
        let count = lengths[lane] % 4;
        seeds[lane] =
            finish(mix_tail(variant, states[lane], tails[lane] & ((1 << (8 * count)) - 1), count), lengths[lane]);
    }
}

#[inline(always)]
fn advance_lanes(first: u32, pieces: &[[u32; 4]], lengths: &[u32], states: &mut [u32], tails: &mut [u32]) {
    for (((piece, &length), state), tail) in pieces.iter().zip(lengths).zip(states).zip(tails) {
        (*state, *tail) = advance(first, *piece, length, *state, *tail);
    }
}

/// Takes in `blocks`, numbered from `first`, of a string of `length` bytes: whole blocks into the state, and the
/// partial one as the tail.
#[inline(always)]
fn advance<const N: usize>(first: u32, blocks: [u32; N], length: u32, mut state: u32, mut tail: u32) -> (u32, u32) {
    for (index, block) in (first..).zip(blocks.map(u32::from_le)) {
        state = select_unpredictable(index < length / 4, round(state, block), state);
        tail = select_unpredictable(index == length / 4, block, tail);
    }
    (state, tail)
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

/// Hashes the bytes of `blocks` as they lie in memory.
#[inline(always)]
pub(crate) fn hash_blocks<const N: usize>(blocks: [u32; N], seed: u32) -> u32 {
    finish(blocks.map(u32::from_le).into_iter().fold(seed, round), 4 * N as u32)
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
