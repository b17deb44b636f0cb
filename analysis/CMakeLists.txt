sim_library(analysis
  csv_tables.cpp
  escapes.cpp
  findings.cpp
  hdf5.cpp
  hdf5_reader.cpp
  output_file.cpp
  perfetto.cpp
  report/report.cpp
  sweep_table.cpp
  trace_checks.cpp
  trace_file.cpp
  trace_index.cpp)
sim_embed(report/common.js report/page.css report/sweep.js report/timeline.js report/trace.js)
# The page's script is one long string.
target_compile_options(analysis PRIVATE -Wno-overlength-strings)
target_link_libraries(analysis PUBLIC topology PRIVATE hdf5::hdf5)
