#include "shim/exit.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "shim/linking/lookup.h"
#include "shim/session.h"
#include "shim/thread_state.h"

extern "C" int __cxa_thread_atexit_impl(void (*)(void*), void*, void*);
extern "C" void* __dso_handle;

namespace clwatch::shim {
namespace {

using Exit = void (*)(int);
constinit Exit next_exit = nullptr;

void BeginExit() {
  if (Session* session = current_session) session->BeginExit();
}

void Close(int status) {
  if (Session* session = current_session) session->Close(status);
}

[[gnu::constructor]] void AtLoad() {
  next_exit = reinterpret_cast<Exit>(RealDlsym(RTLD_NEXT, "_exit"));
  // exit runs the calling thread's destructors before any other handler.
  if (gettid() == getpid()) {
    __cxa_thread_atexit_impl([](void*) { BeginExit(); }, nullptr, &__dso_handle);
  }
}

// Other libraries' destructors may still call OpenCL, or hang. A handler added now runs after all
// of them.
[[gnu::destructor]] void AtUnload() {
  BeginExit();
  on_exit([](int status, void*) { Close(status); }, nullptr);
}

[[noreturn]] void ExitNow(int status) {
  Close(status);
  if (next_exit) next_exit(status);
  while (true) syscall(SYS_exit_group, status);
}

}  // namespace

void NoticeExitBeforeDriver() {
  // Once for each of the first few drivers; a program may make queues without end.
  static constinit std::atomic<int> registered = 0;
  if (registered < 8) {
    ++registered;
    std::atexit(BeginExit);
  }
}

}  // namespace clwatch::shim

// Forked workers, such as Python's, leave this way.
CLWATCH_EXPORT void _exit(int status) { clwatch::shim::ExitNow(status); }
CLWATCH_EXPORT void _Exit(int status) noexcept { clwatch::shim::ExitNow(status); }
