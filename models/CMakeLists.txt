sim_embed(data/constant_values.csv data/constants.csv data/models.csv)
sim_library(models
  batching.cpp
  constants.cpp
  estimate.cpp
  execution.cpp
  legality.cpp
  memory/backward.cpp
  memory/block_memory.cpp
  memory/chunking.cpp
  memory/dataflow.cpp
  memory/generation_memory.cpp
  memory/memory_tree.cpp
  memory/pass_memory.cpp
  module_tree.cpp
  modules/attention_core.cpp
  modules/builder.cpp
  modules/embedding.cpp
  modules/grouped_query_attention.cpp
  modules/head.cpp
  modules/latent_attention.cpp
  modules/layer.cpp
  modules/linear.cpp
  modules/mixture_of_experts.cpp
  modules/mlp.cpp
  modules/norm.cpp
  modules/tensor_parallel.cpp
  pipeline.cpp
  presets.cpp
  resharding.cpp
  sequences.cpp
  sharding.cpp
  time/continuous_batching.cpp
  time/data_parallel.cpp
  time/generation_time.cpp
  time/operators.cpp
  time/pass_time.cpp
  time/sync_time.cpp)
target_link_libraries(models PUBLIC topology)
# A search spends its start-up here, in many small functions, which one unit lets the compiler inline.
set_target_properties(models PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
