// The calls that launch a kernel or a graph.
#include <algorithm>
#include <array>
#include <span>

#include "shim/cuda/commands.h"
#include "shim/cuda/functions.h"
#include "shim/cuda/handlers.h"
#include "shim/stacks/stacks.h"
#include "shim/streams/graphs.h"
#include "shim/tensors/operands.h"
#include "trace/schema/misuse.h"

namespace clwatch::shim::cuda {
namespace {

using streams::Graphs;

// The start of CUlaunchConfig, and of HIP's two structs of the kind.
struct LaunchConfig {
  dim3 grid, block;
  uint32_t shared_bytes;
  Runtime::Stream stream;
};

// Whether the launch may begin before the kernel in front of it has ended, by CUDA's programmatic
// dependent launch.
bool AsksToOverlap(const Invocation& call) {
  struct Attribute {
    int32_t id;
    alignas(8) std::array<int32_t, 16> value;
  };
  struct CudaLaunchConfig {
    LaunchConfig start;
    const Attribute* attributes;
    uint32_t attribute_count;
  };
  constexpr int32_t kProgrammaticStreamSerialization = 6;
  const auto* config = call.Pointer<const CudaLaunchConfig>(Field::config);
  if (!config || call.runtime.traits().family != ApiFamily::kCuda || !config->attributes)
    return false;
  return std::ranges::any_of(
      std::span(config->attributes, config->attribute_count), [](const Attribute& each) {
        return each.id == kProgrammaticStreamSerialization && each.value[0] != 0;
      });
}

// Three sizes from `each` on, or from `packed` on for a dim3, whose x and y share a word.
[[gnu::always_inline]] inline dim3 SizesAt(const Invocation& call, Field each, Field packed) {
  const auto low = [](uint64_t word) { return static_cast<uint32_t>(word); };
  if (!call.Has(packed))
    return {low(call.Get(each)), low(call.Get(each, 1)), low(call.Get(each, 2))};
  const uint64_t pair = call.Get(packed);
  return {low(pair), low(pair >> 32), low(call.Get(packed, 1))};
}

[[gnu::always_inline]] inline LaunchConfig ConfigOf(const Invocation& call) {
  if (const auto* given = call.Pointer<const LaunchConfig>(Field::config)) return *given;
  return {SizesAt(call, call.Has(Field::threads_x) ? Field::threads_x : Field::grid_x, Field::grid),
          SizesAt(call, Field::block_x, Field::block),
          static_cast<uint32_t>(call.Get(Field::shared_bytes)), call.Pointer(Field::stream)};
}

// They come as a list of pointers, or packed into one buffer that `extra` names.
void AddArguments(const Invocation& call, const Function& function, Operands& operands) {
  const auto add = [&](const char* bytes, size_t size) { operands.Add(bytes, size); };
  if (const auto* each = call.Pointer<const char* const>(Field::arguments)) {
    for (const Function::Parameter& parameter : function.parameters) add(*each++, parameter.size);
    return;
  }
  constexpr Word kBuffer = 1, kBufferSize = 2;
  const char* buffer = nullptr;
  const size_t* size = nullptr;
  for (const auto* pair = call.Pointer<const Word>(Field::extra);
       pair && (*pair == kBuffer || *pair == kBufferSize); pair += 2) {
    if (*pair == kBuffer) buffer = reinterpret_cast<const char*>(pair[1]);
    if (*pair == kBufferSize) size = reinterpret_cast<const size_t*>(pair[1]);
  }
  if (!buffer || !size) return;
  if (function.parameters.empty() && *size != 0) add(buffer, *size);
  for (const Function::Parameter& parameter : function.parameters) {
    if (parameter.offset + parameter.size <= *size) add(buffer + parameter.offset, parameter.size);
  }
}

struct KernelLaunch {
  Invocation& call;
  void* handle;
  const Function& function;
  uint32_t shared_bytes;
  Grid grid;

