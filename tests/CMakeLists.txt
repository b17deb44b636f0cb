find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
sim_sources(support support)
add_executable(sim_tests EXCLUDE_FROM_ALL ${unit_tests} ${support} fuzz/targets.cpp)
target_link_libraries(sim_tests PRIVATE simulator GTest::gmock_main)
target_compile_definitions(sim_tests PRIVATE SIM_ROOT="${PROJECT_SOURCE_DIR}")
sim_precompile(sim_tests <random> <gmock/gmock.h>)
add_test(NAME unit COMMAND sim_tests --gtest_brief=1)

add_library(hill_climb MODULE EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/sim/examples/hill_climb.cpp)
target_include_directories(hill_climb PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(hill_climb PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_executable(scaling EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/sim/examples/scaling.cpp)
target_include_directories(scaling PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(scaling PRIVATE sim_shared)
add_dependencies(sim_tests hill_climb scaling)

if(SIM_FUZZ)
  add_executable(sim_fuzz fuzz/entry.cpp fuzz/targets.cpp)
  target_link_options(sim_fuzz PRIVATE -fsanitize=fuzzer)
else()
  # So that the compiler and the linter see it.
  add_library(sim_fuzz OBJECT EXCLUDE_FROM_ALL fuzz/entry.cpp)
endif()
target_link_libraries(sim_fuzz PRIVATE simulator)

# A test for each file, so that they run side by side.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "SIM=$<TARGET_FILE:sim>;SIM_SANITIZE=${SIM_SANITIZE}")
endforeach()

add_executable(sim_bench EXCLUDE_FROM_ALL
  bench/estimate_bench.cpp
  bench/program.cpp
  bench/replay_bench.cpp
  bench/search_bench.cpp
  bench/stream_bench.cpp
  bench/study_bench.cpp
  support/estimates.cpp
  support/scenarios.cpp
  support/search.cpp)
target_link_libraries(sim_bench PRIVATE simulator benchmark::benchmark_main)
target_compile_definitions(sim_bench PRIVATE SIM_ROOT="${PROJECT_SOURCE_DIR}" SIM_PROGRAM="$<TARGET_FILE:sim>")
