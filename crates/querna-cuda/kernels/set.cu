// An open-addressing set of 32- or 64-bit keys.
//
// Keys lie in buckets of 32 bytes, the least that the memory delivers, so one thread reads a whole bucket at once.
// A bucket fills from its first slot to its last, and then spills into the next. A slot of all ones is empty; the
// key of all ones has a slot of its own after the last bucket, which holds zero once that key is present.
#include "murmur3.cuh"

// A key lies within this many buckets of its home, which bounds the work of a table that is nearly full.
constexpr u32 MAX_SPILL = 4096;

template <class Key> struct alignas(32) Bucket {
  static constexpr u32 SLOTS = 32 / sizeof(Key);
  Key keys[SLOTS];
};

INLINE u32 hash_of(u32 key) { return avalanche(key); }
INLINE u32 hash_of(u64 key) { return avalanche(key) >> 32; }

template <class Key> struct Set {
  static constexpr Key EMPTY = ~Key(0);
  static constexpr u32 SLOTS = Bucket<Key>::SLOTS;

  Key* slots;
  u32 buckets;

  INLINE u32 home(Key key) const { return __umulhi(hash_of(key), buckets); }
  INLINE u32 after(u32 bucket) const { return bucket + 1 == buckets ? 0 : bucket + 1; }
  INLINE Bucket<Key> read(u32 bucket) const { return ((const Bucket<Key>*)slots)[bucket]; }

  static INLINE u32 index_in(const Bucket<Key>& bucket, Key key) {
    u32 index = SLOTS;
    _Pragma("unroll") for (u32 slot = SLOTS; slot-- > 0;) index = bucket.keys[slot] == key ? slot : index;
    return index;
  }

  // The key's slot, or NO_ROW.
  INLINE u32 find(Key key) const {
    if (key == EMPTY) return slots[buckets * SLOTS] == EMPTY ? NO_ROW : buckets * SLOTS;
    for (u32 at = home(key), left = least(buckets, MAX_SPILL); left > 0; at = after(at), left--) {
      Bucket<Key> bucket = read(at);
      u32 index = index_in(bucket, key);
      if (index < SLOTS) return at * SLOTS + index;
      if (bucket.keys[SLOTS - 1] == EMPTY) break;
    }
    return NO_ROW;
  }

  // The key's slot, or NO_ROW if there is no room. A stale read is harmless: a slot changes only once, and the
  // swap reports what is really there.
  INLINE u32 insert(Key key, bool& is_new) const {
    is_new = false;
    if (key == EMPTY) {
      is_new = atomicCAS(slots + buckets * SLOTS, EMPTY, Key(0)) == EMPTY;
      return buckets * SLOTS;
    }
    for (u32 at = home(key), left = least(buckets, MAX_SPILL); left > 0; at = after(at), left--) {
      Bucket<Key> bucket = read(at);
      u32 index = index_in(bucket, key);
      if (index < SLOTS) return at * SLOTS + index;
      _Pragma("unroll 1") for (index = index_in(bucket, EMPTY); index < SLOTS; index++) {
        Key seen = atomicCAS(slots + at * SLOTS + index, EMPTY, key);
        is_new = seen == EMPTY;
        if (is_new || seen == key) return at * SLOTS + index;
      }
    }
    return NO_ROW;
  }
};

// What an operation reports for each key. Either may be null.
struct Answers {
  u32* slots;
  u8* flags;

  INLINE void give(u32 row, u32 slot, bool flag) const {
    if (slots) slots[row] = slot;
    if (flags) flags[row] = flag;
  }
};

struct InsertStatus {
  u32 added, full;
};

template <class Key>
INLINE void insert(Set<Key> set, const Key* keys, u32 rows, Answers answers, InsertStatus* status) {
  u32 added = 0, total;
  EACH_TILE(tile, rows) {
    Key own[DEPTH];
    EACH(k) own[k] = keys[tile.row(k)];
    if (status->full) break;
    EACH(k) if (tile.live(k)) {
      bool is_new;
      u32 slot = set.insert(own[k], is_new);
      if (slot == NO_ROW) raise_flag(&status->full);
      answers.give(tile.row(k), slot, is_new);
      added += is_new;
    }
  }
  block_prefix(added, total);
  if (threadIdx.x == 0 && total > 0) atomicAdd(&status->added, total);
}

