clwatch_sources(sources)
add_library(clwatch_cli STATIC ${sources})
target_link_libraries(clwatch_cli PUBLIC clwatch_base)
