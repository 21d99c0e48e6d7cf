// Runs a kernel with a fiber for each GPU thread. A few blocks are resident at once, and a seeded generator picks
// which thread runs next, so a race that shows with one seed shows again with that seed.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "device.h"
#include "fiber.h"

namespace stand_in {
namespace {

constexpr unsigned RESIDENT_BLOCKS = 3;
// Not a power of two, or the tops of all stacks would compete for the same few cache lines.
constexpr size_t STACK_BYTES = 33 * 1024 + 64;
// One read in this many gives way to another thread. Every write does.
constexpr unsigned READS_PER_SWITCH = 8;

struct Block;

struct Thread {
  Fiber fiber;
  Block* block;
  unsigned index;
  char* stack;
  // The warp operation that it waits in, if `mask` is not 0.
  unsigned mask;
  int operation;
  unsigned long long offered, received[32];
};

struct Block {
  unsigned index, running = 0;
  std::vector<Thread> threads;
  std::vector<Thread*> ready, at_barrier;
  // Its shared memory while another block's is in place.
  std::vector<char> shared;
  std::vector<char> stacks;

  void release_barrier_if_full() {
    if (at_barrier.size() < running) return;
    ready.insert(ready.end(), at_barrier.begin(), at_barrier.end());
    at_barrier.clear();
  }
};

struct Launch {
  const Kernel& kernel;
  unsigned blocks;
  void** arguments;
  std::mt19937_64 generator;
  Fiber scheduler;
  Thread* current = nullptr;
  Fault fault;

