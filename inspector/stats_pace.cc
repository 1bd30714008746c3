// The section of `clinspect stats` that shows how the pace of a long run has changed.
#include <algorithm>
#include <cstdint>

#include "analysis/model/times.h"
#include "analysis/pace/throughput.h"
#include "inspector/stats.h"

namespace clwatch {
namespace {

class Pace : public StatsSection {
 public:
  void OnCommandEnd(const Process& process, const Command& command) override {
    throughput_.OnCommandEnd(process, command);
  }
  void OnTrend(const Process& process, rec::Trend::Of what, const Device* device,
               const Series& series) override {
    throughput_.OnTrend(process, what, device, series);
  }

  Table Result(const Engine& engine) override {
    constexpr size_t kStretches = 12;
    Table table = {.columns = {{"pid", engine.processes().size() > 1 ? "pid" : ""},
                               {"from_ns", "from"},
                               {"completed", "commands"},
                               {"per_second", "per second"}}};
    for (const Process* process : engine.processes()) {
      if (process->dropped_until == 0 && Elapsed(process->started, process->now) < 60 * kSecond)
        continue;
      if (process->dropped_until != 0 && !process->has_totals) continue;
      for (const Throughput::Stretch& stretch : throughput_.Of(*process, kStretches)) {
        const double rate = stretch.PerSecond();
        table.rows.push_back({uint64_t{process->pid},
                              Table::Duration{stretch.begin - process->started}, stretch.commands,
                              rate < 100
                                  ? Table::Cell(rate)
                                  : Table::Cell(static_cast<uint64_t>(std::min(rate, 1e18)))});
      }
    }
    return table;
  }

 private:
  Throughput throughput_;
};

const RegisterStats<Pace> kPace("pace", "Pace, from the start of the run", 40);

}  // namespace
}  // namespace clwatch
