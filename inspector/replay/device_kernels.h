// A plan's kernels on the device, each built when it is first needed.
#pragma once

#include "inspector/replay/device_memory.h"
#include "inspector/replay/device_twins.h"
#include "inspector/replay/progress.h"

namespace clwatch::replay {

class DeviceKernels {
 public:
  DeviceKernels(const Plan& plan, const Target& target, Progress& progress, Job::Twins twins);

  void Prepare(const Launch& launch) { Get(launch.kernel); }
  // Returns once it has ended.
  void Run(const Launch& launch, DeviceMemory& memory);

  // One for each argument: as the source has it, or else as the driver tells, or unknown.
  const std::vector<KernelParameter>& ParametersOf(const Launch& launch);

 private:
  struct Made {
    cl_kernel handle = nullptr;
    bool is_twin = false;
    std::string why_no_twin;
    std::vector<KernelParameter> parameters;
    Nanos longest = 0;
  };

  Made& Get(size_t kernel);
  cl_program ProgramOf(const Build::Unit& unit) const;
  cl_program Compile(const Build& build) const;
  void CheckBuild(cl_int status, cl_program program) const;
  void SetArgument(cl_kernel kernel, const Arguments& arguments, cl_uint index,
                   DeviceMemory& memory);
  void AwaitStart(cl_event event) const;

  const Plan& plan_;
  const Target& target_;
  Progress& progress_;
  std::optional<DeviceTwins> twins_;
  std::map<size_t, cl_program> programs_;
  std::map<size_t, Made> kernels_;
  std::map<uint64_t, cl_sampler> samplers_;
};

}  // namespace clwatch::replay
