sim_embed(frameworks/verl/keys.csv)
sim_library(scenarios .)
target_link_libraries(scenarios PUBLIC models)
