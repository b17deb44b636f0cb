sim_library(analysis
  hdf5.cpp
  output_file.cpp
  trace_file.cpp)
target_link_libraries(analysis PUBLIC topology PRIVATE hdf5::hdf5)
