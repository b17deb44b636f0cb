sim_embed(data/devices.csv)
sim_library(topology .)
target_link_libraries(topology PUBLIC base)
