// The parts of `clwatch doctor`: a child that calls OpenCL, and checks of the machine that do not.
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

// When each GPU's kernel driver gives up on a job. `sys` is where sysfs is mounted.
Checkups CheckResetTimeouts(const std::filesystem::path& sys);

// `clwatch doctor` with this variable set is the child. The value is "survey", or the "P:D" of a
// device to launch on, with a "+" to see also how its events end. The child works in the folder
// that $CLWATCH_DIR names.
inline constexpr const char* kProbeVariable = "CLWATCH_DOCTOR_PROBE";
inline constexpr const char* kProbeKernel = "clwatch_doctor";
inline constexpr const char* kProbeOutputFile = "output";  // What the drivers print.

// The child tells what it learns as it goes, a line at a time, with tabs between the fields:
//
//   step WHAT                   it is about to do this
//   loader PATH                 or, if there is none: no-loader WHY
//   driver FILE LIBRARY WHY     WHY is empty if it loads
//   lacks LIBRARY               one that the shim opens
//   platform P NAME VERSION DEVICES
//   device P:D NAME DETAILS WATCHDOG    1 or 0: whether NVIDIA's driver limits a kernel's time
//   ends P:D PLATFORM CPU HOW   CPU is 1 or 0; HOW is a DriverTraits::Ends, or empty if unsure
//   failed WHY
//   done
inline constexpr const char* kProbeAnswersFile = "answers";

[[noreturn]] void RunProbe(const std::string& task);

}  // namespace clwatch
