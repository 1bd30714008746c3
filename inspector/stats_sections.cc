// The sections of `clinspect stats` that every OpenCL trace has. All but queues add up processes.
#include <map>

#include "inspector/stats.h"
#include "report/device_total.h"
#include "report/sentences.h"

namespace clwatch {
namespace {

// Past this many rows of a table, new ones are not told apart.
constexpr size_t kMaxRows = 50'000;

struct Tally {
  uint64_t count = 0, completed = 0, failed = 0, bytes = 0, timed_bytes = 0;
  Durations times;
  DeviceTotal on_device;
  DeviceTotal::Sum sum;  // Set by Ranked.

  void End(const Process& process, const Command& command) {
    if (command.outcome == Command::Outcome::kRejected) --count;
    if (command.outcome == Command::Outcome::kFailed) ++failed;
    if (command.outcome != Command::Outcome::kCompleted) return;
    ++completed;
    bytes += command.shape->bytes;
    on_device.Add(process, command);
    if (!command.timed()) return;
    times.Add(command.duration);
    timed_bytes += command.shape->bytes;
  }

  void Add(const Process& process, const PastCommands& past) {
    count += past.completed + past.failed;
    completed += past.completed;
    failed += past.failed;
    bytes += past.moved;
    timed_bytes += past.moved_timed;
    times.Add(past.times);
    on_device.Add(process, past);
  }

  // Calls have no device time, and all of them are timed.
  Nanos total() const { return std::max(times.total, sum.time); }
};

// Says how far a total can be trusted. The text has the column only if some total is not exact.
class AccuracyColumn {
 public:
  explicit AccuracyColumn(Table& table) : table_(table), index_(table.columns.size()) {
    table.columns.push_back({"accuracy", ""});
  }

  // Appends its cell to the last row.
  void AddCell(const Durations& times, const DeviceTotal::Sum& sum) {
    Table::Cell& cell = table_.rows.back().emplace_back();
    if (times.count == 0) return;
    cell = std::string(sum.Accuracy());
    if (sum.estimated || sum.upper_bound) table_.columns[index_].title = "accuracy";
  }

 private:
  Table& table_;
  const size_t index_;
};

// The entries that took longest first, and then the most frequent.
template <typename Key>
std::vector<std::pair<Key, Tally>> Ranked(const std::map<Key, Tally>& tallies) {
  std::vector<std::pair<Key, Tally>> ranked(tallies.begin(), tallies.end());
  std::erase_if(ranked, [](const auto& entry) { return entry.second.count == 0; });
  for (auto& [key, tally] : ranked) tally.sum = tally.on_device.Result();
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
    return std::pair(a.second.total(), a.second.count) >
           std::pair(b.second.total(), b.second.count);
  });
  return ranked;
}

class Calls : public StatsSection {
 public:
  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    Tally& tally = tallies_[call.api];
    tally.times.Add(process.now - call.begin);
    if (result.result != 0) ++tally.failed;
  }

  void OnOtherRecord(const Process&, const Record& record) override {
    if (record.type != RecordType::kDropped) return;
    for (const auto& [api, failed, times] : record.As<rec::Dropped>().times) {
      Tally& tally = tallies_[InfoOf(api).api];
      tally.times.Add(times);
      tally.failed += failed;
    }
  }

  Table Result(const Engine& engine) override {
    std::map<Api, Tally> used = tallies_;
    for (const Process* process : engine.processes()) {
      for (const auto& [api, count] : process->calls.List()) used[api].count += count;
    }
    Table table = {.columns = {{"name", "call"}, {"count", "count"}, {"failed", "failed"}}};
    Durations::AddColumns(table);
    for (const auto& [api, tally] : Ranked(used)) {
      table.rows.push_back({std::string(InfoOf(api).name), tally.count, tally.failed});
      tally.times.AddCells(table.rows.back());
    }
    return table;
  }

 private:
  std::map<Api, Tally> tallies_;
};

class Kernels : public StatsSection {
 public:
  void OnEnqueue(const Process&, const Command& command, const rec::Enqueue&) override {
    if (command.shape->kind == rec::CommandKind::kKernel) ++TallyOf(*command.shape).count;
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    if (command.shape->kind == rec::CommandKind::kKernel)
      TallyOf(*command.shape).End(process, command);
  }

  void OnPastCommands(const Process& process, const PastCommands& past) override {
    if (past.shape->kind == rec::CommandKind::kKernel) TallyOf(*past.shape).Add(process, past);
  }

  Table Result(const Engine&) override {
    const bool some_untimed = std::ranges::any_of(tallies_, [](const auto& entry) {
      return entry.second.times.count != entry.second.completed;
    });
    Table table = {.columns = {{"name", ""},
                               {"count", "launches"},
                               {"completed", "completed"},
                               {"failed", ""},
                               {"timed", some_untimed ? "timed" : ""}}};
    Durations::AddColumns(table);
    AccuracyColumn accuracy(table);
    // Names come after the figures, since one can be wider than the terminal.
    table.columns.push_back({"short_name", "kernel"});
    table.columns.push_back({"build_options", "build options"});
    for (const auto& [key, tally] : Ranked(tallies_)) {
      table.rows.push_back(
          {std::get<0>(key), tally.count, tally.completed, tally.failed, tally.times.count});
      tally.times.AddCells(table.rows.back(), tally.total());
      accuracy.AddCell(tally.times, tally.sum);
      table.rows.back().emplace_back(std::get<3>(key));
      table.rows.back().emplace_back(std::get<1>(key));
    }
    return table;
  }

