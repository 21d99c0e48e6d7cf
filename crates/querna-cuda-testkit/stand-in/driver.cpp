// The calls of the CUDA driver that querna-cuda makes, and the controls that tests use. All work is done at once,
// inside the call that asks for it.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "device.h"

using namespace stand_in;

namespace {

enum Step { ALLOCATION, LAUNCH, COPY, STEPS };

// Mirrors `Settings` in `stand_in.rs`.
struct Settings {
  uint64_t seed = 1, memory = 1ull << 30, driver_version = 12000;
  // Which step of each kind fails, counting from 1. Zero for none.
  uint64_t failing[STEPS] = {};
  // A library whose kernels go before the shipped ones, or null.
  const char* planted = nullptr;
  // What other programs hold of the memory, and the status of the copy that fails.
  uint64_t memory_of_others = 0, copy_failure = UNKNOWN;
  // Unless both are zero, the device's clock moves only by these, in nanoseconds.
  uint64_t time_per_block = 0, time_per_byte = 0;
};

// Mirrors `Counts` in `stand_in.rs`.
struct Counts {
  uint64_t steps[STEPS], starts, live_bytes, live_handles, pool_bytes, contexts_entered;
};

enum Kind { STREAM, POOL, MODULE, PINNED, EVENT };

struct Driver {
  std::mutex lock;
  Settings settings;
  std::string planted;
  Counts counts = {};
  std::set<std::string> launched;
  // After a kernel faults, every call reports it, as on a real device.
  Fault fault;
  std::map<void*, Kind> handles;
  unsigned context_holders = 0;
  // The most that has been allocated since the pool was trimmed.
  size_t pool_bytes = 0;
  double nanoseconds = 0;
  pid_t started_in = 0;
};

// Never destroyed, since a program may call the driver while it exits.
Driver& driver = *new Driver;
thread_local std::vector<void*> context_stack;

// A real driver's threads and mappings do not survive a fork, so no call may follow one.
void refuse_if_forked() {
  if (driver.started_in == 0 || driver.started_in == getpid()) return;
  std::fprintf(stderr, "stand-in driver: called after a fork\n");
  std::abort();
}

double milliseconds_now() {
  if (driver.settings.time_per_block || driver.settings.time_per_byte) return driver.nanoseconds / 1e6;
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

size_t memory_for_us() { return driver.settings.memory - driver.settings.memory_of_others; }

bool fails(Step step) { return ++driver.counts.steps[step] == driver.settings.failing[step]; }

bool is(Kind kind, void* handle) {
  auto found = driver.handles.find(handle);
  return found != driver.handles.end() && found->second == kind;
}

Status create(Kind kind, void** handle, size_t bytes = 1) {
  driver.handles[*handle = std::aligned_alloc(4096, (bytes + 4095) / 4096 * 4096)] = kind;
  return SUCCESS;
}

Status destroy(Kind kind, void* handle) {
  if (!is(kind, handle)) return INVALID_HANDLE;
  driver.handles.erase(handle);
  std::free(handle);
  return SUCCESS;
}

Status copy(void* to, const void* from, size_t bytes, bool in_bounds) {
  if (driver.fault.status != SUCCESS) return driver.fault.status;
  if (bytes > 0 && !in_bounds) return INVALID_VALUE;
  if (fails(COPY)) return Status(driver.settings.copy_failure);
  std::memcpy(to, from, bytes);
  return SUCCESS;
}

const Kernel* kernel_in(const std::string& library, const std::string& name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  if (!handle) std::fprintf(stderr, "stand-in driver: %s\n", dlerror());
  return handle ? static_cast<const Kernel*>(dlsym(handle, ("kernel_" + name).c_str())) : nullptr;
}

// The compiled kernels lie in a folder beside this library.
const Kernel* find_kernel(const std::string& name) {
  const Kernel* kernel = driver.planted.empty() ? nullptr : kernel_in(driver.planted, name);
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&allocated_bytes), &self);
  auto folder = std::filesystem::path(self.dli_fname).parent_path() / "kernels";
  for (const auto& library : std::filesystem::directory_iterator(folder)) {
    if (!kernel) kernel = kernel_in(library.path(), name);
  }
  return kernel;
}

}  // namespace

#define LOCKED std::lock_guard<std::mutex> guard(driver.lock)
#define IN_CONTEXT \
  LOCKED;          \
  if (context_stack.empty() || context_stack.back() != &driver || driver.context_holders == 0) return INVALID_CONTEXT
#define ON_STREAM(stream) \
  IN_CONTEXT;             \
  if (!is(STREAM, stream)) return INVALID_HANDLE

