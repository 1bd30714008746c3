#include "watchdog/probes/kmsg_follower.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "analysis/kernel_log/gpu_message.h"
#include "analysis/kernel_log/log_stamp.h"
#include "base/text_cursor.h"

namespace clwatch {
namespace {

// A flooded log must not starve the watchdog, nor a faulting GPU fill the traces.
constexpr int kMaxReads = 1000;
constexpr int kMaxLinesPerPeriod = 100;
constexpr std::chrono::seconds kPeriod{10};

}  // namespace

KmsgFollower::KmsgFollower(const std::filesystem::path& path)
    : fd_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (fd_ >= 0) lseek(fd_, 0, SEEK_END);
}

KmsgFollower::~KmsgFollower() {
  if (fd_ >= 0) close(fd_);
}

bool KmsgFollower::WithinRate() {
  const auto now = std::chrono::steady_clock::now();
  if (now - period_start_ > kPeriod) {
    period_start_ = now;
    lines_in_period_ = 0;
  }
  return ++lines_in_period_ <= kMaxLinesPerPeriod;
}

std::vector<std::string> KmsgFollower::Take() {
  std::vector<std::string> lines;
  char buffer[8192];  // The kernel refuses a read that cannot hold a whole record.
  for (int reads = 0; fd_ >= 0 && reads < kMaxReads; ++reads) {
    const ssize_t size = read(fd_, buffer, sizeof buffer);
    if (size < 0 && errno == EPIPE) continue;  // We were overtaken; the next record is readable.
    if (size <= 0) break;
    for (TextCursor cursor{{buffer, static_cast<size_t>(size)}}; !cursor.rest.empty();) {
      std::string_view line = cursor.TakeUntil("\n");
      cursor.Take("\n");
      const LogStamp stamp = TakeLogStamp(line);
      if (stamp.uptime && stamp.from_kernel && RecogniseGpuMessage(line) && WithinRate()) {
        lines.emplace_back(line);
      }
    }
  }
  return lines;
}

}  // namespace clwatch
