# All in C and with no library but libc, so that a cross build of the shim alone can run them.
add_compile_options(-g -O0)
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

add_library(firmware_double MODULE firmware_double.c vchiq_double.c vcsm_double.c)
target_link_libraries(firmware_double PRIVATE Threads::Threads)

add_library(vc4cl_double SHARED vc4cl_double.c gpu_service.c)
target_link_libraries(vc4cl_double PRIVATE Threads::Threads)
target_compile_options(vc4cl_double PRIVATE -Wno-unused-parameter)

add_executable(mailbox_client mailbox_client.c)
target_link_libraries(mailbox_client PRIVATE Threads::Threads)
target_compile_options(mailbox_client PRIVATE -funwind-tables)

# As distributions build C for 32-bit ARM: with no unwind tables, and lately with a 64-bit time_t.
add_executable(mailbox_client_time64 mailbox_client.c)
target_link_libraries(mailbox_client_time64 PRIVATE Threads::Threads)
target_compile_definitions(mailbox_client_time64 PRIVATE _FILE_OFFSET_BITS=64 _TIME_BITS=64)

add_executable(service_client service_client.c gpu_service.c)
target_link_libraries(service_client PRIVATE Threads::Threads)
target_compile_options(service_client PRIVATE -funwind-tables)

add_executable(vc4cl_client vc4cl_client.c)
target_link_libraries(vc4cl_client PRIVATE vc4cl_double Threads::Threads ${CMAKE_DL_LIBS})

add_custom_target(firmware_tests)
add_dependencies(firmware_tests firmware_double mailbox_client mailbox_client_time64 service_client
                 vc4cl_client)
