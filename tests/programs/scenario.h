// Small OpenCL programs for the end-to-end tests, run as `scenarios NAME [NUMBER]`. Many never end,
// so they use a CPU device only. A comment "blame: MARK" names a line that a test expects to find
// in a stack; such a statement must fit on one line.
#pragma once

#include <string>

#include "kernels/common/device.h"

namespace clwatch::kernels {

inline constexpr int kForever = -1;
inline constexpr size_t kMiB = 1 << 20;

// What Rig::Launch runs. The kernel counts to `turns`, or until cell[1] is set, and writes cell[0].
struct Work {
  int tag = 0;  // Only tells launches apart.
  int turns = 1;
  cl_mem cell = nullptr;             // By default the rig's own.
  cl_command_queue queue = nullptr;  // Likewise.
  cl_kernel kernel = nullptr;        // Likewise.
  cl_event after = nullptr;
  cl_event* event = nullptr;
};

// A device with one in-order queue and a kernel named `count`, which has run once.
struct Rig {
  explicit Rig(int number);

  // Holds `count`; `twin`, which does the same; and `copy`, whose `from` is only read.
  Program Build(const std::string& options = "") const;
  Buffer NewCell() const;
  cl_event NewUserEvent() const;

  cl_int TryLaunch(const Work& work = {}) const;
  void Launch(const Work& work = {}) const;
  // A single work item, with the arguments that the kernel has.
  void LaunchAsIs(cl_command_queue on, cl_kernel which) const;
  // Blocking transfers of a cell's first number.
  cl_int Read(cl_command_queue on, cl_mem from) const;
  void Write(cl_command_queue on, cl_mem to, cl_int value) const;
  void Finish() const;

  // The turns for which a launch takes about so long here.
  int TurnsFor(double seconds) const;

  int number;  // From the command line, or 0.
  Device device;
  Queue queue;
  Program program;
  Kernel kernel;
  Buffer cell;
};

// A cell in host memory, which PoCL's kernels see as it changes.
struct SharedCell {
  explicit SharedCell(const Rig& rig);
  void EndLaunch() { numbers[1] = 1; }

  alignas(4096) volatile cl_int numbers[2] = {};
  Buffer buffer;
};

// Prints a line at once.
void Say(const std::string& line);
void Sleep(double seconds);
[[noreturn]] void SleepForever();
// For a scenario that crashes.
void LeaveNoCore();
// Says "ready", and returns once the test has made the file "go" in the working folder.
void AwaitGo();
cl_int StatusOf(cl_event event);
// Asks for the event's status until it has ended, and never blocks or flushes.
void Poll(cl_event event);

// An event callback that completes the user event it is given.
void CL_CALLBACK SetUserEvent(cl_event, cl_int, void* user_event);

bool AddScenario(const char* name, void (*run)(Rig&));

#define SCENARIO(name)                                                            \
  static void name(Rig& rig);                                                     \
  [[maybe_unused]] static const bool kAdded_##name = AddScenario(#name, &(name)); \
  static void name([[maybe_unused]] Rig& rig)

}  // namespace clwatch::kernels
