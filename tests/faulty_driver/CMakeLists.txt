if(NOT CLWATCH_TOOLS)
  return()
endif()

clwatch_sources(sources)
add_library(faulty_driver MODULE ${sources})
target_compile_options(faulty_driver PRIVATE -O0)
target_link_libraries(faulty_driver PRIVATE Threads::Threads)
target_link_options(faulty_driver PRIVATE LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(faulty_driver PROPERTIES CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
