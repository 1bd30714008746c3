// Adds to a stall where the program's other threads were.
#include <algorithm>

#include "analysis/rule.h"
#include "base/notation.h"

namespace clwatch {
namespace {

std::string NameGroup(const Process& process, const ThreadGroup& group) {
  if (group.count > 4) return std::to_string(group.count) + " threads";
  if (group.count > 1) return "threads " + NumberRanges({group.ids.begin(), group.ids.end()});
  return group.ids[0] == process.pid ? "the main thread" : "thread " + std::to_string(group.ids[0]);
}

class OtherThreads : public Rule {
 public:
  void OnOtherRecord(const Process& process, const Record& record) override {
    if (record.type != RecordType::kThreads) return;
    // The trace itself tells of those.
    const auto in_call = [&](uint32_t id) {
      const auto thread = process.threads.find(id);
      return thread != process.threads.end() && thread->second.depth != 0;
    };
    std::vector<Site> sites;
    for (const ThreadGroup& group : process.seen_threads) {
      if (group.place.empty() || std::ranges::all_of(group.ids, in_call)) continue;
      sites.push_back({NameGroup(process, group), group.stack});
    }
    for (Finding* finding : findings().Of(process)) {
      if (finding->stall && !finding->resolved && !finding->Has(KindInfo::kOfRanks))
        finding->threads = sites;
    }
  }
};

const RegisterRule<OtherThreads> kOtherThreadsRule("other-threads");

}  // namespace
}  // namespace clwatch
