// memory-leak: a call site's buffers grow in number as the work goes on, and the older ones are no
// longer used. Many buffers that are set up once are no leak, even if nothing releases them.
#include "analysis/apis/frameworks.h"
#include "analysis/memory/holders.h"
#include "analysis/model/site_table.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"

namespace clwatch {
namespace {

constexpr uint64_t kRoundsAtEnd = 32, kRoundsWhileRunning = 64;
constexpr Nanos kGrowthWhileRunning = 10 * kSecond;
constexpr uint64_t kLeastBytes = 1 << 20, kManyBuffers = 256;
// A pile that is released in the end counts if it grew for this long, or to this size.
constexpr Nanos kLongPile = 2 * kSecond;
constexpr uint64_t kLargePile = 64 << 20;
// Allocations this far apart are not one burst, even with no command between them.
constexpr Nanos kPause = 5 * kMillisecond;

struct Work {
  uint64_t kernels = 0, commands = 0;
  Nanos time = 0;
};

struct MemorySite {
  Api api{};
  rec::Memory::Kind kind{};
  Amount live;
  uint64_t made = 0, most = 0;
  // How often `most` rose after a kernel, and how often after any work or a pause.
  uint64_t kernel_rounds = 0, rounds = 0;
  Work first, last;  // When `most` first and last rose.
  uint64_t examined = 0, reported = 0;
  Amount peak;
  bool falling = false;  // A tenth of the peak has been released.
  bool kept = false;     // It looked like a leak then, and no work has come since.
};

// When a buffer was last used, as the newest memory id of that moment.
struct LastUse {
  uint64_t id = 0, newest = 0;
};

struct MemoryLeakState {
  SiteTable<MemorySite> sites;
  Work work;
  bool any_kept = false;
  uint64_t newest = 0;
  uint64_t newest_at_gap = 0;  // The release of an older one may be lost.
  // By id; a clash only makes one buffer look idle.
  std::vector<LastUse> uses = std::vector<LastUse>(8192);
};

std::string MemoryLeakKey(StackId site) { return "memory-leak/" + std::to_string(site); }

const Memory* CountsAsLeak(const Object& object, const MemoryLeakState& state) {
  const auto* memory = object.As<Memory>();
  const bool counted = memory && memory->handle != 0 && memory->id > state.newest_at_gap &&
                       TakesDeviceMemory(*memory);
  return counted ? memory : nullptr;
}

// Whether most of the site's older half has lain unused while its newer half was allocated.
bool OlderOnesAreIdle(const Process& process, const MemoryLeakState& state, StackId site) {
  std::vector<uint64_t> ids;
  for (const auto& [id, memory] : process.memory) {
    if (memory->stack == site && !memory->released() && CountsAsLeak(*memory, state))
      ids.push_back(id);
  }
  if (ids.size() < 4) return false;
  std::ranges::sort(ids);
  const uint64_t recent = ids[ids.size() * 3 / 4];
  ids.resize(ids.size() / 2);
  const size_t used = std::ranges::count_if(ids, [&](uint64_t id) {
    const LastUse& use = state.uses[id % state.uses.size()];
    return use.id == id && use.newest >= recent;
  });
  return used <= ids.size() / 4;
}

class MemoryLeak : public Rule {
 public:
  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    MemoryLeakState& state = states_[process];
    ++state.work.commands;
    state.work.kernels += command.shape->kind == rec::CommandKind::kKernel;
    for (const Use& use : command.uses) {
      const uint64_t id = (use.memory->parent ? use.memory->parent.get() : use.memory)->id;
      state.uses[id % state.uses.size()] = {id, state.newest};
    }
    if (state.any_kept) OnWorkAfterRelease(process, command);
  }

  void OnCreated(const Process& process, const Object& object) override {
    MemoryLeakState& state = states_[process];
    const Memory* memory = CountsAsLeak(object, state);
    if (!memory) return;
    state.newest = memory->id;
    state.work.time = process.now;
    MemorySite& site = state.sites[memory->stack];
    site.api = memory->api;
    site.kind = memory->kind;
    ++site.made;
    site.live = {site.live.count + 1, site.live.bytes + memory->size};
    if (site.live.count <= site.most) return;
    if (site.most == 0) site.first = site.last = state.work;
    site.most = site.live.count;
    site.peak = site.live;
    site.falling = site.kept = false;
    site.kernel_rounds += state.work.kernels != site.last.kernels;
    site.rounds +=
        state.work.commands != site.last.commands || Elapsed(site.last.time, process.now) >= kPause;
    site.last = state.work;
  }

  void OnReleased(const Process& process, const Object& object) override {
    MemoryLeakState& state = states_[process];
    const Memory* memory = CountsAsLeak(object, state);
    if (!memory) return;
    MemorySite& site = state.sites[memory->stack];
    if (site.live.count == 0) return;
    site.live = {site.live.count - 1, site.live.bytes - memory->size};
    if (!site.falling && site.live.count <= site.most - site.most / 10) {
      site.falling = true;
      site.kept =
          site.reported != 0 || (IsLarge(site) && Leaks(process, state, memory->stack, site));
      state.any_kept |= site.kept;
    }
    ResolveIfReleased(process, memory->stack, site);
  }

