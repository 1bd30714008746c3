#include "tests/cuda/rig.h"

#include <cstdio>
#include <cstdlib>
#include <map>

#include "tests/cuda/kernels.h"

namespace scenarios {
namespace {

std::map<std::string, void (*)(Rig&)>& Known() {
  static std::map<std::string, void (*)(Rig&)> known;
  return known;
}

}  // namespace

void Must(int result) {
  if (result == 0) return;
  std::printf("a call failed with %d\n", result);
  std::exit(1);
}

Rig::Rig(std::string variant) : variant(std::move(variant)) {
  const char* seconds = std::getenv("STALL_SECONDS");
  stall = (seconds ? std::atoi(seconds) : 6) * 1000 * kMillisecond;
  Must(cuInit(0));
  SetUp();
}

void Rig::SetUp() {
  constexpr unsigned kMapToDevice = 2;
  Must(cuDevicePrimaryCtxRetain(&context, 0));
  Must(cuCtxSetCurrent(context));
  void* const module = Load();
  Must(cuModuleGetFunction(&add, module, kAddSymbol));
  Must(cuModuleGetFunction(&spin, module, kSpinSymbol));
  Must(cuModuleGetFunction(&meet, module, kMeetSymbol));
  Must(cuModuleGetFunction(&check, module, kCheckSymbol));
  stream = NewStream();
  void* pinned = nullptr;
  Must(cuMemHostAlloc(&pinned, 4096, kMapToDevice));
  *(flag = static_cast<unsigned*>(pinned)) = 0;
  Must(cuMemAlloc_v2(&values, kValueCount * sizeof(float)));
  Must(cuMemsetD32Async(values, 0, kValueCount, stream));
  Must(cuStreamSynchronize(stream));
}

void* Rig::Load() {
  void* module = nullptr;
  Must(cuModuleLoad(&module, std::getenv("KERNELS")));
  return module;
}

void* Rig::NewStream(unsigned flags) {
  void* made = nullptr;
  Must(cuStreamCreate(&made, flags));
  return made;
}

void* Rig::NewEvent() {
  void* made = nullptr;
  Must(cuEventCreate(&made, 0));
  return made;
}

int Rig::Add(void* on, float amount) {
  int count = kValueCount;
  void* arguments[] = {&values, &amount, &count};
  return launch(add, 4, 1, 1, 256, 1, 1, 0, on, arguments, nullptr);
}

int Rig::Spin(void* on, uint64_t nanoseconds) {
  void* arguments[] = {&flag, &nanoseconds};
  return launch(spin, 2, 1, 1, 64, 1, 1, 0, on, arguments, nullptr);
}

int Rig::Check(void* on, int value) {
  void* arguments[] = {&value};
  return launch(check, 1, 1, 1, 1, 1, 1, 0, on, arguments, nullptr);
}

float Rig::Read() {
  float first = 0;
  Must(cuMemcpyDtoH_v2(&first, values, sizeof first));
  return first;
}

bool Register(const char* name, void (*run)(Rig&)) { return Known().emplace(name, run).second; }

}  // namespace scenarios

int main(int argc, char** argv) {
  if (argc < 2 || !scenarios::Known().contains(argv[1])) return 2;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  scenarios::Rig rig(argc > 2 ? argv[2] : "");
  scenarios::Known()[argv[1]](rig);
}
