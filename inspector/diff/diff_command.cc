#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/terminal.h"
#include "inspector/diff/comparison.h"
#include "inspector/playback.h"

namespace clwatch::diff {
namespace {

int RunDiff(const cli::Arguments& arguments) {
  if (!arguments.Has("trace_a") || !arguments.Has("trace_b")) {
    throw std::runtime_error("diff needs two traces: clinspect diff TRACE_A TRACE_B");
  }
  const Comparison comparison = Compare(arguments.Get("trace_a"), arguments.Get("trace_b"));
  if (arguments.Has("--json")) {
    cli::Print(Dump(ComparisonJson(comparison)) + "\n");
  } else {
    cli::Print(ComparisonText(comparison, cli::UseColor(STDOUT_FILENO)));
  }
  return comparison.Differs() ? 1 : 0;
}

const cli::Register kDiff({
    .name = "diff",
    .order = 70,
    .summary = "compare two runs: drivers, settings, kernels, times and results",
    .options = {{"trace_a", "TRACE_A", "a trace folder, or one process's file in it"},
                {"trace_b", "TRACE_B",
                 "the run to compare it with; the status is 1 if they differ"},
                JsonOption()},
    .examples = {"clinspect diff works/ fails/", "clinspect diff --json as-root/ as-user/"},
    .run = RunDiff,
});

}  // namespace
}  // namespace clwatch::diff
