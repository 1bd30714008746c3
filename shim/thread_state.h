// What the shim keeps for each thread.
#pragma once

#include <atomic>
#include <utility>

#include "trace/shm/producer.h"

#define CLWATCH_EXPORT extern "C" __attribute__((visibility("default")))

namespace clwatch::shim {

class Session;

// See OfThread.
struct ThreadCache {
  virtual ~ThreadCache() = default;
  ThreadCache* next = nullptr;
};

// Null until the first recorded call, and again in a child after fork.
extern constinit std::atomic<Session*> current_session;

struct ThreadState {
  Producer producer;
  Session* session = nullptr;  // The one that `producer` writes to.
  ThreadCache* caches = nullptr;
  int* error_number = nullptr;  // &errno, which takes a call to find.
  // Set inside a recorded call: nested calls are the library's or the driver's own, or the same
  // call arriving again by another route. See UnrecordedScope.
  bool unrecorded = false;
  bool joining = false;
  int callbacks = 0;  // How many of the program's callbacks it is inside.
  // The address on this thread's stack that an unfinished transfer uses, or 0; and its command.
  uintptr_t stack_transfer_data = 0;
  uint64_t stack_transfer = 0;
  uintptr_t stack_bottom = 0, stack_top = 0;  // Asked when first needed.

  // Starts the session and attaches this thread if need be. False if nothing can be recorded.
  [[gnu::always_inline]] bool Ready() {
    return (session && session == current_session.load(std::memory_order_relaxed)) || Join();
  }

 private:
  bool Join();
};

extern constinit thread_local ThreadState this_thread [[gnu::tls_model("initial-exec")]];

// The calling thread's own T, made at first use. It goes when the thread ends, or joins the new
// session of a forked child. Requires this_thread.Ready().
template <typename T>
T& OfThread() {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local T* own = nullptr;
  struct Holder : ThreadCache {
    ~Holder() override { own = nullptr; }
    T value;
  };
  if (!own) [[unlikely]] {
    auto* const holder = new Holder;
    holder->next = std::exchange(this_thread.caches, holder);
    own = &holder->value;
  }
  return *own;
}

// The one guard against re-entry: while it lasts, this thread's calls pass unrecorded. With `false`
// they are recorded again, as they must be while the driver runs a program's callback.
class UnrecordedScope {
 public:
  explicit UnrecordedScope(bool now = true) : before_(std::exchange(this_thread.unrecorded, now)) {}
  UnrecordedScope(const UnrecordedScope&) = delete;
  ~UnrecordedScope() { this_thread.unrecorded = before_; }

 private:
  const bool before_;
};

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
