// mailbox-timeout: the kernel gave up on a call to the VideoCore firmware, or the firmware gave up
// on a job. A wedged GPU fails every later call too, so the first failure is the finding and the
// rest are counted.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "analysis/apis/dialect.h"
#include "analysis/mailbox/replies.h"
#include "analysis/mailbox/served_launch.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"
#include "base/units.h"

namespace clwatch::mailbox {
namespace {

constexpr const char* kTimeoutKey = "mailbox-timeout";

bool IsFailure(Api api, int32_t result) {
  if (IsServiceJob(api)) return false;
  if (result == kTimedOut) return true;
  // Programs probe for tags that a firmware may lack; only a job's refusal is a fault.
  return IsJob(api) && (result == kRejected || result >= kParseError);
}

// A completion has no status. Returns when its job began if that took all its time, or else 0.
Nanos BeginIfRanOut(const Process& process, const Call& call) {
  if (call.api != Api::vchiqCompletion) return 0;
  const auto took = static_cast<uint32_t>(ValueOf(call.api, call.values(), "took_us"));
  const Nanos begin = process.now - took * kMicrosecond;
  const Nanos timeout = TimeoutOf(call.api, call.values());
  return timeout != 0 && process.AwakeSince(begin) >= timeout ? begin : 0;
}

// Each of the two findings tells of the other.
Evidence Before(const Finding& early) {
  Statement statement{Cause::kAfterEarlyReturn, {}, {{"early", early.statement.Quoted()}}};
  if (early.command) statement.Set("id", early.command->id);
  return {"Before", {}, statement};
}

Evidence Then(const Finding& early, const Finding& timeout) {
  const std::string gap = FormatDuration(Elapsed(early.began, timeout.began));
  return {"Then", "a mailbox-timeout followed" +
                      (timeout.command ? " in #" + std::to_string(timeout.command->id) : "") +
                      (early.began < timeout.began ? ", " + gap + " later" : "")};
}

// Everything but the subject, which may have to wait for the launch.
Finding Describe(const Process& process, const Call& call, const rec::Return& result) {
  Finding finding{FindingKind::kMailboxTimeout};
  finding.began = process.now;
  finding.At(process.StackOf(call.stack), "called");
  finding.statement.figures = {{"age", Statement::Time{Elapsed(call.begin, process.now)}},
                               {"reply", DescribeReply(call.api, result)},
                               {"error", ResultName(call.api, result.result)}};
  if (call.api == Api::vchiqCompletion) {
    finding.statement.cause = Cause::kRanOut;
    finding.confidence = Confidence::kLikely;
    finding.advice =
        "treat its results as stale, and check that every QPU's program ends and signals the host";
    finding.evidence.push_back({"Unless", "it waited that long behind another program's jobs"});
    return finding;
  }
  if (result.result == kTimedOut) {
    finding.statement.cause = Cause::kTimedOut;
    finding.advice =
        "keep each job well under 1 s by splitting its work; if short jobs time out too, the GPU "
        "is wedged and only a power cycle frees it";
  } else if (result.result == kFailed) {
    finding.statement.cause = Cause::kFirmwareFailed;
    finding.advice =
        "check that every QPU's program ends and signals the host, and that the job fits the time "
        "asked for; if later jobs fail too, only a power cycle frees the GPU";
  } else {
    finding.statement.cause = Cause::kFirmwareRefused;
    finding.advice =
        "check the message's sizes and end tag, that the QPUs were enabled, and that the vc4 "
        "graphics driver is not loaded; dmesg has the firmware's status";
  }
  finding.evidence.push_back({"Limit",
                              "the kernel gives up on a mailbox call after 1 s (3 s in newer "
                              "kernels), whatever time-out was asked for"});
  return finding;
}

class MailboxTimeout : public Rule {
 public:
  bool WantsCalls(Role role) const override {
    return role == Role::kEnqueue || role == Role::kOther || role == Role::kQuery ||
           role == Role::kAllocate || role == Role::kRelease;
  }

  void OnEnqueue(const Process& process, const Command&, const rec::Enqueue& record) override {
    if (IsJob(record.api)) states_[process].Asked(process, record);
  }

