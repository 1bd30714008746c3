#include "analysis/misuse/refusal.h"

#include <algorithm>
#include <numeric>

#include "analysis/misuse/build_log.h"
#include "analysis/model/mentions.h"
#include "analysis/opencl_c/kernel_signature.h"
#include "base/notation.h"
#include "base/printable.h"
#include "base/units.h"
#include "trace/schema/misuse.h"

namespace clwatch {
namespace {

std::string ExplainGroup(const Shape& shape, const rec::Failure& limits) {
  const std::vector<uint64_t>&local = shape.local, required = limits.required.ToVector();
  const std::string sizes = "local " + Dimensions(local);
  std::vector<uint64_t> padded = local;
  padded.resize(required.size(), 1);
  if (!required.empty() && (local.empty() || padded != required)) {
    return "its source requires local " + Dimensions(required) + ", and it got " +
           (local.empty() ? "none" : Dimensions(local));
  }
  const uint64_t items =
      std::accumulate(local.begin(), local.end(), uint64_t{1}, std::multiplies());
  if (items == 0) return sizes + " has a size of 0";
  for (const auto& [limit, whose] :
       {std::pair(limits.device_group, "the device"),
        std::pair(limits.kernel_group, "this kernel on this device")}) {
    if (limit == 0 || items <= limit) continue;
    return sizes + " is " + std::to_string(items) + " work-items, and " + whose + " allows " +
           std::to_string(limit);
  }
  for (size_t i = 0; i < std::min(local.size(), shape.global.size()); ++i) {
    const std::string size = "local size " + std::to_string(local[i]) +
                             (local.size() > 1 ? " in dimension " + std::to_string(i) : "");
    const uint64_t most = limits.most.At(i), global = shape.global[i];
    if (most != 0 && local[i] > most) return size + " is past the device's " + std::to_string(most);
    if (local[i] != 0 && global % local[i] != 0) {
      return size + (local[i] > global ? " is larger than" : " does not divide") +
             " the global size " + std::to_string(global);
    }
  }
  return "";
}

std::string ExplainLaunch(const Command& command, const rec::Failure& limits) {
  const Shape& shape = *command.shape;
  const std::vector<Arguments::Slot>& slots = command.arguments.slots;
  const auto unset = std::ranges::find(slots, Arguments::Kind::kUnset, &Arguments::Slot::kind);
  if (unset != slots.end()) {
    return "argument " + NameOfArgument(*shape.variant, command.arguments, unset - slots.begin()) +
           " was never set";
  }
  if (shape.global.empty()) return "it has no global size, or more than three dimensions";
  if (std::ranges::count(shape.global, 0) != 0)
    return "global " + Dimensions(shape.global) + " is empty";
  if (limits.device_local_memory != 0 && limits.local_memory > limits.device_local_memory) {
    return "it needs " + FormatSize(limits.local_memory) + " of local memory, and the device has " +
           FormatSize(limits.device_local_memory);
  }
  return limits.device_group != 0 ? ExplainGroup(shape, limits) : "";
}

std::string ExplainTransfer(const Command& command) {
  const uint64_t bytes = command.shape->bytes;
  if (command.uses.empty()) return "";
  if (bytes == 0) return "it moves no bytes";
  for (const Use& use : command.uses) {
    const Memory& memory = *use.memory;
    if (bytes > memory.size - use.offset) {
      return "it moves " + std::to_string(bytes) + " bytes, and " + NameOf(memory) + " has only " +
             std::to_string(memory.size - use.offset) +
             (use.offset != 0 ? " past that offset" : "");
    }
    const uint64_t bars =
        use.writes() ? rec::Memory::kHostMayNotWrite : rec::Memory::kHostMayNotRead;
    if (command.uses.size() == 1 && (memory.flags & bars) != 0) {
      return "the flags of " + NameOf(memory) + " do not let the host " +
             (use.writes() ? "write" : "read") + " it";
    }
    if (memory.context && command.queue->context && memory.context != command.queue->context) {
      return NameOf(memory) + " belongs to another context than " + Mention(*command.queue);
    }
  }
  const Use &from = command.uses.front(), &to = command.uses.back();
  const bool overlap = &from != &to && from.memory == to.memory &&
                       from.offset < to.offset + to.size && to.offset < from.offset + from.size;
  return overlap ? "its source and its target overlap" : "";
}

std::string ExplainArgument(const Process& process, const rec::SetArg& set) {
  const auto found = process.kernels.find(set.kernel);
  if (found == process.kernels.end()) return "";
  const Kernel& kernel = *found->second;
  const std::string of_kernel = " of kernel " + kernel.variant->name;
  const size_t count = kernel.arguments.slots.size();
  if (set.index >= count) {
    return "there is no argument " + std::to_string(set.index) + of_kernel + ", which has " +
           Counted(count, "argument");
  }
  std::string text =
      "argument " + NameOfArgument(*kernel.variant, kernel.arguments, set.index) + of_kernel;
  const std::vector<KernelParameter> parameters = ParametersOf(*kernel.variant, kernel.arguments);
  if (set.index < parameters.size()) {
    const KernelParameter& parameter = parameters[set.index];
    if (parameter.space == KernelParameter::Space::kLocal) {
      return text + " is local memory, which takes a size above 0 and no value";
    }
    const bool by_value = parameter.kind == KernelParameter::Kind::kValue;
    const uint64_t size = by_value ? parameter.number.size() : process.pointer_size;
    if (size != 0 && size != set.size) {
      text += " is " + (by_value ? "of type " + parameter.type : "a handle") + ", of " +
              FormatSize(size) + ", but";
    }
  }
  return text + " was given " + FormatSize(set.size);
}

std::string ExplainCreation(const Process& process, const Call& call) {
  constexpr size_t kMany = 16, kMaxText = 80;
  if (const auto errors = ReadBuildLog(Decode<rec::Failure>(call.failure).log, ""); !errors.empty())
    return "its program had failed to build: " + errors.front().Text();
  const auto alike = [&](const auto& object) {
    return object->api == call.api && !object->released();
  };
  const auto among = [&](const auto& table) {
    return std::ranges::count_if(table, [&](const auto& entry) { return alike(entry.second); });
  };
  const size_t live = std::ranges::count_if(process.queues, alike) + among(process.contexts) +
                      among(process.samplers);
  if (live >= kMany) return std::to_string(live) + " that it had made before were not released";
  size_t index = 0;
  for (const rec::Value& value : call.values()) {
    const std::string name(call.info().Parameter(index++));
    if (value.kind == rec::Value::Kind::kText)
      return name + " was \"" + Abridged(value.bytes, kMaxText) + "\"";
    if (name == "size" && value.number == 0) return "its size was 0";
  }
  return "";
}

}  // namespace

std::string_view NullOperand(const Call& call, const Command* command) {
  if (call.role == Role::kSetArg) return call.set_arg.kernel == 0 ? "kernel" : "";
  if (call.object && call.object->handle == 0) return call.info().Parameter(0);
  if (command != nullptr && !command->shape->global.empty() && !command->shape->variant)
    return "kernel";
  size_t index = 0;
  for (const rec::Value& value : call.values()) {
    if (value.kind == rec::Value::Kind::kHandle && value.number == 0)
      return call.info().Parameter(index);
    ++index;
  }
  return "";
}

std::string ExplainRefusal(const Process& process, const Call& call, const Command* command) {
  if (const std::string_view operand = NullOperand(call, command); !operand.empty()) {
    return "its " + std::string(operand) + " is null, or was never made";
  }
  if (call.role == Role::kSetArg) return ExplainArgument(process, call.set_arg);
  if (command == nullptr) return ExplainCreation(process, call);
  std::string why = command->shape->variant
                        ? ExplainLaunch(*command, Decode<rec::Failure>(call.failure))
                        : ExplainTransfer(*command);
  if (why.empty() && std::ranges::count(command->waits, Dependency{}) != 0) {
    return "its wait list has an event that is null, released or was never made";
  }
  return why;
}

}  // namespace clwatch
