// The plainest set, for `gpu-check` to time beside ours: each thread probes one slot at a time, in no special order.
#include "murmur3.cuh"

// Inserts the keys or only looks for them, and says which were there. The table must not fill, and no key be all ones.
KERNEL plain_probe(u32* slots, u32 capacity, const u32* keys, u32 rows, u32 inserts, u8* found) {
  EACH_ROW(row, rows) {
    u32 key = keys[row], held = NO_ROW;
    for (u32 at = __umulhi(avalanche(key), capacity), left = capacity; left > 0; left--) {
      held = inserts ? atomicCAS(slots + at, NO_ROW, key) : slots[at];
      if (held == key || held == NO_ROW) break;
      at = at + 1 == capacity ? 0 : at + 1;
    }
    found[row] = held == key;
  }
}
