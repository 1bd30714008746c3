// early-return: a wait returned before its work was done. It is proven when the driver itself then
// calls the command unfinished, and likely when a steady launch suddenly takes almost no time.
#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "analysis/apis/dialect.h"
#include "analysis/rule.h"
#include "trace/capture/records.h"

namespace clwatch {
namespace {

using Measure = Command::Measure;

constexpr size_t kSteadyLaunches = 8;
// A launch is suspect if the quickest of its equals took this many times as long.
constexpr Nanos kQuickFactor = 8;
// On a crowded machine the factor is up to three times as large.
constexpr double kLeastShare = 1.0 / 3;
// Below these, scheduling alone makes such differences.
constexpr Nanos kShortestOnDevice = 2 * kMillisecond;
constexpr Nanos kShortestOnHost = 8 * kMillisecond;
// How long to wait for the next equal launch, which tells a lapse from a lasting change.
constexpr Nanos kPatience = 250 * kMillisecond;
// A buffer of up to this size that the host writes and the kernel only reads is as good as an
// argument, and we do not know its value.
constexpr uint64_t kLargestSetting = 64;
// With --verify, also for its second reading.
constexpr Nanos kVerifyPatience = kSecond;
constexpr size_t kMaxSeries = 16384;
constexpr size_t kMaxSuspects = 16;

// What a process has spent so far: time that its kernels took on a CPU device, and processor time.
struct Spent {
  Nanos in_kernels = 0, on_processor = 0;
};

// The launches of one shape with the same arguments.
struct EqualLaunches {
  std::array<Nanos, kSteadyLaunches> recent{};
  uint64_t count = 0;
  Nanos quickest = 0;
  bool on_host = false;
  bool last_was_quick = false;
  uint64_t lapses = 0;
  Spent at_first;

  void Add(const Command& command) {
    quickest = count == 0 ? command.duration : std::min(quickest, command.duration);
    recent[count++ % recent.size()] = command.duration;
    on_host = command.measure == Measure::kHost;
  }

  Nanos Median() const {
    auto sorted = recent;
    std::ranges::sort(sorted);
    return sorted[sorted.size() / 2];
  }

  // The more a kernel's time varies anyway, the further out a launch has to be.
  bool IsTooQuick(Nanos duration, const Spent& now) const {
    if (count < kSteadyLaunches || quickest < (on_host ? kShortestOnHost : kShortestOnDevice)) {
      return false;
    }
    // On a crowded machine a CPU device's kernels mostly wait for a core, and only seem long.
    const auto kernels = static_cast<double>(now.in_kernels - at_first.in_kernels);
    const auto processor = static_cast<double>(now.on_processor - at_first.on_processor);
    const double share = kernels > 0 ? std::clamp(processor / kernels, kLeastShare, 1.0) : 1;
    const Nanos factor =
        static_cast<Nanos>(static_cast<double>(quickest) * share) / std::max<Nanos>(duration, 1);
    return factor >= kQuickFactor && factor >= 2 * Median() / quickest;
  }
};

uint64_t SeriesKey(const Command& command) {
  uint64_t key = command.arguments.Fingerprint() + command.shape->id;
  for (const uint64_t offset : command.global_offset) key = key * 0x100000001b3 + offset;
  for (const Use& use : command.uses) {
    const PastCommand& writer = use.memory->last_writer;
    if (!use.writes() && use.memory->size <= kLargestSetting && writer.id != 0 &&
        writer.shape->kind == rec::CommandKind::kTransfer) {
      key = key * 0x100000001b3 + writer.id;
    }
  }
  return key * 0x100000001b3 + command.queue->device->id;
}

std::string LikelyKey(const Shape& shape) { return "early-return/" + std::to_string(shape.id); }

class EarlyReturn : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return DialectOf(family).CanJudge(FindingKind::kEarlyReturn);
  }

  void OnStatus(const Process& process, const Command& command,
                const rec::Status& status) override {
    State& state = states_[process];
    // One wait can leave many commands unfinished; the first is the one that it did not wait for.
    if (!status.after_wait || status.status <= rec::kComplete) return;
    if (state.last_early_wait == process.last_call) return;
    state.last_early_wait = process.last_call;
    if (++state.early_waits == 1) state.proof = Prove(process, command);
    Finding finding = state.proof;
    if (state.early_waits > 1) {
      finding.evidence.push_back({"early-return.waits"_phrase, {{"count", state.early_waits}}});
    }
    findings().Publish(process, "early-return/proven", std::move(finding));
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    if (command.outcome == Command::Outcome::kFailed) return PublishSuspects(process, 0);
    const Shape& shape = *command.shape;
    const bool tiny =
        shape.timing.usual < kShortestOnDevice / 4 && command.duration < kShortestOnDevice;
    if (tiny || shape.kind != rec::CommandKind::kKernel || command.placeholder) return;
    if (command.outcome != Command::Outcome::kCompleted || command.measure == Measure::kNone)
      return;

    State& state = states_[process];
    if (state.series.size() >= kMaxSeries)
      ForgetAll(process, FindingKind::kEarlyReturn, state.series);
    const uint64_t key = SeriesKey(command);
    EqualLaunches& series = state.series[key];
    if (command.queue->device->is_cpu) state.in_kernels += command.duration;
    const Spent spent{state.in_kernels, process.tick.cpu};
    if (series.count == 0) series.at_first = spent;
    if (!series.IsTooQuick(command.duration, spent)) {
      if (command.timed()) series.Add(command);
      series.last_was_quick = false;
    } else if (series.last_was_quick) {
      OnLastingChange(process, key, shape);
      series = {};
    } else if (state.suspects.size() == kMaxSuspects) {
      findings().CountForgotten(process, FindingKind::kEarlyReturn, 1);
    } else {
      series.last_was_quick = true;
      ++series.lapses;
      const Nanos patience = process.settings.verify ? kVerifyPatience : kPatience;
      const Nanos due = process.now + std::max(patience, 4 * series.Median());
      state.suspects.push_back({key, LikelyKey(shape), due, Suspect(process, command, series)});
    }
  }

