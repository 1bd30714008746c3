find_path(OPENCL_INCLUDE CL/cl_layer.h REQUIRED)

clwatch_sources(sources)
add_library(clwatch_shim SHARED ${sources} linking/lookup_entry.S)
set_target_properties(clwatch_shim PROPERTIES
                      OUTPUT_NAME clwatch
                      CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_options(clwatch_shim PRIVATE -ffunction-sections -fdata-sections -funwind-tables
                       -Wno-ignored-attributes)
# We define the deprecated functions too, so the headers must declare them.
foreach(version 1_0 1_1 1_2 2_0 2_1 2_2)
  target_compile_definitions(clwatch_shim PRIVATE CL_USE_DEPRECATED_OPENCL_${version}_APIS)
endforeach()
target_link_libraries(clwatch_shim PRIVATE clwatch_trace clwatch_twin)
# Bound at load, since lazy binding takes kilobytes of a stack that may be small.
target_link_options(clwatch_shim PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--gc-sections,-Bsymbolic,--as-needed,-z,nodelete,-z,now)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  # The program's symbol scope gains no library but ours.
  target_link_options(clwatch_shim PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--exclude-libs,ALL,-z,defs)
endif()
install(TARGETS clwatch_shim LIBRARY DESTINATION lib)
