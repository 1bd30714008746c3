#include "watchdog/doctor/examination.h"

#include <unistd.h>

#include <map>

#include "base/units.h"
#include "cli/terminal.h"
#include "report/page.h"
#include "watchdog/doctor/probe.h"

namespace clwatch {

// At once, so that the user sees how far we have come while a driver keeps us waiting.
void Examination::Tell(const Checkup& checkup) {
  constexpr size_t kGradeWidth = 9, kTopicWidth = 16;
  constexpr std::pair<const char*, Page::Ink> kGrades[] = {{"ok", Page::Ink::kGreen},
                                                           {"skipped", Page::Ink::kPlain},
                                                           {"limited", Page::Ink::kYellow},
                                                           {"PROBLEM", Page::Ink::kRed}};
  problems_ += checkup.grade == Checkup::Grade::kProblem;
  limits_ += checkup.grade == Checkup::Grade::kLimited;
  const auto [grade, ink] = kGrades[static_cast<size_t>(checkup.grade)];
  std::string topic = checkup.topic;
  topic.resize(kTopicWidth, ' ');
  Page page(cli::UseColor(STDOUT_FILENO));
  page.Lead(0, grade, kGradeWidth, ink, topic + checkup.text);
  if (!checkup.remedy.empty()) {
    page.Lead(kGradeWidth, "  to fix it", kTopicWidth, Page::Ink::kBold, checkup.remedy);
  }
  cli::Print(page.text());
  cli::FlushOutput();
}

void Examination::TellDriverFault(const std::string& topic, const std::string& text,
                                  const DoctorChild& child) {
  Tell({Checkup::Grade::kProblem, topic, text,
        child.timed_out()
            ? "the driver may be wedged: look at sudo dmesg, end the programs that hold the "
              "device, and reboot if it stays so. On a slow or busy machine, try a longer --timeout"
            : "the fault is below clwatch. Unless another job fills or holds the device, reinstall "
              "or update the driver; for OpenCL, also check any OPENCL_LAYERS"});
}

bool Examination::CheckShim() {
  try {
    ShimEnvironment({}, "");
    Tell({Checkup::Grade::kGood, "Shim", FindShim().string() + ", version " CLWATCH_VERSION});
    return true;
  } catch (const std::runtime_error& error) {
    Tell({Checkup::Grade::kProblem, "Shim", error.what(), "install clwatch again"});
    return false;
  }
}

void Examination::ListMissingLibraries(const DoctorChild& survey) {
  for (const auto& library : survey.Answers("lacks")) {
    if (has_shim_ && std::filesystem::exists(FindShim().parent_path() / "clwatch" / library[1]))
      continue;  // It came with the wheel or the tarball.
    const bool unwinder = library[1].starts_with("libunwind");
    Tell({Checkup::Grade::kLimited, "Library",
          library[1] + " is missing, which the shim uses to " +
              (unwinder ? "record stacks" : "compress traces"),
          unwinder ? "install libunwind8" : "install libzstd1"});
  }
}

// First without the shim, to tell the driver's faults from ours. All devices at once, so that
// several wedged ones cost one deadline.
void Examination::CheckLaunches(const Devices& devices) {
  std::map<std::string, DoctorChild> bare, watched;
  for (const auto& device : devices) {
    bare.try_emplace(device[1], device[1] + "+", DoctorChild::Shim::kNone, timeout_, signals_);
  }
  std::vector<std::string> working;
  for (auto& [device, child] : bare) {
    const std::string failure = child.Finish();
    if (failure.empty()) {
      working.push_back(device);
      for (const auto& ends : child.Answers("ends")) Tell(JudgeExactness(ends));
    } else {
      TellDriverFault("Launch", device + " fails even without clwatch: " + failure, child);
    }
  }
  for (const std::string& device : working) {
    watched.try_emplace(device, device, DoctorChild::Shim::kAsUnderRun, timeout_, signals_);
  }
  for (auto& [device, child] : watched) {
    const std::string failure = child.Finish();
    const DoctorChild::Recording recording = child.ReadRecording();
    if (!failure.empty()) {
      Tell({Checkup::Grade::kProblem, "Interception",
            device + " works alone; under the shim: " + failure,
            "run the doctor again; if it says the same, report this as a bug in clwatch"});
    } else if (!recording.has_launch) {
      Tell({Checkup::Grade::kProblem, "Interception",
            device + " ran a kernel, but its trace lacks it",
            "check that the shim's file system allows execution, and that TMPDIR has room"});
    } else {
      Tell({Checkup::Grade::kGood, "Interception",
            device + " works: kernel " + kProbeKernel + " ran, and is in its trace of " +
                Counted(recording.calls, "call")});
    }
  }
}

void Examination::ListResetTimeouts(const Devices& devices) {
  Checkups checkups = CheckResetTimeouts("/sys");
  for (const auto& device : devices) {
    if (device[4].empty()) continue;
    checkups.push_back(
        {Checkup::Grade::kGood, "Reset time-out",
         device[1] + (device[4] == "0" ? ": NVIDIA's driver sets no time limit"
                                       : ": NVIDIA's driver limits a kernel's time")});
  }
  if (checkups.empty()) {
    checkups.push_back({Checkup::Grade::kAbsent, "Reset time-out",
                        "none is known: /sys/class/drm shows no GPU driver that has one"});
  }
  for (const Checkup& checkup : checkups) Tell(checkup);
}

int Examination::Run() {
  has_shim_ = CheckShim();
  Devices devices = CheckCuda();
  for (auto& device : CheckOpenCl(!devices.empty())) devices.push_back(std::move(device));
  if (devices.empty() && problems_ == 0) Tell(JudgeLackOfDevices());
  for (const Checkup& checkup : CheckMachine()) Tell(checkup);
  ListResetTimeouts(devices);

  if (problems_ != 0) {
    cli::Print("\n" + Counted(problems_, "problem") + " to fix.\n");
    return 1;
  }
  cli::Print("\nclwatch works here" + (limits_ != 0 ? ", with " + Counted(limits_, "limit") : "") +
             ". Next: clwatch run -- PROGRAM\n");
  return 0;
}

}  // namespace clwatch
