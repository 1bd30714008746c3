// What the CUDA scenarios share. `cuda_scenarios NAME [VARIANT]` runs one.
#pragma once

#include <string>

#include "tests/cuda/driver_api.h"

namespace scenarios {

inline constexpr uint64_t kMillisecond = 1'000'000;
inline constexpr size_t kMebibyte = 1 << 20;
inline constexpr int kValueCount = 1024;
inline constexpr unsigned kBlocking = 0, kNonBlocking = 1;

// Ends the program unless the call has succeeded.
void Must(int result);

struct Rig {
  explicit Rig(std::string variant);

  // Makes the context and all else below. `KERNELS` names the module.
  void SetUp();
  static void* Load();
  static void* NewStream(unsigned flags = kNonBlocking);
  static void* NewEvent();

  // Each gives the result of its launch.
  int Add(void* on, float amount = 1);
  int Spin(void* on, uint64_t nanoseconds);
  int Check(void* on, int value);
  // The first of the values, by a copy on the legacy stream.
  float Read();

  const std::string variant;
  uint64_t stall = 0;  // How long a planted stall lasts: `STALL_SECONDS`, or 6.
  void *context = nullptr, *stream = nullptr, *values = nullptr;
  void *add = nullptr, *spin = nullptr, *meet = nullptr, *check = nullptr;
  volatile unsigned* flag = nullptr;  // In host memory. Spin ends once it is set.
  decltype(&cuLaunchKernel) launch = cuLaunchKernel;
};

bool Register(const char* name, void (*run)(Rig&));

}  // namespace scenarios

#define SCENARIO(name)                                           \
  void name(Rig& rig);                                           \
  const bool name##_is_known = scenarios::Register(#name, name); \
  void name([[maybe_unused]] Rig& rig)
