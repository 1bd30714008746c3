// The kernels of one session, each defined at its first launch.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "shim/cuda/invocation.h"

namespace clwatch::shim::cuda {

// Once it is defined, only its cache changes. It may be used for as long as its module is loaded.
struct Function {
  struct Parameter {
    uint32_t offset, size;
  };
  Handle module = 0;  // 0 if we did not see where it came from.
  std::string name;
  bool defined = false;
  std::vector<Parameter> parameters;

  // Runtime::Resident, which is asked for its first few sizes of a block; 0 for any others.
  uint32_t Resident(const Runtime& runtime, void* handle, uint32_t threads,
                    uint32_t shared_bytes) const;
  mutable std::array<std::atomic<uint64_t>, 4>
      residents{};  // The sizes, and below them the answer.
};

class Functions {
 public:
  explicit Functions(Session& /*session*/) {}

  // `stub` says that the handle is the address of a HIP kernel's stub in the host's code.
  const Function& Use(Invocation& call, void* handle, bool stub = false);
  void Name(void* handle, Handle module, const char* name);
  void Unload(Handle module);
  // After a context has gone with its modules, whose handles may be used again.
  void Doubt();

 private:
  std::mutex mutex_;  // Never held in the driver.
  std::array<std::pair<void*, const Function*>, 256>
      recent_{};  // Spares the cache misses of the next.
  std::unordered_map<void*, std::unique_ptr<Function>> by_handle_;
  // Those that may be gone, such as all of unknown modules after any unloading. They are never
  // freed, since another thread may be launching one.
  std::unordered_map<void*, std::unique_ptr<Function>> doubtful_;
};

// The sizes of a launch, in threads.
struct Grid {
  Packer<uint64_t> global, local;
  uint32_t block_threads = 0;

  // Dimensions of 1 at the end are left out. `outer` counts blocks, or else threads.
  void Set(const std::array<uint32_t, 3>& outer, const std::array<uint32_t, 3>& block,
           bool in_blocks = true);
};

}  // namespace clwatch::shim::cuda
