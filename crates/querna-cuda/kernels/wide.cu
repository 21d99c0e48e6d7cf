// Arithmetic and casts in 128 bits, for decimals of over 18 digits.
#include "column.cuh"

typedef __int128 i128;
typedef unsigned __int128 u128;

// A 128-bit argument, which needs no more alignment than the host gives it.
struct Halves {
  u64 low, high;

  INLINE u128 whole() const { return (u128)high << 64 | low; }
};

INLINE i128 value_of(const Column& column, u32 row) {
  if (column.type != I128) return (i64)column.word(row);
  View bits = column.view(row);
  return Halves{bits.head(), bits.tail()}.whole();
}

INLINE u128 magnitude(i128 value) { return value < 0 ? -(u128)value : value; }

// False if the exact result is further from zero than `limit`, which is less than 2^127.
INLINE bool checked(Operator op, i128 a, i128 b, u128 limit, i128& result) {
  if (op != MULTIPLY) {
    result = op == ADD ? (u128)a + (u128)b : (u128)a - (u128)b;
    bool wrapped = (op == ADD ? (a ^ result) & (b ^ result) : (a ^ b) & (a ^ result)) < 0;
    return !wrapped && magnitude(result) <= limit;
  }
  u128 small = least(magnitude(a), magnitude(b)), large = greatest(magnitude(a), magnitude(b));
  u128 low = (u128)(u64)small * (u64)large, high = (u128)(u64)small * (u64)(large >> 64) + (low >> 64);
  u128 product = high << 64 | (u64)low;
  result = (a < 0) != (b < 0) ? -product : product;
  return small >> 64 == 0 && high >> 64 == 0 && product <= limit;
}

// `out` may be narrower than 128 bits, if `limit` is.
KERNEL wide_arithmetic(Column left, Column right, u32 rows, Operator op, Halves limit, Output out, u32* overflow) {
  EACH_ROW(row, rows) {
    i128 result;
    bool valid = left.valid(row) && right.valid(row);
    if (!checked(op, value_of(left, row), value_of(right, row), limit.whole(), result) && valid) raise_flag(overflow);
    if (out.type == I128) out.store_bits(row, Halves{(u64)result, (u64)(result >> 64)}, valid);
    else out.store(row, (u64)result, valid);
  }
}

INLINE u32 leading_zeros(u128 bits) { return bits >> 64 ? __clzll(bits >> 64) : 64 + __clzll((u64)bits); }

// The double nearest to each decimal. `fives` is five to the power of `scale`, which is at most 22.
KERNEL wide_to_double(Column column, u32 rows, u64 fives, u32 scale, Output out) {
  EACH_ROW(row, rows) {
    i128 value = value_of(column, row);
    u128 size = magnitude(value);
    double nearest;
    if (size >> 53 == 0) {
      nearest = (double)(u64)size / ((double)fives * (double)(1u << scale));
    } else {
      // The quotient has over 64 bits. Its lowest kept bit stands for all that are cut, so it is rounded only once.
      u32 shift = leading_zeros(size);
      u128 dividend = size << shift, quotient = dividend / fives;
      u32 cut = 64 - leading_zeros(quotient);
      u64 kept = quotient >> cut;
      kept |= ((u128)kept << cut) * fives != dividend;
      nearest = (double)kept * as_double((u64)(1023 + cut - shift - scale) << 52);
    }
    out.store(row, to_word(value < 0 ? -nearest : nearest), column.valid(row));
  }
}
