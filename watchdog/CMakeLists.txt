find_package(spdlog REQUIRED)

# Subcommands register themselves, so they belong to the executable; the rest is a library that
# the unit tests use too.
clwatch_sources(sources)
set(commands ${sources})
list(FILTER commands INCLUDE REGEX "(/main|_command)\\.cc$")
list(REMOVE_ITEM sources ${commands})

add_library(clwatch_watchdog STATIC ${sources})
target_link_libraries(clwatch_watchdog PUBLIC clwatch_cli clwatch_report PRIVATE spdlog::spdlog)

add_executable(clwatch ${commands})
target_link_libraries(clwatch PRIVATE clwatch_watchdog)
add_dependencies(clwatch clwatch_shim)
install(TARGETS clwatch RUNTIME DESTINATION bin)
