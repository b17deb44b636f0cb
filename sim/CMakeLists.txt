sim_library(simulator
  engine/dispatcher.cpp
  engine/host_ledger.cpp
  engine/task_graph.cpp
  fit/advice.cpp
  fit/fix_search.cpp
  fit/knobs.cpp
  fit/trials.cpp
  plan/evaluator.cpp
  plan/ledger.cpp
  plan/option.cpp
  plan/replay.cpp
  plan/result.cpp
  plan/result_json.cpp
  plan/step_graph.cpp
  plan/sync_costs.cpp
  plan/tracing.cpp
  validate/accuracy.cpp)
target_link_libraries(simulator PUBLIC analysis scenarios)

add_executable(sim
  cli/check.cpp
  cli/command.cpp
  cli/console.cpp
  cli/files.cpp
  cli/fit.cpp
  cli/list.cpp
  cli/main.cpp
  cli/memory.cpp
  cli/run.cpp
  cli/summary.cpp
  cli/text_table.cpp
  cli/timeline.cpp
  cli/validate.cpp)
target_compile_definitions(sim PRIVATE SIM_VERSION="${PROJECT_VERSION}")
target_link_libraries(sim PRIVATE simulator Boost::program_options)
sim_precompile(sim)
