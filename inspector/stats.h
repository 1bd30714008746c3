// A section of `clinspect stats`. To add one, write a file with a listener that makes a table:
//
//   class Things : public StatsSection {
//    public:
//     void OnCommandEnd(const Process& process, const Command& command) override { ... }
//     Table Result(const Engine& engine) override { ... }
//   };
//   const RegisterStats<Things> kThings("things", "Things", 50);
#pragma once

#include <optional>

#include "analysis/engine.h"
#include "report/table.h"
#include "trace/schema/history.h"

namespace clwatch {

class StatsSection : public Listener {
 public:
  // After the last record. The text leaves out a table without rows.
  virtual Table Result(const Engine& engine) = 0;
};

struct StatsSectionInfo {
  std::string key;    // In JSON.
  std::string title;  // In text.
  int order;
  HookSet hooks;
  std::unique_ptr<StatsSection> (*make)();
};

std::vector<StatsSectionInfo>& StatsSections();

template <typename T>
struct RegisterStats {
  RegisterStats(const char* key, const char* title, int order) {
    const auto make = []() -> std::unique_ptr<StatsSection> { return std::make_unique<T>(); };
    StatsSections().push_back({key, title, order, HookSet::Of<T>(), make});
  }
};

struct Durations : rec::Times {
  // Appends "total", "mean", "min" and "max", which are empty if nothing was timed.
  static void AddColumns(Table& table);
  // `whole` replaces the total, where only some were timed.
  void AddCells(std::vector<Table::Cell>& row, std::optional<Nanos> whole = {}) const;
};

}  // namespace clwatch
