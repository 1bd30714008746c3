#include "analysis/tracking/script_sites.h"

#include <functional>
#include <string>

#include "analysis/apis/frameworks.h"

namespace clwatch {
namespace {

constexpr size_t kMaxScriptWorkers = 1024, kMaxScriptPaths = 65536;

}  // namespace

void ScriptSites::Place(const Process& process, Command& command) {
  const Shape& shape = *command.shape;
  if (!shape.by_script && last_site_ == 0) return;
  if (!shape.by_script && command.thread != leader_) {
    if (workers_.size() == kMaxScriptWorkers) workers_.clear();
    workers_.insert(command.thread);
  }
  if (!shape.by_script || (command.thread != leader_ && workers_.contains(command.thread))) {
    command.after_script = last_site_;
    command.step = last_step_;
    return;
  }
  // Once the main thread has enqueued, one that feeds it or logs for it is not followed.
  if (leader_ == process.pid && command.thread != leader_) return;
  leader_ = command.thread;
  if (shape.stack != last_site_) last_step_ = Visit(process, shape.stack);
  last_site_ = shape.stack;
  command.step = last_step_;
}

void ScriptSites::Restore(const Process& process, const rec::SiteChanges& changes) {
  for (auto& [line, visits] : visits_) visits = 0;
  for (const auto& [from, to, count] : changes.changes) {
    last_path_ = &PathOf(process, from);
    Visit(process, to, count);
  }
  last_step_ = Visit(process, changes.last, /*times=*/0);
  if (last_path_->empty()) return;
  leader_ = process.pid;
  last_site_ = changes.last;
}

const ScriptSites::Path& ScriptSites::PathOf(const Process& process, StackId site) {
  static const Path none;
  if (const auto* found = paths_.Find(site)) return **found;
  const StackRef stack = process.StackOf(site);
  if (!stack || paths_.size() == kMaxScriptPaths) return none;
  Path& path = *(paths_[site] = std::make_unique<Path>());
  uint64_t hash = 0;
  for (size_t i = stack->script.size(); i-- > 0;) {
    const NamedLine& frame = stack->script[i];
    if (IsModuleMethod(frame.function)) break;
    // Which of a package's frames are recorded depends on the depth of the stack.
    if (!IsOwnScript(frame)) continue;
    hash = (hash + std::hash<std::string>()(frame.file) + frame.line) * 0x9e3779b97f4a7c15;
    path.push_back({&visits_[hash], static_cast<uint32_t>(i)});
  }
  return path;
}

ScriptStep ScriptSites::Visit(const Process& process, StackId site, uint64_t times) {
  const Path& path = PathOf(process, site);
  ScriptStep step;
  for (size_t i = 0; i < path.size(); ++i) {
    const Line& line = path[i];
    const bool stayed =
        last_path_ && i < last_path_->size() && (*last_path_)[i].visits == line.visits;
    if (!stayed) *line.visits += times;
    if (step.number == 0 && *line.visits > 1) step = {*line.visits, line.frame};
  }
  last_path_ = &path;
  return step;
}

}  // namespace clwatch
