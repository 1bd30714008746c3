find_package(spdlog REQUIRED)
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(LIBEVENT REQUIRED IMPORTED_TARGET libevent)
# Not through pkg-config, whose flags would change the size of off_t in our code on 32-bit ARM.
find_library(HIREDIS hiredis REQUIRED)
# A portable build has no shared C++ libraries.
set(spdlog spdlog::spdlog$<$<BOOL:${CLWATCH_PORTABLE_LIBRARIES}>:_header_only>)

clwatch_program(clwatch watchdog "/main|_command")
add_dependencies(clwatch clwatch_shim)
target_link_libraries(clwatch_watchdog PUBLIC clwatch_cli clwatch_report
                      PRIVATE ${spdlog} PkgConfig::NCURSES PkgConfig::LIBDW PkgConfig::LIBEVENT
                              ${HIREDIS})
# These set macros for the headers that they include.
set_source_files_properties(top/screen.cc doctor/probe.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
