#pragma once

#include <atomic>

namespace sim::cli {

/// From now on the first Ctrl-C or SIGTERM only sets this flag. A second one ends the process.
const std::atomic<bool>& catch_interrupt();

}  // namespace sim::cli