  // A job's command ends just before its call does.
  void OnCommandEnd(const Process& process, const Command& command) override {
    if (IsJob(command.shape->api) && command.outcome == Command::Outcome::kFailed) {
      states_[process].failed_job = Snapshot(process, command);
    }
    if (!any_failure_) return;
    std::optional<Failure>& failure = states_[process].failure;
    if (!failure || !failure->served) return;
    failure->served->OnCommandEnd(process, command);
    Publish(process);
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    if (!IsCall(call.api)) return;
    State& state = states_[process];
    if (const Nanos begin = BeginIfRanOut(process, call)) {
      Call job = call;
      job.begin = begin;
      job.command = ValueOf(call.api, call.values(), "command");
      const Command* command = process.commands.Find(job.command);
      state.failed_job = command != nullptr ? Snapshot(process, *command) : nullptr;
      return Count(process, job, result);
    }
    if (result.result == 0) return state.Answered(call.api, result);
    if (!IsFailure(call.api, result.result)) return;
    // The tags of one message fail together, and its job speaks for them.
    const std::span<const Call> outer = process.threads.at(call.thread).calls();
    const auto speaks = [&](const Call& other) {
      return IsCall(other.api) && (IsJob(other.api) || !IsJob(call.api));
    };
    if (result.result == kTimedOut && std::ranges::any_of(outer, speaks)) return;
    Count(process, call, result);
  }

  void OnCreated(const Process& process, const Object&) override { Review(process, false); }
  void OnTick(const Process& process) override { Review(process, false); }
  void OnLastWord(const Process& process) override { Review(process, /*last=*/true); }

  // The driver passes the failure on as an error, which looks like a lost device. While its later
  // calls keep timing out, a launch also looks hung.
  bool Withholds(const Process& process, const Finding& finding) override {
    constexpr Nanos kLongestCall = 4 * kSecond;
    if (!any_failure_ || !states_[process].failure) return false;
    const Failure& failure = *states_[process].failure;
    if (finding.kind == FindingKind::kKernelHang) {
      return failure.finding.statement.cause == Cause::kTimedOut &&
             process.AwakeSince(failure.latest) < kLongestCall;
    }
    return finding.kind == FindingKind::kDeviceLost && !finding.stall &&
           finding.began >= failure.finding.began;
  }

  // Either of the two findings may be published first.
  void AddEvidence(const Process& process, const Finding& finding,
                   std::vector<Evidence>& evidence) override {
    if (finding.kind == FindingKind::kMailboxTimeout) {
      Finding* latest = nullptr;
      for (Finding* other : findings().Of(process)) {
        if (Precedes(*other, finding)) latest = other;
      }
      if (latest == nullptr) return;
      SetEvidence(evidence, Before(*latest));
      SetEvidence(latest->evidence, Then(*latest, finding));
    } else if (Finding* timeout = findings().Find(process, kTimeoutKey);
               timeout && Precedes(finding, *timeout)) {
      SetEvidence(timeout->evidence, Before(finding));
      SetEvidence(evidence, Then(finding, *timeout));
    }
  }

 private:
  struct Failure {
    Finding finding;
    Api api{};
    std::optional<ServedLaunch> served;  // Until it is settled.
    uint64_t count = 0;                  // Of messages.
    uint64_t counted_at = 0;
    Nanos latest = 0;
    uint32_t counted_thread = 0;
    bool published = false;
  };
  struct State {
    std::optional<Failure> failure;
    CommandRef failed_job;
    std::map<uint32_t, std::string> job_values;  // Encoded, of each thread's latest job.
    std::string temperature, throttling;

    void Asked(const Process& process, const rec::Enqueue& job) {
      constexpr size_t kMaxThreads = 256, kMaxBytes = 256;
      if (job_values.size() == kMaxThreads) job_values.clear();
      job_values[process.current_thread] = job.values.bytes.substr(0, kMaxBytes);
    }

    void Answered(Api api, const rec::Return& reply) {
      if (api == Api::mailboxGetTemperature) temperature = DescribeReply(api, reply);
      if (api == Api::mailboxGetThrottled) throttling = DescribeReply(api, reply);
    }
  };

