// Programs that are looked at from outside, and programs with labels.
#include <sys/epoll.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "include/clwatch.h"
#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

void LoadBatch() {
  const int nothing = epoll_create1(0);
  epoll_event event{};
  for (;;) {
    if (epoll_wait(nothing, &event, 1, -1) < 0) Say("interrupted");  // blame: load-batch
  }
}

// It goes in and out of a call that any stop would make fail.
void Flit() {
  sigset_t none;
  sigemptyset(&none);
  const timespec instant{0, 1};
  for (;;) {
    if (sigtimedwait(&none, nullptr, &instant) < 0 && errno == EINTR) Say("interrupted");
    for (std::atomic<int> turns = 0; turns < 20'000;) ++turns;
  }
}

}  // namespace

SCENARIO(setter_is_elsewhere) {
  cl_event loaded = rig.NewUserEvent();
  for (int i = 0; i < 3; ++i) std::thread(LoadBatch).detach();
  std::thread(Flit).detach();
  Say("ready");
  Check(clWaitForEvents(1, &loaded));  // blame: awaits-batch
}

SCENARIO(waits_for_endless_kernel) {
  rig.Launch({.turns = kForever});
  Say("ready");
  Check(clFinish(rig.queue));  // blame: finish-from-outside
}

// Until its child goes on, nothing can stop the caller of vfork.
SCENARIO(stuck_in_the_kernel) {
  Say("ready");
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (vfork() == 0) _exit(pause());
}

SCENARIO(labelled) {
  clwatch_label_buffer(static_cast<cl_mem>(rig.cell), "weights");
  clwatch_begin("epoch 2");
  for (int step = 500; step <= 501; ++step) {
    clwatch_begin(("step " + std::to_string(step)).c_str());
    rig.Launch({.turns = step == rig.number ? kForever : 1});
    clwatch_end();
    rig.Finish();
  }
  clwatch_end();
}

// A kernel that serves for as long as the program runs. With 1, another then hangs beside it.
SCENARIO(persistent_kernel) {
  SharedCell until(rig);
  const Queue beside = rig.device.NewQueue();
  const Kernel server = NewKernel(rig.program, "twin");
  rig.Launch({.turns = kForever, .cell = until.buffer, .queue = beside, .kernel = server});
  Check(clFlush(beside));
  AwaitGo();
  rig.Launch({.turns = rig.number == 1 ? kForever : 1});  // blame: beside-persistent
  rig.Finish();
  until.EndLaunch();
  Check(clFinish(beside));
}

}  // namespace clwatch::kernels
