// The device that replay runs on. Only the child process makes one: it opens the OpenCL loader,
// which clinspect does not link to.
#pragma once

#include <string>

#include "inspector/replay/run.h"
#include "twin/calls.h"

namespace clwatch::replay {

// Ends the child's run.
struct Failure {
  Outcome outcome;
  std::string reason;
};

// Throws a Failure that names the call and the error.
void Check(cl_int status, std::string_view call, Outcome outcome = Outcome::kError);

// Has FindOpenCl take another library for the loader. Call it first.
void UseOpenClOf(const std::string& library);

// Throws a Failure if there is no loader, or it lacks the function.
void* FindOpenCl(const char* name);

// The loader's function of this name.
#define CLWATCH_CL(name)                                                                  \
  ([] {                                                                                   \
    static const auto kFunction = reinterpret_cast<decltype(&::name)>(FindOpenCl(#name)); \
    return kFunction;                                                                     \
  }())

// Calls one that returns a status, and checks that.
#define CLWATCH_CHECKED(name, ...) Check(CLWATCH_CL(name)(__VA_ARGS__), #name)

struct Target {
  // Without a `choice`, a CPU device if there is one, and of the recorded platform if it can be.
  Target(const std::optional<DeviceChoice>& choice, const std::string& recorded_platform);

  template <typename T>
  T Ask(cl_device_info what) const {
    T answer{};
    CLWATCH_CL(clGetDeviceInfo)(device, what, sizeof answer, &answer, nullptr);
    return answer;
  }

  DeviceChoice place;
  std::string platform, name, driver;
  bool is_cpu = false;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
};

}  // namespace clwatch::replay
