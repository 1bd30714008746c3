// Memory from /dev/vcsm, and from its successor /dev/vcsm-cma.
#pragma once

#include <cstdint>

#include "shim/videocore/request.h"

namespace clwatch::shim::videocore {

inline constexpr uint32_t kVcsmAllocate = 0x8030495a, kVcsmFree = 0x80044961,
                          kVcsmBusAddress = 0x8010496a, kCmaAllocate = 0x80404a5a;

int AllocateShared(const Request& request);
int AskBusAddress(const Request& request);
int FreeShared(const Request& request);

}  // namespace clwatch::shim::videocore
