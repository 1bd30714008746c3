#include "inspector/playback.h"

#include <cstdio>

#include "analysis/job/pieces.h"
#include "base/printable.h"
#include "base/units.h"
#include "cli/terminal.h"
#include "inspector/pack/archive.h"
#include "trace/history/checkpoints.h"

namespace clwatch {
namespace {

constexpr uint64_t kRecordsBetweenUpdates = 1 << 14;

void Warn(const std::string& text) {
  std::fprintf(stderr, "clinspect: %s\n", Printable(text).c_str());
}

struct CommandFinder : Listener {
  // At its enqueue, the commands that write its inputs may not have ended yet.
  void OnCommandEnd(const Process& process, const Command& command) override {
    if (wanted.erase(command.id) != 0) found[command.id] = Snapshot(process, command);
  }
  std::set<uint64_t> wanted;
  std::map<uint64_t, CommandRef> found;
};

ChosenTraces TracesWithin(Playback::Reach reach, const TracePaths& paths) {
  ChosenTraces chosen{FindAllProcesses(paths)};
  if (reach == Playback::Reach::kNeeded) chosen = ChooseTraces(std::move(chosen.processes));
  if (reach != Playback::Reach::kAll) StartFromCheckpoints(chosen.processes);
  return chosen;
}

}  // namespace

std::map<uint64_t, CommandRef> FindCommands(const ProcessFiles& files, std::set<uint64_t> ids) {
  ids.erase(0);
  TraceReader reader(std::vector<ProcessFiles>{files});
  Engine engine(Engine::Rules::kNone);
  CommandFinder finder;
  finder.wanted = ids;
  engine.Attach(finder);
  const Process& process = engine.process(engine.AddProcess());
  while (const Record* record = finder.wanted.empty() ? nullptr : reader.Next()) {
    engine.Feed(process.index, *record);
  }
  for (const uint64_t id : ids) {
    if (const Command* command = process.commands.Find(id)) finder.OnCommandEnd(process, *command);
  }
  return std::move(finder.found);
}

cli::Option TraceOption() {
  return {.name = "trace",
          .value = "TRACE",
          .help =
              "a trace folder, one process's file in it, or a pack; several are merged (default: "
              "$CLWATCH_DIR, or else the latest trace)",
          .many = true};
}

cli::Option JsonOption() { return {.name = "--json", .help = "write JSON, for scripts"}; }

TracePaths TracesNamed(const cli::Arguments& arguments) {
  const std::vector<std::string> named = arguments.All("trace");
  if (!named.empty()) return {named.begin(), named.end()};
  if (const auto latest = LatestTrace()) return {*latest};
  throw TraceError("no trace in " + StateFolder().string() +
                   ": record one with `clwatch run -- PROGRAM`, or name its folder");
}

Playback::Playback(const cli::Arguments& arguments, Engine::Rules rules)
    : Playback(TracesNamed(arguments), rules) {}

std::vector<ProcessFiles> RecentHistory(const TracePaths& paths) {
  std::vector<ProcessFiles> processes = FindAllProcesses(paths);
  StartFromCheckpoints(processes);
  return processes;
}

Playback::Playback(TracePaths paths, Engine::Rules rules, Reach reach)
    : names_(std::move(paths)),
      paths_(Unpacked(names_)),
      chosen_(TracesWithin(reach, paths_)),
      reader_(chosen_.processes),
      engine_(rules) {}

void Playback::Run(std::optional<Nanos> until) {
  cli::ProgressBar progress("reading the trace");
  uint64_t count = 0;
  bool readable = false;
  while (const Record* record = reader_.Next()) {
    readable = readable || (record->type != RecordType::kLoss && record->type != RecordType::kEnd);
    if (until && record->time > *until) break;
    if (record->type == RecordType::kEnd) FeedVerdict(reader_.process());
    engine_.Feed(reader_.process(), *record);
    if (++count % kRecordsBetweenUpdates == 0 && show_progress_)
      progress.Update(reader_.Progress());
  }
  if (!readable) {
    const std::vector<std::string> damage = reader_.Damage();
    throw TraceError("no record can be read from " + names_.front().string() +
                     (damage.empty() ? "" : ": " + damage.front()));
  }
  engine_.Finish();
}

void Playback::FeedVerdict(size_t process) {
  const auto verdict = chosen_.verdicts.find(files()[process].stem);
  if (verdict == chosen_.verdicts.end()) return;
  for (const std::string& piece : job::SplitIntoPieces(verdict->second))
    engine_.Feed(process, {.type = RecordType::kJobVerdict, .payload = piece});
}

void Playback::WarnOfLosses() const {
  for (const std::string& line : Damage()) Warn(line);
  for (const Process* process : engine_.processes()) {
    if (process->lost_records != 0)
      Warn("pid " + std::to_string(process->pid) + " lost " +
           Counted(process->lost_records, "record"));
  }
}

void Playback::WarnOfGaps() const {
  WarnOfLosses();
  for (const Process* process : engine_.processes()) {
    if (process->dropped_until != 0)
      Warn("pid " + std::to_string(process->pid) + " dropped its oldest history for --max-trace");
  }
}

}  // namespace clwatch
