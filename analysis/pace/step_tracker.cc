#include "analysis/pace/step_tracker.h"

#include <algorithm>
#include <utility>

#include "analysis/model/times.h"

namespace clwatch {
namespace {

constexpr size_t kMaxShapes = 2048, kMaxWindows = 128, kMaxPastRates = 2048,
                 kMaxOverheadSites = 1024;
constexpr double kRecurring = 4;

Part PartOf(rec::CommandKind kind) {
  switch (kind) {
    case rec::CommandKind::kKernel:
      return Part::kKernels;
    case rec::CommandKind::kTransfer:
      return Part::kTransfers;
    case rec::CommandKind::kCollective:
      return Part::kCollectives;
    default:
      return Part::kQueueing;
  }
}

uint32_t HashOfScalars(const Arguments& arguments) {
  size_t hash = 0;
  for (size_t i = 0; i < arguments.slots.size(); ++i) {
    hash = hash * 31 + std::hash<std::string_view>()(arguments.Bytes(i));
  }
  return static_cast<uint32_t>(hash);
}

// The count that most recurring shapes share, the smaller in a tie; 0 if nothing recurs.
double CommonestCount(const StepWindow& window) {
  std::vector<double> counts;
  for (const auto& shape : window.shapes) {
    if (shape.count >= kRecurring) counts.push_back(shape.count);
  }
  std::ranges::sort(counts);
  double commonest = 0;
  ptrdiff_t most = 0;
  for (auto first = counts.begin(); first != counts.end(); ++first) {
    const auto last = std::upper_bound(first, counts.end(), *first * 1.02 + 1);
    if (last - first <= most) continue;
    most = last - first;
    commonest = *first;
  }
  return commonest;
}

void AppendRates(const Phase& phase, std::vector<StepRate>& rates) {
  const double scale = phase.StepsPerAnchor() * kSecond;
  for (const StepWindow& window : phase.windows) {
    rates.push_back({window.begin, static_cast<Nanos>(std::min(window.duration, 1e18)),
                     phase.number, window.anchors * scale / window.duration});
  }
}

}  // namespace

void StepWindow::Merge(const StepWindow& later) {
  const double total = duration + later.duration;
  if (total > 0) cpu_share = (cpu_share * duration + later.cpu_share * later.duration) / total;
  duration = total;
  anchors += later.anchors;
  fastest = std::min(fastest, later.fastest);
  waits += later.waits;
  commands += later.commands;
  for (const auto& [where, count] : later.calls) {
    if (calls.size() < kMaxOverheadSites || calls.contains(where)) calls[where] += count;
  }
  for (size_t part = 0; part < kParts; ++part) parts[part] += later.parts[part];
  shapes.resize(std::max(shapes.size(), later.shapes.size()));
  for (size_t i = 0; i < later.shapes.size(); ++i) {
    shapes[i].count += later.shapes[i].count;
    shapes[i].time += later.shapes[i].time;
    shapes[i].arguments = later.shapes[i].arguments;
  }
}

double Phase::StepsPerAnchor() const {
  StepWindow all;
  for (const StepWindow& window : windows) all.Merge(window);
  // A batch of equal launches that ends with a wait is one step.
  all.shapes.push_back({.count = std::min(all.waits, all.commands)});
  // A checkpoint or a log line now and then is not the step.
  for (auto& shape : all.shapes) {
    if (shape.count < windows.size() / 4.0) shape.count = 0;
  }
  const double steps = CommonestCount(all);
  return steps > 0 ? steps / all.anchors : 1;
}

void StepTracker::OnCallBegin(const Process& process, const Call& call) {
  if (WantsCalls(call.role)) Count(process, Overhead::kWait, call.stack);
}

void StepTracker::OnCreated(const Process& process, const Object& object) {
  if (object.As<Program>()) Count(process, Overhead::kCompile, object.stack);
}

void StepTracker::Count(const Process& process, Overhead overhead, StackId site) {
  auto& calls = states_[process].search.open.calls;
  if (calls.size() < kMaxOverheadSites || calls.contains({overhead, site}))
    ++calls[{overhead, site}];
}

void StepTracker::OnCommandEnd(const Process& process, const Command& command) {
  if (command.outcome != Command::Outcome::kCompleted) return;
  State& state = states_[process];
  Search& search = state.search;
  if (state.phase.shapes.size() == kMaxShapes) EndPhase(process, state);
  const size_t* known = search.index_of.Find(command.shape->id);
  const size_t index = known != nullptr ? *known : search.index_of.size();
  if (known == nullptr) {
    search.index_of[command.shape->id] = index;
    state.phase.shapes.push_back(command.shape);
    state.phase.on_cpu |= command.queue->device->is_cpu;
    search.open.shapes.emplace_back();
  }

  StepWindow& window = search.open;
  StepWindow::ShapeTotal& total = window.shapes[index];
  const auto add = [&](Part part, Nanos time) { window.parts[static_cast<size_t>(part)] += time; };
  const Nanos ready = std::max(state.last_end, command.enqueued);
  const Nanos end = command.timed() ? EndOf(command) : Sane(process.now);
  add(Part::kHost, Elapsed(state.last_end, command.enqueued));
  if (command.timed()) {
    add(Part::kQueueing, Elapsed(ready, command.start));
    add(PartOf(command.shape->kind), command.duration);
    total.time += command.duration;
  } else {
    add(Part::kUntimed, Elapsed(ready, end));
  }
  state.last_end = std::max(state.last_end, end);
  ++total.count;
  ++window.commands;
  ++search.commands;

  if (index == search.anchor) {
    search.since_anchor = 0;
    ++window.anchors;
    FollowScriptStep(state, command.step.number);
    window.fastest = std::min<double>(window.fastest, state.last_end - state.last_anchor);
    state.last_anchor = state.last_end;
    if (!search.open_is_whole || Elapsed(window.begin, state.last_end) >= search.window_length) {
      CloseWindow(process, state);
    }
  } else if (search.anchor == kNoAnchor) {
    if (search.commands >= search.next_attempt) FindAnchor(search);
  } else if (++search.since_anchor > search.next_attempt + search.commands / 5) {
    // A phase outlasts a short interlude, such as validation between epochs.
    const uint64_t patience = search.since_anchor;
    const bool brief = state.phase.windows.size() < 8;
    EndPhase(process, state);
    // The anchor may belong to an inner loop, so a longer look is needed to see the outer one.
    if (brief) search.next_attempt = std::min<uint64_t>(2 * patience, 1 << 16);
  }
}

void StepTracker::FollowScriptStep(State& state, uint32_t step) {
  Search& search = state.search;
  const uint32_t last = std::exchange(search.script_step, step);
  if (last != 0 && step != last) {
    state.phase.anchors_in_script_step = std::exchange(search.anchors_in_script_step, 1);
  } else if (search.anchors_in_script_step != 0) {
    ++search.anchors_in_script_step;
  }
}

void StepTracker::FindAnchor(Search& search) {
  const auto& shapes = search.open.shapes;
  double recurring = 0;
  for (const auto& shape : shapes) recurring += shape.count >= kRecurring ? shape.count : 0;
  if (recurring < search.open.commands / 2) {
    search.next_attempt *= 2;
    return;
  }
  const double count = CommonestCount(search.open);
  search.anchor = std::ranges::find(shapes, count, &StepWindow::ShapeTotal::count) - shapes.begin();
}

void StepTracker::CloseWindow(const Process& process, State& state) {
  state.search.open.waits = process.waits - std::exchange(state.waits, process.waits);
  Search& search = state.search;
  std::vector<StepWindow>& windows = state.phase.windows;
  if (search.open_is_whole) {
    search.open.duration = Elapsed(search.open.begin, state.last_end);
    search.open.cpu_share = state.cpu_share;
    for (size_t i = 0; i < search.open.shapes.size(); ++i) {
      search.open.shapes[i].arguments = HashOfScalars(state.phase.shapes[i]->last_good_arguments);
    }
    windows.push_back(std::move(search.open));
  }
  search.open = {.begin = state.last_end};
  search.open.shapes.resize(state.phase.shapes.size());
  search.open_is_whole = true;
  if (windows.size() < kMaxWindows) return;

  std::vector<double> durations;
  for (size_t i = 0; i < kMaxWindows / 2; ++i) {
    StepWindow merged = std::move(windows[2 * i]);
    merged.Merge(windows[2 * i + 1]);
    durations.push_back(merged.duration);
    windows[i] = std::move(merged);
  }
  windows.resize(kMaxWindows / 2);
  std::ranges::sort(durations);
  search.window_length = static_cast<Nanos>(std::min(durations[kMaxWindows / 4] * 0.9, 1e18));
}

void StepTracker::EndPhase(const Process& process, State& state) {
  if (on_phase_end) on_phase_end(process, state.phase);
  AppendRates(state.phase, state.past);
  if (state.past.size() > kMaxPastRates) {
    for (size_t i = 0; i < state.past.size() / 2; ++i) state.past[i] = state.past[2 * i];
    state.past.resize(state.past.size() / 2);
  }
  state.phase = {.number = state.phase.number + 1};
  state.search = {};
}

void StepTracker::OnTick(const Process& process) {
  State& state = states_[process];
  const Nanos pause = Elapsed(state.tick.paused, process.tick.paused);
  if (pause != 0) {
    // The tick that tells of a pause may come after the window that held it has closed.
    state.search.open_is_whole = false;
    std::vector<StepWindow>& windows = state.phase.windows;
    while (!windows.empty() &&
           Elapsed(windows.back().begin, state.tick_time) < windows.back().duration) {
      windows.pop_back();
    }
  } else if (const Nanos wall = Elapsed(state.tick_time, process.tick_time); wall != 0) {
    state.cpu_share = static_cast<double>(Elapsed(state.tick.cpu, process.tick.cpu)) / wall;
  }
  state.tick = process.tick;
  state.tick_time = process.tick_time;
}

void StepTracker::OnGap(const Process& process, bool dropped) {
  State& state = states_[process];
  state.search.open_is_whole = false;
  if (dropped) state = {.tick = state.tick, .tick_time = state.tick_time};
}

void StepTracker::OnEnd(const Process& process) { EndPhase(process, states_[process]); }

std::vector<StepRate> StepTracker::Rates(const Process& process) {
  std::vector<StepRate> rates = states_[process].past;
  AppendRates(states_[process].phase, rates);
  return rates;
}

}  // namespace clwatch
