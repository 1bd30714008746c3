// mailbox-timeout: the kernel gave up on a call to the VideoCore firmware, or the firmware gave up
// on a job. A wedged GPU fails every later call too, so the first failure is the finding and the
// rest are counted.
#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "analysis/apis/dialect.h"
#include "analysis/mailbox/replies.h"
#include "analysis/mailbox/served_launch.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"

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
  Evidence line{"mailbox.after-early-return"_phrase, {{"early", early.statement}}};
  if (early.command) line.Set("id", early.command->id);
  return line;
}

Evidence Then(const Finding& early, const Finding& timeout) {
  const Statement::Time gap{Elapsed(early.began, timeout.began)};
  Evidence line{"mailbox.then"_phrase, {{"gap", If(early.began < timeout.began, gap)}}};
  if (timeout.command) line.Set("id", timeout.command->id);
  return line;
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
    finding.statement.phrase = "mailbox.ran-out"_phrase;
    finding.confidence = Confidence::kLikely;
    finding.advice = "mailbox.advice-ran-out"_phrase;
    finding.evidence.emplace_back("mailbox.unless-behind"_phrase);
    return finding;
  }
  if (result.result == kTimedOut) {
    finding.statement.phrase = "mailbox.timed-out"_phrase;
    finding.advice = "mailbox.advice-timed-out"_phrase;
  } else if (result.result == kFailed) {
    finding.statement.phrase = "mailbox.firmware-failed"_phrase;
    finding.advice = "mailbox.advice-failed"_phrase;
  } else {
    finding.statement.phrase = "mailbox.firmware-refused"_phrase;
    finding.advice = "mailbox.advice-refused"_phrase;
  }
  finding.evidence.emplace_back("mailbox.limit"_phrase);
  return finding;
}

class MailboxTimeout : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return family == ApiFamily::kMailbox || family == ApiFamily::kOpenCl;
  }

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

  void Annotate(const Process& process, const Finding& finding, Annotations annotations) override {
    const Finding* timeout = any_failure_ ? findings().Find(process, kTimeoutKey) : nullptr;
    if (timeout == nullptr) return;
    const Finding* early = nullptr;  // The latest.
    for (const Finding* other : findings().Of(process)) {
      if (Precedes(*other, *timeout)) early = other;
    }
    if (finding.id != timeout->id) {
      if (Precedes(finding, *timeout)) annotations.evidence.push_back(Then(finding, *timeout));
      return;
    }
    if (early != nullptr) annotations.evidence.push_back(Before(*early));
    if (const uint64_t count = states_[process].failure->count; count > 1)
      annotations.evidence.push_back({"mailbox.failed-calls"_phrase, {{"count", count}}});
  }

 private:
  struct Failure {
    Finding finding;
    Api api{};
    std::optional<ServedLaunch> served;  // Until it is settled.
    uint64_t count = 0;                  // Of messages.
    uint64_t counted_at = 0;

    uint32_t counted_thread = 0;
    Nanos published = 0;  // Its Finding::last_seen then.
  };
  struct State {
    std::optional<Failure> failure;
    CommandRef failed_job;
    std::map<uint32_t, std::string> job_values;  // Encoded, of each thread's latest job.
    Statement temperature, throttling;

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
    state.failure->finding.last_seen = process.now;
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
      finding.evidence.insert(
          finding.evidence.begin(),
          Evidence{"mailbox.job"_phrase, {{"job", DescribeJob(call.api, values)}}});
      if (own) finding.command = state.failed_job;
      if (!own) failure.served.emplace(process, call);
    }
    std::vector<Statement> readings = {state.temperature, state.throttling};
    std::erase_if(readings, std::mem_fn(&Statement::empty));
    if (!readings.empty())
      finding.evidence.push_back({"mailbox.board"_phrase, {{"readings", readings}}});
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
    if (std::exchange(failure.published, failure.finding.last_seen) == failure.finding.last_seen)
      return;
    Finding finding = failure.finding;
    finding.statement.subject = SubjectOf(failure);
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
