# Stand-ins for NCCL and RCCL, under the file names by which the shim knows the real ones.
function(collective_library target name)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE Threads::Threads)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib/collective)
endfunction()

foreach(library nccl rccl)
  collective_library(${library}_double ${library} nccl_double.c)
  collective_library(${library}_job job_${library} job.c)
  target_link_libraries(${library}_job PRIVATE ${library}_double)
  # Unoptimised, so that each marked line is a frame of its own.
  target_compile_options(${library}_job PRIVATE -O0 -g)
endforeach()

# A private copy of the library, renamed as torchcomms renames NCCLX.
collective_library(private_nccl comms_ncclx nccl_double.c)
target_compile_definitions(private_nccl PRIVATE ncclAllReduce=torchcomms_ncclAllReduce)

add_executable(ranks ranks.c)
add_dependencies(ranks cuda_double streams_double nccl_job rccl_job private_nccl)
add_executable(static_ranks ranks.c job.c nccl_double.c)
target_compile_definitions(static_ranks PRIVATE LINKED_IN)
target_link_libraries(static_ranks PRIVATE Threads::Threads)
set_target_properties(ranks static_ranks PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

collective_library(many_ranks_nccl null_nccl many_ranks.c)
target_compile_definitions(many_ranks_nccl PRIVATE LIBRARY)
add_executable(many_ranks many_ranks.c)
add_dependencies(many_ranks many_ranks_nccl)
target_compile_options(many_ranks PRIVATE -O0 -g)
target_link_libraries(many_ranks PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(many_ranks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
