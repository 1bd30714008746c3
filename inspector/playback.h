// What the subcommands share: open the traces named, or the latest, and play them into an engine.
#pragma once

#include <set>

#include "analysis/engine.h"
#include "cli/command.h"
#include "inspector/large_job.h"
#include "trace/store/trace_reader.h"

namespace clwatch {

using TracePaths = std::vector<std::filesystem::path>;

// The positional TRACE..., and --json.
cli::Option TraceOption();
cli::Option JsonOption();

// Those given for TraceOption, or else the latest trace. Throws TraceError if there is none.
TracePaths TracesNamed(const cli::Arguments& arguments);

// Reads a process again for a few commands, which is cheaper than keeping every one.
std::map<uint64_t, CommandRef> FindCommands(const ProcessFiles& files, std::set<uint64_t> ids);

// Those of `paths`, to be read from a late checkpoint on.
std::vector<ProcessFiles> RecentHistory(const TracePaths& paths);

class Playback {
 public:
  // How much is read: all that is left, or only what follows a late checkpoint; and that of
  // all processes, or of those that ChooseTraces picks.
  enum class Reach : uint8_t { kAll, kRecent, kNeeded };

  // Both throw TraceError for a path that holds no trace.
  explicit Playback(const cli::Arguments& arguments, Engine::Rules rules = Engine::Rules::kAll);
  explicit Playback(TracePaths paths, Engine::Rules rules = Engine::Rules::kAll,
                    Reach reach = Reach::kAll);

  // Attach listeners before Run. Its processes are numbered as files() is.
  Engine& engine() { return engine_; }
  const Engine& engine() const { return engine_; }

  // Feeds the records, up to `until` if that is given, and finishes the engine. Throws TraceError
  // if not one record can be read.
  void Run(std::optional<Nanos> until = std::nullopt);

  // For a command that prints as it goes.
  void HideProgress() { show_progress_ = false; }

  // As they were given, and where they are read: a pack lies unpacked elsewhere.
  const TracePaths& names() const { return names_; }
  const TracePaths& paths() const { return paths_; }
  const std::vector<ProcessFiles>& files() const { return reader_.processes(); }
  const SkippedTraces& skipped() const { return chosen_.skipped; }
  std::vector<std::string> Damage() const { return reader_.Damage(); }
  uint64_t DroppedAfterCheck() const { return reader_.DroppedAfterCheck(); }
  // Says on stderr what is missing from the trace, for a command whose output has no place for it.
  void WarnOfGaps() const;
  // The same, but not of history that has become totals.
  void WarnOfLosses() const;

 private:
  void FeedVerdict(size_t process);

  TracePaths names_, paths_;
  ChosenTraces chosen_;
  TraceReader reader_;
  Engine engine_;
  bool show_progress_ = true;
};

}  // namespace clwatch
