// What thinned history adds up to, apart from its commands: calls, levels over time, and the
// changes of site from which steps are counted. Each takes in what an earlier pass has stored.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/series.h"
#include "trace/history/kept_record.h"
#include "trace/schema/history.h"

namespace clwatch {

class CallTally {
 public:
  void Open(Api api) { ++by_row_[RowOf(api)].count; }
  void Close(Api api, Nanos duration, bool failed);
  void Add(const rec::Dropped& stored);
  // Takes out a call whose own records are kept, since a reader counts those.
  void Subtract(const KeptRecord& call);
  void Emit(Packer<rec::CallCount>& counts, Packer<rec::Dropped::CallTimes>& times) const;

 private:
  struct Calls {
    uint64_t count = 0, failed = 0;
    rec::Times times;
  };
  std::vector<Calls> by_row_ = std::vector<Calls>(AllApis().size());
};

class Trends {
 public:
  class Level {
   public:
    void Raise(uint64_t amount) { value_ += amount; }
    void Lower(uint64_t amount) { value_ -= amount; }
    void Plot(Nanos time) { series_.Set(time, value_); }

   private:
    friend class Trends;
    static constexpr size_t kMaxPoints = 256;
    uint64_t value_ = 0;
    Series series_{kMaxPoints};
  };

  // Its address lasts. Past a bound, all devices share one.
  Level& Of(rec::Trend::Of what, uint64_t device = 0);
  // Replaces what has been plotted of that level, and sets it.
  void Restore(const rec::Trend& stored);
  void Emit(const std::function<void(const rec::Trend&)>& write) const;

 private:
  std::map<std::pair<rec::Trend::Of, uint64_t>, Level> levels_;
};

class SiteChanges {
 public:
  void Enqueue(uint32_t site);
  // After this, nothing is emitted until Restore.
  void GiveUp();
  void Restore(const rec::SiteChanges& stored);
  void Emit(const std::function<void(const rec::SiteChanges&)>& write) const;

 private:
  std::unordered_map<uint64_t, uint64_t> counts_;  // By both sites.
  uint32_t last_ = 0;
  bool whole_ = true;
};

}  // namespace clwatch
