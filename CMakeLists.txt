cmake_minimum_required(VERSION 3.22)
project(clwatch VERSION 0.1.0 LANGUAGES C CXX ASM
        DESCRIPTION "Names the kernel, cause and source line when a GPU program hangs")

option(BUILD_TESTING "Build the tests and their programs" ON)
option(CLWATCH_WERROR "Treat warnings as errors" OFF)
option(CLWATCH_TOOLS "Build clwatch and clinspect; off leaves the shim alone" ON)

option(CMAKE_UNITY_BUILD "Compile each target as one file; off is quicker for small edits" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(cmake/Settings.cmake)

# In dependency order: a folder links only to those before it.
set(folders base trace twin shim)
if(CLWATCH_TOOLS)
  list(APPEND folders cli analysis report watchdog inspector instrument kernels)
endif()
if(BUILD_TESTING)
  enable_testing()
  list(APPEND folders tests bench)
endif()
list(APPEND folders packaging)
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
