// libFuzzer's entry point. SIM_FUZZ_TARGET names the reader.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const sim::fuzz::Target chosen = [] {
    const char* name = std::getenv("SIM_FUZZ_TARGET");
    for (const sim::fuzz::Target& target : sim::fuzz::targets()) {
      if (name != nullptr && target.name == name) return target;
    }
    throw std::invalid_argument("SIM_FUZZ_TARGET names no target");
  }();
  sim::fuzz::accepts(chosen, {data, data + size});
  return 0;
}
