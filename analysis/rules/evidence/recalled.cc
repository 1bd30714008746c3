// Brings back what a watchdog announced, where the evidence has been dropped or is not read again.
#include <algorithm>
#include <map>

#include "analysis/findings/recall.h"
#include "analysis/rule.h"
#include "trace/schema/announcement.h"

namespace clwatch {
namespace {

constexpr size_t kMaxAnnouncements = 2048;

class Recalled : public Rule {
 public:
  void OnOtherRecord(const Process& process, const Record& record) override {
    if (record.type != RecordType::kAnnouncement) return;
    const auto said = record.As<rec::Announcement>();
    auto& all = announced_[process];
    if (all.size() < kMaxAnnouncements) all[{said.watchdog, said.id}] = record.payload;
  }

  void OnFinish() override {
    for (const Process* process : processes()) {
      if (process->dropped_until == 0 && process->dropped_notes == 0) continue;
      for (const auto& [name, payload] : announced_[*process]) Restore(*process, payload);
    }
  }

 private:
  void Restore(const Process& process, std::string_view payload) {
    std::optional<Finding> recalled =
        Recall(Decode<rec::Announcement>(payload), [&](StackId id) { return process.StackOf(id); });
    if (!recalled) return;
    Finding& finding = *recalled;
    finding.evidence.emplace_back("recalled.dropped"_phrase);
    if (finding.Has(KindInfo::kStall) && !finding.resolved && !IsMissedStall(process, finding))
      return;
    finding.stall |= finding.Has(KindInfo::kStall);
    const auto same = [&](const Finding* other) {
      return other->kind == finding.kind && other->place() == finding.stack;
    };
    if (std::ranges::none_of(findings().Of(process), same)) {
      findings().Restore(process, std::move(finding));
    }
  }

  // The rules find most lasting stalls again, but some show only in the history that they began in.
  // Its watchdog answers for such a one if it has killed the process, or has gone on checking.
  bool IsMissedStall(const Process& process, const Finding& finding) const {
    const bool killed = process.end && process.end->how == rec::End::How::kKilled;
    return finding.began < process.dropped_until &&
           (killed || process.checked_until >= process.dropped_until) &&
           std::ranges::none_of(findings().Of(process), [](const Finding* other) {
             return other->stall && !other->resolved;
           });
  }

  PerProcess<std::map<std::pair<uint32_t, uint64_t>, std::string>> announced_;
};

const RegisterRule<Recalled> kRecalledRule("recalled");

}  // namespace
}  // namespace clwatch
