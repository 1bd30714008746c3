add_library(nvml_double MODULE nvml_double.c)
set_target_properties(nvml_double PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
