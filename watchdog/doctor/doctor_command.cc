// clwatch doctor
#include <cstdlib>

#include "watchdog/doctor/examination.h"
#include "watchdog/doctor/probe.h"

namespace clwatch {
namespace {

int RunDoctor(const cli::Arguments& arguments) {
  if (const char* task = std::getenv(kProbeVariable)) RunProbe(task);
  const Nanos timeout = arguments.Duration("--timeout").value_or(20 * kSecond);
  if (timeout <= 0) arguments.Refuse("--timeout", "a duration above zero");
  try {
    return Examination(timeout).Run();
  } catch (const DoctorChild::Interrupted& interruption) {
    return 128 + interruption.signal;
  }
}

const cli::Register kDoctor({
    .name = "doctor",
    .order = 40,
    .summary = "check CUDA's and OpenCL's drivers and devices, and prove that calls are "
               "intercepted; exits with 1 if it finds a problem",
    .options = {{"--timeout", "DURATION", "how long each probe of a driver may take (default 20s)",
                 "CLWATCH_TIMEOUT"}},
    .examples = {"clwatch doctor", "clwatch doctor --timeout 2m"},
    .run = RunDoctor,
});

}  // namespace
}  // namespace clwatch
