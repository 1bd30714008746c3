"""Mixed work with pyopencl's own algorithms. Prints the median seconds of a step."""

import statistics
import sys
import time

import numpy
import pyopencl
import pyopencl.array
import pyopencl.clmath

kind = pyopencl.device_type.GPU if sys.argv[1] == "gpu" else pyopencl.device_type.CPU
devices = [device for platform in pyopencl.get_platforms() for device in platform.get_devices()]
queue = pyopencl.CommandQueue(pyopencl.Context([next(d for d in devices if d.type & kind)]))
values = pyopencl.array.to_device(queue, numpy.linspace(0, 1, 1 << 16, dtype="float32"))
seconds = []
for _ in range(400):
    start = time.perf_counter()
    waves = pyopencl.clmath.sin(values * 3) + values
    pyopencl.array.dot(waves, pyopencl.array.cumsum(waves)).get()
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds))
