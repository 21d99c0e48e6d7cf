// Aggregation by group number, and the step from states to results.
#include "fold.cuh"

// States that a block keeps in shared memory. They take 20 KB, which leaves room for many blocks at once.
constexpr u32 CACHED = 1024;

// Adds 64 bits through 32-bit atomics, the only ones that shared memory has in hardware.
INLINE void add_in_halves(u64* state, u64 amount) {
  u32 low = (u32)amount, carry = atomicAdd((u32*)state, low) + low < low, high = (u32)(amount >> 32) + carry;
  if (high != 0) atomicAdd((u32*)state + 1, high);
}

// A block's states in shared memory.
//
// Few groups each get `copies` of them, a power of two, so that the lanes of a warp seldom meet on one. Among many
// groups (`copies` is 0) the first to ask for a state keeps it and the others go to global memory, so the frequent
// groups, which would queue there, tend to stay in the block.
struct Cache {
  u32 owners[CACHED];
  u64 lows[CACHED], highs[CACHED];

  // The group's state, or NO_ROW.
  INLINE u32 place_for(u32 group, u32 copies) {
    if (copies > 0) return group * copies + (lane() & (copies - 1));
    u32 owner = atomicCAS(owners + group % CACHED, NO_ROW, group);
    return owner == NO_ROW || owner == group ? group % CACHED : NO_ROW;
  }

  INLINE u32 group_at(u32 place, u32 copies) const { return copies > 0 ? place / copies : owners[place]; }
};

template <Fold FOLD>
INLINE void accumulate_as(Column column, const u32* groups, u32 rows, u32 copies, Cache& cache, u64* lows, u64* highs) {
  EACH_TILE(tile, rows) {
    u32 numbers[DEPTH];
    u64 words[DEPTH] = {};
    EACH(k) numbers[k] = groups[tile.row(k)];
    if (FOLD != COUNT) column.load(tile, words);
    EACH(k) if (tile.live(k) && column.valid(tile.row(k))) {
      Term term = term_of(FOLD, column.type, words[k]);
      u32 place = cache.place_for(numbers[k], copies);
      if (place == NO_ROW) {
        // An extreme only grows, so even a stale read shows when there is nothing to do.
        if ((FOLD == MIN || FOLD == MAX) && lows[numbers[k]] >= term.low) continue;
        merge_atomically(FOLD, lows + numbers[k], term.low);
        if (term.high != 0) atomicAdd(highs + numbers[k], term.high);
      } else if (FOLD == SUM_FLOAT || FOLD == MIN || FOLD == MAX) {
        merge_atomically(FOLD, cache.lows + place, term.low);
      } else {
        add_in_halves(cache.lows + place, term.low);
        if (term.high != 0) add_in_halves(cache.highs + place, term.high);
      }
    }
  }
}

// `highs` may be null unless an integer sum meets values beyond 32 signed bits.
KERNEL accumulate(Fold fold, Column column, const u32* groups, u32 rows, u32 copies, u64* lows, u64* highs) {
  __shared__ Cache cache;
  for (u32 at = threadIdx.x; at < CACHED; at += BLOCK) cache.owners[at] = NO_ROW, cache.lows[at] = cache.highs[at] = 0;
  __syncthreads();
#define RUN(FOLD) case FOLD: accumulate_as<FOLD>(column, groups, rows, copies, cache, lows, highs); break
  switch (fold) { RUN(COUNT); RUN(SUM_INTEGER); RUN(SUM_FLOAT); RUN(MIN); RUN(MAX); RUN(SUM_WORDS); }
#undef RUN
  __syncthreads();
  // A state that no group used is still zero, and merging zero changes nothing.
  for (u32 at = threadIdx.x; at < CACHED; at += BLOCK) {
    if (cache.lows[at] != 0) merge_atomically(fold, lows + cache.group_at(at, copies), cache.lows[at]);
    if (cache.highs[at] != 0) atomicAdd(highs + cache.group_at(at, copies), cache.highs[at]);
  }
}

struct States {
  const u64 *lows, *highs, *counts;  // Without `counts`, every state has seen a value.
  Fold fold;
  Type type;  // Of the values folded.
};

struct alignas(16) Wide {
  u64 low;
  i64 high;

  INLINE bool fits_64_bits() const { return high == (i64)low >> 63; }
  INLINE double approximate() const { return fits_64_bits() ? (double)(i64)low : (double)high * 0x1p64 + (double)low; }
};

INLINE Wide exact_sum(States states, u32 at) {
  i64 low = states.lows[at], high = states.highs ? states.highs[at] : 0;
  u64 shifted = (u64)high << 32, sum = shifted + low;
  return {sum, (high >> 32) + (low >> 63) + (sum < shifted)};
}

enum Finish : u32 { AS_IS, NARROW_SUM, WIDE_SUM, AVERAGE };

// `divisor` is ten to the power of a decimal's scale.
KERNEL finish(States states, u32 count, Finish how, double divisor, Output out, u32* overflow) {
  Fold fold = states.fold;
  EACH_ROW(at, count) {
    u64 seen = states.counts ? states.counts[at] : 1, word = states.lows[at];
    if (how == WIDE_SUM) {
      ((Wide*)out.values)[at] = exact_sum(states, at);
      if (out.validity) out.validity[at] = seen > 0;
      continue;
    }
    if (how == NARROW_SUM) {
      Wide sum = exact_sum(states, at);
      if (out.type == U64 ? sum.high != 0 : !sum.fits_64_bits()) raise_flag(overflow);
      word = sum.low;
    } else if (how == AVERAGE) {
      double sum = fold == SUM_FLOAT ? as_double(word) : exact_sum(states, at).approximate();
      word = to_word(sum / ((double)seen * divisor));
    } else if (fold == MIN || fold == MAX) {
      word = from_ordered(states.type, fold == MIN ? ~word : word);
    }
    out.store(at, seen > 0 ? word : 0, seen > 0);
  }
}
