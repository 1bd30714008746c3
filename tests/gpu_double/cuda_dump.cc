#include "tests/gpu_double/cuda_dump.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "tests/gpu_double/gpu.h"

namespace gpu {
namespace {

std::string Setting(const char* name) {
  std::string value = getenv(name) ? getenv(name) : "";
  const size_t pid = value.find("%p");
  return pid == value.npos ? value : value.replace(pid, 2, std::to_string(getpid()));
}

void Dump() {
  std::error_code ignored;
  std::filesystem::copy_file(Setting("GPU_DOUBLE_DUMP"), Setting("CUDA_COREDUMP_FILE"), ignored);
  if (Setting("CUDA_COREDUMP_GENERATION_FLAGS").find("skip_abort") == std::string::npos) abort();
}

}  // namespace

int ListenForDumpRequest() {
  static bool listens = false;
  if (Setting("CUDA_ENABLE_USER_TRIGGERED_COREDUMP") != "1" || std::exchange(listens, true))
    return 0;
  // As driver 580 does, it also dumps at a fault, which the next wait then does not report.
  on_fault = [](int /*error*/) { return Dump(), 0; };
  mkfifo(Setting("CUDA_COREDUMP_PIPE").c_str(), 0600);
  std::thread([pipe = open(Setting("CUDA_COREDUMP_PIPE").c_str(), O_RDWR | O_CLOEXEC)] {
    if (char request = 0; read(pipe, &request, 1) != 1) return;
    Dump();
    Ruin(*ContextOf(0), kLaunchFailed);
  }).detach();
  return 0;
}

}  // namespace gpu
