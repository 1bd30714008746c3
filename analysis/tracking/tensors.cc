#include "analysis/tracking/tensors.h"

#include <algorithm>
#include <cstring>

#include "analysis/apis/frameworks.h"

namespace clwatch {
namespace {

constexpr size_t kMaxTensors = 500'000, kMaxTensorSites = 65536, kMaxTensorPointers = 1024;
constexpr size_t kMaxTensorDevices = 256;
constexpr uint64_t kMaxTensorSize = uint64_t{1} << 42;

const Device* DeviceHolding(const Memory& memory) {
  const bool known = memory.context && !memory.context->devices.empty();
  return known ? memory.context->devices.front().get() : nullptr;
}

}  // namespace

TensorTracker::Site TensorTracker::SiteOf(StackId id, Api api) {
  if (const Site* known = sites_.Find(id)) return *known;
  if (sites_.size() == kMaxTensorSites) {
    sites_.clear();
    lines_.clear();
  }
  Site& site = sites_[id] = {id};
  const StackRef stack = process_.StackOf(id);
  if (!stack) return site;
  site.by_script = !stack->script.empty();
  site.by_framework = IsByFramework(api, stack.get());
  site.fills_graph_pool = IsByGraphPool(api, *stack);
  if (const NamedLine* line = UserLineOf(*stack))
    site.line = lines_.try_emplace({line->file, line->line}, id).first->second;
  return site;
}

void TensorTracker::Add(Tensor tensor, const Site& site) {
  Tensors& tensors = process_.tensors;
  tensor.size = std::min({tensor.size, kMaxTensorSize, ~tensor.address});
  if (tensor.size == 0) return;
  RemoveRange(tensor.address, tensor.size, {.seen = false});
  if (tensors.live.size() == kMaxTensors) return void(++process_.untracked);

  tensor.line = site.line;
  if (site.by_script) {
    last_script_stack_ = tensor.stack;
    last_script_line_ = site.line;
  } else if (tensor.of_framework && last_script_stack_ != 0) {
    // A thread with no script works for the one that has, as PyTorch's backward pass does.
    tensor.stack = last_script_stack_;
    tensor.line = last_script_line_;
  }
  tensor.made = process_.now;
  tensor.made_at = tensors.commands;
  tensor.id = tensor.of_framework ? ++tensors.made : tensor.segment | kBufferId;
  if (tensor.of_framework) tensors.bytes += tensor.size;
  Tell(audience_.OnTensorMade, &Listener::OnTensorMade, tensors.Add(tensor));
}

void TensorTracker::Remove(Handle address, const TensorFree& free) {
  const Tensor* found = process_.tensors.Find(address);
  if (found == nullptr || found->address != address) return;
  Tensor tensor = *found;
  process_.tensors.live.Erase(address);
  if (tensor.of_framework) process_.tensors.bytes -= tensor.size;
  tensor.in_graph_pool |= !graph_segments_.empty() && graph_segments_.contains(tensor.segment);
  Tell(audience_.OnTensorFreed, &Listener::OnTensorFreed, tensor, free);
}

void TensorTracker::RemoveRange(Handle address, uint64_t size, const TensorFree& free) {
  while (const Tensor* tensor = process_.tensors.Find(address, size)) Remove(tensor->address, free);
}

void TensorTracker::OnTensor(const rec::Tensor& record, const Memory* segment) {
  const Site site = SiteOf(record.stack, allocating_api_);
  const Tensor tensor{.address = record.address,
                      .size = record.size,
                      .origin = Tensor::Origin::kAllocator,
                      .of_framework = true,
                      .in_graph_pool = record.in_capture || site.fills_graph_pool,
                      .segment = segment ? segment->id : 0,
                      .device = segment ? DeviceHolding(*segment) : nullptr,
                      .stack = record.stack};
  if (segment && tensor.in_graph_pool) graph_segments_.insert(segment->id);
  if (tensor.device && record.device < kMaxTensorDevices) devices_[record.device] = tensor.device;
  Add(tensor, site);
}

void TensorTracker::OnFreed(const rec::TensorFreed& record) {
  Remove(record.address, {record.stack});
}

void TensorTracker::ForgetAllBut(const std::unordered_set<Handle>& addresses) {
  std::vector<Handle> gone;
  for (const Tensor* tensor : process_.tensors.live.Values()) {
    if (tensor->origin == Tensor::Origin::kAllocator && !addresses.contains(tensor->address))
      gone.push_back(tensor->address);
  }
  for (const Handle address : gone) Remove(address, {.seen = false});
}

const Device* TensorTracker::DeviceNumbered(uint64_t number) const {
  const auto known = devices_.find(static_cast<uint32_t>(number));
  if (known != devices_.end()) return known->second;
  return process_.devices.empty() ? nullptr : process_.devices.back().get();
}

void TensorTracker::OnRefused(const rec::TensorRefused& record) {
  const Device* device = DeviceNumbered(record.device);
  Tell(audience_.OnTensorRefused, &Listener::OnTensorRefused,
       TensorRefusal{std::min(record.size, kMaxTensorSize),
                     std::min(record.reserved, kMaxTensorSize), device, record.stack});
}

void TensorTracker::OnAllocated(const Memory& memory) {
  allocating_api_ = memory.api;
  if (memory.kind != rec::Memory::Kind::kDevice) return;
  const Site site = SiteOf(memory.stack, memory.api);
  const bool pooled = InfoOf(memory.api).Has(ApiInfo::kPooled);
  Add({.address = memory.handle,
       .size = memory.size,
       .origin = pooled ? Tensor::Origin::kStreamPool : Tensor::Origin::kDriver,
       .of_framework = pooled && site.by_framework,
       .in_graph_pool = site.fills_graph_pool,
       .segment = memory.id,
       .device = DeviceHolding(memory),
       .stack = memory.stack},
      site);
}

void TensorTracker::OnReleased(const Memory& memory) {
  if (memory.kind < rec::Memory::Kind::kDevice) return;
  TensorFree free{.seen = false};
  if (const Call* call = process_.CurrentCall(/*returned=*/false);
      call != nullptr && call->role == Role::kFree) {
    free = {call->stack, call->values().At(call->info().IndexOf("stream")).number};
  }
  RemoveRange(memory.handle, memory.size, free);
  graph_segments_.erase(memory.id);
}

bool TensorTracker::Point(Handle address, int32_t argument, uint64_t use,
                          std::vector<TensorPointer>& found) {
  auto* const tensor = const_cast<Tensor*>(process_.tensors.Find(address));
  if (tensor == nullptr || found.size() == kMaxTensorPointers) return false;
  // Built in place: copying a temporary that was just written field by field stalls the processor.
  found.emplace_back() = {tensor->id, tensor->address,      tensor->size,        tensor->stack,
                          argument,   TensorPointer::kSure, tensor->of_framework};
  if (use != 0) {
    tensor->used_at = process_.tensors.commands;
    tensor->recurrence.Note(use, tensor->used_at);
  }
  return true;
}

void TensorTracker::Resolve(const Variant* kernel, Packed<rec::Argument> arguments,
                            Packed<rec::Pointer> pointers, uint64_t use,
                            std::vector<TensorPointer>& found) {
  places_.clear();
  auto pointer = pointers.begin();
  uint32_t index = 0;
  for (const auto& [size, bytes] : arguments) {
    const auto argument = static_cast<int32_t>(index);
    const size_t first = found.size();
    if (uint64_t word = 0; size == sizeof word && bytes.size() == sizeof word) {
      std::memcpy(&word, bytes.data(), sizeof word);
      if (Point(word, argument, use, found)) places_.push_back(index << 16);
    }
    for (; pointer != pointers.end() && (*pointer).argument == index; ++pointer) {
      if (Point((*pointer).address, argument, use, found))
        places_.push_back(index << 16 | ((*pointer).word & 0xffff));
    }
    // An argument that is all pointers has no padding.
    if ((found.size() - first) * sizeof(uint64_t) != size)
      for (size_t i = first; i < found.size(); ++i) found[i].streak = 0;
    ++index;
  }
  if (kernel != nullptr) CountStreaks(*kernel, found);
}

// `places_` has the place of each that was found.
void TensorTracker::CountStreaks(const Variant& kernel, std::vector<TensorPointer>& found) {
  if (steady_.size() == kMaxTensorSites) steady_.clear();
  SteadyWords& steady = steady_[kernel.id];
  if (steady.launches == 0) steady.places = places_;
  steady.launches = std::min(steady.launches + 1, TensorPointer::kSure - 1);
  size_t kept = 0, next = 0;
  for (size_t i = 0; i < places_.size(); ++i) {
    while (next < steady.places.size() && steady.places[next] < places_[i]) ++next;
    if (next == steady.places.size() || steady.places[next] != places_[i]) continue;
    steady.places[kept++] = steady.places[next++];
    if (found[i].streak == 0) found[i].streak = steady.launches;
  }
  steady.places.resize(kept);
}

void TensorTracker::OnEnqueue(Command& command, const rec::Enqueue& record) {
  if (!command.does_work()) return;
  ++process_.tensors.commands;
  const Variant* kernel = command.shape->variant.get();
  const uint64_t use = uint64_t{record.stack} << 32 | (kernel ? kernel->id : UINT32_MAX);
  std::vector<TensorPointer>& found = command.arguments.tensors;
  Resolve(kernel, record.arguments, record.pointers, use, found);
  for (const rec::Access& access : record.accesses) Point(access.memory, -1, use, found);
}

void TensorTracker::OnCaptured(uint64_t id, const rec::Captured& record) {
  const auto kernel = process_.kernels.find(record.kernel);
  CapturedNode node{id, kernel != process_.kernels.end() ? kernel->second->variant : nullptr,
                    record.stack};
  Resolve(node.kernel.get(), record.arguments, record.pointers, /*use=*/0, node.tensors);
  Tell(audience_.OnCaptured, &Listener::OnCaptured, node);
}

}  // namespace clwatch
