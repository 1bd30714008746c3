// A repeating step whose time changes.

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

constexpr int kSteps = 300;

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
  }

  void Step(int turns, double host_seconds) const {
    rig_.Write(rig_.queue, rig_.cell, turns);
    rig_.LaunchAsIs(rig_.queue, kernel_);
    rig_.Finish();
    Sleep(host_seconds);
  }

 private:
  const Rig& rig_;
  Program program_;
  Kernel kernel_;
};

}  // namespace

// The falls are steep, so that they stand out from whatever else loads the machine.
SCENARIO(kernel_slows) {
  const Stepper stepper(rig);
  const int turns = rig.TurnsFor(0.001);
  for (int step = 0; step < kSteps; ++step) stepper.Step(turns + step * (turns / 5), 0.001);
}

SCENARIO(host_slows) {
  const Stepper stepper(rig);
  for (int step = 0; step < kSteps; ++step) stepper.Step(1000, 0.002 + step * 0.00007);
}

SCENARIO(warms_up) {
  const Stepper stepper(rig);
  for (int step = 0; step < kSteps; ++step) stepper.Step(1000, step < 20 ? 0.03 : 0.006);
}

SCENARIO(has_hiccups) {
  const Stepper stepper(rig);
  for (int step = 0; step < kSteps; ++step) stepper.Step(1000, step % 37 == 36 ? 0.05 : 0.006);
}

}  // namespace clwatch::kernels
