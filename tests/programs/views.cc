// Programs for the page, the export and diff.

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

constexpr char kMarkupSource[] = R"(
// </script><script>window.injected = 1</script> <!-- {{script}} <img src=x onerror=injected=1>
__kernel void marked_up(__global volatile int* cell) {
  while (!cell[1]) {}  // </pre></details><b id=injected>
})";

}  // namespace

SCENARIO(many_then_spin) {
  for (int i = 1; i <= rig.number; ++i) {
    rig.LaunchAsIs(rig.queue, rig.kernel);
    if (i % 500 == 0) rig.Finish();
  }
  rig.Launch({.tag = 7, .turns = kForever});
  rig.Finish();
}

SCENARIO(markup_everywhere) {
  const Program program = rig.device.Build(kMarkupSource, "-DA=</script><b/id=injected>");
  const Kernel kernel = NewKernel(program, "marked_up");
  SetArgs(kernel, rig.cell);
  rig.LaunchAsIs(rig.queue, kernel);
  rig.Finish();
}

// The number is how long each launch counts.
SCENARIO(steady) {
  for (int step = 0; step < 20; ++step) {
    rig.Launch({.turns = rig.number});
    rig.Finish();
  }
}

// The number is a build option of one kernel, and the size of another.
SCENARIO(tuned) {
  const Program program = rig.Build("-DTILE=" + std::to_string(rig.number));
  const Kernel twin = NewKernel(program, "twin");
  rig.Launch({.kernel = twin});
  const size_t size = rig.number;
  Check(clEnqueueNDRangeKernel(rig.queue, rig.kernel, 1, nullptr, &size, nullptr, 0, nullptr,
                               nullptr));
  rig.Finish();
}

// From the fifth step on, results depend on the number. So does the count of earlier commands.
SCENARIO(drifts) {
  const Kernel twin = NewKernel(rig.program, "twin");
  for (int i = 0; i < rig.number; ++i) rig.Launch();
  for (int step = 1; step <= 8; ++step) {
    const int tag = step < 5 ? step : step + rig.number;
    rig.Launch({.tag = tag, .kernel = step == 5 ? twin : rig.kernel});  // blame: drifts
    rig.Read(rig.queue, rig.cell);
  }
}

SCENARIO(copies_its_number) {
  const Kernel copy = NewKernel(rig.program, "copy");
  const Buffer result = rig.NewCell();
  rig.Write(rig.queue, rig.cell, rig.number);
  SetArgs(copy, rig.cell, result);
  rig.LaunchAsIs(rig.queue, copy);
  rig.Read(rig.queue, result);
}

}  // namespace clwatch::kernels
