#include "shim/background.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <memory>

#include "shim/thread_state.h"

namespace clwatch::shim {
namespace {

class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

struct Task {
  const char* name;
  std::function<void()> body;
};

void* Run(void* argument) {
  const std::unique_ptr<Task> task(static_cast<Task*>(argument));
  pthread_setname_np(pthread_self(), task->name);
  this_thread.in_opencl = true;
  try {
    task->body();
  } catch (const std::exception& failure) {
    Warn(std::string(task->name) + " stopped: " + failure.what());
  }
  return nullptr;
}

}  // namespace

bool StartThread(const char* name, std::function<void()> body) {
  const SignalsBlocked inherited;
  auto* task = new Task{name, std::move(body)};
  pthread_t thread;
  if (pthread_create(&thread, nullptr, Run, task) != 0) {
    delete task;
    return false;
  }
  pthread_detach(thread);
  return true;
}

void Warn(const std::string& problem) {
  static constinit std::atomic<bool> warned = false;
  if (warned.exchange(true)) return;
  std::string line = "clwatch: " + problem;
  for (char& c : line) {
    if (static_cast<unsigned char>(c) < ' ') c = '?';
  }
  line += '\n';

  // A closed pipe or a file size limit must not signal the program on our account.
  const SignalsBlocked blocked;
  if (write(STDERR_FILENO, line.data(), line.size()) >= 0) return;
  if (errno != EPIPE && errno != EFBIG) return;
  sigset_t raised;
  sigemptyset(&raised);
  sigaddset(&raised, errno == EPIPE ? SIGPIPE : SIGXFSZ);
  const timespec at_once{};
  sigtimedwait(&raised, nullptr, &at_once);
}

}  // namespace clwatch::shim
