#include "analysis/inside/device_threads.h"

#include <algorithm>

#include "analysis/inside/function_name.h"
#include "analysis/model/kernel_name.h"

namespace clwatch {
namespace {

constexpr size_t kMaxDumpedPlaces = 256, kMaxDumpedFrames = 32, kMaxOtherDumped = 3;

CodePlace PlaceOf(const rec::ScriptFrame& frame) {
  return {ReadKernelName(frame.function).brief, std::string(frame.file), frame.line};
}

Inside InsideOf(const rec::LookedThreads& threads) {
  Inside inside{PlaceOf(threads.frames.At(0))};
  for (const rec::ScriptFrame& frame : threads.frames) {
    if (inside.callers.size() < kMaxDumpedFrames) inside.callers.push_back(PlaceOf(frame));
  }
  if (!inside.callers.empty()) inside.callers.erase(inside.callers.begin());
  inside.count = threads.count;
  inside.at_barrier = threads.at_barrier;
  for (const rec::WaitsFor& wait : threads.waits_for) inside.waits_for = Inside::WaitsFor{wait};
  inside.spins = inside.waits_for.has_value();
  for (size_t axis = 0; axis < 3; ++axis) inside.group_size[axis] = threads.block.At(axis);
  std::array<uint64_t, 6> numbers{};
  for (size_t read = 0; const uint64_t number : threads.examples) {
    numbers[read++ % numbers.size()] = number;
    if (read % numbers.size() != 0 || inside.examples.size() == kMaxDumpedFrames) continue;
    Inside::WorkItem& item = inside.examples.emplace_back();
    for (size_t axis = 0; axis < 3; ++axis) {
      item.group[axis] = numbers[axis];
      item.id[axis] = numbers[axis] * inside.group_size[axis] + numbers[3 + axis];
    }
  }
  return inside;
}

bool Runs(const RunningKernel& kernel, const CommandRef& command) {
  if (!IsLaunchOf(command, kernel.symbol)) return false;
  std::vector<uint64_t> grid = GridOf(command->global, command->local);
  grid.resize(kernel.grid.size(), 1);
  return command->global.empty() || grid == kernel.grid;
}

// Of several commands that might have been stuck, only those that were seen running are left.
void NameSuspects(Finding& finding) {
  Subject& subject = finding.statement.subject;
  const CommandRef first = finding.candidates.front();
  const auto is_alike = [&](const CommandRef& each) { return each->variant == first->variant; };
  subject.kind = std::ranges::all_of(finding.candidates, is_alike) ? Subject::Kind::kKernel
                                                                   : Subject::Kind::kCommand;
  subject.name = first->name;
  subject.count = finding.candidates.size();
  const auto same_site = [&](const CommandRef& each) { return each->stack == first->stack; };
  if (std::ranges::all_of(finding.candidates, same_site)) finding.At(first->stack, "enqueued");
  if (subject.count > 1) return;
  finding.command = first;
  finding.candidates.clear();
  std::erase_if(finding.evidence, [](const Evidence& line) {
    return line.phrase == "stall.sampled"_phrase || line.phrase == "stall.enqueued-together"_phrase;
  });
}

}  // namespace

std::vector<RunningKernel> RunningKernelsOf(const std::vector<rec::LookedThreads>& places) {
  std::vector<RunningKernel> kernels;
  for (size_t read = 0; const rec::LookedThreads& threads : places) {
    if (++read > kMaxDumpedPlaces) break;
    const auto known = std::ranges::find(kernels, threads.kernel, &RunningKernel::symbol);
    if (known == kernels.end()) {
      kernels.push_back({std::string(threads.kernel), {}, InsideOf(threads)});
      for (const uint64_t size : threads.grid) kernels.back().grid.push_back(size);
    } else if (known->inside.others.size() < kMaxOtherDumped) {
      known->inside.others.push_back(
          {PlaceOf(threads.frames.At(0)), threads.count, threads.waiting, threads.at_barrier});
    }
  }
  return kernels;
}

bool IsLaunchOf(const CommandRef& command, const std::string& symbol) {
  if (!command || !command->variant || command->variant->is_graph) return false;
  const std::string& name = command->variant->name;
  return name == ReadKernelName(symbol).whole || PlainFunctionName(name) == symbol;
}

bool AddRunningKernel(const std::vector<RunningKernel>& kernels, Finding& finding) {
  const auto suspect = std::ranges::find_if(kernels, [&](const RunningKernel& kernel) {
    const auto runs = [&](const CommandRef& each) { return Runs(kernel, each); };
    return runs(finding.command) || std::ranges::any_of(finding.candidates, runs);
  });
  if (suspect == kernels.end()) return false;
  std::erase_if(finding.candidates, [&](const CommandRef& each) {
    return std::ranges::none_of(kernels, [&](auto& kernel) { return Runs(kernel, each); });
  });
  std::stable_partition(finding.candidates.begin(), finding.candidates.end(),
                        [&](const CommandRef& each) { return Runs(*suspect, each); });
  if (!finding.command) NameSuspects(finding);
  finding.inside = std::make_shared<Inside>(suspect->inside);
  return true;
}

void AddDumpedThreads(const rec::GpuDump& dump, Finding& finding) {
  std::vector<rec::LookedThreads> places;
  for (const rec::DumpedThreads& threads : dump.places) places.push_back({threads});
  const std::vector<RunningKernel> kernels = RunningKernelsOf(places);
  if (AddRunningKernel(kernels, finding)) {
    finding.evidence.push_back(
        {"dump.taken"_phrase, {{"no_lines", finding.inside->place.line == 0}}});
  } else if (!kernels.empty()) {
    const std::string other = ReadKernelName(kernels.back().symbol).brief;
    finding.evidence.push_back(
        {"dump.other-kernel"_phrase, {{"named", !other.empty()}, {"name", other}}});
  } else if (!dump.problem.empty()) {
    finding.evidence.push_back({"dump.problem"_phrase, {{"problem", dump.problem}}});
  }
}

}  // namespace clwatch
