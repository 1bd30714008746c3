# Real workloads with faults that can be switched on. They are not installed.
find_package(OpenCL REQUIRED)

add_library(clwatch_kernels STATIC common/device.cc common/flags.cc common/gemm.cc)
target_link_libraries(clwatch_kernels PUBLIC OpenCL::OpenCL)
# Reports should show source lines, and every caller.
target_compile_options(clwatch_kernels PUBLIC -g -fno-optimize-sibling-calls)
target_compile_definitions(clwatch_kernels PUBLIC CL_USE_DEPRECATED_OPENCL_1_2_APIS)

# Lets `target` include "NAME.cl.inc", the text of an OpenCL C file as a string literal.
function(clwatch_embed_kernels target file)
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc CONTENT "R\"cl(@text@)cl\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
clwatch_embed_kernels(clwatch_kernels common/gemm.cl)

add_executable(train train/main.cc train/network.cc train/reference.cc train/data.cc)
clwatch_embed_kernels(train train/layers.cl)
add_executable(gemm_loop gemm_loop.cc)
add_executable(fir fir.cc)
foreach(program train gemm_loop fir)
  target_link_libraries(${program} PRIVATE clwatch_kernels)
endforeach()

if(CLWATCH_NVCC)
  set(bisect ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bisect)
  add_custom_command(OUTPUT ${bisect} DEPENDS bisect.cu
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                     COMMAND ${CLWATCH_NVCC} -g -lineinfo -o ${bisect}
                             ${CMAKE_CURRENT_SOURCE_DIR}/bisect.cu)
  add_custom_target(cuda_workload ALL DEPENDS ${bisect})
endif()
