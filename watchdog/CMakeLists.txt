find_package(spdlog REQUIRED)
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
# Not its Exposer, which adds metrics of its own under other names: we use its web server directly.
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_library(CIVETWEB_LIBRARY civetweb REQUIRED)

# Subcommands register themselves, so they belong to the executable; the rest is a library that
# the unit tests use too.
clwatch_sources(sources)
set(commands ${sources})
list(FILTER commands INCLUDE REGEX "(/main|_command)\\.cc$")
list(REMOVE_ITEM sources ${commands})

add_library(clwatch_watchdog STATIC ${sources})
target_link_libraries(clwatch_watchdog PUBLIC clwatch_cli clwatch_report
                      PRIVATE spdlog::spdlog PkgConfig::NCURSES PkgConfig::PROMETHEUS
                              ${CIVETWEB_LIBRARY})
# These set macros for the headers that they include.
set_source_files_properties(top/screen.cc doctor/probe.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(clwatch ${commands})
target_link_libraries(clwatch PRIVATE clwatch_watchdog)
add_dependencies(clwatch clwatch_shim)
install(TARGETS clwatch RUNTIME DESTINATION bin)
