#include "shim/cuda/functions.h"

#include "shim/cuda/handlers.h"
#include "shim/stacks/stack_memo.h"
#include "shim/stacks/stacks.h"

namespace clwatch::shim::cuda {
namespace {

constexpr size_t kMaxParameters = 256;

// CUDA's handle is of a function or of a kernel, and only the right family of calls takes it.
void Describe(Invocation& call, void* handle, bool stub, Function& function) {
  const Library& library = call.library;
  const char* name = nullptr;
  if (const auto ask = library.hip_name_of[stub]; ask && function.name.empty()) {
    name = ask(handle, call.stream ? call.stream->handle() : nullptr);
  }
  size_t family = 0;
  while (family < 2 && !(library.name_of[family] && library.name_of[family](&name, handle) == 0))
    ++family;
  if (name) function.name = name;
  if (function.name.empty()) function.name = "(unnamed)";
  if (family == 2 || !library.parameter_of[family]) return;

  // This may load the kernel's module, and so wait for the device: it must be seen as a call.
  const Packer<rec::Value> values{{rec::Value::Kind::kAddress, ToHandle(handle)}};
  Write(rec::Call{Api::cuFuncGetParamInfo, CaptureStack(), values});
  for (size_t offset = 0, size = 0; function.parameters.size() < kMaxParameters;) {
    if (library.parameter_of[family](handle, function.parameters.size(), &offset, &size) != 0)
      break;
    function.parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
  }
  Write(rec::Return{});
}

}  // namespace

uint32_t Function::Resident(const Runtime& runtime, void* handle, uint32_t threads,
                            uint32_t shared_bytes) const {
  const uint64_t sizes = uint64_t{shared_bytes << 11 | threads} << 32;
  for (std::atomic<uint64_t>& entry : residents) {
    uint64_t known = entry.load(std::memory_order_relaxed);
    if (known == 0) entry = known = sizes | runtime.Resident(handle, threads, shared_bytes);
    if (known >> 32 == sizes >> 32) return static_cast<uint32_t>(known);
  }
  return 0;
}

const Function& Functions::Use(Invocation& call, void* handle, bool stub) {
  std::unique_lock lock(mutex_);
  auto& recent = recent_[MixInto(0, ToHandle(handle)) % recent_.size()];
  if (recent.first == handle && recent.second) [[likely]] {
    return *recent.second;
  }
  const auto known = by_handle_.find(handle);
  if (known != by_handle_.end() && known->second->defined) {
    recent = {handle, known->second.get()};
    return *known->second;
  }
  std::unique_ptr<Function> fresh(known != by_handle_.end()
                                      ? new Function{known->second->module, known->second->name}
                                      : new Function);
  lock.unlock();
  if (handle) Describe(call, handle, stub, *fresh);
  fresh->defined = true;
  call.table.NoticeLibraries();

  lock.lock();
  std::unique_ptr<Function>& entry = by_handle_[handle];
  if (entry && entry->defined) return *entry;
  auto before = doubtful_.extract(handle);
  if (before && before.mapped()->name == fresh->name && fresh->module == 0)
    return *(entry = std::move(before.mapped()));
  if (before) std::ignore = before.mapped().release();
  call.call.Define(rec::Kernel{ToHandle(handle), fresh->module, fresh->name,
                               static_cast<uint32_t>(fresh->parameters.size())});
  return *(entry = std::move(fresh));
}

void Functions::Name(void* handle, Handle module, const char* name) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Function>& entry = by_handle_[handle];
  if (!entry) entry.reset(new Function{module, name});
}

void Functions::Unload(Handle module) {
  const std::lock_guard lock(mutex_);
  recent_ = {};
  for (auto next = by_handle_.begin(); next != by_handle_.end();) {
    const auto entry = next++;
    if (entry->second->module == 0) {
      doubtful_[entry->first] = std::move(entry->second);
      by_handle_.erase(entry);
    } else if (entry->second->module == module) {
      by_handle_.erase(entry);
    }
  }
}

void Functions::Doubt() {
  const std::lock_guard lock(mutex_);
  for (auto& [handle, function] : by_handle_) {
    if (function->defined) doubtful_[handle] = std::move(function);
  }
  by_handle_.clear();
  recent_ = {};
}

void Grid::Set(const std::array<uint32_t, 3>& outer, const std::array<uint32_t, 3>& block,
               bool in_blocks) {
  size_t count = 3;
  while (count > 1 && outer[count - 1] == 1 && block[count - 1] == 1) --count;
  for (size_t i = 0; i < count; ++i) {
    global.Add(uint64_t{outer[i]} * (in_blocks ? block[i] : 1));
    local.Add(block[i]);
  }
  block_threads = block[0] * block[1] * block[2];
}

int handlers::LoadModule(Invocation& call) {
  call.Begin();
  const int result = call.Forward();
  const Handle module = result == 0 ? call.Output(Field::new_module) : 0;
  if (module != 0) call.call.Define(rec::Program{module, 0, rec::Program::Form::kBinary});
  return call.End(result, module);
}

int handlers::UnloadModule(Invocation& call) {
  OfSession<Functions>().Unload(call.Get(Field::module));
  return Plain(call);
}

int handlers::GetFunction(Invocation& call) {
  const int result = Plain(call);
  if (result != 0) return result;
  OfSession<Functions>().Name(reinterpret_cast<void*>(call.Output(Field::new_function)),
                              call.Get(Field::module), call.Pointer<const char>(Field::name));
  return result;
}

}  // namespace clwatch::shim::cuda
