// Benchmarks of the real program, from start to exit.
#pragma once

#include <string>
#include <vector>

#include <benchmark/benchmark.h>

namespace sim::test {

/// A name in the temporary folder, removed at the end.
struct ScratchFile {
  explicit ScratchFile(const std::string& extension);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  std::string path;
};

std::string example_path(const std::string& name);
/// Returns its peak memory in MB, or 0 if it failed.
double run_once(std::vector<std::string> words);
void run_program(benchmark::State& state, const std::vector<std::string>& words);

}  // namespace sim::test
