// One look at the processes of a job, and at what their threads wait for: see trace/schema/host.h.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/model/stack.h"
#include "trace/schema/host.h"

namespace clwatch::host {

using rec::HostWait;

struct SeenProcess {
  uint32_t pid = 0, parent = 0;
  std::string name;
  int64_t rank = -1, ranks = 0, worker = -1;
  bool forked = false;
  StackRef fork;
  rec::End end;
  int32_t stop_signal = 0;

  bool ended() const { return end.how != rec::End::How::kCutOff; }
};

struct SeenThread {
  using Flag = rec::HostThread::Flag;
  uint32_t id = 0, pid = 0;
  HostWait wait{};
  uint32_t flags = 0;
  Nanos still = 0;
  uint32_t holder = 0;
  std::vector<uint32_t> processes;
  std::string object, place;
  StackRef stack;
  std::string handling, handling_place;

  bool Has(Flag flag) const { return (flags & flag) != 0; }
  bool needs_another() const { return wait >= HostWait::kMutex; }
  bool waits_for_ranks() const { return wait == HostWait::kRanks || wait == HostWait::kRendezvous; }
};

SeenThread ThreadFrom(const rec::HostThread& record);

struct HostSnapshot {
  static constexpr size_t kMaxProcesses = 512, kMaxThreads = 4096;

  // Each ignores what is past the limit.
  void Add(const rec::HostProcess& record);
  void Add(const rec::HostThread& record);

  // Null if it was not seen.
  const SeenThread* Thread(uint32_t id) const;
  // An empty one if it was not seen.
  const SeenProcess& ProcessOf(uint32_t pid) const;
  // The main thread comes first.
  std::vector<const SeenThread*> ThreadsOf(uint32_t pid) const;

  std::map<uint32_t, SeenProcess> processes;
  std::map<uint32_t, SeenThread> threads;
  bool out_of_memory = false;
};

}  // namespace clwatch::host
