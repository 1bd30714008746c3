#include "analysis/tensors/holdings.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>

namespace clwatch {
namespace {

constexpr size_t kLinesListed = 4;
// A loop over smaller tensors may only be using a constant, such as a table for quantising.
constexpr uint64_t kLeastLastingBytes = 64 << 10;

std::vector<const Tensor*> TensorsOn(const Process& process, const Device* device) {
  std::vector<const Tensor*> tensors = process.tensors.live.Values();
  std::erase_if(tensors,
                [&](const Tensor* each) { return !each->of_framework || each->device != device; });
  return tensors;
}

class HoldingsBuilder {
 public:
  void Add(const Tensor& tensor, uint64_t stranded = 0) {
    Holding& holding = by_line_[tensor.line];
    if (uint64_t& newest = newest_[tensor.line]; tensor.id > newest) {
      newest = tensor.id;
      holding.stack = tensor.stack;
    }
    for (Amount* amount : {&holding.amount, &total_})
      *amount = {amount->count + 1, amount->bytes + tensor.size};
    holding.stranded += stranded;
  }

  Holdings Build() const {
    Holdings holdings{.total = total_};
    for (const auto& [line, holding] : by_line_) holdings.lines.push_back(holding);
    std::ranges::stable_sort(holdings.lines, std::greater(), [](const Holding& each) {
      return std::pair(each.stranded, each.amount.bytes);
    });
    return holdings;
  }

 private:
  std::map<StackId, Holding> by_line_;
  std::map<StackId, uint64_t> newest_;
  Amount total_;
};

// `tensors` are those of one call site, oldest first. They must have come in many different steps,
// up to the present, and most of the older half must have lain idle while the newest quarter came.
bool PilesUp(const std::vector<const Tensor*>& tensors, uint64_t now, uint64_t step,
             uint64_t least_steps) {
  uint64_t rounds = 1, round_began = tensors.front()->made_at;
  for (const Tensor* tensor : tensors) {
    if (tensor->made_at - round_began <= step / 2) continue;
    round_began = tensor->made_at;
    ++rounds;
  }
  const uint64_t span = tensors.back()->made_at - tensors.front()->made_at;
  if (rounds < least_steps || span < (least_steps - 1) * step) return false;
  if (now - tensors.back()->made_at > std::max(2 * step, span / 4)) return false;
  const uint64_t recent = tensors[tensors.size() * 3 / 4]->made_at;
  const auto older = std::span(tensors).first(tensors.size() / 2);
  const size_t used =
      std::ranges::count_if(older, [&](const Tensor* each) { return each->used_at > recent; });
  return used <= older.size() / 4;
}

}  // namespace

Holdings FindHoldings(const Process& process, const Device* device, uint64_t made_after) {
  HoldingsBuilder builder;
  for (const Tensor* tensor : TensorsOn(process, device)) {
    if (tensor->made_at >= made_after) builder.Add(*tensor);
  }
  return builder.Build();
}

uint64_t FindStepLength(const Process& process, const Device* device) {
  std::vector<uint64_t> periods;
  for (const Tensor* tensor : TensorsOn(process, device)) {
    const Recurrence& loop = tensor->recurrence;
    if (tensor->size >= kLeastLastingBytes && loop.period != 0 &&
        process.tensors.commands - loop.seen_at <= 2 * loop.period) {
      periods.push_back(loop.period);
    }
  }
  if (periods.empty()) return 0;
  const auto median = periods.begin() + std::ssize(periods) / 2;
  std::ranges::nth_element(periods, median);
  return *median;
}

std::optional<TensorPile> FindPile(const Process& process, const Device* device,
                                   uint64_t least_steps) {
  const uint64_t step = FindStepLength(process, device), now = process.tensors.commands;
  if (step == 0) return std::nullopt;
  std::map<StackId, std::vector<const Tensor*>> by_site;
  for (const Tensor* tensor : TensorsOn(process, device)) {
    if (!tensor->in_graph_pool && !process.LostRecordsSince(tensor->made) &&
        tensor->made > process.dropped_until)
      by_site[tensor->stack].push_back(tensor);
  }
  HoldingsBuilder builder;
  TensorPile pile;
  for (auto& [site, tensors] : by_site) {
    std::ranges::sort(tensors, {}, &Tensor::id);
    if (!PilesUp(tensors, now, step, least_steps)) continue;
    uint64_t bytes = 0;
    for (const Tensor* tensor : tensors) {
      builder.Add(*tensor);
      bytes += tensor->size;
    }
    const Tensor &oldest = *tensors.front(), &newest = *tensors.back();
    if (pile.steps == 0 || oldest.made < pile.began) pile.began = oldest.made;
    pile.bytes_each_step +=
        static_cast<uint64_t>(static_cast<double>(bytes - oldest.size) * static_cast<double>(step) /
                              static_cast<double>(newest.made_at - oldest.made_at));
    pile.latest = std::max(pile.latest, newest.made);
    pile.steps = std::max(pile.steps, (newest.made_at - oldest.made_at) / step + 1);
  }
  if (pile.steps == 0) return std::nullopt;
  static_cast<Holdings&>(pile) = builder.Build();
  pile.stack = process.StackOf(pile.lines.front().stack);
  return pile;
}

Holdings FindStranding(const Process& process, const Device* device) {
  struct Segment {
    uint64_t used = 0;
    const Tensor* largest = nullptr;
  };
  std::map<uint64_t, Segment> segments;
  for (const Tensor* tensor : TensorsOn(process, device)) {
    Segment& segment = segments[tensor->segment];
    segment.used += tensor->size;
    if (!segment.largest || tensor->size > segment.largest->size) segment.largest = tensor;
  }
  HoldingsBuilder builder;
  for (const auto& [id, segment] : segments) {
    const auto memory = process.memory.find(id);
    // A tensor may run on through many mappings, so their sizes tell nothing.
    if (memory != process.memory.end() && memory->second->kind == rec::Memory::Kind::kDevice &&
        memory->second->size > segment.used) {
      builder.Add(*segment.largest, memory->second->size - segment.used);
    }
  }
  return builder.Build();
}

Statement DescribeTensors(const Amount& amount) {
  return {"memory.amount"_phrase,
          {{"count", amount.count},
           {"noun", "noun.tensor"_phrase},
           {"size", Statement::Size{amount.bytes}}}};
}

Evidence DescribePile(const TensorPile& pile) {
  return {"tensors.pile"_phrase,
          {{"tensors", DescribeTensors(pile.total)},
           {"steps", pile.steps},
           {"age", Statement::Time{pile.latest - pile.began}}}};
}

void ListHoldings(const Process& process, const Holdings& holdings, Finding& finding) {
  const auto weight = [](const Holding& each) {
    return each.stranded != 0 ? each.stranded : each.amount.bytes;
  };
  for (const Holding& holding :
       std::span(holdings.lines).first(std::min(holdings.lines.size(), kLinesListed))) {
    if (weight(holding) < weight(holdings.lines.front()) / 50) break;
    finding.related.push_back(
        {{"tensors.made"_phrase,
          {{"tensors", DescribeTensors(holding.amount)},
           {"stranded", If(holding.stranded != 0, Statement::Size{holding.stranded})}}},
         process.StackOf(holding.stack)});
  }
}

}  // namespace clwatch
