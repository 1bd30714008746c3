// Definitions of objects.
#include <algorithm>

#include "analysis/tracking/tracker.h"

namespace clwatch {
namespace {

constexpr size_t kMaxDevices = 1024;
constexpr size_t kMaxQueues = 4096;
constexpr size_t kMaxMemory = 250'000;
constexpr size_t kMaxOthers = 50'000;
constexpr size_t kMaxLinked = 1024;
constexpr size_t kMaxOptions = 65536;
// Far beyond any device, and small enough that the sizes of all live objects can be summed.
constexpr uint64_t kMaxSize = uint64_t{1} << 45;

bool IsAddressed(rec::Memory::Kind kind) {
  return kind == rec::Memory::Kind::kSvm || kind == rec::Memory::Kind::kHostUsm;
}

}  // namespace

template <typename T>
std::shared_ptr<T> Tracker::NewObject(const Record& record, Handle handle) {
  auto object = std::make_shared<T>();
  object->type = T::kType;
  object->id = record.id;
  object->handle = handle;
  object->created = process_.now;
  if (Call* call = InnermostCall(record.thread)) {
    object->api = call->api;
    object->stack = call->stack;
    call->made = object;
  }
  return object;
}

template <typename T>
void Tracker::Register(ByHandle<T>& table, const std::shared_ptr<T>& object, size_t limit) {
  // A handle can be in use again only if we missed its release.
  if (const auto old = table.find(object->handle); old != table.end()) {
    const std::shared_ptr<T> replaced = old->second;
    Release(*replaced);
  }
  if (table.size() >= limit) {
    ++process_.untracked;
    return;
  }
  table[object->handle] = object;
  Tell(audience_.OnCreated, &Listener::OnCreated, *object);
}

template <typename T>
std::shared_ptr<T> Tracker::FindEvenIfReleased(const ByHandle<T>& table, Handle handle) const {
  if (const auto found = table.find(handle); found != table.end()) return found->second;
  const auto retired = retired_.find(handle);
  const auto object = retired == retired_.end() ? nullptr : retired->second.lock();
  return object && object->type == T::kType ? std::static_pointer_cast<T>(object) : nullptr;
}

std::shared_ptr<Device> Tracker::FindDevice(Handle handle) const {
  for (auto it = process_.devices.rbegin(); it != process_.devices.rend(); ++it) {
    if ((*it)->handle == handle) return *it;
  }
  return nullptr;
}

void Tracker::DefineDevice(const Record& record) {
  if (process_.devices.size() >= kMaxDevices) return;
  const auto definition = record.As<rec::Device>();
  const auto device = NewObject<Device>(record, definition.handle);
  device->name = definition.name;
  device->vendor = definition.vendor;
  device->version = definition.version;
  device->driver_version = definition.driver_version;
  device->platform = definition.platform;
  device->pci = definition.pci;
  device->key = definition.key;
  device->device_type = definition.type;
  device->memory = definition.memory;
  device->max_allocation = definition.max_allocation;
  device->compiles_at_launch = definition.platform.starts_with("Portable Computing Language");
  process_.devices.push_back(device);
  Tell(audience_.OnCreated, &Listener::OnCreated, *device);
}

void Tracker::DefineContext(const Record& record) {
  const auto definition = record.As<rec::Context>();
  const auto context = NewObject<Context>(record, definition.handle);
  size_t listed = 0;
  for (const Handle handle : definition.devices) {
    if (++listed > kMaxDevices) break;
    if (auto device = FindDevice(handle)) context->devices.push_back(std::move(device));
  }
  Register(process_.contexts, context, kMaxOthers);
}

void Tracker::DefineQueue(const Record& record) {
  const auto definition = record.As<rec::Queue>();
  const auto old = queues_.find(definition.handle);
  if (old != queues_.end() && old->second->id == record.id) {
    old->second->out_of_order = definition.out_of_order;
    old->second->properties = definition.properties;
    return;
  }
  const auto queue = NewObject<Queue>(record, definition.handle);
  queue->context = FindEvenIfReleased(process_.contexts, definition.context);
  queue->device = FindDevice(definition.device);
  if (!queue->device) queue->device = std::make_shared<Device>();
  queue->out_of_order = definition.out_of_order;
  queue->properties = definition.properties;
  const bool fits = process_.queues.size() < kMaxQueues;
  if (fits) process_.queues.push_back(queue);
  Register(queues_, queue, fits ? SIZE_MAX : 0);
}

const std::shared_ptr<Queue>& Tracker::FindOrInventQueue(Handle handle) {
  if (last_queue_ && last_queue_->handle == handle && !last_queue_->released()) return last_queue_;
  if (const auto found = queues_.find(handle); found != queues_.end()) {
    return last_queue_ = found->second;
  }
  last_queue_.reset();
  if (process_.queues.size() >= kMaxQueues) return last_queue_;
  const auto queue = std::make_shared<Queue>();
  queue->type = Queue::kType;
  queue->handle = handle;
  queue->created = process_.now;
  queue->device = std::make_shared<Device>();
  process_.queues.push_back(queue);
  Register(queues_, queue, SIZE_MAX);
  return last_queue_ = queue;
}

void Tracker::DefineMemory(const Record& record) {
  const auto definition = record.As<rec::Memory>();
  const auto memory = NewObject<Memory>(record, definition.handle);
  memory->kind = definition.kind;
  memory->context = FindEvenIfReleased(process_.contexts, definition.context);
  if (definition.device != 0) memory->device = FindDevice(definition.device);
  memory->size = definition.size;
  memory->flags = definition.flags;
  memory->image = definition.image;
  if (const auto parent = buffers_.find(definition.parent); parent != buffers_.end()) {
    const std::shared_ptr<Memory>& direct = parent->second;
    memory->parent = direct->parent ? direct->parent : direct;
    memory->offset = std::min(direct->offset + std::min(definition.offset, kMaxSize), kMaxSize);
    if (!memory->context) memory->context = direct->context;
  }
  if (definition.handle == 0) return;
  memory->size = std::min(memory->size, kMaxSize);

  const bool fits = process_.memory.size() < kMaxMemory && !process_.memory.contains(record.id);
  if (fits) {
    process_.memory[record.id] = memory;
    if (memory->parent) ++memory->parent->holds;
  }
  if (!IsAddressed(memory->kind)) return Register(buffers_, memory, fits ? SIZE_MAX : 0);
  Free(definition.handle);
  if (!fits) {
    ++process_.untracked;
    return;
  }
  shared_memory_[definition.handle] = memory;
  Tell(audience_.OnCreated, &Listener::OnCreated, *memory);
}

void Tracker::DefineProgram(const Record& record) {
  const auto definition = record.As<rec::Program>();
  const auto program = NewObject<Program>(record, definition.handle);
  program->context = FindEvenIfReleased(process_.contexts, definition.context);

  // A linked program is built with the options of its parts, and then those of the link.
  std::string& options = program->build_options;
  const auto add_options = [&options](std::string_view more) {
    if (options.size() > kMaxOptions || options.find(more) != std::string::npos) return;
    options.append(options.empty() ? "" : " ").append(more);
  };
  std::vector<std::shared_ptr<const Source>> inputs;
  for (const Handle handle : definition.inputs) {
    const auto input = FindEvenIfReleased(process_.programs, handle);
    if (!input || inputs.size() == kMaxLinked) continue;
    inputs.push_back(input->source);
    add_options(input->build_options);
  }
  const Call* call = InnermostCall(record.thread);
  if (call != nullptr && call->role == Role::kBuild) add_options(call->values().At(3).bytes);

  program->source = catalog_.InternSource(definition, std::move(inputs));
  Register(process_.programs, program, kMaxOthers);
}

void Tracker::DefineKernel(const Record& record) {
  const auto definition = record.As<rec::Kernel>();
  const auto kernel = NewObject<Kernel>(record, definition.handle);
  kernel->program = FindEvenIfReleased(process_.programs, definition.program);
  const Kernel* original =
      definition.cloned_from != 0 ? FindKernel(definition.cloned_from) : nullptr;
  if (original != nullptr) {
    kernel->program = original->program;
    kernel->variant = original->variant;
    kernel->arguments = original->arguments;
    kernel->bound = original->bound;
  } else {
    kernel->variant = catalog_.InternVariant(kernel->program.get(), definition.name);
    kernel->arguments.slots.resize(std::min(definition.arg_count, kMaxArguments));
    kernel->bound.resize(kernel->arguments.slots.size());
  }
  Register(process_.kernels, kernel, kMaxOthers);
}

void Tracker::DefineSampler(const Record& record) {
  const auto definition = record.As<rec::Sampler>();
  const auto sampler = NewObject<Sampler>(record, definition.handle);
  sampler->normalized = definition.normalized;
  sampler->addressing = definition.addressing;
  sampler->filter = definition.filter;
  Register(process_.samplers, sampler, kMaxOthers);
}

void Tracker::DefineUserEvent(const Record& record) {
  const Handle handle = record.As<rec::UserEvent>().handle;
  const auto user = NewObject<UserEvent>(record, handle);
  Tell(audience_.OnCreated, &Listener::OnCreated, *user);
  const Call* call = InnermostCall(record.thread);
  AddEvent(handle, call != nullptr ? *call : Call{}, {0, user});
}

}  // namespace clwatch
