// A repeating step whose time changes.

#include <chrono>
#include <thread>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

constexpr int kSteps = 250;

constexpr char kSearchSource[] = R"(
__kernel void search(__global volatile int* cell) {
  for (int turn = cell[0]; turn > 0 && !cell[1]; --turn) {}
})";

// The kernel's work comes from its data, so every launch has the same sizes and arguments.
class Stepper {
 public:
  explicit Stepper(const Rig& rig)
      : rig_(rig),
        program_(rig.device.Build(kSearchSource)),
        kernel_(NewKernel(program_, "search")) {
    SetArgs(kernel_, rig.cell);
    Step(1, 0);  // The driver compiles now.
    due_ = std::chrono::steady_clock::now();
  }

  // Steps keep to a timetable, so that other load delays some of them, but not the pace.
  void Step(int turns, double seconds) {
    rig_.Write(rig_.queue, rig_.cell, turns);
    rig_.LaunchAsIs(rig_.queue, kernel_);
    rig_.Finish();
    due_ += std::chrono::microseconds(static_cast<int>(seconds * 1e6));
    std::this_thread::sleep_until(due_);
  }

 private:
  const Rig& rig_;
  Program program_;
  Kernel kernel_;
  std::chrono::steady_clock::time_point due_;
};

}  // namespace

// The falls are steep, so that they stand out from whatever else loads the machine.
SCENARIO(kernel_slows) {
  Stepper stepper(rig);
  const int turns = rig.TurnsFor(0.001);
  for (int step = 0; step < kSteps; ++step) stepper.Step(turns + step * (turns / 5), 0);
}

SCENARIO(host_slows) {
  Stepper stepper(rig);
  for (int step = 0; step < kSteps; ++step) stepper.Step(1000, 0.008 + step * 0.0001);
}

SCENARIO(warms_up) {
  Stepper stepper(rig);
  for (int step = 0; step < kSteps; ++step) stepper.Step(1000, step < 20 ? 0.04 : 0.012);
}

SCENARIO(has_hiccups) {
  Stepper stepper(rig);
  for (int step = 0; step < kSteps; ++step) stepper.Step(1000, step % 37 == 36 ? 0.06 : 0.012);
}

}  // namespace clwatch::kernels
