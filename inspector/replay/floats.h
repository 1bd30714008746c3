// Halves, floats and doubles in a device's memory.
#pragma once

#include <cstring>

#include "inspector/replay/plan.h"
#include "twin/calls.h"

namespace clwatch::replay {

enum class FloatClass : uint8_t { kFinite, kInfinite, kNan };

inline FloatClass ClassOf(const char* lane, size_t lane_size) {
  const uint64_t infinity = lane_size == 2   ? 0x7c00
                            : lane_size == 4 ? 0x7f80'0000
                                             : uint64_t{0x7ff} << 52;
  uint64_t bits = 0;
  std::memcpy(&bits, lane, lane_size);
  bits &= infinity | (infinity - 1);
  return bits < infinity    ? FloatClass::kFinite
         : bits == infinity ? FloatClass::kInfinite
                            : FloatClass::kNan;
}

// The size of the floating-point numbers in it, or 0.
inline size_t LaneSizeOf(const MemoryObject& object, const NumberType& pointee) {
  if (!object.is_image()) return pointee.kind == NumberType::Kind::kFloat ? pointee.lane_size : 0;
  if (object.image.channel_type == CL_HALF_FLOAT) return sizeof(cl_half);
  return object.image.channel_type == CL_FLOAT ? sizeof(cl_float) : 0;
}

}  // namespace clwatch::replay