  uint32_t ResidentBlocks() const {
    return function.ResidentBlocks(call.runtime, handle, grid.block_threads, shared_bytes);
  }
  void WriteFailure(int result) const;
};

// With the limits that it may have broken, where asking leaves the program's last error alone.
void KernelLaunch::WriteFailure(int result) const {
  rec::Failure failure{.stack = CaptureStack(),
                       .dynamic_memory = shared_bytes,
                       .kernel = ToHandle(handle),
                       .global = grid.global,
                       .local = grid.local};
  constexpr int kInvalidValue = 1, kOutOfResources = 701, kCooperativeTooLarge = 720;
  const bool too_large =
      result == kInvalidValue || result == kOutOfResources || result == kCooperativeTooLarge;
  if (too_large && !call.runtime.traits().has_last_error) {
    constexpr int kMaxThreads = 0, kStaticShared = 1, kRegisters = 4, kMaxDynamicShared = 8;
    constexpr int kMaxSharedOfDevice = 97;
    const int device = call.FindContext() ? call.context->device_number() : 0;
    const auto attribute = [&](int which) {
      int value = 0;
      const Library& library = call.library;
      if (library.function_attribute && library.function_attribute(&value, which, handle) == 0)
        return value;
      return library.kernel_attribute &&
                     library.kernel_attribute(&value, which, handle, device) == 0
                 ? value
                 : 0;
    };
    failure.kernel_group = attribute(kMaxThreads);
    failure.local_memory = attribute(kStaticShared) + uint64_t{shared_bytes};
    failure.registers = attribute(kRegisters);
    failure.kernel_dynamic_memory = attribute(kMaxDynamicShared);
    failure.device_local_memory = call.runtime.DeviceAttribute(kMaxSharedOfDevice);
    failure.resident = ResidentBlocks();
  }
  call.call.Write(failure);
}

}  // namespace

[[gnu::hot]] int handlers::Launch(Invocation& call) {
  const LaunchConfig config = ConfigOf(call);
  const Runtime::Stream stream = call.ExplicitHandle(config.stream);
  const Runtime::Capture capture = ResolveStream(call, stream);
  const bool stub = call.Has(Field::stub);
  void* const kernel = call.Pointer(stub ? Field::stub : Field::function);
  if (capture == Runtime::Capture::kUnknown || !kernel) return RecordAsPlainCall(call);

  const Function& function = OfSession<Functions>().Resolve(call, kernel, stub);
  KernelLaunch launch{call, kernel, function, config.shared_bytes};
  Grid& grid = launch.grid;
  grid.Set(config.grid, config.block, !call.Has(Field::threads_x));
  call.explain_failure = [&launch](int result) { launch.WriteFailure(result); };
  Operands operands;
  AddArguments(call, function, operands);
  if (capture == Runtime::Capture::kOn) {
    if (const int result = RecordAsPlainCall(call)) return result;
    const uint32_t stack = CaptureStack(/*brief=*/true);
    OfSession<Graphs>().SetKernel({call.runtime.CaptureGraph(stream)},
                                  call.runtime.LastCapturedNode(stream),
                                  {ToHandle(kernel), stack, grid.global, grid.local},
                                  operands.WriteCaptured(ToHandle(kernel), stack));
    return 0;
  }
  rec::Enqueue record{.kernel = ToHandle(kernel),
                      .global = grid.global,
                      .local = grid.local,
                      .arguments = operands.arguments,
                      .pointers = operands.pointers};
  streams::Command command{.work = LaunchPicker::WorkOf(ToHandle(kernel) + (grid.threads << 8)),
                           .resident = launch.ResidentBlocks(),
                           .function = kernel,
                           .asks_to_overlap = AsksToOverlap(call)};
  return Submit(call, record, command);
}

int handlers::LaunchGraph(Invocation& call) {
  const Handle executable = call.Get(Field::executable);
  const Runtime::Stream stream = call.stream_handle();
  if (const auto capture = ResolveStream(call, stream); capture != Runtime::Capture::kOff) {
    if (const int result = RecordAsPlainCall(call)) return result;
    OfSession<Graphs>().SetChild({call.runtime.CaptureGraph(stream)},
                                 call.runtime.LastCapturedNode(stream),
                                 Graphs::Key::Executable(executable));
    return 0;
  }

  // Its collectives stand before it on the stream, and last as long as it does.
  streams::Launch collectives{.timed = false};
  const auto replays = OfSession<Graphs>().PrepareLaunch(executable);
  if (replays && call.stream->CanFollow()) {
    const uint64_t launch = call.call.session().NextId(RecordType::kCollective);
    for (const streams::Replay& replay : *replays)
      collectives.commands.push_back(replay(*call.stream, launch));
    call.stream->Begin(collectives);
  }
  rec::Enqueue record{.kernel = executable};
  streams::Command command{.work = LaunchPicker::WorkOf(executable)};
  const int result = Submit(call, record, command);
  if (collectives.commands.empty()) return result;
  result == 0 ? call.stream->End(collectives) : call.stream->Drop(collectives, -result);
  return result;
}

}  // namespace clwatch::shim::cuda
