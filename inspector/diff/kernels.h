// The kernels and collectives of a run, and how those of two processes differ.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "analysis/listener.h"
#include "inspector/diff/timing.h"

namespace clwatch::diff {

struct KernelProfile {
  struct Launches {
    uint64_t count = 0;
    Timings timings;
  };
  uint64_t launches = 0;
  std::set<uint64_t> sources;              // Hashes.
  std::map<std::string, Launches> shapes;  // By "global 64x64, local 8x8", or "4096 bytes".
};

struct Workload {
  using Key = std::pair<std::string, std::string>;  // A name and build options.
  std::map<Key, KernelProfile> kernels;
  // Some launches are missing, so that one which is not here may still have run.
  bool partial = false;
};

class WorkloadRecorder : public Listener {
 public:
  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override;
  void OnCommandEnd(const Process& process, const Command& command) override;
  void OnTick(const Process& process) override;

  // After the last record.
  const Workload& Of(const Process& process);

 private:
  struct Entry {
    KernelProfile* kernel = nullptr;
    KernelProfile::Launches* launches = nullptr;
  };
  struct State {
    Workload workload;
    std::unordered_map<uint32_t, Entry> by_shape;
    size_t shapes = 0;

    bool launched = false;  // A timed launch on a CPU has ended since the tick before.
    Nanos tick_time = 0, tick_cpu = 0;
    Nanos wall = 0, cpu = 0;  // Summed over the stretches between such ticks.
  };

  Entry Find(const Process& process, const Command& command);

  PerProcess<State> states_;
};

struct KernelDifference {
  struct Gap {
    std::string shape;
    TimeGap times;
    uint64_t timed_a = 0, timed_b = 0;
  };

  std::string name, build_options;
  uint64_t launches_a = 0, launches_b = 0;  // One is 0 if it ran in the other alone.
  bool source_differs = false;
  std::vector<std::string> shapes_only_in_a, shapes_only_in_b;
  std::vector<Gap> gaps;
};

struct KernelComparison {
  std::vector<KernelDifference> differences;
  uint64_t common = 0;  // Kernels that both ran,
  uint64_t timed = 0;   // and those of them whose times could be compared.
};

KernelComparison CompareKernels(const Workload& a, const Workload& b);

}  // namespace clwatch::diff
