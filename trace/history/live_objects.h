// The objects and tensors that are alive at the end of thinned history, each with the records that
// made it what it is.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "trace/history/command_totals.h"
#include "trace/history/kept_record.h"
#include "trace/history/tallies.h"
#include "trace/schema/records.h"

namespace clwatch {

class LiveObjects {
 public:
  struct Object {
    RecordType type{};  // Of its definition; kEnqueue for a command's event.
    uint64_t id = 0;
    KeptRef call;  // The call that made it; its builds, callbacks and last release hang here.
    std::vector<KeptRef> retains;
    std::map<uint32_t, KeptRef> args;
    KeptRef last_flush;
    Handle context = 0, device = 0;

    // Of a kernel. A program has the same, with its source and build as `identity`.
    CommandTotals::Kernel code;
    // Of memory that counts towards a level.
    Trends::Level* level = nullptr;
    uint64_t size = 0;
  };

  explicit LiveObjects(Trends& trends) : trends_(trends) {}

  // `call` is the one that it stands in, or null.
  void Define(KeptRef definition, const KeptRef* call);
  void AddEvent(Handle handle, const KeptRef& enqueue);
  void ForgetEvent(Handle handle, const KeptRef& enqueue);
  // Does what a call that has succeeded does to the objects that it works on.
  void Apply(const KeptRef& call);
  void SetArgument(const KeptRef& call, const rec::Return& result);
  void SetName(KeptRef name);
  void AddTensor(KeptRef tensor);
  void FreeTensor(Handle address, Nanos time);

  Object* Find(Handle handle);
  // Makes `record` need the object, if there is one.
  void Need(KeptRecord& record, Handle handle);

  const std::unordered_map<Handle, Object>& objects() const { return objects_; }
  void ForEachRecord(const std::function<void(const KeptRef&)>& visit) const;
  void ForEachTensor(const std::function<void(Handle, const KeptRecord&)>& visit) const;

 private:
  struct Tensor {
    KeptRef record;
    Trends::Level* level = nullptr;
    uint64_t size = 0;
  };

  // A cache of Find. Erase clears an entry, and comes before each insertion.
  struct Recent {
    Handle handle = 0;
    Object* object = nullptr;
  };

  Recent& RecentOf(Handle handle) { return recent_[Mixed(0, handle) % recent_.size()]; }
  void DefineKernel(const rec::Kernel& kernel, Object& object);
  void DefineMemory(const rec::Memory& memory, Object& object);
  void DefineProgram(const rec::Program& program, Object& object);
  void ApplyTo(Handle handle, const rec::Call& entry, const KeptRef& call);
  void Erase(Handle handle, Nanos time);
  void EraseContext(Handle context, Nanos time);

  Trends& trends_;
  std::unordered_map<Handle, Object> objects_;
  std::array<Recent, 256> recent_{};
  std::unordered_map<Handle, Tensor> tensors_;  // By address.
};

}  // namespace clwatch
