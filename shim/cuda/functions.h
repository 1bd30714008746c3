// The kernels of one session, each defined in the trace at its first launch.
//
// The driver reuses a function's handle as soon as its module is unloaded, and a launch's arguments
// are read according to the parameters cached here. So an entry is trusted only if no code has been
// unloaded since the driver described it, and if the driver confirms its last parameter at this
// very launch: the second check covers unloading by routes that do not pass through the shim.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "shim/cuda/invocation.h"

namespace clwatch::shim::cuda {

// Call before and after anything that may unload device code, whether or not it is recorded.
void InvalidateFunctions();

// Only its occupancy cache changes once it is shared.
struct Function {
  struct Parameter {
    uint32_t offset, size;
    bool operator==(const Parameter&) const = default;
  };

  Handle module = 0;  // 0 if we did not see where it came from.
  std::string name;
  uint64_t generation = 0;  // When the driver described it; 0 if it has not been launched yet.
  Library::ParameterQuery query_parameter = nullptr;  // The one that accepts its handle.
  std::vector<Parameter> parameters;

  // Runtime::ResidentBlocks, for the first few block sizes that it is launched with; else 0.
  uint32_t ResidentBlocks(const Runtime& runtime, void* handle, uint32_t threads,
                          uint32_t shared_bytes) const;
  // Cache of that query: block size and shared bytes in the high bits, resident blocks in the low.
  mutable std::array<std::atomic<uint64_t>, 4> occupancy{};
};

class Functions {
 public:
  using Ref = std::shared_ptr<const Function>;

  explicit Functions(Session& /*session*/) {}

  // What the handle means now. `stub` says that it is the address of a HIP kernel's host stub.
  // The result lasts until this thread asks again.
  const Function& Resolve(Invocation& call, void* handle, bool stub = false);
  // The program has looked the handle up by name.
  void SetOrigin(void* handle, Handle module, const char* name);
  // The program has got the handle of a function from that of its kernel.
  void CopyOrigin(void* function, void* kernel);
  void ForgetModule(Handle module);

 private:
  const Ref& Cached(void* handle);
  const Function& Refresh(Invocation& call, void* handle, bool stub, const Ref& cached);
  void Store(void* handle, Ref function);

  std::mutex mutex_;  // Never held in the driver.
  std::unordered_map<void*, Ref> by_handle_;
  std::atomic<uint64_t> version_ = 1;  // Of the map. Each thread has a cache in front of it.
};

// The sizes of a launch, in threads.
struct Grid {
  Packer<uint64_t> global, local;
  uint32_t block_threads = 0;
  uint64_t threads = 1;

  // Dimensions of 1 at the end are left out. `outer` counts blocks, or else threads.
  void Set(const std::array<uint32_t, 3>& outer, const std::array<uint32_t, 3>& block,
           bool in_blocks = true);
};

}  // namespace clwatch::shim::cuda
