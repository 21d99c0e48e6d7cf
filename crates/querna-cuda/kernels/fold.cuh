// How values fold into the state of an aggregate. Every state starts as zero bits, and states merge in any order.
#pragma once
#include "column.cuh"

enum Fold : u32 {
  COUNT,
  // An exact sum, as `high * 2^32 + low`. Neither half can wrap within 2^31 rows, so no carry passes between them.
  SUM_INTEGER,
  SUM_FLOAT,
  // The greatest `ordered` word, or for MIN the greatest complement of one.
  MIN,
  MAX,
  // A wrapping sum, which merges counts and the halves of exact sums.
  SUM_WORDS,
};

struct Term {
  u64 low, high;
};

// What one value adds to the state. `high` is zero for any integer that fits in 32 signed bits.
INLINE Term term_of(Fold fold, Type type, u64 word) {
  switch (fold) {
    case COUNT: return {1, 0};
    case SUM_INTEGER: return {(u64)(i32)word, (type == U64 ? word >> 32 : (u64)((i64)word >> 32)) + ((i32)word < 0)};
    case MIN: return {~ordered(type, word), 0};
    case MAX: return {ordered(type, word), 0};
    default: return {word, 0};
  }
}

INLINE u64 merge(Fold fold, u64 a, u64 b) {
  return fold == SUM_FLOAT ? to_word(as_double(a) + as_double(b)) : fold == MIN || fold == MAX ? greatest(a, b) : a + b;
}

INLINE void merge_atomically(Fold fold, u64* state, u64 low) {
  if (fold == SUM_FLOAT) atomicAdd((double*)state, as_double(low));
  else if (fold == MIN || fold == MAX) atomicMax(state, low);
  else atomicAdd(state, low);
}
