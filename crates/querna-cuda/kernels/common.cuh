// What every kernel shares: integer names, the shape of a block, and how rows are dealt to threads.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;
constexpr u32 BLOCK = 256;
// Rows that a thread loads before it uses the first. One at a time cannot keep the memory busy.
constexpr u32 DEPTH = 4;
constexpr u32 TILE = BLOCK * DEPTH;
// A row number that names no row. Columns have fewer than 2^31 rows.
constexpr u32 NO_ROW = 0xffffffffu;

#define KERNEL extern "C" __global__ __launch_bounds__(BLOCK) void
#define INLINE __device__ __forceinline__
// Repeats a statement for each of a thread's rows in a tile.
#define EACH(k) _Pragma("unroll") for (u32 k = 0; k < DEPTH; k++)
// Visits this block's tiles. All threads of a block go round equally often, so the body may hold barriers.
#define EACH_TILE(tile, rows) _Pragma("unroll 1") for (Tile tile(rows); tile.any(); tile.advance())
// Visits this thread's rows one at a time, for a body too large to repeat.
#define EACH_ROW(row, rows) \
  _Pragma("unroll 1") for (u32 row = blockIdx.x * BLOCK + threadIdx.x; row < (rows); row += gridDim.x * BLOCK)

template <class T> INLINE T least(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T greatest(T a, T b) { return a < b ? b : a; }
INLINE u32 lane() { return threadIdx.x % WARP; }

// One thread's share of TILE neighbouring rows.
struct Tile {
  u32 first, rows;

  INLINE explicit Tile(u32 rows) : first(blockIdx.x * TILE), rows(rows) {}
  INLINE bool any() const { return first < rows; }
  INLINE void advance() { first += gridDim.x * TILE; }
  INLINE u32 position(u32 k) const { return first + k * BLOCK + threadIdx.x; }
  INLINE bool live(u32 k) const { return position(k) < rows; }
  // Past the end this repeats the last row, so that loads need no branch. Stores must ask `live`.
  INLINE u32 row(u32 k) const { return least(position(k), rows - 1); }
};

// The last place in `low..high` at which the ascending `starts` has no more than `value`.
template <class T> INLINE u32 last_at_most(const T* starts, u32 low, u32 high, T value) {
  while (high - low > 1) {
    u32 middle = low + (high - low) / 2;
    if (starts[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

// Tells the host that something happened. Reading first spares the memory a queue of atomics on one address.
INLINE void raise_flag(u32* flag) {
  if (*(volatile u32*)flag == 0) atomicExch(flag, 1u);
}

// The sum of `value` over the threads before this one, and in `total` over the whole block.
template <class T> INLINE T block_prefix(T value, T& total) {
  __shared__ T warp_totals[BLOCK / WARP];
  T running = value;
  for (u32 distance = 1; distance < WARP; distance *= 2) {
    T earlier = __shfl_up_sync(ALL_LANES, running, distance);
    if (lane() >= distance) running += earlier;
  }
  if (lane() == WARP - 1) warp_totals[threadIdx.x / WARP] = running;
  __syncthreads();
  T before = running - value;
  total = 0;
  for (u32 warp = 0; warp < BLOCK / WARP; warp++) {
    if (warp == threadIdx.x / WARP) before += total;
    total += warp_totals[warp];
  }
  __syncthreads();
  return before;
}
