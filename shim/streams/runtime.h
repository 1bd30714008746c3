// Stream events, through CUDA's driver or HIP, if the process has loaded it: we load neither.
#pragma once

#include <cstdint>
#include <optional>

#include "trace/schema/record.h"

namespace clwatch::shim::streams {

class Runtime {
 public:
  using Event = void*;
  using Stream = void*;
  // Where events belong: a context of CUDA's driver, or else the number of a device.
  using Place = uintptr_t;

  enum class Capture : uint8_t { kOff, kOn, kUnknown };
  static constexpr int kReached = 0, kNotReached = 600;

  // Makes a place current on this thread, for as long as it lasts.
  class Visit {
   public:
    Visit(const Runtime& runtime, Place place);
    ~Visit();
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    explicit operator bool() const { return arrived_; }

   private:
    const Runtime& runtime_;
    bool arrived_ = false, moved_ = false;
    int device_before_ = 0;
  };

  // Null if none is loaded.
  static const Runtime* Find(bool prefer_hip);

  Capture CaptureOf(Stream stream) const;
  // Null if the stream is not on `device`, or the runtime will not say.
  std::optional<Place> PlaceOf(Stream stream, int device) const;
  // Changes when the place is reset, which destroys its events.
  uint64_t LifeOf(Place place) const;

  Event Create(bool timed) const;
  bool Record(Event event, Stream stream) const;

  // The rest is for the observer's thread, after AdoptThread: elsewhere it could break a capture.
  void AdoptThread(Place place) const;
  // HIP breaks a capture when asked about any event of that stream, even an earlier one.
  bool MayQueryOn(Stream stream) const;
  // kReached, kNotReached or the runtime's error.
  int Query(Event event) const { return query_(event); }
  std::optional<Nanos> Between(Event first, Event second) const;
  void Destroy(Event event) const { destroy_(event); }

 private:
  bool LoadCuda(void* library);
  bool LoadHip(void* library);
  bool is_cuda() const { return context_of_ != nullptr; }

  // Whether the call succeeded. If not, the program does not get to see its error.
  template <typename... Parameters, typename... Arguments>
  bool Try(int (*function)(Parameters...), Arguments... arguments) const;

  int (*is_capturing_)(Stream, int*) = nullptr;
  int (*exchange_capture_mode_)(int*) = nullptr;
  int (*create_)(Event*, unsigned) = nullptr;
  int (*record_)(Event, Stream) = nullptr;
  int (*query_)(Event) = nullptr;
  int (*elapsed_)(float*, Event, Event) = nullptr;
  int (*destroy_)(Event) = nullptr;
  // CUDA's.
  int (*context_of_)(Stream, Place*) = nullptr;
  int (*current_context_)(Place*) = nullptr;
  int (*push_context_)(Place) = nullptr;
  int (*pop_context_)(Place*) = nullptr;
  int (*context_id_)(Place, unsigned long long*) = nullptr;
  // Both have the first; the others are HIP's.
  int (*get_device_)(int*) = nullptr;
  int (*set_device_)(int) = nullptr;
  int (*peek_error_)() = nullptr;
  int (*take_error_)() = nullptr;
};

}  // namespace clwatch::shim::streams
