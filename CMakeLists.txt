cmake_minimum_required(VERSION 3.22)
# HDF5's find module compiles a C program, so C is enabled too.
project(sim VERSION 0.1.0 LANGUAGES C CXX)

option(SIM_TESTS "Add the tests and benchmarks (targets sim_tests and sim_bench)" OFF)
option(SIM_MPI "Also build sim-mpi, which spreads a sweep over MPI ranks" OFF)
option(SIM_WERROR "Treat compiler warnings as errors" OFF)
option(SIM_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SIM_FUZZ "Link sim_fuzz with libFuzzer; needs Clang and SIM_TESTS" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The static libraries also make up the shared one, which exports only sim/sim.h.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Most of a file's compile time goes to its headers, so files are compiled several at a time.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several files as one")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "How many; 0 is a whole folder")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus 3.3 REQUIRED)
find_package(yaml-cpp REQUIRED)

# Fused multiply-adds would make estimates differ in the last digit between processors.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers -ffp-contract=off
                    -fno-math-errno)
if(SIM_WERROR)
  add_compile_options(-Werror)
endif()
if(SIM_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS SIM_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
endif()
if(SIM_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

function(sim_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <functional> <map> <optional> <span>
                            <unordered_map> <boost/container/static_vector.hpp> <fmt/format.h> ${ARGN})
endfunction()

# Every source file below the given folders, so that a new file needs no line here.
function(sim_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# One static library of the given folders.
function(sim_library name)
  sim_sources(sources ${ARGN})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
  target_link_libraries(${name} PUBLIC fmt::fmt Boost::headers Threads::Threads)
  sim_precompile(${name})
endfunction()

# Makes each data file available as a string literal: #include "<folder>/<file>.inc".
function(sim_embed)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  foreach(data ${ARGN})
    file(READ ${data} text)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${folder}/${data}.inc
         CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${data})
  endforeach()
endfunction()

add_subdirectory(sim/base)
add_subdirectory(topology)
add_subdirectory(models)
add_subdirectory(scenarios)
add_subdirectory(analysis)
add_subdirectory(sim)
include(cmake/install.cmake)
if(SIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
