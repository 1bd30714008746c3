find_path(BOOST_INTERPROCESS_INCLUDE boost/interprocess/mapped_region.hpp REQUIRED)

clwatch_sources(sources)
add_library(clwatch_trace STATIC ${sources})
set_target_properties(clwatch_trace PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_options(clwatch_trace PRIVATE -ffunction-sections -fdata-sections)
target_link_libraries(clwatch_trace PUBLIC clwatch_base)
