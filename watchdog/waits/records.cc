#include "watchdog/waits/records.h"

#include <algorithm>
#include <set>

#include "analysis/host/known_waits.h"
#include "base/printable.h"
#include "base/text.h"
#include "trace/store/block.h"

namespace clwatch {
namespace {

// The record with as many of the frames as fit. Those of libraries go first.
template <typename Fields>
std::string WithFrames(Fields record, Packed<rec::ScriptFrame> Fields::*field,
                       const StackRef& stack) {
  for (std::vector<NamedLine> frames = stack ? stack->script : std::vector<NamedLine>();;) {
    Packer<rec::ScriptFrame> packed;
    for (const NamedLine& frame : frames) packed.Add({frame.function, frame.file, frame.line});
    record.*field = packed;
    std::string bytes = Encode(record);
    if (frames.empty() || bytes.size() <= kMaxWholePayload) return bytes;
    const auto library = std::ranges::find_if(frames, host::IsInstalledScript, &NamedLine::file);
    frames.erase(library != frames.end() ? library : frames.end() - 1);
  }
}

}  // namespace

void Symbolize(host::HostSnapshot& snapshot, Symbolizer& symbolizer) {
  constexpr size_t kMaxPlaceLength = 200;
  for (auto& [id, thread] : snapshot.threads) {
    const bool matters = !thread.Has(host::SeenThread::Flag::kIdle) &&
                         (thread.Has(host::SeenThread::Flag::kOwn) || thread.needs_another());
    const StackRef raw = std::exchange(thread.stack, nullptr);
    if (!matters || !raw) continue;
    const Frames frames = symbolizer.Resolve(
        raw->script.empty() ? raw : std::make_shared<Stack>(Stack{.script = raw->script}));
    const CallSite site = FindCallSite(frames);
    if (site.frame == nullptr || (site.frame->function.empty() && site.frame->line == 0)) continue;
    auto stack = std::make_shared<Stack>();
    for (const Frame& frame : frames) {
      // What lies within a native thread's own call differs from look to look.
      if (!frame.script && (&frame < site.frame || frame.owner == Frame::Owner::kPlumbing))
        continue;
      stack->script.push_back(
          {frame.function, frame.file.empty() ? frame.module : frame.file, frame.line});
    }
    thread.stack = std::move(stack);
    Frame brief = *site.frame;
    brief.file = std::string(BaseName(brief.file));
    constexpr std::string_view kNested = "<locals>.";
    if (Contains(brief.function, kNested))
      brief.function.erase(0, brief.function.rfind(kNested) + kNested.size());
    if (brief.function == "<module>") brief.function.clear();
    thread.place = Abridged(Describe(brief), kMaxPlaceLength);
  }
}

std::string EncodeThread(const host::SeenThread& thread, Nanos idle) {
  constexpr size_t kMaxObjectLength = 400;
  Packer<uint32_t> processes;
  for (const uint32_t pid : thread.processes) processes.Add(pid);
  const std::string object = Abridged(thread.object, kMaxObjectLength);
  return WithFrames(rec::HostThread{thread.id,
                                    thread.pid,
                                    thread.wait,
                                    thread.flags,
                                    std::min(thread.still, idle),
                                    thread.holder,
                                    processes,
                                    object,
                                    thread.place,
                                    {},
                                    thread.handling,
                                    thread.handling_place},
                    &rec::HostThread::frames, thread.stack);
}

ProcessSnapshot RecordsOf(const host::HostSnapshot& snapshot, const host::HostStall& stall,
                          Nanos idle) {
  ProcessSnapshot records;
  std::set<uint32_t> pids;
  std::set<const host::SeenThread*> threads(stall.reached.begin(), stall.reached.end());
  for (const host::SeenThread* thread : stall.reached) {
    pids.insert(thread->pid);
    pids.insert(thread->processes.begin(), thread->processes.end());
    pids.insert(snapshot.ProcessOf(thread->pid).parent);
  }
  for (const auto& [pid, process] : snapshot.processes) {
    if (!pids.contains(pid) && !process.ended()) continue;
    const std::string record = WithFrames(rec::HostProcess{pid,
                                                           process.parent,
                                                           process.name,
                                                           process.rank,
                                                           process.ranks,
                                                           process.worker,
                                                           process.forked,
                                                           {},
                                                           process.end,
                                                           process.stop_signal},
                                          &rec::HostProcess::fork, process.fork);
    records.Add(Decode<rec::HostProcess>(record));
    for (const host::SeenThread* thread : snapshot.ThreadsOf(pid)) {
      if (thread->Has(host::SeenThread::Flag::kOwn)) threads.insert(thread);
    }
  }
  for (const auto& [id, thread] : snapshot.threads) {
    if (!threads.contains(&thread)) continue;
    records.Add(Decode<rec::HostThread>(EncodeThread(thread, idle)));
  }
  records.Add(rec::HostLook{stall.waiter().id, idle, snapshot.out_of_memory});
  return records;
}

}  // namespace clwatch
