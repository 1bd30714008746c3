#include "analysis/findings/finding.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "analysis/apis/dialect.h"
#include "analysis/model/model.h"

namespace clwatch {
namespace {

// A shape includes its call site, so the first launch from a new site has no history of its own.
// It borrows the timing of equal launches, and the arguments of the variant's latest good one.
// A site that had no turn in a share of timed launches borrows the timing too.
void AddHistory(const Process& process, const Shape& shape, CommandSnapshot& snapshot) {
  const Shape* timed = &shape;
  const Shape* good = &shape;
  snapshot.completed = shape.completed;
  const bool is_first = shape.completed == 0;
  if (shape.variant && (is_first || shape.timing.count == 0)) {
    for (const auto& other : process.shapes) {
      if (other->variant != shape.variant) continue;
      if (is_first && other->last_good > good->last_good) good = other.get();
      if (other->global != shape.global || other->local != shape.local) continue;
      if (is_first) snapshot.completed += other->completed;
      if (other->timing.count > timed->timing.count) timed = other.get();
    }
  }
  snapshot.timing = timed->timing;
  // Totals name no last good launch, and those of a kernel that was long out of use no kernel.
  const auto may_be_earlier = [&](const std::shared_ptr<Shape>& other) {
    return other->completed != 0 && other->last_good == 0 && other->kind == shape.kind &&
           (other->variant == shape.variant || !other->variant);
  };
  snapshot.history_dropped =
      process.dropped_until != 0 &&
      (!process.has_totals || std::ranges::any_of(process.shapes, may_be_earlier));
  snapshot.last_good = good->last_good;
  snapshot.last_good_arguments = good->last_good_arguments;
}

CommandSnapshot::MemoryUse Describe(const Process& process, const Use& use) {
  const Memory& memory = *use.memory;
  CommandSnapshot::MemoryUse result{use.argument, memory.id, memory.kind, memory.size,
                                    use.writes()};
  result.name = memory.name;
  const Memory& written = memory.last_writer.id == 0 && memory.parent ? *memory.parent : memory;
  // Where accesses are not known, any kernel may have written since.
  if (written.last_writer.id != 0 && !written.writer_guessed &&
      DialectOf(memory.api).accesses_are_known) {
    result.last_writer = written.last_writer.id;
    result.last_writer_name = written.last_writer.shape->Name();
    result.last_writer_stack = process.StackOf(written.last_writer.shape->stack);
  }
  return result;
}

std::vector<StackRef> RecentScriptSites(const Process& process) {
  constexpr size_t kMaxSites = 4096;
  std::vector<std::pair<uint64_t, StackId>> latest;
  for (const auto& shape : process.shapes) {
    if (shape->by_script) latest.emplace_back(shape->last_good, shape->stack);
  }
  std::ranges::sort(latest, std::greater());
  std::vector<StackRef> sites;
  std::unordered_set<StackId> seen;
  for (const auto& [command, site] : latest) {
    if (sites.size() < kMaxSites && seen.insert(site).second)
      sites.push_back(process.StackOf(site));
  }
  return sites;
}

void AddStep(const Process& process, const Command& command, CommandSnapshot& snapshot) {
  const StackRef site =
      process.StackOf(command.after_script != 0 ? command.after_script : command.shape->stack);
  // Steps that are gone from the trace were not counted.
  if (command.step.number == 0 || !site || command.step.frame >= site->script.size() ||
      !process.counts_steps || command.enqueued <= process.dropped_until)
    return;
  snapshot.step = command.step.number;
  snapshot.step_line = site->script[command.step.frame];
}

}  // namespace

std::string_view NameOf(Severity severity) {
  constexpr std::string_view kNames[] = {"error", "warning", "note"};
  return kNames[static_cast<size_t>(severity)];
}

std::string_view NameOf(Confidence confidence) {
  return confidence == Confidence::kProven ? "proven" : "likely";
}

Subject Subject::Of(const Shape& shape) {
  return {shape.variant && !shape.variant->is_graph ? Kind::kKernel : Kind::kCommand, shape.api,
          shape.Name()};
}

bool Finding::Blames(const CommandRef& one) const {
  const auto same = [&one](const CommandRef& each) { return one && each && each->id == one->id; };
  return same(command) || std::ranges::any_of(candidates, same);
}

Subject Subject::Of(const std::vector<const Command*>& candidates) {
  const Shape& first = *candidates.front()->shape;
  const auto is_alike = [&](const Command* each) { return each->shape->variant == first.variant; };
  Subject subject = Of(first);
  subject.count = candidates.size();
  if (!std::ranges::all_of(candidates, is_alike)) subject.kind = Kind::kCommand;
  return subject;
}

void SetEvidence(std::vector<Evidence>& lines, Evidence line) {
  const auto old = std::ranges::find(lines, line.phrase, &Evidence::phrase);
  (old != lines.end() ? *old : lines.emplace_back()) = std::move(line);
}

StackRef SiteOf(const Process& process, const Command& command) {
  const StackRef own = process.StackOf(command.shape->stack),
                 script = process.StackOf(command.after_script);
  if (!own || !script) return own;
  const auto site = std::make_shared<Stack>(*own);
  site->script.insert(site->script.end(), script->script.begin(), script->script.end());
  return site;
}

std::vector<CommandRef> KernelsOfGraph(const Process& process, const CommandSnapshot& graph) {
  constexpr size_t kMaxKernels = 1000;
  std::vector<CommandRef> kernels;
  if (!graph.variant) return kernels;
  for (const Variant::Node& node : graph.variant->nodes) {
    kernels.push_back(
        std::make_shared<CommandSnapshot>(CommandSnapshot{.id = graph.id,
                                                          .api = graph.api,
                                                          .kind = graph.kind,
                                                          .name = node.variant->ShortName(),
                                                          .variant = node.variant,
                                                          .global = node.global,
                                                          .local = node.local,
                                                          .stack = process.StackOf(node.stack),
                                                          .queue = graph.queue,
                                                          .device = graph.device,
                                                          .thread = graph.thread,
                                                          .enqueued = graph.enqueued,
                                                          .history_dropped = true}));
    if (kernels.size() == kMaxKernels) break;
  }
  return kernels;
}

CommandRef Snapshot(const Process& process, const Command& command) {
  auto snapshot = std::make_shared<CommandSnapshot>();
  const Shape& shape = *command.shape;
  snapshot->id = command.id;
  snapshot->api = shape.api;
  snapshot->kind = shape.kind;
  snapshot->name = shape.Name();
  snapshot->variant = shape.variant;
  snapshot->global = shape.global;
  snapshot->local = shape.local;
  if (const auto& offset = command.global_offset; command.has_offset()) {
    snapshot->offset.assign(offset.begin(), offset.begin() + shape.global.size());
  }
  snapshot->bytes = shape.bytes;
  snapshot->arguments = command.arguments;
  for (const TensorPointer& tensor : command.arguments.tensors)
    snapshot->arguments.tensor_stacks.push_back(process.StackOf(tensor.stack));
  for (const Use& use : command.uses) snapshot->memory.push_back(Describe(process, use));
  snapshot->stack = SiteOf(process, command);
  snapshot->script_is_borrowed = command.after_script != 0 && !shape.by_script;
  if (command.after_script != 0) snapshot->forward_sites = RecentScriptSites(process);
  AddStep(process, command, *snapshot);
  snapshot->resident = command.resident;
  snapshot->directory = process.directory;
  snapshot->queue = command.queue->id;
  snapshot->device = command.queue->device->name;
  snapshot->thread = command.thread;
  if (command.phase) snapshot->phase = *command.phase;
  snapshot->enqueued = command.enqueued;
  snapshot->status = command.status;
  AddHistory(process, shape, *snapshot);
  return snapshot;
}

}  // namespace clwatch
