#include "shim/own_descriptors.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <exception>

#include "shim/background.h"
#include "trace/doorbell.h"

extern "C" [[gnu::weak]] void __tsan_init();

namespace clwatch::shim {
namespace {

// A thread that stays in the program's table, to speak for those that have left it.
class Herald {
 public:
  bool IsOfThisProcess() const { return pid_ == getpid(); }

  void Run() {
    while (asked_ == 0) AwaitRing(asked_, 0, 3600 * kSecond);
    Warn(problem_);
    Ring(spoken_);
  }

  // Waits for the line to be out, because the process may be about to end.
  void Ask(const std::string& problem) {
    if (taken_.exchange(true)) return;
    problem_ = problem;
    Ring(asked_);
    AwaitRing(spoken_, 0, kSecond);
  }

 private:
  const pid_t pid_ = getpid();
  std::atomic<bool> taken_ = false;
  std::atomic<uint32_t> asked_ = 0, spoken_ = 0;
  std::string problem_;
};

// Set while the session is made, before the threads that read it start.
constinit Herald* herald = nullptr;

void LeaveProgramsDescriptors() {
  // ThreadSanitizer knows descriptors by number alone, and would report races between the tables.
  if (__tsan_init) return;
  if (syscall(SYS_close_range, 0U, ~0U, CLOSE_RANGE_UNSHARE) != 0) return;
  // A stray message from a library must not land in a trace file.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) open("/", O_PATH | O_CLOEXEC);
}

}  // namespace

bool StartThreadWithOwnDescriptors(const char* name, std::function<void()> body) {
  if (!herald || !herald->IsOfThisProcess()) {
    herald = new Herald;
    if (!StartThread("clwatch-warn", [speaker = herald] { speaker->Run(); })) return false;
  }
  return StartThread(name, [name, body = std::move(body)] {
    LeaveProgramsDescriptors();
    try {
      body();
    } catch (const std::exception& failure) {
      WarnFromOwnDescriptors(std::string(name) + " stopped: " + failure.what());
    }
  });
}

void WarnFromOwnDescriptors(const std::string& problem) { herald->Ask(problem); }

}  // namespace clwatch::shim
