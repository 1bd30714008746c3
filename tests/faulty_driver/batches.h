// The books of a driver that learns of ends only at fences. A fence is a marker on PoCL's queue.
#pragma once

#include "tests/faulty_driver/real_drivers.h"

namespace clwatch::faulty {

class Batches {
 public:
  // With `lazy`, nothing starts before Start. Calls that the books need are taken from `table`, and
  // so are the waits, which call `flush` for each queue concerned and then wait for its fence.
  static void Install(Table& table, bool lazy, void (*flush)(cl_command_queue));

  static cl_event Add(const Enqueuing& call);
  // Books an event of work that was done elsewhere.
  static void Adopt(cl_command_queue queue, cl_event event);
  // Gives the device what is queued. False if it had all.
  static bool Start(cl_command_queue queue);
  // Also puts a fence behind it.
  static void Close(cl_command_queue queue);
  // Closes the event's batch if that is still open, and waits for its fence.
  static cl_int Await(cl_event event);
  // Null for a user event.
  static cl_command_queue QueueFor(cl_event event);
  // Whether a command of the queue waits for a user event that is not set.
  static bool Gated(cl_command_queue queue);

  struct State {
    bool fenced = false;
    bool reached = false;  // Every earlier batch has ended.
    bool ended = false;
    bool any_failed = false;
    cl_int own = CL_QUEUED;  // What PoCL says of the event.
  };
  // Has `answer` give the status of every event that is in the books.
  static void AnswerStatus(Table& table, cl_int (*answer)(cl_event, const State&));
  static State StateOf(cl_event event);

  // The callback runs `late` milliseconds after the event's fence, or in RunCallbacks.
  static void AddCallback(cl_event event, EventCallback callback, void* data, int late = 0);
  static void RunCallbacks(cl_event event);

  static const Table& Beneath();
};

}  // namespace clwatch::faulty
