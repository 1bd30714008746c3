// Writes a timeline as Trace Event JSON while the trace is played, in bounded memory.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "analysis/memory/ledger.h"
#include "analysis/pace/step_tracker.h"
#include "inspector/output_file.h"
#include "report/symbolizer.h"
#include "report/timeline/timeline.h"

namespace clwatch {

class TraceEventWriter : private TimelineSink {
 public:
  // Attaches itself, so make it before the first record.
  TraceEventWriter(Engine& engine, OutputFile& file);
  TraceEventWriter(const TraceEventWriter&) = delete;
  TraceEventWriter& operator=(const TraceEventWriter&) = delete;

  // Call once, after Engine::Finish.
  void Finish();

 private:
  // Where an event stands. Without a thread, it belongs to the whole process.
  struct Place {
    uint64_t pid = 0, tid = 0;
    Nanos time = 0;
  };
  struct Ended {
    size_t process = 0;
    uint64_t command = 0;
    Place place;
  };

  void OnSpan(const Process& process, const Lane& lane, const Span& span) override;
  void OnDepth(const Process& process, uint64_t commands) override;
  void OnWait(const Lane& waiter, const Lane& awaited) override;

  uint64_t PidOf(const Process& process);
  uint64_t TidOf(const Process& process, const Lane& lane);
  const std::string& ArgumentsOf(const Process& process, const Span& span);
  void WriteArrows(const Process& process, const Span& span, const Place& place);
  void WriteCounters();
  void WriteFinding(const Finding& finding);

  // `name` is a JSON string; `rest` is further members, each after a comma.
  void Event(char phase, std::string_view name, const Place& place, std::string_view rest);
  void Arrow(std::string_view name, const Place& from, const Place& to);

  Engine& engine_;
  OutputFile& file_;
  Timeline timeline_;
  MemoryLedger memory_;
  StepTracker steps_;
  Symbolizer symbolizer_;

  std::string line_;
  uint64_t events_ = 0, arrows_ = 0;
  std::map<size_t, uint64_t> pids_;  // By process.
  std::set<uint64_t> pids_taken_;
  std::unordered_map<size_t, Place> lanes_;  // The beginning of the last span of each.
  std::map<std::tuple<size_t, StackId, uint32_t>, std::string> arguments_;
  std::vector<Ended> ended_;  // The latest commands, by their id modulo its size.
  // Commands placed before one that they waited for, by its process and id.
  std::multimap<std::pair<size_t, uint64_t>, Place> waiters_;
};

}  // namespace clwatch
