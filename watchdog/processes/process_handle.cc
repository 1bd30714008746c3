#include "watchdog/processes/process_handle.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "trace/shm/shared_segment.h"

namespace clwatch {
namespace {

// struct pidfd_info, which the headers of our distributions predate.
struct PidfdInfo {
  static constexpr uint64_t kExit = 1 << 3;
  uint64_t mask, cgroup;
  uint32_t ids[11];
  int32_t exit_code;
};
static_assert(sizeof(PidfdInfo) == 64);

}  // namespace

std::optional<ProcessHandle> ProcessHandle::Open(pid_t pid) {
  if (pid <= 0) return std::nullopt;
  Descriptor pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (DescriptorsAreScarce(pidfd)) pidfd = Descriptor();
  const std::optional<ProcessStatus> status = ReadProcessStatus(pid);
  if (!status) return std::nullopt;
  return ProcessHandle(pid, status->start_ticks, std::move(pidfd));
}

std::optional<ProcessStatus> ProcessHandle::Status() const {
  const std::optional<ProcessStatus> status = ReadProcessStatus(pid_);
  return status && status->start_ticks == start_ticks_ ? status : std::nullopt;
}

bool ProcessHandle::Running() const {
  const std::optional<ProcessStatus> status = Status();
  return status && status->address_space != 0;
}

bool ProcessHandle::Lingering() const {
  const std::optional<ProcessStatus> status = Status();
  return status && (status->state != 'Z' || status->threads > 1);
}

void ProcessHandle::Signal(int signal) const {
  if (pidfd_) {
    syscall(SYS_pidfd_send_signal, pidfd_.get(), signal, nullptr, 0);
  } else if (Status()) {
    kill(pid_, signal);
  }
}

std::optional<int> ProcessHandle::WaitStatus() const {
  const std::optional<ProcessStatus> status = Status();
  if (status && status->state == 'Z') return status->exit_code;
  PidfdInfo info{.mask = PidfdInfo::kExit};
  if (pidfd_ && ioctl(pidfd_.get(), _IOWR(0xff, 11, PidfdInfo), &info) == 0 &&
      (info.mask & PidfdInfo::kExit) != 0) {
    return info.exit_code;
  }
  return std::nullopt;
}

std::vector<ProcessHandle> Descendants(pid_t root, const std::set<pid_t>& spared_sessions) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : ListPids()) {
    const std::optional<ProcessStatus> status = ReadProcessStatus(pid);
    if (status && !spared_sessions.contains(status->session)) children.emplace(status->parent, pid);
  }
  std::vector<ProcessHandle> found;
  for (std::vector<pid_t> parents = {root}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (auto child = children.extract(parent)) {
      parents.push_back(child.mapped());
      // Checked again once we hold it: the pid may have changed hands since the listing.
      std::optional<ProcessHandle> handle = ProcessHandle::Open(child.mapped());
      const std::optional<ProcessStatus> status = ReadProcessStatus(child.mapped());
      if (handle && status && status->parent == parent) found.push_back(std::move(*handle));
    }
  }
  return found;
}

}  // namespace clwatch
