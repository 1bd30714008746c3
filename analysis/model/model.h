// The state of one watched process, as far as its records have been fed to the engine.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/model/command.h"
#include "analysis/model/tensor.h"
#include "trace/schema/outside.h"

namespace clwatch {

namespace collective {
struct RestoredRank;
}

// A call that has not returned.
struct Call {
  Api api{};
  Role role{};
  uint32_t thread = 0;
  StackId stack = 0;
  Nanos begin = 0;
  uint64_t position = 0;  // Among the process's records.
  uint64_t command = 0;   // The command that it enqueues.
  // See ApiInfo::object; for an enqueue, its queue. Null if it is unknown, or an event.
  std::shared_ptr<Object> object;
  // The last object defined inside it. An allocation that failed leaves a Memory with handle 0.
  std::shared_ptr<Object> made;
  std::vector<Dependency> awaited;  // The events that it works on.
  // Its encoded values; of a rec::SetArg, nothing but `kernel`, `index` and `size`.
  std::string encoded_values;
  rec::SetArg set_arg;
  std::string failure;  // Its rec::Failure, encoded, if it has failed.

  const ApiInfo& info() const { return InfoOf(api); }
  Packed<rec::Value> values() const { return {encoded_values}; }
  rec::Value detail() const { return values().At(info().detail); }
  // Null unless it works on an object of this type.
  template <typename T>
  const T* On() const {
    return object ? object->As<T>() : nullptr;
  }
};

// One of the program's callbacks that the driver is running.
struct Callback {
  Api registered_by{};
  StackId stack = 0;  // Where it was registered.
  Nanos begin = 0;
  size_t depth = 0;  // How many calls of its thread were open when it began.
  Dependency event;  // If it is an event's.
};

struct Thread {
  uint32_t id = 0;
  std::vector<Callback> callbacks;  // Outermost first.
  std::vector<Call> frames;         // Only the first `depth` are open; the rest are for reuse.
  size_t depth = 0;

  // The call that has just returned, until the thread makes another. May be null.
  const Call* returned() const { return depth < frames.size() ? &frames[depth] : nullptr; }
  // Outermost first.
  std::span<const Call> calls() const { return {frames.data(), depth}; }
};

// A run of queries for the status of an unfinished event, or of any on one in-order queue.
struct Poll {
  Dependency event;  // The latest that was asked about.
  uint32_t thread = 0;
  StackId stack = 0;
  uint64_t count = 0;
  Nanos last = 0, interval = 0;  // The latest query, and how long after the one before it came.
};

// How often each call was made. Those that this release does not know count as one.
class CallCounts {
 public:
  void Add(Api api, uint64_t count = 1) {
    if (by_row_.empty()) by_row_.resize(AllApis().size());
    by_row_[RowOf(api)] += count;
  }
  uint64_t Of(Api api) const { return by_row_.empty() ? 0 : by_row_[RowOf(api)]; }
  uint64_t Total() const;
  // Those that were made, in the order of their ids.
  std::vector<rec::CallCount> List() const;
  // Whether any API does work, and is not only asked what devices it has; and the main one.
  std::pair<bool, ApiFamily> Main() const;
  ApiFamily MainFamily() const { return Main().second; }

 private:
  std::vector<uint64_t> by_row_;  // Empty until the first call: a restored rank has none.
};

// See rec::Exception.
struct ScriptException {
  std::string type, text;
  StackRef stack;  // Never null.
  Nanos time = 0;
  bool caught = false;
};

// The listeners' states for one process: see PerProcess.
struct Attachments {
  Attachments();

  uint64_t serial;  // Not 0, and no other has had it.
  std::vector<std::shared_ptr<void>> states;
};

template <typename T>
using ByHandle = std::unordered_map<Handle, std::shared_ptr<T>>;

struct Process {
  size_t index = 0;  // In the engine.

  // From rec::Process.
  uint32_t pid = 0, parent_pid = 0, uid = 0;
  std::string user, host, executable, directory, clwatch_version;
  std::vector<std::string> argv, environment;
  uint32_t pointer_size = 8;
  Nanos started = 0, uptime = 0;  // One moment, by the trace's clock and by the kernel log's.
  bool forked_after_init = false;

