// freed-memory: a graph is launched after a tensor has been freed that it pointed into at its
// capture. Tensors in the pools of graphs are left out, since graphs share those on purpose.
#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "analysis/rule.h"
#include "analysis/tensors/holdings.h"

namespace clwatch {
namespace {

constexpr size_t kMaxCapturedNodes = 262144, kMaxLaunchedGraphs = 16384;
// A word of a structure counts if it has pointed into a tensor at so many launches of its kernel.
constexpr uint32_t kStreakForGraphs = 2;

class FreedMemory : public Rule {
 public:
  void OnCaptured(const Process& process, const CapturedNode& node) override {
    State& state = states_[process];
    if (state.uses.size() >= kMaxCapturedNodes) {
      ForgetAll(process, FindingKind::kFreedMemory, state.uses);
      state = {};
    }
    for (const TensorPointer& pointer : node.tensors) {
      const Tensor& tensor = *process.tensors.Find(pointer.address);
      // Other programs than frameworks may give a copy new ends by calls that we do not follow.
      if (pointer.streak < kStreakForGraphs || tensor.in_graph_pool ||
          (!node.kernel && !tensor.of_framework)) {
        continue;
      }
      std::shared_ptr<Operand>& operand = state.live[tensor.id];
      if (!operand) operand = std::make_shared<Operand>(Operand{tensor});
      state.uses.emplace(node.id, CapturedUse{operand, node.kernel, node.stack, pointer.sure()});
    }
  }

  void OnTensorFreed(const Process& process, const Tensor& tensor,
                     const TensorFree& free) override {
    State& state = states_[process];
    if (state.live.empty()) return;
    const auto operand = state.live.extract(tensor.id);
    if (!operand || !free.seen || tensor.in_graph_pool) return;
    operand.mapped()->freed = process.now;
    operand.mapped()->free_stack = free.stack;
    state.unused[tensor.address] = operand.mapped();
    ++state.frees;
  }

  void OnTensorMade(const Process& process, const Tensor& tensor) override {
    auto& unused = states_[process].unused;
    auto after = unused.lower_bound(tensor.address + tensor.size);
    while (after != unused.begin()) {
      Operand& operand = *std::prev(after)->second;
      if (operand.tensor.address + operand.tensor.size <= tensor.address) break;
      operand.first_heir = tensor.stack;
      unused.erase(std::prev(after));
    }
  }

  void OnEnqueue(const Process& process, const Command& command, const rec::Enqueue&) override {
    const Variant* variant = command.shape->variant.get();
    if (variant == nullptr || variant->captured.empty()) return;
    State& state = states_[process];
    if (state.frees == 0) return;
    if (state.graphs.size() >= kMaxLaunchedGraphs) state.graphs.clear();
    Graph& graph = state.graphs[variant->id];
    if (std::exchange(graph.frees, state.frees) != state.frees) FindStale(state, *variant, graph);
    std::erase_if(graph.stale,
                  [&](const CapturedUse& use) { return Judge(process, command, use); });
  }

  // A free, or a change of a graph, may be among what is missing.
  void OnGap(const Process& process, bool) override { states_[process] = {}; }

 private:
  struct Operand {
    Tensor tensor;
    Nanos freed = 0;
    StackId free_stack = 0;
    std::optional<StackId> first_heir;  // What made the first tensor in its memory after that.
  };
  struct CapturedUse {
    std::shared_ptr<const Operand> operand;
    std::shared_ptr<const Variant> kernel;
    StackId stack = 0;
    bool sure = false;
  };
  struct Graph {
    uint64_t frees = 0;  // When `stale` was found.
    std::vector<CapturedUse> stale;
  };
  struct State {
    std::unordered_map<uint64_t, std::shared_ptr<Operand>> live;  // By Tensor::id.
    std::multimap<uint64_t, CapturedUse> uses;                    // By CapturedNode::id.
    std::unordered_map<uint32_t, Graph> graphs;                   // By Variant::id.
    std::map<Handle, std::shared_ptr<Operand>> unused;  // Freed, with no heir yet. By address.
    uint64_t frees = 0;
  };

  // One use of each freed tensor, and a sure one if it has any.
  static void FindStale(const State& state, const Variant& variant, Graph& graph) {
    std::map<uint64_t, const CapturedUse*> by_tensor;
    for (const uint64_t node : variant.captured) {
      for (auto [next, end] = state.uses.equal_range(node); next != end; ++next) {
        const CapturedUse& use = next->second;
        if (use.operand->freed == 0) continue;
        const CapturedUse*& chosen = by_tensor[use.operand->tensor.id];
        if (chosen == nullptr || (use.sure && !chosen->sure)) chosen = &use;
      }
    }
    graph.stale.clear();
    for (const auto& [id, use] : by_tensor) graph.stale.push_back(*use);
  }

  // True once there is no more to say of it.
  bool Judge(const Process& process, const Command& launch, const CapturedUse& use) {
    const Tensor& old = use.operand->tensor;
    const Tensor* heir = process.tensors.Find(old.address, old.size);
    // The same call site has made it again in the same place, which is all that the graph needs.
    if (heir && heir->address == old.address && heir->size >= old.size && heir->stack == old.stack)
      return false;
    const std::optional<StackId> taken_by = heir ? heir->stack : use.operand->first_heir;
    const bool returned = !heir && old.segment != 0 && !process.memory.contains(old.segment);
    const bool harmful = taken_by || returned;
    if (!harmful && !use.sure) return false;

    const std::string key = "freed-memory/" + std::to_string(old.line);
    // Until something else has the memory, it still holds what the graph expects.
    Severity severity = Severity::kNote;
    if (harmful) severity = use.sure ? Severity::kError : Severity::kWarning;
    const Finding* known = findings().Find(process, key);
    if (known == nullptr || known->severity > severity) {
      Finding finding = Describe(process, launch, use, taken_by, returned);
      finding.severity = severity;
      findings().Publish(process, key, std::move(finding));
    }
    return harmful;
  }

  static Finding Describe(const Process& process, const Command& launch, const CapturedUse& use,
                          std::optional<StackId> heir, bool returned) {
    const Operand& operand = *use.operand;
    Finding finding{FindingKind::kFreedMemory,
                    {"freed-memory.graph"_phrase,
                     Subject::Of(*launch.shape),
                     {{"noun", NounFor(operand.tensor)},
                      {"size", Statement::Size{operand.tensor.size}},
                      {"age", Statement::Time{process.now - operand.freed}}}}};
    finding.confidence = Confidence::kLikely;
    finding.Blame(Snapshot(process, launch));
    finding.evidence.emplace_back(returned ? "freed-memory.returned"_phrase
                                  : heir   ? "freed-memory.taken"_phrase
                                           : "freed-memory.cached"_phrase);
    finding.related = {
        {"tensors.was-made"_phrase, process.StackOf(operand.tensor.stack)},
        {{"freed-memory.captured"_phrase,
          {{"kernel", use.kernel ? FigureValue(use.kernel->ShortName()) : FigureValue()},
           {"by_kernel", use.kernel != nullptr}}},
         process.StackOf(use.stack)},
        {"freed-memory.freed"_phrase, process.StackOf(operand.free_stack)}};
    if (heir) finding.related.push_back({"tensors.heir"_phrase, process.StackOf(*heir)});
    finding.advice = "freed-memory.advice"_phrase;
    return finding;
  }

  PerProcess<State> states_;
};

const RegisterRule<FreedMemory> kFreedMemoryRule("freed-memory");

}  // namespace
}  // namespace clwatch
