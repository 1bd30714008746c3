// The device and queue that stand for the firmware in a program that calls it by itself. Each is
// defined when it is first asked for.
#pragma once

#include "shim/call.h"

namespace clwatch::shim::videocore {

Handle FirmwareDevice(Call& call);
Handle FirmwareQueue(Call& call);

// We never ask the firmware ourselves, so the size is known only once the program has asked.
void LearnMemorySize(Call& call, uint32_t bytes);

// The firmware's handles are small numbers. Ours must not equal a pointer or a kernel's argument.
constexpr Handle MemoryHandle(uint32_t handle) { return Handle{0xfc} << 56 | handle; }

}  // namespace clwatch::shim::videocore
