# Cross-compiles for 64-bit ARM with Debian's compilers and its :arm64 packages.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triplet aarch64-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/Cross.cmake)
