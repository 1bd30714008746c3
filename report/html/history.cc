#include "report/html/history.h"

#include <algorithm>

#include "analysis/model/times.h"
#include "base/notation.h"
#include "base/printable.h"

namespace clwatch {
namespace {

using LabelKind = History::Label::Kind;

// With the budgets in html.cc, these keep a page under 10 MB.
constexpr size_t kMaxExactSpans = 80'000;
constexpr size_t kMaxMergedSpans = 20'000;
constexpr size_t kMaxLanes = 300;
constexpr size_t kMaxOpenLanes = 300;  // More, for those that hold something unfinished.
constexpr size_t kMaxLabels = 3000;
constexpr size_t kMaxPlainLabels = 1000;  // More, without sizes or a call site.
constexpr size_t kMaxBlamedLabels = 200;  // More, for a stall's chain.
constexpr size_t kMaxKernels = 10'000, kMaxKernelSites = 20'000;
constexpr size_t kMaxKnown = 1 << 16;
constexpr size_t kMaxLabelName = 120, kMaxLabelOptions = 200;

bool Computes(const Shape& shape) {
  return shape.kind == rec::CommandKind::kKernel || shape.kind == rec::CommandKind::kCollective;
}

LabelKind KindOf(const Span& span) {
  if (span.command != nullptr)
    return Computes(*span.command->shape) ? LabelKind::kKernel : LabelKind::kTransfer;
  const Role role = InfoOf(span.api).role;
  return role == Role::kFinish || role == Role::kWaitEvents ? LabelKind::kWait : LabelKind::kCall;
}

std::string DetailOf(const Shape& shape) {
  std::vector<std::string> parts;
  if (!shape.global.empty()) parts.push_back(DescribeSizes(shape.api, shape.global, shape.local));
  if (shape.variant && !shape.variant->build_options.empty()) {
    parts.push_back("built with " + Abridged(shape.variant->build_options, kMaxLabelOptions));
  }
  return Joined(parts, ", ");
}

void CountLaunch(const Process& process, const Span& span, History::KernelTotal& kernel) {
  ++kernel.launches;
  if (!span.ended()) ++kernel.unfinished;
  kernel.stuck = kernel.stuck || span.state == Span::State::kStuck;
  if (span.state == Span::State::kUntimed || span.state == Span::State::kDone)
    kernel.on_device.Add(process, *span.command);
  if (span.state != Span::State::kDone) return;
  kernel.times.Add(span.duration);
  kernel.accuracy = std::max(kernel.accuracy, span.command->accuracy());
}

}  // namespace

History::History(Engine& engine)
    : spans(kMaxExactSpans, kMaxMergedSpans),
      labels{{LabelKind::kCall, "(other)"}},
      engine_(engine),
      timeline_(*this) {
  engine.Attach(timeline_);
  engine.Attach(memory);
  engine.Attach(tensors);
  engine.Attach(steps);
  engine.Attach(throughput);
  engine.Attach(*this);
}

void History::Finish(const std::vector<Finding>& findings) {
  timeline_.AddUnfinished(engine_, findings);
  for (auto& [key, kernel] : kernels) kernel.sum = kernel.on_device.Result();
}

uint32_t History::LabelOf(const Process& process, const Span& span, const KernelTotal* kernel) {
  Label label{.kind = KindOf(span), .name = Abridged(span.Name(), kMaxLabelName), .kernel = kernel};
  size_t limit = kMaxLabels;
  if (span.state >= Span::State::kChained) limit += kMaxPlainLabels + kMaxBlamedLabels;
  if (labels.size() < limit) {
    label.stack = process.StackOf(span.stack);
    if (span.command != nullptr) label.detail = DetailOf(*span.command->shape);
  } else if (const auto plain = plain_labels_.find({label.name, kernel});
             plain != plain_labels_.end()) {
    return plain->second;
  } else if (plain_labels_.size() < kMaxPlainLabels) {
    plain_labels_[{label.name, kernel}] = labels.size();
  } else {
    return 0;
  }
  labels.push_back(std::move(label));
  return labels.size() - 1;
}

History::KernelTotal* History::TotalOf(const Shape& shape) {
  decltype(kernels)::key_type key{shape.Name(), "", 0};
  if (shape.variant)
    key = {shape.variant->name, shape.variant->build_options, shape.variant->source->hash};
  if (kernels.size() >= kMaxKernels && !kernels.contains(key)) return nullptr;
  return &kernels.try_emplace(key, KernelTotal{shape.variant, shape.Name()}).first->second;
}

// Null if there are too many sites.
uint64_t* History::CountAtSite(KernelTotal& kernel, const StackRef& site) {
  if (kernel_sites_ >= kMaxKernelSites) return nullptr;
  const auto [entry, is_new] = kernel.sites.try_emplace(site);
  kernel_sites_ += is_new;
  return &entry->second;
}

void History::OnPastCommands(const Process& process, const PastCommands& past) {
  if (!Computes(*past.shape)) return;
  const uint64_t launches = past.completed + past.failed;
  KernelTotal* const kernel = TotalOf(*past.shape);
  if (kernel == nullptr) return void(launches_left_out += launches);
  kernel->launches += launches;
  kernel->times.Add(past.times);
  kernel->accuracy = std::max(kernel->accuracy, past.accuracy);
  kernel->on_device.Add(process, past);
  if (uint64_t* at_site = CountAtSite(*kernel, process.StackOf(past.shape->stack)))
    *at_site += launches;
}

History::Known History::Look(const Process& process, const Span& span) {
  const uint64_t call = (static_cast<uint64_t>(span.api) + 1) << 1 | (span.callback ? 1 : 0);
  const uint64_t key = span.command != nullptr ? span.command->shape->id : call << 32 | span.stack;
  if (known_.size() >= kMaxKnown) known_.clear();
  const auto [entry, added] = known_.try_emplace({process.index, key});
  Known& known = entry->second;
  if (added && KindOf(span) == LabelKind::kKernel) known.kernel = TotalOf(*span.command->shape);
  if (added && known.kernel != nullptr)
    known.at_site = CountAtSite(*known.kernel, process.StackOf(span.stack));
  if (added || span.state >= Span::State::kChained)
    known.label = LabelOf(process, span, known.kernel);
  return known;
}

void History::OnSpan(const Process& process, const Lane& lane, const Span& span) {
  const Known known = Look(process, span);
  if (!span.callback) ++(span.command != nullptr ? commands : calls);
  if (span.stack != 0 && !labels[known.label].stack) ++without_site;
  if (known.at_site != nullptr) ++*known.at_site;
  if (span.command != nullptr && span.state == Span::State::kDone)
    labels[known.label].accuracy = std::max(labels[known.label].accuracy, span.command->accuracy());
  if (known.kernel != nullptr) {
    CountLaunch(process, span, *known.kernel);
  } else if (KindOf(span) == LabelKind::kKernel) {
    ++launches_left_out;
  }

  auto row = row_of_lane_.find(lane.index);
  if (row == row_of_lane_.end()) {
    size_t limit = kMaxLanes;
    if (!span.ended()) limit += kMaxOpenLanes;
    if (span.state == Span::State::kStuck) limit += kMaxOpenLanes;
    if (lanes.size() >= limit) {
      ++left_out;
      return;
    }
    row = row_of_lane_.emplace(lane.index, lanes.size()).first;
    lanes.push_back(lane);
  }
  const Nanos begin = Elapsed(origin(), span.begin);
  spans.Add(row->second, {begin, Elapsed(begin, begin + span.duration), span.command_id,
                          known.label, static_cast<uint8_t>(span.state)});
}

void History::OnDepth(const Process& process, uint64_t depth) {
  depths[process.index].Set(process.now, depth);
}

void History::OnWait(const Lane& waiter, const Lane& awaited) {
  if (row_of_lane_.contains(waiter.index) && row_of_lane_.contains(awaited.index)) {
    waits.emplace_back(row_of_lane_[waiter.index], row_of_lane_[awaited.index]);
  }
}

}  // namespace clwatch
