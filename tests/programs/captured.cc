// Programs for --capture and replay. Each reads its results back, so that a replay can compare.
#include "tests/programs/captured.h"

#include <algorithm>
#include <atomic>
#include <random>

namespace clwatch::kernels {

SCENARIO(every_buffer_transfer) {
  const Program program = rig.device.Build(kTriple);
  Numbers host = Counting(1), borrowed = Counting(5000);
  const Buffer first = rig.device.NewBuffer(kBytes, host.data());
  const Buffer second(
      clCreateBuffer(rig.device.context(), CL_MEM_USE_HOST_PTR, kBytes, borrowed.data(), nullptr));
  const cl_int pattern[2] = {7, -1};
  Check(clEnqueueFillBuffer(rig.queue, first, pattern, 8, 16, 40, 0, nullptr, nullptr));
  Check(clEnqueueCopyBuffer(rig.queue, second, first, 4, 100, 60, 0, nullptr, nullptr));

  const size_t here[3] = {8, 1, 1}, there[3] = {4, 2, 0}, region[3] = {12, 3, 2};
  Check(clEnqueueWriteBufferRect(rig.queue, second, CL_TRUE, here, there, region, 32, 256, 20, 200,
                                 host.data(), 0, nullptr, nullptr));
  Check(clEnqueueCopyBufferRect(rig.queue, second, first, here, there, region, 32, 256, 64, 512, 0,
                                nullptr, nullptr));
  Check(clEnqueueReadBufferRect(rig.queue, first, CL_TRUE, there, here, region, 64, 512, 24, 240,
                                host.data(), 0, nullptr, nullptr));

  void* mapped = clEnqueueMapBuffer(rig.queue, first, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 1024,
                                    2048, 0, nullptr, nullptr, nullptr);
  static_cast<cl_int*>(mapped)[5] = 99;
  Check(clEnqueueUnmapMemObject(rig.queue, first, mapped, 0, nullptr, nullptr));

  const cl_buffer_region half = {kBytes / 2, kBytes / 2};
  const Buffer part(clCreateSubBuffer(first, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, nullptr));
  const Kernel kernel = NewKernel(program, "triple");
  SetArgs(kernel, part);
  RunOver(rig.queue, kernel, kCount / 2);
  TripleAndRead(rig, program, first);
  TripleAndRead(rig, program, second);
}

SCENARIO(images_and_samplers) {
  const Program program = rig.device.Build(R"(
__kernel void shift(__read_only image2d_t from, sampler_t sampler, __write_only image2d_t to) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagei(to, at, read_imagei(from, sampler, at + 3));
})");
  Numbers host = Counting(1);
  const cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
  cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
  const Buffer to(clCreateImage(rig.device.context(), 0, &format, &shape, nullptr, nullptr));
  shape.image_row_pitch = 160;
  const Buffer from(clCreateImage(rig.device.context(), CL_MEM_COPY_HOST_PTR, &format, &shape,
                                  host.data(), nullptr));
  const size_t zero[3] = {}, corner[3] = {4, 5, 0}, patch[3] = {3, 2, 1}, all[3] = {8, 8, 1};
  Check(clEnqueueWriteImage(rig.queue, from, CL_TRUE, corner, patch, 96, 0, &host[500], 0, nullptr,
                            nullptr));
  const Owned<cl_sampler, clReleaseSampler> sampler(clCreateSampler(
      rig.device.context(), CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, nullptr));
  const Kernel kernel = NewKernel(program, "shift");
  SetArgs(kernel, from, sampler, to);
  Check(clEnqueueNDRangeKernel(rig.queue, kernel, 2, nullptr, all, nullptr, 0, nullptr, nullptr));
  Check(clEnqueueFillImage(rig.queue, to, &host[9], zero, patch, 0, nullptr, nullptr));
  Check(clEnqueueCopyImage(rig.queue, from, to, zero, corner, patch, 0, nullptr, nullptr));

  const Buffer buffer = rig.device.NewBuffer(kBytes, host.data());
  Check(clEnqueueCopyImageToBuffer(rig.queue, to, buffer, zero, all, 64, 0, nullptr, nullptr));
  ReadAll(rig, buffer);
  Check(clEnqueueReadImage(rig.queue, to, CL_TRUE, zero, all, 256, 0, host.data(), 0, nullptr,
                           nullptr));
}

