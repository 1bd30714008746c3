// Follows NaNs and infinities from command to command.
//
// It keeps a copy of each storage, and for every two bytes the command to blame for them: the one
// that changed them, or, if that one was itself given a NaN or infinity, the one to blame for that.
// Bytes count as floating-point only when a kernel takes them as such.
#pragma once

#include <set>

#include "inspector/replay/device_kernels.h"

namespace clwatch::replay {

class NanTracer {
 public:
  NanTracer(const Plan& plan, std::span<const Step> steps, DeviceMemory& memory,
            DeviceKernels& kernels)
      : plan_(plan), steps_(steps), memory_(memory), kernels_(kernels) {}

  // Returns what the step is about to be given, if it is a launch.
  NonFinite Before(size_t index);
  void After(size_t index);
  void Forget(uint64_t storage) { mirrors_.erase(storage); }

 private:
  // A step's index plus one; 0 stands for the contents that an object was made with.
  using Blame = uint32_t;

  struct Mirror {
    std::string bytes;
    std::vector<Blame> blame;
  };
  struct Found {
    uint64_t count = 0;
    Blame earliest = UINT32_MAX;
  };

  Mirror& MirrorOf(uint64_t storage);
  Found Scan(uint64_t id, uint64_t offset, size_t lane_size);
  NonFinite BeforeLaunch(const Launch& launch);
  void Refresh(uint64_t storage);
  void AfterTransfer(const Transfer& transfer);

  const Plan& plan_;
  std::span<const Step> steps_;
  DeviceMemory& memory_;
  DeviceKernels& kernels_;
  std::map<uint64_t, Mirror> mirrors_;
  std::set<Blame> untyped_;  // Launches with arguments that could not be examined.
  Blame blame_ = 0;          // For what the current step changes.
};

}  // namespace clwatch::replay
