// clwatch doctor
#include <unistd.h>

#include "base/file.h"
#include "base/units.h"
#include "cli/terminal.h"
#include "report/page.h"
#include "trace/schema/drivers.h"
#include "watchdog/doctor/child.h"
#include "watchdog/doctor/doctor.h"

namespace clwatch {
namespace {

using Grade = Checkup::Grade;
using ProbeShim = DoctorChild::Shim;

std::string DriverRemedy(const DoctorChild& child) {
  if (!child.timed_out()) {
    return "the fault is below clwatch: reinstall or update the driver, and check any "
           "OPENCL_LAYERS";
  }
  return "the driver may be wedged: look at sudo dmesg, end the programs that hold the device, and "
         "reboot if it stays so. On a slow or busy machine, try a longer --timeout";
}

// Holds what the table of drivers says against what the probe saw.
Checkup JudgeExactness(const DoctorChild::Answer& answer) {
  using Ends = DriverTraits::Ends;
  // By Ends.
  constexpr const char* kVerdicts[] = {"name the very launch", "rank the launches of one flush",
                                       "rank all unfinished launches"};
  constexpr const char* kSeen[] = {"one by one", "a flush at a time", "together, across flushes"};
  const DriverTraits& driver = DriverOf(answer[2], answer[3] == "1");
  const auto assumed = static_cast<size_t>(driver.ends);
  Checkup checkup{driver.batches() ? Grade::kLimited : Grade::kGood, "Verdicts",
                  answer[1] + " on " + std::string(driver.name) + " they " + kVerdicts[assumed]};
  if (driver.batches()) {
    checkup.remedy = driver.ends == Ends::kByFlush
                         ? "run with --flush-each to get the very one"
                         : "run with --capture; clinspect replay then finds the very one";
  }
  const size_t seen = answer[4].empty() ? std::size(kSeen) : answer[4][0] - '0';
  if (seen >= std::size(kSeen)) {
    checkup.text += "; unchecked, as no launch ran long enough";
    return checkup;
  }
  checkup.text += std::string(seen > assumed ? ", but" : ";") + " launches ended " + kSeen[seen];
  if (seen > assumed) {
    checkup.grade = Grade::kLimited;
    checkup.remedy =
        "a hang may be blamed on too early a launch, so confirm it with clinspect replay; if an "
        "idle machine gives the same, report this as a bug in clwatch";
  }
  return checkup;
}

class Doctor {
 public:
  explicit Doctor(Nanos timeout) : timeout_(timeout) {}

  // Returns the exit status.
  int Examine();

 private:
  void Tell(const Checkup& checkup);
  bool CheckShim();
  bool ListLoaders(const DoctorChild& survey);
  void ListDrivers(const DoctorChild& survey);
  void ListDevices(const DoctorChild& survey);
  void CheckLayers();
  void CheckLaunches(const std::vector<DoctorChild::Answer>& devices);
  void ListResetTimeouts(const std::vector<DoctorChild::Answer>& devices);

