// The one open-addressing table, under sets, maps, joins and group-bys.
//
// Keys lie in buckets of 32 bytes, the least that the memory delivers, so one thread reads a whole bucket at once.
// A bucket fills from its first slot to its last, and then spills into the next. A slot of all ones is empty.
//
// What is sought is a `Sought`, with two tests of a slot's contents: `may_be` reads no memory and is asked of a whole
// bucket, and `is` settles those that pass.
#pragma once
#include "common.cuh"

template <class Key> struct alignas(32) Bucket {
  static constexpr u32 SLOTS = 32 / sizeof(Key);
  Key keys[SLOTS];
};

template <class Key> struct Set {
  static constexpr Key EMPTY = ~Key(0);
  static constexpr u32 SLOTS = Bucket<Key>::SLOTS;

  Key* slots;
  u32 buckets;
  // A key lies within this many buckets of its home, which bounds the work of a table that is nearly full.
  u32 reach;

  INLINE u32 capacity() const { return buckets * SLOTS; }
  INLINE u32 after(u32 bucket) const { return bucket + 1 == buckets ? 0 : bucket + 1; }
  INLINE Bucket<Key> read(u32 bucket) const { return ((const Bucket<Key>*)slots)[bucket]; }

  // The place of what is sought in a bucket, or SLOTS. Only constants index the bucket, so it stays in registers.
  template <class Sought> static INLINE u32 index_in(const Bucket<Key>& bucket, const Sought& sought, Key& held) {
    _Pragma("unroll 1") for (u32 from = 0;;) {
      u32 index = SLOTS;
      _Pragma("unroll") for (u32 slot = SLOTS; slot-- > 0;) {
        Key key = bucket.keys[slot];
        if (slot >= from && key != EMPTY && sought.may_be(key)) index = slot, held = key;
      }
      if (index == SLOTS || sought.is(held)) return index;
      from = index + 1;
    }
  }

  static INLINE u32 first_empty(const Bucket<Key>& bucket) {
    u32 index = SLOTS;
    _Pragma("unroll") for (u32 slot = SLOTS; slot-- > 0;) index = bucket.keys[slot] == EMPTY ? slot : index;
    return index;
  }

  // The slot, with its contents in `held`, or NO_ROW.
  template <class Sought> INLINE u32 find(u32 hash, const Sought& sought, Key& held) const {
    for (u32 at = __umulhi(hash, buckets), left = reach; left > 0; at = after(at), left--) {
      Bucket<Key> bucket = read(at);
      u32 index = index_in(bucket, sought, held);
      if (index < SLOTS) return at * SLOTS + index;
      if (bucket.keys[SLOTS - 1] == EMPTY) break;
    }
    return NO_ROW;
  }

  // The slot, with what it held before in `held`, or NO_ROW if there is no room. A stale read is harmless: a slot
  // changes only once, and the swap reports what is really there.
  template <class Sought> INLINE u32 insert(u32 hash, Key key, const Sought& sought, Key& held) const {
    for (u32 at = __umulhi(hash, buckets), left = reach; left > 0; at = after(at), left--) {
      Bucket<Key> bucket = read(at);
      u32 index = index_in(bucket, sought, held);
      if (index < SLOTS) return at * SLOTS + index;
      _Pragma("unroll 1") for (index = first_empty(bucket); index < SLOTS; index++) {
        held = atomicCAS(slots + at * SLOTS + index, EMPTY, key);
        if (held == EMPTY || (sought.may_be(held) && sought.is(held))) return at * SLOTS + index;
      }
    }
    return NO_ROW;
  }
};
