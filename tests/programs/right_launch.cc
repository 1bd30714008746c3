// One launch never ends, in surroundings that make it hard to tell which.

#include <thread>
#include <vector>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {

SCENARIO(spin) {
  rig.Launch({.tag = 7, .turns = kForever});  // blame: spin
  rig.Launch({.tag = 8});
  rig.Read(rig.queue, rig.cell);
}

SCENARIO(behind_finished) {
  for (int i = 0; i < 5; ++i) rig.Launch({.tag = i});
  rig.Launch({.tag = 7, .turns = kForever});  // blame: behind-finished
  rig.Launch({.tag = 8});
  rig.Read(rig.queue, rig.cell);
}

SCENARIO(among_options) {
  const Program programs[] = {rig.Build("-DVARIANT=1"), rig.Build("-DENDLESS")};
  const Kernel sound[] = {NewKernel(rig.program, "count"), NewKernel(programs[0], "count")};
  const Kernel endless = NewKernel(programs[1], "count");
  for (int i = 0; i < 3000; ++i) {
    rig.Launch({.kernel = i == 2050 ? endless : sound[i % 2]});  // blame: among-options
    if (i % 100 == 99) rig.Finish();
  }
}

SCENARIO(among_arguments) {
  for (int i = 0; i < 3000; ++i) {
    rig.Launch({.tag = i, .turns = i == 2050 ? kForever : 1});  // blame: among-arguments
    if (i % 100 == 99) rig.Finish();
  }
}

// The stack is all that differs between the calls: their depth and innermost frames are the same.
SCENARIO(two_callers) {
  for (int i = 0;; ++i) {
    rig.Launch({.turns = 1});                       // blame: first-caller
    rig.Launch({.turns = i == 50 ? kForever : 1});  // blame: second-caller
    rig.Finish();
  }
}

SCENARIO(out_of_order) {
  const Queue queue = rig.device.NewQueue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  std::vector<Buffer> cells;
  cl_event stuck = nullptr;
  for (int i = 0; i < 20; ++i) {
    Work work = {.tag = i, .cell = cells.emplace_back(rig.NewCell()), .queue = queue};
    if (i == 7) work = {i, kForever, work.cell, queue, nullptr, nullptr, &stuck};
    if (i == 12) work.after = stuck;
    rig.Launch(work);  // blame: out-of-order
  }
  Check(clFinish(queue));
}

SCENARIO(dependent_queue) {
  const Queue second = rig.device.NewQueue();
  cl_event stuck = nullptr;
  rig.Launch({.tag = 7, .turns = kForever, .event = &stuck});  // blame: dependent-queue
  Check(clFlush(rig.queue));
  rig.Launch({.tag = 8, .queue = second, .after = stuck});
  Check(clFinish(second));
}

SCENARIO(busy_neighbour) {
  const Queue second = rig.device.NewQueue();
  const Buffer own = rig.NewCell();
  rig.Launch({.tag = 7, .turns = kForever});  // blame: busy-neighbour
  Check(clFlush(rig.queue));
  for (;;) {
    rig.Launch({.tag = 8, .cell = own, .queue = second});
    Check(clFinish(second));
    Sleep(0.01);
  }
}

SCENARIO(polling) {
  cl_event last = nullptr;
  rig.Launch({.tag = 7, .turns = kForever});  // blame: polling
  rig.Launch({.tag = 8, .event = &last});
  Check(clFlush(rig.queue));
  Poll(last);
}

SCENARIO(reused_handles) {
  for (int i = 0; i < 50; ++i) {
    rig.Launch({.kernel = NewKernel(rig.program, "twin")});
    rig.Finish();
  }
  rig.Launch({7, kForever, nullptr, nullptr, NewKernel(rig.program, "count")});  // blame: reused
  for (int i = 0; i < 50; ++i) rig.Launch({.kernel = NewKernel(rig.program, "twin")});
  rig.Finish();
}

SCENARIO(deep_queue) {
  rig.Launch({.tag = 7, .turns = kForever});  // blame: deep-queue
  Check(clFlush(rig.queue));
  for (int i = 0; i < 30'000; ++i) rig.Launch({.tag = 8});
  Say("ready");
  rig.Finish();
}

SCENARIO(many_waiters) {
  cl_event stuck = nullptr;
  rig.Launch({.tag = 7, .turns = kForever, .event = &stuck});  // blame: many-waiters
  for (int i = 0; i < 4; ++i) std::thread([stuck] { clWaitForEvents(1, &stuck); }).detach();
  rig.Finish();
}

}  // namespace clwatch::kernels
