#include "shim/cuda/invocation.h"

#include <cstring>
#include <span>

#include "shim/cuda/handlers.h"
#include "shim/stacks/stacks.h"
#include "trace/schema/device_faults.h"

namespace clwatch::shim::cuda {

Runtime::Stream Invocation::ExplicitHandle(Runtime::Stream handle) const {
  if (!Runtime::IsDefault(handle) || handle == Runtime::PerThread()) return handle;
  return !handle && AllSymbols()[symbol_].per_thread ? Runtime::PerThread() : runtime.Legacy();
}

streams::Stream* Invocation::FindStream(Runtime::Stream handle) {
  stream = table.Current(runtime, handle);
  if (stream) context = &stream->context();
  return stream;
}

streams::Context* Invocation::FindContext() {
  if (context) return context;
  const std::optional<Runtime::NativeContext> native = runtime.CurrentContext();
  return context = native ? &table.ContextAt(&runtime, *native) : nullptr;
}

std::optional<Runtime::NativeContext> Invocation::NamedContext() const {
  if (Has(Field::green_context)) return runtime.FromGreenContext(Get(Field::green_context));
  if (Get(Field::driver_context) != 0) return Get(Field::driver_context);
  return runtime.CurrentContext();
}

void Invocation::AddValues(Packer<rec::Value>& values) const {
  using Kind = rec::Value::Kind;
  using enum ParameterType::Kind;
  constexpr size_t kMaxText = 256;
  for (const auto& [type, index] : std::span(signature_.recorded).first(signature_.count)) {
    const Word word = words[index];
    const auto* const text = reinterpret_cast<const char*>(word);
    const int unused_bits = 64 - 8 * type.size;
    switch (type.kind) {
      case kSkipped:
      case kImplied:
        values.Add({});
        break;
      case kSigned:
        values.Add({Kind::kSigned,
                    static_cast<uint64_t>(static_cast<int64_t>(uint64_t{word} << unused_bits) >>
                                          unused_bits)});
        break;
      case kUnsigned:
        values.Add({Kind::kUnsigned, uint64_t{word} << unused_bits >> unused_bits});
        break;
      case kAddress:
        values.Add({Kind::kAddress, word});
        break;
      case kStream:
        values.Add({Kind::kHandle, stream ? stream->queue() : word});
        break;
      case kText:
        values.Add({Kind::kText, 0, {text, text ? strnlen(text, kMaxText) : 0}});
        break;
    }
  }
}

void Invocation::Begin(const rec::Value& implied) {
  Packer<rec::Value> values;
  AddValues(values);
  if (implied.kind != rec::Value::Kind::kNone) values.Add(implied);
  call.Begin(rec::Call{info().api, CaptureStack(/*brief=*/info().role != Role::kAllocate), values});
}

[[gnu::hot]] int Invocation::Forward() {
  return call.Forward(CallReal, library.functions[symbol_], std::cref(words));
}

[[gnu::hot]] int Invocation::End(int result, Handle handle) {
  if (result != 0) [[unlikely]] {
    if (!IsDeviceFault(result, info().role)) {
      if (explain_failure) explain_failure(result);
    } else if (FindContext()) {
      context->Fail(result);
    }
  }
  call.End({result, result == 0 ? handle : 0});
  return result;
}

int handlers::Plain(Invocation& call) {
  call.Begin();
  return call.End(call.Forward());
}

}  // namespace clwatch::shim::cuda
