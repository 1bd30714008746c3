// The calls that wait for streams, or poll them.
#include "base/clock.h"
#include "shim/cuda/handlers.h"
#include "shim/cuda/read_backs.h"

namespace clwatch::shim::cuda {
namespace {

// `last_command` is the latest that was enqueued before the wait began.
int Waited(Invocation& call, int result, uint64_t last_command) {
  if (result != 0) return result;
  if (call.stream) {
    call.stream->OnDrained(last_command);
  } else if (call.context) {
    call.context->OnDrained(last_command);
  }
  if (ReadBacks* read_backs = ReadBacks::Of(call)) read_backs->OnWaited(call);
  return result;
}

uint64_t LastCommand(const Invocation& call) {
  return call.call.session().LastId(RecordType::kEnqueue);
}

int Wait(Invocation& call, const rec::Value& implied = {}) {
  const Observer::WaitScope scope(call.call.session());
  const uint64_t last_command = LastCommand(call);
  call.Begin(implied);
  return Waited(call, call.End(call.Forward()), last_command);
}

constinit thread_local Nanos poll_recorded_at [[gnu::tls_model("initial-exec")]] = 0;

}  // namespace

int handlers::WaitForStream(Invocation& call) {
  call.FindStream(call.stream_handle());
  return Wait(call);
}

int handlers::WaitForEvent(Invocation& call) { return Wait(call); }

int handlers::WaitForContext(Invocation& call) {
  if (const auto native = call.NamedContext())
    call.context = &call.table.ContextAt(&call.runtime, *native);
  return Wait(call, {rec::Value::Kind::kHandle, call.context ? call.context->handle() : 0});
}

// Programs ask in a tight loop, so of the answers "not yet" only enough are recorded to show that.
int handlers::Poll(Invocation& call) {
  constexpr Nanos kRepeat = 10 * kMillisecond;
  call.call.session().observer().GiveWayToDebugger();
  const uint64_t last_command = LastCommand(call);
  const int result = call.Forward();
  if (result == Runtime::kNotReached) {
    const Nanos now = MonotonicNow();
    if (now - poll_recorded_at < kRepeat) return result;
    poll_recorded_at = now;
  } else if (result != 0) {
    call.Begin();
    return call.End(result);
  }
  // HIP would forget the answer as its last error if we made a call now.
  if (call.Has(Field::stream) && (result == 0 || !call.runtime.traits().has_last_error))
    call.FindStream(call.stream_handle());
  call.Begin();
  call.call.End({.value = result == 0 ? rec::kComplete : rec::kSubmitted});
  return Waited(call, result, last_command);
}

}  // namespace clwatch::shim::cuda
