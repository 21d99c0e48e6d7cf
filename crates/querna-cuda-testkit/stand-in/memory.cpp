// Device memory: ordinary allocations, with a record of their bounds.
#include <cstdlib>
#include <cstring>
#include <map>

#include "device.h"

namespace stand_in {
namespace {

// CUDA's alignment. The same again lies unused after each allocation, so that an overrun cannot land in the next.
constexpr size_t ALIGNMENT = 256;

// Never destroyed, since a program may free memory while it exits.
auto& sizes = *new std::map<const char*, size_t>;
size_t total;

}  // namespace

char* allocate(size_t bytes) {
  auto* address = static_cast<char*>(std::aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 2) * ALIGNMENT));
  if (!address) return nullptr;
  std::memset(address, POISON, bytes);
  sizes[address] = bytes;
  total += bytes;
  return address;
}

bool release(char* address) {
  auto found = sizes.find(address);
  if (found == sizes.end()) return false;
  total -= found->second;
  sizes.erase(found);
  std::free(address);
  return true;
}

bool is_allocated(const void* address, size_t bytes) {
  auto* start = static_cast<const char*>(address);
  auto found = sizes.upper_bound(start);
  if (found == sizes.begin()) return false;
  --found;
  return start + bytes <= found->first + found->second;
}

size_t allocated_bytes() { return total; }

}  // namespace stand_in
