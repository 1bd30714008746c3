#include "analysis/tracking/references.h"

#include <algorithm>

namespace clwatch {
namespace {

constexpr size_t kMaxDevices = 1024, kMaxQueues = 4096, kMaxMemory = 250'000, kMaxOthers = 50'000;
constexpr size_t kMaxEvents = 400'000;
constexpr size_t kMaxRetired = 4096;

template <typename T>
std::shared_ptr<Object> Lookup(const ByHandle<T>& table, Handle handle) {
  const auto found = table.find(handle);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace

template <typename T>
bool References::Enter(ByHandle<T>& table, const std::shared_ptr<Object>& object, size_t limit) {
  // A handle can be in use again only if we missed its release.
  if (const std::shared_ptr<Object> replaced = Lookup(table, object->handle)) Release(*replaced);
  if (table.size() >= limit) return false;
  table[object->handle] = std::static_pointer_cast<T>(object);
  return true;
}

bool References::EnterMemory(const std::shared_ptr<Memory>& memory) {
  const bool fits = process_.memory.size() < kMaxMemory && !process_.memory.contains(memory->id);
  if (fits) process_.memory[memory->id] = memory;
  if (fits && memory->parent) ++memory->parent->holds;
  if (!memory->addressed()) return Enter(buffers_, memory, fits ? SIZE_MAX : 0);
  Free(memory->handle);
  if (fits) shared_memory_[memory->handle] = memory;
  if (fits) tensors_.OnAllocated(*memory);
  return fits;
}

void References::Add(const std::shared_ptr<Object>& object) {
  const auto list = [&object]<typename T>(std::vector<std::shared_ptr<T>>& all, size_t limit) {
    if (all.size() >= limit) return false;
    all.push_back(std::static_pointer_cast<T>(object));
    return true;
  };
  const bool entered = [&] {
    switch (object->type) {
      case Device::kType:
        return list(process_.devices, kMaxDevices);
      case Context::kType:
        return Enter(process_.contexts, object, kMaxOthers);
      case Queue::kType:
        return Enter(queues_, object, list(process_.queues, kMaxQueues) ? SIZE_MAX : 0);
      case Memory::kType:
        return EnterMemory(std::static_pointer_cast<Memory>(object));
      case Program::kType:
        return Enter(process_.programs, object, kMaxOthers);
      case Kernel::kType:
        if (!Enter(process_.kernels, object, kMaxOthers)) return false;
        kernels_[object->handle] = static_cast<Kernel*>(object.get());
        return true;
      case Sampler::kType:
        return Enter(process_.samplers, object, kMaxOthers);
      default:
        return true;
    }
  }();
  if (entered) return Tell(audience_.OnCreated, &Listener::OnCreated, *object);
  ++process_.untracked;
}

std::shared_ptr<Object> References::Find(ObjectType type, Handle handle, bool even_released) const {
  if (even_released) {
    if (std::shared_ptr<Object> live = Find(type, handle)) return live;
    const auto retired = retired_.find(handle);
    const auto object = retired == retired_.end() ? nullptr : retired->second.lock();
    return object && object->type == type ? object : nullptr;
  }
  switch (type) {
    case Device::kType: {
      const auto& all = process_.devices;
      const auto latest = std::ranges::find(all.rbegin(), all.rend(), handle, &Device::handle);
      return latest == all.rend() ? nullptr : *latest;
    }
    case Context::kType:
      return Lookup(process_.contexts, handle);
    case Queue::kType:
      return Lookup(queues_, handle);
    case Memory::kType:
      return Lookup(buffers_, handle);
    case Program::kType:
      return Lookup(process_.programs, handle);
    case Kernel::kType:
      return Lookup(process_.kernels, handle);
    case Sampler::kType:
      return Lookup(process_.samplers, handle);
    default:
      return nullptr;
  }
}

const std::shared_ptr<Queue>& References::FindOrInventQueue(Handle handle, Api used_by) {
  if (last_queue_ && last_queue_->handle == handle && !last_queue_->released()) return last_queue_;
  last_queue_ = Find<Queue>(handle);
  if (last_queue_ || process_.queues.size() >= kMaxQueues) return last_queue_;
  last_queue_ = std::make_shared<Queue>(Queue{{Queue::kType, 0, handle, process_.now, used_by}});
  last_queue_->device = std::make_shared<Device>();
  Add(last_queue_);
  return last_queue_;
}

void References::Apply(const Call& by, Handle handle) {
  const ApiInfo& call = by.info();
  const bool retains = call.role == Role::kRetain;
  if (call.role == Role::kFree) return Free(handle);
  if (call.object == ObjectType::kEvent) {
    if (!retains) return ReleaseEvent(handle);
    const auto event = process_.events.find(handle);
    if (event != process_.events.end()) ++event->second.references;
  } else if (const auto object = Find(call.object, handle); object && !object->As<Device>()) {
    if (!retains && object->references == 1) {
      object->release_stack = by.stack;
      return Release(*object);
    }
    object->references += retains ? 1 : -1;
  }
}

Kernel* References::FindKernel(Handle handle) {
  Kernel* const* known = kernels_.Find(handle);
  return known != nullptr ? *known : nullptr;
}

const std::shared_ptr<Memory>* References::FindMemory(Handle handle, uint64_t& offset) const {
  if (!buffers_.empty()) {
    if (const auto found = buffers_.find(handle); found != buffers_.end()) return &found->second;
  }
  const auto [address, memory] = shared_memory_.Around(handle).at_or_before;
  if (memory == nullptr || handle - address >= (*memory)->size) return nullptr;
  offset += handle - address;
  return memory;
}

Dependency References::FindEvent(Handle handle) const {
  const auto found = process_.events.find(handle);
  return found == process_.events.end() ? Dependency{} : found->second.source;
}

size_t References::ForgetSpentEvents() {
  return std::erase_if(process_.events, [this](const auto& entry) {
    const Dependency& old = entry.second.source;
    return old.user ? old.user->set : process_.commands.Find(old.command) == nullptr;
  });
}

void References::AddEvent(Handle handle, const Call& call, Dependency source) {
  auto& events = process_.events;
  if (events.size() >= kMaxEvents) {
    // So many are a leak.
    process_.untracked += ForgetSpentEvents();
    if (events.size() >= kMaxEvents * 3 / 4) {
      process_.untracked += events.size();
      events.clear();
    }
  }
  const auto [entry, added] = events.try_emplace(handle);
  if (!added) Tell(audience_.OnEventReleased, &Listener::OnEventReleased, entry->second);
  const Queue* queue = call.On<Queue>();
  const auto context = static_cast<uint32_t>(queue && queue->context ? queue->context->id : 0);
  entry->second = {std::move(source), process_.now, call.stack, 1, call.api, context, handle};
  Tell(audience_.OnEventCreated, &Listener::OnEventCreated, entry->second);
}

void References::ReleaseEvent(Handle handle) {
  const auto found = process_.events.find(handle);
  if (found == process_.events.end() || --found->second.references != 0) return;
  const Event event = std::move(found->second);
  process_.events.erase(found);
  Tell(audience_.OnEventReleased, &Listener::OnEventReleased, event);
  if (event.source.user) Release(*event.source.user);
}

void References::Release(Object& object) {
  if (object.released()) return;
  object.references = 0;
  const auto retire = [&](auto& table) {
    if (retired_.size() >= kMaxRetired) {
      std::erase_if(retired_, [](const auto& entry) { return entry.second.expired(); });
      if (retired_.size() >= kMaxRetired / 2) retired_.clear();
    }
    retired_[object.handle] = Lookup(table, object.handle);
    table.erase(object.handle);
  };
  switch (object.type) {
    case Context::kType:
      retire(process_.contexts);
      break;
    case Program::kType:
      retire(process_.programs);
      break;
    case Queue::kType:
      queues_.erase(object.handle);
      break;
    case Memory::kType:
      if (Lookup(buffers_, object.handle).get() == &object) {
        buffers_.erase(object.handle);
      } else {
        shared_memory_.Erase(object.handle);
        tensors_.OnReleased(static_cast<const Memory&>(object));
      }
      break;
    case Kernel::kType:
      kernels_.Erase(object.handle);
      process_.kernels.erase(object.handle);
      break;
    case Sampler::kType:
      process_.samplers.erase(object.handle);
      break;
    default:
      break;
  }
  Tell(audience_.OnReleased, &Listener::OnReleased, object);
  if (object.holds == 0) Destroy(object);
}

void References::ReleaseWithAll(const std::shared_ptr<Context>& context) {
  std::vector<std::shared_ptr<Object>> held;
  for (const auto& [id, memory] : process_.memory) {
    if (memory->context == context && !memory->parent && memory->kind != rec::Memory::Kind::kBuffer)
      held.push_back(memory);
  }
  std::ranges::sort(held, {}, &Object::id);
  for (const auto& queue : process_.queues) {
    if (queue->context == context) held.push_back(queue);
  }
  for (const auto& object : held) Release(*object);
  Release(*context);
}

void References::Free(Handle address) {
  const std::shared_ptr<Memory>* found = shared_memory_.Find(address);
  if (found == nullptr) return;
  const std::shared_ptr<Memory> memory = *found;
  Release(*memory);
  if (memory->destroyed) return;
  freed_in_use_[memory.get()] = memory;
  Destroy(*memory);
}

void References::DropHold(Object& object) {
  if (--object.holds != 0 || !object.released()) return;
  if (object.destroyed) {
    freed_in_use_.erase(&object);
  } else {
    Destroy(object);
  }
}

void References::Destroy(Object& object) {
  object.destroyed = true;
  std::shared_ptr<Object> keep;
  if (object.type == Memory::kType) {
    keep = std::move(process_.memory.extract(object.id).mapped());
  } else if (object.type == Queue::kType) {
    const auto found = std::ranges::find(process_.queues, &object, &std::shared_ptr<Queue>::get);
    keep = *found;
    process_.queues.erase(found);
  }
  Tell(audience_.OnDestroyed, &Listener::OnDestroyed, object);
  const auto* memory = object.As<Memory>();
  if (memory != nullptr && memory->parent) DropHold(*memory->parent);
}

}  // namespace clwatch
