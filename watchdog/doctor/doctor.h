// The lines of the doctor's report, and the checks that call no driver.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace clwatch {

// One line of the doctor's report.
struct Checkup {
  enum class Grade : uint8_t {
    kGood,
    kAbsent,   // There is nothing of this kind to check here.
    kLimited,  // clwatch works, but will know less.
    kProblem,
  };
  Grade grade{};
  std::string topic, text;
  std::string remedy;
};
using Checkups = std::vector<Checkup>;

// The paths at which the dynamic linker could find this library, each real file once.
std::vector<std::filesystem::path> FindLibraries(const std::string& name);

// Shared memory, the trace folder, the GPUs' device files and the kernel log.
Checkups CheckMachine();

// For a machine on which neither CUDA nor OpenCL has a device.
Checkup JudgeLackOfDevices();

// When each GPU's kernel driver gives up on a job. `sys` is where sysfs is mounted.
Checkups CheckResetTimeouts(const std::filesystem::path& sys);

}  // namespace clwatch