  const Signals signals_{SIGINT, SIGTERM, SIGHUP};
  const Nanos timeout_;
  size_t problems_ = 0, limits_ = 0;
};

// At once, so that the user sees how far we have come while a driver keeps us waiting.
void Doctor::Tell(const Checkup& checkup) {
  constexpr size_t kGradeWidth = 9, kTopicWidth = 16;
  constexpr std::pair<const char*, Page::Ink> kGrades[] = {
      {"ok", Page::Ink::kGreen}, {"limited", Page::Ink::kYellow}, {"PROBLEM", Page::Ink::kRed}};
  problems_ += checkup.grade == Grade::kProblem;
  limits_ += checkup.grade == Grade::kLimited;
  const auto [grade, ink] = kGrades[static_cast<size_t>(checkup.grade)];
  std::string topic = checkup.topic;
  topic.resize(kTopicWidth, ' ');
  Page page(cli::UseColor(STDOUT_FILENO));
  page.Lead(0, grade, kGradeWidth, ink, topic + checkup.text);
  if (!checkup.remedy.empty()) {
    page.Lead(kGradeWidth, "  to mend it", kTopicWidth, Page::Ink::kBold, checkup.remedy);
  }
  cli::Print(page.text());
  cli::FlushOutput();
}

bool Doctor::CheckShim() {
  try {
    ShimEnvironment({}, "");
    Tell({Grade::kGood, "Shim", FindShim().string() + ", version " CLWATCH_VERSION});
    return true;
  } catch (const std::runtime_error& error) {
    Tell({Grade::kProblem, "Shim", error.what(), "install clwatch again"});
    return false;
  }
}

bool Doctor::ListLoaders(const DoctorChild& survey) {
  for (const auto& library : survey.Answers("lacks")) {
    const bool unwinder = library[1].starts_with("libunwind");
    Tell({Grade::kLimited, "Library",
          library[1] + " is missing, which the shim uses to " +
              (unwinder ? "record stacks" : "compress traces"),
          unwinder ? "install libunwind8" : "install libzstd1"});
  }
  for (const auto& failure : survey.Answers("no-loader")) {
    Tell({Grade::kProblem, "Loader", failure[1],
          "install an OpenCL loader (ocl-icd-libopencl1), and check LD_LIBRARY_PATH"});
  }
  const auto used = survey.Answers("loader");
  if (used.empty()) return false;
  Tell({Grade::kGood, "Loader", used[0][1] + " is the one that programs get"});
  for (const std::filesystem::path& other : FindLibraries("libOpenCL.so.1")) {
    std::error_code error;
    if (std::filesystem::equivalent(other, used[0][1], error)) continue;
    const std::string bytes = ReadSmallFile(std::filesystem::canonical(other, error), 16 << 20);
    const bool layers = bytes.find("OPENCL_LAYERS") != std::string::npos;
    Tell({Grade::kGood, "Loader",
          other.string() + " is there too, " + (layers ? "with" : "without") + " layer support"});
  }
  return true;
}

void Doctor::ListDrivers(const DoctorChild& survey) {
  bool nvidia_named = false;
  for (const auto& driver : survey.Answers("driver")) {
    nvidia_named |= driver[2].find("libnvidia-opencl") != std::string::npos;
    if (driver[3].empty()) {
      Tell({Grade::kGood, "Driver", driver[2] + ", named by " + driver[1]});
    } else {
      Tell({Grade::kLimited, "Driver", driver[1] + " does not load: " + driver[3],
            "install the driver that it names, or remove it"});
    }
  }
  const auto nvidia = FindLibraries("libnvidia-opencl.so.1");
  if (!nvidia_named && !nvidia.empty()) {
    Tell({Grade::kLimited, "Driver",
          nvidia[0].string() + " is installed, but no .icd file names it",
          "write that path into /etc/OpenCL/vendors/nvidia.icd, or into a .icd file in a folder "
          "that OCL_ICD_VENDORS names"});
  }
}

void Doctor::ListDevices(const DoctorChild& survey) {
  const auto devices = survey.Answers("device");
  for (const auto& platform : survey.Answers("platform")) {
    std::string text = platform[1] + " " + platform[2] + " (" + platform[3] + ")";
    if (platform[4] == "0") {
      text += " has no device";
      if (platform[2] == "rusticl") text += "; RUSTICL_ENABLE=DRIVER turns one on";
    }
    Tell({Grade::kGood, "Platform", text});
    for (const auto& device : devices) {
      if (!device[1].starts_with(platform[1] + ":")) continue;
      Tell({Grade::kGood, "Device", device[1] + " " + device[2] + " (" + device[3] + ")"});
    }
  }
}

void Doctor::CheckLayers() {
  DoctorChild child("survey", ProbeShim::kAsLayer, timeout_, signals_);
  const std::string failure = child.Finish();
  if (!failure.empty()) {
    Tell({Grade::kProblem, "Layers", "with the shim as a layer: " + failure,
          "report this as a bug in clwatch; until then, use LD_PRELOAD=libclwatch.so alone"});
  } else if (child.ReadRecording().calls != 0) {
    Tell({Grade::kGood, "Layers", "the loader takes the shim as a layer too"});
  } else {
    Tell({Grade::kLimited, "Layers",
          "the loader ignores OPENCL_LAYERS, so modules opened with RTLD_DEEPBIND go unseen",
          "put ocl-icd 2.3 or later first in LD_LIBRARY_PATH, if your program has such modules"});
  }
}

// First without the shim, to tell the driver's faults from ours. All devices at once, so that
// several wedged ones cost one deadline.
void Doctor::CheckLaunches(const std::vector<DoctorChild::Answer>& devices) {
  std::map<std::string, DoctorChild> bare, watched;
  for (const auto& device : devices) {
    bare.try_emplace(device[1], device[1] + "+", ProbeShim::kNone, timeout_, signals_);
  }
  std::vector<std::string> working;
  for (auto& [device, child] : bare) {
    const std::string failure = child.Finish();
    if (failure.empty()) {
      working.push_back(device);
      for (const auto& ends : child.Answers("ends")) Tell(JudgeExactness(ends));
    } else {
      Tell({Grade::kProblem, "Launch", device + " fails even without clwatch: " + failure,
            DriverRemedy(child)});
    }
  }
  for (const std::string& device : working) {
    watched.try_emplace(device, device, ProbeShim::kAsUnderRun, timeout_, signals_);
  }
  for (auto& [device, child] : watched) {
    const std::string failure = child.Finish();
    const DoctorChild::Recording recording = child.ReadRecording();
    if (!failure.empty()) {
      Tell({Grade::kProblem, "Interception", device + " works alone; under the shim: " + failure,
            "run the doctor again; if it says the same, report this as a bug in clwatch"});
    } else if (!recording.has_launch) {
      Tell({Grade::kProblem, "Interception", device + " ran a kernel, but its trace lacks it",
            "check that the shim's file system allows execution, and that TMPDIR has room"});
    } else {
      Tell({Grade::kGood, "Interception",
            device + " works: kernel " + kProbeKernel + " ran, and is in its trace of " +
                Counted(recording.calls, "call")});
    }
  }
}

void Doctor::ListResetTimeouts(const std::vector<DoctorChild::Answer>& devices) {
  Checkups checkups = CheckResetTimeouts("/sys");
  for (const auto& device : devices) {
    if (device[4].empty()) continue;
    checkups.push_back({Grade::kGood, "Reset time-out",
                        device[1] + (device[4] == "0" ? ": nvidia lets a kernel run for ever"
                                                      : ": nvidia ends kernels that run long")});
  }
  if (checkups.empty()) {
    checkups.push_back({Grade::kGood, "Reset time-out",
                        "none is known: /sys/class/drm shows no GPU driver that has one"});
  }
  for (const Checkup& checkup : checkups) Tell(checkup);
}

int Doctor::Examine() {
  const bool has_shim = CheckShim();
  DoctorChild survey("survey", ProbeShim::kNone, timeout_, signals_);
  const std::string failure = survey.Finish();
  const bool has_loader = ListLoaders(survey);
  if (has_loader) ListDrivers(survey);
  ListDevices(survey);
  const auto devices = survey.Answers("device");
  if (!failure.empty()) {
    Tell({Grade::kProblem, "Devices", "cannot be listed: " + failure, DriverRemedy(survey)});
  } else if (has_loader && devices.empty()) {
    Tell({Grade::kProblem, "Devices",
          survey.Answers("platform").empty() ? "no OpenCL platform was found, and so no device"
                                             : "no OpenCL device was found",
          "install your GPU's OpenCL driver, or pocl-opencl-icd for the CPU; check "
          "OCL_ICD_VENDORS if it is set"});
  } else if (has_loader && has_shim) {
    CheckLayers();
    CheckLaunches(devices);
  }
  for (const Checkup& checkup : CheckMachine()) Tell(checkup);
  ListResetTimeouts(devices);

  if (problems_ != 0) {
    cli::Print("\n" + Counted(problems_, "problem") + " to mend.\n");
    return 1;
  }
  cli::Print("\nclwatch works here" + (limits_ != 0 ? ", with " + Counted(limits_, "limit") : "") +
             ". Next: clwatch run -- PROGRAM\n");
  return 0;
}

int RunDoctor(const cli::Arguments& arguments) {
  if (const char* task = std::getenv(kProbeVariable)) RunProbe(task);
  const Nanos timeout = arguments.Duration("--timeout").value_or(20 * kSecond);
  if (timeout <= 0) arguments.Refuse("--timeout", "a duration above zero");
  try {
    return Doctor(timeout).Examine();
  } catch (const DoctorChild::Interrupted& interruption) {
    return 128 + interruption.signal;
  }
}

const cli::Register kDoctor({
    .name = "doctor",
    .order = 40,
    .summary = "check loaders, drivers and devices, and prove that calls are intercepted; exits "
               "with 1 if something needs mending",
    .options = {{"--timeout", "DURATION", "how long each probe of a driver may take (default 20s)",
                 "CLWATCH_TIMEOUT"}},
    .examples = {"clwatch doctor", "clwatch doctor --timeout 2m"},
    .run = RunDoctor,
});

}  // namespace
}  // namespace clwatch
