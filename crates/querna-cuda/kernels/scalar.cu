// Row-by-row comparison, checked arithmetic, casts, three-valued logic and the parts of dates.
#include "column.cuh"

enum Outcome : u32 { LESS = 1, EQUAL = 2, GREATER = 4 };

// True where the outcome is among the bits of `accepted`.
KERNEL compare(Column left, Column right, u32 rows, u32 accepted, Output out) {
  bool needs_order = accepted != EQUAL && accepted != (LESS | GREATER);
  EACH_ROW(row, rows) {
    int order = needs_order ? compare_values(left, row, right, row) : !same_values(left, row, right, row);
    u32 outcome = order < 0 ? LESS : order == 0 ? EQUAL : GREATER;
    out.store_flag(row, outcome & accepted, left.valid(row) && right.valid(row));
  }
}

// The values that an integer or decimal result may take.
struct Bounds {
  i64 low, high;
};

// False if the exact result lies outside `bounds`.
INLINE bool checked(Operator op, i64 a, i64 b, Bounds bounds, u64& word) {
  word = op == ADD ? (u64)a + (u64)b : op == SUBTRACT ? (u64)a - (u64)b : (u64)a * (u64)b;
  i64 result = (i64)word;
  bool wrapped = op == ADD        ? ((a ^ result) & (b ^ result)) < 0
                 : op == SUBTRACT ? ((a ^ b) & (a ^ result)) < 0
                                  : __mul64hi(a, b) != result >> 63;
  return !wrapped && result >= bounds.low && result <= bounds.high;
}

// Single floats go through doubles. Rounding twice is harmless for these four operators.
INLINE double calculate(Operator op, double a, double b) {
  return op == ADD ? a + b : op == SUBTRACT ? a - b : op == MULTIPLY ? a * b : a / b;
}

KERNEL arithmetic(Column left, Column right, u32 rows, Operator op, Bounds bounds, Output out, u32* overflow) {
  EACH_ROW(row, rows) {
    u64 a = left.word(row), b = right.word(row), word;
    bool valid = left.valid(row) && right.valid(row);
    if (is_float(out.type)) word = to_word(calculate(op, as_double(a), as_double(b)));
    else if (!checked(op, a, b, bounds, word) && valid) raise_flag(overflow);
    out.store(row, word, valid);
  }
}

// An integer is multiplied by `factor` on its way to an integer, and divided by it on its way to a float.
KERNEL convert(Column column, u32 rows, i64 factor, Bounds bounds, Output out, u32* overflow) {
  EACH_ROW(row, rows) {
    u64 word = column.word(row);
    bool valid = column.valid(row);
    if (!is_float(out.type)) {
      if (!checked(MULTIPLY, word, factor, bounds, word) && valid) raise_flag(overflow);
    } else if (!is_float(column.type)) {
      word = to_word((double)(i64)word / (double)factor);
    }
    out.store(row, word, valid);
  }
}

// AND if `decisive` is false, OR if it is true: that value on either side settles the answer, even beside NULL.
KERNEL logic(Column left, Column right, u32 rows, u32 decisive, Output out) {
  EACH_ROW(row, rows) {
    bool a = left.flag(row), b = right.flag(row), a_valid = left.valid(row), b_valid = right.valid(row);
    bool settled = (a_valid && a == (bool)decisive) || (b_valid && b == (bool)decisive);
    out.store_flag(row, settled ? decisive : !decisive, settled || (a_valid && b_valid));
  }
}

KERNEL choose(Column condition, Column then, Column otherwise, u32 rows, Output out) {
  EACH_ROW(row, rows) {
    Column chosen = condition.valid(row) && condition.flag(row) ? then : otherwise;
    if (out.type == I128) out.store_bits(row, chosen.view(row), chosen.valid(row));
    else out.store(row, chosen.word(row), chosen.valid(row));
  }
}

KERNEL square_root(Column column, u32 rows, Output out) {
  EACH_ROW(row, rows) out.store(row, to_word(__dsqrt_rn(as_double(column.word(row)))), column.valid(row));
}

enum DatePart : u32 { YEAR, QUARTER, MONTH, DAY };

// Counts in eras of 400 years that start on 1 March, so that a leap day ends its year. The infinite dates give NULL.
KERNEL date_part(Column dates, u32 rows, DatePart part, Output out) {
  constexpr i64 ERA_DAYS = 146097, DAYS_BEFORE_1970 = 719468, INFINITE = 0x7fffffff;
  EACH_ROW(row, rows) {
    i64 stored = dates.word(row), days = stored + DAYS_BEFORE_1970;
    i64 era = (days >= 0 ? days : days - (ERA_DAYS - 1)) / ERA_DAYS;
    u32 in_era = days - era * ERA_DAYS, years = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146096) / 365;
    u32 in_year = in_era - (365 * years + years / 4 - years / 100), from_march = (5 * in_year + 2) / 153;
    u32 month = from_march < 10 ? from_march + 3 : from_march - 9;
    i64 value = part == YEAR      ? era * 400 + years + (month <= 2)
                : part == QUARTER ? (month + 2) / 3
                : part == MONTH   ? month
                                  : in_year - (153 * from_march + 2) / 5 + 1;
    out.store(row, value, dates.valid(row) && stored != INFINITE && stored != -INFINITE);
  }
}
