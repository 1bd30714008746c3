// The devices, contexts and streams of one session, each defined at its first use.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "shim/streams/stream.h"

namespace clwatch::shim::streams {

using StreamRef = Stream*;

class StreamTable final : public Observed {
 public:
  explicit StreamTable(Session& session) : session_(session) {}

  // `runtime` is null where the place is not known.
  Context& ContextAt(const Runtime* runtime, Runtime::Place place);
  // Those that have been used, and are not gone.
  std::vector<Context*> Contexts();

  // Each place has default streams of its own.
  StreamRef Find(const Runtime* runtime, Runtime::Place place, Runtime::Stream handle);
  // The stream that a handle means on this thread now; null if the runtime does not know it.
  StreamRef Current(const Runtime& runtime, Runtime::Stream handle);
  // Null if it has not been used.
  StreamRef Retire(Runtime::Stream handle);
  // Handles may mean other streams from here on.
  void Forget(const Context& context);

  // Has the observer destroy our idle events, since the program may reset the device next. Waits
  // briefly for that.
  void LetGo();

  // HIP breaks a capture when it is asked about any event, so then the observer does not ask.
  void CountCapture(const Runtime& runtime, int change);
  bool HasCaptures() const { return captures_.load(std::memory_order_relaxed) > 0; }
  // Has the versions of the libraries written, if any was loaded since the last time.
  void NoticeLibraries();

  Sight Look(Nanos now) override;
  bool Untidy() const override { return has_new_libraries_; }
  void Tidy(const std::atomic<bool>& stop) override;

 private:
  Session& session_;
  std::atomic<bool> observed_ = false, let_go_ = false, has_new_libraries_ = false;
  std::atomic<int> captures_ = 0;
  std::atomic<uint64_t> loads_seen_ = 0;

  std::mutex mutex_;  // Never held in the driver.
  std::map<std::pair<const Runtime*, int>, bool> devices_;
  std::map<std::pair<const Runtime*, Runtime::Place>, Context*> contexts_;
  // By handle, context, and thread if the stream is that thread's own.
  std::map<std::tuple<Runtime::Stream, const Context*, pid_t>, StreamRef> streams_;
};

}  // namespace clwatch::shim::streams
