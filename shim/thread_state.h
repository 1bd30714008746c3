// What the shim keeps for each thread.
#pragma once

#include <atomic>

#include "trace/shm/producer.h"

#define CLWATCH_EXPORT extern "C" __attribute__((visibility("default")))

namespace clwatch::shim {

class Session;
class StackMemo;

// Null until the first recorded call, and again in a child after fork.
extern constinit std::atomic<Session*> current_session;

struct ThreadState {
  Producer producer;
  Session* session = nullptr;  // The one that `producer` writes to.
  StackMemo* memo = nullptr;
  int* error_number = nullptr;  // &errno, which takes a call to find.
  // Calls made beneath one of our OpenCL entry points are the loader's or the driver's own, or
  // the same call arriving again through the layer. Cleared while a program's callback runs.
  bool in_opencl = false;
  bool joining = false;

  // Starts the session and attaches this thread if need be. False if nothing can be recorded.
  [[gnu::always_inline]] bool Ready() {
    return (session && session == current_session.load(std::memory_order_relaxed)) || Join();
  }

 private:
  bool Join();
};

extern constinit thread_local ThreadState this_thread [[gnu::tls_model("initial-exec")]];

// Writes a record from the calling thread, outside any Call.
template <typename T>
void Write(const T& fields, uint64_t id = 0) {
  if (this_thread.Ready()) this_thread.producer.Write(fields, id);
}

template <typename T>
Handle ToHandle(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

}  // namespace clwatch::shim
