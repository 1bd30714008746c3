clwatch_program(clinspect inspector "/main|_command|/stats_[a-z]+")
target_link_libraries(clwatch_inspector PUBLIC clwatch_cli clwatch_report clwatch_twin)
