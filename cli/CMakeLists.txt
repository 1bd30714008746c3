find_package(CLI11 REQUIRED)

clwatch_sources(sources)
add_library(clwatch_cli STATIC ${sources})
target_link_libraries(clwatch_cli PUBLIC clwatch_trace PRIVATE CLI11::CLI11)
# A command line is parsed once, and optimising CLI11 doubles the time to compile it.
set_source_files_properties(parse.cc PROPERTIES COMPILE_OPTIONS -O0)
