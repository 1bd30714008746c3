#include "analysis/tensors/out_of_memory.h"

#include <algorithm>
#include <functional>
#include <map>

#include "analysis/apis/frameworks.h"
#include "analysis/tensors/holdings.h"

namespace clwatch {
namespace {

constexpr uint64_t kLeastStepsAtRefusal = 4;
constexpr size_t kOtherHoldersListed = 4;

uint64_t Excess(uint64_t bytes, uint64_t over) { return bytes > over ? bytes - over : 0; }

class RefusalExplainer {
 public:
  RefusalExplainer(const Process& process, const TensorRefusal& refusal,
                   const RefusalContext& context)
      : process_(process),
        refusal_(refusal),
        context_(context),
        alive_(FindHoldings(process, refusal.device)),
        reserved_(std::max(refusal.reserved, alive_.total.bytes)),
        capacity_(refusal.device ? refusal.device->memory : 0) {}

  Finding Explain() {
    finding_.At(process_.StackOf(refusal_.stack), "allocated");
    finding_.began = process_.now;
    if (!TryPile() && !TryOtherHolders() && !TryFragmentation()) BlameWhatIsAlive();
    finding_.statement.Set("size", Statement::Size{refusal_.size});
    finding_.evidence.push_back({"out-of-memory.use"_phrase,
                                 {{"tensors", DescribeTensors(alive_.total)},
                                  {"reserved", Statement::Size{reserved_}},
                                  {"capacity", If(capacity_ != 0, Statement::Size{capacity_})},
                                  {"capped", !context_.by_driver}}});
    return std::move(finding_);
  }

 private:
  bool TryPile() {
    const std::optional<TensorPile> pile =
        FindPile(process_, refusal_.device, kLeastStepsAtRefusal);
    if (!pile || pile->total.bytes < reserved_ / 4 || pile->total.bytes < refusal_.size)
      return false;
    finding_.statement = {"out-of-memory.pile"_phrase,
                          {{"each_step", Statement::Size{pile->bytes_each_step}}}};
    finding_.evidence.push_back(DescribePile(*pile));
    finding_.advice = "tensor-leak.advice"_phrase;
    ListHoldings(process_, *pile, finding_);
    return true;
  }

  bool TryFragmentation() {
    const uint64_t spare = reserved_ - alive_.total.bytes;
    if (spare < refusal_.size || spare < reserved_ / 10) return false;
    const Holdings stranding = FindStranding(process_, refusal_.device);
    uint64_t stranded = 0;
    for (const Holding& holding : stranding.lines) stranded += holding.stranded;
    // The rest is in the pools of graphs, in expandable segments, or awaits another stream.
    const bool by_tensors = stranded >= spare / 2;
    finding_.statement = {
        by_tensors ? "out-of-memory.fragmented"_phrase : "out-of-memory.set-aside"_phrase,
        {{"spare", Statement::Size{spare}}}};
    finding_.advice = by_tensors ? "out-of-memory.advice-expandable"_phrase
                                 : "out-of-memory.advice-set-aside"_phrase;
    ListHoldings(process_, by_tensors ? stranding : alive_, finding_);
    return true;
  }

  bool TryOtherHolders() {
    const uint64_t others = Excess(capacity_, reserved_);
    if (!context_.by_driver || others < capacity_ / 4 || others <= refusal_.size) return false;
    std::multimap<uint64_t, Site, std::greater<>> holders;
    const uint64_t own = AddOwnBuffers(holders), watched = AddOtherProcesses(holders);
    for (auto& [bytes, holder] : holders) {
      if (bytes >= others / 50 && finding_.related.size() < kOtherHoldersListed)
        finding_.related.push_back(std::move(holder));
    }
    const uint64_t libraries = Excess(context_.driver_count, reserved_ + own);
    const uint64_t unseen = Excess(others, own + watched + libraries + refusal_.size);
    if (libraries >= others / 10) {
      finding_.evidence.push_back(
          {"out-of-memory.libraries"_phrase, {{"bytes", Statement::Size{libraries}}}});
    }
    if (unseen >= others / 10) {
      finding_.evidence.push_back(
          {"out-of-memory.unseen"_phrase,
           {{"bytes", Statement::Size{unseen}}, {"counted", context_.driver_count != 0}}});
    }
    finding_.statement = {"out-of-memory.others"_phrase,
                          {{"others", Statement::Share{others, capacity_}}}};
    finding_.advice = "out-of-memory.advice-others"_phrase;
    return true;
  }

