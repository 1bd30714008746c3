#include "tests/faulty_driver/real_drivers.h"

#include <sys/prctl.h>

#include <cstdio>
#include <cstring>
#include <tuple>
#include <utility>

namespace clwatch::faulty {
namespace {

EnqueueHook enqueue_hook = nullptr;
bool tells_disturbances = false;

cl_int AnswerText(const char* text, size_t size, void* value, size_t* size_out) {
  const size_t needed = std::strlen(text) + 1;
  if (value != nullptr && size < needed) return CL_INVALID_VALUE;
  if (value != nullptr) std::memcpy(value, text, needed);
  if (size_out != nullptr) *size_out = needed;
  return CL_SUCCESS;
}

void NoteOperand(Enqueuing& call, cl_mem memory) { call.memory.push_back(memory); }
void NoteOperand(Enqueuing& call, cl_kernel kernel) { call.kernel = kernel; }
void NoteOperand(Enqueuing&, auto) {}

// A map returns its address, and has its status last. With `kBlocks`, the third argument says if
// the call is to block.
template <auto kEntry, bool kBlocks = false>
void HookEnqueue(Table& table) {
  static std::remove_reference_t<decltype(table.*kEntry)> next;
  next = table.*kEntry;
  table.*kEntry = [](auto... given) {
    using Result = decltype(next(given...));
    constexpr bool kMaps = std::is_pointer_v<Result>;
    constexpr size_t kEvent = sizeof...(given) - (kMaps ? 2 : 1);
    std::tuple arguments(given...);
    Enqueuing call{.queue = std::get<0>(arguments), .moves_host_data = kBlocks};
    if (const cl_event* waits = std::get<kEvent - 1>(arguments)) {
      call.waits.assign(waits, waits + std::get<kEvent - 2>(arguments));
    }
    (NoteOperand(call, given), ...);
    if constexpr (kBlocks) call.blocking = std::exchange(std::get<2>(arguments), CL_FALSE);
    cl_event event = nullptr;
    cl_event* const wanted = std::exchange(std::get<kEvent>(arguments), &event);
    Result result{};
    call.forward = [&](cl_command_queue queue) {
      std::get<0>(arguments) = queue;
      result = std::apply(next, arguments);
      return event;
    };
    if (enqueue_hook(call) == nullptr) return result;
    if (wanted != nullptr) {
      *wanted = event;
    } else {
      Faulty().clReleaseEvent(event);
    }
    return result;
  };
}

}  // namespace

void Impersonate(Table& table, const Identity& identity) {
  static const Table next = table;
  static const Identity names = identity;
  table.clGetPlatformInfo = [](cl_platform_id platform, cl_platform_info what, auto... out) {
    if (what == CL_PLATFORM_NAME) return AnswerText(names.platform, out...);
    if (what == CL_PLATFORM_VENDOR) return AnswerText(names.platform_vendor, out...);
    return next.clGetPlatformInfo(platform, what, out...);
  };
  table.clGetDeviceInfo = [](cl_device_id device, cl_device_info what, auto... out) {
    if (what == CL_DEVICE_NAME) return AnswerText(names.device, out...);
    if (what == CL_DEVICE_VENDOR) return AnswerText(names.device_vendor, out...);

    return next.clGetDeviceInfo(device, what, out...);
  };
}

void Rename(Table& table, int) {
  static const Table next = table;
  table.clGetPlatformInfo = [](cl_platform_id platform, cl_platform_info what, auto... out) {
    return what == CL_PLATFORM_NAME ? AnswerText("Nameless OpenCL", out...)
                                    : next.clGetPlatformInfo(platform, what, out...);
  };
}

void AmdTopology(Table& table, int) {
  static const Table next = table;
  table.clGetDeviceInfo = [](cl_device_id device, cl_device_info what, size_t size, void* value,
                             size_t* size_out) {
    // cl_device_topology_amd: the type PCIe, 17 unused bytes, then bus, device and function.
    constexpr cl_device_info kTopology = 0x4037;
    constexpr struct {
      cl_uint type = 1;
      cl_uchar unused[17] = {}, bus = 0xc1, device = 0, function = 0;
    } kAddress;
    if (what == CL_DEVICE_EXTENSIONS)
      return AnswerText("cl_amd_device_attribute_query", size, value, size_out);
    if (what != kTopology) return next.clGetDeviceInfo(device, what, size, value, size_out);
    if (size < sizeof kAddress) return CL_INVALID_VALUE;
    std::memcpy(value, &kAddress, sizeof kAddress);
    return CL_SUCCESS;
  };
}

void HookEnqueues(Table& table, EnqueueHook hook) {
  enqueue_hook = hook;
  HookEnqueue<&Table::clEnqueueNDRangeKernel>(table);
  HookEnqueue<&Table::clEnqueueTask>(table);
  HookEnqueue<&Table::clEnqueueCopyBuffer>(table);
  HookEnqueue<&Table::clEnqueueCopyBufferRect>(table);
  HookEnqueue<&Table::clEnqueueCopyImage>(table);
  HookEnqueue<&Table::clEnqueueCopyBufferToImage>(table);
  HookEnqueue<&Table::clEnqueueCopyImageToBuffer>(table);
  HookEnqueue<&Table::clEnqueueFillBuffer>(table);
  HookEnqueue<&Table::clEnqueueFillImage>(table);
  HookEnqueue<&Table::clEnqueueUnmapMemObject>(table);
  HookEnqueue<&Table::clEnqueueMarkerWithWaitList>(table);
  HookEnqueue<&Table::clEnqueueBarrierWithWaitList>(table);
  HookEnqueue<&Table::clEnqueueReadBuffer, true>(table);
  HookEnqueue<&Table::clEnqueueWriteBuffer, true>(table);
  HookEnqueue<&Table::clEnqueueReadBufferRect, true>(table);
  HookEnqueue<&Table::clEnqueueWriteBufferRect, true>(table);
  HookEnqueue<&Table::clEnqueueReadImage, true>(table);
  HookEnqueue<&Table::clEnqueueWriteImage, true>(table);
  HookEnqueue<&Table::clEnqueueMapBuffer, true>(table);
  HookEnqueue<&Table::clEnqueueMapImage, true>(table);
}

void TellDisturbances(Table&, int) { tells_disturbances = true; }

void NoteDisturbance() {
  char thread[16] = {};
  prctl(PR_GET_NAME, thread);
  if (tells_disturbances) std::fprintf(stderr, "faulty driver: disturbed by %s\n", thread);
}

cl_command_queue QueueOf(cl_event event) {
  cl_command_queue queue = nullptr;
  Driver().clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, nullptr);
  return queue;
}

cl_int StatusOf(const Table& table, cl_event event) {
  cl_int status = CL_QUEUED;
  table.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return status;
}

}  // namespace clwatch::faulty
