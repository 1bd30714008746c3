# Cross-compiles for 32-bit ARM (ARMv7, hard float) with Debian's compilers and its :armhf packages.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(triplet arm-linux-gnueabihf)
include(${CMAKE_CURRENT_LIST_DIR}/Cross.cmake)
