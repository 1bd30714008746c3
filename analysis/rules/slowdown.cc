// slowdown: the same repeating step takes longer than it did.
#include <algorithm>

#include "analysis/model/times.h"
#include "analysis/pace/rate_drop.h"
#include "analysis/rule.h"
#include "base/notation.h"

namespace clwatch {
namespace {

constexpr Patience kWhileRunning{.gradual_seconds = 5, .abrupt_seconds = 10};
constexpr Patience kAtEnd{.gradual_seconds = 0.3, .abrupt_seconds = 1.5};
constexpr std::string_view kPartNames[kParts] = {"kernels",  "transfers", "collectives",
                                                 "queueing", "host time", "device work"};
constexpr std::string_view kAdvice[kParts] = {
    "check the device's heat, clocks and other users, then the data (denormals, longer loops)",
    "check for a full device that evicts buffers (clinspect memory), and for traffic on the bus",
    "compare the ranks with clinspect stats: a late rank looks like slow communication to the rest",
    "look for other users of the device, and for events or buffers that pile up in the driver",
    "profile the host code between the steps: a list that grows, input that slows, swapping",
    "run with --mode full to tell kernels from transfers and queueing"};

Finding Describe(const Process& process, const Phase& phase, const RateDrop& drop) {
  const double steps = phase.StepsPerAnchor();
  Finding finding{
      FindingKind::kSlowdown, {Cause::kStepSlowed}, Severity::kWarning, Confidence::kLikely};
  finding.statement.figures = {{"before", kSecond / (drop.before / steps)},
                               {"after", kSecond / (drop.after / steps)},
                               {"age", Statement::Time{Elapsed(drop.began, drop.seen)}},
                               {"why", Cause::kPartGrew},
                               {"part", std::string(kPartNames[drop.cause])}};
  finding.advice = kAdvice[drop.cause];
  finding.At(process.StackOf(drop.shape->stack), "enqueued");
  finding.began = drop.began;
  finding.evidence.push_back(
      {"Step", DurationChange(drop.before / steps, drop.after / steps) +
                   (drop.gradual ? ", little by little" : ", and stayed there") + "; it includes " +
                   drop.shape->Name()});
  std::string parts;
  for (size_t part = 0; part < kParts; ++part) {
    if (std::max(drop.parts_before[part], drop.parts_after[part]) < drop.after / 200) continue;
    parts += (parts.empty() ? "" : "; ") + std::string(kPartNames[part]) + " " +
             DurationChange(drop.parts_before[part] / steps, drop.parts_after[part] / steps);
  }
  finding.evidence.push_back({"Parts", parts});
  if (drop.shape_after > drop.shape_before) {
    finding.evidence.push_back(
        {"Grew most",
         drop.shape->Name() + ", " + DurationChange(drop.shape_before, drop.shape_after)});
  }
  if (drop.argument_changes != 0) {
    finding.evidence.push_back(
        {"Possibly", "its arguments keep changing, and may ask for more work"});
  }
  if (drop.busy_machine) {
    finding.severity = Severity::kNote;
    finding.evidence.push_back({"Possibly", "other programs took the host's processors"});
    finding.advice = "run it again on a quiet machine";
  }
  return finding;
}

std::string KeyOf(const Phase& phase) { return "slowdown/" + std::to_string(phase.number); }

class Slowdown : public Rule {
 public:
  Slowdown() {
    steps_.on_phase_end = [this](const Process& process, const Phase& phase) {
      Judge(process, phase, kAtEnd);
      states_[process].recovered_below = 0;
    };
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    steps_.OnCommandEnd(process, command);
  }
  void OnGap(const Process& process, bool dropped) override { steps_.OnGap(process, dropped); }

  void OnTick(const Process& process) override {
    steps_.OnTick(process);
    const Phase& phase = steps_.PhaseOf(process);
    Nanos& judged = states_[process].judged;
    if (phase.windows.empty() || Elapsed(judged, phase.windows.back().begin) < kSecond) return;
    judged = phase.windows.back().begin;
    Judge(process, phase, kWhileRunning);
  }

  void OnLastWord(const Process& process) override {
    if (process.end) return steps_.OnEnd(process);
    Judge(process, steps_.PhaseOf(process), kAtEnd);
  }

 private:
  struct State {
    Nanos judged = 0;
    double recovered_below = 0;  // An anchor's time, while a finding is open.
  };

  void Judge(const Process& process, const Phase& phase, const Patience& patience) {
    State& state = states_[process];
    if (const std::optional<RateDrop> drop = FindRateDrop(phase, patience)) {
      // A busy machine is not worth a line unless it lasts.
      if (drop->busy_machine && Elapsed(drop->began, drop->seen) < 30 * kSecond) return;
      findings().Publish(process, KeyOf(phase), Describe(process, phase, *drop));
      state.recovered_below = drop->before + (drop->after - drop->before) / 3;
      return;
    }
    const Finding* open =
        state.recovered_below > 0 ? findings().Find(process, KeyOf(phase)) : nullptr;
    if (!open) return;
    const std::optional<double> pace = RecentPace(phase);
    if (pace && *pace < state.recovered_below) {
      findings().Resolve(process, KeyOf(phase),
                         {Cause::kRecovered, {}, {{"earlier", open->statement.Quoted()}}});
      state.recovered_below = 0;
    }
  }

  StepTracker steps_;
  PerProcess<State> states_;
};

const RegisterRule<Slowdown> kSlowdownRule("slowdown");

}  // namespace
}  // namespace clwatch
