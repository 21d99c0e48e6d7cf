// Bulk operations on a set of 32- or 64-bit keys. The key of all ones, which would look like an empty slot, has a slot
// of its own after the last bucket. That holds zero once the key is present.
#include "murmur3.cuh"
#include "set.cuh"

INLINE u32 hash_of(u32 key) { return avalanche(key); }
INLINE u32 hash_of(u64 key) { return avalanche(key) >> 32; }

template <class Key> struct Equal {
  Key key;
  INLINE bool may_be(Key held) const { return held == key; }
  INLINE bool is(Key) const { return true; }
};

template <class Key> INLINE u32 find_key(Set<Key> set, Key key) {
  if (key == set.EMPTY) return set.slots[set.capacity()] == set.EMPTY ? NO_ROW : set.capacity();
  Key held;
  return set.find(hash_of(key), Equal<Key>{key}, held);
}

template <class Key> INLINE u32 insert_key(Set<Key> set, Key key, bool& is_new) {
  Key held;
  u32 slot = set.capacity();
  if (key == set.EMPTY) held = atomicCAS(set.slots + slot, key, Key(0));
  else slot = set.insert(hash_of(key), key, Equal<Key>{key}, held);
  is_new = slot != NO_ROW && held == set.EMPTY;
  return slot;
}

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
      u32 slot = insert_key(set, own[k], is_new);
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
    EACH(k) slots[k] = find_key(set, own[k]);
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