  static bool Precedes(const Finding& early, const Finding& timeout) {
    if (early.kind != FindingKind::kEarlyReturn || early.resolved) return false;
    // The end of a launch may be seen only after the next one has failed.
    const bool both = early.command && timeout.command;
    return early.began <= timeout.began || (both && early.command->id < timeout.command->id);
  }

  void Count(const Process& process, const Call& call, const rec::Return& result) {
    any_failure_ = true;
    State& state = states_[process];
    const bool same_message = state.failure && call.position < state.failure->counted_at &&
                              call.thread == state.failure->counted_thread;
    if (!state.failure) Open(process, call, result);
    state.failure->count += same_message ? 0 : 1;
    state.failure->counted_at = process.records;
    state.failure->latest = process.now;
    state.failure->counted_thread = call.thread;
    Publish(process);
  }

  void Open(const Process& process, const Call& call, const rec::Return& result) {
    State& state = states_[process];
    Failure& failure = state.failure.emplace(Failure{Describe(process, call, result), call.api});
    Finding& finding = failure.finding;
    if (IsJob(call.api) || call.api == Api::vchiqCompletion) {
      const bool own = call.command != 0;
      const Packed<rec::Value> values = own && IsJob(call.api)
                                            ? Packed<rec::Value>{state.job_values[call.thread]}
                                            : call.values();
      finding.evidence.insert(finding.evidence.begin(), {"Job", DescribeJob(call.api, values)});
      if (own) finding.command = state.failed_job;
      if (!own) failure.served.emplace(process, call);
    }
    const std::string separator = state.temperature.empty() || state.throttling.empty() ? "" : ", ";
    const std::string board = state.temperature + separator + state.throttling;
    if (!board.empty()) finding.evidence.push_back({"Board", board + ", when last asked"});
  }

  static void Blame(const std::vector<CommandRef>& launches, Finding& finding) {
    if (launches.size() > 1) finding.candidates = launches;
    if (launches.size() == 1) finding.Blame(launches.front());
  }

  static Subject SubjectOf(const Failure& failure) {
    const Finding& finding = failure.finding;
    const bool named = finding.command && finding.command->variant;
    if (!named && finding.candidates.empty() && failure.api != Api::mailboxExecuteQpu &&
        failure.api != Api::vchiqCompletion)
      return Subject::Of(failure.api);
    return {Subject::Kind::kJob, failure.api, named ? finding.command->name : "",
            std::max<size_t>(finding.candidates.size(), 1)};
  }

  void Publish(const Process& process) {
    Failure& failure = *states_[process].failure;
    if (failure.served) {
      if (!failure.served->settled()) return;
      Blame(failure.served->launches(), failure.finding);
      failure.served.reset();
    }
    if (!std::exchange(failure.published, true)) PublishFirst(process, failure);
    // In place, so that what other rules have added stays as it was at the first failure.
    Finding* finding = findings().Find(process, kTimeoutKey);
    if (finding != nullptr && failure.count > 1) {
      SetEvidence(finding->evidence, {"In all", Counted(failure.count, "failed call")});
    }
  }

  void PublishFirst(const Process& process, const Failure& failure) {
    Finding finding = failure.finding;
    finding.statement.subject = SubjectOf(failure);
    // The stall that the time-out ended is the same trouble.
    findings().WithdrawIf(process, [&](const Finding& other) {
      return other.kind == FindingKind::kKernelHang && other.Blames(finding.command);
    });
    findings().Publish(process, kTimeoutKey, std::move(finding));
  }

  void Review(const Process& process, bool last) {
    if (!any_failure_ || !states_[process].failure) return;
    Failure& failure = *states_[process].failure;
    if (failure.served && last) failure.served->Settle(process);
    if (failure.served) failure.served->OnTick(process);
    Publish(process);
  }

  PerProcess<State> states_;
  bool any_failure_ = false;  // Spares healthy runs a look-up for each command.
};

const RegisterRule<MailboxTimeout> kTimeoutRule(kTimeoutKey);

}  // namespace
}  // namespace clwatch::mailbox
