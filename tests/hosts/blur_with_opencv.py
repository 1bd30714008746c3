"""Filters an image with OpenCV, which reaches OpenCL by dlopen and dlsym."""

import zlib

import cv2
import numpy

image = cv2.UMat(numpy.random.default_rng(1).integers(0, 256, (64, 64), dtype="uint8"))
for _ in range(10):
    image = cv2.add(cv2.blur(image, (3, 3)), 1)
print(cv2.ocl.useOpenCL(), zlib.crc32(image.get().tobytes()))
