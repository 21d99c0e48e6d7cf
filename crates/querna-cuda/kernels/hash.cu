// Murmur3 over a column, standard or as Spark computes it.
#include "murmur3.cuh"

// Replaces each seed in `hashes` by the hash of its row, taken as `length` bytes if not text. NULL keeps the seed.
KERNEL murmur3(Column column, u32 rows, u32 length, u32 spark, u32* hashes) {
  EACH_ROW(row, rows) {
    if (column.valid(row)) hashes[row] = murmur3_value(column, row, length, hashes[row], spark);
  }
}
