#include "watchdog/stragglers/straggler_watch.h"

#include <unistd.h>

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace clwatch {
namespace {

constexpr Nanos kStragglerStepPeriod = 250 * kMillisecond;

}  // namespace

StragglerWatch::StragglerWatch(Engine& engine, ProcessSet& processes, Meeting* meeting,
                               SlowdownHold& hold)
    : processes_(processes), meeting_(meeting), hold_(hold) {
  if (meeting_) engine.Attach(listener_);
}

void StragglerWatch::Step() {
  const Nanos now = MonotonicNow();
  if (!meeting_ || now - stepped_at_ < kStragglerStepPeriod) return;
  stepped_at_ = now;

  struct Members {
    std::vector<CommunicatorExchange::OwnRank> own;
    size_t here = 0;  // With those of other watchdogs on this host.
  };
  std::map<uint64_t, Members> by_key;
  std::set<uint64_t> joined;
  stragglers::Sampler& sampler = listener_.sampler();
  for (const WatchedProcess& watched : processes_.all()) {
    const Process& process = watched.process();
    if (watched.gone()) continue;
    if (!exchanges_.empty()) {
      for (const uint64_t key : sampler.KeysOf(process)) joined.insert(key);
    }
    for (const stragglers::SampledRank* rank : sampler.BusiestOf(process)) {
      Members& members = by_key[rank->communicator().key];
      ++members.here;
      if (!watched.peer()) members.own.push_back({rank, sampler.JobRankOf(process)});
    }
  }
  std::erase_if(exchanges_, [&](const auto& entry) { return !joined.contains(entry.first); });

  for (const auto& [key, members] : by_key) {
    if (members.own.empty() || members.here >= members.own[0].samples->communicator().size)
      continue;
    CommunicatorExchange& exchange =
        exchanges_.try_emplace(key, *meeting_, key, HostInStems() + "-" + std::to_string(getpid()))
            .first->second;
    const bool was_announced = exchange.announced();
    std::optional<CommunicatorExchange::Note> note = exchange.Step(members.own, now);
    if (exchange.announced() && !was_announced) {
      hold_.StragglerAnnounced(members.own[0].samples->process().now);
    }
    if (WatchedProcess* watched = note ? processes_.Find(note->process) : nullptr) {
      watched->AddNote(RecordType::kStraggler, std::move(note->payload));
    }
  }
}

}  // namespace clwatch
