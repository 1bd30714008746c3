// Command-line flags of the workloads, which depend on nothing but OpenCL so that they can be
// copied to a machine with a GPU.
#pragma once

#include <initializer_list>
#include <string>
#include <variant>

namespace clwatch::kernels {

struct Flag {
  const char* name;
  // Holds the default, and receives the value. A number lies from 1 to `limit`.
  std::variant<bool*, int*, std::string*> value;
  const char* help;
  int limit = 1'000'000'000;
};

// Exits after --help, or with a message on a bad flag.
void ParseFlags(int argc, char** argv, const char* about, std::initializer_list<Flag> flags);

}  // namespace clwatch::kernels
