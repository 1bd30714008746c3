// The cost of one call that takes no stack, over a driver that does nothing. Run it bare and with
// the shim preloaded.
#include <CL/cl.h>
#include <benchmark/benchmark.h>

namespace {

char object;

void SetKernelArg(benchmark::State& state) {
  const cl_int value = 1;
  for ([[maybe_unused]] auto _ : state) {
    clSetKernelArg(reinterpret_cast<cl_kernel>(&object), 1, sizeof value, &value);
  }
}
BENCHMARK(SetKernelArg)->Threads(1)->Threads(2)->Threads(8);

// Its arguments are recorded in the general way.
void RetainEvent(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) clRetainEvent(reinterpret_cast<cl_event>(&object));
}
BENCHMARK(RetainEvent)->Threads(1)->Threads(2)->Threads(8);

}  // namespace
