#include "inspector/replay/device_twins.h"

#include <unistd.h>

#include <thread>

#include "base/clock.h"
#include "inspector/replay/programs.h"

namespace clwatch::replay {
namespace {

twin::Calls CallsOfLoader() {
#define CLWATCH_TWIN_CALL(name) CLWATCH_CL(name),
  return {CLWATCH_TWIN_CALLS(CLWATCH_TWIN_CALL)};
#undef CLWATCH_TWIN_CALL
}

twin::Twin TwinOf(const twin::Calls& calls, const Target& target, const Build& build) {
  const Build::Unit& unit = build.units.front();
  if (build.units.size() > 1) return {std::string(twin::kLinkedParts)};
  if (!unit.headers) return {std::string(twin::kNoSource)};
  Packer<twin::Request::Header> headers;
  unit.headers->Pack(headers);
  const std::string options =
      unit.options + " -cl-kernel-arg-info " + build.link_options.value_or("");
  return MakeTwin(calls, twin::RewriterBeside("/proc/self/exe"), target.context,
                  {&target.device, 1},
                  {.source = unit.source, .options = options, .headers = headers});
}

}  // namespace

DeviceTwins::DeviceTwins(const Target& target, Progress& progress)
    : target_(target), progress_(progress), calls_(CallsOfLoader()), brake_(calls_, target.queue) {
  std::thread([this] { StopWhenAsked(); }).detach();
}

cl_program DeviceTwins::ProgramFor(const Build& build, const std::string& kernel,
                                   std::string& why_not) {
  const std::lock_guard lock(mutex_);
  const auto [found, is_new] = twins_.try_emplace(&build);
  twin::Twin& made = found->second;
  if (is_new) made = TwinOf(calls_, target_, build);
  if (made.kernels.contains(kernel)) return made.program;
  why_not = made.problem.empty() ? kernel + " has no loop that could go on for long"
                                 : kernel + " ran as it is, since " + made.problem;
  return nullptr;
}

void DeviceTwins::Attach(cl_kernel twin, cl_uint argument_count) {
  if (!brake_.Attach(twin, argument_count, 0)) {
    throw Failure{Outcome::kUnsupported, "the driver refuses the arguments of its twin"};
  }
}

void DeviceTwins::StopWhenAsked() {
  while (progress_.stop == 0) SleepFor(5 * kMillisecond);
  twin::Brake* const brakes[] = {&brake_};
  const std::string answer = twin::Brake::StopAll(brakes, [this](uint32_t id) {
    const std::lock_guard lock(mutex_);
    for (const auto& [build, made] : twins_) {
      if (made.program != nullptr && Decode<twin::Map>(made.map).id == id) return made.map;
    }
    return std::string();
  });
  progress_.answer_size = answer.copy(progress_.answer.data(), progress_.answer.size());
  _exit(0);
}

}  // namespace clwatch::replay
