#include "trace/history/live_objects.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "trace/schema/labels.h"
#include "trace/schema/tensors.h"

namespace clwatch {

LiveObjects::Object* LiveObjects::Find(Handle handle) {
  Recent& recent = RecentOf(handle);
  if (recent.handle == handle) return recent.object;
  const auto found = objects_.find(handle);
  recent = {handle, found == objects_.end() ? nullptr : &found->second};
  return recent.object;
}

void LiveObjects::Need(KeptRecord& record, Handle handle) {
  const Object* object = Find(handle);
  if (object && object->call.get() != &record) record.needs.push_back(object->call);
}

void LiveObjects::Define(KeptRef definition, const KeptRef* call) {
  const Record record = definition->View();
  const auto handle = Decode<Handle>(record.payload);
  if (record.type == RecordType::kContext && record.As<rec::Context>().devices.empty() &&
      Find(handle)) {
    return EraseContext(handle, record.time);
  }
  Object object{record.type, record.id, call ? *call : definition};
  if (call) object.call->needs.push_back(definition);
  switch (record.type) {
    case RecordType::kKernel:
      DefineKernel(record.As<rec::Kernel>(), object);
      break;
    case RecordType::kMemory:
      DefineMemory(record.As<rec::Memory>(), object);
      break;
    case RecordType::kProgram:
      DefineProgram(record.As<rec::Program>(), object);
      break;
    case RecordType::kQueue:
      object.context = record.As<rec::Queue>().context;
      Need(*object.call, object.context);
      break;
    case RecordType::kContext:
      object.device = record.As<rec::Context>().devices.At(0);
      break;
    default:
      break;
  }
  if (handle == 0) return;
  Erase(handle, record.time);
  if (object.level) {
    object.level->Raise(object.size);
    object.level->Plot(record.time);
  }
  objects_[handle] = std::move(object);
}

void LiveObjects::DefineKernel(const rec::Kernel& kernel, Object& object) {
  KeptRecord& call = *object.call;
  Need(call, kernel.program);
  Need(call, kernel.cloned_from);
  for (const rec::GraphNode& launch : kernel.nodes) Need(call, launch.kernel);
  if (const Object* original = Find(kernel.cloned_from)) {
    for (const auto& [index, arg] : original->args) call.needs.push_back(arg);
    object.code = original->code;
  } else {
    if (const Object* program = Find(kernel.program)) object.code = program->code;
    // Each definition of a graph is new work, whatever its name.
    object.code.identity =
        Mixed(Mixed(object.code.identity, Hash(kernel.name)), kernel.is_graph ? object.id : 0);
    if (kernel.is_graph) object.code.program = object.code.identity;
    object.code.program_size += kernel.nodes.bytes.size() + kernel.captured.bytes.size();
  }
  object.code.id = object.id;
  object.code.definition = object.call;
}

void LiveObjects::DefineMemory(const rec::Memory& memory, Object& object) {
  Need(*object.call, memory.parent);
  Need(*object.call, memory.context);
  if (memory.kind != rec::Memory::Kind::kBuffer && memory.parent == 0)
    object.context = memory.context;
  if (memory.parent != 0 || !rec::TakesDeviceMemory(memory.kind)) return;
  const Object* context = Find(memory.context);
  const Handle device = memory.device == 0 && context ? context->device : memory.device;
  object.level = &trends_.Of(rec::Trend::Of::kDeviceMemory, device);
  object.size = memory.size;
}

void LiveObjects::DefineProgram(const rec::Program& program, Object& object) {
  object.code.program = program.hash != 0 ? program.hash : Hash(program.content);
  object.code.program_size = program.content.size() + program.origin.bytes.size();
  for (const Handle handle : program.inputs) {
    Need(*object.call, handle);
    if (const Object* input = Find(handle)) {
      object.code.program = Mixed(object.code.program, input->code.identity);
      object.code.program_size += input->code.program_size;
    }
  }
  object.code.identity = object.code.program;
}

void LiveObjects::Erase(Handle handle, Nanos time) {
  RecentOf(handle) = {};
  const auto entry = objects_.extract(handle);
  if (!entry || !entry.mapped().level) return;
  entry.mapped().level->Lower(entry.mapped().size);
  entry.mapped().level->Plot(time);
}

void LiveObjects::EraseContext(Handle context, Nanos time) {
  std::vector<Handle> held{context};
  for (const auto& [handle, object] : objects_) {
    if (object.context == context) held.push_back(handle);
  }
  for (const Handle handle : held) Erase(handle, time);
}

void LiveObjects::AddEvent(Handle handle, const KeptRef& enqueue) {
  Erase(handle, enqueue->time);
  objects_[handle] = {RecordType::kEnqueue, 0, enqueue};
}

void LiveObjects::ForgetEvent(Handle handle, const KeptRef& enqueue) {
  const Object* event = Find(handle);
  if (event && event->call == enqueue) Erase(handle, enqueue->time);
}

void LiveObjects::Apply(const KeptRef& call) {
  const auto entry = Decode<rec::Call>(call->payload);
  ForEachObject(InfoOf(entry.api), entry.values,
                [&](Handle handle) { ApplyTo(handle, entry, call); });
}

void LiveObjects::ApplyTo(Handle handle, const rec::Call& entry, const KeptRef& call) {
  // A program may build again, or set a callback, at every step. Past this the latest is replaced.
  constexpr size_t kMaxChanges = 64;
  Object* object = Find(handle);
  if (!object) return;
  const ApiInfo& info = InfoOf(entry.api);
  std::vector<KeptRef>& needs = object->call->needs;
  switch (info.role) {
    case Role::kRetain:
      return object->retains.push_back(call);
    case Role::kRelease:
    case Role::kFree:
      if (!object->retains.empty()) return object->retains.pop_back();
      needs.push_back(call);
      return Erase(handle, call->time);
    case Role::kFlush:
      object->last_flush = call;
      return;
    case Role::kBuild:
      object->code.identity = Mixed(object->code.program, Hash(entry.values.At(info.detail).bytes));
      [[fallthrough]];
    case Role::kSetUserEvent:
    case Role::kSetCallback:
      if (needs.size() >= kMaxChanges && needs.back()->type == RecordType::kCall &&
          Decode<Api>(needs.back()->payload) == entry.api) {
        needs.pop_back();
      }
      return needs.push_back(call);
    default:
      return;
  }
}

void LiveObjects::SetArgument(const KeptRef& call, const rec::Return& result) {
  const auto set = Decode<rec::SetArg>(call->payload);
  if (Handle named = 0; result.data.size() <= sizeof named) {
    result.data.copy(reinterpret_cast<char*>(&named), sizeof named);
    Need(*call, named);
  }
  if (Object* kernel = Find(set.kernel)) kernel->args[set.index] = call;
}

void LiveObjects::SetName(KeptRef name) {
  if (Object* memory = Find(name->View().As<rec::Name>().memory)) memory->args[0] = std::move(name);
}

void LiveObjects::AddTensor(KeptRef tensor) {
  const auto made = tensor->View().As<rec::Tensor>();
  Tensor& entry = tensors_[made.address];
  if (entry.level) entry.level->Lower(entry.size);
  entry = {std::move(tensor), &trends_.Of(rec::Trend::Of::kTensors, made.device), made.size};
  entry.level->Raise(made.size);
  entry.level->Plot(entry.record->time);
}

void LiveObjects::FreeTensor(Handle address, Nanos time) {
  const auto entry = tensors_.extract(address);
  if (!entry) return;
  entry.mapped().level->Lower(entry.mapped().size);
  entry.mapped().level->Plot(time);
}

void LiveObjects::ForEachRecord(const std::function<void(const KeptRef&)>& visit) const {
  for (const auto& [address, tensor] : tensors_) visit(tensor.record);
  for (const auto& [handle, object] : objects_) {
    visit(object.call);
    visit(object.last_flush);
    std::ranges::for_each(object.retains, visit);
    for (const auto& [index, arg] : object.args) visit(arg);
  }
}

void LiveObjects::ForEachTensor(const std::function<void(Handle, const KeptRecord&)>& visit) const {
  for (const auto& [address, tensor] : tensors_) visit(address, *tensor.record);
}

}  // namespace clwatch
