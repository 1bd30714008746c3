#include "analysis/faults/memory_evidence.h"

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/model/times.h"

namespace clwatch {
namespace {

constexpr size_t kKeptFrees = 16384, kMaxRankedByMemory = 256;
// The driver gives the start of the page, so the access lay anywhere in it.
constexpr uint64_t kFaultPage = 4096;
// As far as a 32-bit index of 8-byte elements reaches.
constexpr uint64_t kFarthestNeighbour = uint64_t{32} << 30;
constexpr uint64_t kLargestInt = INT32_MAX;

// 0 if it overlaps the page.
uint64_t DistanceTo(const MemoryBlock& block, uint64_t page) {
  if (page < block.address) return block.address - page < kFaultPage ? 0 : block.address - page;
  const uint64_t offset = page - block.address;
  return offset < block.size ? 0 : std::max<uint64_t>(offset - block.size, 1);
}

// One that is alive there; or else the latest that was freed there; or else the nearest.
const MemoryBlock* BlockAt(const MemoryAtFault& memory, uint64_t page) {
  const auto distance = [page](const MemoryBlock& each) { return DistanceTo(each, page); };
  const auto nearest = std::ranges::min_element(memory.live, {}, distance);
  const uint64_t least = nearest != memory.live.end() ? distance(*nearest) : UINT64_MAX;
  const auto freed = std::ranges::find(memory.freed, uint64_t{0}, distance);
  if (least != 0 && freed != memory.freed.end()) return &*freed;
  return least <= kFarthestNeighbour ? &*nearest : nullptr;
}

// An argument that lay in no allocation of the driver at the launch, but in a block freed before.
Statement FreedArgument(const MemoryAtFault& memory, const CommandSnapshot& launch) {
  const auto& slots = launch.arguments.slots;
  for (size_t i = 0; i < slots.size(); ++i) {
    const bool may_point = slots[i].kind == Arguments::Kind::kPointer ||
                           (slots[i].kind == Arguments::Kind::kValue && slots[i].size == 8);
    if (!may_point) continue;
    const auto block = std::ranges::find_if(memory.freed, [&](const MemoryBlock& each) {
      return slots[i].bits - each.address < each.size && each.freed <= launch.enqueued;
    });
    if (block != memory.freed.end())
      return {"grounds.freed-argument"_phrase, {{"index", i}, {"tensor", block->is_tensor}}};
  }
  return {};
}

Statement PastIntRange(const CommandSnapshot& launch) {
  for (const TensorPointer& each : launch.arguments.tensors) {
    if (each.size <= kLargestInt + 1 || !each.sure()) continue;
    return {"grounds.large-argument"_phrase,
            {{"tensor", each.of_framework}, {"size", Statement::Size{each.size}}}};
  }
  double threads = 1;
  for (const uint64_t size : launch.global) threads *= static_cast<double>(size);
  return threads > kLargestInt + 1.0 ? "grounds.many-threads"_phrase : Statement{};
}

}  // namespace

void FreeHistory::Add(const Process& process, const Tensor& tensor, const TensorFree& free) {
  if (frees_.size() < kKeptFrees) frees_.emplace_back();
  frees_[count_++ % kKeptFrees] = {tensor.address, tensor.size, tensor.of_framework,
                                   tensor.stack,   free.stack,  process.now};
}

MemoryAtFault FreeHistory::Now(const Process& process) const {
  MemoryAtFault memory;
  for (const Tensor* tensor : process.tensors.live.Values()) {
    memory.live.push_back(
        {tensor->address, tensor->size, tensor->of_framework, process.StackOf(tensor->stack)});
  }
  for (size_t age = 1; age <= frees_.size(); ++age) {
    const Free& each = frees_[(count_ - age) % kKeptFrees];
    memory.freed.push_back({each.address, each.size, each.is_tensor, process.StackOf(each.made_by),
                            process.StackOf(each.freed_by), each.time});
  }
  return memory;
}

// Size alone is weak evidence, so it counts for less than what is new about a launch.
void RankByMemory(const MemoryAtFault& memory, Finding& finding) {
  std::multimap<int, CommandRef, std::greater<>> ranked;
  for (CommandRef each : finding.candidates) {
    const Statement freed =
        ranked.size() < kMaxRankedByMemory ? FreedArgument(memory, *each) : Statement{};
    const Statement large = PastIntRange(*each);
    const int weight =
        (freed.empty() ? 0 : 4) + (each->grounds.empty() ? 0 : 2) + (large.empty() ? 0 : 1);
    if (!freed.empty() || !large.empty()) {
      std::vector<Statement> grounds = {freed, each->grounds, large};
      std::erase_if(grounds, [](const Statement& one) { return one.empty(); });
      auto snapshot = std::make_shared<CommandSnapshot>(*each);
      snapshot->grounds = {"grounds.all"_phrase, {{"grounds", std::move(grounds)}}};
      each = std::move(snapshot);
    }
    ranked.emplace(weight, std::move(each));
  }
  finding.candidates.clear();
  for (auto& [weight, each] : ranked) finding.candidates.push_back(std::move(each));
}

void ExplainFaultAddress(const Finding& finding, uint64_t address, std::vector<Evidence>& evidence,
                         std::vector<Site>& related) {
  const MemoryBlock* block =
      finding.memory_at_fault ? BlockAt(*finding.memory_at_fault, address) : nullptr;
  if (block == nullptr) return;
  const uint64_t distance = DistanceTo(*block, address);
  const Phrase where = distance == 0              ? "fault.address-in"_phrase
                       : address < block->address ? "fault.address-before"_phrase
                                                  : "fault.address-past"_phrase;
  SetEvidence(
      evidence,
      {"fault.address"_phrase,
       {{"address", Statement::Address{address}},
        {"where", where},
        {"distance", Statement::Size{distance}},
        {"tensor", block->is_tensor},
        {"size", Statement::Size{block->size}},
        {"ago", If(block->freed != 0, Statement::Time{Elapsed(block->freed, finding.began)})}}});
  std::erase_if(related, [](const Site& site) {
    return site.what.phrase == "fault.block-made"_phrase ||
           site.what.phrase == "fault.block-freed"_phrase;
  });
  related.push_back({{"fault.block-made"_phrase, {{"tensor", block->is_tensor}}}, block->made_by});
  if (block->freed_by) related.push_back({"fault.block-freed"_phrase, block->freed_by});
}

}  // namespace clwatch
