// What can be said of a process apart from its findings: who it is, how it ended, and what it was
// doing at the last moment that the analysis saw.
#pragma once

#include <optional>

#include "analysis/findings/findings.h"
#include "analysis/model/model.h"

namespace clwatch {

struct ProcessSummary {
  struct OpenCall {
    uint32_t thread = 0;
    Api api{};
    Nanos age = 0;
    StackRef stack;
  };
  struct BusyQueue {
    CommandRef oldest;
    uint64_t commands = 0;
  };

  explicit ProcessSummary(const Process& of);

  bool idle() const { return open_calls.empty() && busy_queues.empty() && callbacks == 0; }

  const Process* process;
  std::optional<int64_t> rank;
  uint64_t calls = 0;
  std::vector<OpenCall> open_calls;  // The oldest first.
  std::vector<BusyQueue> busy_queues;
  uint64_t callbacks = 0;               // Of the program, which the driver is running.
  std::vector<std::string> kernel_log;  // Lines that no finding has taken.
  std::vector<Caveat> caveats;
  // Its history up to Process::dropped_until is from a checkpoint, though more of it is on the
  // disk.
  bool unread = false;
  bool trimmed = false;  // By --max-trace.
  bool earlier = false;  // Its folder holds a later run.
};

// As given by torchrun, Open MPI, MPICH or Slurm.
std::optional<int64_t> RankOf(const Process& process);

// "rank 3 (pid 7311 on lab3)" or "pid 7311 on lab3"
std::string Identify(const Process& process);

// "running", "exited", "signal", "killed", "died", "replaced" or "cut-off"
std::string_view EndingName(const Process& process);

// "exited with status 0 after 1.2 s"
std::string DescribeEnding(const Process& process);

}  // namespace clwatch
