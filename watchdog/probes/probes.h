// What the kernel and the driver say about the watched processes.
#pragma once

#include <chrono>
#include <memory>

#include "trace/schema/record.h"
#include "watchdog/probes/kmsg_follower.h"

namespace clwatch {

struct ProbeSources {
  std::filesystem::path proc = "/proc", sys = "/sys", kmsg = "/dev/kmsg";
  std::string nvml = "libnvidia-ml.so.1";
  std::chrono::milliseconds interval{1000};
};

struct ProbedDevice {
  std::string vendor, pci;  // As in rec::Device.
  bool operator==(const ProbedDevice&) const = default;
};

// A record to add to a process's trace.
struct ProbeItem {
  uint32_t pid = 0;
  RecordType type{};  // kKernelLog or kDriverMemory
  std::string payload;
};

struct FigureBoard;

// A read from a wedged driver can block for ever, so the drivers' figures are read on detached
// threads. No method waits for them, and neither does the destructor. For use by one thread.
class Probes {
 public:
  explicit Probes(ProbeSources sources = {});
  ~Probes();

  // Call it once for a new process, and again with each of its devices.
  void Watch(uint32_t pid);
  void Watch(uint32_t pid, const ProbedDevice& device);
  void Forget(uint32_t pid);

  // The GPU lines that the kernel has logged up to this moment, for every watched process, and
  // the memory figures that have changed. With nothing new it costs one system call.
  std::vector<ProbeItem> Take();

 private:
  ProbeSources sources_;
  KmsgFollower kmsg_;
  std::shared_ptr<FigureBoard> board_;
  bool drm_started_ = false, nvml_started_ = false;
};

}  // namespace clwatch
