#pragma once

#include <atomic>

namespace sim::cli {

/// From now on the first Ctrl-C or SIGTERM only sets the interrupt flag. A second one ends the process.
void catch_interrupt();
const std::atomic<bool>& interrupt_flag();

}  // namespace sim::cli
