// Launches that ask to overlap, and others that the default mode does not all time.
#include <cstdint>

#include "tests/cuda/rig.h"

namespace scenarios {
namespace {

struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

// With a priority in front, as a library may set several attributes.
int CheckInOverlap(Rig& rig, int value, bool allowed = true) {
  constexpr int kPriority = 8, kProgrammaticStreamSerialization = 6;
  LaunchAttribute attributes[] = {{kPriority, {0}},
                                  {kProgrammaticStreamSerialization, {allowed ? 1 : 0}}};
  const LaunchConfig config{{1, 1, 1}, {1, 1, 1}, 0, rig.stream, attributes, 2};
  void* arguments[] = {&value};
  return cuLaunchKernelEx(&config, rig.check, arguments, nullptr);
}

// Check overlaps with Add, unless the variant is "refused". Nothing overlaps with Spin.
SCENARIO(overlap) {
  for (int i = 0; i < 30; ++i) {
    Must(rig.Spin(rig.stream, 0));
    Must(rig.Add(rig.stream));
    Must(CheckInOverlap(rig, 1, rig.variant != "refused"));
  }
  Must(cuCtxSynchronize());
}

SCENARIO(fault_in_overlap) {
  Must(rig.Spin(rig.stream, 300 * kMillisecond));
  for (int i = 0; i < 300; ++i) Must(CheckInOverlap(rig, i == 170 ? -1 : 1));
  cuCtxSynchronize();
}

SCENARIO(fault_in_burst) {
  Must(rig.Spin(rig.stream, 300 * kMillisecond));
  for (int i = 0; i < 600; ++i) Must(rig.Check(rig.stream, i == 470 ? -1 : 1));
  cuCtxSynchronize();
}

// One long launch in each 400, which a random share would mostly miss.
SCENARIO(rare_and_long) {
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 400; ++i) Must(rig.Check(rig.stream, i));
    Must(rig.Spin(rig.stream, 5 * kMillisecond));
  }
  Must(cuCtxSynchronize());
}

// The first launches of Spin are untimed, since they ask to overlap, and only later ones show how
// long it takes. In the variant "outlier", one of those takes far longer.
SCENARIO(timed_late) {
  uint64_t nanoseconds = 20 * kMillisecond;
  void* arguments[] = {&rig.flag, &nanoseconds};
  LaunchAttribute overlap{6, {1}};
  const LaunchConfig config{{2, 1, 1}, {64, 1, 1}, 0, rig.stream, &overlap, 1};
  for (int i = 0; i < 20; ++i) Must(cuLaunchKernelEx(&config, rig.spin, arguments, nullptr));
  for (int i = 0; i < 5; ++i)
    Must(rig.Spin(rig.stream, i == 2 && rig.variant == "outlier" ? 50 * nanoseconds : nanoseconds));
  Must(cuCtxSynchronize());
}

}  // namespace
}  // namespace scenarios
