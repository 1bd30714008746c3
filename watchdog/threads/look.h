// Where the threads of another process are.
#pragma once

#include <sys/types.h>

#include <future>
#include <thread>

#include "report/symbolizer.h"
#include "trace/store/notes.h"
#include "watchdog/signals.h"

namespace clwatch {

// Threads with one stack.
struct SeenThreads {
  std::vector<uint32_t> ids;  // As the process knows them.
  char state = '?';  // As in /proc: R runs, S sleeps, D is stuck in the kernel, T is stopped.
  std::string kernel_function;  // For D, if the kernel tells.
  // Names of the functions that were called on the way there, innermost first. One that jumped on
  // into a driver has no frame, but is among these.
  std::vector<std::string> called;
  StackRef stack;
  std::string name;  // Of the first.
};

struct Look {
  int error = 0;                     // An errno, if the process may not be read.
  std::vector<SeenThreads> threads;  // The main thread's come first.
  std::vector<std::string> files;    // All that it has mapped.
};

// Blocks for as long as the process's driver holds its address space.
Look LookAtThreads(pid_t pid);

// Runs `work` on a thread that nobody has to wait for.
template <typename Work>
auto InBackground(Work work) {
  const AllSignalsBlocked blocked;
  std::packaged_task<std::invoke_result_t<Work>()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

bool IsDriverFile(std::string_view path);

// The kernel that PoCL compiled into a function of this name, if any.
std::string KernelIn(std::string_view function);

// Whether the program itself started these threads, rather than a driver or a library.
bool IsProgramsOwn(const StackRef& stack, std::string_view executable, Symbolizer& symbolizer);

// The records that tell of a look. Their time is unset.
std::vector<OwnedRecord> RecordsOf(const Look& look, Nanos taken, std::string_view executable,
                                   Symbolizer& symbolizer);

}  // namespace clwatch
