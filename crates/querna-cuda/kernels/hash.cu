// Murmur3 over a column, standard or as Spark computes it.
#include "column.cuh"
#include "murmur3.cuh"

// Replaces each seed in `hashes` by the hash of its row, taken as `length` bytes if not text. NULL keeps the seed.
KERNEL murmur3(Column column, u32 rows, u32 length, u32 spark, u32* hashes) {
  EACH_ROW(row, rows) {
    if (!column.valid(row)) continue;
    if (column.type == TEXT) {
      View view = column.view(row);
      hashes[row] = murmur3_bytes(column.bytes(row, view), view.length, hashes[row], spark);
      continue;
    }
    u64 word = canonical(column.type, column.word(row));
    if (column.type == F32) word = word == THE_NAN ? 0x7fc00000u : __float_as_uint((float)as_double(word));
    hashes[row] = murmur3_word(word, length, hashes[row]);
  }
}
