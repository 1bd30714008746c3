# The programs that bench/run times. Nothing here is a test.
if(NOT CLWATCH_TOOLS)
  return()
endif()
find_package(benchmark REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_executable(tiny_launches tiny_launches.cc)
target_link_libraries(tiny_launches PRIVATE clwatch_kernels)

add_executable(stuck_queues stuck_queues.cc)
target_link_libraries(stuck_queues PRIVATE clwatch_kernels)

add_library(null_driver SHARED null_driver.c)
add_executable(call_cost call_cost.cc)
target_link_libraries(call_cost PRIVATE null_driver benchmark::benchmark_main)

add_executable(sgemm sgemm.cc)
target_link_libraries(sgemm PRIVATE clwatch_kernels ${CMAKE_DL_LIBS})

add_executable(one_rank one_rank.c)
target_link_libraries(one_rank PRIVATE ${CMAKE_DL_LIBS})
add_library(null_nccl MODULE one_rank.c)
target_compile_definitions(null_nccl PRIVATE LIBRARY)
target_compile_options(null_nccl PRIVATE -Wno-unused-parameter)

add_executable(merge_ranks merge_ranks.cc)
target_link_libraries(merge_ranks PRIVATE clwatch_watchdog)
