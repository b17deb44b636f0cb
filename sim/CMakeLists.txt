sim_library(simulator
  calibrate/calibration.cpp
  calibrate/efficiencies.cpp
  calibrate/misfit.cpp
  calibrate/observation.cpp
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
  plan/peak_finder.cpp
  plan/replay.cpp
  plan/result.cpp
  plan/result_json.cpp
  plan/step_graph.cpp
  plan/sync_costs.cpp
  plan/tracing.cpp
  search/answer.cpp
  search/answer_json.cpp
  search/judge.cpp
  search/leaderboard.cpp
  search/plugins.cpp
  search/root_bound.cpp
  search/runner.cpp
  search/schedule_bound.cpp
  search/space/layouts.cpp
  search/space/meshes.cpp
  search/space/space.cpp
  search/space/variants.cpp
  search/strategies/anneal.cpp
  search/strategies/auto.cpp
  search/strategies/exact.cpp
  search/strategies/greedy.cpp
  search/strategies/mcmc.cpp
  search/strategies/moves.cpp
  search/strategies/random.cpp
  search/symmetry.cpp
  study/differences.cpp
  study/grid.cpp
  study/journal.cpp
  study/point.cpp
  study/sweep.cpp
  validate/accuracy.cpp)
target_link_libraries(simulator PUBLIC analysis scenarios PRIVATE ${CMAKE_DL_LIBS})

add_library(cli OBJECT
  cli/analyze.cpp
  cli/calibrate.cpp
  cli/check.cpp
  cli/command.cpp
  cli/compare.cpp
  cli/console.cpp
  cli/export.cpp
  cli/files.cpp
  cli/fit.cpp
  cli/import.cpp
  cli/init.cpp
  cli/interrupt.cpp
  cli/list.cpp
  cli/main.cpp
  cli/memory.cpp
  cli/report.cpp
  cli/run.cpp
  cli/search.cpp
  cli/search_flags.cpp
  cli/summary.cpp
  cli/sweep.cpp
  cli/text_table.cpp
  cli/timeline.cpp
  cli/traces.cpp
  cli/validate.cpp)
target_compile_definitions(cli PRIVATE SIM_VERSION="${PROJECT_VERSION}")
target_link_libraries(cli PUBLIC simulator Boost::program_options)
sim_precompile(cli)

add_executable(sim cli/launchers/alone.cpp)
target_link_libraries(sim PRIVATE cli)
if(SIM_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  add_executable(sim-mpi cli/launchers/mpi.cpp)
  target_link_libraries(sim-mpi PRIVATE cli MPI::MPI_CXX)
endif()

add_library(sim_shared SHARED sim.cpp)
target_link_libraries(sim_shared PRIVATE simulator)
target_link_options(sim_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
target_compile_features(sim_shared INTERFACE cxx_std_20)
set_target_properties(sim_shared PROPERTIES OUTPUT_NAME sim EXPORT_NAME sim VERSION ${PROJECT_VERSION} SOVERSION 0)

add_library(sim_strategy INTERFACE)
target_compile_features(sim_strategy INTERFACE cxx_std_20)
set_target_properties(sim_strategy PROPERTIES EXPORT_NAME strategy)
