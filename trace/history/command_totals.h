// Sums up the commands of thinned history, in a table of bounded size. See rec::CommandTotals.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <unordered_map>

#include "trace/history/kept_record.h"
#include "trace/schema/history.h"

namespace clwatch {

class CommandTotals {
 public:
  // One kernel of one source and build, whichever objects have stood for it.
  struct Kernel {
    uint64_t identity = 0;  // A hash of all that.
    uint64_t id = 0;        // Of its latest object,
    KeptRef definition;     // and what defines that.
    uint64_t program = 0;   // The identity of its program,
    size_t program_size = 0;
  };

  class Row {
   public:
    // Each command is opened, and then either ended or abandoned.
    void Open(uint64_t depth_of_queue);
    void End(bool failed, Nanos running_for);
    void Abandon() { --unfinished_; }
    // For the command that has just completed.
    void AddTime(Nanos duration);

    rec::CommandKind kind() const { return totals_.kind; }
    uint64_t completed() const { return totals_.completed; }

   private:
    friend class CommandTotals;
    static constexpr size_t kLatest = 16;

    void Remember(Nanos duration) { latest_[remembered_++ % kLatest] = duration; }
    void Add(const rec::CommandTotals& other);
    void Describe(const std::function<void(rec::CommandTotals)>& use) const;

    rec::CommandTotals totals_;  // Without its lists.
    std::string global_, local_;
    std::array<Nanos, kLatest> latest_{};
    uint64_t remembered_ = 0;
    Kernel* kernel_ = nullptr;
    uint64_t unfinished_ = 0;
    uint64_t used_at_ = 0;
  };

  // Tells whether the process still has the queue or kernel with an id.
  using IsAlive = std::function<bool(RecordType, uint64_t)>;

  // The row for the command that `key` describes, up to `merged`. `kernel` may be null. The address
  // lasts while the row has an unfinished command.
  Row& RowOf(const rec::CommandTotals& key, const Kernel* kernel);
  // Adds totals that were stored earlier.
  void Add(const rec::CommandTotals& stored, const Kernel* kernel) {
    RowOf(stored, kernel).Add(stored);
  }

  bool NeedsShrinking() const { return rows_.size() > shrink_at_; }
  // Merges the rows that were used longest ago: first by kernel, and then by call.
  void Shrink(const IsAlive& is_alive);

  void ForEachDefinition(const std::function<void(const KeptRef&)>& visit) const;
  // The one that was used longest ago comes first.
  void Emit(const std::function<void(const rec::CommandTotals&)>& write) const;

 private:
  static constexpr size_t kMaxRows = 8192;

  std::unordered_map<uint64_t, Row> rows_;        // By a hash of their key.
  std::unordered_map<uint64_t, Kernel> kernels_;  // By identity.
  uint64_t uses_ = 0;
  size_t shrink_at_ = 2 * kMaxRows;
};

// Combines hashes.
constexpr uint64_t Mixed(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

}  // namespace clwatch
