// A repeating step whose time changes. The clock sets the times, never an amount of work: the speed
// of a shared processor swings severalfold.

#include <chrono>
#include <thread>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

constexpr int kSteps = 200;

// Steps keep to a timetable, so that other load delays some of them, but not the pace.
template <typename Seconds>
void KeepTimetable(const Rig& rig, Seconds seconds_of) {
  auto due = std::chrono::steady_clock::now();
  for (int step = 0; step < kSteps; ++step) {
    rig.Write(rig.queue, rig.cell, step);
    rig.Launch();
    rig.Finish();
    due += std::chrono::microseconds(static_cast<int>(seconds_of(step) * 1e6));
    std::this_thread::sleep_until(due);
  }
}

}  // namespace

// Every launch has the same sizes and arguments, and runs until the host ends it.
SCENARIO(kernel_slows) {
  SharedCell shared(rig);
  for (int step = 0; step < kSteps; ++step) {
    cl_event launch = nullptr;
    shared.numbers[1] = 0;
    rig.Launch({.turns = kForever, .cell = shared.buffer, .event = &launch});
    const Event event(launch);
    Check(clFlush(rig.queue));
    while (StatusOf(event) > CL_RUNNING) Sleep(0.0001);
    Sleep(0.002 + step * 0.0003);
    shared.EndLaunch();
    rig.Finish();
  }
}

SCENARIO(host_slows) {
  KeepTimetable(rig, [](int step) { return 0.008 + step * 0.00015; });
}

SCENARIO(warms_up) {
  KeepTimetable(rig, [](int step) { return step < 20 ? 0.04 : 0.012; });
}

SCENARIO(has_hiccups) {
  KeepTimetable(rig, [](int step) { return step % 37 == 36 ? 0.06 : 0.012; });
}

}  // namespace clwatch::kernels
