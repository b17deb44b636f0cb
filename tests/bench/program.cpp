#include "tests/bench/program.h"

#include <algorithm>
#include <filesystem>

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace sim::test {

ScratchFile::ScratchFile(const std::string& extension)
    : path(std::filesystem::temp_directory_path() / ("sim-bench-" + std::to_string(getpid()) + extension)) {}

ScratchFile::~ScratchFile() { unlink(path.c_str()); }

std::string example_path(const std::string& name) { return SIM_ROOT "/scenarios/examples/" + name + ".yaml"; }

double run_once(std::vector<std::string> words) {
  words.insert(words.begin(), SIM_PROGRAM);
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t silenced;
  posix_spawn_file_actions_init(&silenced);
  posix_spawn_file_actions_addopen(&silenced, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  rusage usage{};
  pid_t child = 0;
  int status = 0;
  const bool ran = posix_spawn(&child, SIM_PROGRAM, &silenced, nullptr, pointers.data(), environ) == 0 &&
                   wait4(child, &status, 0, &usage) == child;
  posix_spawn_file_actions_destroy(&silenced);
  return ran && status == 0 ? static_cast<double>(usage.ru_maxrss) / 1000 : 0;
}

void run_program(benchmark::State& state, const std::vector<std::string>& words) {
  for ([[maybe_unused]] auto run : state) {
    state.counters["peak_MB"] = run_once(words);
    if (state.counters["peak_MB"] == 0) state.SkipWithError("the program failed");
  }
}

}  // namespace sim::test
