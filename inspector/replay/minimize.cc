#include "inspector/replay/minimize.h"

#include <algorithm>

namespace clwatch::replay {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxLaunches = 64;

class Minimizer {
 public:
  Minimizer(const Plan& plan, const Run& failed, size_t last, const RunSettings& settings,
            const fs::path& folder)
      : plan_(plan), outcome_(failed.outcome), last_(last), settings_(settings), folder_(folder) {
    if (outcome_ == Outcome::kHang) settings_.timeout = failed.deadline;
  }

  std::vector<Step> Shrink(std::string& problem) {
    std::vector<Step> window, kept;
    for (size_t count = 1; kept.empty(); count *= 2) {
      const size_t before = window.size();
      const size_t first = count <= kMaxLaunches ? LastLaunches(count, window) : 0;
      if (window.size() == before) {
        problem = "the last " + std::to_string(before) + " of its launches do not fail alone";
        break;
      }
      const Run run = TakeSnapshots(first);
      if (run.outcome != Outcome::kComplete) {
        problem =
            "a second replay did not get as far" + (run.reason.empty() ? "" : ": " + run.reason);
        break;
      }
      if (Fails(window)) kept = window;
    }
    for (size_t i = 0; kept.size() > 2 && i + 1 < kept.size();) {
      std::vector<Step> fewer = kept;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
      if (Fails(fewer)) {
        kept = std::move(fewer);
      } else {
        ++i;
      }
    }
    RemoveSnapshots(window, kept);
    return kept;
  }

 private:
  // Returns the index of the first.
  size_t LastLaunches(size_t count, std::vector<Step>& launches) const {
    launches.clear();
    size_t index = last_ + 1;
    while (index > 0 && launches.size() < count) {
      const Step& step = plan_.steps[--index];
      if (step.launch()) launches.insert(launches.begin(), step);
    }
    return index;
  }

  Run TakeSnapshots(size_t first) const {
    const Job job{.label = "saving inputs",
                  .steps = std::span(plan_.steps).first(last_ + 1),
                  .runs_last = false,
                  .first_snapshot = first,
                  .folder = folder_};
    return RunInChild(plan_, job, settings_);
  }

  bool Fails(const std::vector<Step>& launches) const {
    std::vector<Step> steps;
    for (const Step& launch : launches) {
      for (const uint64_t storage : plan_.StorageOf(launch)) {
        const Content snapshot{.file = folder_ / SnapshotName(launch.command, storage)};
        steps.push_back({.work = Transfer{.target = plan_.Whole(storage),
                                          .content = std::make_shared<Content>(snapshot)}});
      }
      steps.push_back(launch);
    }
    const Run run = RunInChild(plan_, {.label = "minimizing", .steps = steps}, settings_);
    return run.outcome == outcome_ && run.step == steps.size() - 1;
  }

  void RemoveSnapshots(const std::vector<Step>& all, const std::vector<Step>& kept) const {
    for (const Step& launch : all) {
      if (std::ranges::find(kept, launch.command, &Step::command) != kept.end()) continue;
      for (const uint64_t storage : plan_.StorageOf(launch)) {
        std::error_code ignored;
        fs::remove(folder_ / SnapshotName(launch.command, storage), ignored);
      }
    }
  }

  const Plan& plan_;
  const Outcome outcome_;
  const size_t last_;
  RunSettings settings_;
  const fs::path folder_;
};

}  // namespace

std::vector<Step> Minimize(const Plan& plan, const Run& failed, const RunSettings& settings,
                           const fs::path& folder, std::string& problem) {
  const bool faulty = failed.outcome == Outcome::kHang || failed.outcome == Outcome::kError;
  if (!faulty || !failed.step || !plan.steps[*failed.step].launch()) {
    problem = "no launch hangs or fails in this replay";
    return {};
  }
  if (const int error = MakePrivateFolder(folder)) {
    problem = "cannot make " + folder.string() + ": " + std::strerror(error);
    return {};
  }
  return Minimizer(plan, failed, *failed.step, settings, fs::absolute(folder)).Shrink(problem);
}

}  // namespace clwatch::replay