  uint64_t AddOwnBuffers(std::multimap<uint64_t, Site, std::greater<>>& holders) const {
    std::map<std::pair<StackId, bool>, uint64_t> by_line;
    uint64_t total = 0;
    for (const Tensor* each : process_.tensors.live.Values()) {
      const Tensor& buffer = *each;
      if (buffer.of_framework || buffer.device != refusal_.device) continue;
      by_line[{buffer.line, IsOpaquePool(process_, buffer)}] += buffer.size;
      total += buffer.size;
    }
    for (const auto& [key, bytes] : by_line) {
      holders.emplace(bytes, Site{{"out-of-memory.own-buffers"_phrase,
                                   {{"bytes", Statement::Size{bytes}}, {"opaque", key.second}}},
                                  process_.StackOf(key.first)});
    }
    return total;
  }

  uint64_t AddOtherProcesses(std::multimap<uint64_t, Site, std::greater<>>& holders) const {
    uint64_t total = 0;
    for (const Process* other : context_.processes) {
      if (other == &process_ || other->end || other->host != process_.host) continue;
      uint64_t bytes = 0;
      const Memory* largest = nullptr;
      for (const auto& [id, memory] : other->memory) {
        if (!TakesDeviceMemory(*memory) || !IsOnOurDevice(*memory)) continue;
        bytes += memory->size;
        if (!largest || std::pair(memory->size, id) > std::pair(largest->size, largest->id))
          largest = memory.get();
      }
      if (!largest) continue;
      holders.emplace(bytes, Site{{"out-of-memory.other-process"_phrase,
                                   {{"bytes", Statement::Size{bytes}}, {"pid", other->pid}}},
                                  other->StackOf(largest->stack)});
      total += bytes;
    }
    return total;
  }

  bool IsOnOurDevice(const Memory& memory) const {
    return memory.context && !refusal_.device->key.empty() &&
           std::ranges::count(memory.context->devices, refusal_.device->key, &Device::key) != 0;
  }

  void BlameWhatIsAlive() {
    const uint64_t step = FindStepLength(process_, refusal_.device);
    const Holdings recent =
        FindHoldings(process_, refusal_.device, Excess(process_.tensors.commands, step));
    if (refusal_.size >= alive_.total.bytes) {
      finding_.statement = "out-of-memory.one-tensor"_phrase;
      finding_.advice = "out-of-memory.advice-shape"_phrase;
    } else if (step != 0 && recent.total.bytes + refusal_.size >= alive_.total.bytes / 4) {
      finding_.statement = {
          "out-of-memory.peak"_phrase,
          {{"passing", Statement::Size{recent.total.bytes}},
           {"lasting", Statement::Size{alive_.total.bytes - recent.total.bytes}}}};
      finding_.advice = "out-of-memory.advice-peak"_phrase;
    } else {
      finding_.statement = {"out-of-memory.full"_phrase,
                            {{"alive", Statement::Size{alive_.total.bytes}}}};
      finding_.advice = "out-of-memory.advice-full"_phrase;
    }
    ListHoldings(process_, alive_, finding_);
  }

  const Process& process_;
  const TensorRefusal& refusal_;
  const RefusalContext& context_;
  const Holdings alive_;
  const uint64_t reserved_, capacity_;
  Finding finding_{FindingKind::kOvercommit};
};

}  // namespace

Finding ExplainRefusal(const Process& process, const TensorRefusal& refusal,
                       const RefusalContext& context) {
  return RefusalExplainer(process, refusal, context).Explain();
}

bool IsTensorAllocation(const Process& process, const Memory& memory) {
  return InfoOf(memory.api).Has(ApiInfo::kPooled) &&
         IsByFramework(memory.api, process.StackOf(memory.stack).get());
}

bool IsOpaquePool(const Process& process, const Tensor& buffer) {
  const auto memory = process.memory.find(buffer.segment);
  return !buffer.of_framework && memory != process.memory.end() &&
         IsByFramework(memory->second->api, process.StackOf(buffer.stack).get());
}

}  // namespace clwatch
