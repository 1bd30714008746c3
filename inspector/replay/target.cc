#include "inspector/replay/target.h"

#include <dlfcn.h>

#include <algorithm>

#include "analysis/apis/dialect.h"

namespace clwatch::replay {
namespace {

constexpr cl_uint kMaxListedDevices = 64;

void* opencl_library = nullptr;

struct Candidate {
  DeviceChoice place;
  cl_device_id device;
  std::string platform, name;
  bool is_cpu;
};

template <typename Function, typename Object>
std::string Text(Function ask, Object object, cl_uint what) {
  std::array<char, 1024> text{};
  ask(object, what, text.size() - 1, text.data(), nullptr);
  return text.data();
}

std::vector<Candidate> AllDevices() {
  std::vector<Candidate> all;
  cl_platform_id platforms[kMaxListedDevices];
  cl_uint platform_count = 0;
  CLWATCH_CL(clGetPlatformIDs)(kMaxListedDevices, platforms, &platform_count);
  for (cl_uint p = 0; p < std::min(platform_count, kMaxListedDevices); ++p) {
    cl_device_id devices[kMaxListedDevices];
    cl_uint count = 0;
    CLWATCH_CL(clGetDeviceIDs)
    (platforms[p], CL_DEVICE_TYPE_ALL, kMaxListedDevices, devices, &count);
    for (cl_uint d = 0; d < std::min(count, kMaxListedDevices); ++d) {
      cl_device_type type = 0;
      CLWATCH_CL(clGetDeviceInfo)(devices[d], CL_DEVICE_TYPE, sizeof type, &type, nullptr);
      all.push_back({{p, d},
                     devices[d],
                     Text(CLWATCH_CL(clGetPlatformInfo), platforms[p], CL_PLATFORM_NAME),
                     Text(CLWATCH_CL(clGetDeviceInfo), devices[d], CL_DEVICE_NAME),
                     (type & CL_DEVICE_TYPE_CPU) != 0});
    }
  }
  return all;
}

Candidate Choose(const std::optional<DeviceChoice>& choice, const std::string& recorded_platform) {
  const std::vector<Candidate> all = AllDevices();
  if (all.empty()) throw Failure{Outcome::kUnsupported, "this machine has no OpenCL device"};
  if (!choice) {
    return std::ranges::max(all, {}, [&](const Candidate& candidate) {
      return std::pair(candidate.is_cpu, candidate.platform == recorded_platform);
    });
  }
  std::string reason = "there is no device " + choice->Text() + "; choose from";
  for (const Candidate& candidate : all) {
    if (candidate.place == *choice) return candidate;
    reason += " " + candidate.place.Text() + " (" + candidate.name + ")";
  }
  throw Failure{Outcome::kUnsupported, reason};
}

}  // namespace

void Check(cl_int status, std::string_view call, Outcome outcome) {
  if (status == CL_SUCCESS) return;
  throw Failure{outcome, std::string(call) + " failed with " + ResultName(Api::clFinish, status)};
}

void UseOpenClOf(const std::string& library) {
  opencl_library = dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (opencl_library == nullptr) throw Failure{Outcome::kUnsupported, dlerror()};
}

void* FindOpenCl(const char* name) {
  if (opencl_library == nullptr) opencl_library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
  if (opencl_library == nullptr) {
    throw Failure{Outcome::kUnsupported, "this machine has no OpenCL loader (libOpenCL.so.1)"};
  }
  if (void* function = dlsym(opencl_library, name)) return function;
  throw Failure{Outcome::kUnsupported, std::string("the OpenCL loader lacks ") + name};
}

Target::Target(const std::optional<DeviceChoice>& choice, const std::string& recorded_platform) {
  const Candidate chosen = Choose(choice, recorded_platform);
  place = chosen.place;
  device = chosen.device;
  platform = chosen.platform;
  name = chosen.name;
  is_cpu = chosen.is_cpu;
  driver = Text(CLWATCH_CL(clGetDeviceInfo), device, CL_DRIVER_VERSION);
  cl_int status = CL_SUCCESS;
  context = CLWATCH_CL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, &status);
  Check(status, "clCreateContext", Outcome::kUnsupported);
  queue = CLWATCH_CL(clCreateCommandQueue)(context, device, 0, &status);
  Check(status, "clCreateCommandQueue", Outcome::kUnsupported);
}

}  // namespace clwatch::replay
