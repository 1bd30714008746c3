// The little that the workloads and the test programs need over OpenCL's C interface.
#pragma once

#include <CL/cl.h>

#include <chrono>
#include <string>
#include <utility>

namespace clwatch::kernels {

// Prints the message and exits with status 1.
[[noreturn]] void Fail(const std::string& message);

// Fails, naming the caller's line, unless `status` is CL_SUCCESS.
void Check(cl_int status, const char* file = __builtin_FILE(), int line = __builtin_LINE());

// Holds one reference to an OpenCL object.
template <typename Handle, cl_int (*kRelease)(Handle)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(Handle handle) : handle_(handle) {}
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_ != nullptr) kRelease(handle_);
  }

  operator Handle() const { return handle_; }
  const Handle* address() const { return &handle_; }

 private:
  Handle handle_ = nullptr;
};

using Buffer = Owned<cl_mem, clReleaseMemObject>;
using Context = Owned<cl_context, clReleaseContext>;
using Event = Owned<cl_event, clReleaseEvent>;
using Kernel = Owned<cl_kernel, clReleaseKernel>;
using Program = Owned<cl_program, clReleaseProgram>;
using Queue = Owned<cl_command_queue, clReleaseCommandQueue>;

// A device and a context on it.
class Device {
 public:
  // `choice` is "cpu", "gpu", or "P:D" for device D of platform P.
  explicit Device(const std::string& choice = "cpu");

  cl_device_id id() const { return id_; }
  cl_context context() const { return context_; }
  std::string Name() const;
  bool IsCpu() const;

  Queue NewQueue(cl_command_queue_properties properties = 0) const;
  // Filled from `contents`, if given.
  Buffer NewBuffer(size_t bytes, const void* contents = nullptr) const;
  Program Build(const char* source, const std::string& options = "") const;

 private:
  cl_device_id id_;
  Context context_;
};

Kernel NewKernel(cl_program program, const char* name);

// Sets all of a kernel's arguments. A Buffer has the bytes of its cl_mem.
template <typename... Values>
void SetArgs(cl_kernel kernel, const Values&... values) {
  static_assert(sizeof(Buffer) == sizeof(cl_mem));
  cl_uint index = 0;
  (Check(clSetKernelArg(kernel, index++, sizeof values, &values)), ...);
}

constexpr size_t RoundUp(size_t count, size_t step) { return (count + step - 1) / step * step; }

class Stopwatch {
 public:
  double Seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace clwatch::kernels
