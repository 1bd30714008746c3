// Finds the repeating step of each process, and times it.
//
// A command shape that recurs is taken as the anchor. Finished commands are summed into windows,
// each a whole number of anchors long. Ends count, not enqueues: a host that runs ahead of its
// device says nothing about speed. When the anchor stops coming, a new phase begins.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "analysis/listener.h"
#include "base/flat_map.h"

namespace clwatch {

// Where a step's time goes.
enum class Part : uint8_t {
  kKernels,
  kTransfers,
  // Includes waiting for other ranks: a rule that matches ranks can tell that from slower
  // communication, and replace the finding.
  kCollectives,
  kQueueing,  // The device is idle although a command has been enqueued.
  kHost,      // Nothing is enqueued.
  kUntimed,   // Any of the first four, for commands without times.
};
inline constexpr size_t kParts = 6;

// What a loop may gain beside its kernels. A compile comes first, since it brings the others along.
enum class Overhead : uint8_t { kCompile, kWait, kCopy };
inline constexpr size_t kOverheads = 3;

struct StepWindow {
  struct ShapeTotal {
    double count = 0;
    float time = 0;
    uint32_t arguments = 0;  // A hash of the scalar arguments of its latest command.
  };

  // Durations are nanoseconds.
  Nanos begin = 0;
  double duration = 0, anchors = 0, commands = 0;
  double fastest = HUGE_VAL;  // The least time from one anchor to the next.
  double waits = 0;           // Calls in which the host waited for the device.
  double cpu_share = 0;       // Processor time over wall time; 0 if unknown.
  std::array<double, kParts> parts{};
  std::map<std::pair<Overhead, StackId>, double> calls;  // Compiles and waits, by site.
  std::vector<ShapeTotal> shapes;  // By index into Phase::shapes; later ones may be missing.

  void Merge(const StepWindow& later);
};

// A stretch of a run with one repeating step.
struct Phase {
  uint32_t number = 0;
  std::vector<std::shared_ptr<const Shape>> shapes;
  std::vector<StepWindow> windows;      // At most 128, which lengthen with the run.
  bool on_cpu = false;                  // The device shares the host's processors.
  uint64_t anchors_in_script_step = 0;  // In the last whole Command::step; 0 if none has passed.

  // The anchor may come several times in a step. The step is what most shapes do once.
  double StepsPerAnchor() const;
};

struct StepRate {
  Nanos begin = 0, duration = 0;
  uint32_t phase = 0;  // Rates of different phases count different steps.
  double steps_per_second = 0;
};

class StepTracker : public Listener {
 public:
  // Told of each phase as it ends, also with its process.
  std::function<void(const Process&, const Phase&)> on_phase_end;

  bool WantsCalls(Role role) const override {
    return role == Role::kFinish || role == Role::kWaitEvents;
  }
  void OnCallBegin(const Process& process, const Call& call) override;
  void OnCreated(const Process& process, const Object& object) override;
  void OnCommandEnd(const Process& process, const Command& command) override;
  void OnTick(const Process& process) override;
  void OnGap(const Process& process, bool dropped) override;
  void OnEnd(const Process& process) override;

  const Phase& PhaseOf(const Process& process) { return states_[process].phase; }
  // The whole run, for a plot: oldest first, a few thousand points at most.
  std::vector<StepRate> Rates(const Process& process);

 private:
  static constexpr size_t kNoAnchor = SIZE_MAX;

  // What a new phase starts afresh.
  struct Search {
    FlatMap<size_t> index_of;  // By Shape::id.
    size_t anchor = kNoAnchor;
    uint64_t commands = 0, since_anchor = 0;
    uint32_t script_step = 0;             // Of the last anchor.
    uint64_t anchors_in_script_step = 0;  // 0 until one has begun.
    uint64_t next_attempt = 16;           // At finding an anchor, in commands.
    Nanos window_length = 10 * kMillisecond;
    StepWindow open;
    bool open_is_whole = false;  // It began at an anchor, and has no pause or gap in it.
  };
  struct State {
    Phase phase;
    Search search;
    Nanos last_end = 0, last_anchor = 0;
    uint64_t waits = 0;  // When the open window began.
    rec::Tick tick;
    Nanos tick_time = 0;
    double cpu_share = 0;
    std::vector<StepRate> past;
  };

  void Count(const Process& process, Overhead overhead, StackId site);
  void EndPhase(const Process& process, State& state);
  static void FollowScriptStep(State& state, uint32_t step);
  static void FindAnchor(Search& search);
  static void CloseWindow(const Process& process, State& state);

  PerProcess<State> states_;
};

}  // namespace clwatch
