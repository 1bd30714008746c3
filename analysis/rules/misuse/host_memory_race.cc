// host-memory-race: the host's side of a transfer died or changed before the program had waited for
// it. The shim sees the memory; whether there was a wait, on any thread, shows only here.
#include <map>

#include "analysis/rule.h"
#include "trace/schema/misuse.h"

namespace clwatch {
namespace {

constexpr size_t kMaxWatchedTransfers = 256;

class HostMemoryRace : public Rule {
 public:
  bool WantsCalls(Role role) const override {
    return role == Role::kEnqueue || role == Role::kFinish || role == Role::kWaitEvents ||
           role == Role::kPoll || role == Role::kQuery;
  }

  // Any wait counts, since the transfer may be among what that one waited for.
  void OnCallEnd(const Process& process, const Call& call, const rec::Return& result) override {
    if (!any_watched_) return;
    const Command* command = process.commands.Find(call.command);
    const bool waited =
        call.role == Role::kEnqueue ? command == nullptr || command->blocking
        : call.role == Role::kPoll  ? !call.awaited.empty() && result.value <= rec::kComplete
        : call.role == Role::kQuery ? call.info().Has(ApiInfo::kProvesEnd) && result.result == 0
                                    : true;
    if (waited) watched_[process].clear();
  }

  void OnCallbackBegin(const Process& process, const Thread&, const Callback&) override {
    watched_[process].clear();
  }
  void OnGap(const Process& process, bool) override { watched_[process].clear(); }

  void OnOtherRecord(const Process& process, const Record& record) override {
    if (record.type != rec::HostMemory::kType) return;
    const rec::HostMemory::What what = record.As<rec::HostMemory>().what;
    auto& watched = watched_[process];
    if (what == rec::HostMemory::What::kWatched) {
      const Command* command = process.commands.Find(record.id);
      if (command == nullptr) return;
      if (watched.size() == kMaxWatchedTransfers) watched.erase(watched.begin());
      watched[record.id] = Snapshot(process, *command);
      any_watched_ = true;
    } else if (const auto node = watched.extract(record.id)) {
      Report(process, node.mapped(), what == rec::HostMemory::What::kFrameLeft);
    }
  }

 private:
  void Report(const Process& process, const CommandRef& transfer, bool frame_left) {
    const std::string key =
        "host-memory-race/" + std::to_string(transfer->stack ? transfer->stack->id : 0);
    if (findings().Find(process, key) != nullptr) return;
    Finding finding{FindingKind::kHostMemoryRace,
                    {frame_left ? Cause::kFrameLeft : Cause::kSourceChanged,
                     {Subject::Kind::kCommand, transfer->api, transfer->name}},
                    Severity::kWarning,
                    frame_left ? Confidence::kProven : Confidence::kLikely};
    finding.Blame(transfer);
    finding.advice =
        "make the transfer blocking, or leave its memory alone until you have waited for it";
    if (!frame_left) {
      finding.evidence.push_back(
          {"Unless", "that memory is also a buffer's, which an earlier command wrote"});
    }
    findings().Publish(process, key, std::move(finding));
  }

  PerProcess<std::map<uint64_t, CommandRef>> watched_;  // Those that no wait has followed.
  bool any_watched_ = false;
};

const RegisterRule<HostMemoryRace> kHostMemoryRaceRule("host-memory-race");

}  // namespace
}  // namespace clwatch
