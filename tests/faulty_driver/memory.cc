// A small device that allocates lazily.

#include <atomic>
#include <cstdint>

#include "tests/faulty_driver/faults.h"

namespace clwatch::faulty {

void LateAllocationFailure(Table& table, int mib) {
  static const Table next = table;
  static const cl_ulong capacity = static_cast<cl_ulong>(mib) << 20;
  static std::atomic<cl_ulong> live = 0;

  table.clGetDeviceInfo = [](cl_device_id device, cl_device_info name, size_t size, void* value,
                             size_t* size_out) {
    const cl_int status = next.clGetDeviceInfo(device, name, size, value, size_out);
    const bool asks = name == CL_DEVICE_GLOBAL_MEM_SIZE || name == CL_DEVICE_MAX_MEM_ALLOC_SIZE;
    if (status == CL_SUCCESS && asks && value != nullptr) *static_cast<cl_ulong*>(value) = capacity;
    return status;
  };
  table.clCreateBuffer = [](cl_context context, cl_mem_flags flags, size_t size, void* host,
                            cl_int* status) -> cl_mem {
    if (size > capacity) {
      if (status != nullptr) *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
      return nullptr;
    }
    cl_mem buffer = next.clCreateBuffer(context, flags, size, host, status);
    if (buffer == nullptr) return nullptr;
    live += size;
    const auto freed = [](cl_mem, void* bytes) { live -= reinterpret_cast<uintptr_t>(bytes); };
    next.clSetMemObjectDestructorCallback(buffer, freed, reinterpret_cast<void*>(size));
    return buffer;
  };
  table.clEnqueueNDRangeKernel = [](FAULTY_LAUNCH_PARAMETERS) {
    if (live > capacity) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return next.clEnqueueNDRangeKernel(FAULTY_LAUNCH_ARGUMENTS);
  };
}

void FewQueues(Table& table, int count) {
  static const auto next = table.clCreateCommandQueue;
  static std::atomic<int> left = count;
  table.clCreateCommandQueue = [](cl_context context, cl_device_id device,
                                  cl_command_queue_properties properties, cl_int* status) {
    if (--left >= 0) return next(context, device, properties, status);
    if (status != nullptr) *status = CL_OUT_OF_HOST_MEMORY;
    return cl_command_queue{};
  };
}

}  // namespace clwatch::faulty
