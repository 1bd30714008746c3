#include "watchdog/dump/gpu_dumps.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "watchdog/dump/core_file.h"
#include "watchdog/say.h"

namespace clwatch {
namespace {

constexpr const char* kUnderMps =
    "--gpu-dump is refused under MPS, where one client's dump faults all the others";

bool MpsIsServing() {
  std::error_code ignored;
  return std::filesystem::exists(
      Variable("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps") + "/control", ignored);
}

std::string Failure(std::string_view problem) { return Encode(rec::GpuDump{.problem = problem}); }

}  // namespace

GpuDumps::GpuDumps(const WatchOptions& options, Environment& environment) {
  if (!options.kill_hangs)
    throw std::runtime_error("--gpu-dump needs --on-hang kill, since a dump ends the program");
  if (MpsIsServing()) throw std::runtime_error(kUnderMps);
  if (Variable("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") == "0")
    throw std::runtime_error(
        "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=0 turns off the dumps of --gpu-dump too");
  std::string folder = Variable("TMPDIR", "/tmp") + "/clwatch-dump-XXXXXX";
  if (!mkdtemp(folder.data())) {
    throw std::system_error(errno, std::system_category(),
                            "--gpu-dump needs a folder in " + Variable("TMPDIR", "/tmp"));
  }
  folder_ = std::filesystem::absolute(folder);
  environment["CUDA_ENABLE_USER_TRIGGERED_COREDUMP"] = "1";
  environment["CUDA_COREDUMP_PIPE"] = folder_ / "pipe.%p";
  environment["CUDA_COREDUMP_FILE"] = folder_ / "dump.%p";
  // The driver now also dumps at a fault, and then aborts the process. With skip_abort it would
  // instead let the wait for a failed kernel succeed.
  environment["CUDA_COREDUMP_GENERATION_FLAGS"] =
      "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,"
      "skip_constbank_memory";
}

GpuDumps::~GpuDumps() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::filesystem::path GpuDumps::PathOf(const char* stem, const WatchedProcess& watched) const {
  return folder_ / (stem + std::to_string(watched.process().pid));
}

std::string GpuDumps::Request(WatchedProcess& watched) const {
  if (!watched.process().Fact("MPS").empty()) return kUnderMps;
  const Descriptor pipe(
      open(PathOf("pipe.", watched).c_str(), O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (struct stat status{}; !pipe || fstat(pipe.get(), &status) != 0 || !S_ISFIFO(status.st_mode))
    return "none was taken: the driver has not opened its pipe, as under WSL or a debugger";
  // The abort that follows is our doing, and should leave no core of the host.
  if (const rlimit none{}; watched.OpenVerified())
    prlimit(watched.pid(), RLIMIT_CORE, &none, nullptr);
  watched.AddNote(RecordType::kGpuDump, Encode(rec::GpuDump{}));
  return write(pipe.get(), "1", 1) == 1 ? ""
                                        : "none was taken: the driver did not take the request";
}

// The driver gives no sign of being through, other than that the file is whole and stays so.
std::string GpuDumps::Collect(const WatchedProcess& watched, Nanos deadline) const {
  const std::filesystem::path path = PathOf("dump.", watched);
  const std::optional<ProcessHandle> process = watched.OpenVerified();
  std::error_code ignored;
  for (uintmax_t size = 0;; SleepFor(200 * kMillisecond)) {
    const bool last = MonotonicNow() > deadline || !process || !process->Running();
    const uintmax_t before = std::exchange(size, std::filesystem::file_size(path, ignored));
    if (auto dump = size == before || last ? ReadGpuDump(path) : std::nullopt) return *dump;
    if (last) return Failure("the driver wrote none that can be read");
  }
}

void GpuDumps::Take(Watchdog& watchdog) const {
  constexpr Nanos kPatience = 60 * kSecond;
  const std::vector<Finding> findings = watchdog.engine().AllFindings();
  std::vector<std::pair<WatchedProcess*, std::string>> requests;
  for (WatchedProcess& watched : watchdog.watched()) {
    const bool hangs = std::ranges::any_of(findings, [&](const Finding& each) {
      return each.process == watched.process().index && each.IsLiveStall() &&
             each.kind == FindingKind::kKernelHang && each.family == ApiFamily::kCuda;
    });
    if (hangs && !watched.peer() && !watched.gone())
      requests.emplace_back(&watched, Request(watched));
  }
  const Nanos deadline = MonotonicNow() + kPatience;
  for (const auto& [watched, problem] : requests) {
    watched->AddNote(RecordType::kGpuDump,
                     problem.empty() ? Collect(*watched, deadline) : Failure(problem));
  }
  // A finding is announced again only if it has gained its place.
  for (const Finding& finding : watchdog.engine().AllFindings()) {
    const auto line = std::ranges::find(finding.evidence, "Dump", &Evidence::label);
    if (line != finding.evidence.end() && !finding.inside) Say("GPU dump: " + line->text);
  }
}

}  // namespace clwatch
