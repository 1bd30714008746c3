#include <unistd.h>

#include <cstdio>

#include "base/preloads.h"
#include "cli/command.h"
#include "watchdog/meeting/redis_address.h"

int main(int argc, char** argv) {
  clwatch::BypassPreloadedClocks();
  clwatch::TakeRedisCredentials();
  const clwatch::cli::Program program{
      .name = "clwatch",
      .summary =
          "watch OpenCL, CUDA and HIP programs, and name the kernel, cause and source line of a "
          "hang",
      .exit_statuses =
          "clwatch run exits with the program's own status, or 128+N if signal N ended it; with "
          "123 for --fail-on; with 124 after killing a hang; with 125 on a failure of its own; and "
          "with 126 or 127 if the "
          "program cannot be run or found. The other commands exit with 0 or 125, except that "
          "monitor --pid also gives 124, and doctor and attach give 1 if they find a problem.",
      .failure_status = 125};
  const int status = clwatch::cli::Main(program, argc, argv);
  // No destructors: those of a GPU's management library can block on a wedged driver.
  std::fflush(nullptr);
  _exit(status);
}
