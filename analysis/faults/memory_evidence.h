// What a process's tensors and buffers say of a fault: which launch was given a freed or a very
// large one, and which lay at the address that the driver reports.
#pragma once

#include <vector>

#include "analysis/findings/finding.h"
#include "analysis/model/model.h"

namespace clwatch {

// A tensor or buffer, alive or freed.
struct MemoryBlock {
  uint64_t address = 0, size = 0;
  bool is_tensor = false;
  StackRef made_by, freed_by;
  Nanos freed = 0;  // 0 if it is alive.
};

// Kept with the finding, since the kernel log may be read long after the process has freed all.
struct MemoryAtFault {
  std::vector<MemoryBlock> live;
  std::vector<MemoryBlock> freed;  // The latest first.
};

// The latest frees of one process.
class FreeHistory {
 public:
  void Add(const Process& process, const Tensor& tensor, const TensorFree& free);
  MemoryAtFault Now(const Process& process) const;

 private:
  struct Free {
    uint64_t address = 0, size = 0;
    bool is_tensor = false;
    StackId made_by = 0, freed_by = 0;
    Nanos time = 0;
  };
  std::vector<Free> frees_;  // A ring.
  size_t count_ = 0;
};

// Adds to the candidates' grounds, and puts those with a freed argument first.
void RankByMemory(const MemoryAtFault& memory, Finding& finding);

// Says what lay at `address` or nearest to it, in place of any earlier such line.
void ExplainFaultAddress(const Finding& finding, uint64_t address, std::vector<Evidence>& evidence,
                         std::vector<Site>& related);

}  // namespace clwatch
