#include "shim/streams/runtime.h"

#include <dlfcn.h>

#include <atomic>

#include "shim/linking/lookup.h"
#include "shim/linking/modules.h"

namespace clwatch::shim::streams {
namespace {

// CUDA and HIP agree on these.
constexpr unsigned kDisableTiming = 2;
constexpr int kRelaxedCapture = 2;
constexpr uintptr_t kLastDefaultStream = 2;  // Null, the legacy one, the per-thread one.

}  // namespace

const Runtime* Runtime::Find(bool prefer_hip) {
  static constinit std::atomic<const Runtime*> found[2] = {};
  if (const Runtime* known = found[prefer_hip]) return known;
  // The library stays open, so that it cannot go while we hold its events.
  const auto load = [](std::string_view file, bool (Runtime::*fill)(void*)) -> const Runtime* {
    void* const library = OpenIfLoaded(file);
    Runtime runtime;
    if (library && (runtime.*fill)(library)) return new Runtime(runtime);
    if (library) dlclose(library);
    return nullptr;
  };
  const Runtime* runtime = prefer_hip ? nullptr : load("libcuda.so", &Runtime::LoadCuda);
  if (!runtime) runtime = load("libamdhip64.so", &Runtime::LoadHip);
  dlerror();
  found[prefer_hip] = runtime;
  return runtime;
}

bool Runtime::LoadCuda(void* library) {
  Fetch(library, "cuCtxGetId", context_id_);  // Since CUDA 12.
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

template <typename... Parameters, typename... Arguments>
bool Runtime::Try(int (*function)(Parameters...), Arguments... arguments) const {
  const bool had_none = peek_error_ && peek_error_() == 0;
  if (function(arguments...) == 0) return true;
  if (had_none) take_error_();
  return false;
}

Runtime::Visit::Visit(const Runtime& runtime, Place place) : runtime_(runtime) {
  if (runtime.is_cuda()) {
    Place current = 0;
    arrived_ = runtime.Try(runtime.current_context_, &current) && current == place;
    moved_ = !arrived_ && runtime.Try(runtime.push_context_, place);
  } else if (runtime.Try(runtime.get_device_, &device_before_)) {
    arrived_ = device_before_ == static_cast<int>(place);
    moved_ = !arrived_ && runtime.Try(runtime.set_device_, static_cast<int>(place));
  }
  arrived_ = arrived_ || moved_;
}

Runtime::Visit::~Visit() {
  if (!moved_) return;
  if (Place left = 0; runtime_.is_cuda()) {
    runtime_.Try(runtime_.pop_context_, &left);
  } else {
    runtime_.Try(runtime_.set_device_, device_before_);
  }
}

Runtime::Capture Runtime::CaptureOf(Stream stream) const {
  int status = 0;
  if (!Try(is_capturing_, stream, &status)) return Capture::kUnknown;
  return status == 0 ? Capture::kOff : Capture::kOn;
}

std::optional<Runtime::Place> Runtime::PlaceOf(Stream stream, int device) const {
  if (!is_cuda()) {
    if (device < 0 && !Try(get_device_, &device)) return std::nullopt;
    return static_cast<Place>(device);
  }
  // The library takes a default stream for that of the communicator's device, and the driver for
  // that of the current one.
  if (reinterpret_cast<uintptr_t>(stream) <= kLastDefaultStream && device >= 0) {
    if (int current = 0; !Try(get_device_, &current) || current != device) return std::nullopt;
  }
  Place context = 0;
  return Try(context_of_, stream, &context) ? std::optional(context) : std::nullopt;
}

uint64_t Runtime::LifeOf(Place place) const {
  unsigned long long id = 0;
  return context_id_ && context_id_(place, &id) == 0 ? id : 0;
}

Runtime::Event Runtime::Create(bool timed) const {
  Event event = nullptr;
  return Try(create_, &event, timed ? 0 : kDisableTiming) ? event : nullptr;
}

bool Runtime::Record(Event event, Stream stream) const { return Try(record_, event, stream); }

void Runtime::AdoptThread(Place place) const {
  int mode = kRelaxedCapture;
  exchange_capture_mode_(&mode);
  // So that no Visit goes back to device 0, where it would make a context.
  if (!is_cuda()) set_device_(static_cast<int>(place));
}

bool Runtime::MayQueryOn(Stream stream) const {
  return is_cuda() || CaptureOf(stream) != Capture::kOn;
}

std::optional<Nanos> Runtime::Between(Event first, Event second) const {
  float milliseconds = 0;
  if (elapsed_(&milliseconds, first, second) != 0) return std::nullopt;
  if (!(milliseconds >= 0 && milliseconds < 1e9F)) return std::nullopt;
  return static_cast<Nanos>(static_cast<double>(milliseconds) * kMillisecond);
}

}  // namespace clwatch::shim::streams
