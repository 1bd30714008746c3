#include "shim/streams/stream_table.h"

#include "shim/session.h"

namespace clwatch::shim::streams {

StreamRef StreamTable::Find(const Runtime* runtime, Runtime::Place place, Runtime::Stream handle) {
  constexpr size_t kMaxStreams = 1024;
  std::unique_lock lock(mutex_);
  std::tuple key(runtime, place, handle);
  if (all_.size() >= kMaxStreams && !by_handle_.contains(key)) key = {};
  const StreamRef known = by_handle_[key];
  lock.unlock();
  if (known && known->Lives()) return known;

  if (!observed_.exchange(true)) session_.observer().Add(*this);
  const bool timed = session_.settings().mode != rec::Mode::kUntimed;
  const auto fresh = std::make_shared<Stream>(std::get<0>(key), place, handle, timed);
  lock.lock();
  if (by_handle_[key] != known) return by_handle_[key];
  Write(rec::Queue{fresh->queue()}, session_.NextId(RecordType::kQueue));
  return by_handle_[key] = all_.emplace_back(fresh);
}

void StreamTable::LetGo() {
  let_go_ = true;
  if (!session_.exiting()) session_.observer().LookNow();
}

Observed::Sight StreamTable::Look(Nanos now) {
  const bool let_go = let_go_.exchange(false);
  std::unique_lock lock(mutex_);
  const std::vector<StreamRef> all = all_;
  lock.unlock();
  Sight sight = Sight::kIdle;
  for (const StreamRef& stream : all) sight = std::max(sight, stream->Look(now, let_go));
  return sight;
}

}  // namespace clwatch::shim::streams