extern "C" {

void stand_in_reset(const Settings* settings) {
  LOCKED;
  driver.settings = *settings;
  driver.planted = settings->planted ? settings->planted : "";
  driver.counts = {};
  driver.launched.clear();
  driver.fault = {};
}

void stand_in_count(Counts* counts) {
  LOCKED;
  *counts = driver.counts;
  counts->live_bytes = allocated_bytes();
  counts->live_handles = driver.handles.size() + driver.context_holders;
  counts->pool_bytes = driver.pool_bytes;
  counts->contexts_entered = context_stack.size();
}

bool stand_in_has_launched(const char* kernel) {
  LOCKED;
  return driver.launched.count(kernel);
}

Status cuDriverGetVersion(int* version) {
  LOCKED;
  *version = driver.settings.driver_version;
  return SUCCESS;
}

Status cuInit(unsigned flags) {
  LOCKED;
  refuse_if_forked();
  driver.started_in = getpid();
  driver.counts.starts++;
  return flags == 0 ? SUCCESS : INVALID_VALUE;
}

Status cuDeviceGet(int* device, int ordinal) {
  *device = 0;
  return ordinal == 0 ? SUCCESS : INVALID_DEVICE;
}

Status cuDeviceGetName(char* name, int bytes, int) {
  std::snprintf(name, bytes, "stand-in");
  return SUCCESS;
}

Status cuGetErrorName(Status status, const char** name) {
#define NAME(code) case code: *name = "CUDA_ERROR_" #code; return SUCCESS
  switch (status) {
    NAME(INVALID_VALUE); NAME(INVALID_DEVICE); NAME(INVALID_CONTEXT); NAME(INVALID_HANDLE); NAME(NOT_FOUND);
    NAME(ILLEGAL_ADDRESS); NAME(LAUNCH_OUT_OF_RESOURCES); NAME(ILLEGAL_INSTRUCTION); NAME(MISALIGNED_ADDRESS);
    NAME(LAUNCH_FAILED); NAME(UNKNOWN);
    default: *name = nullptr; return INVALID_VALUE;
  }
}

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
  IN_CONTEXT;
  *total = driver.settings.memory;
  *free = memory_for_us() - std::min(driver.pool_bytes, memory_for_us());
  return driver.fault.status;
}

// The device is tiny, so that small inputs reach the paths meant for large ones.
Status cuDeviceGetAttribute(int* value, int attribute, int) {
  enum { MULTIPROCESSORS = 16, L2_BYTES = 38, MAJOR = 75, MINOR = 76, HAS_POOLS = 115 };
  switch (attribute) {
    case MULTIPROCESSORS: *value = 2; break;
    case L2_BYTES: *value = 8192; break;
    case MAJOR: *value = 7; break;
    case MINOR: *value = 5; break;
    case HAS_POOLS: *value = 1; break;
    default: return INVALID_VALUE;
  }
  return SUCCESS;
}

Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const Kernel*, int, size_t) {
  *blocks = 1;
  return SUCCESS;
}

Status cuDevicePrimaryCtxRetain(void** context, int) {
  LOCKED;
  driver.context_holders++;
  *context = &driver;
  return SUCCESS;
}

Status cuDevicePrimaryCtxRelease_v2(int) {
  LOCKED;
  if (driver.context_holders == 0) return INVALID_CONTEXT;
  // The last release destroys the context, and its fault with it.
  if (--driver.context_holders == 0) driver.fault = {};
  return SUCCESS;
}

Status cuCtxPushCurrent_v2(void* context) {
  refuse_if_forked();
  context_stack.push_back(context);
  return SUCCESS;
}

Status cuCtxPopCurrent_v2(void** context) {
  if (context_stack.empty()) return INVALID_CONTEXT;
  *context = context_stack.back();
  context_stack.pop_back();
  return SUCCESS;
}

Status cuEventCreate(void** event, unsigned) { IN_CONTEXT; return create(EVENT, event); }
Status cuEventDestroy_v2(void* event) { IN_CONTEXT; return destroy(EVENT, event); }

Status cuEventRecord(double* event, void* stream) {
  ON_STREAM(stream);
  if (!is(EVENT, event)) return INVALID_HANDLE;
  *event = milliseconds_now();
  return driver.fault.status;
}

Status cuEventElapsedTime(float* milliseconds, double* start, double* end) {
  IN_CONTEXT;
  if (!is(EVENT, start) || !is(EVENT, end)) return INVALID_HANDLE;
  *milliseconds = *end - *start;
  return SUCCESS;
}

Status cuStreamCreate(void** stream, unsigned) { IN_CONTEXT; return create(STREAM, stream); }
Status cuStreamDestroy_v2(void* stream) { IN_CONTEXT; return destroy(STREAM, stream); }
Status cuStreamSynchronize(void* stream) { ON_STREAM(stream); return driver.fault.status; }

