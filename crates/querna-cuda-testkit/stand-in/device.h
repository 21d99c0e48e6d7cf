// The stand-in device: its memory and its grid of threads. The driver calls these under one lock.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>

#include "threads.h"

namespace stand_in {

// The values of `CUresult` that the stand-in gives.
enum Status : unsigned {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  INVALID_DEVICE = 101,
  INVALID_CONTEXT = 201,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  ILLEGAL_ADDRESS = 700,
  LAUNCH_OUT_OF_RESOURCES = 701,
  ILLEGAL_INSTRUCTION = 715,
  MISALIGNED_ADDRESS = 716,
  LAUNCH_FAILED = 719,
  UNKNOWN = 999,
};

// What new memory holds, so that reading it unset gives wrong answers and not zeros.
constexpr int POISON = 0xa5;

char* allocate(size_t bytes);
// False unless `address` starts a live allocation.
bool release(char* address);
bool is_allocated(const void* address, size_t bytes);
size_t allocated_bytes();

struct Fault {
  Status status = SUCCESS;
  std::string message;
};

// Runs a kernel to its end or its first fault, switching threads in an order that `seed` decides.
Fault run_grid(const Kernel& kernel, unsigned blocks, unsigned threads, void** arguments, uint64_t seed);

}  // namespace stand_in
