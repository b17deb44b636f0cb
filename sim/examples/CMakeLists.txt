# A project of its own, which builds against an installed sim:
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(sim_examples LANGUAGES CXX)

find_package(sim 0.1 REQUIRED)

add_executable(scaling scaling.cpp)
target_link_libraries(scaling PRIVATE sim::sim)

add_library(hill_climb MODULE hill_climb.cpp)
target_link_libraries(hill_climb PRIVATE sim::strategy)
