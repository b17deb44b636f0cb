#include "sim/cli/interrupt.h"

#include <csignal>

namespace sim::cli {
namespace {

std::atomic<bool>& signal_received() {
  static std::atomic<bool> received = false;
  return received;
}

}  // namespace

void catch_interrupt() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { signal_received() = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

const std::atomic<bool>& interrupt_flag() { return signal_received(); }

}  // namespace sim::cli
