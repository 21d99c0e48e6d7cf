// Functions of UTF-8 text.
#include "column.cuh"

INLINE bool starts_character(u8 byte) { return (byte & 0xc0) != 0x80; }

// The byte after `count` characters from `at`, or the end.
INLINE u32 skip(const u8* bytes, u32 length, u32 at, i64 count) {
  _Pragma("unroll 1") for (; count > 0 && at < length; count--) {
    do at++;
    while (at < length && !starts_character(bytes[at]));
  }
  return at;
}

// Only the latest `%` is ever tried again, so the time is at most quadratic.
INLINE bool fits(const u8* text, u32 length, const u8* pattern, u32 pattern_length) {
  u32 at = 0, next = 0, retry_at = 0, retry_next = NO_ROW;
  _Pragma("unroll 1") while (at < length) {
    int token = next < pattern_length ? pattern[next] : -1;
    if (token == '%') {
      if (++next == pattern_length) return true;
      retry_at = at, retry_next = next;
    } else if (token == '_') {
      at = skip(text, length, at, 1), next++;
    } else if (token == text[at]) {
      at++, next++;
    } else if (retry_next != NO_ROW) {
      at = retry_at = skip(text, length, retry_at, 1), next = retry_next;
    } else {
      return false;
    }
  }
  while (next < pattern_length && pattern[next] == '%') next++;
  return next == pattern_length;
}

KERNEL like(Column texts, Column patterns, u32 rows, Output out) {
  EACH_ROW(row, rows) {
    View text = texts.view(row), pattern = patterns.view(row);
    bool valid = texts.valid(row) && patterns.valid(row);
    bool holds = valid && fits(texts.bytes(row, text), text.length, patterns.bytes(row, pattern), pattern.length);
    out.store_flag(row, holds, valid);
  }
}

INLINE i64 saturating_add(i64 a, i64 b) {
  i64 sum = (u64)a + (u64)b;
  return ((a ^ sum) & (b ^ sum)) >= 0 ? sum : a < 0 ? (i64)SIGN : (i64)~SIGN;
}

// Position 0 lies before the text, a negative start counts from its end, and a negative length reaches back.
KERNEL substring(Column texts, Column starts, Column lengths, u32 rows, Output out) {
  EACH_ROW(row, rows) {
    View whole = texts.view(row);
    const u8* bytes = texts.bytes(row, whole);
    i64 from = starts.word(row);
    if (from >= 0) from--;
    else _Pragma("unroll 1") for (u32 at = 0; at < whole.length; at++) from += starts_character(bytes[at]);
    i64 other_end = saturating_add(from, lengths.word(row));
    i64 low = greatest(least(from, other_end), 0ll), high = greatest(greatest(from, other_end), 0ll);
    u32 begin = skip(bytes, whole.length, 0, low), length = skip(bytes, whole.length, begin, high - low) - begin;

    u32 words[3] = {};
    _Pragma("unroll") for (u32 at = 0; at < 12; at++) {
      if (at < length) words[at / 4] |= (u32)bytes[begin + at] << 8 * (at % 4);
    }
    View part = {length, words[0], words[1], words[2]};
    if (!part.is_inline()) part.buffer = whole.buffer, part.offset = whole.offset + begin;
    out.store_bits(row, part, texts.valid(row) && starts.valid(row) && lengths.valid(row));
  }
}