  unsigned below(size_t limit) { return (generator() >> 32) * limit >> 32; }
  void suspend() { current->fiber.switch_to(scheduler); }
};

Launch* launch;
// Kept from launch to launch for their stacks.
Block* const resident = new Block[RESIDENT_BLOCKS];

// Records a fault and abandons the thread.
void fail(Status status, const std::string& what) {
  Thread& thread = *launch->current;
  launch->fault = {status, what + " in " + launch->kernel.name + ", block " + std::to_string(thread.block->index) +
                               ", thread " + std::to_string(thread.index)};
  launch->suspend();
}

void thread_body() {
  launch->kernel.run(launch->arguments);
  Block& block = *launch->current->block;
  block.running--;
  block.release_barrier_if_full();
  launch->suspend();
}

void start(Block& block, unsigned index, unsigned threads) {
  block.index = index;
  block.running = threads;
  block.shared.assign(launch->kernel.shared_end - launch->kernel.shared_begin, POISON);
  block.threads.resize(threads);
  block.stacks.resize(threads * STACK_BYTES);
  block.ready.clear();
  block.at_barrier.clear();
  for (unsigned at = 0; at < threads; at++) {
    Thread& thread = block.threads[at];
    thread.block = &block;
    thread.index = at;
    thread.stack = &block.stacks[at * STACK_BYTES];
    thread.mask = 0;
    thread.fiber.start(thread.stack, STACK_BYTES, thread_body);
    block.ready.push_back(&thread);
  }
}

// Runs the block's threads for a while, with its shared memory in place.
void take_turn(Block& block) {
  std::copy(block.shared.begin(), block.shared.end(), launch->kernel.shared_begin);
  for (unsigned steps = 1 + launch->below(4 * block.threads.size()); steps > 0 && block.running > 0; steps--) {
    if (block.ready.empty()) {
      launch->fault = {LAUNCH_FAILED, std::string("deadlock at a barrier or warp operation in ") + launch->kernel.name};
    }
    if (launch->fault.status != SUCCESS) return;
    std::swap(block.ready[launch->below(block.ready.size())], block.ready.back());
    launch->current = block.ready.back();
    block.ready.pop_back();
    launch->scheduler.switch_to(launch->current->fiber);
  }
  std::copy(launch->kernel.shared_begin, launch->kernel.shared_end, block.shared.begin());
}

bool lies_in(const char* address, size_t bytes, const char* begin, const char* end) {
  return address >= begin && address + bytes <= end;
}

}  // namespace

Fault run_grid(const Kernel& kernel, unsigned blocks, unsigned threads, void** arguments, uint64_t seed) {
  Launch state{kernel, blocks, arguments, std::mt19937_64(seed), {}, nullptr, {}};
  launch = &state;
  std::vector<unsigned> waiting(blocks);
  std::iota(waiting.begin(), waiting.end(), 0);
  std::shuffle(waiting.begin(), waiting.end(), state.generator);
  for (unsigned at = 0; at < RESIDENT_BLOCKS; at++) resident[at].running = 0;

  for (unsigned finished = 0; finished < blocks && state.fault.status == SUCCESS;) {
    Block& block = resident[state.below(std::min(blocks, RESIDENT_BLOCKS))];
    if (block.running == 0) {
      if (waiting.empty()) continue;
      start(block, waiting.back(), threads);
      waiting.pop_back();
    }
    take_turn(block);
    finished += block.running == 0;
  }
  launch = nullptr;
  return state.fault;
}

Index thread_index() { return {launch->current->index}; }
Index block_index() { return {launch->current->block->index}; }
Index grid_size() { return {launch->blocks}; }

void access(const volatile void* pointer, unsigned long bytes, bool writes) {
  auto* address = static_cast<const char*>(const_cast<const void*>(pointer));
  Thread& thread = *launch->current;
  const Kernel& kernel = launch->kernel;
  if (lies_in(address, bytes, thread.stack, thread.stack + STACK_BYTES)) return;
  if (!writes && lies_in(address, bytes, kernel.image, kernel.shared_begin)) return;

  if (!lies_in(address, bytes, kernel.shared_begin, kernel.shared_end) && !is_allocated(address, bytes)) {
    fail(ILLEGAL_ADDRESS, writes ? "write out of bounds" : "read out of bounds");
  }
  bool is_one_load = bytes <= 16 && (bytes & (bytes - 1)) == 0;
  if (is_one_load && reinterpret_cast<uintptr_t>(address) % bytes != 0) fail(MISALIGNED_ADDRESS, "misaligned access");
  if (writes || launch->below(READS_PER_SWITCH) == 0) {
    thread.block->ready.push_back(&thread);
    launch->suspend();
  }
}

void barrier() {
  Block& block = *launch->current->block;
  block.at_barrier.push_back(launch->current);
  block.release_barrier_if_full();
  launch->suspend();
}

const unsigned long long* exchange(unsigned mask, unsigned long long value, int operation) {
  Thread& thread = *launch->current;
  Thread* warp = &thread - thread.index % 32;
  if (!(mask >> thread.index % 32 & 1)) fail(ILLEGAL_INSTRUCTION, "a lane is missing from its own mask");
  thread.mask = mask;
  thread.operation = operation;
  thread.offered = value;

  bool is_last = true;
  for (unsigned lane = 0; lane < 32 && is_last; lane++) {
    is_last = !(mask >> lane & 1) || (warp[lane].mask == mask && warp[lane].operation == operation);
  }
  if (is_last) {
    unsigned long long values[32];
    for (unsigned lane = 0; lane < 32; lane++) values[lane] = warp[lane].offered;
    for (unsigned lane = 0; lane < 32; lane++) {
      if (!(mask >> lane & 1)) continue;
      std::memcpy(warp[lane].received, values, sizeof values);
      warp[lane].mask = 0;
      thread.block->ready.push_back(&warp[lane]);
    }
  }
  launch->suspend();
  return thread.received;
}

}  // namespace stand_in

// What -fsanitize=thread calls before each load and store.
extern "C" {
#define REPORTS(bytes)                                                                  \
  void __tsan_read##bytes(void* address) { stand_in::access(address, bytes, false); } \
  void __tsan_write##bytes(void* address) { stand_in::access(address, bytes, true); }
REPORTS(1) REPORTS(2) REPORTS(4) REPORTS(8) REPORTS(16)
void __tsan_read_range(void* address, size_t bytes) { stand_in::access(address, bytes, false); }
void __tsan_write_range(void* address, size_t bytes) { stand_in::access(address, bytes, true); }
void __tsan_init() {}
}
