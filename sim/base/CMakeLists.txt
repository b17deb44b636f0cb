sim_library(base .)
target_link_libraries(base PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json yaml-cpp)
# Eigen is slow to compile, so its one user is not compiled again whenever another helper changes.
# It must not see fmt either, whose pragmas break the intrinsics that Eigen uses in an unoptimised build.
set_source_files_properties(least_squares.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
# toml++ is used as headers alone, so that the installed program needs no library of it.
target_include_directories(base SYSTEM PRIVATE
                           $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(document/toml.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
