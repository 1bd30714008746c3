#include "inspector/replay/planner.h"

#include "inspector/playback.h"
#include "inspector/replay/plan_builder.h"

namespace clwatch::replay {
namespace {

class CommandFinder : public Listener {
 public:
  explicit CommandFinder(const std::set<uint64_t>& ids) : ids_(ids) {}

  // At its enqueue, the commands that write its inputs may not have ended yet.
  void OnCommandEnd(const Process& process, const Command& command) override {
    if (ids_.contains(command.id)) found[command.id] = Snapshot(process, command);
  }

  std::map<uint64_t, CommandRef> found;

 private:
  const std::set<uint64_t>& ids_;
};

std::pair<bool, uint64_t> Interest(const Process& process, const PlanBuilder& builder) {
  const bool exited = process.end && process.end->how == rec::End::How::kExited;
  return {!exited && process.commands.size() != 0, builder.CommandCount(process)};
}

}  // namespace

Planned PlanFromTrace(const std::vector<std::filesystem::path>& paths,
                      std::optional<uint64_t> pid) {
  Playback playback(paths, Engine::Rules::kNone);
  PlanBuilder builder;
  playback.engine().Attach(builder);
  playback.Run();
  playback.WarnOfGaps();

  const Process* chosen = nullptr;
  for (const Process* process : playback.engine().processes()) {
    if (pid && process->pid != *pid) continue;
    if (!chosen || Interest(*process, builder) > Interest(*chosen, builder)) chosen = process;
  }
  if (chosen == nullptr) {
    throw TraceError(paths.front().string() + " has no process " + std::to_string(pid.value_or(0)));
  }
  Planned planned;
  for (const Process* process : playback.engine().processes()) {
    if (process == chosen || builder.CommandCount(*process) == 0) continue;
    planned.other_pids.push_back(process->pid);
  }
  planned.plan = builder.Take(*chosen);
  planned.plan.files = playback.files()[chosen->index];
  planned.plan.files.folder = std::filesystem::absolute(planned.plan.files.folder / ".");
  return planned;
}

std::map<uint64_t, CommandRef> FindCommands(const Plan& plan, const std::set<uint64_t>& ids) {
  if (ids.empty()) return {};
  TraceReader reader(std::vector<ProcessFiles>{plan.files});
  Engine engine(Engine::Rules::kNone);
  CommandFinder finder(ids);
  engine.Attach(finder);
  const Process& process = engine.process(engine.AddProcess());
  while (const Record* record = finder.found.size() < ids.size() ? reader.Next() : nullptr) {
    engine.Feed(process.index, *record);
  }
  for (const uint64_t id : ids) {
    if (const Command* command = process.commands.Find(id)) finder.OnCommandEnd(process, *command);
  }
  return std::move(finder.found);
}

}  // namespace clwatch::replay
