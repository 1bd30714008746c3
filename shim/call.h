// One intercepted call of any API, from its entry record to its Return.
#pragma once

#include "shim/halt.h"
#include "shim/session.h"
#include "shim/thread_state.h"
#include "trace/schema/records.h"

namespace clwatch::shim {

// Refers to a function that makes the real call, so that one piece of code can record many calls.
class RealCall {
 public:
  template <typename Function>
  RealCall(const Function& function)
      : run([](const void* closure) { return (*static_cast<const Function*>(closure))(); }),
        closure(&function) {}

  int (*const run)(const void*);
  const void* const closure;
};

// The real function sees the errno that the program had, and the program sees the errno that the
// real function left, whatever we do in between. Make one only if this_thread.Ready().
class Call {
 public:
  Call() : errno_(*this_thread.error_number), session_(*this_thread.session) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  [[gnu::always_inline]] ~Call() {
    if (open_) [[unlikely]] {
      Abandon();
    }
    *this_thread.error_number = errno_;
  }

  // Publishes a rec::Call, rec::SetArg or rec::Enqueue. Do so before entering the driver.
  template <typename Entry>
  [[gnu::always_inline]] void Begin(const Entry& entry, uint64_t id = 0) {
    this_thread.producer.Write(entry, id);
    open_ = true;
  }

  template <typename Result, typename... Parameters, typename... Arguments>
  [[gnu::always_inline]] Result Forward(Result (*real)(Parameters...), Arguments... arguments) {
    struct KeepErrno {
      int& kept;
      ~KeepErrno() { kept = *this_thread.error_number; }
    } keep{errno_};
    *this_thread.error_number = errno_;
    return real(arguments...);
  }

  [[gnu::always_inline]] void End(const rec::Return& result) {
    StayIfHalted();
    this_thread.producer.Write(result);
    open_ = false;
  }

  // Writes an object's definition, or any other record that belongs to this call.
  template <typename T>
  void Write(const T& fields, uint64_t id = 0) {
    this_thread.producer.Write(fields, id);
  }

  // Defines a new object under the next id of its type, which it returns.
  template <typename T>
  uint64_t Define(const T& object) {
    const uint64_t id = session_.NextId(T::kType);
    Write(object, id);
    return id;
  }

  Session& session() const { return session_; }

 private:
  [[gnu::noinline]] void Abandon() { End({rec::Return::kUnwound}); }

  int errno_;
  bool open_ = false;
  Session& session_;
};

}  // namespace clwatch::shim