// With the number 1 the memory is fine-grained.
SCENARIO(shared_virtual_memory) {
  const Program program = rig.device.Build(kTriple);
  const cl_svm_mem_flags flags = rig.number == 1 ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0;
  auto* shared =
      static_cast<cl_int*>(clSVMAlloc(rig.device.context(), CL_MEM_READ_WRITE | flags, kBytes, 0));
  Numbers host = Counting(1);
  Check(clEnqueueSVMMemcpy(rig.queue, CL_TRUE, shared, host.data(), kBytes, 0, nullptr, nullptr));
  Check(clEnqueueSVMMap(rig.queue, CL_TRUE, CL_MAP_WRITE, shared + 8, 64, 0, nullptr, nullptr));
  shared[9] = -4;
  Check(clEnqueueSVMUnmap(rig.queue, shared + 8, 0, nullptr, nullptr));
  const Kernel kernel = NewKernel(program, "triple");
  Check(clSetKernelArgSVMPointer(kernel, 0, shared + 3));
  RunOver(rig.queue, kernel, 100);
  Check(clEnqueueSVMMemcpy(rig.queue, CL_TRUE, host.data(), shared, kBytes, 0, nullptr, nullptr));
  clSVMFree(rig.device.context(), shared);
}

// A user event holds everything, so no source has its bytes yet when its write is enqueued.
SCENARIO(writes_from_unfilled_memory) {
  const Program program = rig.device.Build(kTriple);
  const Buffer first = rig.device.NewBuffer(kBytes), second = rig.device.NewBuffer(kBytes);
  Numbers late(kCount), staging(kCount);
  const Event gate(rig.NewUserEvent());
  Check(clEnqueueWriteBuffer(rig.queue, first, CL_FALSE, 0, kBytes, late.data(), 1, gate.address(),
                             nullptr));
  Check(clEnqueueReadBuffer(rig.queue, first, CL_FALSE, 0, kBytes - 8, &staging[2], 0, nullptr,
                            nullptr));
  Check(clEnqueueWriteBuffer(rig.queue, second, CL_FALSE, 0, kBytes, staging.data(), 0, nullptr,
                             nullptr));
  std::ranges::copy(Counting(1), late.begin());
  Check(clSetUserEventStatus(gate, CL_COMPLETE));
  TripleAndRead(rig, program, second);
}

// The launch that is enqueued first runs last, and only if the other queue is not made to wait.
SCENARIO(queues_out_of_enqueue_order) {
  const Queue other = rig.device.NewQueue();
  const Event gate(rig.NewUserEvent());
  rig.Launch({.tag = 1, .after = gate});
  rig.Launch({.tag = 2, .queue = other});
  Say("first " + std::to_string(rig.Read(other, rig.cell)));
  Check(clSetUserEventStatus(gate, CL_COMPLETE));
  Say("then " + std::to_string(rig.Read(rig.queue, rig.cell)));
}

// It learns of each read's end in another way, and at once reuses the memory.
SCENARIO(reads_that_do_not_block) {
  const Buffer buffer = rig.device.NewBuffer(kBytes, Counting(1).data());
  const Queue other = rig.device.NewQueue();
  for (int way = 0; way < 6; ++way) {
    Numbers host(kCount);
    cl_event read = nullptr;
    Check(clEnqueueReadBuffer(rig.queue, buffer, CL_FALSE, 0, kBytes, host.data(), 0, nullptr,
                              &read));
    Check(clFlush(rig.queue));
    if (way == 0) rig.Finish();
    if (way == 1) Check(clWaitForEvents(1, &read));
    if (way == 2) Poll(read);
    if (way == 3) rig.Read(rig.queue, rig.cell);
    if (way == 4) {
      Check(clEnqueueMarkerWithWaitList(other, 1, &read, nullptr));
      Check(clFinish(other));
    }
    if (way == 5) {
      static std::atomic<bool> called = false;
      Check(clSetEventCallback(
          read, CL_COMPLETE, [](cl_event, cl_int, void*) { called = true; }, nullptr));
      while (!called) Sleep(0.001);
    }
    std::ranges::fill(host, 0);
    rig.Finish();
    clReleaseEvent(read);
  }
}

// The test provides outer.h and takes it away again.
SCENARIO(program_with_headers) {
  const Program program = rig.device.Build(R"(#include "outer.h"
#include "outer.h"
__kernel void triple(__global NUMBER* numbers) { numbers[get_global_id(0)] *= factor(); })",
                                           "-I include");
  TripleAndRead(rig, program, rig.device.NewBuffer(kBytes, Counting(1).data()));
}

