// What the doctor says of OpenCL's loaders, drivers and devices.
#include "base/file.h"
#include "trace/schema/drivers.h"
#include "watchdog/doctor/examination.h"
#include "watchdog/doctor/probe.h"

namespace clwatch {

// Compares what the table of drivers says with what the probe saw.
Checkup Examination::JudgeExactness(const DoctorChild::Answer& answer) {
  using Ends = DriverTraits::Ends;
  // By Ends.
  constexpr const char* kVerdicts[] = {"names the exact launch", "ranks the launches of one flush",
                                       "ranks all unfinished launches"};
  constexpr const char* kSeen[] = {"one by one", "a flush at a time", "together, across flushes"};
  const DriverTraits& driver = DriverOf(answer[2], answer[3] == "1");
  const auto assumed = static_cast<size_t>(driver.ends);
  Checkup checkup{
      driver.batches() ? Checkup::Grade::kLimited : Checkup::Grade::kGood, "Verdicts",
      answer[1] + " on " + std::string(driver.name) + " a verdict " + kVerdicts[assumed]};
  if (driver.batches()) {
    checkup.remedy = driver.ends == Ends::kByFlush
                         ? "run with --flush-each to get the exact launch"
                         : "run with --capture; clinspect replay then finds the exact launch";
  }
  const size_t seen = answer[4].empty() ? std::size(kSeen) : answer[4][0] - '0';
  if (seen >= std::size(kSeen)) {
    checkup.text += "; unchecked, as no launch ran long enough";
    return checkup;
  }
  checkup.text += std::string(seen > assumed ? ", but" : ";") + " launches ended " + kSeen[seen];
  if (seen > assumed) {
    checkup.grade = Checkup::Grade::kLimited;
    checkup.remedy =
        "a hang may be blamed on too early a launch, so confirm it with clinspect replay; if an "
        "idle machine gives the same, report this as a bug in clwatch";
  }
  return checkup;
}

void Examination::ListLoaders(const std::string& used) {
  Tell({Checkup::Grade::kGood, "Loader", used + " is the one that programs get"});
  for (const std::filesystem::path& other : FindLibraries("libOpenCL.so.1")) {
    std::error_code error;
    if (std::filesystem::equivalent(other, used, error)) continue;
    const std::string bytes = ReadSmallFile(std::filesystem::canonical(other, error), 16 << 20);
    const bool layers = bytes.find("OPENCL_LAYERS") != std::string::npos;
    Tell({Checkup::Grade::kGood, "Loader",
          other.string() + " is there too, " + (layers ? "with" : "without") + " layer support"});
  }
}

void Examination::ListDrivers(const DoctorChild& survey) {
  bool nvidia_named = false;
  for (const auto& driver : survey.Answers("driver")) {
    nvidia_named |= driver[2].find("libnvidia-opencl") != std::string::npos;
    if (driver[3].empty()) {
      Tell({Checkup::Grade::kGood, "Driver", driver[2] + ", named by " + driver[1]});
    } else {
      Tell({Checkup::Grade::kLimited, "Driver", driver[1] + " does not load: " + driver[3],
            "install the driver that it names, or remove it"});
    }
  }
  const auto nvidia = FindLibraries("libnvidia-opencl.so.1");
  if (!nvidia_named && !nvidia.empty()) {
    Tell({Checkup::Grade::kLimited, "Driver",
          nvidia[0].string() + " is installed, but no .icd file names it",
          "write that path into /etc/OpenCL/vendors/nvidia.icd, or into a .icd file in a folder "
          "that OCL_ICD_VENDORS names"});
  }
}

void Examination::ListDevices(const DoctorChild& survey) {
  const auto devices = survey.Answers("device");
  for (const auto& platform : survey.Answers("platform")) {
    std::string text = platform[1] + " " + platform[2] + " (" + platform[3] + ")";
    if (platform[4] == "0") {
      text += " has no device";
      if (platform[2] == "rusticl") text += "; RUSTICL_ENABLE=DRIVER turns one on";
    }
    Tell({platform[4] == "0" ? Checkup::Grade::kAbsent : Checkup::Grade::kGood, "Platform", text});
    for (const auto& device : devices) {
      if (!device[1].starts_with(platform[1] + ":")) continue;
      Tell({Checkup::Grade::kGood, "Device", device[1] + " " + device[2] + " (" + device[3] + ")"});
    }
  }
}

void Examination::CheckLayers() {
  DoctorChild child(kOpenClSurvey, DoctorChild::Shim::kAsLayer, timeout_, signals_);
  const std::string failure = child.Finish();
  if (!failure.empty()) {
    Tell({Checkup::Grade::kProblem, "Layers", "with the shim as a layer: " + failure,
          "report this as a bug in clwatch; until then, use LD_PRELOAD=libclwatch.so alone"});
  } else if (child.ReadRecording().calls != 0) {
    Tell({Checkup::Grade::kGood, "Layers", "the loader takes the shim as a layer too"});
  } else {
    Tell({Checkup::Grade::kLimited, "Layers",
          "the loader ignores OPENCL_LAYERS, so modules opened with RTLD_DEEPBIND go unseen",
          "put ocl-icd 2.3 or later first in LD_LIBRARY_PATH, if your program has such modules"});
  }
}

Examination::Devices Examination::CheckOpenCl(bool has_cuda) {
  DoctorChild survey(kOpenClSurvey, DoctorChild::Shim::kNone, timeout_, signals_);
  const std::string failure = survey.Finish();
  ListMissingLibraries(survey);
  if (const auto refused = survey.Answers("no-library"); !refused.empty()) {
    if (FindLibraries("libOpenCL.so.1").empty()) {
      Tell({Checkup::Grade::kAbsent, "OpenCL", "is not installed"});
    } else {
      Tell({has_cuda ? Checkup::Grade::kLimited : Checkup::Grade::kProblem, "Loader", refused[0][1],
            "install an OpenCL loader (ocl-icd-libopencl1), and check LD_LIBRARY_PATH"});
    }
    return {};
  }
  // CUDA's toolkit brings a loader along, whether or not anybody uses it.
  if (has_cuda && failure.empty() && survey.Answers("driver").empty() &&
      survey.Answers("platform").empty()) {
    Tell(
        {Checkup::Grade::kAbsent, "OpenCL", "has no driver here, which CUDA programs do not need"});
    return {};
  }
  for (const auto& loader : survey.Answers("library")) {
    ListLoaders(loader[1]);
    ListDrivers(survey);
  }
  ListDevices(survey);
  Devices devices = survey.Answers("device");
  if (!failure.empty()) {
    TellDriverFault("Devices", "cannot be listed: " + failure, survey);
  } else if (!devices.empty() && has_shim_) {
    CheckLayers();
    CheckLaunches(devices);
  }
  return devices;
}

}  // namespace clwatch