 private:
  // Name, options, source and short name.
  using Key = std::tuple<std::string, std::string, uint64_t, std::string>;

  Tally& TallyOf(const Shape& shape) {
    if (!shape.variant) return tallies_[{shape.Name(), "", 0, shape.Name()}];
    if (const auto known = by_variant_.find(shape.variant); known != by_variant_.end()) {
      return *known->second;
    }
    if (by_variant_.size() == kMaxRows) return tallies_[{"(others)", "", 0, "(others)"}];
    const Variant& variant = *shape.variant;
    Tally& tally =
        tallies_[{variant.name, variant.build_options, variant.source->hash, variant.ShortName()}];
    by_variant_[shape.variant] = &tally;
    return tally;
  }

  std::map<Key, Tally> tallies_;
  // Weak, so as not to keep every source.
  std::map<std::weak_ptr<const Variant>, Tally*, std::owner_less<>> by_variant_;
};

class Transfers : public StatsSection {
 public:
  void OnEnqueue(const Process&, const Command& command, const rec::Enqueue&) override {
    if (command.shape->kind == rec::CommandKind::kTransfer) ++tallies_[command.shape->api].count;
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    if (command.shape->kind == rec::CommandKind::kTransfer)
      tallies_[command.shape->api].End(process, command);
  }

  void OnPastCommands(const Process& process, const PastCommands& past) override {
    if (past.shape->kind == rec::CommandKind::kTransfer)
      tallies_[past.shape->api].Add(process, past);
  }

  Table Result(const Engine&) override {
    Table table = {.columns = {{"name", "transfer"},
                               {"count", "count"},
                               {"completed", "completed"},
                               {"bytes", "bytes"},
                               {"bytes_per_second", "per second"}}};
    Durations::AddColumns(table);
    AccuracyColumn accuracy(table);
    for (const auto& [api, tally] : Ranked(tallies_)) {
      Table::Cell rate;
      if (tally.times.total > 0 && tally.timed_bytes != 0) {
        const double per_second = 1e9 * tally.timed_bytes / tally.times.total;
        rate = Table::Size{static_cast<uint64_t>(std::min(per_second, 1e18))};
      }
      table.rows.push_back({std::string(InfoOf(api).name), tally.count, tally.completed,
                            Table::Size{tally.bytes}, rate});
      tally.times.AddCells(table.rows.back(), tally.total());
      accuracy.AddCell(tally.times, tally.sum);
    }
    return table;
  }

 private:
  std::map<Api, Tally> tallies_;
};

class Queues : public StatsSection {
 public:
  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    Use& use = UseOf(process, *command.queue);
    ++use.tally.count;
    use.deepest = std::max<uint64_t>(use.deepest, command.queue->depth);
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    UseOf(process, *command.queue).tally.End(process, command);
  }

  void OnPastCommands(const Process& process, const PastCommands& past) override {
    Use& use = past.queue != nullptr ? UseOf(process, *past.queue) : uses_[{process.index, 0}];
    use.tally.Add(process, past);
    use.deepest = std::max(use.deepest, past.deepest);
  }

  Table Result(const Engine& engine) override {
    Table table = {.columns = {{"pid", "pid"},
                               {"id", QueueTermOf(engine.processes())},
                               {"order", "order"},
                               {"count", "commands"},
                               {"completed", "completed"},
                               {"max_depth", "deepest"},
                               {"busy_ns", "busy"}}};
    AccuracyColumn accuracy(table);
    table.columns.push_back({"device", "device"});
    for (const auto& [key, use] : uses_) {
      const Durations& times = use.tally.times;
      const DeviceTotal::Sum busy = use.tally.on_device.Result();
      table.rows.push_back({uint64_t{engine.process(key.first).pid}, key.second,
                            use.out_of_order ? "out-of-order" : "in-order", use.tally.count,
                            use.tally.completed, use.deepest,
                            times.count == 0 ? Table::Cell() : Table::Duration{busy.time}});
      accuracy.AddCell(times, busy);
      table.rows.back().emplace_back(use.device);
    }
    return table;
  }

 private:
  struct Use {
    std::string device;
    bool out_of_order = false;
    uint64_t deepest = 0;
    Tally tally;
  };

  // Queues past the limit, and those that ended in dropped history, count as their process's queue
  // 0.
  Use& UseOf(const Process& process, const Queue& queue) {
    std::pair key(process.index, queue.id);
    if (uses_.size() >= kMaxRows && !uses_.contains(key)) key.second = 0;
    const auto [entry, added] = uses_.try_emplace(key);
    if (added) entry->second = {queue.device->name, queue.out_of_order};
    return entry->second;
  }

  std::map<std::pair<size_t, uint64_t>, Use> uses_;
};

const RegisterStats<Kernels> kKernels("kernels", "Kernels, by device time", 10);
const RegisterStats<Transfers> kTransfers("transfers", "Transfers, by device time", 20);
const RegisterStats<Queues> kQueues("queues", "Commands, by where they were enqueued", 30);
const RegisterStats<Calls> kCalls("calls", "Calls, by time on the host", 90);

}  // namespace
}  // namespace clwatch
