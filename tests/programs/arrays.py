"""A healthy pyopencl script. Given the word "clblast", it works through that library instead."""

import ctypes
import sys

import numpy
import pyopencl
import pyopencl.array

SIDE = 32

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices(pyopencl.device_type.CPU))
queue = pyopencl.CommandQueue(context)
host = (numpy.arange(SIDE * SIDE) % 7).astype("float32").reshape(SIDE, SIDE)
a = pyopencl.array.to_device(queue, host)

if sys.argv[1:] == ["clblast"]:
    c = pyopencl.array.to_device(queue, host)
    size, handle = ctypes.c_size_t, ctypes.c_void_p

    def vector(array):
        return handle(array.data.int_ptr), size(0), size(1)

    saxpy = ctypes.CDLL("libclblast.so.1").CLBlastSaxpy
    on = ctypes.byref(handle(queue.int_ptr))
    assert saxpy(size(host.size), ctypes.c_float(2), *vector(a), *vector(c), on, None) == 0
    assert (c.get() == 3 * host).all()
else:
    b = 2 * a + 1
    assert (b.get() == 2 * host + 1).all()
