// Jobs through VCHIQ, which end with a completion. early-return: an OpenCL driver called a launch
// complete before that had come.
//
// The driver's jobs end in order, and each of its launches has at least one. So the latest launch
// to complete has an unfinished job if one is pending with no other launch to own it, or if more
// launches have completed than jobs.
#include <algorithm>

#include "analysis/mailbox/replies.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"

namespace clwatch::mailbox {
namespace {

bool IsQpuLaunch(const Command& command) {
  return command.shape->variant && !command.queue->device->is_cpu;
}

class GpuService : public Rule {
 public:
  bool WantsCommands(ApiFamily family) const override {
    return family == ApiFamily::kMailbox || family == ApiFamily::kOpenCl;
  }

  bool WantsCalls(Role role) const override {
    return role == Role::kEnqueue || role == Role::kOther;
  }

  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    const bool queued = call.api == Api::vchiqExecuteQpu && call.command == 0;
    if ((!queued && call.api != Api::vchiqCompletion) || result.result != 0) return;
    const auto value = [&](std::string_view name) {
      return ValueOf(call.api, call.values(), name);
    };
    if (value("callback") == 0 || value("command") != 0) return;
    any_job_ = true;
    State& state = states_[process];
    if (queued) {
      state.latest = {DescribeJob(call.api, call.values()), value("cookie"), call.position,
                      call.begin};
      ++state.jobs;
    } else if (state.latest && state.latest->cookie == value("cookie")) {
      state.latest.reset();
      state.ended = state.jobs;
    } else {
      state.ended = std::min(state.ended + 1, state.jobs);
    }
  }

  void OnCommandEnd(const Process& process, const Command& command) override {
    if (!any_job_ || !IsQpuLaunch(command) || command.outcome == Command::Outcome::kRejected)
      return;
    State& state = states_[process];
    if (command.outcome != Command::Outcome::kCompleted) return OnGap(process, false);
    const bool outruns = ++state.launches > state.ended && state.counts_hold;
    if (!state.latest || state.latest->position < command.position) return;
    if (outruns || !HasOtherOwner(process, command, *state.latest)) Prove(process, command, state);
  }

  void OnGap(const Process& process, bool /*dropped*/) override {
    State& state = states_[process];
    state.counts_hold = false;
    state.latest.reset();
  }

  // The shim names a job only while the program asks for completions. Otherwise its own may be
  // waiting there.
  bool ClaimsCommand(const Process& process, const Command& command) override {
    constexpr Nanos kLapse = 2500 * kMillisecond;
    if (!IsServiceJob(command.shape->api)) return false;
    const Command* head = &command;
    while (head != nullptr && head->unfollowed) head = head->next;
    return head == nullptr || head->status_seen == 0 ||
           process.AwakeSince(head->status_seen) > kLapse;
  }

  void AddEvidence(const Process& process, const Finding& finding,
                   std::vector<Evidence>& evidence) override {
    if (!any_job_ || finding.kind != FindingKind::kKernelHang || finding.resolved) return;
    const std::optional<Job>& job = states_[process].latest;
    if (!job || finding.family == ApiFamily::kMailbox) return;
    SetEvidence(evidence, {"mailbox.job-pending"_phrase,
                           {{"job", job->description},
                            {"age", Statement::Time{Elapsed(job->queued, process.now)}}}});
  }

 private:
  struct Job {
    Statement description;
    uint64_t cookie = 0, position = 0;
    Nanos queued = 0;
  };
  struct State {
    std::optional<Job> latest;  // The driver's, until its completion.
    uint64_t launches = 0, jobs = 0, ended = 0, early = 0;
    bool counts_hold = true;
    Finding proof;
  };

  static bool HasOtherOwner(const Process& process, const Command& launch, const Job& job) {
    return std::ranges::any_of(process.queues, [&](const auto& queue) {
      for (const Command* each = queue->first; each && each->position < job.position;
           each = each->next) {
        if (each != &launch && IsQpuLaunch(*each)) return true;
      }
      return false;
    });
  }

  void Prove(const Process& process, const Command& launch, State& state) {
    if (++state.early == 1) {
      state.proof = {FindingKind::kEarlyReturn,
                     {"mailbox.job-unfinished"_phrase, Subject::Of(*launch.shape)}};
      state.proof.Blame(Snapshot(process, launch));
      state.proof.began = process.now;
      state.proof.evidence.push_back({"mailbox.job"_phrase, {{"job", state.latest->description}}});
      state.proof.advice = "mailbox.advice-other-path"_phrase;
    }
    Finding finding = state.proof;
    if (state.early > 1)
      finding.evidence.push_back({"mailbox.launches"_phrase, {{"count", state.early}}});
    findings().Publish(process, "gpu-service/early-return", std::move(finding));
  }

  PerProcess<State> states_;
  bool any_job_ = false;
};

const RegisterRule<GpuService> kGpuServiceRule("gpu-service");

}  // namespace
}  // namespace clwatch::mailbox