template <class Key> INLINE void find(Set<Key> set, const Key* keys, u32 rows, Answers answers) {
  EACH_TILE(tile, rows) {
    Key own[DEPTH];
    u32 slots[DEPTH];
    EACH(k) own[k] = keys[tile.row(k)];
    EACH(k) slots[k] = set.find(own[k]);
    EACH(k) if (tile.live(k)) answers.give(tile.row(k), slots[k], slots[k] != NO_ROW);
  }
}

// A table far larger than the cache is probed region by region: the two kernels below reorder the keys so that
// neighbours have their homes in the same one of at most BLOCK equal regions.
template <class Key> INLINE u32 region_of(Key key, u32 regions) { return __umulhi(hash_of(key), regions); }

template <class Key> INLINE void count_regions(const Key* keys, u32 rows, u32 regions, u32* counts) {
  __shared__ u32 block_counts[BLOCK];
  block_counts[threadIdx.x] = 0;
  __syncthreads();
  EACH_TILE(tile, rows) {
    Key own[DEPTH];
    EACH(k) own[k] = keys[tile.row(k)];
    EACH(k) if (tile.live(k)) atomicAdd(block_counts + region_of(own[k], regions), 1u);
  }
  __syncthreads();
  if (threadIdx.x < regions) atomicAdd(counts + threadIdx.x, block_counts[threadIdx.x]);
}

// Keys that a block orders in shared memory, so that it writes each region a run and not single keys.
constexpr u32 BATCH = 16 * BLOCK;

// `cursors` holds where each region starts. `places`, unless null, records where each key went.
template <class Key>
INLINE void order_by_region(const Key* keys, u32 rows, u32 regions, u64* cursors, Key* out, u32* places) {
  constexpr u32 OWN = BATCH / BLOCK;
  __shared__ Key staged[BATCH];
  __shared__ u32 starts[BLOCK], shifts[BLOCK];
  u32 first = blockIdx.x * BATCH, length = least(BATCH, rows - first), ranks[OWN], total;
  Key own[OWN];

  starts[threadIdx.x] = 0;
  __syncthreads();
  _Pragma("unroll") for (u32 k = 0; k < OWN; k++) own[k] = keys[first + least(k * BLOCK + threadIdx.x, length - 1)];
  _Pragma("unroll") for (u32 k = 0; k < OWN; k++) {
    u32 region = region_of(own[k], regions);
    ranks[k] = k * BLOCK + threadIdx.x < length ? atomicAdd(starts + region, 1u) * BLOCK + region : NO_ROW;
  }
  __syncthreads();

  u32 count = starts[threadIdx.x], start = block_prefix(count, total);
  starts[threadIdx.x] = start;
  if (count > 0) shifts[threadIdx.x] = (u32)atomicAdd(cursors + threadIdx.x, (u64)count) - start;
  __syncthreads();

  _Pragma("unroll") for (u32 k = 0; k < OWN; k++) {
    if (ranks[k] == NO_ROW) continue;
    u32 region = ranks[k] % BLOCK, at = starts[region] + ranks[k] / BLOCK;
    staged[at] = own[k];
    if (places) places[first + k * BLOCK + threadIdx.x] = shifts[region] + at;
  }
  __syncthreads();
  for (u32 at = threadIdx.x; at < length; at += BLOCK) out[shifts[region_of(staged[at], regions)] + at] = staged[at];
}

#define SET_KERNELS(Key)                                                                                      \
  KERNEL insert_##Key(Set<Key> set, const Key* keys, u32 rows, Answers answers, InsertStatus* status) {       \
    insert(set, keys, rows, answers, status);                                                                 \
  }                                                                                                           \
  KERNEL find_##Key(Set<Key> set, const Key* keys, u32 rows, Answers answers) {                               \
    find(set, keys, rows, answers);                                                                           \
  }                                                                                                           \
  KERNEL count_regions_##Key(const Key* keys, u32 rows, u32 regions, u32* counts) {                           \
    count_regions(keys, rows, regions, counts);                                                               \
  }                                                                                                           \
  KERNEL order_by_region_##Key(const Key* keys, u32 rows, u32 regions, u64* cursors, Key* out, u32* places) { \
    order_by_region(keys, rows, regions, cursors, out, places);                                               \
  }

SET_KERNELS(u32)
SET_KERNELS(u64)
