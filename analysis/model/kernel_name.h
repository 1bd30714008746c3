// The name of a kernel that was written in C++.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace clwatch {

struct KernelName {
  std::string whole;  // "at::native::fill_kernel<4, at::native::Fill<float> >"
  std::string brief;  // "fill_kernel<4, Fill<float> >", and cut off if it is long.
  std::vector<std::string> parameter_types;
};

// A symbol that is not mangled is its own name.
KernelName ReadKernelName(std::string_view symbol);

// A bit for each of the first 64 types that is a built-in number.
uint64_t NumbersAmong(const std::vector<std::string>& types);

}  // namespace clwatch
