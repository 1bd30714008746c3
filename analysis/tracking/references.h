// Finds objects and events by handle, counts the references to them, and ends their lives.
#pragma once

#include <memory>
#include <unordered_map>

#include "analysis/tracking/audience.h"
#include "analysis/tracking/tensors.h"
#include "base/address_map.h"
#include "base/flat_map.h"

namespace clwatch {

class References : ModelWriter {
 public:
  explicit References(const ModelWriter& writer) : ModelWriter(writer) {}

  // Enters a new object, if there is room for it.
  void Add(const std::shared_ptr<Object>& object);
  void AddEvent(Handle handle, const Call& call, Dependency source);

  // Null if there is none. With `even_released`, also one that the driver keeps for others.
  std::shared_ptr<Object> Find(ObjectType type, Handle handle, bool even_released = false) const;
  template <typename T>
  std::shared_ptr<T> Find(Handle handle, bool even_released = false) const {
    return std::static_pointer_cast<T>(Find(T::kType, handle, even_released));
  }
  Kernel* FindKernel(Handle handle);
  // Also by address: `offset` grows by how far into a shared allocation the handle points.
  const std::shared_ptr<Memory>* FindMemory(Handle handle, uint64_t& offset) const;
  Dependency FindEvent(Handle handle) const;
  // See Queue. Null if there are too many.
  const std::shared_ptr<Queue>& FindOrInventQueue(Handle handle, Api used_by);

  // Those that can no longer hold anything up go, without a hook. Returns how many.
  size_t ForgetSpentEvents();

  // Does to an object what a retain, release or free does.
  void Apply(const Call& by, Handle handle);
  // The program's last reference goes. The caller keeps `object` alive.
  void Release(Object& object);
  // The context is destroyed, and so are its queues and its memory.
  void ReleaseWithAll(const std::shared_ptr<Context>& context);
  // A command or another object needs it no longer. This may free `object`.
  void DropHold(Object& object);

  TensorTracker& tensors() { return tensors_; }

 private:
  template <typename T>
  bool Enter(ByHandle<T>& table, const std::shared_ptr<Object>& object, size_t limit);
  bool EnterMemory(const std::shared_ptr<Memory>& memory);
  void ReleaseEvent(Handle handle);
  void Free(Handle address);
  void Destroy(Object& object);

  TensorTracker tensors_{*this};
  // Objects that are not released, beside the tables of the model.
  ByHandle<Queue> queues_;
  ByHandle<Memory> buffers_;
  AddressMap<std::shared_ptr<Memory>> shared_memory_;
  FlatMap<Kernel*> kernels_;  // An index of Process::kernels.
  // Released contexts and programs. The driver keeps them for the objects made from them, and a
  // program can get their handles back by asking those.
  std::unordered_map<Handle, std::weak_ptr<Object>> retired_;
  // Shared memory that was freed while commands still point to it.
  std::unordered_map<const Object*, std::shared_ptr<Memory>> freed_in_use_;

  std::shared_ptr<Queue> last_queue_;  // The latest that was looked up.
};

}  // namespace clwatch
