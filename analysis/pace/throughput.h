// How many commands each process completes over time, thinned history included. Attach one to an
// engine.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "analysis/listener.h"
#include "base/series.h"

namespace clwatch {

class Throughput : public Listener {
 public:
  struct Stretch {
    Nanos begin = 0, duration = 0;
    uint64_t commands = 0;

    double PerSecond() const { return 1e9 * static_cast<double>(commands) / duration; }
  };

  void OnCommandEnd(const Process& process, const Command& command) override;
  void OnTrend(const Process& process, rec::Trend::Of what, const Device*,
               const Series& series) override;

  // The whole run in `count` equal stretches; none if it has completed no command.
  std::vector<Stretch> Of(const Process& process, size_t count) const;

 private:
  std::map<size_t, Series> completed_;  // So far, by process.
};

}  // namespace clwatch