  void OnGap(const Process& process, bool) override {
    MemoryLeakState& state = states_[process];
    state.newest_at_gap = state.newest;
    for (auto& [stack, site] : state.sites) site = {};
  }

  // A folder can hold thousands of processes that have ended.
  void AfterEnd(const Process& process) override {
    states_[process].uses = std::vector<LastUse>(1);
  }

  void OnTick(const Process& process) override {
    if (process.memory.size() < kRoundsWhileRunning) return;
    MemoryLeakState& state = states_[process];
    for (auto& [stack, site] : state.sites) {
      if (site.kernel_rounds < kRoundsWhileRunning || site.live.count < 2 * site.examined ||
          Elapsed(site.first.time, site.last.time) < kGrowthWhileRunning) {
        continue;
      }
      site.examined = site.live.count;
      if (Leaks(process, state, stack, site)) Report(process, stack, site);
    }
  }

  void OnEnd(const Process& process) override {
    MemoryLeakState& state = states_[process];
    const bool exited = process.exiting_since != 0 || process.end->how == rec::End::How::kExited;
    for (auto& [stack, site] : state.sites) {
      // A program that was cut short might have gone on to use or release them.
      const bool had_time = exited || (site.kernel_rounds >= kRoundsAtEnd &&
                                       Elapsed(site.first.time, site.last.time) >= kSecond);
      if (site.reported != 0 || site.kept || (had_time && Leaks(process, state, stack, site))) {
        Report(process, stack, site);
      }
    }
  }

 private:
  static bool IsLarge(const MemorySite& site) {
    return site.kernel_rounds >= kRoundsWhileRunning &&
           (site.peak.bytes >= kLargePile || Elapsed(site.first.time, site.last.time) >= kLongPile);
  }

  // A pile that makes way for more work, or is read as it is released, was the program's plan.
  void OnWorkAfterRelease(const Process& process, const Command& command) {
    MemoryLeakState& state = states_[process];
    state.any_kept = false;
    for (auto& [stack, site] : state.sites) {
      const auto is_ours = [id = stack](const Use& use) { return use.memory->stack == id; };
      if (command.shape->kind == rec::CommandKind::kKernel ||
          std::ranges::any_of(command.uses, is_ours)) {
        site.kept = false;
        ResolveIfReleased(process, stack, site);
      }
      state.any_kept |= site.kept;
    }
  }

  void ResolveIfReleased(const Process& process, StackId stack, MemorySite& site) {
    if (site.kept || site.live.count >= site.reported / 2) return;
    findings().Resolve(process, MemoryLeakKey(stack),
                       {"memory-leak.released"_phrase, {{"count", site.most}}});
    site.reported = 0;
  }

  static bool Leaks(const Process& process, const MemoryLeakState& state, StackId stack,
                    const MemorySite& site) {
    if (site.live.count < kRoundsAtEnd || site.live.count < site.most / 2) return false;
    if (site.live.bytes < kLeastBytes && site.live.count < kManyBuffers) return false;
    // Set-up ends, and the work comes after it. A leak lasts as long as the work.
    const uint64_t during = site.last.kernels - site.first.kernels;
    const uint64_t after = state.work.kernels - site.last.kernels;
    const bool with_kernels = site.kernel_rounds >= kRoundsAtEnd && after <= during / 4;
    const bool without_kernels = site.rounds >= kRoundsAtEnd && after == 0;
    // A pool grows by design, and what it hands out is not seen.
    return (with_kernels || without_kernels) &&
           !IsByFramework(site.api, process.StackOf(stack).get()) &&
           OlderOnesAreIdle(process, state, stack);
  }

  void Report(const Process& process, StackId stack, MemorySite& site) {
    const bool released = site.kept && site.live.count < site.most / 2;
    const Amount amount = released ? site.peak : site.live;
    Finding finding{FindingKind::kMemoryLeak,
                    {released ? "memory-leak.released-late"_phrase : "memory-leak.piles-up"_phrase,
                     Subject::Of(site.api),
                     {{"amount", DescribeAmount(amount, site.kind)}}},
                    Severity::kWarning,
                    Confidence::kLikely};
    finding.advice = {"memory-leak.advice-release"_phrase,
                      {{"shared", site.kind == rec::Memory::Kind::kSvm}}};
    finding.At(process.StackOf(stack), "allocated");
    finding.began = site.first.time;
    finding.evidence.push_back(
        {"memory-leak.growth"_phrase,
         {{"allocated", site.made},
          {"released", site.made - amount.count},
          {"age", Statement::Time{Elapsed(site.first.time, site.last.time)}}}});
    site.reported = amount.count;
    findings().Publish(process, MemoryLeakKey(stack), std::move(finding));
  }

  PerProcess<MemoryLeakState> states_;
};

const RegisterRule<MemoryLeak> kMemoryLeakRule("memory-leak");

}  // namespace
}  // namespace clwatch
