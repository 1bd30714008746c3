// rebuild-churn: a program makes a new module whenever a size changes.
#include <string>

#include "analysis/apis/dialect.h"
#include "analysis/apis/frameworks.h"
#include "analysis/model/times.h"
#include "analysis/rule.h"
#include "base/flat_map.h"

namespace clwatch {
namespace {

constexpr uint64_t kManyModules = 24;
// A framework compiles once for each shape of array, and a model's set-up has many. Modules that
// are launched with other sizes than the last may be for such shapes.
constexpr uint64_t kManySameSize = 40, kManyShapes = 100;
// A tuner also makes many of one name, but it launches each often to time it.
constexpr uint64_t kFewLaunches = 4;
constexpr size_t kMaxNames = 4096;

// The modules that one kernel has been launched from at one site.
struct Reloads {
  uint64_t program = 0;    // The latest.
  uint64_t launches = 0;   // From that one.
  uint64_t count = 0;      // Those in a row that were soon given up.
  uint32_t shape = 0;      // Of the latest launch.
  uint64_t same_size = 0;  // Of `count`, those in a row with that shape.
  Nanos first = 0, last_launch = 0;
  Nanos waited = 0;  // For each new one, since the last launch of the one before.
};

// One compile makes several kernels, which are one finding at the line that asked for it.
std::string KeyOfReloads(const Shape& shape, const Stack* site) {
  const NamedLine* own = IsByRunner(site) ? UserLineOf(*site) : nullptr;
  return own ? own->file + ":" + std::to_string(own->line) : std::to_string(shape.variant->id);
}

class ModuleChurn : public Rule {
 public:
  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    const Shape& shape = *command.shape;
    if (!shape.variant || !DialectOf(shape.api).code_comes_in_modules) return;
    const Kernel* kernel = process.launched;
    if (kernel == nullptr || !kernel->program) return;
    auto& all = reloads_[process];
    if (all.size() == kMaxNames) ForgetAll(process, FindingKind::kRebuildChurn, all);
    Reloads& reloads = all[uint64_t{shape.variant->id} << 32 | shape.stack];
    const uint64_t program = kernel->program->id;
    if (program > reloads.program) {
      if (reloads.program == 0 || reloads.launches > kFewLaunches)
        reloads = {.first = process.now, .last_launch = process.now};
      reloads.program = program;
      reloads.launches = 0;
      reloads.same_size = reloads.shape == shape.id ? reloads.same_size + 1 : 1;
      reloads.waited = Sane(reloads.waited + Sane(process.AwakeSince(reloads.last_launch)));
      if (++reloads.count >= kManyModules) Report(process, shape, reloads);
    }
    ++reloads.launches;
    reloads.shape = shape.id;
    reloads.last_launch = process.now;
  }

 private:
  void Report(const Process& process, const Shape& shape, const Reloads& reloads) {
    const StackRef site = process.StackOf(shape.stack);
    const bool by_runner = IsByRunner(site.get());
    if (by_runner ? reloads.same_size < kManySameSize && reloads.count < kManyShapes
                  : IsByFramework(shape.api, site.get()) || IsByTuner(shape.api, site.get()))
      return;
    Finding finding{FindingKind::kRebuildChurn,
                    {"churn.reloaded"_phrase,
                     Subject::Of(shape),
                     {{"count", reloads.count}, {"age", Statement::Time{reloads.waited}}}},
                    reloads.waited >= 100 * kMillisecond ? Severity::kWarning : Severity::kNote,
                    Confidence::kLikely};
    finding.advice = by_runner ? "churn.recompiled-advice"_phrase : "churn.reloaded-advice"_phrase;
    finding.At(site, "enqueued");
    finding.began = reloads.first;
    findings().Publish(process, "rebuild-churn/module/" + KeyOfReloads(shape, site.get()),
                       std::move(finding));
  }

  PerProcess<FlatMap<Reloads>> reloads_;  // By variant and site.
};

const RegisterRule<ModuleChurn> kModuleChurnRule("module-churn");

}  // namespace
}  // namespace clwatch
