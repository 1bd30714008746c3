#include "shim/cuda/commands.h"

#include "shim/cuda/early_reads.h"
#include "shim/cuda/events.h"
#include "shim/cuda/handlers.h"
#include "shim/cuda/read_backs.h"
#include "shim/stacks/stacks.h"
#include "shim/streams/graphs.h"
#include "shim/tensors/operands.h"

namespace clwatch::shim::cuda {

using Capture = Runtime::Capture;

[[gnu::hot]] Capture ResolveStream(Invocation& call, Runtime::Stream handle) {
  // The legacy stream is never captured, though a capture of another can close it.
  const bool is_open = handle == call.runtime.Legacy() && !call.table.HasCaptures();
  const Capture capture = is_open ? Capture::kOff : call.runtime.CaptureOf(handle);
  return capture != Capture::kOff || call.FindStream(handle) ? capture : Capture::kUnknown;
}

int RecordAsPlainCall(Invocation& call) {
  call.call.Begin(rec::Call{call.info().api, CaptureStack(/*brief=*/true)});
  return call.End(call.Forward());
}

[[gnu::hot]] int Submit(Invocation& call, rec::Enqueue& record, streams::Command& command) {
  streams::Stream& stream = *call.stream;
  command.api = record.api = call.info().api;
  command.kind = record.kind = call.info().command;
  if (record.stack == 0) record.stack = CaptureStack(/*brief=*/true);
  command.stack = record.stack;
  command.blocking = record.blocking;
  command.id = call.call.session().NextId(RecordType::kEnqueue);
  Packer<uint64_t> after;
  streams::Slot* const slot = stream.Open(command, after);
  record.queue = stream.queue();
  record.unfollowed = !slot || !slot->followed;
  record.after = after;
  call.call.Begin(record, command.id);

  if (slot) stream.RecordStart(*slot);
  const int result = call.Forward();
  // A wait for a captured event draws its stream into that capture.
  const bool captured = record.kind == rec::CommandKind::kBarrier && result == 0 &&
                        call.runtime.CaptureOf(stream.handle()) == Capture::kOn;
  const bool enqueued = result == 0 && !captured;
  const int error = slot && enqueued ? stream.RecordEnd(*slot) : 0;
  if (slot && !enqueued) stream.Close(*slot, streams::Slot::State::kDropped);
  call.End(result, record.kind == rec::CommandKind::kBarrier ? 0 : call.Get(Field::event));
  if (slot && enqueued) {
    stream.CloseRecorded(*slot, error);
  } else if (slot && captured) {
    DoneWriter(stream.queue()).Add(command.id, rec::kComplete);
  } else if (result == 0) {
    DoneWriter(stream.queue()).EndUnfollowed(command.id);
    streams::NoteUnfollowedWork();
  }
  return result;
}

namespace {

// For a command that is no kernel, whose arguments are recorded as they are.
int SubmitWithValues(Invocation& call, rec::Enqueue record, uint64_t* id = nullptr) {
  Packer<rec::Value> values;
  call.AddValues(values);
  record.values = values;
  streams::Command command;
  if (record.bytes != 0)
    command.work =
        LaunchPicker::WorkOf(record.bytes << 16 ^ static_cast<uint64_t>(call.info().api));
  const int result = Submit(call, record, command);
  if (id) *id = command.id;
  return result;
}

int CaptureTransfer(Invocation& call) {
  if (const int result = RecordAsPlainCall(call)) return result;
  Operands ends;
  for (const Word end : {call.Get(Field::from), call.Get(Field::to)})
    ends.Add(reinterpret_cast<const char*>(&end), sizeof end);
  const Runtime::Stream stream = call.stream_handle();
  OfSession<streams::Graphs>().SetKernel({call.runtime.CaptureGraph(stream)},
                                         call.runtime.LastCapturedNode(stream), {},
                                         ends.WriteCaptured(0, CaptureStack(/*brief=*/true)));
  return 0;
}

int Transfer(Invocation& call, bool blocking) {
  const Capture capture = ResolveStream(call, call.stream_handle());
  if (capture == Capture::kOn) return CaptureTransfer(call);
  if (capture != Capture::kOff) return RecordAsPlainCall(call);
  const uint64_t bytes =
      call.Get(Field::size) + 2 * call.Get(Field::shorts) + 4 * call.Get(Field::words);
  Packer<rec::Access> accesses;
  if (call.Has(Field::from)) accesses.Add({call.Get(Field::from), 0, bytes, rec::Access::kRead});
  if (call.Has(Field::to)) accesses.Add({call.Get(Field::to), 0, bytes, rec::Access::kWrite});
  uint64_t id = 0;
  const int result =
      SubmitWithValues(call, {.blocking = blocking, .bytes = bytes, .accesses = accesses}, &id);
  if (ReadBacks* read_backs = result == 0 ? ReadBacks::Of(call) : nullptr)
    read_backs->OnCopy(call, id, blocking);
  if (EarlyReads* early_reads = result == 0 && !blocking ? EarlyReads::Of(call) : nullptr)
    early_reads->OnCopy(call, id);
  return result;
}

struct HostCallback {
  Word function, user_data;
  rec::CallbackBegin begin;

