// Columns as kernels see them. A kernel tests the type once per tile and then works on 64-bit words: integers
// extended by their sign or by zeros, and floats as the bits of a double.
#pragma once
#include "common.cuh"

enum Type : u32 { U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, TEXT, I128 };

enum Operator : u32 { ADD, SUBTRACT, MULTIPLY, DIVIDE };

constexpr u64 SIGN = 1ull << 63;
constexpr u64 THE_NAN = 0x7ff8000000000000ull;

INLINE bool is_signed(Type type) { return type >= I8 && type <= I64; }
INLINE bool is_float(Type type) { return type == F32 || type == F64; }
INLINE double as_double(u64 word) { return __longlong_as_double((i64)word); }
INLINE u64 to_word(double value) { return (u64)__double_as_longlong(value); }
INLINE u64 to_word(float value) { return to_word((double)value); }
template <class T> INLINE u64 to_word(T value) { return (u64)value; }

// Arrow's string view. Up to 12 bytes lie in the view itself, from `prefix` on and padded with zeros.
struct alignas(16) View {
  u32 length, prefix, buffer, offset;

  INLINE bool is_inline() const { return length <= 12; }
  INLINE u64 head() const { return (u64)prefix << 32 | length; }
  INLINE u64 tail() const { return (u64)offset << 32 | buffer; }
};

// Calls `CASE(T)` with the C++ type of a fixed-width column.
#define SWITCH_TYPE(type, CASE)      \
  switch (type) {                    \
    case U8: CASE(u8); break;        \
    case U16: CASE(u16); break;      \
    case U32: CASE(u32); break;      \
    case I8: CASE(i8); break;        \
    case I16: CASE(i16); break;      \
    case I32: CASE(i32); break;      \
    case F32: CASE(float); break;    \
    default: CASE(u64);              \
  }

struct Column {
  const void* values;
  const u8* validity;        // A byte per row, or null if no row is NULL.
  const u8* const* buffers;  // Where long strings lie.
  Type type;
  u32 step;  // 0 if one value stands for every row, else 1.

  INLINE bool valid(u32 row) const { return !validity || validity[row * step]; }
  INLINE bool flag(u32 row) const { return ((const u8*)values)[row * step]; }
  INLINE View view(u32 row) const { return ((const View*)values)[row * step]; }

  INLINE const u8* bytes(u32 row, View view) const {
    return view.is_inline() ? (const u8*)values + (u64)(row * step) * sizeof(View) + 4
                            : buffers[view.buffer] + view.offset;
  }

  INLINE u64 word(u32 row) const {
#define LOAD(T) return to_word(((const T*)values)[row * step])
    SWITCH_TYPE(type, LOAD)
#undef LOAD
  }

  INLINE void load(const Tile& tile, u64 (&words)[DEPTH]) const {
#define LOAD(T) EACH(k) words[k] = to_word(((const T*)values)[tile.row(k) * step])
    SWITCH_TYPE(type, LOAD)
#undef LOAD
  }
};

// A fixed-width column being written.
struct Output {
  void* values;
  u8* validity;  // Null if no row can be NULL.
  Type type;

  INLINE void store_flag(u32 row, bool flag, bool valid) const {
    if (validity) validity[row] = valid;
    ((u8*)values)[row] = flag;
  }

  template <class T> INLINE void store_bits(u32 row, T value, bool valid) const {
    if (validity) validity[row] = valid;
    ((T*)values)[row] = value;
  }

  INLINE void store(u32 row, u64 word, bool valid) const {
    if (validity) validity[row] = valid;
    switch (type) {
      case U8: case I8: ((u8*)values)[row] = word; break;
      case U16: case I16: ((u16*)values)[row] = word; break;
      case U32: case I32: ((u32*)values)[row] = word; break;
      case F32: ((float*)values)[row] = (float)as_double(word); break;
      default: ((u64*)values)[row] = word;
    }
  }
};

INLINE u64 one_nan(u64 bits) { return (bits & ~SIGN) > 0x7ff0000000000000ull ? THE_NAN : bits; }

// Gives values that SQL holds equal the same word: both zeros, and all NaNs.
INLINE u64 canonical(Type type, u64 word) { return !is_float(type) ? word : word == SIGN ? 0 : one_nan(word); }

// A word that sorts as unsigned the way its value does, with NaN above infinity.
INLINE u64 ordered(Type type, u64 word) {
  if (!is_float(type)) return is_signed(type) ? word ^ SIGN : word;
  word = one_nan(word);
  return word & SIGN ? ~word : word ^ SIGN;
}

INLINE u64 from_ordered(Type type, u64 key) {
  if (!is_float(type)) return is_signed(type) ? key ^ SIGN : key;
  return key & SIGN ? key ^ SIGN : ~key;
}

// Negative, zero or positive, as `memcmp`, with a prefix before the longer string.
INLINE int compare_bytes(const u8* left, u32 left_length, const u8* right, u32 right_length) {
  _Pragma("unroll 1") for (u32 at = 0; at < least(left_length, right_length); at++) {
    if (left[at] != right[at]) return (int)left[at] - (int)right[at];
  }
  return (left_length > right_length) - (left_length < right_length);
}

INLINE bool same_text(const Column& left, u32 left_row, const Column& right, u32 right_row) {
  View a = left.view(left_row), b = right.view(right_row);
  if (a.head() != b.head()) return false;
  if (a.is_inline()) return a.tail() == b.tail();
  return compare_bytes(left.bytes(left_row, a), a.length, right.bytes(right_row, b), b.length) == 0;
}

// Negative, zero or positive, for two values of one type that are not NULL.
INLINE int compare_values(const Column& left, u32 left_row, const Column& right, u32 right_row) {
  u64 a, b;
  if (left.type == TEXT || left.type == I128) {
    View x = left.view(left_row), y = right.view(right_row);
    if (left.type == TEXT) return compare_bytes(left.bytes(left_row, x), x.length, right.bytes(right_row, y), y.length);
    bool by_high = x.tail() != y.tail();
    a = by_high ? x.tail() ^ SIGN : x.head(), b = by_high ? y.tail() ^ SIGN : y.head();
  } else {
    a = ordered(left.type, canonical(left.type, left.word(left_row)));
    b = ordered(left.type, canonical(left.type, right.word(right_row)));
  }
  return (a > b) - (a < b);
}

INLINE bool same_values(const Column& left, u32 left_row, const Column& right, u32 right_row) {
  if (left.type == TEXT) return same_text(left, left_row, right, right_row);
  return compare_values(left, left_row, right, right_row) == 0;
}

constexpr u32 MAX_KEYS = 16;

// The columns that rows are matched or ordered by.
struct Keys {
  Column columns[MAX_KEYS];
  u32 count;
};
