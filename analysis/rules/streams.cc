// What is particular to CUDA and HIP: evidence about a kernel that is blamed, and the rebuild-churn
// of a program that makes a new module whenever a size changes.
#include <functional>
#include <numeric>
#include <unordered_map>

#include "analysis/apis/dialect.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"

namespace clwatch {
namespace {

constexpr uint64_t kManyModules = 24;
// A tuner also makes many of one name, but it launches each often to time it.
constexpr uint64_t kFewLaunches = 4;
constexpr size_t kMaxNames = 4096;

uint64_t Product(const std::vector<uint64_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), uint64_t{1}, std::multiplies());
}

// The modules that one kernel has been launched from at one site.
struct Reloads {
  uint64_t program = 0;   // The latest.
  uint64_t launches = 0;  // From that one.
  uint64_t count = 0;     // Those in a row that were soon given up.
  Nanos first = 0, last_launch = 0;
  Nanos waited = 0;  // For each new one, since the last launch of the one before.
};

class Streams : public Rule {
 public:
  void OnEnqueue(const Process& process, const Command& command,
                 const rec::Enqueue& record) override {
    const Shape& shape = *command.shape;
    if (!shape.variant || !DialectOf(shape.api).on_streams) return;
    const auto kernel = process.kernels.find(record.kernel);
    if (kernel == process.kernels.end() || !kernel->second->program) return;
    auto& all = reloads_[process];
    if (all.size() == kMaxNames) all.clear();
    Reloads& reloads = all[uint64_t{shape.variant->id} << 32 | shape.stack];
    const uint64_t program = kernel->second->program->id;
    if (program > reloads.program) {
      if (reloads.program == 0 || reloads.launches > kFewLaunches)
        reloads = {.first = process.now, .last_launch = process.now};
      reloads.program = program;
      reloads.launches = 0;
      reloads.waited = Sane(reloads.waited + Sane(process.AwakeSince(reloads.last_launch)));
      if (++reloads.count >= kManyModules) Report(process, shape, reloads);
    }
    ++reloads.launches;
    reloads.last_launch = process.now;
  }

  void AddEvidence(const Process&, const Finding& finding,
                   std::vector<Evidence>& evidence) override {
    const CommandRef& command = finding.command;
    if (!command || !finding.Has(KindInfo::kKernelCode)) return;
    const uint64_t blocks =
        Product(command->global) / std::max<uint64_t>(Product(command->local), 1);
    if (finding.stall && command->resident != 0 && blocks > command->resident) {
      SetEvidence(evidence,
                  {"Grid", std::to_string(blocks) + " blocks exceed the device, which holds " +
                               std::to_string(command->resident) +
                               " at once: if they wait for each other, the rest never start"});
    }
    if (command->script_is_borrowed) {
      SetEvidence(evidence, {"Line", "thread " + std::to_string(command->thread) +
                                         " runs no script, as in a backward pass, so the line is "
                                         "that of the script's last command before it"});
    }
  }

 private:
  void Report(const Process& process, const Shape& shape, const Reloads& reloads) {
    const StackRef site = process.StackOf(shape.stack);
    if (IsByFramework(shape.api, site.get())) return;
    Finding finding{FindingKind::kRebuildChurn,
                    {Cause::kReloaded,
                     Subject::Of(shape),
                     {{"count", reloads.count}, {"age", Statement::Time{reloads.waited}}}},
                    reloads.waited >= 100 * kMillisecond ? Severity::kWarning : Severity::kNote,
                    Confidence::kLikely};
    finding.advice =
        "pass what varies as an argument instead of compiling it in, and keep the {program}";
    finding.At(site, "enqueued");
    finding.began = reloads.first;
    findings().Publish(process, "rebuild-churn/module/" + std::to_string(shape.variant->id),
                       std::move(finding));
  }

  PerProcess<std::unordered_map<uint64_t, Reloads>> reloads_;  // By variant and site.
};

const RegisterRule<Streams> kStreamsRule("streams");

}  // namespace
}  // namespace clwatch
