// Programs for --guard.

#include "tests/programs/scenario.h"

namespace clwatch::kernels {
namespace {

// Prints all that a twin in the place of its kernel would change.
SCENARIO(looks_at_its_kernels) {
  cl_uint arguments = 0;
  cl_program program = nullptr;
  size_t group_size = 0, source_size = 0, binary_size = 0;
  Check(clGetKernelInfo(rig.kernel, CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, nullptr));
  Check(clGetKernelInfo(rig.kernel, CL_KERNEL_PROGRAM, sizeof program, &program, nullptr));
  Check(clGetKernelWorkGroupInfo(rig.kernel, rig.device.id(), CL_KERNEL_WORK_GROUP_SIZE,
                                 sizeof group_size, &group_size, nullptr));
  Check(clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, nullptr, &source_size));
  Check(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof binary_size, &binary_size,
                         nullptr));
  std::string binary(binary_size, 0);
  char* bytes = binary.data();
  Check(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr));
  if (program != rig.program || binary.find("clw_") != std::string::npos) Fail("that is not mine");
  Say(std::to_string(arguments) + " arguments, groups of " + std::to_string(group_size) + ", " +
      std::to_string(source_size) + " bytes of source");
  Say("one argument more: " +
      std::to_string(clSetKernelArg(rig.kernel, arguments, sizeof(cl_mem), rig.cell.address())));

  const Kernel unset = NewKernel(rig.program, "count");
  const size_t one = 1;
  Say("no arguments: " + std::to_string(clEnqueueNDRangeKernel(rig.queue, unset, 1, nullptr, &one,
                                                               nullptr, 0, nullptr, nullptr)));
  rig.Launch({.tag = 7, .turns = 1000});
  Say("it wrote " + std::to_string(rig.Read(rig.queue, rig.cell)));
}

SCENARIO(clone_spins_on_released_queue) {
  const Buffer cell = rig.NewCell();
  SetArgs(rig.kernel, cell, 1, kForever);
  const Kernel clone(clCloneKernel(rig.kernel, nullptr));
  SetArgs(rig.kernel, cell, 1, 1);
  rig.LaunchAsIs(rig.device.NewQueue(), clone);  // blame: clone-spins
  SleepForever();
}

}  // namespace
}  // namespace clwatch::kernels
