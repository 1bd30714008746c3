// Programs that use memory and modules well or badly.
#include <cstdio>

#include "tests/cuda/kernels.h"
#include "tests/cuda/rig.h"

namespace scenarios {
namespace {

void* Mapped(size_t size) {
  constexpr int kPinned = 1, kOnDevice = 1, kReadWrite = 3;
  const AllocationProperties properties{kPinned, 0, kOnDevice, 0};
  const AccessDescription access{kOnDevice, 0, kReadWrite};
  void *address = nullptr, *memory = nullptr;
  Must(cuMemAddressReserve(&address, size, 0, nullptr, 0));
  Must(cuMemCreate(&memory, size, &properties, 0));
  Must(cuMemMap(address, size, 0, memory, 0) | cuMemSetAccess(address, size, &access, 1));
  Must(cuMemRelease(memory));
  return address;
}

// The variant is the kind: plain, pooled or mapped.
void Allocate(Rig& rig, size_t size) {
  if (rig.variant == "mapped") {
    rig.values = Mapped(size);
  } else {
    Must(rig.variant == "pooled" ? cuMemAllocAsync(&rig.values, size, rig.stream)
                                 : cuMemAlloc_v2(&rig.values, size));
  }
  Must(rig.Add(rig.stream) | cuStreamSynchronize(rig.stream));
}

void Free(Rig& rig, size_t size) {
  Must(rig.variant == "mapped"   ? cuMemUnmap(rig.values, size)
       : rig.variant == "pooled" ? cuMemFreeAsync(rig.values, rig.stream)
                                 : cuMemFree_v2(rig.values));
}

SCENARIO(holds_96m) {
  for (int i = 0; i < 3; ++i) Allocate(rig, 32 * kMebibyte);  // blame: cuda-holder
}

SCENARIO(holds_32m_in_turn) {
  for (int i = 0; i < 3; ++i) {
    Allocate(rig, 32 * kMebibyte);
    Free(rig, 32 * kMebibyte);
  }
}

SCENARIO(leak) {
  for (int step = 0; step < 300; ++step) {
    Allocate(rig, kMebibyte / 4);  // blame: cuda-leak
    Must(rig.Spin(rig.stream, 2 * kMillisecond));
  }
  Must(cuCtxSynchronize());
}

SCENARIO(churn) {
  for (int step = 0; step < 400; ++step) {
    Allocate(rig, 32 * kMebibyte);  // blame: cuda-churn
    Free(rig, 32 * kMebibyte);
  }
}

// For the double alone, which has 1 GiB. With the variant "retry" it gives back its cache.
SCENARIO(refused) {
  void *cache = nullptr, *wanted = nullptr;
  Must(cuMemAlloc_v2(&cache, 700 * kMebibyte));
  std::printf("%d\n", cuMemAlloc_v2(&wanted, 600 * kMebibyte));  // blame: cuda-refused
  if (rig.variant == "retry") Must(cuMemFree_v2(cache) | cuMemAlloc_v2(&wanted, 600 * kMebibyte));
}

// The variant is the number of launches from each module.
SCENARIO(reloads) {
  for (int size = 0; size < 30; ++size) {
    Must(cuModuleGetFunction(&rig.add, Rig::Load(), kAddSymbol));
    for (int i = 0; i < std::stoi(rig.variant); ++i)
      Must(rig.Add(rig.stream));  // blame: cuda-reload
    Must(cuCtxSynchronize());
  }
}

}  // namespace
}  // namespace scenarios
