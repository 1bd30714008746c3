#include "watchdog/stragglers/slowdown_hold.h"

#include <algorithm>
#include <cstdlib>

namespace clwatch {

bool SlowdownHold::IsExplained(const Finding& slowdown, bool at_end) const {
  constexpr Nanos kMargin = 30 * kSecond;
  // Once the straggler has exited, the slowdown that it explained comes up anew for the ranks left.
  return slowdown.began <= straggler_time_ &&
         (at_end || std::abs(slowdown.time - straggler_time_) <= kMargin);
}

bool SlowdownHold::Hold(const News& news, Nanos now) {
  const Finding& finding = news.finding;
  if (dropped_.contains(finding.id)) {
    if (finding.resolved) dropped_.erase(finding.id);
    return true;
  }
  const auto id_of = [](const Held& held) { return held.news.finding.id; };
  if (const auto held = std::ranges::find(held_, finding.id, id_of); held != held_.end()) {
    held->news.finding = finding;
    return true;
  }
  if (finding.statement.phrase != "slowdown.step-slowed"_phrase || news.what != News::What::kNew)
    return false;
  held_.push_back({news, now});
  return true;
}

std::vector<News> SlowdownHold::Release(Nanos now, bool all) {
  // A straggler takes about 8 s to confirm, and a few more across hosts.
  constexpr Nanos kHeldFor = 15 * kSecond;
  std::vector<News> due;
  std::erase_if(held_, [&](const Held& held) {
    if (IsExplained(held.news.finding, all)) {
      dropped_.insert(held.news.finding.id);
    } else if (all || now - held.since >= kHeldFor) {
      due.push_back(held.news);
    } else {
      return false;
    }
    return true;
  });
  return due;
}

}  // namespace clwatch
