// Aggregation by group number, and the step from states to results.
#include "fold.cuh"

// States that a block keeps in shared memory. Eight blocks of this size fit on a multiprocessor.
constexpr u32 CACHED = 1024;

// Adds 64 bits through 32-bit atomics, the only ones that shared memory has in hardware.
INLINE void add_in_halves(u64* state, u64 amount) {
  u32 low = (u32)amount, carry = atomicAdd((u32*)state, low) + low < low, high = (u32)(amount >> 32) + carry;
  if (high != 0) atomicAdd((u32*)state + 1, high);
}

// The first group to ask for a cached state keeps it, and later ones go to global memory. So few groups never
// leave the block, and among many the frequent ones tend to stay. With `copies` states for each group, a power
// of two, the lanes of a warp seldom meet on one.
template <Fold FOLD> INLINE void accumulate_as(const Column& column, const u32* groups, u32 rows, u32 copies, u64* lows,
                                               u64* highs, u32* owners, u64* cached_lows, u64* cached_highs) {
  EACH_TILE(tile, rows) {
    u32 numbers[DEPTH];
    u64 words[DEPTH] = {};
    EACH(k) numbers[k] = groups[tile.row(k)];
    if (FOLD != COUNT) column.load(tile, words);
    EACH(k) if (tile.live(k) && column.valid(tile.row(k))) {
      Term term = term_of(FOLD, column.type, words[k]);
      u32 group = numbers[k], at = (group * copies + (lane() & (copies - 1))) % CACHED, owner = owners[at];
      if (owner == NO_ROW) owner = atomicCAS(owners + at, NO_ROW, group);
      if (owner != NO_ROW && owner != group) {
        merge_atomically(FOLD, lows + group, term.low);
        if (term.high != 0) atomicAdd(highs + group, term.high);
      } else if (FOLD == SUM_FLOAT || FOLD == MIN || FOLD == MAX) {
        merge_atomically(FOLD, cached_lows + at, term.low);
      } else {
        add_in_halves(cached_lows + at, term.low);
        if (term.high != 0) add_in_halves(cached_highs + at, term.high);
      }
    }
  }
}

// `highs` may be null unless an integer sum meets values beyond 32 signed bits.
KERNEL accumulate(Fold fold, Column column, const u32* groups, u32 rows, u32 copies, u64* lows, u64* highs) {
  __shared__ u32 owners[CACHED];
  __shared__ u64 cached_lows[CACHED], cached_highs[CACHED];
  for (u32 at = threadIdx.x; at < CACHED; at += BLOCK) owners[at] = NO_ROW, cached_lows[at] = cached_highs[at] = 0;
  __syncthreads();
#define RUN(FOLD) \
  case FOLD: accumulate_as<FOLD>(column, groups, rows, copies, lows, highs, owners, cached_lows, cached_highs); break
  switch (fold) { RUN(COUNT); RUN(SUM_INTEGER); RUN(SUM_FLOAT); RUN(MIN); RUN(MAX); RUN(SUM_WORDS); }
#undef RUN
  __syncthreads();
  for (u32 at = threadIdx.x; at < CACHED; at += BLOCK) {
    if (owners[at] == NO_ROW) continue;
    merge_atomically(fold, lows + owners[at], cached_lows[at]);
    if (cached_highs[at] != 0) atomicAdd(highs + owners[at], cached_highs[at]);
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