  rec::Settings settings;
  std::map<std::string, std::string, std::less<>> facts;
  CallCounts calls;    // Includes dropped history.
  uint64_t waits = 0;  // Calls that wait for a queue or for events.
  // The position of the latest record at which any thread may have learnt that a command had ended.
  uint64_t last_wait = 0;

  Nanos now = 0;           // The latest time of any of its records.
  Nanos last_call = 0;     // When one last began or returned.
  Nanos last_enqueue = 0;  // When a command was last enqueued, and by which thread.
  uint32_t last_enqueue_thread = 0;
  uint32_t current_thread = 0;  // That wrote the latest record.
  uint64_t records = 0;         // How many have been fed.
  rec::Tick tick;               // The latest, and its time.
  Nanos tick_time = 0;
  std::vector<std::pair<Nanos, Nanos>> pauses;  // Times of ticks at which `paused` grew, to what.
  Nanos exiting_since = 0;                      // 0 before rec::Exiting.
  std::optional<rec::End> end;
  std::optional<ScriptException> exception;  // The latest; see host::FatalExceptionOf.
  std::optional<std::string> gpu_dump;       // The latest rec::GpuDump, encoded.

  uint64_t lost_records = 0;
  uint64_t losses = 0;  // How many gaps; the size of some is unknown.
  Nanos last_loss = 0;
  Nanos dropped_until = 0;   // The time of rec::Dropped: history before it is thinned out.
  bool thinned = false;      // That history is being read, and ends in totals.
  bool has_totals = false;   // It did. Otherwise an earlier release wrote it.
  bool counts_steps = true;  // Command::step covers that history too.
  // From rec::Dropped::last_progress, until the first tick after it has been told; else 0.
  Nanos still_since = 0;
  uint64_t dropped_notes = 0;  // See rec::DroppedNotes.
  Nanos checked_until = 0;     // See rec::Checked.
  uint64_t untracked = 0;      // Objects, events and commands that did not fit in our tables.

  Modules modules;
  std::unordered_map<StackId, StackRef> stacks;
  std::unordered_map<uint32_t, Thread> threads;  // Idle ones may be missing.
  std::vector<Poll> polls;                       // A few, of those that are going on.
  // The latest look at its threads from outside, with the main thread first.
  std::vector<ThreadGroup> seen_threads;
  Nanos threads_seen_at = 0;
  std::unordered_map<uint32_t, PhaseRef> phases;  // By thread.

  std::vector<std::shared_ptr<Device>> devices;
  std::vector<std::shared_ptr<Queue>> queues;  // Not destroyed, oldest first.
  // Not destroyed, so also those released but in use. By id.
  std::unordered_map<uint64_t, std::shared_ptr<Memory>> memory;
  // Not released.
  ByHandle<Context> contexts;
  ByHandle<Program> programs;
  ByHandle<Kernel> kernels;
  ByHandle<Sampler> samplers;
  std::unordered_map<Handle, Event> events;
  CommandTable commands;
  Tensors tensors;
  std::vector<std::shared_ptr<Shape>> shapes;
  // Set if this is no model of a trace, but a sketch from the snapshot of a rank on another host.
  std::shared_ptr<const collective::RestoredRank> restored;
  const Kernel* launched = nullptr;  // In OnEnqueue, the command's kernel if it is known.
  mutable Attachments attachments;

  StackRef StackOf(StackId id) const;
  // A thread that has named none works for the main thread's, as PyTorch's backward pass does.
  const PhaseRef& PhaseOf(uint32_t thread) const;
  // The call that the latest record opened, stands in or closed. May be null.
  const Call* CurrentCall(bool returned) const;
  // Empty if it was not recorded.
  std::string_view Fact(std::string_view name) const;
  std::string_view Variable(std::string_view name) const;
  // From `since` to `now`, less the time for which the process was stopped.
  Nanos AwakeSince(Nanos since) const;
  bool LostRecordsSince(Nanos since) const { return losses != 0 && last_loss >= since; }
  // Whether all that has been done to an object of that age is known.
  bool SawAllSince(Nanos since) const;
  // It ended by a signal that a fault of its own raises.
  bool crashed() const;
};

}  // namespace clwatch
