// What compiled kernels ask of the stand-in's scheduler, and what they tell it about themselves.
#pragma once

namespace stand_in {

struct Index {
  unsigned x;
};

Index thread_index();
Index block_index();
Index grid_size();

// Checks an access to memory, and may let other threads run before it happens.
void access(const volatile void* address, unsigned long bytes, bool writes);

// Waits for every thread of the block that is still running.
void barrier();

// Waits for every lane in `mask` to arrive with the same mask and `operation`. Returns all 32 lanes' values.
const unsigned long long* exchange(unsigned mask, unsigned long long value, int operation);

// A kernel in a library built from one `.cu` file. Its `__shared__` variables are that library's zero-filled data.
struct Kernel {
  const char* name;
  void (*run)(void** arguments);
  char *image, *shared_begin, *shared_end;
};

}  // namespace stand_in
