#pragma once

#include <functional>

namespace sim {

/// The cores that this process may use.
int available_cores();

/// Calls `work(index, thread)` for each index below `count`, handed out in order to up to `threads` threads,
/// of which the caller's is number 0. After an exception no more are handed out, and the first is thrown
/// again.
void parallel_for(int count, int threads, const std::function<void(int index, int thread)>& work);

}  // namespace sim
