find_package(spdlog REQUIRED)
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
# Not its Exposer, which adds metrics of its own under other names: we use its web server directly.
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_library(CIVETWEB_LIBRARY civetweb REQUIRED)

clwatch_program(clwatch watchdog "/main|_command")
add_dependencies(clwatch clwatch_shim)
target_link_libraries(clwatch_watchdog PUBLIC clwatch_cli clwatch_report
                      PRIVATE spdlog::spdlog PkgConfig::NCURSES PkgConfig::PROMETHEUS
                              PkgConfig::LIBDW ${CIVETWEB_LIBRARY})
# These set macros for the headers that they include.
set_source_files_properties(top/screen.cc doctor/probe.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
