// Tables of row numbers that stand for keys of any width. The first row to claim a key is its leader. Joins and
// group-bys both start by finding each row's leader.
#include "murmur3.cuh"
#include "set.cuh"

// Integer keys of a small range index the table directly, as the digits of one number. A digit runs from 0 for
// `low` to `extent - 1`, and is `extent` for NULL.
struct Digit {
  u64 low;
  u32 extent, base;
};

struct DirectTable {
  u32* leaders;
  Digit digits[MAX_KEYS];
};

struct ClaimStatus {
  u32 repeated, full;
};

// NO_ROW for a key outside the table's ranges, and for a key with a NULL unless `nulls_match`.
INLINE void direct_slots(const DirectTable& table, const Keys& keys, const Tile& tile, bool nulls_match,
                         u32 (&slots)[DEPTH]) {
  EACH(k) slots[k] = 0;
  _Pragma("unroll 1") for (u32 index = 0; index < keys.count; index++) {
    const Column& column = keys.columns[index];
    Digit digit = table.digits[index];
    u64 words[DEPTH];
    column.load(tile, words);
    EACH(k) {
      bool valid = column.valid(tile.row(k));
      bool fits = slots[k] != NO_ROW && (valid ? words[k] - digit.low < digit.extent : nulls_match);
      slots[k] = fits ? slots[k] * digit.base + (valid ? (u32)(words[k] - digit.low) : digit.extent) : NO_ROW;
    }
  }
}

KERNEL claim_direct(const __grid_constant__ DirectTable table, const __grid_constant__ Keys keys, u32 rows,
                    u32 nulls_match, u32* leaders, ClaimStatus* status) {
  bool repeated = false;
  EACH_TILE(tile, rows) {
    u32 slots[DEPTH], found[DEPTH];
    direct_slots(table, keys, tile, nulls_match, slots);
    EACH(k) found[k] = slots[k] == NO_ROW ? NO_ROW : table.leaders[slots[k]];
    EACH(k) if (tile.live(k) && slots[k] != NO_ROW && found[k] == NO_ROW) {
      found[k] = atomicCAS(table.leaders + slots[k], NO_ROW, tile.row(k));
    }
    EACH(k) if (tile.live(k)) {
      repeated |= found[k] != NO_ROW;
      leaders[tile.row(k)] = found[k] == NO_ROW && slots[k] != NO_ROW ? tile.row(k) : found[k];
    }
  }
  if (repeated) raise_flag(&status->repeated);
}

KERNEL look_up_direct(const __grid_constant__ DirectTable table, const __grid_constant__ Keys keys, u32 rows,
                      u32* leaders) {
  EACH_TILE(tile, rows) {
    u32 slots[DEPTH];
    direct_slots(table, keys, tile, false, slots);
    EACH(k) slots[k] = slots[k] == NO_ROW ? NO_ROW : table.leaders[slots[k]];
    EACH(k) if (tile.live(k)) leaders[tile.row(k)] = slots[k];
  }
}

// Chains Murmur3 through the columns, each hash seeding the next.
INLINE u32 hash_keys(const Keys& keys, u32 row, bool& has_null) {
  u32 hash = 0;
  has_null = false;
  _Pragma("unroll 1") for (u32 index = 0; index < keys.count; index++) {
    const Column& column = keys.columns[index];
    bool valid = column.valid(row);
    hash = valid ? murmur3_value(column, row, 8, hash, false) : avalanche(hash + 1);
    has_null |= !valid;
  }
  return hash;
}

// NULL equals NULL here. Joins never get this far with one.
INLINE bool same_keys(const Keys& left, u32 left_row, const Keys& right, u32 right_row) {
  _Pragma("unroll 1") for (u32 index = 0; index < left.count; index++) {
    const Column &a = left.columns[index], &b = right.columns[index];
    bool valid = a.valid(left_row);
    if (valid != b.valid(right_row)) return false;
    if (valid && !same_values(a, left_row, b, right_row)) return false;
  }
  return true;
}

// Other keys go in a set. A slot holds the hash above the leader, so that few keys are compared in vain.
struct SameKey {
  const Keys &own, &held;
  u32 row, hash;

  INLINE bool may_be(u64 slot) const { return slot >> 32 == hash; }
  INLINE bool is(u64 slot) const { return same_keys(own, row, held, (u32)slot); }
};

// A thread that finds no room gives up its other rows too: the host starts again with a larger table.
KERNEL claim_hashed(Set<u64> set, const __grid_constant__ Keys keys, u32 rows, u32 nulls_match, u32* leaders,
                    ClaimStatus* status) {
  bool repeated = false;
  EACH_ROW(row, rows) {
    bool has_null;
    u32 hash = hash_keys(keys, row, has_null), leader = NO_ROW;
    if (nulls_match || !has_null) {
      u64 held;
      u32 slot = set.insert(hash, (u64)hash << 32 | row, SameKey{keys, keys, row, hash}, held);
      if (slot == NO_ROW) return raise_flag(&status->full);
      repeated |= held != set.EMPTY;
      leader = held == set.EMPTY ? row : (u32)held;
    }
    leaders[row] = leader;
  }
  if (repeated) raise_flag(&status->repeated);
}

// `held` are the keys that the set's leaders stand for.
KERNEL look_up_hashed(Set<u64> set, const __grid_constant__ Keys held, const __grid_constant__ Keys keys, u32 rows,
                      u32* leaders) {
  EACH_ROW(row, rows) {
    bool has_null;
    u32 hash = hash_keys(keys, row, has_null);
    u64 slot;
    bool is_found = !has_null && set.find(hash, SameKey{keys, held, row, hash}, slot) != NO_ROW;
    leaders[row] = is_found ? (u32)slot : NO_ROW;
  }
}

// True for each row whose key differs from that of the row before.
KERNEL run_starts(const __grid_constant__ Keys keys, u32 rows, u8* out) {
  EACH_ROW(row, rows) {
    out[row] = row == 0 || !same_keys(keys, row, keys, row - 1);
  }
}
