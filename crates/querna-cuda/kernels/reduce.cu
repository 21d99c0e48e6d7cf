// Segmented reductions. A whole reduction has one segment.
//
// Lay out each segment's rows followed by one mark for its end, and cut that line into equal spans, one for each
// warp. Every warp then has the same work, whether segments are empty, tiny or huge. Within a span, small teams of
// lanes take a segment each, and the whole warp takes any segment that would keep its team too long.
#include "fold.cuh"

// The vectors that one lane reads before its segment is worth the whole warp.
constexpr u32 TEAM_PATIENCE = 16;

template <class T> struct alignas(16) Vector {
  static constexpr u32 LENGTH = 16 / sizeof(T);
  T values[LENGTH];
};

struct Segments {
  const u32* offsets;  // `count + 1` of them.
  u32 count, span;
  u32 team;  // Lanes for each segment: a power of two, up to a warp.
};

struct Totals {
  u64 *lows, *highs, *counts;  // All start as zero. `highs` is null unless the fold is an integer sum.
};

struct State {
  u64 low, high;
  u32 count;
};

template <class T, Type TYPE, Fold FOLD> struct Reducer {
  static constexpr u32 LENGTH = Vector<T>::LENGTH;
  // MIN runs as MAX over complements, which halves the number of kernels.
  u64 complement;
  const T* values;
  const u8* validity;

  INLINE void take(State& state, T value) const {
    Term term = term_of(FOLD, TYPE, to_word(value));
    state.low = merge(FOLD, state.low, FOLD == MAX ? term.low ^ complement : term.low);
    state.high += term.high;
    state.count++;
  }

  // `first` is the row of the vector's first value, and wraps below zero before the column's start.
  INLINE void take(State& state, const Vector<T>& vector, u32 first, u32 begin, u32 end) const {
    _Pragma("unroll") for (u32 index = 0; index < LENGTH; index++) {
      u32 row = first + index;
      if (row - begin < end - begin && (!validity || validity[row])) take(state, vector.values[index]);
    }
  }

  // Folds rows `begin..end` and gives the result to the whole team. Every lane of the warp must call it.
  // Loads are aligned vectors, which may reach past either end but never out of the allocation.
  INLINE State reduce(u32 begin, u32 end, u32 team) const {
    u32 skew = (u64)values / sizeof(T) % LENGTH;
    const Vector<T>* vectors = (const Vector<T>*)(values - skew);
    u32 stop = begin < end ? (end + skew + LENGTH - 1) / LENGTH : 0;
    State state = {};
    for (u32 at = (begin + skew) / LENGTH + (lane() & (team - 1)); at < stop; at += DEPTH * team) {
      Vector<T> loaded[DEPTH];
      EACH(k) loaded[k] = vectors[least(at + k * team, stop - 1)];
      u32 first = at * LENGTH - skew;
      if (!validity && at * LENGTH >= begin + skew && first + ((DEPTH - 1) * team + 1) * LENGTH <= end) {
        EACH(k) _Pragma("unroll") for (u32 index = 0; index < LENGTH; index++) take(state, loaded[k].values[index]);
      } else {
        EACH(k) take(state, loaded[k], first + k * team * LENGTH, begin, end);
      }
    }
    for (u32 distance = team / 2; distance > 0; distance /= 2) {
      state.low = merge(FOLD, state.low, __shfl_xor_sync(ALL_LANES, state.low, distance));
      if (FOLD == SUM_INTEGER) state.high += __shfl_xor_sync(ALL_LANES, state.high, distance);
      state.count += __shfl_xor_sync(ALL_LANES, state.count, distance);
    }
    return state;
  }

  static INLINE void publish(Totals totals, u32 segment, State state, bool whole) {
    if (state.count == 0) return;
    if (whole) {
      totals.lows[segment] = state.low;
      totals.counts[segment] = state.count;
    } else {
      merge_atomically(FOLD, totals.lows + segment, state.low);
      atomicAdd(totals.counts + segment, (u64)state.count);
    }
    if (state.high != 0) atomicAdd(totals.highs + segment, state.high);
  }

  INLINE void run(Segments segments, Totals totals) const {
    const u32* offsets = segments.offsets;
    u32 team = segments.team;
    i64 span_begin = (i64)(blockIdx.x * (BLOCK / WARP) + threadIdx.x / WARP) * segments.span;
    i64 span_end = span_begin + segments.span;

    u32 first = 0;
    for (u32 high = segments.count; high - first > 1;) {
      u32 middle = first + (high - first) / 2;
      if ((i64)offsets[middle] + middle <= span_begin) first = middle;
      else high = middle;
    }

    for (bool more = true; more; first += WARP / team) {
      u32 segment = first + lane() / team, begin = 0, end = 0;
      bool inside = false, whole = false;
      if (segment < segments.count) {
        i64 from = offsets[segment], to = offsets[segment + 1];
        inside = from + segment < span_end;
        end = greatest(least(to, span_end - segment), 0ll);
        begin = least(greatest(from, span_begin - segment), (i64)end);
        whole = begin == from && end == to;
      }
      more = __ballot_sync(ALL_LANES, inside) == ALL_LANES;

      bool is_long = end - begin > team * LENGTH * TEAM_PATIENCE, leads = lane() % team == 0;
      u32 waiting = __ballot_sync(ALL_LANES, is_long && leads);
      // The first round serves every team at once, and each later round one long segment.
      for (u32 owner = NO_ROW;;) {
        bool together = owner != NO_ROW;
        u32 source = together ? owner : lane();
        u32 from = __shfl_sync(ALL_LANES, begin, source), to = __shfl_sync(ALL_LANES, end, source);
        State state = reduce(from, is_long && !together ? from : to, together ? WARP : team);
        if (together ? lane() == owner : leads) publish(totals, segment, state, whole);
        if (waiting == 0) break;
        owner = __ffs(waiting) - 1;
        waiting &= waiting - 1;
      }
    }
  }
};

#define REDUCTION(name, T, TYPE, FOLD)                                                                  \
  KERNEL name(const T* values, const u8* validity, u64 complement, Segments segments, Totals totals) { \
    Reducer<T, TYPE, FOLD>{complement, values, validity}.run(segments, totals);                        \
  }

REDUCTION(sum_i32, i32, I32, SUM_INTEGER)
REDUCTION(sum_i64, i64, I64, SUM_INTEGER)
REDUCTION(sum_u64, u64, U64, SUM_INTEGER)
REDUCTION(sum_f32, float, F32, SUM_FLOAT)
REDUCTION(sum_f64, double, F64, SUM_FLOAT)
REDUCTION(extreme_i32, i32, I32, MAX)
REDUCTION(extreme_i64, i64, I64, MAX)
REDUCTION(extreme_u64, u64, U64, MAX)
REDUCTION(extreme_f32, float, F32, MAX)
REDUCTION(extreme_f64, double, F64, MAX)
