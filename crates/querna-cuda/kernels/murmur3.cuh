// The Murmur3 core. The standard 32-bit hash and Spark's differ only in how they take the last one to three bytes.
#pragma once
#include "column.cuh"

INLINE u32 rotate_left(u32 bits, u32 by) { return bits << by | bits >> (32 - by); }
INLINE u32 scramble(u32 block) { return rotate_left(block * 0xcc9e2d51u, 15) * 0x1b873593u; }
INLINE u32 absorb(u32 state, u32 block) { return rotate_left(state ^ scramble(block), 13) * 5 + 0xe6546b64u; }

INLINE u32 avalanche(u32 state) {
  state = (state ^ state >> 16) * 0x85ebca6bu;
  state = (state ^ state >> 13) * 0xc2b2ae35u;
  return state ^ state >> 16;
}

// The finaliser of the 128-bit variant, for tables that need more than 32 bits of hash.
INLINE u64 avalanche(u64 state) {
  state = (state ^ state >> 33) * 0xff51afd7ed558ccdull;
  state = (state ^ state >> 33) * 0xc4ceb9fe1a85ec53ull;
  return state ^ state >> 33;
}

// Hashes the low `length` bytes of `word`: 1, 2, 4 or 8.
INLINE u32 murmur3_word(u64 word, u32 length, u32 seed) {
  u32 state = length < 4 ? seed ^ scramble((u32)word & ((1u << 8 * length) - 1)) : absorb(seed, (u32)word);
  if (length == 8) state = absorb(state, (u32)(word >> 32));
  return avalanche(state ^ length);
}

// Blocks are built from single bytes, since a string may start at any address.
INLINE u32 murmur3_bytes(const u8* bytes, u32 length, u32 seed, bool spark) {
  u32 state = seed, at = 0, tail = 0;
  _Pragma("unroll 1") for (; length - at >= 4; at += 4) {
    state = absorb(state, bytes[at] | bytes[at + 1] << 8 | bytes[at + 2] << 16 | (u32)bytes[at + 3] << 24);
  }
  _Pragma("unroll 1") for (; at < length; at++) {
    if (spark) state = absorb(state, (u32)(i8)bytes[at]);
    else tail |= bytes[at] << 8 * (at % 4);
  }
  return avalanche(state ^ scramble(tail) ^ length);
}

// The hash of a value that is not NULL, taken as `length` bytes if it has at most 8.
INLINE u32 murmur3_value(const Column& column, u32 row, u32 length, u32 seed, bool spark) {
  if (column.type == TEXT) {
    View view = column.view(row);
    return murmur3_bytes(column.bytes(row, view), view.length, seed, spark);
  }
  if (column.type == I128) {
    View bits = column.view(row);
    return avalanche(absorb(absorb(absorb(absorb(seed, bits.length), bits.prefix), bits.buffer), bits.offset) ^ 16);
  }
  u64 word = canonical(column.type, column.word(row));
  if (column.type == F32) word = word == THE_NAN ? 0x7fc00000u : __float_as_uint((float)as_double(word));
  return murmur3_word(word, length, seed);
}
