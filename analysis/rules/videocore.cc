// Fits the findings of other rules to a Raspberry Pi: how the process reaches the QPUs, what we
// cannot see that way, and advice that holds without OpenCL.
#include <algorithm>

#include "analysis/rule.h"
#include "base/units.h"
#include "trace/schema/mailbox.h"

namespace clwatch::mailbox {
namespace {

bool ConcernsTheGpu(const Finding& finding) {
  static constexpr std::string_view kKinds[] = {"kernel-hang",  "transfer-hang", "driver-call-hang",
                                                "early-return", "device-lost",   "mailbox-timeout"};
  return std::ranges::count(kKinds, finding.kind) != 0;
}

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

void AdviseOnOwnJob(Finding& finding) {
  if (finding.kind == "kernel-hang") {
    finding.advice =
        "check that every QPU's program ends and signals the host; the kernel gives up on a call "
        "after a few seconds, so another program may hold the mailbox too: see dmesg";
  } else if (finding.kind == "early-return") {
    finding.advice =
        "treat its results as stale: a reply of 0 does not prove that a job ran to its end, so "
        "have each QPU write a mark last, and check the marks";
  } else if (finding.kind == "device-lost") {
    finding.advice = "check the addresses that the job's QPUs write to: nothing confines them";
  }
}

// A job on a thread of an OpenCL program is recorded as a mere call, though it may serve no launch.
bool IsStuckInJob(const Process& process, const Finding& finding) {
  if (finding.kind != "driver-call-hang" || !finding.stack) return false;
  return std::ranges::any_of(process.threads, [&](const auto& entry) {
    const std::span<const Call> calls = entry.second.calls();
    return !calls.empty() && IsJob(calls.back().api) &&
           process.StackOf(calls.back().stack) == finding.stack;
  });
}

class VideoCore : public Rule {
 public:
  void Annotate(const Process& process, Finding& finding) override {
    const std::string_view path = process.Fact(kPathFact);
    const bool annotated = std::ranges::count(finding.evidence, "Path", &Evidence::label) != 0;
    if (path.empty() || annotated || !ConcernsTheGpu(finding)) return;
    finding.evidence.push_back({"Path", DescribePath(process, path)});
    if (IsStuckInJob(process, finding)) {
      finding.kind = "kernel-hang";
      finding.summary = "a QPU job that serves no known launch has not finished for " +
                        FormatDuration(process.AwakeSince(finding.began));
      return AdviseOnOwnJob(finding);
    }
    if (finding.command && IsJob(finding.command->api)) return AdviseOnOwnJob(finding);
    if (const std::string_view advice = process.Fact(kPathAdviceFact); !advice.empty()) {
      finding.evidence.push_back({"QPU jobs", std::string(advice)});
    }
  }
};

const RegisterRule<VideoCore> kVideoCoreRule("videocore");

}  // namespace
}  // namespace clwatch::mailbox
