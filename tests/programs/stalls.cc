// Hangs whose root is not an endless kernel.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <latch>
#include <mutex>
#include <thread>

#include "tests/programs/scenario.h"

namespace clwatch::kernels {

// Sound by itself: the faulty driver supplies the trouble.
SCENARIO(healthy) {
  for (int i = 1; i <= 10; ++i) rig.Launch({.tag = i});           // blame: healthy-launch
  Check(clFlush(rig.queue));                                      // blame: healthy-flush
  if (rig.Read(rig.queue, rig.cell) != 10) Fail("wrong result");  // blame: healthy-read
}

// The next three hang on a driver that waits for a flush.
SCENARIO(unflushed_dependency) {
  const Queue second = rig.device.NewQueue();
  cl_event first = nullptr;
  rig.Launch({.tag = 1, .event = &first});  // blame: unflushed-dependency
  rig.Launch({.tag = 2, .queue = second, .after = first});
  Check(clFinish(second));
}

SCENARIO(unflushed_poll) {
  cl_event event = nullptr;
  rig.Launch({.event = &event});  // blame: unflushed-poll
  Poll(event);
}

SCENARIO(unflushed_marker) {
  cl_event signal = rig.NewUserEvent();  // blame: unflushed-marker
  cl_event marker = nullptr;
  Check(clEnqueueMarkerWithWaitList(rig.queue, 0, nullptr, &marker));
  Check(clSetEventCallback(marker, CL_COMPLETE, SetUserEvent, signal));
  Check(clWaitForEvents(1, &signal));
}

SCENARIO(unset_user_event) {
  cl_event gate = rig.NewUserEvent();  // blame: unset-user-event
  rig.Launch({.after = gate});
  rig.Launch();
  rig.Finish();
}

// It hangs `number` milliseconds after the test's word.
SCENARIO(hang_on_cue) {
  cl_event never = rig.NewUserEvent();
  AwaitGo();
  Sleep(rig.number / 1000.0);
  Check(clWaitForEvents(1, &never));
}

SCENARIO(hang_before_callback) {
  cl_event signal = rig.NewUserEvent();
  cl_event event = nullptr;
  rig.Launch({.turns = kForever, .event = &event});  // blame: hang-before-callback
  Check(clSetEventCallback(event, CL_COMPLETE, SetUserEvent, signal));
  Check(clFlush(rig.queue));
  Check(clWaitForEvents(1, &signal));
}

// A callback waits for its own queue, which cannot go on until the callback returns.
SCENARIO(callback_deadlock) {
  cl_event gate = rig.NewUserEvent();
  cl_event first = nullptr;
  rig.Launch({.after = gate, .event = &first});
  rig.Launch();
  const auto finish = [](cl_event, cl_int, void* data) {
    clFinish(static_cast<Rig*>(data)->queue);  // blame: wait-in-callback
  };
  Check(clSetEventCallback(first, CL_COMPLETE, finish, &rig));  // blame: set-callback
  Check(clSetUserEventStatus(gate, CL_COMPLETE));
  rig.Finish();
}

SCENARIO(fork_after_init) {
  const pid_t child = fork();
  if (child == 0) {
    rig.Launch();  // blame: forked-launch
    rig.Finish();
    _exit(0);
  }
  waitpid(child, nullptr, 0);
}

SCENARIO(endless_destructor) {
  static const struct Stubborn {
    ~Stubborn() { SleepForever(); }
  } stubborn;
}

// Sound by itself, like `healthy`.
SCENARIO(release_at_exit) {
  static const Device released_by_a_destructor;
  std::exit(0);
}

SCENARIO(host_deadlock) {
  std::mutex mutexes[2];
  std::latch both_hold_one(2);
  const auto lock_both = [&](int first) {
    const std::lock_guard held(mutexes[first]);
    both_hold_one.arrive_and_wait();
    if (first == 0) Say("ready");
    const std::lock_guard wanted(mutexes[1 - first]);
  };
  const std::jthread other(lock_both, 1);
  lock_both(0);
}

SCENARIO(spin_despite_sigterm) {
  std::signal(SIGTERM, SIG_IGN);
  rig.Launch({.turns = kForever});
  rig.Finish();
}

}  // namespace clwatch::kernels
