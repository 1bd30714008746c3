if(NOT CLWATCH_TOOLS)
  return()
endif()

# The distribution's Python comes first: it is the one that has pytest and pyopencl.
find_program(CLWATCH_PYTHON python3 HINTS /usr/bin REQUIRED)
add_test(NAME e2e COMMAND ${CLWATCH_PYTHON} -B -m pytest -q -n 2 --durations=5 tests/e2e
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(e2e PROPERTIES ENVIRONMENT CLWATCH_BUILD=${PROJECT_BINARY_DIR}
                     TIMEOUT 1800 LABELS e2e RUN_SERIAL ON)
