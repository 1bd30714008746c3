// The streams of one session, each defined as a queue at its first use.
#pragma once

#include <map>
#include <memory>

#include "shim/streams/stream.h"

namespace clwatch::shim::streams {

using StreamRef = std::shared_ptr<Stream>;

class StreamTable final : public Observed {
 public:
  explicit StreamTable(Session& session) : session_(session) {}

  // Each place has default streams of its own. `runtime` is null where the place is not known.
  StreamRef Find(const Runtime* runtime, Runtime::Place place, Runtime::Stream handle);

  // Has the observer destroy our idle events, since the program may reset the device next. Waits
  // briefly for that.
  void LetGo();

  Sight Look(Nanos now) override;

 private:
  Session& session_;
  std::atomic<bool> observed_ = false, let_go_ = false;
  std::mutex mutex_;  // Never held in the driver.
  std::map<std::tuple<const Runtime*, Runtime::Place, Runtime::Stream>, StreamRef> by_handle_;
  std::vector<StreamRef> all_;
};

}  // namespace clwatch::shim::streams
