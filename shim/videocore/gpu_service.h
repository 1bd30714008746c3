// The firmware's GPUS service, reached through /dev/vchiq. One request queues jobs, and another,
// usually on a thread of the library, collects their completions. Other services pass unrecorded.
#pragma once

#include <cstdint>

#include "shim/videocore/request.h"

namespace clwatch::shim::videocore {

// A request's number holds the size of its argument, and so of a pointer.
inline constexpr bool kWidePointers = sizeof(void*) == 8;
inline constexpr uint32_t kCreateService = kWidePointers ? 0xc030c402 : 0xc01cc402,
                          kQueueMessage = kWidePointers ? 0x4010c404 : 0x400cc404,
                          kAwaitCompletion = kWidePointers ? 0xc020c407 : 0xc014c407;

int CreateService(const Request& request);
int QueueMessage(const Request& request);
int AwaitCompletion(const Request& request);

}  // namespace clwatch::shim::videocore
