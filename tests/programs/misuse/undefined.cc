// Uses of memory that are undefined. With `number`, each does the lawful like instead.

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

constexpr char kUndefinedSource[] = R"(
__kernel void axpby(__global const float* x, __global float* y, float beta, int n) {
  const int i = get_global_id(0);
  if (i >= n) return;
  y[i] = x[i] + beta * y[i];
}
__kernel void careful(__global const float* x, __global float* y, float beta, int n) {
  if (beta == 0) y[0] = x[0]; else y[0] = x[0] + beta * y[0];
}
__kernel void scratch(__global const float* x, __global float* y, float beta, int n) {
  y[0] = x[0];
  y[1] = beta * y[0];
}
__kernel void blur(read_only image2d_t from, write_only image2d_t to) {
  write_imagef(to, (int2)(0, 0), read_imagef(from, (int2)(1, 1)));
})";

void Copy(const Rig& rig, cl_mem from, cl_mem to) {
  const Kernel copy = NewKernel(rig.program, "copy");
  SetArgs(copy, from, to);
  rig.LaunchAsIs(rig.queue, copy);
  rig.Finish();
}

Buffer Filled(const Rig& rig, cl_mem_flags flags, size_t size) {
  std::string zeros(size, '\0');
  return Buffer(clCreateBuffer(rig.device.context(), flags | CL_MEM_COPY_HOST_PTR, size,
                               zeros.data(), nullptr));
}

}  // namespace

SCENARIO(use_while_mapped) {
  const Buffer other = rig.NewCell();
  void* view = clEnqueueMapBuffer(rig.queue, rig.cell, CL_TRUE, CL_MAP_READ, 0, 8, 0, nullptr,
                                  nullptr, nullptr);
  if (rig.number == 0) Copy(rig, other, rig.cell);  // blame: writes-mapped
  Copy(rig, rig.cell, other);
  Check(clEnqueueUnmapMemObject(rig.queue, rig.cell, view, 0, nullptr, nullptr));
  Copy(rig, other, rig.cell);
}

SCENARIO(blur_in_place) {
  const Program program = rig.device.Build(kUndefinedSource);
  const Kernel blur = NewKernel(program, "blur");
  const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
  cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 2, .image_height = 2};
  char pixels[16] = {};
  const auto image = [&] {
    return Buffer(clCreateImage(rig.device.context(), CL_MEM_COPY_HOST_PTR, &format, &shape, pixels,
                                nullptr));
  };
  const Buffer first = image(), second = image();
  SetArgs(blur, first, rig.number == 0 ? first : second);
  rig.LaunchAsIs(rig.queue, blur);  // blame: blur-in-place
  rig.Finish();
}

SCENARIO(overlapping_parts) {
  const Buffer whole = Filled(rig, 0, 8192);
  const auto part = [&](cl_buffer_region region) {
    return Buffer(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
  };
  const Buffer low = part({0, rig.number == 0 ? 5000U : 4096U}), high = part({4096, 4096});
  Copy(rig, low, high);  // blame: overlapping-parts
}

SCENARIO(write_read_only) {
  const Buffer constant = Filled(rig, CL_MEM_READ_ONLY, 8);
  if (rig.number == 0) Copy(rig, rig.cell, constant);  // blame: write-read-only
  Copy(rig, constant, rig.cell);
}

// `number` chooses the kernel.
SCENARIO(add_to_new_buffer) {
  const Program program = rig.device.Build(kUndefinedSource);
  const char* const names[] = {"axpby", "careful", "scratch"};
  const Kernel kernel = NewKernel(program, names[rig.number]);
  const Buffer y = rig.device.NewBuffer(8);  // blame: unwritten
  SetArgs(kernel, rig.cell, y, 0.0F, 1);
  rig.LaunchAsIs(rig.queue, kernel);
  rig.Read(rig.queue, y);
}

SCENARIO(read_new_buffer) {
  const Buffer blank = rig.device.NewBuffer(8);  // blame: never-filled
  if (rig.number != 0) rig.Write(rig.queue, blank, 1);
  rig.Read(rig.queue, blank);
}

}  // namespace clwatch::kernels
