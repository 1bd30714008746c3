clwatch_sources(sources)
add_executable(clinspect ${sources})
target_link_libraries(clinspect PRIVATE clwatch_cli clwatch_report)
install(TARGETS clinspect RUNTIME DESTINATION bin)
