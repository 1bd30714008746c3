#include "watchdog/signals.h"

namespace clwatch {

Signals::Signals(std::initializer_list<int> taken) {
  // If SIGCHLD came to us ignored, the kernel would discard our children's statuses.
  struct sigaction usual {};
  usual.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &usual, &child_before_);

  sigemptyset(&awaited_);
  sigaddset(&awaited_, SIGCHLD);
  for (const int signal : taken) sigaddset(&awaited_, signal);
  sigset_t blocked = awaited_;
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&blocked, signal);
  sigprocmask(SIG_BLOCK, &blocked, &mask_before_);
}

std::optional<siginfo_t> Signals::Await(Nanos timeout) const {
  const timespec length{static_cast<time_t>(timeout / kSecond),
                        static_cast<long>(timeout % kSecond)};
  siginfo_t info{};
  const int signal = sigtimedwait(&awaited_, &info, &length);
  return signal > 0 && signal != SIGCHLD ? std::optional(info) : std::nullopt;
}

void Signals::Restore() const {
  sigaction(SIGCHLD, &child_before_, nullptr);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

}  // namespace clwatch
