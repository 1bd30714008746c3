"""A pyopencl script, whose kernels come from pyopencl's cache on its second run."""

import sys

import numpy
import pyopencl

SOURCE = """
#include "stride.h"
__kernel void fill(__global float* values, float value) { values[0] = value; }
__kernel void peek(__global const float* values, __global float* seen) { seen[0] = values[0]; }
__kernel void drain(__global volatile float* values, float amount) {
  for (float left = values[0]; left > 0; left -= amount) values[0] = STRIDE * left;
}
"""

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices(pyopencl.device_type.CPU))
queue, other_queue = pyopencl.CommandQueue(context), pyopencl.CommandQueue(context)
options = ["-I", ".", "-cl-kernel-arg-info"]
program = pyopencl.Program(context, SOURCE).build(options, cache_dir="pyopencl-cache")
values, seen = (pyopencl.Buffer(context, 0, 4) for _ in "ab")
program.fill(queue, (1,), None, values, numpy.float32(8))
if sys.argv[1] == "race":
    queue.flush()
    pyopencl.enqueue_copy(other_queue, numpy.empty(1, "float32"), values)
else:
    program.peek(queue, (1,), None, values, seen).wait()
    program.drain(queue, (1,), None, values, numpy.float32(0))  # blame: cached-drain
queue.finish()
