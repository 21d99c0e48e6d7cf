// Row-by-row comparison, checked arithmetic, casts and three-valued logic.
#include "column.cuh"

enum Outcome : u32 { LESS = 1, EQUAL = 2, GREATER = 4 };

// True where the outcome is among the bits of `accepted`.
KERNEL compare(Column left, Column right, u32 rows, u32 accepted, Output out) {
  EACH_ROW(row, rows) {
    u64 a = left.word(row), b = right.word(row);
    a = ordered(left.type, canonical(left.type, a));
    b = ordered(left.type, canonical(left.type, b));
    u32 outcome = a < b ? LESS : a == b ? EQUAL : GREATER;
    out.store_flag(row, outcome & accepted, left.valid(row) && right.valid(row));
  }
}

KERNEL compare_text(Column left, Column right, u32 rows, u32 accepted, Output out) {
  bool needs_order = accepted != EQUAL && accepted != (LESS | GREATER);
  EACH_ROW(row, rows) {
    int order;
    if (needs_order) {
      View a = left.view(row), b = right.view(row);
      order = compare_bytes(left.bytes(row, a), a.length, right.bytes(row, b), b.length);
    } else {
      order = !same_text(left, row, right, row);
    }
    u32 outcome = order < 0 ? LESS : order == 0 ? EQUAL : GREATER;
    out.store_flag(row, outcome & accepted, left.valid(row) && right.valid(row));
  }
}

enum Operator : u32 { ADD, SUBTRACT, MULTIPLY, DIVIDE };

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
    out.store(row, chosen.word(row), chosen.valid(row));
  }
}
