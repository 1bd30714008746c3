// The firmware's property interface, as its clients and its double see it.
#pragma once

#include <stdint.h>

enum {
  kVcMemory = 0x00010006,
  kClockRate = 0x00030002,
  kTemperature = 0x00030006,
  kAllocate = 0x0003000c,
  kLock = 0x0003000d,
  kUnlock = 0x0003000e,
  kRelease = 0x0003000f,
  kExecuteCode = 0x00030010,
  kExecuteQpu = 0x00030011,
  kEnableQpu = 0x00030012,
  kThrottled = 0x00030046,
  kBoardRevision = 0x00010002,
};

static const unsigned long kProperty32 = 0xc0046400, kProperty64 = 0xc0086400;
static const unsigned long kProperty = 0xc0006400 | sizeof(void*) << 16;
static const uint32_t kReplyBit = 0x80000000;

// The control lists of a job that takes 16 ms, and of one that rightly takes 548 microseconds.
// The latter is also the first word of such a job's code, and through VCHIQ its address.
static const uint32_t kLongJob = 0xbebdc290, kShortJob = 0xbebdd000;
