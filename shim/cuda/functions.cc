#include "shim/cuda/functions.h"

#include <optional>

#include "shim/cuda/handlers.h"
#include "shim/stacks/stack_memo.h"
#include "shim/stacks/stacks.h"

namespace clwatch::shim::cuda {
namespace {

constexpr size_t kMaxParameters = 256;
constexpr char kUnnamed[] = "(unnamed)";

constinit std::atomic<uint64_t> code_generation = 1;

std::optional<Function::Parameter> QueryParameter(const Function& function, void* handle,
                                                  size_t index) {
  size_t offset = 0, size = 0;
  if (function.query_parameter(handle, index, &offset, &size) != 0) return std::nullopt;
  return Function::Parameter{static_cast<uint32_t>(offset), static_cast<uint32_t>(size)};
}

const char* QueryHipName(const Invocation& call, void* handle, bool stub) {
  const auto query = call.library.hip_name_of[stub];
  return query ? query(handle, call.stream ? call.stream->handle() : nullptr) : nullptr;
}

bool IsCurrent(const Invocation& call, const Function& function, void* handle, bool stub) {
  if (function.generation != code_generation.load(std::memory_order_acquire)) return false;
  // After dlclose, another library's stub may have the same address.
  if (const char* name = QueryHipName(call, handle, stub)) return function.name == name;
  return function.parameters.empty() ||
         QueryParameter(function, handle, function.parameters.size() - 1) ==
             function.parameters.back();
}

// Asks the driver for the name and the parameters. A CUDA handle is that of a function or of a
// kernel, and only the matching family of queries accepts it.
void Describe(Invocation& call, void* handle, bool stub, Function& function) {
  const Library& library = call.library;
  const char* name = QueryHipName(call, handle, stub);
  for (const Library::FunctionQueries& family : library.function_queries) {
    if (!family.name || family.name(&name, handle) != 0) continue;
    function.query_parameter = family.parameter;
    break;
  }
  if (name) function.name = name;
  if (library.lacks_parameter_queries)
    Write(rec::Fact{"kernel arguments",
                    "not recorded: CUDA drivers before 12.4 do not tell their sizes"});
  if (!function.query_parameter) return;

  // This may load the kernel's module, and so wait for the device: it must be seen as a call.
  const Packer<rec::Value> values{{rec::Value::Kind::kAddress, ToHandle(handle)}};
  Write(rec::Call{Api::cuFuncGetParamInfo, CaptureStack(), values});
  while (function.parameters.size() < kMaxParameters) {
    const auto parameter = QueryParameter(function, handle, function.parameters.size());
    if (!parameter) break;
    function.parameters.push_back(*parameter);
  }
  Write(rec::Return{});
}

// What one thread has looked up in Functions, so that its launches take no lock.
class RecentFunctions {
 public:
  struct Entry {
    void* handle = nullptr;
    uint64_t version = 0;
    Functions::Ref function;
  };
  Entry& At(void* handle) { return entries_[MixInto(0, ToHandle(handle)) % entries_.size()]; }

