if(NOT CLWATCH_TOOLS)
  return()
endif()
find_package(GTest REQUIRED)

# One executable for each subfolder, linked to the library of that name.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
add_custom_target(unit_tests)
foreach(folder IN LISTS entries)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources OR NOT TARGET clwatch_${folder})  # The rewriter is optional.
    continue()
  endif()
  add_executable(${folder}_test ${sources})
  # Test bodies gain nothing from optimisation, and take three times as long to compile with it.
  target_compile_options(${folder}_test PRIVATE -O0)
  target_link_libraries(${folder}_test PRIVATE clwatch_${folder} GTest::gmock_main)
  set_target_properties(${folder}_test PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES TIMEOUT 400 LABELS unit)
  add_dependencies(unit_tests ${folder}_test)
endforeach()
# Its scenarios check what the findings say.
target_link_libraries(analysis_test PRIVATE clwatch_report)
target_compile_definitions(watchdog_test PRIVATE CLWATCH_SOURCE="${PROJECT_SOURCE_DIR}")
