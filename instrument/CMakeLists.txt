# Optional: without it, --guard and replay say what they lack.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
find_program(CLWATCH_CLANG clang)
if(CLWATCH_CLANG)
  # The library and the headers of that very clang.
  file(REAL_PATH ${CLWATCH_CLANG} clang)
  cmake_path(GET clang PARENT_PATH clang_folder)
  find_path(LIBCLANG_INCLUDE clang-c/Index.h HINTS ${clang_folder}/../include)
  find_library(LIBCLANG_LIBRARY clang HINTS ${clang_folder}/../lib)
endif()
if(NOT LIBCLANG_INCLUDE OR NOT LIBCLANG_LIBRARY)
  message(WARNING "No clang and libclang: building without the kernel rewriter")
  return()
endif()
execute_process(COMMAND ${clang} -print-resource-dir OUTPUT_VARIABLE clang_resources
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

clwatch_program(clwatch-instrument instrument "/main")
target_include_directories(clwatch_instrument SYSTEM PUBLIC ${LIBCLANG_INCLUDE})
target_compile_definitions(clwatch_instrument PRIVATE CLWATCH_CLANG="${clang}"
                           CLWATCH_CLANG_RESOURCES="${clang_resources}")
target_link_libraries(clwatch_instrument PUBLIC clwatch_twin ${LIBCLANG_LIBRARY})
foreach(user clwatch clinspect)
  add_dependencies(${user} clwatch-instrument)
endforeach()
