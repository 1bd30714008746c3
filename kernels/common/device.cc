#include "kernels/common/device.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace clwatch::kernels {
namespace {

std::vector<cl_platform_id> Platforms() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  Check(clGetPlatformIDs(count, platforms.data(), nullptr));
  return platforms;
}

std::vector<cl_device_id> Devices(cl_platform_id platform) {
  cl_uint count = 0;
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> devices(count);
  if (count > 0)
    Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr));
  return devices;
}

bool HasType(cl_device_id device, cl_device_type wanted) {
  cl_device_type type = 0;
  Check(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr));
  return (type & wanted) != 0;
}

cl_device_id Choose(const std::string& choice) {
  const std::vector<cl_platform_id> platforms = Platforms();
  for (size_t p = 0; p < platforms.size(); ++p) {
    const std::vector<cl_device_id> devices = Devices(platforms[p]);
    for (size_t d = 0; d < devices.size(); ++d) {
      if (choice == std::to_string(p) + ":" + std::to_string(d) ||
          (choice == "cpu" && HasType(devices[d], CL_DEVICE_TYPE_CPU)) ||
          (choice == "gpu" && HasType(devices[d], CL_DEVICE_TYPE_GPU))) {
        return devices[d];
      }
    }
  }
  Fail("no OpenCL device matches '" + choice + "' (give cpu, gpu or P:D; PoCL provides a CPU)");
}

void CL_CALLBACK PrintDriverMessage(const char* text, const void*, size_t, void*) {
  std::fprintf(stderr, "the driver says: %s\n", text);
}

}  // namespace

void Fail(const std::string& message) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, message.c_str());
  std::exit(1);
}

void Check(cl_int status, const char* file, int line) {
  if (status == CL_SUCCESS) return;
  Fail("OpenCL error " + std::to_string(status) + " at " + file + ":" + std::to_string(line));
}

Device::Device(const std::string& choice) : id_(Choose(choice)) {
  cl_int status = CL_SUCCESS;
  context_ = Context(clCreateContext(nullptr, 1, &id_, PrintDriverMessage, nullptr, &status));
  Check(status);
}

std::string Device::Name() const {
  char name[1024] = "";
  Check(clGetDeviceInfo(id_, CL_DEVICE_NAME, sizeof name, name, nullptr));
  return name;
}

bool Device::IsCpu() const { return HasType(id_, CL_DEVICE_TYPE_CPU); }

Queue Device::NewQueue(cl_command_queue_properties properties) const {
  cl_int status = CL_SUCCESS;
  Queue queue(clCreateCommandQueue(context_, id_, properties, &status));
  Check(status);
  return queue;
}

Buffer Device::NewBuffer(size_t bytes, const void* contents) const {
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (contents != nullptr ? CL_MEM_COPY_HOST_PTR : 0);
  cl_int status = CL_SUCCESS;
  Buffer buffer(clCreateBuffer(context_, flags, bytes, const_cast<void*>(contents), &status));
  Check(status);
  return buffer;
}

Program Device::Build(const char* source, const std::string& options) const {
  cl_int status = CL_SUCCESS;
  Program program(clCreateProgramWithSource(context_, 1, &source, nullptr, &status));
  Check(status);
  if (clBuildProgram(program, 1, &id_, options.c_str(), nullptr, nullptr) != CL_SUCCESS) {
    size_t size = 0;
    Check(clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size));
    std::string log(size, '\0');
    Check(clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr));
    Fail("the kernels do not build:\n" + log);
  }
  return program;
}

Kernel NewKernel(cl_program program, const char* name) {
  cl_int status = CL_SUCCESS;
  Kernel kernel(clCreateKernel(program, name, &status));
  Check(status);
  return kernel;
}

}  // namespace clwatch::kernels
