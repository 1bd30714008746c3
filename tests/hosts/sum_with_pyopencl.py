"""Sums squares with pyopencl's arrays, which load OpenCL from a private module."""

import numpy
import pyopencl
import pyopencl.array

queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()))
numbers = pyopencl.array.to_device(queue, numpy.arange(1000, dtype="int64"))
print((numbers * numbers).get().sum())
