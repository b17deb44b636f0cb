sim_embed(data/constant_values.csv data/models.csv data/power_limits.csv)
sim_library(models .)
target_link_libraries(models PUBLIC topology)
# A search spends its start-up here, in many small functions, which one unit lets the compiler inline.
set_target_properties(models PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
