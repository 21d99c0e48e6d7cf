// The calls of the CUDA driver that querna-cuda makes, and the controls that tests use. All work is done at once,
// inside the call that asks for it.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>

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
};

// Mirrors `Counts` in `stand_in.rs`.
struct Counts {
  uint64_t steps[STEPS], starts, live_bytes, live_handles;
};

enum Kind { STREAM, POOL, MODULE, PINNED };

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
};

// Never destroyed, since a program may call the driver while it exits.
Driver& driver = *new Driver;
thread_local void* current_context;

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
  if (fails(COPY)) return UNKNOWN;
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
  if (current_context != &driver || driver.context_holders == 0) return INVALID_CONTEXT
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

Status cuDeviceTotalMem_v2(size_t* bytes, int) {
  LOCKED;
  *bytes = driver.settings.memory;
  return SUCCESS;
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
  driver.context_holders--;
  return SUCCESS;
}

Status cuCtxSetCurrent(void* context) {
  current_context = context;
  return SUCCESS;
}

Status cuStreamCreate(void** stream, unsigned) { IN_CONTEXT; return create(STREAM, stream); }
Status cuStreamDestroy_v2(void* stream) { IN_CONTEXT; return destroy(STREAM, stream); }
Status cuStreamSynchronize(void* stream) { ON_STREAM(stream); return driver.fault.status; }

Status cuMemPoolCreate(void** pool, const void*) { IN_CONTEXT; return create(POOL, pool); }
Status cuMemPoolDestroy(void* pool) { IN_CONTEXT; return destroy(POOL, pool); }
Status cuMemPoolSetAttribute(void* pool, int, void*) { IN_CONTEXT; return is(POOL, pool) ? SUCCESS : INVALID_HANDLE; }
Status cuMemPoolTrimTo(void* pool, size_t) { IN_CONTEXT; return is(POOL, pool) ? SUCCESS : INVALID_HANDLE; }

Status cuMemAllocFromPoolAsync(char** address, size_t bytes, void* pool, void* stream) {
  ON_STREAM(stream);
  if (!is(POOL, pool)) return INVALID_HANDLE;
  if (fails(ALLOCATION) || allocated_bytes() + bytes > driver.settings.memory) return OUT_OF_MEMORY;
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
  return copy(to, from, bytes, is_allocated(to, bytes));
}

Status cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* stream) {
  ON_STREAM(stream);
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
  uint64_t seed = driver.settings.seed << 32 | driver.counts.steps[LAUNCH];
  driver.fault = run_grid(*kernel, blocks, threads, arguments, seed);
  if (driver.fault.status != SUCCESS) std::fprintf(stderr, "stand-in driver: %s\n", driver.fault.message.c_str());
  // A real launch returns before its kernel runs, so the fault shows only in the next call.
  return SUCCESS;
}

}  // extern "C"
