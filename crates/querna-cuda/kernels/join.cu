// Joins whose build side repeats keys. The rows that follow one leader are listed together, and each pair of the
// output is found from its own number, so that work is even however the keys are skewed.
#include "common.cuh"

// Counts each leader's followers, itself included, and tells each its place among them.
KERNEL count_followers(const u32* leaders, u32 rows, u32* counts, u32* places) {
  EACH_TILE(tile, rows) EACH(k) {
    u32 leader = tile.live(k) ? leaders[tile.row(k)] : NO_ROW;
    // One atomic serves all the lanes that share a leader. The lowest of them makes it.
    u32 peers = __match_any_sync(ALL_LANES, leader), rank = __popc(peers & ((1u << lane()) - 1)), first = 0;
    if (rank == 0 && leader != NO_ROW) first = atomicAdd(counts + leader, (u32)__popc(peers));
    first = __shfl_sync(ALL_LANES, first, __ffs(peers) - 1);
    if (leader != NO_ROW) places[tile.row(k)] = first + rank;
  }
}

KERNEL list_followers(const u32* leaders, const u32* places, u32 rows, const u64* starts, u32* followers) {
  EACH_TILE(tile, rows) EACH(k) {
    u32 row = tile.row(k), leader = leaders[row];
    if (tile.live(k) && leader != NO_ROW) followers[starts[leader] + places[row]] = row;
  }
}

// The pairs that each probe row gives: `unmatched` of them if it has no partner.
KERNEL count_pairs(const u32* matches, u32 rows, const u32* follower_counts, u32 unmatched, u32* counts) {
  EACH_TILE(tile, rows) {
    u32 found[DEPTH];
    EACH(k) found[k] = matches[tile.row(k)];
    EACH(k) found[k] = found[k] == NO_ROW ? unmatched : follower_counts[found[k]];
    EACH(k) if (tile.live(k)) counts[tile.row(k)] = found[k];
  }
}

// Writes the pairs numbered from `first_pair`.
KERNEL write_pairs(const u32* matches, const u64* pair_starts, u32 probe_rows, const u64* follower_starts,
                   const u32* followers, u64 first_pair, u32 pairs, u32* probe_out, u32* build_out) {
  EACH_TILE(tile, pairs) {
    u32 row = 0;
    EACH(k) if (tile.live(k)) {
      u64 pair = first_pair + tile.row(k);
      row = last_at_most(pair_starts, row, probe_rows, pair);
      u32 leader = matches[row];
      probe_out[tile.row(k)] = row;
      build_out[tile.row(k)] = leader == NO_ROW ? NO_ROW : followers[follower_starts[leader] + pair - pair_starts[row]];
    }
  }
}
