// Tells findings on a Raspberry Pi how the process reaches the QPUs, and what we cannot see that
// way.

#include "analysis/rule.h"
#include "trace/schema/mailbox.h"
#include "trace/schema/outside.h"

namespace clwatch::mailbox {
namespace {

// "VCHIQ, as pi, with VC4CL_NO_V3D=1"
std::string DescribePath(const Process& process, std::string_view path) {
  constexpr size_t kMaxSettings = 12, kMaxSettingSize = 80;
  std::string text = std::string(path) + ", as " + process.user;
  size_t settings = 0;
  for (const std::string& variable : process.environment) {
    if (!variable.starts_with("VC4CL_") || settings == kMaxSettings) continue;
    text += (settings++ == 0 ? ", with " : " ") + variable.substr(0, kMaxSettingSize);
  }
  return text;
}

class VideoCore : public Rule {
 public:
  void AddEvidence(const Process& process, const Finding& finding,
                   std::vector<Evidence>& evidence) override {
    const std::string_view path = process.Fact(kPathFact), unseen = process.Fact(kPathAdviceFact);
    if (path.empty() || !finding.Has(KindInfo::kOfDevice)) return;
    SetEvidence(evidence, {"Path", DescribePath(process, path)});
    if (!unseen.empty() && finding.family != ApiFamily::kMailbox)
      SetEvidence(evidence, {"QPU jobs", std::string(unseen)});
    NoteSpinning(process, finding, evidence);
  }

  // VC4CL polls a register from the start of a job until every QPU has signalled.
  void OnOtherRecord(const Process& process, const Record& record) override {
    if (record.type != RecordType::kThreads || process.Fact(kPathFact) != kRegisterPath) return;
    if (!record.As<rec::Threads>().running.starts_with("VC4CL")) return;
    spun_at_[process] = process.now;
    for (Finding* finding : findings().Of(process))
      NoteSpinning(process, *finding, finding->evidence);
  }

 private:
  void NoteSpinning(const Process& process, const Finding& hang, std::vector<Evidence>& evidence) {
    if (hang.kind != FindingKind::kKernelHang || spun_at_[process] <= hang.began) return;
    SetEvidence(evidence, {"Driver",
                           "its queue thread spins, as it does while it waits for the QPUs; which "
                           "of them have ended cannot be read without disturbing them"});
  }

  PerProcess<Nanos> spun_at_;
};

const RegisterRule<VideoCore> kVideoCoreRule("videocore");

}  // namespace
}  // namespace clwatch::mailbox
