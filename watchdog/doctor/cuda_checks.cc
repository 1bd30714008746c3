// What the doctor says of CUDA's driver and devices.
#include "watchdog/doctor/examination.h"
#include "watchdog/doctor/probe.h"

namespace clwatch {

Examination::Devices Examination::CheckCuda() {
  DoctorChild survey(kCudaSurvey, DoctorChild::Shim::kNone, timeout_, signals_);
  const std::string failure = survey.Finish();
  if (const auto refused = survey.Answers("no-library"); !refused.empty()) {
    if (FindLibraries("libcuda.so.1").empty()) {
      Tell({Checkup::Grade::kAbsent, "CUDA", "is not installed"});
    } else {
      Tell({Checkup::Grade::kLimited, "CUDA", refused[0][1],
            "reinstall NVIDIA's driver, and check LD_LIBRARY_PATH"});
    }
    return {};
  }
  for (const auto& version : survey.Answers("version")) {
    Tell({Checkup::Grade::kGood, "CUDA",
          survey.Answers("library").at(0)[1] + ", a driver for CUDA " + version[1]});
  }
  for (const auto& reason : survey.Answers("no-device")) {
    Tell({Checkup::Grade::kLimited, "CUDA", "has no device: " + reason[1],
          "check CUDA_VISIBLE_DEVICES, and that nvidia-smi lists a GPU"});
  }
  Devices devices = survey.Answers("device");
  for (const auto& device : devices)
    Tell({Checkup::Grade::kGood, "Device", device[1] + " " + device[2] + " (" + device[3] + ")"});
  if (!failure.empty()) {
    TellDriverFault("CUDA", "its devices cannot be listed: " + failure, survey);
  } else if (has_shim_) {
    CheckLaunches(devices);
  }
  return devices;
}

}  // namespace clwatch
