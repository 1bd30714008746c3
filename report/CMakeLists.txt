find_package(nlohmann_json 3.9 REQUIRED)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)

clwatch_sources(sources)
add_library(clwatch_report STATIC ${sources})
target_link_libraries(clwatch_report PUBLIC clwatch_analysis nlohmann_json::nlohmann_json
                      PRIVATE PkgConfig::LIBDW)
