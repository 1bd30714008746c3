#include "watchdog/debugger/gpu_look.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "analysis/inside/function_name.h"
#include "analysis/model/kernel_name.h"
#include "base/clock.h"
#include "base/environment.h"
#include "base/text.h"
#include "trace/schema/inside.h"
#include "trace/store/block.h"
#include "watchdog/debugger/session.h"
#include "watchdog/debugger/thread_groups.h"

namespace clwatch {
namespace {

using Grids = std::map<uint64_t, RunningGrid>;

// A note has room for 2 KiB.
constexpr size_t kMaxLookedGroups = 4, kMaxLookedFrames = 5, kMaxLookedKernels = 4;
constexpr size_t kMaxKernelSymbol = 400, kMaxLookedText = 200;

bool MayBeMpsClient(pid_t pid) {
  constexpr std::string_view kVariable = "CUDA_MPS_PIPE_DIRECTORY=";
  const std::string process = "/proc/" + std::to_string(pid);
  std::string folder = kMpsPipeFolder;
  for (const std::string& entry :
       Split(ReadSmallFile(process + "/environ"), std::string_view("\0", 1))) {
    if (entry.starts_with(kVariable)) folder = entry.substr(kVariable.size());
  }
  return MpsServesIn(process + (folder.starts_with('/') ? "/root" : "/cwd/") + folder);
}

// Its symbol, if its threads are in the kernel's own code; otherwise only its name is known.
std::string KernelOf(const RunningGrid& grid, const std::string& function) {
  const std::string name = PlainFunctionName(grid.invocation);
  const bool own = function.size() <= kMaxKernelSymbol &&
                   PlainFunctionName(ReadKernelName(function).whole) == name;
  return own ? function : name.substr(0, kMaxLookedText);
}

void AddGroup(const GpuThreadGroup& group, const RunningGrid& grid,
              Packer<rec::LookedThreads>& places) {
  Packer<rec::ScriptFrame> frames;
  for (size_t i = 0; i < group.frames.size(); ++i) {
    if (i + 1 >= kMaxLookedFrames && i + 1 != group.frames.size()) continue;
    const GpuFrame& frame = group.frames[i];
    const std::string name = frame.function.empty() ? PlainFunctionName(grid.invocation)
                                                    : ReadKernelName(frame.function).brief;
    frames.Add({name.substr(0, kMaxLookedText / 2),
                frame.file.size() <= kMaxLookedText ? frame.file : BaseName(frame.file),
                frame.line});
  }
  Packer<uint64_t> examples;
  for (const ThreadRun& run : group.first_runs) {
    for (const GpuIndex& index : {run.block, run.thread}) {
      for (const uint64_t number : index) examples.Add(number);
    }
    if (run.count > 1) break;  // Its other threads would come next.
  }
  Packer<rec::WaitsFor> waits_for;
  if (group.waits_for) waits_for.Add(*group.waits_for);
  places.Add({{KernelOf(grid, group.function), frames, group.count,
               Packer<uint64_t>{grid.block[0], grid.block[1], grid.block[2]}, examples,
               group.state != GpuThreadGroup::State::kRuns},
              group.state == GpuThreadGroup::State::kAtBarrier,
              Packer<uint64_t>{grid.grid[0], grid.grid[1], grid.grid[2]},
              waits_for});
}

std::string EncodeLook(const Grids& before, const Grids& after, const GpuThreadGroups& threads,
                       Nanos apart) {
  rec::GpuLook look{.apart = apart, .code_was_read = threads.code_was_read};
  Packer<rec::KernelProgress> progress;
  // By its place among the groups of its launch, so that each launch keeps its first.
  std::multimap<size_t, const GpuThreadGroup*> still;
  size_t kernels = 0;
  for (const auto& [number, grid] : before) {
    const auto later = std::ranges::find(after, grid.identity,
                                         [](const auto& entry) { return entry.second.identity; });
    if (later == after.end() || later->second.invocation != grid.invocation) {
      look.kernels_change = true;
    } else if (++kernels > kMaxLookedKernels) {
      continue;
    } else if (later->second.EndedBlocks() > grid.EndedBlocks()) {
      progress.Add(
          {KernelOf(grid, ""), grid.Blocks(), grid.EndedBlocks(), later->second.EndedBlocks()});
    } else {
      for (size_t rank = 0; const GpuThreadGroup& group : threads.groups) {
        if (group.kernel == number && rank < kMaxLookedGroups) still.emplace(rank++, &group);
      }
    }
  }
  look.progress = progress;
  std::string encoded = Encode(look);
  Packer<rec::LookedThreads> places;
  for (const auto& [rank, group] : still) {
    AddGroup(*group, before.at(group->kernel), places);
    look.places = places;
    if (Encode(look).size() > kMaxWholePayload) break;
    encoded = Encode(look);
  }
  return encoded;
}

}  // namespace

bool MpsServesIn(const std::string& folder) {
  std::error_code ignored;
  return std::filesystem::exists(folder + "/control", ignored);
}

std::string LookInsideKernels(const ProcessHandle& target, Nanos apart,
                              const std::atomic<bool>& cancelled) try {
  const std::string debugger = FindDebugger();
  if (debugger.empty()) {
    throw DebuggerError(Variable("CLWATCH_CUDA_GDB").empty()
                            ? "cuda-gdb is not installed; CLWATCH_CUDA_GDB can give its path"
                            : "CLWATCH_CUDA_GDB is set, and names no program");
  }
  if (MayBeMpsClient(target.pid())) throw DebuggerError(kNoLookUnderMps);

  const auto check_wanted = [&cancelled] {
    if (cancelled) throw DebuggerError("the look was cancelled");
  };
  GpuThreadGroups threads;
  const auto look = [&](bool at_threads) {
    check_wanted();
    DebuggerSession session(debugger, target, kDebuggerTimeout);
    const AskDebugger ask = [&](const std::string& command) {
      check_wanted();
      return session.Ask(command);
    };
    const std::string kernels = ask("info cuda kernels");
    Grids grids = ReadGrids(kernels, ask("info cuda blocks"));
    if (at_threads && !grids.empty()) threads = GroupGpuThreads(ask);
    return grids;
  };
  const Grids before = look(/*at_threads=*/true);
  if (before.empty()) throw DebuggerError("cuda-gdb shows no kernel of this process on the GPU");
  SleepFor(apart);
  return EncodeLook(before, look(/*at_threads=*/false), threads, apart);
} catch (const DebuggerError& error) {
  return Encode(rec::GpuLook{.problem = error.what()});
}

}  // namespace clwatch
