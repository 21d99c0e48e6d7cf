// The tiles of a grid, whose cells lie end to end in columns. A cell's coordinates follow from its place, so they are
// never uploaded.
#include "column.cuh"

// The numbers from `first` on, `count` of them, each for `repeats` cells in a row and then all over again.
struct Cycle {
  u32 first, count, repeats;
};

KERNEL cycle_in_tiles(const u32* starts, u32 tiles, u32 cells, const Cycle* cycles, u32* out) {
  EACH_ROW(cell, cells) {
    u32 tile = last_at_most(starts, 0, tiles, cell);
    Cycle cycle = cycles[tile];
    out[cell] = cycle.first + (cell - starts[tile]) / cycle.repeats % cycle.count;
  }
}

// As `same_values`, but the two zeros differ.
INLINE bool is_copy(const Column& values, u32 cell, u32 of) {
  if (!values.valid(cell) || !values.valid(of)) return values.valid(cell) == values.valid(of);
  return is_float(values.type) ? values.word(cell) == values.word(of) : same_values(values, cell, values, of);
}

KERNEL mark_varied_tiles(const u32* starts, u32 tiles, u32 cells, Column values, u32* is_varied) {
  EACH_ROW(cell, cells) {
    u32 tile = last_at_most(starts, 0, tiles, cell);
    if (!is_copy(values, cell, starts[tile])) raise_flag(is_varied + tile);
  }
}