  // Work that was still going on would have shown in the launch's usual time.
  void OnOtherRecord(const Process& process, const Record& record) override {
    if (record.type != rec::ResultStayed::kType) return;
    const auto cleared = [&](const Finding& finding) {
      return finding.statement.phrase == "early-return.too-quick"_phrase &&
             finding.command->id == record.id &&
             record.As<rec::ResultStayed>().within >= finding.command->timing.usual;
    };
    State& state = states_[process];
    std::erase_if(state.suspects, [&](const Pending& suspect) {
      const auto series = state.series.find(suspect.series);
      if (cleared(suspect.finding) && series != state.series.end()) --series->second.lapses;
      return cleared(suspect.finding);
    });
    for (const std::string& key : state.published) {
      if (const Finding* finding = findings().Find(process, key); finding && cleared(*finding))
        findings().Withdraw(process, key);
    }
  }

  void OnGap(const Process& process, bool dropped) override {
    if (dropped) states_[process].series.clear();
  }

  void OnTick(const Process& process) override { PublishSuspects(process, process.now); }

  void OnLastWord(const Process& process) override { PublishSuspects(process, 0); }

 private:
  struct Pending {
    uint64_t series;
    std::string key;
    Nanos due;
    Finding finding;
  };
  struct State {
    std::unordered_map<uint64_t, EqualLaunches> series;
    std::vector<Pending> suspects;
    std::set<std::string> published;  // Their keys.
    Finding proof;
    uint64_t early_waits = 0;
    Nanos last_early_wait = 0;
    Nanos in_kernels = 0;
  };

  static Finding About(const Process& process, const Command& command, Phrase phrase) {
    Finding finding{FindingKind::kEarlyReturn, {phrase, Subject::Of(*command.shape)}};
    finding.Blame(Snapshot(process, command));
    finding.advice = process.settings.verify ? "early-return.advice-unverified"_phrase
                                             : "early-return.advice-verify"_phrase;
    finding.began = process.now;
    return finding;
  }

  static Finding Prove(const Process& process, const Command& command) {
    Finding finding = About(process, command, "early-return.still-unfinished"_phrase);
    const Call* wait = process.CurrentCall(/*returned=*/true);
    const Phrase state = command.status == rec::kRunning     ? "state.running"_phrase
                         : command.status == rec::kSubmitted ? "state.submitted"_phrase
                                                             : "state.queued"_phrase;
    finding.statement.figures = {
        {"wait", wait != nullptr ? FigureValue(wait->api) : "early-return.a-wait"_phrase},
        {"state", state}};
    finding.advice = "early-return.advice-poll"_phrase;
    if (wait != nullptr) {
      finding.related.push_back(
          {{"site.called"_phrase, {{"what", wait->api}}}, process.StackOf(wait->stack)});
    }
    return finding;
  }

  static Finding Suspect(const Process& process, const Command& command,
                         const EqualLaunches& series) {
    Finding finding = About(process, command, "early-return.too-quick"_phrase);
    finding.severity = Severity::kWarning;
    finding.confidence = Confidence::kLikely;
    finding.statement.figures = {{"took", Statement::Time{command.duration}},
                                 {"usual", Statement::Time{series.Median()}}};
    finding.evidence.push_back(
        {"early-return.before"_phrase,
         {{"count", series.count}, {"quickest", Statement::Time{series.quickest}}}});
    if (series.lapses > 1) {
      finding.evidence.push_back({"finding.such-launches"_phrase, {{"count", series.lapses}}});
    }
    finding.evidence.emplace_back("early-return.unless-data"_phrase);
    return finding;
  }

  // A kernel that stays quick has less to do now, or a faster clock.
  void OnLastingChange(const Process& process, uint64_t series, const Shape& shape) {
    State& state = states_[process];
    const auto waiting =
        std::ranges::find(state.suspects.rbegin(), state.suspects.rend(), series, &Pending::series);
    if (waiting != state.suspects.rend()) {
      state.suspects.erase(std::prev(waiting.base()));
    } else if (state.series[series].lapses == 1) {
      findings().Resolve(process, LikelyKey(shape),
                         {"early-return.stayed-quick"_phrase, Subject::Of(shape)});
    }
  }

  // Those that are due by `now`, or all if it is 0.
  void PublishSuspects(const Process& process, Nanos now) {
    std::erase_if(states_[process].suspects, [&](const Pending& suspect) {
      if (now != 0 && suspect.due > now) return false;
      Finding finding = suspect.finding;
      // The first lapse is the one that the rest may follow from.
      const Finding* first = findings().Find(process, suspect.key);
      if (first != nullptr && !first->resolved) {
        finding.command = first->command;
        finding.statement = first->statement;
        finding.began = first->began;
      }
      states_[process].published.insert(suspect.key);
      findings().Publish(process, suspect.key, std::move(finding));
      return true;
    });
  }

  PerProcess<State> states_;
};

const RegisterRule<EarlyReturn> kEarlyReturnRule("early-return");

}  // namespace
}  // namespace clwatch
