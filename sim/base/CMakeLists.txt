sim_library(base .)
target_link_libraries(base PRIVATE nlohmann_json::nlohmann_json yaml-cpp)
