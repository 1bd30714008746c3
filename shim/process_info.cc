#include "shim/process_info.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/environment.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/secrets.h"
#include "base/text.h"
#include "shim/stacks/script_stack.h"
#include "trace/schema/launchers.h"
#include "trace/schema/records.h"
#include "trace/schema/script.h"
#include "trace/store/folder.h"

namespace clwatch::shim {
namespace {

namespace fs = std::filesystem;

// The variables that a trace may hold: GPU, driver and numeric settings. docs/traces.md points
// here.
constexpr std::string_view kAllowedPrefixes[] = {
    "OCL_",     "OPENCL_", "POCL_",   "RUSTICL_",    "CLOVER_",        "OCLGRIND_", "CLBLAST_",
    "CLVK_",    "VC4CL_",  "MESA_",   "GALLIUM_",    "OPENCV_OPENCL_", "PYOPENCL_", "IGC_",
    "AMD_OCL_", "GPU_",    "HSA_",    "HIP_",        "HIPBLASLT_",     "ROCR_",     "ROCBLAS_",
    "MIOPEN_",  "CUDA_",   "CUBLAS_", "TORCH_NCCL_", "CUDNN_",         "NCCL_",     "RCCL_"};
constexpr std::string_view kAllowedNames =
    " NVIDIA_TF32_OVERRIDE NVIDIA_VISIBLE_DEVICES TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"
    " PYTORCH_ALLOC_CONF PYTORCH_CUDA_ALLOC_CONF PYTORCH_HIP_ALLOC_CONF DRI_PRIME OMP_NUM_THREADS"
    " LOCAL_RANK GROUP_RANK OMPI_COMM_WORLD_LOCAL_RANK SLURM_JOB_ID SLURM_LOCALID SLURM_NODEID ";
constexpr std::string_view kSecretWords[] = {"TOKEN", "SECRET",     "PASS",
                                             "KEY",   "CREDENTIAL", "AUTH"};

bool Allowed(std::string_view name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  const auto holds = [&](std::string_view word) { return name.find(word) != name.npos; };
  const bool named = !holds(" ") && kAllowedNames.find(" " + std::string(name) + " ") != name.npos;
  const auto sets = [&](const Launcher& launcher) {
    return !name.empty() &&
           (name == launcher.rank || name == launcher.size || name == launcher.local_size);
  };
  return named || std::ranges::any_of(kLaunchers, sets) ||
         (std::ranges::any_of(kAllowedPrefixes, starts) &&
          std::ranges::none_of(kSecretWords, holds));
}

template <typename Visit>
void ForEachField(std::string_view text, char separator, Visit visit) {
  while (!text.empty()) {
    const size_t size = std::min(text.find(separator), text.size());
    visit(text.substr(0, size));
    text.remove_prefix(std::min(size + 1, text.size()));
  }
}

// Not getpwuid: that loads libraries into the program and may go to the network.
std::string UserName(uid_t uid) {
  std::string name = std::to_string(uid);
  const std::string id = ":" + name + ":";
  ForEachField(ReadSmallFile("/etc/passwd"), '\n', [&](std::string_view line) {
    const size_t name_end = line.find(':');
    const size_t id_start = line.find(':', name_end + 1);
    if (id_start != line.npos && line.substr(id_start).starts_with(id)) {
      name = line.substr(0, name_end);
    }
  });
  return name;
}

bool WasStartedWithShim(pid_t pid) {
  bool found = false;
  ForEachField(ReadProcFile(pid, "environ"), '\0', [&](std::string_view entry) {
    found |= (entry.starts_with("LD_PRELOAD=") || entry.starts_with("OPENCL_LAYERS=")) &&
             entry.find("libclwatch") != entry.npos;
  });
  return found;
}

// Named after the outermost ancestor that has the shim, since we add no variable to the
// environment.
std::string TreeName() {
  pid_t root = getpid();
  ProcessStatus status = ReadProcessStatus(root).value_or(ProcessStatus{});
  while (status.parent > 0 && WasStartedWithShim(status.parent)) {
    root = status.parent;
    status = ReadProcessStatus(root).value_or(ProcessStatus{});
  }
  const std::string boot = ReadSmallFile("/proc/sys/kernel/random/boot_id").substr(0, 8);
  return "preload-" + boot + "-" + std::to_string(status.start_ticks) + "-" + std::to_string(root);
}

// A relative folder means one place for the whole tree, wherever its processes later move.
[[gnu::constructor]] void AnchorTraceFolder() {
  const char* chosen = std::getenv("CLWATCH_DIR");
  if (!chosen || *chosen == '\0' || *chosen == '/') return;
  const int saved_errno = errno;
  std::error_code error;
  const fs::path anchored = fs::absolute(chosen, error);
  if (!error) setenv("CLWATCH_DIR", anchored.c_str(), /*replace=*/1);
  errno = saved_errno;
}

}  // namespace

void WriteProcess(Producer& producer, bool forked_after_init) {
  constexpr size_t kMaxArgvBytes = size_t{64} << 10;
  constexpr size_t kMaxVariableBytes = 4096;
  std::vector<std::string> variables;
  for (char** entry = environ; entry && *entry; ++entry) {
    const std::string_view text = *entry;
    if (Allowed(text.substr(0, text.find('=')))) variables.emplace_back(text);
  }
  const std::string command = ReadSmallFile("/proc/self/cmdline", kMaxArgvBytes);
  Packer<std::string_view> argv, environment;
  for (const std::string& word : MaskSecrets(Split(command, std::string(1, '\0')))) argv.Add(word);
  for (const std::string_view variable : MaskSecrets(std::move(variables)))
    environment.Add(variable.substr(0, kMaxVariableBytes));
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  std::error_code error;
  producer.Write(rec::Process{.pid = static_cast<uint32_t>(getpid()),
                              .parent_pid = static_cast<uint32_t>(getppid()),
                              .uid = geteuid(),
                              .user = UserName(geteuid()),
                              .host = host,
                              .executable = fs::read_symlink("/proc/self/exe", error).native(),
                              .directory = fs::current_path(error).native(),
                              .argv = argv,
                              .environment = environment,
                              .pointer_size = sizeof(void*),
                              .uptime = MonotonicNow(),
                              .forked_after_init = forked_after_init,
                              .clwatch_version = CLWATCH_VERSION});
  if (const std::string_view name = UnreadableInterpreter(); !name.empty())
    producer.Write(rec::Fact{rec::kUnreadableInterpreter, name});
}

fs::path TraceFolder() {
  const std::string chosen = Variable("CLWATCH_DIR");
  std::error_code error;
  return fs::absolute(!chosen.empty() ? fs::path(chosen) : StateFolder() / TreeName(), error);
}

}  // namespace clwatch::shim
