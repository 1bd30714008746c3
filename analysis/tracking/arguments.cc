#include "analysis/tracking/arguments.h"

#include <algorithm>
#include <cstring>

namespace clwatch {
namespace {

using SlotKind = Arguments::Kind;
using Slot = Arguments::Slot;

constexpr size_t kMaxLongValues = 32768;
constexpr size_t kMaxUses = 1024;

void DropLongValue(Arguments& arguments, Slot& slot) {
  if (slot.kind != SlotKind::kValue || slot.size <= sizeof slot.bits) return;
  arguments.long_values.erase(slot.bits, slot.size);
  for (Slot& other : arguments.slots) {
    const bool is_long = other.kind == SlotKind::kValue && other.size > sizeof other.bits;
    if (is_long && other.bits > slot.bits) other.bits -= slot.size;
  }
  slot = {};
}

uint8_t ModeOf(const Kernel& kernel, size_t index, const Memory& memory) {
  // A sub-buffer inherits its parent's limits.
  const uint64_t flags = memory.flags | (memory.parent ? memory.parent->flags : 0);
  if ((flags & rec::Memory::kReadOnly) != 0) return rec::Access::kRead;
  const uint8_t mode = kernel.variant->ModeOf(index, kernel.arguments);
  if ((flags & rec::Memory::kWriteOnly) != 0 && (mode & Use::kUnsure) != 0)
    return rec::Access::kWrite;
  return mode;
}

void AddUse(Command& command, const Use& use) {
  ++use.memory->holds;
  command.uses.push_back(use);
}

}  // namespace

void SetArgument(const Process& process, References& references, const rec::SetArg& call,
                 std::string_view value) {
  Kernel* const kernel = references.FindKernel(call.kernel);
  if (kernel == nullptr || call.index >= kMaxArguments) return;
  Arguments& arguments = kernel->arguments;
  if (call.index >= arguments.slots.size()) {
    arguments.slots.resize(call.index + 1);
    kernel->bound.resize(call.index + 1);
  }
  Slot& slot = arguments.slots[call.index];
  std::shared_ptr<Memory>& bound = kernel->bound[call.index];
  DropLongValue(arguments, slot);

  uint64_t bits = 0;
  if (value.size() > sizeof bits) {
    bound.reset();
    slot = {};
    if (arguments.long_values.size() + value.size() > kMaxLongValues) return;
    slot = {SlotKind::kValue, 0, value.size(), arguments.long_values.size()};
    arguments.long_values += value;
    return;
  }
  if (!value.empty()) std::memcpy(&bits, value.data(), value.size());

  const bool is_address = InfoOf(call.api).Has(ApiInfo::kByAddress);
  if (bits != 0 && (is_address || value.size() == process.pointer_size)) {
    if (bound && bound->handle == bits && slot.bits == 0 && !bound->released()) return;
    uint64_t offset = 0;
    if (const std::shared_ptr<Memory>* memory = references.FindMemory(bits, offset)) {
      bound = *memory;
      slot = {SlotKind::kMemory, static_cast<uint32_t>(bound->id), bound->size, offset};
      return;
    }
    if (const auto sampler = process.samplers.find(bits); sampler != process.samplers.end()) {
      bound.reset();
      slot = {SlotKind::kSampler, static_cast<uint32_t>(sampler->second->id), value.size(), 0};
      return;
    }
  }
  bound.reset();
  if (is_address) {
    slot = {SlotKind::kPointer, 0, process.pointer_size, bits};
  } else if (value.empty()) {
    slot = {SlotKind::kLocal, 0, call.size, 0};
  } else {
    slot = {SlotKind::kValue, 0, value.size(), bits};
  }
}

void UseArguments(Command& command, const Kernel& kernel) {
  command.arguments.slots = kernel.arguments.slots;
  if (!kernel.arguments.long_values.empty()) {
    command.arguments.long_values = kernel.arguments.long_values;
  }
  // A launch of size 0 has no work-item to touch them.
  if (std::ranges::count(command.shape->global, 0) != 0) return;
  for (size_t index = 0; index < kernel.bound.size(); ++index) {
    Memory* const memory = kernel.bound[index].get();
    if (memory == nullptr || memory->destroyed) continue;
    const uint64_t offset = kernel.arguments.slots[index].bits;
    AddUse(command, {memory, offset, memory->size - offset, static_cast<int32_t>(index),
                     ModeOf(kernel, index, *memory)});
  }
}

void UseGivenArguments(References& references, Command& command, const rec::Enqueue& record) {
  constexpr uint8_t kAnyUse = rec::Access::kRead | rec::Access::kWrite | Use::kUnsure;
  Arguments& arguments = command.arguments;
  for (const auto& [size, bytes] : record.arguments) {
    if (arguments.slots.size() == kMaxArguments || arguments.long_values.size() > kMaxLongValues)
      break;
    const auto index = static_cast<int32_t>(arguments.slots.size());
    const Variant* variant = command.shape->variant.get();
    const bool is_number = variant != nullptr && !variant->parameter_types.empty()
                               ? index < 64 && (variant->number_parameters >> index & 1) != 0
                               : size <= sizeof(uint32_t);
    Slot& slot = arguments.slots.emplace_back();
    slot = {SlotKind::kValue, is_number ? 0 : static_cast<uint32_t>(size), bytes.size()};
    if (bytes.size() > sizeof slot.bits) {
      slot.bits = arguments.long_values.size();
      arguments.long_values += bytes;
      continue;
    }
    PutBytes(reinterpret_cast<char*>(&slot.bits), bytes);
    uint64_t offset = 0;
    const auto* found =
        size == sizeof slot.bits ? references.FindMemory(slot.bits, offset) : nullptr;
    if (found == nullptr || !(*found)->addressed()) continue;
    Memory& memory = **found;
    slot = {SlotKind::kMemory, static_cast<uint32_t>(memory.id), memory.size, offset};
    AddUse(command, {&memory, offset, memory.size - offset, index, kAnyUse});
  }
}

void UseAccesses(References& references, Command& command, const rec::Enqueue& record) {
  for (const rec::Access& access : record.accesses) {
    if (command.uses.size() >= kMaxUses) break;
    uint64_t offset = access.offset;
    const std::shared_ptr<Memory>* found = references.FindMemory(access.memory, offset);
    if (found == nullptr) continue;
    Memory* const memory = found->get();
    offset = std::min(offset, memory->size);
    const uint64_t rest = memory->size - offset;
    const uint64_t size = access.size == 0 ? rest : std::min(access.size, rest);
    AddUse(command, {memory, offset, size, -1, static_cast<uint8_t>(access.mode & ~Use::kUnsure)});
  }
  const ApiInfo& call = InfoOf(record.api);
  if (!call.Has(ApiInfo::kFrees)) return;
  ForEachObject(call, record.values, [&](Handle address) {
    uint64_t offset = 0;
    const std::shared_ptr<Memory>* found = references.FindMemory(address, offset);
    if (found == nullptr || offset != 0 || !(*found)->addressed()) return;
    const std::shared_ptr<Memory> memory = *found;
    AddUse(command, {memory.get(), 0, memory->size, -1, 0});
    references.Release(*memory);
  });
}

}  // namespace clwatch
