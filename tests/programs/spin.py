"""A pyopencl script whose second launch waits for a flag that nobody sets."""

import numpy
import pyopencl

SOURCE = """
__kernel void wait_for_flag(__global volatile int* flag, float scale) {
  while (scale > 1.0f && !*flag) {}
}
"""

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices(pyopencl.device_type.CPU))
queue = pyopencl.CommandQueue(context)
flag = pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=numpy.zeros(1, "int32"))
kernel = pyopencl.Program(context, SOURCE).build().wait_for_flag
kernel(queue, (1,), None, flag, numpy.float32(0.5)).wait()
kernel(queue, (1,), None, flag, numpy.float32(1.5))  # blame: python-launch
queue.finish()
