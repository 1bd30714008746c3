#include "inspector/replay/missing_hang.h"

#include <algorithm>

#include "report/sentences.h"
#include "report/symbolizer.h"
#include "twin/calls.h"

namespace clwatch::replay {
namespace {

std::string CommandNumber(uint64_t command) { return "#" + std::to_string(command); }

// Why the launch may have had other data than in the recording; empty if there is no such sign.
std::string DoubtAboutData(const Verdict& verdict, std::span<const Step> up_to_launch) {
  const Plan& plan = verdict.plan;
  const Tally& tally = verdict.run.tally;
  if (tally.differing != 0) {
    return "its data may differ, as the results do from " + CommandNumber(tally.first_difference) +
           " on";
  }
  if (up_to_launch.empty() || !up_to_launch.back().launch()) return "";
  std::set<uint64_t> used;
  for (const Step& step : up_to_launch.first(up_to_launch.size() - 1)) {
    for (const uint64_t storage : plan.StorageOf(step)) used.insert(storage);
  }
  const Launch& launch = *up_to_launch.back().launch();
  const std::vector<KernelParameter>& parameters = plan.kernels[launch.kernel].parameters;
  for (size_t i = 0; i < launch.arguments.slots.size(); ++i) {
    const Arguments::Slot& slot = launch.arguments.slots[i];
    if (slot.kind != Arguments::Kind::kMemory || (i < parameters.size() && !parameters[i].may_read))
      continue;
    const uint64_t id = plan.memory.at(slot.object).storage;
    const MemoryObject& storage = plan.memory.at(id);
    const std::string buffer = "buffer " + std::to_string(id);
    if ((storage.flags & CL_MEM_USE_HOST_PTR) != 0) {
      return buffer + " lies in the host's memory, which the program can change unseen";
    }
    if (!storage.from_host && !used.contains(id)) {
      return "nothing had written " + buffer + ", which holds zeros here";
    }
  }
  return "";
}

// What explains it other than the compiler, the likeliest first.
std::vector<std::string> OtherCauses(const Verdict& verdict) {
  constexpr size_t kMaxRaces = 3;
  const Plan& plan = verdict.plan;
  std::vector<std::string> causes;
  Symbolizer symbolizer;
  for (const Finding& race : std::span(plan.races).first(std::min(plan.races.size(), kMaxRaces))) {
    const std::string site = symbolizer.Site(race.place());
    causes.push_back("the recording has this " + std::string(NameOf(race.kind)) +
                     ", which replay does not repeat: " + SummaryOf(race) +
                     (site.empty() ? "" : "; see " + site));
  }
  if (verdict.check && !verdict.check->problems.empty()) {
    causes.push_back("--check found a problem in " +
                     CommandNumber(verdict.check->problems.front().command));
  }
  const auto step = std::ranges::find(plan.steps, plan.hung.front(), &Step::command);
  const auto end = step == plan.steps.end() ? plan.steps.begin() : step + 1;
  if (std::string doubt = DoubtAboutData(verdict, {plan.steps.begin(), end}); !doubt.empty()) {
    causes.push_back(std::move(doubt));
  }
  return causes;
}

}  // namespace

void ExplainMissingHang(Verdict& verdict) {
  const Plan& plan = verdict.plan;
  const Run& run = verdict.run;
  if (run.outcome != Outcome::kComplete || !plan.captured || plan.hung.empty()) return;
  const bool elsewhere = run.device.name != plan.device || run.device.platform != plan.platform;
  const std::string fact =
      CommandNumber(plan.hung.front()) + " hung in the recording, and completes " +
      (elsewhere ? "on this other device" : "here, where commands run one at a time");
  std::vector<std::string>& notes = verdict.notes;
  const std::vector<std::string> causes = OtherCauses(verdict);
  if (!causes.empty()) {
    notes.push_back(fact + ". The likely reason:");
    notes.insert(notes.end(), causes.begin(), causes.end());
  } else {
    // On the same device the compiler is the same too, so timing is likelier until races are ruled
    // out.
    const bool is_clean = verdict.check && verdict.check->gaps.empty();
    notes.push_back(fact + ", with the same data: suspect " +
                    (elsewhere || is_clean ? "the compiler or driver of " + plan.device
                                           : "a race in the program"));
    notes.emplace_back("or it waited for the host or another work-group, or was only slow");
  }
  if (!plan.races.empty()) {
    verdict.next = "fix that first; clinspect report has the details";
  } else if (!verdict.check) {
    verdict.next = "add --check, which finds races and other undefined behaviour in kernels";
  }
}

}  // namespace clwatch::replay
