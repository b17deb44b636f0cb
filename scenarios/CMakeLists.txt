sim_library(scenarios .)
target_link_libraries(scenarios PUBLIC models)
