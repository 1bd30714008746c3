#include "inspector/replay/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "base/clock.h"

namespace clwatch::replay {
namespace {

constexpr Nanos kPollPeriod = 5 * kMillisecond;
constexpr Nanos kLongestPoll = 100 * kMillisecond;
constexpr Nanos kKillPatience = 5 * kSecond;

[[noreturn]] void BeChild(pid_t parent, const std::function<void()>& body) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  const int nowhere = open("/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  body();
  _exit(0);  // A driver's destructors can hang.
}

}  // namespace

Child::Child(const std::function<void()>& body) {
  std::signal(SIGCHLD, SIG_DFL);  // If it came to us ignored, there would be no status to wait for.
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid_ == 0) BeChild(parent, body);
}

std::optional<int> Child::Poll() {
  const Nanos start = MonotonicNow();
  SleepFor(kPollPeriod);
  waited_ += std::min(MonotonicNow() - start, kLongestPoll);
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  pid_ = 0;
  return status;
}

void Child::Kill() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  const Nanos limit = waited_ + kKillPatience;
  while (pid_ != 0 && waited_ < limit) Poll();
  pid_ = 0;
}

}  // namespace clwatch::replay
