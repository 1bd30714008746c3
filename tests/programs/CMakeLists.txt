if(NOT CLWATCH_TOOLS)
  return()
endif()

clwatch_sources(sources)
add_executable(scenarios ${sources})
# Unoptimised, so that each marked line is a frame of its own.
target_compile_options(scenarios PRIVATE -O0)
target_link_libraries(scenarios PRIVATE clwatch_kernels Threads::Threads)
set_target_properties(scenarios PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
