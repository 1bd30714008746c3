#include "shim/streams/runtime.h"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>

#include "shim/linking/lookup.h"
#include "shim/linking/modules.h"
#include "shim/streams/versions.h"
#include "trace/schema/device_faults.h"

namespace clwatch::shim::streams {
namespace {

// CUDA and HIP agree on these.
constexpr unsigned kDisableTiming = 2, kNonBlocking = 1;
constexpr int kRelaxedCapture = 2;

constexpr Runtime::Traits kCudaTraits{.family = ApiFamily::kCuda,
                                      .name = "CUDA",
                                      .vendor = "NVIDIA",
                                      .file = "libcuda.so",
                                      .stream_maker = Api::cuStreamCreate,
                                      .format_version = CudaVersion,
                                      .legacy_stream = 1,
                                      .struct_layouts = ApiFamily::kCuda,
                                      .has_contexts = true,
                                      .knows_event_overhead = true};
constexpr Runtime::Traits kHipTraits{.family = ApiFamily::kHip,
                                     .name = "HIP",
                                     .vendor = "AMD",
                                     .file = "libamdhip64.so",
                                     .stream_maker = Api::hipStreamCreate,
                                     .format_version = HipVersion,
                                     .legacy_stream = 0,
                                     .struct_layouts = ApiFamily::kHip,
                                     .has_last_error = true,
                                     .queries_break_captures = true};

}  // namespace

const Runtime* Runtime::Find(bool prefer_hip) {
  static constinit std::atomic<const Runtime*> found[2] = {};
  if (const Runtime* known = found[prefer_hip]) return known;
  // The library stays open, so that it cannot go while we hold its events.
  const auto load = [](const Traits& traits, bool (Runtime::*fill)(void*)) -> const Runtime* {
    void* const library = OpenIfLoaded(traits.file);
    Runtime runtime;
    runtime.traits_ = &traits;
    runtime.library_ = library;
    if (library && (runtime.*fill)(library)) return new Runtime(runtime);
    if (library) dlclose(library);
    return nullptr;
  };
  const Runtime* runtime = prefer_hip ? nullptr : load(kCudaTraits, &Runtime::LoadCuda);
  if (!runtime) runtime = load(kHipTraits, &Runtime::LoadHip);
  dlerror();
  found[prefer_hip] = runtime;
  return runtime;
}

bool Runtime::LoadCuda(void* library) {
  Fetch(library, "cuCtxGetId", context_id_);  // Since CUDA 12.
  Fetch(library, "cuStreamGetCaptureInfo_v2", capture_info_);
  Fetch(library, "cuStreamGetFlags", stream_flags_);
  Fetch(library, "cuDeviceGetName", device_name_);
  Fetch(library, "cuDeviceGetPCIBusId", device_pci_);
  Fetch(library, "cuDeviceTotalMem_v2", device_memory_);
  Fetch(library, "cuDriverGetVersion", driver_version_);
  Fetch(library, "cuDevicePrimaryCtxGetState", primary_state_);
  Fetch(library, "cuMemHostRegister_v2", register_);
  Fetch(library, "cuMemHostGetDevicePointer_v2", device_address_);
  Fetch(library, "cuStreamWriteValue32_v2", write_value_);
  Fetch(library, "cuOccupancyMaxActiveBlocksPerMultiprocessor", occupancy_);
  Fetch(library, "cuDeviceGetAttribute", attribute_);
  Fetch(library, "cuCtxFromGreenCtx", from_green_);
  Fetch(library, "cuCheckpointProcessGetState", checkpoint_state_);
  return Fetch(library, "cuStreamIsCapturing", is_capturing_) &&
         Fetch(library, "cuThreadExchangeStreamCaptureMode", exchange_capture_mode_) &&
         Fetch(library, "cuEventCreate", create_) && Fetch(library, "cuEventRecord", record_) &&
         Fetch(library, "cuEventQuery", query_) && Fetch(library, "cuEventElapsedTime", elapsed_) &&
         Fetch(library, "cuEventDestroy_v2", destroy_) &&
         Fetch(library, "cuStreamGetCtx", context_of_) &&
         Fetch(library, "cuCtxGetCurrent", current_context_) &&
         Fetch(library, "cuCtxPushCurrent_v2", push_context_) &&
         Fetch(library, "cuCtxPopCurrent_v2", pop_context_) &&
         Fetch(library, "cuCtxGetDevice", get_device_);
}

bool Runtime::LoadHip(void* library) {
  Fetch(library, "hipStreamGetCaptureInfo_v2", capture_info_);
  Fetch(library, "hipStreamGetFlags", stream_flags_);
  Fetch(library, "hipDeviceGetName", device_name_);
  Fetch(library, "hipDeviceGetPCIBusId", device_pci_);
  Fetch(library, "hipDeviceTotalMem", device_memory_);
  Fetch(library, "hipDriverGetVersion", driver_version_);
  Fetch(library, "hipGetStreamDeviceId", device_of_stream_);
  // Without this flag each event writes the caches back. Older runtimes refuse it, and asking for
  // the version would start the runtime, so a symbol that came with HIP 6 tells them apart.
  constexpr unsigned kDisableSystemFence = 0x20000000;
  if (RealDlsym(library, "hipGetDevicePropertiesR0600")) event_flags_ = kDisableSystemFence;
  return Fetch(library, "hipStreamIsCapturing", is_capturing_) &&
         Fetch(library, "hipThreadExchangeStreamCaptureMode", exchange_capture_mode_) &&
         Fetch(library, "hipEventCreateWithFlags", create_) &&
         Fetch(library, "hipEventRecord", record_) && Fetch(library, "hipEventQuery", query_) &&
         Fetch(library, "hipEventElapsedTime", elapsed_) &&
         Fetch(library, "hipEventDestroy", destroy_) &&
         Fetch(library, "hipGetDevice", get_device_) &&
         Fetch(library, "hipSetDevice", set_device_) &&
         Fetch(library, "hipPeekAtLastError", peek_error_) &&
         Fetch(library, "hipGetLastError", take_error_);
}

Runtime::ScopedContext::ScopedContext(const Runtime& runtime, NativeContext context)
    : runtime_(runtime) {
  if (runtime.traits_->has_contexts) {
    is_current_ = runtime.CurrentContext() == context;
    switched_ = !is_current_ && runtime.Try(runtime.push_context_, context);
  } else if (runtime.Try(runtime.get_device_, &device_before_)) {
    is_current_ = device_before_ == static_cast<int>(context);
    switched_ = !is_current_ && runtime.Try(runtime.set_device_, static_cast<int>(context));
  }
  is_current_ = is_current_ || switched_;
}

Runtime::ScopedContext::~ScopedContext() {
  if (!switched_) return;
  if (NativeContext popped = 0; runtime_.traits_->has_contexts) {
    runtime_.Try(runtime_.pop_context_, &popped);
  } else {
    runtime_.Try(runtime_.set_device_, device_before_);
  }
}

Runtime::Capture Runtime::CaptureOf(Stream stream) const {
  int status = 0;
  if (!Try(is_capturing_, stream, &status)) return Capture::kUnknown;
  return status == 0 ? Capture::kOff : Capture::kOn;
}

Handle Runtime::CaptureGraph(Stream stream) const {
  int status = 0;
  uint64_t id = 0;
  Handle graph = 0;
  return Try(capture_info_, stream, &status, &id, &graph, nullptr, nullptr) ? graph : 0;
}

// It is the only node that the stream's next one would depend on.
Handle Runtime::LastCapturedNode(Stream stream) const {
  int status = 0;
  uint64_t id = 0;
  const Handle* nodes = nullptr;
  size_t count = 0;
  const bool known = Try(capture_info_, stream, &status, &id, nullptr, &nodes, &count);
  return known && nodes && count == 1 ? nodes[0] : 0;
}

bool Runtime::IsBlocking(Stream stream) const {
  unsigned flags = 0;
  return Try(stream_flags_, stream, &flags) && (flags & kNonBlocking) == 0;
}

[[gnu::hot]] std::optional<Runtime::NativeContext> Runtime::CurrentContext() const {
  if (!traits_->has_contexts) return ContextOf(nullptr);
  NativeContext context = 0;
  return current_context_(&context) == 0 && context != 0 ? std::optional(context) : std::nullopt;
}

std::optional<Runtime::NativeContext> Runtime::ContextOf(Stream stream, int device) const {
  if (!traits_->has_contexts) {
    if (!IsDefault(stream) && device_of_stream_) {
      device = device_of_stream_(stream);
    } else if (device < 0) {
      Try(get_device_, &device);
    }
    return device < 0 ? std::nullopt : std::optional<NativeContext>(device);
  }
  // A collective library takes a default stream for that of the communicator's device, and the
  // driver for that of the current one.
  if (IsDefault(stream) && device >= 0) {
    if (int current = 0; !Try(get_device_, &current) || current != device) return std::nullopt;
  }
  NativeContext context = 0;
  return Try(context_of_, stream, &context) ? std::optional(context) : std::nullopt;
}

std::optional<Runtime::NativeContext> Runtime::FromGreenContext(Handle green) const {
  NativeContext context = 0;
  return Try(from_green_, &context, green) ? std::optional(context) : std::nullopt;
}

[[gnu::hot]] std::optional<uint64_t> Runtime::IdOf(NativeContext context) const {
  unsigned long long id = 0;
  const int result = context_id_ ? context_id_(context, &id) : 0;
  if (result == 0) return id;
  return IsDeviceFault(result) ? std::nullopt : std::optional<uint64_t>(0);
}

Runtime::Event Runtime::Create(bool timed) const {
  Event event = nullptr;
  return Try(create_, &event, event_flags_ | (timed ? 0 : kDisableTiming)) ? event : nullptr;
}

int Runtime::Record(Event event, Stream stream) const {
  return CallQuietly(record_, event, stream);
}

Runtime::DeviceFacts Runtime::Describe() const {
  DeviceFacts facts;
  if (!Try(get_device_, &facts.number)) return facts;
  char text[256] = {};
  constexpr int kRoom = sizeof text - 1;
  if (Try(device_name_, text, kRoom, facts.number)) facts.name = text;
  if (Try(device_pci_, text, kRoom, facts.number)) facts.pci = text;
  // As the kernel spells it.
  for (char& digit : facts.pci) digit = digit >= 'A' && digit <= 'F' ? digit - 'A' + 'a' : digit;
  if (size_t size = 0; Try(device_memory_, &size, facts.number)) facts.memory = size;
  if (int code = 0; Try(driver_version_, &code)) facts.driver = traits_->format_version(code);
  constexpr int kMpsEnabled = 133;
  facts.under_mps = DeviceAttribute(kMpsEnabled) != 0;
  return facts;
}

int Runtime::DeviceAttribute(int attribute) const {
  int device = 0, value = 0;
  const bool known =
      attribute_ && Try(get_device_, &device) && Try(attribute_, &value, attribute, device);
  return known ? value : 0;
}

bool Runtime::IsLockedForCheckpoint() const {
  constexpr int kLocked = 1, kCheckpointed = 2;
  int state = 0;
  return Try(checkpoint_state_, getpid(), &state) && (state == kLocked || state == kCheckpointed);
}

bool Runtime::PrimaryIsActive(int device) const {
  unsigned flags = 0;
  int active = 0;
  return Try(primary_state_, device, &flags, &active) && active != 0;
}

uint64_t Runtime::MapToDevice(void* memory, size_t size) const {
  constexpr unsigned kMapToDevice = 2;
  if (!write_value_) return 0;
  // Otherwise this would break a capture that any thread has begun.
  int mode = kRelaxedCapture;
  exchange_capture_mode_(&mode);
  uint64_t address = 0;
  const bool shared =
      Try(register_, memory, size, kMapToDevice) && Try(device_address_, &address, memory, 0U);
  exchange_capture_mode_(&mode);
  return shared ? address : 0;
}

bool Runtime::WriteValue(Stream stream, uint64_t address, uint32_t value) const {
  return Try(write_value_, stream, address, value, 0U);
}

uint32_t Runtime::ResidentBlocks(void* function, uint32_t threads, uint32_t shared_bytes) const {
  constexpr int kMultiprocessors = 16;
  int each = 0;
  const bool known =
      Try(occupancy_, &each, function, static_cast<int>(threads), size_t{shared_bytes});
  return known ? each * DeviceAttribute(kMultiprocessors) : 0;
}

void Runtime::PrepareObserver(NativeContext context) const {
  int mode = kRelaxedCapture;
  exchange_capture_mode_(&mode);
  // So that no ScopedContext goes back to device 0, which would initialise that device.
  if (!traits_->has_contexts) set_device_(static_cast<int>(context));
}

bool Runtime::MayQueryOn(Stream stream) const {
  return !traits_->queries_break_captures || CaptureOf(stream) != Capture::kOn;
}

std::optional<Nanos> Runtime::Between(Event first, Event second) const {
  float milliseconds = 0;
  if (elapsed_(&milliseconds, first, second) != 0) return std::nullopt;
  if (!(milliseconds >= 0 && milliseconds < 1e9F)) return std::nullopt;
  return static_cast<Nanos>(static_cast<double>(milliseconds) * kMillisecond);
}

}  // namespace clwatch::shim::streams