SCENARIO(linked_program) {
  const Program header = FromSource(rig, "int factor(void);");
  const Program library = FromSource(rig, "int factor(void) { return FACTOR; }");
  const Program main = FromSource(rig, R"(#include "factor.h"
__kernel void triple(__global int* numbers) { numbers[get_global_id(0)] *= factor(); })");
  const char* name = "factor.h";
  Check(clCompileProgram(library, 0, nullptr, "-DFACTOR=3", 0, nullptr, nullptr, nullptr, nullptr));
  Check(clCompileProgram(main, 0, nullptr, "", 1, header.address(), &name, nullptr, nullptr));
  const cl_program parts[] = {main, library};
  const Program program(
      clLinkProgram(rig.device.context(), 0, nullptr, "", 2, parts, nullptr, nullptr, nullptr));
  TripleAndRead(rig, program, rig.device.NewBuffer(kBytes, Counting(1).data()));
}

SCENARIO(program_from_binary) {
  const Program program = ThroughBinary(rig, rig.device.Build(kTriple));
  TripleAndRead(rig, program, rig.device.NewBuffer(kBytes, Counting(1).data()));
}

// Sixteen writes of a MiB: all the same noise (0), each its own noise (1), or each one number (2).
SCENARIO(large_writes) {
  const Buffer buffer = rig.device.NewBuffer(kMiB);
  Numbers host(kMiB / sizeof(cl_int));
  for (int round = 0; round < 16; ++round) {
    std::ranges::generate(host, std::mt19937(rig.number == 1 ? round : 0));
    if (rig.number == 2) std::ranges::fill(host, round);
    Check(clEnqueueWriteBuffer(rig.queue, buffer, CL_TRUE, 0, kMiB, host.data(), 0, nullptr,
                               nullptr));
    ReadAll(rig, buffer);
  }
}

// Eight tiles of a block of 16 x 8 x 8 go into one array at once. The number is in the first.
SCENARIO(reads_in_tiles) {
  Numbers host = Counting(1);
  host[0] = rig.number;
  const Buffer buffer = rig.device.NewBuffer(kBytes, host.data());
  const size_t tile[3] = {32, 4, 4};
  for (size_t i = 0; i < 8; ++i) {
    const size_t at[3] = {i % 2 * tile[0], i / 2 % 2 * tile[1], i / 4 * tile[2]};
    Check(clEnqueueReadBufferRect(rig.queue, buffer, CL_FALSE, at, at, tile, 64, 512, 64, 512,
                                  host.data(), 0, nullptr, nullptr));
  }
  rig.Finish();
}

// The second tile covers a corner of the first, whose bytes the program therefore never sees.
SCENARIO(reads_over_each_other) {
  Numbers host = Counting(1);
  const Buffer buffer = rig.device.NewBuffer(kBytes, host.data());
  const size_t tile[3] = {32, 4, 1}, first[3] = {}, second[3] = {28, 3, 0};
  for (const size_t* at : {first, second}) {
    Check(clEnqueueReadBufferRect(rig.queue, buffer, CL_FALSE, first, at, tile, 64, 0, 64, 0,
                                  host.data(), 0, nullptr, nullptr));
  }
  rig.Finish();
}

SCENARIO(fills_with_its_number) {
  const Buffer buffer = rig.device.NewBuffer(kBytes);
  Check(clEnqueueFillBuffer(rig.queue, buffer, &rig.number, sizeof rig.number, 0, kBytes, 0,
                            nullptr, nullptr));
  TripleAndRead(rig, rig.device.Build(kTriple), buffer);
}

// The source of a write is filled only just before a user event is set. That holds a barrier (0),
// one on a queue out of order (1), a launch (2), or a marker of another queue that the write waits
// for (3). With 4 it holds only an unrelated launch, and the source is reused after the write.
SCENARIO(write_behind_a_user_event) {
  const int way = rig.number;
  const Queue queue =
      rig.device.NewQueue(way == 1 || way == 4 ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
  const Buffer buffer = rig.device.NewBuffer(kBytes);
  const Event gate(rig.NewUserEvent());
  cl_event marker = nullptr, write = nullptr;
  if (way <= 1) Check(clEnqueueBarrierWithWaitList(queue, 1, gate.address(), nullptr));
  if (way == 2 || way == 4) rig.Launch({.queue = queue, .after = gate});
  if (way == 3) Check(clEnqueueMarkerWithWaitList(rig.queue, 1, gate.address(), &marker));
  Numbers host = Counting(way == 4 ? 1 : 5000);
  Check(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, kBytes, host.data(), marker ? 1 : 0,
                             marker ? &marker : nullptr, &write));
  const Event owned_marker(marker), owned_write(write);
  if (way == 4) Check(clWaitForEvents(1, &write));
  std::ranges::copy(Counting(way == 4 ? 5000 : 1), host.begin());
  Check(clSetUserEventStatus(gate, CL_COMPLETE));
  Check(clFinish(queue));
  TripleAndRead(rig, rig.device.Build(kTriple), buffer);
}

}  // namespace clwatch::kernels
