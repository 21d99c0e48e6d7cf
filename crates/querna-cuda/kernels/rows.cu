// Choosing and moving rows: prefix sums, selections and gathers.
#include "column.cuh"

KERNEL sequence(u32 rows, u32 first, u32 step, u32* out) {
  EACH_TILE(tile, rows) EACH(k) if (tile.live(k)) out[tile.row(k)] = first + tile.row(k) * step;
}

// A prefix sum takes three launches: sum each tile, scan those sums in one block, then scan within each tile.
KERNEL scan_tile_sums(const u32* counts, u32 rows, u64* tile_sums) {
  EACH_TILE(tile, rows) {
    u64 sum = 0, total;
    EACH(k) sum += tile.live(k) ? counts[tile.row(k)] : 0;
    block_prefix(sum, total);
    if (threadIdx.x == 0) tile_sums[tile.first / TILE] = total;
  }
}

KERNEL scan_across_tiles(u64* tile_sums, u32 tiles, u64* grand_total) {
  u64 carried = 0, total;
  for (u32 first = 0; first < tiles; first += BLOCK) {
    u32 at = first + threadIdx.x;
    u64 before = block_prefix(at < tiles ? tile_sums[at] : 0, total);
    if (at < tiles) tile_sums[at] = carried + before;
    carried += total;
  }
  if (threadIdx.x == 0) *grand_total = carried;
}

KERNEL scan_within_tiles(const u32* counts, u32 rows, const u64* tile_starts, u64* starts) {
  EACH_TILE(tile, rows) {
    u32 first = tile.first + threadIdx.x * DEPTH, own[DEPTH];
    u64 sum = 0, total;
    EACH(k) sum += own[k] = first + k < rows ? counts[first + k] : 0;
    u64 start = tile_starts[tile.first / TILE] + block_prefix(sum, total);
    EACH(k) {
      if (first + k < rows) starts[first + k] = start;
      start += own[k];
    }
  }
}

enum Test : u32 { IS_TRUE, EQUALS, DIFFERS, IS_OWN_ROW };

// Sets a bit for each row that passes `test`, and counts the bits of each 32-bit word.
KERNEL mark(Column column, u32 rows, Test test, u64 operand, u32* bits, u32* counts) {
  EACH_TILE(tile, rows) {
    u64 words[DEPTH];
    column.load(tile, words);
    EACH(k) {
      bool passes = test == IS_TRUE      ? words[k] && column.valid(tile.row(k))
                    : test == IS_OWN_ROW ? words[k] == tile.row(k)
                                         : (words[k] == operand) == (test == EQUALS);
      u32 word = __ballot_sync(ALL_LANES, passes && tile.live(k));
      if (lane() == 0 && tile.live(k)) {
        bits[tile.row(k) / WARP] = word;
        counts[tile.row(k) / WARP] = __popc(word);
      }
    }
  }
}

struct Marks {
  const u32* bits;
  const u64* before;  // The bits set in earlier words.

  INLINE bool has(u32 row) const { return bits[row / WARP] >> row % WARP & 1; }
  INLINE u32 rank(u32 row) const { return before[row / WARP] + __popc(bits[row / WARP] & ((1u << row % WARP) - 1)); }
};

KERNEL list_marked(Marks marks, u32 rows, u32* out) {
  EACH_TILE(tile, rows) {
    u32 places[DEPTH];
    EACH(k) places[k] = tile.live(k) && marks.has(tile.row(k)) ? marks.rank(tile.row(k)) : NO_ROW;
    EACH(k) if (places[k] != NO_ROW) out[places[k]] = tile.row(k);
  }
}

// Replaces the number of a marked row by its place among the marked.
KERNEL rank_marked(Marks marks, u32 rows, u32* numbers) {
  EACH_TILE(tile, rows) {
    u32 ranks[DEPTH];
    EACH(k) ranks[k] = tile.live(k) ? numbers[tile.row(k)] : 0;
    EACH(k) ranks[k] = marks.rank(ranks[k]);
    EACH(k) if (tile.live(k)) numbers[tile.row(k)] = ranks[k];
  }
}

// NO_ROW gathers zeros, which also serve as "not valid" and as the empty string.
template <class T> INLINE void gather_as(const void* values, const u32* picks, u32 rows, void* out) {
  EACH_TILE(tile, rows) {
    u32 sources[DEPTH];
    T picked[DEPTH];
    EACH(k) sources[k] = picks[tile.row(k)];
    EACH(k) picked[k] = sources[k] == NO_ROW ? T{} : ((const T*)values)[sources[k]];
    EACH(k) if (tile.live(k)) ((T*)out)[tile.row(k)] = picked[k];
  }
}

KERNEL gather(const void* values, u32 width, const u32* picks, u32 rows, void* out) {
  switch (width) {
    case 1: gather_as<u8>(values, picks, rows, out); break;
    case 2: gather_as<u16>(values, picks, rows, out); break;
    case 4: gather_as<u32>(values, picks, rows, out); break;
    case 8: gather_as<u64>(values, picks, rows, out); break;
    default: gather_as<View>(values, picks, rows, out);
  }
}

KERNEL names_a_row(const u32* picks, u32 rows, u8* out) {
  EACH_TILE(tile, rows) {
    u32 sources[DEPTH];
    EACH(k) sources[k] = picks[tile.row(k)];
    EACH(k) if (tile.live(k)) out[tile.row(k)] = sources[k] != NO_ROW;
  }
}

// Writes the `chosen` rows of `values` to distinct `places` in `out`.
KERNEL scatter(Column values, const u8* chosen, const u32* places, u32 rows, Output out) {
  EACH_TILE(tile, rows) {
    u64 words[DEPTH];
    values.load(tile, words);
    EACH(k) if (tile.live(k) && chosen[tile.row(k)]) out.store(places[tile.row(k)], words[k], true);
  }
}

// Sets the flag of each row that is picked. Threads that meet on one all write the same.
KERNEL flag_rows(const u32* picks, u32 rows, u8* flags) {
  EACH_TILE(tile, rows) EACH(k) {
    u32 pick = picks[tile.row(k)];
    if (pick != NO_ROW) flags[pick] = 1;
  }
}