Status cuMemPoolCreate(void** pool, const void*) { IN_CONTEXT; return create(POOL, pool); }
Status cuMemPoolDestroy(void* pool) { IN_CONTEXT; driver.pool_bytes = allocated_bytes(); return destroy(POOL, pool); }
Status cuMemPoolSetAttribute(void* pool, int, void*) { IN_CONTEXT; return is(POOL, pool) ? SUCCESS : INVALID_HANDLE; }

Status cuMemPoolGetAttribute(void* pool, int attribute, uint64_t* value) {
  IN_CONTEXT;
  enum { RESERVED_BYTES = 5 };
  *value = driver.pool_bytes;
  return !is(POOL, pool) ? INVALID_HANDLE : attribute == RESERVED_BYTES ? SUCCESS : INVALID_VALUE;
}

Status cuMemPoolTrimTo(void* pool, size_t) {
  IN_CONTEXT;
  driver.pool_bytes = allocated_bytes();
  return is(POOL, pool) ? SUCCESS : INVALID_HANDLE;
}

Status cuMemAllocFromPoolAsync(char** address, size_t bytes, void* pool, void* stream) {
  ON_STREAM(stream);
  if (!is(POOL, pool)) return INVALID_HANDLE;
  if (fails(ALLOCATION) || allocated_bytes() + bytes > memory_for_us()) return OUT_OF_MEMORY;
  driver.pool_bytes = std::max(driver.pool_bytes, allocated_bytes() + bytes);
  return (*address = allocate(bytes)) ? SUCCESS : OUT_OF_MEMORY;
}

Status cuMemFreeAsync(char* address, void* stream) {
  ON_STREAM(stream);
  return release(address) ? SUCCESS : INVALID_VALUE;
}

Status cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  IN_CONTEXT;
  return fails(ALLOCATION) ? OUT_OF_MEMORY : create(PINNED, address, bytes);
}

Status cuMemFreeHost(void* address) { IN_CONTEXT; return destroy(PINNED, address); }

Status cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ON_STREAM(stream);
  driver.nanoseconds += double(bytes) * driver.settings.time_per_byte;
  return copy(to, from, bytes, is_allocated(to, bytes));
}

Status cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ON_STREAM(stream);
  driver.nanoseconds += double(bytes) * driver.settings.time_per_byte;
  return copy(to, from, bytes, is_allocated(from, bytes));
}

Status cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ON_STREAM(stream);
  return copy(to, from, bytes, is_allocated(to, bytes) && is_allocated(from, bytes));
}

Status cuMemsetD8Async(void* address, unsigned char byte, size_t bytes, void* stream) {
  ON_STREAM(stream);
  if (bytes > 0 && !is_allocated(address, bytes)) return INVALID_VALUE;
  std::memset(address, byte, bytes);
  return driver.fault.status;
}

// The PTX is not read: the kernels were compiled from the same source when the stand-in was built.
Status cuModuleLoadData(void** module, const char*) { IN_CONTEXT; return create(MODULE, module); }
Status cuModuleUnload(void* module) { IN_CONTEXT; return destroy(MODULE, module); }

Status cuModuleGetFunction(const Kernel** kernel, void* module, const char* name) {
  IN_CONTEXT;
  if (!is(MODULE, module)) return INVALID_HANDLE;
  return (*kernel = find_kernel(name)) ? SUCCESS : NOT_FOUND;
}

Status cuLaunchKernel(const Kernel* kernel, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                      unsigned block_y, unsigned block_z, unsigned dynamic_shared, void* stream, void** arguments,
                      void** extra) {
  ON_STREAM(stream);
  bool is_modelled = grid_y * grid_z * block_y * block_z == 1 && threads % 32 == 0 && dynamic_shared == 0 && !extra;
  if (!is_modelled || blocks == 0 || threads == 0 || threads > 1024) return INVALID_VALUE;
  if (driver.fault.status != SUCCESS) return driver.fault.status;
  if (fails(LAUNCH)) return LAUNCH_OUT_OF_RESOURCES;

  driver.launched.insert(kernel->name);
  driver.nanoseconds += double(blocks) * driver.settings.time_per_block;
  uint64_t seed = driver.settings.seed << 32 | driver.counts.steps[LAUNCH];
  driver.fault = run_grid(*kernel, blocks, threads, arguments, seed);
  if (driver.fault.status != SUCCESS) std::fprintf(stderr, "stand-in driver: %s\n", driver.fault.message.c_str());
  // A real launch returns before its kernel runs, so the fault shows only in the next call.
  return SUCCESS;
}

}  // extern "C"
