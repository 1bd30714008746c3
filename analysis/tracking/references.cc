// Finding objects by handle, and the end of their lives.
#include <algorithm>

#include "analysis/tracking/tracker.h"

namespace clwatch {
namespace {

constexpr size_t kMaxEvents = 400'000;
constexpr size_t kMaxRetired = 4096;

template <typename T>
std::shared_ptr<Object> Lookup(const ByHandle<T>& table, Handle handle) {
  const auto found = table.find(handle);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace

std::shared_ptr<Object> Tracker::FindSubject(Api api, Handle handle) const {
  switch (api) {
    case Api::clRetainEvent:
    case Api::clReleaseEvent:
    case Api::clRetainDevice:
    case Api::clReleaseDevice:
    case Api::clLinkProgram:
      return nullptr;
    case Api::clRetainContext:
    case Api::clReleaseContext:
      return Lookup(process_.contexts, handle);
    case Api::clRetainCommandQueue:
    case Api::clReleaseCommandQueue:
      return Lookup(queues_, handle);
    case Api::clRetainProgram:
    case Api::clReleaseProgram:
    case Api::clBuildProgram:
    case Api::clCompileProgram:
      return Lookup(process_.programs, handle);
    case Api::clRetainKernel:
    case Api::clReleaseKernel:
      return Lookup(process_.kernels, handle);
    case Api::clRetainSampler:
    case Api::clReleaseSampler:
      return Lookup(process_.samplers, handle);
    default:
      return Lookup(buffers_, handle);
  }
}

Kernel* Tracker::FindKernel(Handle handle) {
  if (last_kernel_ != nullptr && last_kernel_->handle == handle) return last_kernel_;
  const auto found = process_.kernels.find(handle);
  return found == process_.kernels.end() ? nullptr : last_kernel_ = found->second.get();
}

const std::shared_ptr<Memory>* Tracker::FindMemory(Handle handle, uint64_t& offset) const {
  if (const auto found = buffers_.find(handle); found != buffers_.end()) return &found->second;
  const auto after = shared_memory_.upper_bound(handle);
  if (after == shared_memory_.begin()) return nullptr;
  const auto& [address, memory] = *std::prev(after);
  if (handle - address >= memory->size) return nullptr;
  offset += handle - address;
  return &memory;
}

Dependency Tracker::FindEvent(Handle handle) const {
  const auto found = process_.events.find(handle);
  return found == process_.events.end() ? Dependency{} : found->second.source;
}

void Tracker::AddEvent(Handle handle, const Call& call, Dependency source) {
  auto& events = process_.events;
  if (events.size() >= kMaxEvents) {
    // So many are a leak. Those that can no longer hold anything up make room, without a hook.
    process_.untracked += std::erase_if(events, [this](const auto& entry) {
      const Dependency& old = entry.second.source;
      return old.user ? old.user->set : process_.commands.Find(old.command) == nullptr;
    });
    if (events.size() >= kMaxEvents * 3 / 4) {
      process_.untracked += events.size();
      events.clear();
    }
  }
  const auto [entry, added] = events.try_emplace(handle);
  if (!added) Tell(audience_.OnEventReleased, &Listener::OnEventReleased, entry->second);
  entry->second = {std::move(source), process_.now, call.stack, 1, call.api};
  Tell(audience_.OnEventCreated, &Listener::OnEventCreated, entry->second);
}

void Tracker::ReleaseEvent(Handle handle) {
  const auto found = process_.events.find(handle);
  if (found == process_.events.end() || --found->second.references != 0) return;
  const Event event = std::move(found->second);
  process_.events.erase(found);
  Tell(audience_.OnEventReleased, &Listener::OnEventReleased, event);
  if (event.source.user) Release(*event.source.user);
}

// The caller keeps `object` alive.
void Tracker::Release(Object& object) {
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
        shared_memory_.erase(object.handle);
      }
      break;
    case Kernel::kType:
      last_kernel_ = nullptr;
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

void Tracker::Free(Handle address) {
  const auto found = shared_memory_.find(address);
  if (found == shared_memory_.end()) return;
  const std::shared_ptr<Memory> memory = found->second;
  Release(*memory);
  if (memory->destroyed) return;
  freed_in_use_[memory.get()] = memory;
  Destroy(*memory);
}

// This may free `object`.
void Tracker::DropHold(Object& object) {
  if (--object.holds != 0 || !object.released()) return;
  if (object.destroyed) {
    freed_in_use_.erase(&object);
  } else {
    Destroy(object);
  }
}

// This may free `object`.
void Tracker::Destroy(Object& object) {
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
