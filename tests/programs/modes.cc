// Hangs that come after a long history, or among launches that --mode sampled may pass over.

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

// Short launches in dense bursts, until they are familiar.
void MakeFamiliar(const Rig& rig, int bursts) {
  for (int burst = 0; burst < bursts; ++burst) {
    for (int i = 0; i < 100; ++i) rig.Launch({.tag = burst * 100 + i});
    rig.Finish();
  }
}

}  // namespace

SCENARIO(bursts) { MakeFamiliar(rig, rig.number); }

// What the report needs of the stuck launch is all said before the history begins.
SCENARIO(hang_after_history) {
  const Program program = rig.Build("-DANCIENT=1");
  const Kernel old = NewKernel(program, "twin");
  cl_event gate = rig.NewUserEvent();
  const Queue side = rig.device.NewQueue();
  const Buffer cell = rig.NewCell();
  Work gated{.tag = 77, .turns = kForever, .cell = cell, .queue = side, .kernel = old};
  gated.after = gate;
  rig.Launch(gated);  // blame: ancient-launch
  MakeFamiliar(rig, rig.number);
  Check(clSetUserEventStatus(gate, CL_COMPLETE));
  Check(clFinish(side));
}

// The launch is new, but its arguments were set, and its stack first seen, long ago.
SCENARIO(old_arguments_hang) {
  const Kernel old = NewKernel(rig.program, "twin");
  SharedCell cell(rig);
  cell.EndLaunch();
  for (int pass = 0; pass < 2; ++pass) {
    if (pass == 0) rig.Launch({.tag = 77, .turns = kForever, .cell = cell.buffer, .kernel = old});
    rig.LaunchAsIs(rig.queue, old);  // blame: old-arguments
    MakeFamiliar(rig, rig.number);
    cell.numbers[1] = 0;
  }
}

SCENARIO(new_kernel_in_burst) {
  const Kernel twin = NewKernel(rig.program, "twin");
  MakeFamiliar(rig, 10);
  for (int i = 0; i < 40; ++i) rig.Launch();
  rig.Launch({.tag = 77, .turns = kForever, .kernel = twin});  // blame: new-in-burst
  for (int i = 0; i < 40; ++i) rig.Launch();
  rig.Finish();
}

SCENARIO(long_kernel_in_burst) {
  const Kernel twin = NewKernel(rig.program, "twin");
  MakeFamiliar(rig, 10);
  for (int round = 1; round <= 8; ++round) {
    const int turns = round == 8 ? kForever : 5'000'000;
    for (int i = 0; i < 40; ++i) rig.Launch();
    rig.Launch({.tag = round, .turns = turns, .kernel = twin});  // blame: long-in-burst
    for (int i = 0; i < 40; ++i) rig.Launch();
    rig.Finish();
  }
}

// The launch with the given number hangs, of 60 that look alike.
SCENARIO(familiar_kernel_in_burst) {
  MakeFamiliar(rig, 10);
  for (int i = 1; i <= 60; ++i) {
    rig.Launch({.tag = i, .turns = i == rig.number ? kForever : 1});  // blame: familiar-in-burst
  }
  rig.Finish();
}

}  // namespace clwatch::kernels
