#pragma once

#include <array>

#include "trace/schema/records.h"

namespace clwatch {

// The `region` that covers a whole image, as OpenCL's transfers count it.
inline std::array<uint64_t, 3> ImageExtent(const rec::ImageShape& image) {
  const auto at_least_one = [](uint64_t size) { return std::max<uint64_t>(size, 1); };
  if (image.height == 0) return {image.width, at_least_one(image.array_size), 1};
  return {image.width, image.height, at_least_one(std::max(image.depth, image.array_size))};
}

}  // namespace clwatch
