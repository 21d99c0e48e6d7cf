// CUDA's keywords and intrinsics for g++. It goes before a kernel's source, which is then compiled unchanged.
//
// The build passes -fsanitize=thread but links no sanitizer: that only makes the compiler report every load and
// store, and `threads.cpp` answers the reports.
#pragma once
#include "threads.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __grid_constant__
#define __shared__ static
#define threadIdx stand_in::thread_index()
#define blockIdx stand_in::block_index()
#define gridDim stand_in::grid_size()

// For code whose own loads and stores are not the kernel's.
#define UNWATCHED __attribute__((no_sanitize("thread"), noinline)) static

namespace stand_in {

template <class To, class From> To bits_as(From from) { return __builtin_bit_cast(To, from); }

template <class T> UNWATCHED T shuffle(unsigned mask, T value, unsigned source, int operation) {
  unsigned long long word = 0;
  __builtin_memcpy(&word, &value, sizeof value);
  const unsigned long long* words = exchange(mask, word, operation);
  word = mask >> source & 1 ? words[source] : 0xa5a5a5a5a5a5a5a5;
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

UNWATCHED unsigned lanes_holding(unsigned mask, unsigned long long own, unsigned long long sought, int operation) {
  const unsigned long long* words = exchange(mask, own, operation);
  unsigned lanes = 0;
  for (unsigned lane = 0; lane < 32; lane++) lanes |= unsigned(words[lane] == sought) << lane;
  return lanes & mask;
}

// No other thread runs between the check and the store.
#define ATOMIC(name, result, ...)                                              \
  template <class T> UNWATCHED T name(T* address, __VA_ARGS__ T value) {       \
    stand_in::access(address, sizeof(T), true);                                \
    T old = *address;                                                          \
    *address = result;                                                         \
    return old;                                                                \
  }

template <class T> UNWATCHED T argument(void**& next) {
  T value;
  __builtin_memcpy(&value, *next++, sizeof value);
  return value;
}

// Braces make the arguments be read from left to right.
struct Call {
  template <class... Parameters> Call(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
};

template <class... Parameters> void call(void (*kernel)(Parameters...), void** arguments) {
  Call{kernel, argument<Parameters>(arguments)...};
}

}  // namespace stand_in

ATOMIC(atomicAdd, old + value)
ATOMIC(atomicMax, old < value ? value : old)
ATOMIC(atomicExch, value)
ATOMIC(atomicCAS, old == expected ? value : old, T expected, )

inline void __syncthreads() { stand_in::barrier(); }

template <class T> T __shfl_sync(unsigned mask, T value, int lane) {
  return stand_in::shuffle(mask, value, lane & 31, 1);
}

template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  unsigned lane = threadIdx.x % 32;
  return stand_in::shuffle(mask, value, lane >= distance ? lane - distance : lane, 2);
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int flipped) {
  return stand_in::shuffle(mask, value, threadIdx.x % 32 ^ flipped, 3);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) { return stand_in::lanes_holding(mask, vote, true, 4); }

inline unsigned __match_any_sync(unsigned mask, unsigned value) {
  return stand_in::lanes_holding(mask, value, value, 5);
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline double __dsqrt_rn(double value) { return __builtin_sqrt(value); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline double __longlong_as_double(long long bits) { return stand_in::bits_as<double>(bits); }
inline long long __double_as_longlong(double value) { return stand_in::bits_as<long long>(value); }
inline unsigned __float_as_uint(float value) { return stand_in::bits_as<unsigned>(value); }

// The linker defines these: the library's first byte, and the two ends of its zero-filled data.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

// Follows the source, once for each kernel in its PTX.
#define EXPORT_KERNEL(name)                                                                         \
  static void run_##name(void** arguments) { stand_in::call(name, arguments); }                     \
  extern "C" const stand_in::Kernel kernel_##name = {#name, run_##name, __ehdr_start, __bss_start, _end};
