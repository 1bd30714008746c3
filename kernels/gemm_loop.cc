// Multiplies matrices of ten sizes in a loop, through a library that first copies an operand to
// scratch memory. Each fault is one of the ways in which such a loop becomes slow.

#include <cstdio>
#include <string>
#include <vector>

#include "kernels/common/flags.h"
#include "kernels/common/gemm.h"

namespace clwatch::kernels {
namespace {

constexpr char kAbout[] =
    "Multiplies matrices of ten sizes in a loop. Faults:\n"
    "  allocations  each product gets a new scratch buffer\n"
    "  backlog      the same, and the host never waits, so released buffers stay pinned\n"
    "  rebuilds     the kernel is compiled again in each cycle";
constexpr int kSizes = 10;

struct Options {
  std::string device = "cpu";
  int cycles = 50;
  int size = 128;
  int scratch_kib = 1024;
  std::string fault = "none";
};

class Library {
 public:
  Library(const Device& device, size_t scratch_bytes, bool keep_scratch)
      : device_(device), gemm_(device, ""), scratch_bytes_(scratch_bytes) {
    if (keep_scratch) scratch_ = device.NewBuffer(scratch_bytes);
  }

  void Rebuild() { gemm_ = Gemm(device_, ""); }

  void Multiply(cl_command_queue queue, int side, cl_mem a, cl_mem b, cl_mem c) const {
    Buffer temporary;
    if (scratch_ == nullptr) temporary = device_.NewBuffer(scratch_bytes_);
    cl_mem scratch = scratch_ == nullptr ? temporary : scratch_;
    const size_t bytes = side * side * sizeof(float);
    Check(clEnqueueCopyBuffer(queue, a, scratch, 0, 0, bytes, 0, nullptr, nullptr));
    gemm_.Enqueue(queue, {side, side, side}, scratch, b, c);
  }

 private:
  const Device& device_;
  Gemm gemm_;
  size_t scratch_bytes_;
  Buffer scratch_;
};

// Small integers, so that every sum is exact.
std::vector<float> MakeMatrix(int side, int period) {
  std::vector<float> values(side * side);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % period) - 2;
  return values;
}

void CheckProduct(int side, const std::vector<float>& a, const std::vector<float>& b,
                  const std::vector<float>& c) {
  for (int i = 0; i < side * side; ++i) {
    float sum = 0;
    for (int k = 0; k < side; ++k) sum += a[i / side * side + k] * b[k * side + i % side];
    if (c[i] != sum) Fail("the last product differs from the CPU reference");
  }
}

void Run(const Options& options) {
  const bool backlog = options.fault == "backlog";
  const bool allocations = backlog || options.fault == "allocations";
  const bool rebuilds = options.fault == "rebuilds";
  if (!allocations && !rebuilds && options.fault != "none") Fail("unknown fault; see --help");

  const Device device(options.device);
  const Queue queue = device.NewQueue();
  const std::vector<float> a = MakeMatrix(options.size, 5);
  const std::vector<float> b = MakeMatrix(options.size, 7);
  const size_t bytes = a.size() * sizeof(float);
  const Buffer left = device.NewBuffer(bytes, a.data());
  const Buffer right = device.NewBuffer(bytes, b.data());
  const Buffer product = device.NewBuffer(bytes);
  Library library(device, RoundUp(bytes, options.scratch_kib * size_t{1024}), !allocations);

  const Stopwatch watch;
  for (int cycle = 0; cycle < options.cycles; ++cycle) {
    if (rebuilds) library.Rebuild();
    for (int i = 1; i <= kSizes; ++i) {
      library.Multiply(queue, (options.size * i + kSizes - 1) / kSizes, left, right, product);
    }
    Check(backlog ? clFlush(queue) : clFinish(queue));
  }
  std::vector<float> c(a.size());
  Check(clEnqueueReadBuffer(queue, product, CL_TRUE, 0, bytes, c.data(), 0, nullptr, nullptr));
  const double seconds = watch.Seconds();
  CheckProduct(options.size, a, b, c);
  std::printf("the last product matches the CPU reference\n%.2f cycles/s\n",
              options.cycles / seconds);
}

}  // namespace
}  // namespace clwatch::kernels

int main(int argc, char** argv) {
  using namespace clwatch::kernels;
  Options options;
  ParseFlags(argc, argv, kAbout,
             {{"--device", &options.device, "cpu, gpu or P:D"},
              {"--cycles", &options.cycles, "times to go through the sizes"},
              {"--size", &options.size, "side of the largest matrix", 2048},
              {"--scratch", &options.scratch_kib, "scratch memory comes in so many KiB", 1 << 20},
              {"--fault", &options.fault, "none, allocations, backlog or rebuilds"}});
  Run(options);
}
