#include "analysis/host/snapshot.h"

#include <algorithm>

#include "analysis/tracking/code.h"

namespace clwatch::host {

SeenThread ThreadFrom(const rec::HostThread& record) {
  return {record.id,
          record.pid,
          record.wait,
          record.flags,
          std::max<Nanos>(record.still, 0),
          record.holder,
          record.processes.ToVector(),
          std::string(record.object),
          std::string(record.place),
          ScriptStack(record.frames),
          std::string(record.handling),
          std::string(record.handling_place)};
}

void HostSnapshot::Add(const rec::HostProcess& record) {
  if (processes.size() == kMaxProcesses) return;
  processes[record.pid] = {
      record.pid,    record.parent, std::string(record.name), record.rank, record.ranks,
      record.worker, record.forked, ScriptStack(record.fork), record.end,  record.stop_signal};
}

void HostSnapshot::Add(const rec::HostThread& record) {
  if (threads.size() == kMaxThreads) return;
  threads[record.id] = ThreadFrom(record);
}

const SeenThread* HostSnapshot::Thread(uint32_t id) const {
  const auto found = threads.find(id);
  return found != threads.end() ? &found->second : nullptr;
}

const SeenProcess& HostSnapshot::ProcessOf(uint32_t pid) const {
  static const SeenProcess unseen;
  const auto found = processes.find(pid);
  return found != processes.end() ? found->second : unseen;
}

std::vector<const SeenThread*> HostSnapshot::ThreadsOf(uint32_t pid) const {
  std::vector<const SeenThread*> found;
  for (const auto& [id, thread] : threads) {
    if (thread.pid == pid) found.insert(id == pid ? found.begin() : found.end(), &thread);
  }
  return found;
}

}  // namespace clwatch::host
