clwatch_sources(sources)
add_library(clwatch_analysis_objects OBJECT ${sources})

# Nothing refers to a rule's file, so an archive would leave it out. Every executable that links
# to clwatch_analysis, however indirectly, gets all the objects instead.
add_library(clwatch_analysis INTERFACE)
target_link_libraries(clwatch_analysis INTERFACE
                      $<TARGET_OBJECTS:clwatch_analysis_objects> clwatch_trace)
add_dependencies(clwatch_analysis clwatch_analysis_objects)
