// The devices and queues that stand for the firmware in a program that calls it by itself. Each is
// defined when it is first asked for.
#pragma once

#include "shim/call.h"

namespace clwatch::shim::videocore {

Handle FirmwareDevice(Call& call);

// The Linux kernel's contiguous memory, which VCSM hands out where the firmware's own once served.
Handle CmaDevice(Call& call);

// Jobs run one after another within each of these.
enum class Line : uint8_t { kMailbox, kServiceQpu, kServiceVpu };
constexpr Handle HandleOf(Line line) { return Handle{0xfe} << 56 | static_cast<Handle>(line); }
Handle FirmwareQueue(Call& call, Line line);

// We never ask the firmware ourselves, so the size is known only once the program has asked.
void LearnMemorySize(Call& call, uint32_t bytes);

// The firmware's handles are small numbers. Ours must not equal a pointer or a kernel's argument.
constexpr Handle MemoryHandle(uint64_t handle) { return Handle{0xfc} << 56 | handle; }

}  // namespace clwatch::shim::videocore
