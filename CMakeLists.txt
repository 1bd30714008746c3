cmake_minimum_required(VERSION 3.22)
project(clwatch VERSION 0.1.0 LANGUAGES C CXX ASM
        DESCRIPTION "Names the kernel, cause and source line when an OpenCL program hangs")

option(BUILD_TESTING "Build the tests and their programs" ON)
option(CLWATCH_WERROR "Treat warnings as errors" OFF)
option(CLWATCH_TOOLS "Build clwatch and clinspect; off leaves the shim alone" ON)

include(cmake/Settings.cmake)

# In dependency order: a folder links only to those before it.
set(folders trace shim)
if(CLWATCH_TOOLS)
  list(APPEND folders cli analysis report watchdog inspector kernels)
endif()
if(BUILD_TESTING)
  enable_testing()
  list(APPEND folders tests bench)
endif()
list(APPEND folders packaging)
foreach(folder IN LISTS folders)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
