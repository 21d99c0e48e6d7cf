// Tables of row numbers that stand for keys of any width. The first row to claim a key is its leader. Joins and
// group-bys both start by finding each row's leader.
#include "column.cuh"
#include "murmur3.cuh"

constexpr u32 MAX_KEYS = 16;

struct Keys {
  Column columns[MAX_KEYS];
  u32 count;
};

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

// Other keys are hashed. A slot holds 32 bits of the hash above the leader, so that few keys are compared in vain.
struct HashedTable {
  u64* slots;
  u32 capacity, max_probes;

  static constexpr u64 EMPTY = ~0ull;
  INLINE u32 home(u64 hash) const { return __umulhi(hash >> 32, capacity); }
  INLINE u32 after(u32 slot) const { return slot + 1 == capacity ? 0 : slot + 1; }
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

INLINE u64 mix(u64 hash, u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
  return hash ^ hash >> 32;
}

INLINE void hash_keys(const Keys& keys, const Tile& tile, u64 (&hashes)[DEPTH], bool (&has_null)[DEPTH]) {
  EACH(k) hashes[k] = 1, has_null[k] = false;
  _Pragma("unroll 1") for (u32 index = 0; index < keys.count; index++) {
    const Column& column = keys.columns[index];
    u64 words[DEPTH];
    if (column.type == TEXT) {
      View views[DEPTH];
      EACH(k) views[k] = column.view(tile.row(k));
      EACH(k) {
        u64 rest = views[k].tail();
        if (!views[k].is_inline()) rest = murmur3_bytes(column.bytes(tile.row(k), views[k]), views[k].length, 0, false);
        words[k] = mix(0, views[k].head()) + rest;
      }
    } else {
      column.load(tile, words);
    }
    EACH(k) {
      bool valid = column.valid(tile.row(k));
      hashes[k] = mix(hashes[k], valid ? canonical(column.type, words[k]) : THE_NAN + 1);
      has_null[k] |= !valid;
    }
  }
  EACH(k) hashes[k] = avalanche(hashes[k]);
}

// NULL equals NULL here. Joins never get this far with one.
INLINE bool same_keys(const Keys& left, u32 left_row, const Keys& right, u32 right_row) {
  _Pragma("unroll 1") for (u32 index = 0; index < left.count; index++) {
    const Column &a = left.columns[index], &b = right.columns[index];
    bool valid = a.valid(left_row);
    if (valid != b.valid(right_row)) return false;
    if (!valid) continue;
    bool same = a.type == TEXT ? same_text(a, left_row, b, right_row)
                               : canonical(a.type, a.word(left_row)) == canonical(a.type, b.word(right_row));
    if (!same) return false;
  }
  return true;
}

// A thread that finds no room gives up its other rows too: the host starts again with a larger table.
KERNEL claim_hashed(HashedTable table, const __grid_constant__ Keys keys, u32 rows, u32 nulls_match, u32* leaders,
                    ClaimStatus* status) {
  bool repeated = false;
  EACH_TILE(tile, rows) {
    u64 hashes[DEPTH];
    bool has_null[DEPTH];
    hash_keys(keys, tile, hashes, has_null);
    EACH(k) if (tile.live(k)) {
      u32 row = tile.row(k), leader = NO_ROW, tag = (u32)hashes[k], probes = 0;
      for (u32 at = table.home(hashes[k]); leader == NO_ROW && (nulls_match || !has_null[k]); at = table.after(at)) {
        if (probes++ == table.max_probes) return raise_flag(&status->full);
        u64 slot = table.slots[at];
        if (slot == HashedTable::EMPTY) slot = atomicCAS(table.slots + at, HashedTable::EMPTY, (u64)tag << 32 | row);
        if (slot == HashedTable::EMPTY) leader = row;
        else if (slot >> 32 == tag && same_keys(keys, row, keys, (u32)slot)) leader = (u32)slot, repeated = true;
      }
      leaders[row] = leader;
    }
  }
  if (repeated) raise_flag(&status->repeated);
}

// `held` are the keys that the table's leaders stand for.
KERNEL look_up_hashed(HashedTable table, const __grid_constant__ Keys held, const __grid_constant__ Keys keys, u32 rows,
                      u32* leaders) {
  EACH_TILE(tile, rows) {
    u64 hashes[DEPTH];
    bool has_null[DEPTH];
    hash_keys(keys, tile, hashes, has_null);
    EACH(k) if (tile.live(k)) {
      u32 row = tile.row(k), leader = NO_ROW, probes = has_null[k] ? 0 : table.max_probes;
      for (u32 at = table.home(hashes[k]); leader == NO_ROW && probes > 0; at = table.after(at), probes--) {
        u64 slot = table.slots[at];
        if (slot == HashedTable::EMPTY) break;
        if (slot >> 32 == (u32)hashes[k] && same_keys(keys, row, held, (u32)slot)) leader = (u32)slot;
      }
      leaders[row] = leader;
    }
  }
}

// True for each row whose key differs from that of the row before.
KERNEL run_starts(const __grid_constant__ Keys keys, u32 rows, u8* out) {
  EACH_ROW(row, rows) {
    out[row] = row == 0 || !same_keys(keys, row, keys, row - 1);
  }
}
