find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(ZSTD_INCLUDE zstd.h REQUIRED)

# zstd is opened at run time (compression.cc), so that the shim does not bring it into a program.
clwatch_sources(sources)
add_library(clwatch_base STATIC ${sources})
set_target_properties(clwatch_base PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_options(clwatch_base PRIVATE -ffunction-sections -fdata-sections)
target_link_libraries(clwatch_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS} rt)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # Otherwise stat and readdir fail on large files and inode numbers.
  target_compile_definitions(clwatch_base PUBLIC _FILE_OFFSET_BITS=64)
endif()
