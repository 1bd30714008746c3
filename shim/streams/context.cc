#include "shim/streams/context.h"

#include <sys/mman.h>

#include <algorithm>

#include "shim/streams/assertions.h"
#include "shim/streams/stream.h"

namespace clwatch::shim::streams {

Context::Context(Session& session, const Runtime* runtime, Runtime::NativeContext native,
                 uint64_t id, Handle device, int device_number)
    : session_(session),
      runtime_(runtime),
      native_(native),
      device_(device),
      device_number_(device_number),
      id_(id),
      mode_(session.settings().mode) {
  if (runtime && runtime->traits().family == ApiFamily::kCuda) RecordAssertions(runtime->library());
  if (device != 0)
    Write(rec::Context{handle(), Packer<Handle>{device}}, session.NextId(RecordType::kContext));
}

// The memory stays ours, so that it can be read whatever becomes of the context.
void Context::MapProgressMarks() {
  constexpr size_t kSize = kMarkedStreams * sizeof *progress_marks_;
  void* const memory =
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return;
  progress_marks_ = static_cast<std::atomic<uint32_t>*>(memory);
  if (const Runtime::ScopedContext current(*runtime_, native_); current)
    marks_on_device_ = runtime_->MapToDevice(memory, kSize);
}

Stream& Context::AddStream(Runtime::Stream handle) {
  if (runtime_ && !marks_tried_.exchange(true)) MapProgressMarks();
  const bool legacy = runtime_ && handle == runtime_->Legacy();
  const bool blocking =
      runtime_ && !legacy && (handle == Runtime::PerThread() || runtime_->IsBlocking(handle));
  const Api maker = runtime_ ? runtime_->traits().stream_maker : Api::kNone;

  std::unique_lock lock(mutex_);
  auto place = std::ranges::find_if(streams_, &Stream::IsSpare);
  if (place == streams_.end()) place = streams_.insert(place, new Stream(*this, streams_.size()));
  Stream& stream = **place;
  stream.Bind(handle, blocking);
  std::erase(blocking_, &stream);
  if (blocking) blocking_.push_back(&stream);
  has_blocking_ = !blocking_.empty();
  if (legacy) legacy_ = &stream;
  lock.unlock();
  Write(rec::Queue{.handle = stream.queue(),
                   .context = this->handle(),
                   .device = device_,
                   .api = maker,
                   .times_are_net = runtime_ && runtime_->traits().knows_event_overhead},
        session_.NextId(RecordType::kQueue));
  return stream;
}

void Context::Fail(int error) {
  const std::lock_guard lock(mutex_);
  if (failed_.exchange(true)) return;
  Packer<uint64_t> suspects;
  for (Stream* stream : streams_) stream->EndBeforeMark(suspects);
  Write(rec::DeviceFault{handle(), error, suspects});
  for (Stream* stream : streams_) stream->EndAll(-error);
}

void Context::Suspend() {
  if (session_.exiting()) return void(++suspended_);
  session_.observer().LookNow();
  ++suspended_;
  session_.observer().LookNow();
}

void Context::MarkGone() {
  if (gone_.exchange(true)) return;
  const std::lock_guard lock(mutex_);
  if (!failed_.exchange(true)) {
    for (Stream* stream : streams_) stream->EndAll(rec::kComplete);
  }
  if (!session_.exiting()) Write(rec::Context{handle()}, session_.NextId(RecordType::kContext));
}

Observed::Activity Context::Look(Nanos now, bool release_events, bool may_query) {
  std::unique_lock lock(mutex_);
  picker_.NextPeriod();
  std::vector<Stream*> busy;
  for (Stream* stream : streams_) {
    if (!failed_ && (!stream->IsEmpty() || release_events)) busy.push_back(stream);
  }
  lock.unlock();
  if (busy.empty() || !runtime_) return Observed::Activity::kIdle;
  if (suspended_ > 0) return Observed::Activity::kBlocked;

  runtime_->PrepareObserver(native_);
  if (!IsAlive()) {
    MarkGone();
    return Observed::Activity::kIdle;
  }
  const Runtime::ScopedContext current(*runtime_, native_);
  Observed::Activity activity = Observed::Activity::kIdle;
  for (Stream* stream : busy) activity = std::max(activity, stream->Look(now, may_query));
  if (release_events && current) DestroySpareEvents(busy);
  return activity;
}

void Context::DestroySpareEvents(const std::vector<Stream*>& streams) {
  std::vector<Runtime::Event> events;
  for (Stream* stream : streams) stream->GiveUpSpareEvents(events);
  std::unique_lock lock(mutex_);
  for (std::vector<Runtime::Event>& spare : spare_events_) {
    events.insert(events.end(), spare.begin(), spare.end());
    spare.clear();
  }
  lock.unlock();
  for (const Runtime::Event event : events) runtime_->Destroy(event);
}

void Context::LendEvents(Slot& slot) {
  const std::lock_guard lock(mutex_);
  std::vector<Runtime::Event>& spare = spare_events_[slot.timed];
  const auto lend = [&spare](Runtime::Event& event) {
    if (spare.empty()) return;
    event = spare.back();
    spare.pop_back();
  };
  lend(slot.end);
  if (slot.has_start) lend(slot.start);
}

void Context::TakeBackEvents(const Slot& slot) {
  for (const Runtime::Event event : {slot.start, slot.end}) {
    if (event) spare_events_[slot.timed].push_back(event);
  }
}

SlotPage* Context::TakePage() {
  if (spare_pages_.empty()) return new SlotPage;
  SlotPage* const page = spare_pages_.back();
  spare_pages_.pop_back();
  return page;
}

}  // namespace clwatch::shim::streams
