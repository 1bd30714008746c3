clwatch_program(clinspect inspector "/main|_command|/stats_[a-z]+")
target_link_libraries(clwatch_inspector PUBLIC clwatch_cli clwatch_report clwatch_twin)
pkg_check_modules(LIBARCHIVE REQUIRED IMPORTED_TARGET libarchive)
target_link_libraries(clwatch_inspector PRIVATE PkgConfig::LIBARCHIVE)