  // Its function takes `leading`, and then its user's data.
  template <typename... Leading>
  static void Run(Leading... leading, void* self) {
    const HostCallback callback = *static_cast<HostCallback*>(self);
    delete static_cast<HostCallback*>(self);
    Write(callback.begin);
    {
      const UnrecordedScope own_code(false);
      reinterpret_cast<void (*)(Leading..., void*)>(callback.function)(
          leading..., reinterpret_cast<void*>(callback.user_data));
    }
    Write(rec::CallbackEnd{});
  }
};

void RunHostFunction(void* self) { HostCallback::Run<>(self); }
void RunStreamCallback(void* stream, int status, void* self) {
  HostCallback::Run<void*, int>(stream, status, self);
}

}  // namespace

int handlers::Copy(Invocation& call) { return Transfer(call, false); }
int handlers::BlockingCopy(Invocation& call) { return Transfer(call, true); }

// One that is captured runs any number of times, and is left as it is.
int handlers::HostFunction(Invocation& call) {
  if (ResolveStream(call, call.stream_handle()) != Capture::kOff || call.Get(Field::callback) == 0)
    return RecordAsPlainCall(call);
  Packer<rec::Value> values;
  call.AddValues(values);
  rec::Enqueue record{.stack = CaptureStack(/*brief=*/true), .values = values};
  auto* const callback = new HostCallback{call.Get(Field::callback),
                                          call.Get(Field::user_data),
                                          {call.info().api, record.stack, call.stream->queue()}};
  call.Set(Field::callback, call.Has(Field::flags) ? reinterpret_cast<Word>(&RunStreamCallback)
                                                   : reinterpret_cast<Word>(&RunHostFunction));
  call.Set(Field::user_data, ToHandle(callback));
  streams::Command command;
  const int result = Submit(call, record, command);
  if (result != 0) delete callback;
  return result;
}

int handlers::Order(Invocation& call) {
  if (ResolveStream(call, call.stream_handle()) != Capture::kOff) return RecordAsPlainCall(call);
  const bool waits_for_event =
      call.Has(Field::event) && call.info().command == rec::CommandKind::kBarrier;
  Packer<Handle> waits;
  if (waits_for_event) waits.Add(call.Get(Field::event));
  uint64_t id = 0;
  const int result = SubmitWithValues(call, {.waits = waits}, &id);
  if (result == 0 && call.Has(Field::event) && !waits_for_event)
    OfSession<Events>().OnRecorded(call.Get(Field::event), {call.stream, id});
  return result;
}

// For the obsolete launches, whose stream and sizes are not among their parameters.
int handlers::UnfollowedWork(Invocation& call) {
  const int result = Plain(call);
  streams::NoteUnfollowedWork();
  return result;
}

}  // namespace clwatch::shim::cuda
