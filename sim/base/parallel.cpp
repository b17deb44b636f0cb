#include "sim/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include <sched.h>

namespace sim {

int available_cores() {
  // Under Slurm or taskset, the machine has more cores than the process.
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void parallel_for(int count, int threads, const std::function<void(int index, int thread)>& work) {
  std::atomic<int> next = 0;
  std::once_flag failed;
  std::exception_ptr failure;
  const auto serve = [&](int thread) {
    try {
      for (int index = next++; index < count; index = next++) work(index, thread);
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int thread = 1; thread < std::min(threads, count); ++thread) helpers.emplace_back(serve, thread);
    serve(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace sim
