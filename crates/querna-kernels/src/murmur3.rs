//! MurmurHash3 x86_32, in its textbook form and as Spark computes it.
//!
//! The two share every step but one: what becomes of the last one to three bytes. So they agree on any input whose
//! length is a multiple of four, which covers every fixed-width key.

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
    let (blocks, tail) = bytes.as_chunks::<4>();
    let mut state = blocks.iter().fold(seed, |state, block| round(state, u32::from_le_bytes(*block)));
    match variant {
        Variant::Standard => state ^= scramble(short_block(bytes, tail.len())),
        Variant::Spark => state = tail.iter().fold(state, |state, &byte| round(state, byte as i8 as u32)),
    }
    finish(state, bytes.len() as u32)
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
