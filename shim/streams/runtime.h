// The calls that the shim itself makes into CUDA's driver or HIP. It never loads either: it uses
// the one that the process has loaded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "trace/schema/api.h"
#include "trace/schema/record.h"

namespace clwatch::shim::streams {

class Runtime {
 public:
  using Event = void*;
  using Stream = void*;
  // What streams and events belong to: a CUcontext, or the number of a HIP device.
  using NativeContext = uintptr_t;

  // The ways in which CUDA's driver and HIP differ.
  struct Traits {
    ApiFamily family;
    const char *name, *vendor, *file;
    Api stream_maker;  // Stands for the call that made a stream, in its definition.
    std::string (*format_version)(int code);
    uintptr_t legacy_stream;
    ApiFamily struct_layouts;   // Whose structs its calls take, where the two differ.
    bool has_contexts = false;  // Otherwise a thread has a current device.
    // Each call overwrites the thread's last error, which the program may be about to read.
    bool has_last_error = false;
    // In some versions a query of any event, from any thread, invalidates a capture.
    bool queries_break_captures = false;
    // It has been measured how much longer a pair of events reads than the kernel between them.
    bool knows_event_overhead = false;
  };

  enum class Capture : uint8_t { kOff, kOn, kUnknown };
  static constexpr int kReached = 0, kNotReached = 600;

  // Makes a context current on this thread for its lifetime. False if that failed.
  class ScopedContext {
   public:
    ScopedContext(const Runtime& runtime, NativeContext context);
    ~ScopedContext();
    ScopedContext(const ScopedContext&) = delete;
    ScopedContext& operator=(const ScopedContext&) = delete;
    explicit operator bool() const { return is_current_; }

   private:
    const Runtime& runtime_;
    bool is_current_ = false, switched_ = false;
    int device_before_ = 0;
  };

  // Null if none is loaded.
  static const Runtime* Find(bool prefer_hip);

  const Traits& traits() const { return *traits_; }
  // The handles of the default streams, which mean the same to every call.
  Stream Legacy() const { return reinterpret_cast<Stream>(traits_->legacy_stream); }
  static Stream PerThread() { return reinterpret_cast<Stream>(2); }
  // Null, the legacy stream or the per-thread one: what it means depends on the current context.
  static bool IsDefault(Stream stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }
  // For dlsym.
  void* library() const { return library_; }

  Capture CaptureOf(Stream stream) const;
  // The graph that the stream is captured into, and the node that it has just added; or 0.
  Handle CaptureGraph(Stream stream) const;
  Handle LastCapturedNode(Stream stream) const;
  // Whether it keeps in step with the legacy stream.
  bool IsBlocking(Stream stream) const;

  std::optional<NativeContext> CurrentContext() const;
  // With a `device` that is not negative, a default stream is taken to be that device's.
  std::optional<NativeContext> ContextOf(Stream stream, int device = -1) const;
  std::optional<NativeContext> FromGreenContext(Handle green) const;
  // Differs after a reset, or when the handle is reused. 0 if the context is gone, or if the driver
  // has no such ids. None if a fault of the device keeps the driver from telling.
  std::optional<uint64_t> IdOf(NativeContext context) const;

  Event Create(bool timed) const;
  // 0, or the runtime's error.
  int Record(Event event, Stream stream) const;

  struct DeviceFacts {
    int number = -1;
    std::string name, pci, driver;
    uint64_t memory = 0;
    bool under_mps = false;
  };
  // Of the current context.
  DeviceFacts Describe() const;
  // A CUdevice_attribute of the current device; 0 if the runtime will not say.
  int DeviceAttribute(int attribute) const;
  bool PrimaryIsActive(int device) const;
  // Whether cuCheckpointProcessLock has blocked this process's calls.
  bool IsLockedForCheckpoint() const;

  // Lets streams of the current context write to this host memory, at the address returned; or 0.
  uint64_t MapToDevice(void* memory, size_t size) const;
  bool WriteValue(Stream stream, uint64_t address, uint32_t value) const;
  // How many blocks of such a launch the current device holds at once; 0 if it will not say.
  uint32_t ResidentBlocks(void* function, uint32_t threads, uint32_t shared_bytes) const;

  // The rest is for the observer's thread, after PrepareObserver: elsewhere it could break a
  // capture. Other calls would wait for as long as a blocking copy or a module's load does.
  void PrepareObserver(NativeContext context) const;
  // HIP breaks a stream's capture when any event of that stream is queried, even an earlier one.
  bool MayQueryOn(Stream stream) const;
  // kReached, kNotReached or the runtime's error.
  int Query(Event event) const { return query_(event); }
  std::optional<Nanos> Between(Event first, Event second) const;
  void Destroy(Event event) const { destroy_(event); }

 private:
  bool LoadCuda(void* library);
  bool LoadHip(void* library);

  // Clears the last error that the call sets, so that the program does not see it. The function may
  // be null.
  template <typename... Parameters, typename... Arguments>
  int CallQuietly(int (*function)(Parameters...), Arguments... arguments) const {
    if (!function) return -1;
    const bool had_none = peek_error_ && peek_error_() == 0;
    const int result = function(arguments...);
    if (result != 0 && had_none) take_error_();
    return result;
  }
  template <typename Function, typename... Arguments>
  bool Try(Function function, Arguments... arguments) const {
    return CallQuietly(function, arguments...) == 0;
  }

  const Traits* traits_ = nullptr;
  void* library_ = nullptr;
  unsigned event_flags_ = 0;

  int (*is_capturing_)(Stream, int*) = nullptr;
  int (*exchange_capture_mode_)(int*) = nullptr;
  int (*create_)(Event*, unsigned) = nullptr;
  int (*record_)(Event, Stream) = nullptr;
  int (*query_)(Event) = nullptr;
  int (*elapsed_)(float*, Event, Event) = nullptr;
  int (*destroy_)(Event) = nullptr;
  int (*get_device_)(int*) = nullptr;
  // Any of these may be missing.
  int (*capture_info_)(Stream, int*, uint64_t*, Handle*, const Handle**, size_t*) = nullptr;
  int (*stream_flags_)(Stream, unsigned*) = nullptr;
  int (*device_name_)(char*, int, int) = nullptr;
  int (*device_pci_)(char*, int, int) = nullptr;
  int (*device_memory_)(size_t*, int) = nullptr;
  int (*driver_version_)(int*) = nullptr;
  int (*primary_state_)(int, unsigned*, int*) = nullptr;
  int (*register_)(void*, size_t, unsigned) = nullptr;
  int (*device_address_)(uint64_t*, void*, unsigned) = nullptr;
  int (*write_value_)(Stream, uint64_t, uint32_t, unsigned) = nullptr;
  int (*occupancy_)(int*, void*, int, size_t) = nullptr;
  int (*attribute_)(int*, int, int) = nullptr;
  int (*checkpoint_state_)(int, int*) = nullptr;

  // With Traits::has_contexts.
  int (*context_of_)(Stream, NativeContext*) = nullptr;
  int (*current_context_)(NativeContext*) = nullptr;
  int (*push_context_)(NativeContext) = nullptr;
  int (*pop_context_)(NativeContext*) = nullptr;
  int (*context_id_)(NativeContext, unsigned long long*) = nullptr;
  int (*from_green_)(NativeContext*, Handle) = nullptr;
  // Without.
  int (*set_device_)(int) = nullptr;
  int (*device_of_stream_)(Stream) = nullptr;  // Gives the device, or -1.
  // With Traits::has_last_error.
  int (*peek_error_)() = nullptr;
  int (*take_error_)() = nullptr;
};

}  // namespace clwatch::shim::streams
