// One call of the program into OpenCL.
#pragma once

#include "shim/call.h"
#include "shim/opencl/arguments.h"

namespace clwatch::shim::opencl {

class Invocation : public Call {
 public:
  explicit Invocation(Driver& route) : driver(route) {}

  // Publishes the rec::Call, with a stack if its role deserves one.
  void BeginCall(const Arguments& arguments);

  Driver& driver;
  uint32_t stack = 0;
  const Beneath beneath;
};

}  // namespace clwatch::shim::opencl
