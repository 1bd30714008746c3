# With CLWATCH_FUZZ (clang only) these are libFuzzer programs. Otherwise they are only compiled,
# so that they keep building and are linted.
if(NOT CLWATCH_TOOLS)
  return()
endif()
if(NOT CLWATCH_FUZZ)
  add_library(fuzz_trace OBJECT trace_fuzzer.cc)
  add_library(fuzz_segment OBJECT segment_fuzzer.cc)
  return()
endif()

# A copy of trace/ that ignores checksums, so that changed bytes get past them.
get_target_property(sources clwatch_trace SOURCES)
add_library(unchecked_trace OBJECT ${sources})
target_compile_definitions(unchecked_trace PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
target_compile_options(unchecked_trace PRIVATE -fsanitize=fuzzer-no-link)
# The unit tests share these objects, and tracing comparisons would slow them down.
target_compile_options(clwatch_analysis_objects PRIVATE -fsanitize=fuzzer-no-link
                       -fno-sanitize-coverage=trace-cmp)
foreach(name trace segment)
  add_executable(fuzz_${name} ${name}_fuzzer.cc)
  target_link_libraries(fuzz_${name} PRIVATE unchecked_trace clwatch_analysis)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
