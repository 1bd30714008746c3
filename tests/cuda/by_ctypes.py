"""A hang that a script launches through dlsym, as Triton does."""

import ctypes
import os

cuda = ctypes.CDLL("libcuda.so.1")
context, module, spin, flag = (ctypes.c_void_p() for _ in range(4))
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuModuleLoad(ctypes.byref(module), os.environb[b"KERNELS"])
cuda.cuModuleGetFunction(ctypes.byref(spin), module, b"_Z4SpinPVjy")
cuda.cuMemAlloc_v2(ctypes.byref(flag), ctypes.c_size_t(64))
cuda.cuMemsetD32Async(flag, 0, ctypes.c_size_t(16), None)
stall = ctypes.c_uint64(int(os.environ.get("STALL_SECONDS", 6)) * 10**9)
arguments = (ctypes.c_void_p * 2)(ctypes.addressof(flag), ctypes.addressof(stall))
cuda.cuLaunchKernel(spin, 2, 1, 1, 64, 1, 1, 0, None, arguments, None)  # blame: cuda-script
cuda.cuCtxSynchronize()
