// The words for each kind of stall.
#include "analysis/stalls/stall.h"

#include <algorithm>

#include "analysis/model/mentions.h"
#include "analysis/stalls/compiler.h"
#include "analysis/stalls/excerpt.h"
#include "base/units.h"

namespace clwatch {
namespace {

using StallKind = Stall::Kind;

constexpr size_t kMaxOtherWaiters = 3;
constexpr size_t kMaxSearchedForCallback = 256;

std::string NameOf(const Call& call) { return std::string(InfoOf(call.api).name); }

std::string HistoryOf(const Process& process, const CommandSnapshot& command) {
  const bool launch = command.kind == rec::CommandKind::kKernel;
  const std::string count =
      launch ? Counted(command.completed, "launch") : Counted(command.completed, "time");
  if (command.timing.count != 0) {
    return " (it usually takes " + FormatDuration(command.timing.usual) + "; " + count + ")";
  }
  if (command.completed != 0) return " (" + count + " finished before)";
  // Earlier launches may have been dropped from the trace.
  if (!command.variant || process.dropped_until != 0) return "";
  return command.last_good != 0 ? " (its first launch of this size)" : " (its first launch)";
}

void DescribeCandidates(const Stall& stall, Finding& finding) {
  const auto& candidates = stall.head.candidates;
  const Shape& first = *candidates.front()->shape;
  const bool one_kernel = first.variant && std::ranges::all_of(candidates, [&](const Command* c) {
                            return c->shape->variant == first.variant;
                          });
  finding.summary = "one of " + std::to_string(candidates.size()) +
                    (one_kernel ? " launches of " + Subject(first) : " commands") +
                    " has not finished for " + FormatDuration(stall.age);
  if (stall.kind == StallKind::kSilentDriver) return;
  if (std::ranges::any_of(candidates, &Command::unfollowed)) {
    finding.evidence.push_back(
        {"Which", "sampled mode did not follow each of them; --mode full names the one"});
  } else {
    finding.evidence.push_back({"Which",
                                "threads enqueued them at the same moment, and this driver does "
                                "not say which one it is running"});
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

void DescribeCommand(const Process& process, const Stall& stall, Finding& finding) {
  const Command& command = *stall.head.command;
  const auto any = [&](rec::CommandKind kind) {
    return std::ranges::any_of(stall.head.All(), [&](auto* c) { return c->shape->kind == kind; });
  };
  if (any(rec::CommandKind::kKernel)) {
    finding.kind = "kernel-hang";
    finding.advice =
        "check the kernel's loops and barriers against these arguments; for a reproducer, run ";
    if (!process.settings.capture) finding.advice += "again with clwatch run --capture, then ";
    finding.advice += "clinspect replay --minimize repro/";
  } else if (any(rec::CommandKind::kTransfer)) {
    finding.kind = "transfer-hang";
    finding.advice =
        "check that the host memory stays valid until the transfer ends, and look in the kernel "
        "log (dmesg) for a fault of the device or its bus";
  } else {
    finding.kind = any(rec::CommandKind::kCollective) ? "collective-hang" : "driver-call-hang";
    finding.advice = "nothing that it waits for is unfinished: report this to the driver's makers";
  }

  Blame(process, stall.head, finding);
  if (finding.command) {
    finding.summary = Subject(*command.shape) + " has not finished for " +
                      FormatDuration(stall.age) + HistoryOf(process, *finding.command);
  } else {
    DescribeCandidates(stall, finding);
  }
  if (process.tick.observer_in_driver &&
      process.tick.observer_age >= process.settings.stall_after) {
    finding.evidence.push_back({"Driver", "it has not answered a query for a status for " +
                                              FormatDuration(process.tick.observer_age)});
  }
  if (!stall.rivals.empty()) {
    finding.evidence.push_back({"Also stalled", Mention(stall.rivals) + WhyRivalsStall(stall)});
  }
}

void DescribeCompile(const Process& process, const Stall& stall, Finding& finding) {
  finding.kind = "build-hang";
  const std::string age = FormatDuration(stall.age);
  if (stall.call == nullptr) {
    Blame(process, stall.head, finding);
    finding.summary = "the driver has been compiling " + Subject(*stall.head.command->shape) +
                      " for its first launch for " + age;
  } else {
    finding.summary = NameOf(*stall.call) + " has not returned for " + age;
    if (const Program* program = stall.call->object ? stall.call->object->As<Program>() : nullptr) {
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
  finding.advice = stall.busy ? "try the option -cl-opt-disable, and less unrolling and inlining; "
                                "if the build does end, raise --stall-after"
                              : "look for a stale lock in the driver's kernel cache, or a compiler "
                                "process that died; try with that cache emptied or switched off";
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
    finding.advice = "if that callback sets the event, call clFlush on " + Mention(*queue) +
                     " after registering it";
    return;
  }
}

void DescribeUserEvent(const Process& process, const Stall& stall, Finding& finding) {
  const UserEvent& user = *stall.user;
  finding.kind = "unset-user-event";
  finding.summary = "user event " + std::to_string(user.id) + " has not been set after " +
                    FormatDuration(stall.age) + " of waiting for it";
  finding.stack = process.StackOf(user.stack);
  finding.stack_role = "created";
  finding.advice =
      "call clSetUserEventStatus on every path, error paths too, and from a thread that does not "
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
  const std::string queue = Mention(*command.queue);
  finding.kind = "unflushed-queue";
  finding.summary = queue + " was never flushed, so " + Subject(*command.shape) +
                    " has not started after " + FormatDuration(stall.age) + " of waiting for it";
  Blame(process, stall.head, finding);
  finding.advice = "call clFlush on " + queue +
                   " first: neither asking for an event's status nor waiting for it on another "
                   "queue flushes it";
}

// A callback that ends by jumping into OpenCL, as optimised code does, leaves no frame of its own.
bool ShowsCallback(const StackRef& call, const StackRef& registered) {
  if (!call) return false;
  if (!registered || registered->frames.empty() || !call->script.empty()) return true;
  const auto& module = registered->frames.front().module;
  return std::ranges::any_of(call->frames, [&](auto& frame) { return frame.module == module; });
}

void DescribeCallback(const Process& process, const Stall& stall, Finding& finding) {
  const Callback& callback = *stall.callback;
  finding.kind = "callback-deadlock";
  const std::string age = FormatDuration(stall.age);
  finding.summary =
      stall.call != nullptr
          ? "a callback has been blocked in " + NameOf(*stall.call) + " for " + age
          : "a callback has not returned for " + age + ", and the driver waits for it";
  const StackRef registered = process.StackOf(callback.stack);
  if (!ShowsCallback(finding.stack, registered)) {
    if (finding.stack)
      finding.related.push_back({NameOf(*stall.call) + " was called", finding.stack});
    finding.stack = registered;
    finding.stack_role = "registered";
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
      "a callback runs on the driver's own thread and must not wait, for OpenCL or for a lock "
      "that a waiting thread holds: hand its work to a thread of your own";
}

void DescribeCall(const Process& process, const Stall& stall, Finding& finding) {
  finding.kind = "driver-call-hang";
  finding.summary = NameOf(*stall.call) + " has not returned for " + FormatDuration(stall.age) +
                    ", though it has no unfinished work to wait for";
  if (stall.head.command != nullptr) finding.command = Snapshot(process, *stall.head.command);
  finding.advice =
      "the driver itself is stuck: look in the kernel log (dmesg), and see where with "
      "gdb -p " +
      std::to_string(process.pid) + " -batch -ex 'thread apply all bt'";
}

void DescribeExit(const Process& process, const Stall& stall, Finding& finding) {
  finding.kind = "exit-hang";
  finding.summary =
      "the process began to exit, but has been stuck for " + FormatDuration(stall.age);
  if (stall.call != nullptr) finding.summary += " in " + NameOf(*stall.call);
  std::vector<const Command*> unfinished;
  for (const auto& queue : process.queues) {
    if (queue->first_in_flight != nullptr) unfinished.push_back(queue->first_in_flight);
  }
  finding.advice =
      "a destructor or exit handler does not return: release OpenCL objects before main returns, "
      "and see which with gdb -p " +
      std::to_string(process.pid) + " -batch -ex bt";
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
      "call clFinish on every queue before exiting: that shows whether the unfinished "
      "work is what hangs";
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
  finding.stall = true;
  finding.began = stall.since;
  if (stall.may_be_meant) finding.severity = Severity::kWarning;
  finding.confidence = stall.proven ? Confidence::kProven : Confidence::kLikely;
  if (stall.call != nullptr) {
    finding.stack = process.StackOf(stall.call->stack);
    finding.stack_role = "called";
  }
  switch (stall.kind) {
    case StallKind::kCommand:
    case StallKind::kSilentDriver:
      DescribeCommand(process, stall, finding);
      break;
    case StallKind::kCompile:
      DescribeCompile(process, stall, finding);
      break;
    case StallKind::kUserEvent:
      DescribeUserEvent(process, stall, finding);
      break;
    case StallKind::kUnflushed:
      DescribeUnflushed(process, stall, finding);
      break;
    case StallKind::kCallback:
      DescribeCallback(process, stall, finding);
      break;
    case StallKind::kCall:
      DescribeCall(process, stall, finding);
      break;
    case StallKind::kExit:
      DescribeExit(process, stall, finding);
      break;
  }
  AddWaiters(process, stall, finding);
  if (stall.head.command != nullptr && stall.call == nullptr && stall.callback == nullptr) {
    finding.queue = ExcerptAround(stall.head, stall.waiters);
  }
  if (process.losses != 0 && !stall.proven) {
    finding.evidence.push_back({"Gap", "records were lost, so the trace may not tell it all"});
  }
  return finding;
}

std::string DescribeRecovery(StallKind kind, const Finding& finding, Nanos age) {
  const std::string duration = FormatDuration(age);
  switch (kind) {
    case StallKind::kCommand:
    case StallKind::kSilentDriver:
      if (!finding.command) return "a queue stood still for " + duration + ", then went on";
      return (finding.command->variant ? "kernel " : "") + finding.command->name +
             " finished after " + duration;
    case StallKind::kCompile:
      return "the compiler finished after " + duration;
    case StallKind::kUserEvent:
      return "a wait for a user event ended after " + duration;
    case StallKind::kUnflushed:
      return "a wait for an unflushed queue ended after " + duration;
    case StallKind::kCallback:
      return "a callback held up the driver for " + duration;
    case StallKind::kCall:
      // The summary of such a stall begins with the name of the call or command.
      return finding.summary.substr(0, finding.summary.find(" has not ")) + " ended after " +
             duration;
    default:
      return "exiting stood still for " + duration + ", then went on";
  }
}

}  // namespace clwatch