 private:
  std::array<Entry, 1024> entries_;
};

}  // namespace

void InvalidateFunctions() { ++code_generation; }

uint32_t Function::ResidentBlocks(const Runtime& runtime, void* handle, uint32_t threads,
                                  uint32_t shared_bytes) const {
  const uint64_t sizes = uint64_t{shared_bytes << 11 | threads} << 32;
  for (std::atomic<uint64_t>& entry : occupancy) {
    uint64_t known = entry.load(std::memory_order_relaxed);
    if (known == 0) entry = known = sizes | runtime.ResidentBlocks(handle, threads, shared_bytes);
    if (known >> 32 == sizes >> 32) return static_cast<uint32_t>(known);
  }
  return 0;
}

const Functions::Ref& Functions::Cached(void* handle) {
  RecentFunctions::Entry& recent = OfThread<RecentFunctions>().At(handle);
  if (recent.handle != handle || recent.version != version_) [[unlikely]] {
    const std::lock_guard lock(mutex_);
    const auto known = by_handle_.find(handle);
    recent = {handle, version_, known != by_handle_.end() ? known->second : nullptr};
  }
  return recent.function;
}

void Functions::Store(void* handle, Ref function) {
  const std::lock_guard lock(mutex_);
  by_handle_[handle] = function;
  OfThread<RecentFunctions>().At(handle) = {handle, ++version_, std::move(function)};
}

[[gnu::hot]] const Function& Functions::Resolve(Invocation& call, void* handle, bool stub) {
  const Ref& cached = Cached(handle);
  return cached && IsCurrent(call, *cached, handle, stub) ? *cached
                                                          : Refresh(call, handle, stub, cached);
}

[[gnu::noinline]] const Function& Functions::Refresh(Invocation& call, void* handle, bool stub,
                                                     const Ref& cached) {
  const auto fresh = std::make_shared<Function>();
  fresh->generation = code_generation;
  if (handle) Describe(call, handle, stub, *fresh);
  call.table.NoticeLibraries();

  // Drivers before CUDA 12.3 tell no names, so there the program's lookup is all that we have.
  if (fresh->name.empty()) fresh->name = cached ? cached->name : kUnnamed;
  const bool same_name = cached && cached->name == fresh->name;
  if (same_name) fresh->module = cached->module;
  if (!same_name || cached->generation == 0 || cached->parameters != fresh->parameters) {
    call.call.Define(rec::Kernel{ToHandle(handle), fresh->module, fresh->name,
                                 static_cast<uint32_t>(fresh->parameters.size())});
  }
  Store(handle, fresh);
  return *fresh;
}

void Functions::SetOrigin(void* handle, Handle module, const char* name) {
  const Ref cached = Cached(handle);
  if (cached && cached->module == module && cached->name == name) return;
  Store(handle, Ref(new Function{module, name}));
}

void Functions::CopyOrigin(void* function, void* kernel) {
  if (const Ref origin = Cached(kernel)) SetOrigin(function, origin->module, origin->name.c_str());
}

void Functions::ForgetModule(Handle module) {
  const std::lock_guard lock(mutex_);
  const auto in_module = [module](const auto& entry) { return entry.second->module == module; };
  if (std::erase_if(by_handle_, in_module) != 0) ++version_;
}

[[gnu::hot]] void Grid::Set(const std::array<uint32_t, 3>& outer,
                            const std::array<uint32_t, 3>& block, bool in_blocks) {
  size_t count = 3;
  while (count > 1 && outer[count - 1] == 1 && block[count - 1] == 1) --count;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t size = uint64_t{outer[i]} * (in_blocks ? block[i] : 1);
    threads *= size;
    global.Add(size);
    local.Add(block[i]);
  }
  block_threads = block[0] * block[1] * block[2];
}

int handlers::LoadModule(Invocation& call) {
  call.Begin();
  const int result = call.Forward();
  const Handle module = result == 0 ? call.Output(Field::new_module) : 0;
  if (module != 0) {
    // An earlier module with this handle may have gone with its context.
    OfSession<Functions>().ForgetModule(module);
    call.call.Define(rec::Program{module, 0, rec::Program::Form::kBinary});
  }
  return call.End(result, module);
}

int handlers::UnloadModule(Invocation& call) {
  OfSession<Functions>().ForgetModule(call.Get(Field::module));
  return Plain(call);
}

int handlers::GetFunction(Invocation& call) {
  const int result = Plain(call);
  if (result != 0) return result;
  auto* const function = reinterpret_cast<void*>(call.Output(Field::new_function));
  if (call.Has(Field::function)) {
    OfSession<Functions>().CopyOrigin(function, call.Pointer(Field::function));
  } else if (const auto* name = call.Pointer<const char>(Field::name)) {
    OfSession<Functions>().SetOrigin(function, call.Get(Field::module), name);
  }
  return result;
}

}  // namespace clwatch::shim::cuda
