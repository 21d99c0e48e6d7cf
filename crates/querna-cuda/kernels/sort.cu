// A stable merge sort of row numbers. Each travels with a word that orders as its first key does, so that most
// comparisons read no column. Every thread writes GRAIN items of a pass, and searches for where their inputs start.
#include "column.cuh"

constexpr u32 GRAIN = 8;

struct alignas(16) Item {
  u64 prefix;
  u32 row, padding;
};

// A bit for each key.
struct Directions {
  u32 descending, nulls_first;
};

struct Order {
  const Keys& keys;
  Directions directions;

  // Rows with different prefixes are in the order of those.
  INLINE u64 prefix_of(u32 row) const {
    const Column& column = keys.columns[0];
    if (!column.valid(row)) return directions.nulls_first & 1 ? 0 : ~0ull;
    u64 word = 0;
    if (column.type == TEXT) {
      View view = column.view(row);
      const u8* bytes = column.bytes(row, view);
      _Pragma("unroll 1") for (u32 at = 0; at < least(view.length, 8u); at++) word |= (u64)bytes[at] << (56 - 8 * at);
    } else if (column.type == I128) {
      View bits = column.view(row);
      i64 low = bits.head(), high = bits.tail();
      word = high == low >> 63 ? low ^ SIGN : high < 0 ? 0 : ~0ull;
    } else {
      word = ordered(column.type, canonical(column.type, column.word(row)));
    }
    return directions.descending & 1 ? ~word : word;
  }

  // No two items are equal, since their rows break ties.
  INLINE bool is_before(Item a, Item b) const {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    _Pragma("unroll 1") for (u32 index = 0; index < keys.count; index++) {
      const Column& column = keys.columns[index];
      bool valid = column.valid(a.row);
      if (valid != column.valid(b.row)) return valid != (directions.nulls_first >> index & 1);
      int order = valid ? compare_values(column, a.row, column, b.row) : 0;
      if (order != 0) return (order < 0) != (directions.descending >> index & 1);
    }
    return a.row < b.row;
  }
};

// Makes sorted runs of GRAIN items.
KERNEL sort_grains(const __grid_constant__ Keys keys, Directions directions, u32 rows, Item* out) {
  Order order{keys, directions};
  EACH_ROW(grain, (rows + GRAIN - 1) / GRAIN) {
    u32 first = grain * GRAIN, length = least(GRAIN, rows - first);
    Item run[GRAIN];
    _Pragma("unroll 1") for (u32 count = 0; count < length; count++) {
      Item item = {order.prefix_of(first + count), first + count, 0};
      u32 at = count;
      for (; at > 0 && order.is_before(item, run[at - 1]); at--) run[at] = run[at - 1];
      run[at] = item;
    }
    for (u32 at = 0; at < length; at++) out[first + at] = run[at];
  }
}

// Merges neighbouring runs that start `width` items apart. Only the first `keep` items of a run are read or written.
KERNEL merge_runs(const __grid_constant__ Keys keys, Directions directions, const Item* items, u32 rows, u32 width,
                  u32 keep, u32 grains_per_pair, u32 grains, Item* out) {
  Order order{keys, directions};
  EACH_ROW(grain, grains) {
    u32 start = grain / grains_per_pair * 2 * width, place = grain % grains_per_pair * GRAIN;
    u32 middle = start + least(width, rows - start);
    u32 left_length = least(middle - start, keep), right_length = least(least(width, rows - middle), keep);
    u32 end = least(least(left_length + right_length, keep), place + GRAIN);
    if (place >= end) continue;
    const Item *left = items + start, *right = items + middle;

    // How many of the first `place` items come from the left.
    u32 taken = place > right_length ? place - right_length : 0;
    for (u32 high = least(place, left_length); taken < high;) {
      u32 guess = taken + (high - taken) / 2;
      if (order.is_before(left[guess], right[place - guess - 1])) taken = guess + 1;
      else high = guess;
    }
    _Pragma("unroll 1") for (; place < end; place++) {
      u32 other = place - taken;
      bool is_left = other == right_length || (taken < left_length && order.is_before(left[taken], right[other]));
      out[start + place] = is_left ? left[taken++] : right[other];
    }
  }
}

KERNEL rows_of_items(const Item* items, u32 count, u32* rows) {
  EACH_ROW(at, count) rows[at] = items[at].row;
}
