// The checks that are quick enough for every launch, in the child.
//
// NaN: a launch that was given none has made those that its memory holds afterwards.
// Bounds: a write past a buffer's end changes the fence behind it.
// Unwritten memory: the launch runs twice, with zeros and with poison there. What still differs in
// just that way is still unwritten, and any other difference was computed from it.
#pragma once

#include <functional>

#include "inspector/replay/device_kernels.h"

namespace clwatch::replay {

class LaunchChecks {
 public:
  LaunchChecks(const Plan& plan, DeviceMemory& memory, DeviceKernels& kernels, bool may_poison,
               Sightings& sightings)
      : plan_(plan),
        memory_(memory),
        kernels_(kernels),
        may_poison_(may_poison),
        sightings_(sightings) {}

  // Runs the launch, maybe several times, and leaves what a single run would.
  void Run(const Step& step);
  void NoteWrite(const Region& region);
  void Forget(uint64_t storage) { unwritten_.erase(storage); }

 private:
  using State = std::map<uint64_t, std::string>;  // The bytes of each storage of the launch.

  // The bytes of one memory argument within a State.
  struct Window {
    int32_t argument;
    uint64_t storage, begin, end;
    size_t lane_size;  // 0 unless it holds floating-point numbers.
    bool typed, may_read;
  };

  std::vector<Window> Windows();
  State Read();
  void Write(const State& state);
  // Empty once all is written.
  std::vector<bool>& UnwrittenOf(uint64_t storage);
  // Poisons that argument's storage, or with kNoArgument all.
  State RunPoisoned(State state, const Window& window);
  State RunFrom(const State& state);
  void CheckUnwritten(const State& before, const State& clean, const State& poisoned);
  uint64_t Dependent(const State& clean, const State& poisoned) const;
  void CheckNumbers(const State& before, const State& after);
  void CheckFences();
  bool IsNew(ProblemKind kind) const { return !seen_.contains({kind, step_->launch()->kernel}); }
  void Add(Sighting sighting);

  const Plan& plan_;
  DeviceMemory& memory_;
  DeviceKernels& kernels_;
  const bool may_poison_;
  Sightings& sightings_;
  const Step* step_ = nullptr;
  std::vector<Window> windows_;
  std::map<uint64_t, std::vector<bool>> unwritten_;  // By storage, a flag for each byte.
  std::set<std::pair<ProblemKind, size_t>> seen_;    // With the kernel.
  bool made_non_finite_ = false;
};

}  // namespace clwatch::replay
