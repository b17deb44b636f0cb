#include "sim/cli/interrupt.h"

#include <csignal>

namespace sim::cli {

const std::atomic<bool>& catch_interrupt() {
  static std::atomic<bool> interrupted = false;
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  return interrupted;
}

}  // namespace sim::cli
