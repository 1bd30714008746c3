// The finding for each kind of stall.
#include "analysis/stalls/stall.h"

#include <algorithm>

#include "analysis/apis/dialect.h"
#include "analysis/model/mentions.h"
#include "analysis/stalls/compiler.h"
#include "analysis/stalls/dumped_threads.h"
#include "analysis/stalls/excerpt.h"
#include "base/units.h"

namespace clwatch {
namespace {

using StallKind = Stall::Kind;

constexpr size_t kMaxOtherWaiters = 3;
constexpr size_t kMaxSearchedForCallback = 256;
constexpr size_t kShortQueue = 64;  // A long one may be full, which blocks a launch too.

// Every stall tells of its age.
void Label(const Stall& stall, Finding& finding, FindingKind kind, Cause cause,
           Subject subject = {}) {
  finding.kind = kind;
  finding.statement = {cause, std::move(subject), {{"age", Statement::Time{stall.age}}}};
}

Subject SubjectOfCall(const Stall& stall) {
  return stall.call != nullptr ? Subject::Of(stall.call->api) : Subject{};
}

std::string NameOf(const Call& call) { return std::string(InfoOf(call.api).name); }

void DescribeCandidates(const Stall& stall, Finding& finding) {
  const auto& candidates = stall.head.candidates;
  finding.statement.subject = Subject::Of(candidates);
  if (stall.kind == StallKind::kSilentDriver || stall.batch) return;
  if (std::ranges::any_of(candidates, &Command::unfollowed)) {
    finding.evidence.push_back(
        {"Which", "sampled mode did not follow each of them; --mode full names the one"});
  } else {
    finding.evidence.push_back({"Which",
                                "threads enqueued them at the same moment, and this driver does "
                                "not say which one it is running"});
  }
}

void DescribeBatch(const Stall& stall, Finding& finding) {
  const Batch::Expectation& expected = stall.expected;
  if (stall.batch->size() == 1) return;
  std::string text = std::string(stall.head.command->queue->driver().name) +
                     " tells only when all " + std::to_string(stall.batch->size()) +
                     " commands have ended";
  if (expected.untried != 0) {
    text += "; no usual time is known for " + Counted(expected.untried, "launch");
  } else if (expected.usual != 0) {
    text += ", which usually takes up to " + FormatDuration(expected.usual);
  }
  finding.evidence.push_back({"Batch", text});
  if (stall.may_be_meant) {
    finding.evidence.push_back({"Unless", "the program is merely this far ahead of its device"});
  }
}

const char* WhyRivalsStall(const Stall& stall) {
  const auto running = [](const Command* command) { return command->status == rec::kRunning; };
  if (!running(stall.head.command)) {
    return " stand still too; the driver does not say which it is running, and this one was ready "
           "first";
  }
  if (std::ranges::none_of(stall.rivals, running)) return " cannot start while it runs";
  return ", which may only be waiting for the device: this one had it first";
}

void DescribeSilence(const Process& process, Finding& finding) {
  if (process.tick.observer_in_driver &&
      process.tick.observer_age >= process.settings.stall_after) {
    finding.evidence.push_back({"Driver", "it has not answered a query for a status for " +
                                              FormatDuration(process.tick.observer_age)});
  }
}

void DescribeCommand(const Process& process, const Stall& stall, Finding& finding) {
  const Command& command = *stall.head.command;
  const auto any = [&](rec::CommandKind kind) {
    return std::ranges::any_of(stall.head.All(), [&](auto* c) { return c->shape->kind == kind; });
  };
  Label(stall, finding, FindingKind::kKernelHang, Cause::kUnfinished, Subject::Of(*command.shape));
  if (any(rec::CommandKind::kKernel)) {
    finding.advice =
        "check the kernel's loops and barriers against these arguments; for the line and a "
        "reproducer, run "
        "[again with {capture}, then ]clinspect replay --minimize repro/";
    if (!process.settings.capture) finding.statement.Set("capture", "clwatch run --capture");
  } else if (any(rec::CommandKind::kTransfer)) {
    finding.kind = FindingKind::kTransferHang;
    finding.advice =
        "check that the host memory stays valid until the transfer ends, and look in the kernel "
        "log (dmesg) for a fault of the device or its bus";
  } else {
    finding.kind = FindingKind::kDriverCallHang;
    finding.advice = "nothing that it waits for is unfinished: report this to the driver's makers";
  }

  Blame(process, stall.head, finding);
  if (!finding.command) DescribeCandidates(stall, finding);
  AdviseOnCandidates(process, stall.head, finding);
  DescribeSilence(process, finding);
  if (stall.batch) {
    DescribeBatch(stall, finding);
  } else if (!stall.rivals.empty()) {
    finding.evidence.push_back({"Also stalled", Mention(stall.rivals) + WhyRivalsStall(stall)});
  }
}

void DescribeCompile(const Process& process, const Stall& stall, Finding& finding) {
  if (stall.call == nullptr) {
    Blame(process, stall.head, finding);
    Label(stall, finding, FindingKind::kBuildHang, Cause::kCompilingAtLaunch,
          Subject::Of(*stall.head.command->shape));
  } else {
    Label(stall, finding, FindingKind::kBuildHang, Cause::kCompiling, Subject::Of(stall.call->api));
    if (const Program* program = stall.call->On<Program>()) {
      std::string text = "program " + std::to_string(program->id) + ", " +
                         FormatSize(program->source->content.size());
      if (!program->build_options.empty()) text += ", built with " + program->build_options;
      finding.evidence.push_back({"Program", text});
    }
  }
  finding.evidence.push_back(
      {"Compiler", stall.busy ? "busy, so it was given " + std::to_string(kBusyCompilerFactor) +
                                    " times as long as other work"
                              : "idle: the process uses no processor time and has no child"});
  finding.advice = stall.busy ? "try the option {no_optimising}, and less unrolling and inlining; "
                                "if the build does end, raise --stall-after"
                              : "look for a stale lock in the driver's kernel cache, or a compiler "
                                "process that died; try with that cache emptied or switched off";
  DescribeSilence(process, finding);
}

// A callback that would set the event cannot run while its own command has not been flushed.
void MentionUnflushed(const Process& process, Finding& finding) {
  for (const auto& queue : process.queues) {
    const Command* suspect = nullptr;
    const Command* command = queue->first_in_flight;
    for (size_t i = 0; command != nullptr && i < kMaxSearchedForCallback; ++i) {
      const bool unflushed = !command->flushed() && command->status == rec::kQueued;
      if (unflushed && (suspect == nullptr || (command->has_callback && !suspect->has_callback))) {
        suspect = command;
      }
      command = command->next;
    }
    if (suspect == nullptr || !suspect->has_callback) continue;
    finding.evidence.push_back({"Unflushed", Mention(*suspect) + " on " + Mention(*queue) +
                                                 " has a callback, which cannot run because the "
                                                 "queue was never flushed"});
    finding.related.push_back({"the unflushed " + Mention(*suspect) + " was enqueued",
                               process.StackOf(suspect->shape->stack)});
    finding.statement.Set("which", Mention(*queue));
    finding.advice =
        "if that callback sets the event, call {flush} on {which} after registering it";
    return;
  }
}

void DescribeUserEvent(const Process& process, const Stall& stall, Finding& finding) {
  const UserEvent& user = *stall.user;
  Label(stall, finding, FindingKind::kUnsetUserEvent, Cause::kEventUnset);
  finding.statement.Set("id", user.id);
  finding.At(process.StackOf(user.stack), "created");
  finding.advice =
      "call {set_event} on every path, error paths too, and from a thread that does not "
      "wait for the event first";
  if (user.released()) {
    finding.evidence.push_back({"Released", "the program has let go of it, so it cannot set it"});
  }
  if (stall.may_be_meant) {
    finding.evidence.push_back(
        {"Unless", "it is meant to come late: only commands wait for it, and no thread does"});
  }
  MentionUnflushed(process, finding);
}

void DescribeUnflushed(const Process& process, const Stall& stall, Finding& finding) {
  const Command& command = *stall.head.command;
  Label(stall, finding, FindingKind::kUnflushedQueue, Cause::kNeverFlushed,
        Subject::Of(*command.shape));
  finding.statement.Set("which", Mention(*command.queue));
  Blame(process, stall.head, finding);
  if (stall.may_be_meant) {
    finding.evidence.push_back(
        {"Unless",
         "this driver has started it all the same: clwatch did not ask, since asking may flush"});
  }
  finding.advice =
      "call {flush} on {which} first: neither asking for an event's status nor waiting for it on "
      "another queue flushes it";
}

// A callback that ends by jumping into the API, as optimised code does, leaves no frame of its own.
bool ShowsCallback(const StackRef& call, const StackRef& registered) {
  if (!call) return false;
  if (!registered || registered->frames.empty() || !call->script.empty()) return true;
  const auto& module = registered->frames.front().module;
  return std::ranges::any_of(call->frames, [&](auto& frame) { return frame.module == module; });
}

void DescribeCallback(const Process& process, const Stall& stall, Finding& finding) {
  const Callback& callback = *stall.callback;
  Label(stall, finding, FindingKind::kCallbackDeadlock,
        stall.call != nullptr ? Cause::kCallbackBlocked : Cause::kCallbackBusy,
        SubjectOfCall(stall));
  const StackRef registered = process.StackOf(callback.stack);
  if (!ShowsCallback(finding.stack, registered)) {
    if (finding.stack)
      finding.related.push_back({NameOf(*stall.call) + " was called", finding.stack});
    finding.At(registered, "registered");
  } else {
    finding.related.push_back({"the callback was registered", registered});
  }
  finding.evidence.push_back(
      {"Callback", "registered with " + std::string(InfoOf(callback.registered_by).name) +
                       ", running on thread " + std::to_string(stall.thread->id)});
  if (stall.head.command != nullptr) {
    finding.evidence.push_back(
        {"Held up", Mention(*stall.head.command) + " on " + Mention(*stall.head.command->queue)});
  }
  finding.advice =
      "a callback runs on the driver's own thread and must not wait, for {api} or for a lock "
      "that a waiting thread holds: hand its work to a thread of your own";
}

void DescribeCall(const Process& process, const Stall& stall, Finding& finding) {
  // Work that a driver hands to the device is recorded as a mere call.
  if (stall.call->role == Role::kEnqueue && stall.call->command == 0 &&
      !DialectOf(stall.call->api).on_streams) {
    return Label(stall, finding, FindingKind::kKernelHang, Cause::kUnfinished,
                 {Subject::Kind::kStrayJob, stall.call->api});
  }
  Label(stall, finding, FindingKind::kDriverCallHang, Cause::kIdleCall, SubjectOfCall(stall));
  if (stall.head.command != nullptr) finding.command = Snapshot(process, *stall.head.command);
  finding.advice =
      "the driver itself is stuck: look in the kernel log (dmesg), and see where with "
      "gdb -p {pid} -batch -ex 'thread apply all bt'";
}

void DescribeExit(const Process& process, const Stall& stall, Finding& finding) {
  Label(stall, finding, FindingKind::kExitHang, Cause::kExiting, SubjectOfCall(stall));
  std::vector<const Command*> unfinished;
  for (const auto& queue : process.queues) {
    if (queue->first_in_flight != nullptr) unfinished.push_back(queue->first_in_flight);
  }
  finding.advice =
      "a destructor or exit handler does not return: release {api} objects before main returns, "
      "and see which with gdb -p {pid} -batch -ex bt";
  if (stall.may_be_meant) {
    finding.evidence.push_back(
        {"Unless", "it has this much to do: it is using the processor, or has a child"});
  }
  if (unfinished.empty()) {
    finding.evidence.push_back({"Queues", "no command is unfinished"});
    return;
  }
  finding.evidence.push_back({"Unfinished", Mention(unfinished) + ", when exit began"});
  finding.related.push_back({Mention(*unfinished.front()) + " was enqueued",
                             process.StackOf(unfinished.front()->shape->stack)});
  finding.advice =
      "call {finish} on every {queue} before exiting: that shows whether the unfinished "
      "work is what hangs";
}

// A launch loads its kernel's module if it is the first from there.
void MentionLoading(const Stall& stall, Finding& finding) {
  for (const Waiter& waiter : stall.waiters) {
    const Call* call = waiter.call;
    if (call == nullptr || call == stall.call || stall.head.command == nullptr ||
        !call->info().Has(ApiInfo::kCompiles))
      continue;
    const Dialect& dialect = DialectOf(call->api);
    const Queue* queue = call->On<Queue>();
    const bool may_load =
        queue == nullptr || (queue->depth < kShortQueue && queue->last != nullptr &&
                             queue->last->shape->completed == 0);
    if (!dialect.on_streams || !may_load) continue;
    return finding.evidence.push_back(
        {"Loading", "thread " + std::to_string(call->thread) +
                        " is loading a module, which waits for running kernels: if this one waits "
                        "for that thread, load the module earlier, or set " +
                        std::string(dialect.Word("eager_loading"))});
  }
}

void AddWaiters(const Process& process, const Stall& stall, Finding& finding) {
  size_t others = 0;
  for (const Waiter& waiter : stall.waiters) {
    // The summary tells of the stuck call itself.
    const bool is_root = waiter.call != nullptr && waiter.call == stall.call;
    if (is_root && waiter.path.user == nullptr) continue;
    std::vector<Site> chain = ChainOf(process, waiter);
    if (finding.chain.empty()) {
      finding.chain = std::move(chain);
    } else if (waiter.call != nullptr && ++others <= kMaxOtherWaiters) {
      finding.related.push_back(chain.front());
    }
  }
  if (others > kMaxOtherWaiters) {
    finding.related.push_back(
        {Counted(others - kMaxOtherWaiters, "more thread waits", "more threads wait")});
  }
}

}  // namespace

Finding DescribeStall(const Process& process, const Stall& stall) {
  Finding finding;
  finding.began = stall.since;
  if (stall.may_be_meant) finding.severity = Severity::kWarning;
  finding.confidence = stall.proven ? Confidence::kProven : Confidence::kLikely;
  if (stall.call != nullptr) finding.At(process.StackOf(stall.call->stack), "called");
  // By Stall::Kind.
  constexpr std::array kDescribers = {DescribeCommand,   DescribeCommand,   DescribeCompile,
                                      DescribeUserEvent, DescribeUnflushed, DescribeCallback,
                                      DescribeCall,      DescribeExit};
  kDescribers[static_cast<size_t>(stall.kind)](process, stall, finding);
  if (!process.settings.gpu_dump)
    finding.statement.Set("dump", "clwatch run --gpu-dump --on-hang kill");
  if (process.gpu_dump && finding.kind == FindingKind::kKernelHang)
    AddDumpedThreads(Decode<rec::GpuDump>(*process.gpu_dump), finding);
  finding.statement.Set("pid", uint64_t{process.pid});
  MentionLoading(stall, finding);
  AddWaiters(process, stall, finding);
  if (stall.head.command != nullptr && stall.call == nullptr && stall.callback == nullptr) {
    finding.queue = ExcerptAround(stall.head, stall.waiters);
  }
  if (process.losses != 0 && !stall.proven) {
    finding.evidence.push_back({"Gap", "records were lost, so the trace may not tell it all"});
  }
  return finding;
}

Statement DescribeRecovery(StallKind kind, const Finding& finding, Nanos age) {
  // By Stall::Kind.
  constexpr Cause kEndings[] = {Cause::kFinished,  Cause::kFinished,  Cause::kCompiled,
                                Cause::kEventSet,  Cause::kFlushed,   Cause::kCallbackReturned,
                                Cause::kCallEnded, Cause::kExitWentOn};
  Cause cause = kEndings[static_cast<size_t>(kind)];
  if (cause == Cause::kFinished && !finding.command) cause = Cause::kQueueWentOn;
  return {cause, finding.statement.subject, {{"age", Statement::Time{age}}}};
}

}  // namespace clwatch
